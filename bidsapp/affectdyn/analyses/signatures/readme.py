"""The stage that saves the leading signature, with the README that travels with it."""

import html
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from affectdyn.analyses.signatures import saved
from affectdyn.analyses.signatures.accuracy import Tested
from affectdyn.analyses.signatures.facts import Facts, SampleFacts
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.rated import RatedSamples
from affectdyn.analyses.signatures.same_stimuli import on_same_stimuli
from affectdyn.analyses.signatures.signature import TrainedSignatures
from affectdyn.analyses.signatures.trainees import Traces, remembered
from affectdyn.outputs.dataset import is_simulated
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stats.pvalues import ALPHA

_SCORES = {
    "new_stimuli_r": "r within new participants, for new stimuli",
    "same_stimuli_r": "r within new participants, for stimuli that it may know †",
    "trial_r": "The same, from single-trial estimates of activation",
    "same_stimuli_trial_r": "The same, from single-trial estimates of activation †",
    "cv_within_r": "Cross-validated r within participants, for the same stimuli †",
    "cv_r": "Cross-validated r, for the same stimuli †",
    "cv_r2": "Cross-validated R², for the same stimuli †",
}
# An underscore inside a word is no emphasis. The last three would make an address a link.
_MARKUP = re.compile(r"[\\`*\[\]#|~${}]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")


def save(
    cohort: Cohort,
    rated: RatedSamples | None,
    trained: TrainedSignatures | None,
    tested: Tested | None,
    by_trial: Findings | None,
    traces: Mapping[str, Traces],
) -> Findings | None:
    """`traces` has, for each participant, the digests by which the model is to know them."""
    if rated is None or trained is None or tested is None:
        return None
    options, run = cohort.settings.options(SignatureOptions), rated.first_run
    signature = trained.of_everyone[options.features]
    rows = pd.DataFrame(tested.findings.rows + (by_trial.rows if by_trial else []))
    rows = rows[rows["term"] == options.features].set_index("measure")
    training = Facts.model_validate(tested.findings.facts).training
    tuned = training if options.features == "combined" else None
    trainees = [traces[subject] for subject in np.unique(rated.outcomes.participants)]
    details = saved.Details(
        rating=str(options.continuous if rated.facts.continuous else options.rating),
        features=options.features,
        intercept=signature.intercept,
        input=run.record.input,
        atlas=str(run.details.atlas),
        mix=tuned.mix if tuned else None,
        cost=tuned.cost if tuned else 1.0,
        samples=len(rated.samples),
        accuracy={**rows["estimate"].to_dict(), "p": rows.at["cv_r", "p"]},
        family_column=cohort.settings.group.family,
        training_stimuli=dict(trained.stimuli),
        training_courses=tuple(map(tuple, trained.courses)),
        **remembered(trainees),
    )
    readme = model_readme(cohort, rated, details, rows)
    saved.save(cohort, signature, details, run.parcels, run.atlas(), len(trainees), readme)
    return Findings(cohort)


def as_markdown_text(text: str) -> str:
    """Text on one line, escaped so that Markdown shows it as it is."""
    return html.escape(_MARKUP.sub(r"\\\g<0>", " ".join(text.split())), quote=False)


def model_readme(
    cohort: Cohort, rated: RatedSamples, details: saved.Details, rows: pd.DataFrame
) -> str:
    """What a signature is, how well it did and how to use it. `rows` are its results."""
    options, samples = cohort.settings.options(SignatureOptions), rated.facts
    summary = as_markdown_text(
        f"The {details.features} signature, trained by affectdyn on task-{cohort.task} in "
        f"{samples.participants} participants, with the {details.atlas} atlas."
    )
    if is_simulated(cohort.root):
        summary = f"**It was trained on simulated data.** {summary}"
    scores = [
        f"| {name} | {_with_interval(rows.loc[measure])} |"
        for measure, name in _SCORES.items()
        if measure in rows.index and on_same_stimuli(measure) not in rows.index
    ]
    if cohort.strategy.done_beforehand:
        source, denoising = "XCP-D's denoised images", "Images were denoised beforehand."
    elif cohort.records[0].has_places:
        source = f"fMRIPrep's output, as {details.input}"
        denoising = f"A quadratic trend and {cohort.strategy.phrase} were regressed out."
    else:
        source, denoising = "denoised series of that atlas", "Series were denoised beforehand."
    mix = "" if details.mix is None else f", and activation a share of {details.mix:g}"
    training = (
        f"{denoising} Each participant's volumes, shifted by {options.shift:g} s, were pooled by "
        f"{'quartile' if samples.quartiles else 'level'} of {details.rating} (rated from "
        f"{samples.range[0]:g} to {samples.range[1]:g}), which gave {samples.count} samples of "
        f"{len(rated.labels)} parcels. Linear support vector regression had C = {details.cost:g}"
        f"{mix}. The study's group report has the full methods."
    )
    paragraphs = [
        "# " + as_markdown_text(f"A brain signature of {details.rating}"),
        summary,
        "## How well it did",
        "\n".join(["| Measure | Estimate |", "|---|---|", *scores]),
        f"{_verdict(rows, samples)} These figures are from models that were "
        "trained without the tested participants. The saved one was trained on everyone.",
        "† Where participants share stimuli, a signature can reach any such accuracy by knowing "
        "the stimuli. For the same reason, test it on stimuli other than those that trained it. "
        "It tells them by their names in the events, or else by the task's name and "
        "the course of a film's rating.",
        "## How it was trained",
        as_markdown_text(training),
        "## How to use it",
        "    affectdyn BIDS_DIR OUTPUT_DIR participant --analyses signatures --model THIS_FOLDER",
        f"It needs {source}. The score is `details.intercept` of model.json, plus `weight` of "
        "parcels.tsv times each parcel's mean, plus the upper triangle of connectivity_weights.npy "
        "times Fisher's z of each pair. That matrix has one row for each parcel that has a weight, "
        "in the table's order. Parcel series are standardised within each run, so a score is "
        "relative to the rest of the run.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _verdict(rows: pd.DataFrame, samples: SampleFacts) -> str:
    """What the leading test allows to be said. Constant ratings are tested between people."""
    measure, where = ("new_stimuli_r", " and stimuli") if samples.within else ("cv_r", "")
    p = rows["p_corrected"].get(measure, np.nan)
    if np.isnan(p):
        untested = "It could not be tested on new stimuli."
        if samples.unknown_stimuli:
            return f"{untested} {samples.unknown_stimuli} Name them in `[signatures] stimulus`."
        return untested
    claim = "predicted" if p <= ALPHA else "did not clearly predict"
    return f"It {claim} the rating in new participants{where} (p = {p:.2g})."


def _with_interval(row: pd.Series) -> str:
    if pd.isna(row["ci_low"]):
        return f"{row['estimate']:.2f}"
    return f"{row['estimate']:.2f} (95% CI {row['ci_low']:.2f} to {row['ci_high']:.2f})"
