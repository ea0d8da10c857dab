"""Tests by sign flips: of terms within participants, interactions, and all terms beside them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.inference.columns import LENGTH, SAME_LENGTH, differ_in_length
from affectdyn.inference.confounding import goes_with
from affectdyn.inference.contrasts import MIN_GROUP, Contrast, TermRows
from affectdyn.inference.design import Design
from affectdyn.inference.rows import (
    ESTIMATE,
    FLIPS,
    LENGTH_DECIDES,
    comparison_table,
    effect_size,
    left_out_note,
    untested_note,
)
from affectdyn.inference.terms import Term
from affectdyn.inference.widening import with_shared_errors
from affectdyn.measures.table import KEYS, Measure, Measures
from affectdyn.stages.cohort import Cohort
from affectdyn.stats.effect_sizes import standardised
from affectdyn.stats.flips import FlipTests, corrected_p, draw_flips, flip_tests, pooled_test
from affectdyn.stats.permutation import Untestable
from affectdyn.stats.pvalues import holm


def compare_by_flips(
    measures: Measures,
    members: Sequence[Measure],
    terms: Sequence[Term],
    design: Design,
    cohort: Cohort,
) -> pd.DataFrame:
    """Test one family of measures against some terms. The table is as comparisons.tsv."""
    flips, table = _flips(design, cohort), []
    family: list[tuple[list[dict[str, Any]], FlipTests]] = []
    for term in terms:
        own: list[dict[str, Any]] = []
        for by_length in sorted({measure.depends_on_length for measure in members}):
            names = [one.name for one in members if one.depends_on_length == by_length]
            try:
                rows = term_rows(measures, design, term, by_length)
            except Untestable as reason:
                untested = {"term": term.name, "n": 0, "note": untested_note(reason, "")}
                own += [{"measure": name, **untested} for name in names]
                continue
            values = measures.values[rows.level][names].reindex(rows.parts.index)
            values, about = _testable(values, rows)
            for contrast in rows.contrasts():
                tests = flip_tests(
                    with_shared_errors(values, contrast.model, measures), contrast.model, flips
                )
                family.append((_rows(tests, values, about, contrast, term), tests))
                own += family[-1][0]
        order = [measure.name for measure in members]
        for row in sorted(own, key=lambda row: order.index(row["measure"])):
            row.update(column=term.name, test=FLIPS)
            table.append(row)
    if family:
        corrected = corrected_p([tests for _, tests in family])
        for (own, _), each in zip(family, corrected, strict=True):
            for row, p in zip(own, each, strict=True):
                row["p_corrected"] = p
    return comparison_table(table)


def compare_pooled(measures: Measures, design: Design, cohort: Cohort) -> pd.DataFrame:
    """For each term, one test of all the measures under all the fits, with Holm's correction."""
    pooled, flips, table = measures.pooled, _flips(design, cohort), []
    assert pooled is not None
    # A measure that the leading fit lacks has no definition, and may depend on length.
    safe = [one.name for one in measures.definitions if not one.depends_on_length]
    any_length = np.isin(pooled.measures, safe)
    for term in design.terms:
        row = {"measure": pooled.name, "term": term.name, "column": term.name, "test": FLIPS}
        try:
            used = np.ones(len(pooled.measures), bool)
            try:
                rows = term_rows(measures, design, term, not any_length.all())
            except Untestable:
                rows = term_rows(measures, design, term, by_length=False)
                used = any_length
                if not used.any():
                    raise
            at = measures.values[rows.level].index.get_indexer(rows.parts.index)
            outcomes = pooled.values[rows.level][at[at >= 0]][:, :, used]
            statistic, p = pooled_test(outcomes.astype(float), rows.model.take(at >= 0), flips)
            measured = np.isfinite(outcomes).any(axis=(1, 2))
            which = "the measures" if used.all() else "the measures that run length leaves alone"
            found = {
                "contrast": f"any of {which}, over all fits",
                "statistic": statistic,
                "p": p,
                "n": rows.subjects[at >= 0][measured].nunique(),
                "adjusted_for": ", ".join(rows.covariates),
            }
        except Untestable as reason:
            found = {"n": 0, "note": untested_note(reason, "")}
        table.append(row | found)
    tests = comparison_table(table)
    return tests.assign(p_corrected=holm(tests["p"]))


def term_rows(measures: Measures, design: Design, term: Term, by_length: bool) -> TermRows:
    """A term's rows, adjusted for run length where that differs and can be told from the term.

    Parameters
    ----------
    by_length : whether the measures to be tested depend on run length

    Raises
    ------
    Untestable
        If they do and the term cannot be told from it, or if the term has too few levels.
    """
    level = design.level_of(term)
    rows = TermRows.of(design, term, measures.runs[level])
    rows.require_levels()
    if level == "participant" or not design.adjusts_length:
        return rows
    if by_length and level == "session":
        # Counts pooled over more runs are less biased too, so like must be compared with like.
        n_runs = design.runs.groupby(level=KEYS["session"]).size().reindex(rows.parts.index)
        if goes_with(rows.model, n_runs.to_numpy(float)):
            rows = TermRows.of(design, term, measures.runs["run"], "run")
    scans = measures.runs[rows.level].reindex(rows.parts.index)
    known = scans["acquired"].notna().to_numpy()
    together = rows.blocks if term.within else np.zeros(len(scans))
    if not scans["acquired"].groupby(together).agg(differ_in_length).any():
        return rows
    if goes_with(rows.model.take(known), scans["acquired"].to_numpy()[known]):
        if by_length:
            raise Untestable(LENGTH_DECIDES)
        return rows
    # Runs of nearly the usual length count as having it, so that a slight gap confounds nothing.
    ratio = scans["acquired"] / scans["acquired"].median()
    length = scans[LENGTH] * ratio.where((ratio - 1).abs() <= SAME_LENGTH, 1)
    length = length.fillna(length.mean())
    if not term.within:
        length = length.groupby("subject").transform("mean")
    return rows.adjusted(rows.covariates.assign(**{LENGTH: length}))


def _flips(design: Design, cohort: Cohort) -> NDArray:
    permutations = cohort.settings.group.permutations
    return draw_flips(design.units.nunique(), permutations, cohort.rng("compare", "flips"))


def _testable(values: pd.DataFrame, rows: TermRows) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """The values that count, and for each measure the cells of its rows that say whose they are.

    A measure that too few participants have in some cell of the design loses all its values.
    """
    values = values.where(np.isfinite(values))
    if rows.term.within:
        values = values.where(values.groupby(rows.blocks).transform("count") > 1)
    cells = [rows.parts[name].to_numpy() for name in rows.levels] or [np.zeros(len(values))]
    by_cell = values.notna().groupby([*cells, rows.subjects]).any()
    smallest = by_cell.groupby(level=list(range(len(cells)))).sum().min()
    measured = values.notna().groupby("subject").any()

    adjusted_for = ", ".join(rows.covariates)
    undescribed = rows.design.units.index.difference(rows.subjects)
    why = f"for a missing value or a group of under {MIN_GROUP}"
    if rows.term.within:
        why = "as they have no two occasions with complete values"
    about = []
    for name, has_value in measured.items():
        unmeasured = measured.index[~has_value]
        note = left_out_note({why: undescribed, "as they lack values of the measure": unmeasured})
        if smallest[name] < MIN_GROUP:
            values[name] = np.nan
            reason = f"a cell of the design has under {MIN_GROUP} participants with a value"
            note = untested_note(reason, "")
        about.append({"n": has_value.sum(), "adjusted_for": adjusted_for, "note": note})
    return values, about


def _rows(
    tests: FlipTests,
    values: pd.DataFrame,
    about: Sequence[dict[str, Any]],
    contrast: Contrast,
    term: Term,
) -> list[dict[str, Any]]:
    """One contrast's row for each measure."""
    estimates = np.array([tests.estimate, tests.ci_low, tests.ci_high])
    differences = sum(part.role == "conditions" for part in term.parts)
    if all(part.has_levels for part in term.parts):
        kind = "dz" if term.within and not term.mixed else "d"
        sizes = standardised(values.to_numpy(), contrast.model, estimates, "d", differences)
    else:
        kind, sizes = "r", standardised(values.to_numpy(), contrast.model, estimates, "r")
    rows = []
    for at, name in enumerate(values):
        row = {"measure": name, "term": contrast.name, "contrast": contrast.meaning, **about[at]}
        row |= {"statistic": tests.statistic[at], "p": tests.p[at]}
        if np.isfinite(tests.estimate[at]):
            row |= dict(zip(ESTIMATE, estimates[:, at], strict=True))
            row |= effect_size(sizes[:, at], kind)
        if tests.untested[at] and values[name].notna().any():
            row["note"] = untested_note(tests.untested[at], row["adjusted_for"])
        rows.append(row)
    return rows
