"""What the comparison of networks supports, in plain sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from affectdyn.reports.parts import joined, number, p_phrase
from affectdyn.stats.pvalues import ALPHA

TIE = 0.05
"""Scores nearer than this look the same in the tables."""


def model_findings(models: pd.DataFrame, summary: Mapping[str, Any]) -> list[str]:
    """`models` is models.tsv by name, in its order."""
    preferred = summary["preferred"]
    flag = "" if models.at[preferred, "admissible"] else " It has no admissible solution."
    if models["held_out_log_likelihood"].isna().all():
        ranking = _ranking(models["bic"])
        return [f"By BIC the networks rank: {ranking}. The best model is {preferred}.{flag}"]
    ranking = _ranking(models["held_out_log_likelihood"])
    return [
        f"By held-out likelihood on {summary['trials']:,} trials, the networks rank: {ranking}. "
        f"Among the models, {preferred} is preferred, as the simplest within two standard errors "
        f"of the best model.{flag}",
        _against_drift(models, preferred),
        *_adaptation(models, summary["adaptation_p"]),
    ]


def _ranking(scores: pd.Series) -> str:
    """The names in their order, with = between those that tie."""
    marks = [" = " if abs(step) < TIE else ", " for step in scores.diff()]
    return "".join(mark + name for mark, name in zip(marks, scores.index, strict=True))[2:]


def _against_drift(models: pd.DataFrame, preferred: str) -> str:
    row, winners = models.loc[preferred], models.index[models["p_drift"] <= ALPHA]
    gain = (
        f"{preferred} the held-out gain is {number(row['gain_over_drift'])} log-likelihood units, "
        f"SE {number(row['gain_se'])}, {p_phrase(row['p_drift'], 'corrected p')}"
    )
    if len(winners):
        return (
            f"The drift baseline is beaten by {joined(winners)}. For {gain}. A model can win that "
            "test by its fewer parameters, so it is no evidence of memory."
        )
    caution = (
        " Drift predicts better, so the hidden nodes may stand for slow changes in speed rather "
        "than for what they are named after."
    )
    clearly_worse = row["gain_over_drift"] < -2 * row["gain_se"]
    gain += "." + caution * bool(clearly_worse)
    if (models["p_memory"] <= ALPHA).any():
        return (
            f"Corrected over all the models, none clearly beats the drift baseline. For {gain} "
            "The test of memory, which follows, is corrected over only the models with memory."
        )
    return f"No model beats the drift baseline. For {gain}"


def _adaptation(models: pd.DataFrame, p: float | None) -> list[str]:
    winners = models.index[models["p_memory"] <= ALPHA]
    if models["p_memory"].isna().all():
        return []
    if not len(winners):
        return [
            "The models give no evidence of conflict adaptation: none with memory beats both drift "
            "and every network without memory."
        ]
    memory = f"drift and every network without memory are beaten by {joined(winners)}"
    if p is not None and p <= ALPHA:
        return [
            f"There is evidence of conflict adaptation ({p_phrase(p)}): {memory}, and the "
            "congruency effect shrinks after incongruent trials. Repeated stimuli or responses can "
            "do the same, unless the task's design rules them out."
        ]
    return [
        f"Earlier trials help to predict a response: {memory}. That is not shown to be conflict "
        "adaptation, since the congruency effect does not clearly shrink after incongruent trials. "
        "Drift that two states miss would do the same."
    ]


def model_omissions(models: pd.DataFrame, summary: Mapping[str, Any]) -> list[str]:
    notes = []
    if len(summary["features"]) < 2:
        alike = summary["like_the_table"]
        same = (
            f" The data cannot tell {joined([*alike, 'stimulus_table'])} apart: each can reproduce "
            "the whole table of responses by stimuli."
        )
        notes.append(
            "The attended feature never changes, so feature 1 is always the target. The data "
            "then cannot say whether detectors belong to features (the Cohen and Wyble models) or "
            "to target and distractor (the Mathews models)." + same * bool(alike)
        )
    if len(flagged := models.index[models["admissible"] == 0]):
        notes.append(
            f"No restart of {joined(flagged)} gave an admissible solution, in which 1 means “on” "
            "and no two nodes correlate above 0.8. The likeliest is reported, without paths or "
            "maps."
        )
    if len(stopped := models.index[models["converged"] == 0]):
        notes.append(
            f"The chosen solution of {joined(stopped)} was still improving when it reached the "
            "limit of cycles, so its likelihood may be slightly too low."
        )
    return notes
