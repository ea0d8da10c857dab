"""The stages that test a cohort's measures against the terms of `[group] compare`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from affectdyn.inference.borrowed import Source, with_borrowed
from affectdyn.inference.columns import NamedColumns
from affectdyn.inference.comparisons import compare, compared_values
from affectdyn.inference.contrasts import TermRows
from affectdyn.inference.design import Design
from affectdyn.inference.joining import join_measures, only_of_the_fit
from affectdyn.inference.points import design_table, term_points
from affectdyn.inference.repeated import compare_by_flips, compare_pooled
from affectdyn.inference.rows import POOLED, TABLES, clearest_first, holds
from affectdyn.measures.table import LEADING, Measure, Measures
from affectdyn.outputs.cohort_results import JOINED
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings

MAX_SITES = 40
_DRAWN = 3  # measures of each family and term


def compare_measures(
    cohort: Cohort,
    parts: Sequence[Measures | None],
    columns: NamedColumns,
    sources: dict[str, list[Source]],
) -> Findings:
    """Test an analysis's measures, family by family.

    Parameters
    ----------
    parts : the cohort's measures
    sources : the measures of the analyses that `columns` borrows from
    """
    findings = Findings(cohort, TABLES)
    design = Design.from_columns(with_borrowed(columns, cohort.analysis, sources))
    compared = [measures for measures in parts if measures and measures.families()]
    for name in columns.request.compared:
        if compared and name in columns.request.of_runs and name not in design.runs:
            findings.notes.append(f"These runs have one {name}, so it is not compared here.")
    if not design.terms or not compared:
        return findings
    for measures in compared:
        _compare_part(findings, measures, design)
    findings.table("compared_values", compared_values(design))
    findings.table("design", design_table(design))
    findings.facts["comparisons"] = {
        "measures": {m.name: [m.label, m.unit] for one in compared for m in one.definitions},
        "sessions_pooled_for": design.sessions_pooled_for,
        "terms": {t.name: [[part.column, part.role] for part in t.parts] for t in design.terms},
        "site": design.site,
        "shared_errors": any(one.shared for one in compared),
    }
    return findings


def compare_joined(
    cohort: Cohort,
    cohorts: Sequence[Sequence[Measures | None]],
    columns: NamedColumns,
    sources: dict[str, list[Source]],
) -> Findings:
    """As `compare_measures`, for the measures of several cohorts that `cohort` joins."""
    findings = compare_measures(cohort, join_measures(cohorts), columns, sources)
    findings.facts[JOINED] = True
    return findings


def compare_unjoined(
    cohort: Cohort,
    parts: Sequence[Measures | None],
    columns: NamedColumns,
    sources: dict[str, list[Source]],
) -> Findings:
    """As `compare_measures`, for what a joined cohort leaves: the measures of this one's model."""
    findings = compare_measures(cohort, [only_of_the_fit(m) for m in parts if m], columns, sources)
    if findings.facts:
        findings.facts["comparisons"]["asked"] = False
    return findings


def compare_further(
    cohort: Cohort,
    parts: Sequence[Measures | None],
    columns: NamedColumns,
    sources: dict[str, list[Source]],
) -> Findings:
    """As `compare_measures`, for models that do not lead. It fills comparisons.tsv alone."""
    findings = Findings(cohort, TABLES)
    for table in compare_measures(cohort, parts, columns, sources).tables.get("comparisons", ()):
        findings.table("comparisons", table)
    return findings


def compare_family(
    measures: Measures, members: Sequence[Measure], design: Design, cohort: Cohort
) -> pd.DataFrame:
    """Test some measures against every term, each by the test that suits it."""
    permuted = {t.name: design.compared[t.name] for t in design.terms if design.is_permuted(t)}
    flipped = [term for term in design.terms if term.name not in permuted]
    values = measures.values["participant"][[measure.name for measure in members]]
    tables = [
        compare(values, replace(design, compared=permuted), cohort),
        compare_by_flips(measures, members, flipped, design, cohort),
    ]
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def _compare_part(findings: Findings, measures: Measures, design: Design) -> None:
    cohort, families = findings.cohort, measures.families()
    tables = _families(measures, design, cohort)
    for family, table in tables.items():
        findings.table("comparisons", table.assign(family=family), **measures.about)
        findings.add_all(_as_reported(table, families.get(family, [])))
        for points in _points(measures, table, design) if family != POOLED else ():
            findings.table("compared_points", points, **measures.about)

    leading = replace(measures, definitions=tuple(families.get(LEADING, ())))
    sites = design.runs[design.site].dropna().unique() if design.site in design.runs else ()
    for site in sorted(sites) if leading.definitions and 1 < len(sites) <= MAX_SITES else ():
        label = f"{site:g}" if isinstance(site, float) else str(site)
        others = _without_site(design, site)
        for family, table in _families(leading, others, cohort).items():
            again = table.assign(family=family, holds=holds(table, tables[family]))
            findings.table("comparisons_by_site", again, **measures.about, left_out=label)


def _families(measures: Measures, design: Design, cohort: Cohort) -> dict[str, pd.DataFrame]:
    """The tests of each family, after any that pools many fits."""
    tables = {POOLED: compare_pooled(measures, design, cohort)} if measures.pooled else {}
    for family, members in measures.families().items():
        table = tables[family] = compare_family(measures, members, design, cohort)
        if measures.pooled:
            least = table["column"].map(tables[POOLED].set_index("column")["p_corrected"])
            fitted = table["measure"].isin([m.name for m in members if m.depends_on_fit])
            table["p_corrected"] = np.maximum(table["p_corrected"], least.where(fitted).fillna(0))
    return tables


def _without_site(design: Design, site: object) -> Design:
    """The design without a site's runs. Whoever has one there has no pooled value either."""
    there = design.runs[design.site] == site
    elsewhere = ~there.groupby("subject").any().reindex(design.units.index)
    compared = {name: values.where(elsewhere) for name, values in design.compared.items()}
    others = replace(design, compared=compared, runs=design.runs[~there])
    if any(others.level_of(term) == "participant" for term in others.terms):
        return replace(others, people=design.people.where(elsewhere, axis=0))
    return others


def _as_reported(table: pd.DataFrame, members: Sequence[Measure]) -> pd.DataFrame:
    """The rows under the names that results.tsv gives them."""
    rows = table.copy()
    for measure in members:
        if measure.reported_as:
            own, (name, prefix) = table["measure"] == measure.name, measure.reported_as
            rows.loc[own, "measure"] = name
            rows.loc[own, "term"] = prefix + table.loc[own, "term"]
    return rows


def _points(measures: Measures, table: pd.DataFrame, design: Design) -> Iterator[pd.DataFrame]:
    """For each term, the points of the measures that show it most clearly."""
    for term in design.terms:
        tested = table[table["term"] == term.name].dropna(subset="p")
        rows = TermRows.of(design, term)
        for name in clearest_first(tested)["measure"][:_DRAWN]:
            points = term_points(rows, measures, name)
            yield points.assign(column=term.name, measure=name)[["column", "measure", *points]]
