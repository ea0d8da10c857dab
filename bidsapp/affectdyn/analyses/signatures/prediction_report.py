"""The group report's sections on ratings: new stimuli, the paper's accuracy, trials, mediation."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from affectdyn.analyses.signatures import figures
from affectdyn.analyses.signatures.facts import Facts, SampleFacts
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.same_stimuli import NEW, on_same_stimuli
from affectdyn.analyses.signatures.specificity import MATCHED_COLUMN
from affectdyn.analyses.signatures.stimuli import GAP_SECONDS
from affectdyn.analyses.signatures.trial_tests import LEVEL_PAIRS, level_means
from affectdyn.models.single_trials import HIGH_VIF
from affectdyn.outputs.cohort_results import CohortResults
from affectdyn.reports.formatting import is_found
from affectdyn.reports.plotting import panels
from affectdyn.reports.writer import Writer

Results = CohortResults[SignatureOptions]


def ranked(names: Iterable[str], files: Results) -> list[str]:
    """Saved models, the leading feature set, maps, then the rest: never by their results."""
    facts = files.facts_as(Facts)

    def rank(name: str) -> tuple[bool, ...]:
        features, _, trained_in = name.partition("@")
        leads, elsewhere = (
            features == files.options.features,
            trained_in not in ("", files.path.name),
        )
        return name not in facts.models, not leads, name not in facts.maps, elsewhere

    return sorted((name for name in dict.fromkeys(names) if name != MATCHED_COLUMN), key=rank)


def side_by_side(files: Results, *measures: str, **others: tuple[str, ...]) -> pd.DataFrame:
    """The tests of some measures, with other measures' columns beside them, after a prefix."""
    table = _tests(files, measures).set_index("term", drop=False)
    for prefix, names in others.items():
        own = _tests(files, names).set_index("term").add_prefix(f"{prefix}_")
        table = table.join(own.rename(columns={f"{prefix}_estimate": prefix}))
    return table.loc[ranked(table.index, files)].rename_axis(None)


def _tests(files: Results, measures: Sequence[str]) -> pd.DataFrame:
    """One row for each term, which has `same_stimuli` if its test holds only for those."""
    same = files.rows(*map(on_same_stimuli, measures)).assign(same_stimuli=True)
    usual = files.rows(*measures).assign(same_stimuli=False)
    return pd.concat([same, usual]).drop_duplicates("term")


def marked(rows: pd.DataFrame, column: str = "term") -> pd.DataFrame:
    """Rows with a † in `column`, where their test holds only for the stimuli that were shown."""
    marks = rows["same_stimuli"].astype(bool).map({True: "\xa0†", False: ""})
    return rows.assign(**{column: rows[column] + marks})


def marked_table(section: Writer, key: str, rows: pd.DataFrame, **values: Any) -> None:
    """Add a table of `marked` rows, whose caption explains any mark."""
    mark = section.sentence("same_stimuli") if rows["same_stimuli"].any() else ""
    section.table(key, rows, mark=mark, **values)


def add_prediction(report: Writer, files: Results, facts: Facts, samples: SampleFacts) -> None:
    """Only the leading test is called prediction: that on new stimuli, or between participants."""
    options = files.options
    about = {
        "samples": samples,
        "new_stimuli": not _tests(files, [NEW])["same_stimuli"].all(),
        "rating": options.continuous if samples.continuous else options.rating,
    }
    leading, paper = (report.section(key, **about) for key in ("new_stimuli", "accuracy"))
    paper.methods("samples")
    if facts.training:
        paper.methods("training", training=facts.training)
    answered = _new_stimuli(leading, files, facts) if facts.stimuli else []
    _accuracy(paper, files, facts, samples, answered)
    if len(files.rows("trial_r")):
        _single_trials(report.section("single_trials", **about), files)
    if len(files.rows("mediation")):
        _mediation(report.section("mediation", **about), files)


def _planned(rows: pd.DataFrame, files: Results, facts: Facts) -> list[str]:
    """The signatures that the settings ask about: saved models and the leading feature set."""
    names = list(rows.index)
    return [n for n in names if n in facts.models or n == files.options.features] or names[:1]


def check_power(section: Writer, row: pd.Series) -> None:
    if not is_found(row) and pd.notna(row["ci_high"]):
        section.check("power", False, row=row)


def check_familiar(section: Writer, files: Results, tested: list[str]) -> None:
    """Say why a saved model's tests are marked, where it may have been trained on these stimuli."""
    for name, model in files.facts_as(Facts).models.items():
        if model.familiar and name in tested:
            section.check("familiar", False)
            section.note("familiar", name=name, task=model.task)


def _new_stimuli(section: Writer, files: Results, facts: Facts) -> list[str]:
    """Gives the names of the signatures that it answered for."""
    assert facts.stimuli is not None
    rows, unknown = marked(side_by_side(files, NEW)), facts.stimuli.kind == "unknown"
    scores = files.table("same_stimuli_scores" if unknown else "new_stimuli_scores")
    section.methods("new_stimuli", stimuli=facts.stimuli, gap=GAP_SECONDS)
    planned = _planned(rows, files, facts)
    for name in planned:
        plot = partial(figures.plot_held_out, trials=scores, name=name)
        row = rows.loc[name]
        figure = section.figure(
            "new_stimuli", panels(plot), scores, suffix=name, name=name, row=row
        )
        key = "unknown_stimuli" if row["same_stimuli"] else "new_stimuli"
        section.answer(key, row, figure=figure, asked=True, name=name)
    check_power(section, rows.loc[planned[0]])
    if unknown:
        section.check("stimuli_unknown", False)
        section.note("stimuli_unknown")
    check_familiar(section, files, planned)
    marked_table(section, "new_stimuli", rows, stimuli=facts.stimuli)
    return planned


def _accuracy(
    section: Writer, files: Results, facts: Facts, samples: SampleFacts, answered: list[str]
) -> None:
    score, lead = "within_r" if samples.within else "r", files.options.features
    others = {"r2": ("cv_r2", "applied_r2"), "held_out": ("held_out_r",)}
    if samples.within:
        others["overall"] = ("cv_r", "applied_r")
    rows = side_by_side(files, f"cv_{score}", f"applied_{score}", **others)
    table = files.table("samples")
    for name in _planned(rows, files, facts):
        plot = partial(figures.plot_prediction, table=table, name=name)
        figure = section.figure("accuracy", panels(plot), table, suffix=name, name=name)
        if name not in answered:
            key = "same_stimuli" if samples.within else "between_participants"
            section.answer(key, rows.loc[name], figure=figure, asked=True, name=name)
            check_power(section, rows.loc[name])
    if len(samples.trial_types) > 1:
        section.note("trial_types")
    if samples.uneven and not samples.equal_sets and (facts.training or facts.models):
        section.note("uneven")
    section.table("accuracy", rows)
    if facts.training:
        alone = {name: rows.loc[name] for name in ("activation", "connectivity") if name != lead}
        gains = {name: files.row(f"{score}_difference", f"{lead} vs {name}") for name in alone}
        section.say("feature_sets", alone=alone, gains=gains)
        section.results("differences", files.results)


def _single_trials(section: Writer, files: Results) -> None:
    section.methods("single_trials", vif=HIGH_VIF)
    rows = marked(side_by_side(files, "trial_r"))
    name, scores = rows.index[0], files.table("trial_scores")
    marked_table(section, "single_trials", rows)
    means = level_means(scores[name], scores["rating"], scores["participant_id"])
    plot = partial(figures.plot_roc, scores=means, pairs=list(LEVEL_PAIRS))
    section.figure("levels_roc", panels(plot, height=3.4), means.reset_index(), name=name)
    if files.has("rating_levels"):
        section.methods("rating_levels")
        levels = files.table("rating_levels").set_index("signature", drop=False)
        levels = marked(levels.loc[ranked(levels.index, files)], "signature")
        levels = levels.reset_index(drop=True)
        pairs = levels["first"] + " vs " + levels["second"]
        marked_table(section, "rating_levels", levels.assign(pair=pairs))


def _mediation(section: Writer, files: Results) -> None:
    section.methods("mediation")
    rows, paths = marked(side_by_side(files, "mediation")), files.table("mediation")
    name, options = rows.index[0], files.options
    own = paths[paths["signature"] == name].set_index("path")
    names = (str(options.mediate), name, str(options.rating))
    plot = partial(figures.plot_paths, paths=own, names=names)
    figure = section.figure("mediation", panels(plot), own.reset_index(), name=name)
    section.answer("mediation", rows.loc[name], figure=figure, asked=True, name=name, paths=own)
    marked_table(section, "mediation", rows)
