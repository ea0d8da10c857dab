"""The sections on compared terms and on test–retest reliability, which every chapter gets."""

import re
from collections import defaultdict
from functools import cached_property, partial
from typing import Any

import pandas as pd

from affectdyn.inference.columns import LENGTH, MOTION, REPETITION_TIME
from affectdyn.inference.rows import (
    FLIPS,
    LEFT_OUT,
    LENGTH_DECIDES,
    PERMUTATION,
    POOLED,
    clearest_first,
)
from affectdyn.measures.table import LEADING
from affectdyn.outputs.cohort_results import CohortResults
from affectdyn.reports.comparison_plots import plot_term
from affectdyn.reports.formatting import is_found, joined, upper_first
from affectdyn.reports.parts import Chapter, Figure
from affectdyn.reports.plotting import panels
from affectdyn.reports.text import Text
from affectdyn.reports.writer import Writer
from affectdyn.stats.pvalues import ALPHA

TEXT = Text(__file__, "designs.toml")
FAIR_ICC = 0.4
"""Cicchetti's (1994) bound between poor and fair reliability."""
_MEDIUM_D, _MEDIUM_R = 0.5, 0.3
_MOST_FIGURES = 12
_IN_WORDS = {
    MOTION: "mean framewise displacement",
    LENGTH: "the inverse of run length",
    REPETITION_TIME: "repetition time",
}
_TEXT_COLUMNS = ("column", "measure", "contrast", "adjusted_for", "group", "level", "cell")


def add_design_sections(chapter: Chapter, cohort: CohortResults) -> None:
    """Add the comparisons, after the chapter's first section; and reliability, at its end."""
    report = Writer(TEXT, chapter, group=cohort.settings.group, tasks=cohort.task.split("+"))
    if cohort.is_joined:
        report.note("joined")
    if cohort.has("comparisons"):
        _Comparisons(report.section("comparisons"), cohort).write()
        chapter.sections.insert(min(1, len(chapter.sections) - 1), chapter.sections.pop())
    elif cohort.facts.get("several_sessions"):
        report.note("sessions_pooled", terms=())
    if cohort.has("test_retest"):
        _add_retest(report.section("retest"), cohort)


def compares_conditions(cohort: CohortResults) -> bool:
    """Whether participants are meant to change between scans, so that low agreement is no fault."""
    terms = cohort.facts.get("comparisons", {}).get("terms", {}).values()
    return any(role == "conditions" for parts in terms for _, role in parts)


def adjustment(tests: pd.DataFrame) -> str:
    """The covariates in the tests' `adjusted_for`, as a phrase of the methods text."""
    listed = (name for names in tests["adjusted_for"].dropna() for name in names.split(", "))
    names = [_IN_WORDS.get(name, name) for name in dict.fromkeys(listed)]
    return f"adjusting for {joined(names)}" if names else "without covariates"


def notes_by_measure(table: pd.DataFrame) -> dict[tuple[str, str], list[str]]:
    """For each term and reason in the rows' notes, its measures; or none if it holds for all."""
    measures = defaultdict(list)
    for row in table.dropna(subset="note").itertuples():
        for reason in filter(None, re.split(f"(?={LEFT_OUT})", row.note)):
            measures[row.column, reason.strip()].append(row.measure)
    n_measures = table["measure"].nunique()
    return {key: [] if len(set(names)) == n_measures else names for key, names in measures.items()}


class _Names:
    """Measures' names for readers, and their units."""

    def __init__(self, cohort: CohortResults) -> None:
        self._known = {name: (m["label"], m["unit"]) for name, m in cohort.definitions.items()}
        self._known |= cohort.facts.get("comparisons", {}).get("measures", {})

    def label(self, measure: str) -> str:
        return self._known.get(measure, (measure.replace("_", " "), ""))[0]

    def unit(self, measure: str) -> str:
        return self._known.get(measure, ("", ""))[1]

    def with_unit(self, measure: str) -> str:
        unit = self.unit(measure)
        return f"{self.label(measure)} ({unit})" if unit else self.label(measure)

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(measure=[upper_first(self.with_unit(m)) for m in table["measure"]])


class _Comparisons:
    """Writes one cohort's section on its compared terms."""

    def __init__(self, section: Writer, cohort: CohortResults) -> None:
        self.section, self.cohort, self.names = section, cohort, _Names(cohort)
        self.facts = cohort.facts.get("comparisons", {})
        table = cohort.table("comparisons", *_TEXT_COLUMNS)
        # Version 0.1.0 had one family, one kind of test, and no effect sizes.
        lacking = {"family": LEADING, "test": PERMUTATION, "effect_size": float("nan")}
        self.table = table.assign(**{k: v for k, v in lacking.items() if k not in table})
        self.further = self.table.iloc[:0]
        if "n_states" in table:
            further = table["n_states"].notna() & (table["n_states"] != table["n_states"].iloc[0])
            self.table, self.further = self.table[~further], self.table[further]
        self.tested = self.table.dropna(subset="p")

    def write(self) -> None:
        section, tested = self.section, self.tested
        for at, (column, tests) in enumerate(tested.groupby("column", sort=False)):
            self._answer(str(column), tests, drawn=at < _MOST_FIGURES)
        untested = self.table[~self.table["column"].isin(tested["column"])]
        for _, row in untested.drop_duplicates("column").iterrows():
            about = self._about(row)
            asked = self.facts.get("asked", True)
            section.answer("untested", asked=asked, note=row["note"].partition(". ")[0], **about)
        by_length = self.table["note"].astype(str).str.contains(LENGTH_DECIDES, regex=False)
        if by_length.any():
            section.check("length", False, terms=self.table.loc[by_length, "column"].unique())
        if pooled := self.facts.get("sessions_pooled_for"):
            section.note("sessions_pooled", terms=pooled)
        own = self.table[self.table["family"] != POOLED]
        for (column, reason), measures in notes_by_measure(own).items():
            labels = list(map(self.names.label, measures))
            section.note("left_out", column=column, reason=reason, measures=labels)
        for family, tests in tested.groupby("family", sort=False):
            key = "comparisons" if family in (LEADING, POOLED) else "other_comparisons"
            section.table(key, self.names.labelled(tests), family=family, how=adjustment(tests))
        section.table("further", self.names.labelled(self.further.dropna(subset="p")))
        if self.cohort.has("design"):
            section.table("design", self.cohort.table("design", *_TEXT_COLUMNS))
        if self.cohort.has("comparisons_by_site"):
            self._sites()
        self._methods()

    def _answer(self, column: str, tests: pd.DataFrame, *, drawn: bool) -> None:
        """One answer, from the clearest leading measure; then what other families found."""
        whole = tests[tests["term"] == column]
        overall, single = whole[whole["family"] == POOLED], whole[whole["family"] != POOLED]
        if single.empty:
            return
        leading = single[single["family"] == LEADING]
        leading = clearest_first(leading if len(leading) else single)
        row = leading.iloc[0]
        figure = self._figure(row) if drawn else None
        about = self._about(row) | {
            "n_found": sum(bool(is_found(one)) for _, one in leading.iterrows()),
            "n_measures": len(leading),
            "overall": overall.iloc[0] if len(overall) else None,
        }
        deciding = row if about["overall"] is None else about["overall"]
        found, asked = is_found(deciding), self.facts.get("asked", True)
        verdict = self.section.sentence("direction", row=row, **about)
        self.section.answer(
            "term", row, figure=figure, asked=asked, found=found, direction=verdict, **about
        )
        self.section.say("result", row=row, direction=verdict, **about)
        if asked and not found and pd.notna(row["effect_size"]):
            self._check_power(row)
        for _, own in single[single["family"] != row["family"]].groupby("family", sort=False):
            other = clearest_first(own).iloc[0]
            if is_found(other):
                about = self._about(other)
                direction = self.section.sentence("direction", row=other, **about)
                self.section.say("result", row=other, direction=direction, **about)
                if drawn:
                    self._figure(other)

    def _check_power(self, row: pd.Series) -> None:
        """Say, for the first term without a finding, how large an effect its interval allows."""
        bound = row[["effect_size_ci_low", "effect_size_ci_high"]].abs().max(skipna=False)
        if pd.notna(bound) and all(one.topic != "Power" for one in self.section.chapter.checks):
            kind = row["effect_size_kind"]
            passed = bound < (_MEDIUM_R if kind == "r" else _MEDIUM_D)
            self.section.check("power", passed, term=row["column"], kind=kind, bound=bound)

    def _about(self, row: pd.Series) -> dict[str, Any]:
        """What the templates say of a row: its measure, and the parts of its term."""
        parts = self.facts.get("terms", {}).get(row["column"])
        if parts is None:
            is_score = str(row["contrast"]).startswith("per unit")
            parts = [(row["column"], "score" if is_score else "groups")]
        by_role = {
            role: [name for name, own in parts if own == role]
            for role in ("groups", "conditions", "score", "change")
        }
        return by_role | {
            "columns": [name for name, _ in parts],
            "levels": str(row["contrast"]).split(" − ") if len(parts) == 1 else [],
            "label": self.names.label(row["measure"]),
            "unit": self.names.unit(row["measure"]),
        }

    def _figure(self, row: pd.Series) -> Figure | None:
        points, column, measure = self._points, row["column"], row["measure"]
        points = points[(points["column"] == column) & (points["measure"] == measure)]
        points = points.dropna(subset="value").drop_duplicates(["participant_id", "level", "x"])
        if points.empty:
            return None
        about = self._about(row)
        along = about["change"] or about["score"] or about["conditions"] or about["groups"][-1:]
        name = along[0] if about["change"] or about["score"] else ", ".join(along)
        plot = partial(plot_term, points=points, measure=self.names.with_unit(measure), column=name)
        shape, level = points["shape"].iloc[0], points["level"].iloc[0]
        return self.section.figure(
            "term",
            panels(plot),
            points,
            suffix=f"{column} {measure}",
            term=column,
            shape=shape,
            level=level,
            **about,
        )

    @cached_property
    def _points(self) -> pd.DataFrame:
        cohort = self.cohort
        if cohort.has("compared_points"):
            return cohort.table("compared_points", *_TEXT_COLUMNS)
        # Version 0.1.0 kept the compared columns and the measures apart.
        values = cohort.table("compared_values", *_TEXT_COLUMNS).rename(columns={"value": "x"})
        measures = cohort.measures("participant")[["participant_id", "measure", "value"]]
        points = values.merge(measures, on="participant_id")
        shape = points["level"].notna().map({True: "levels", False: "score_value"})
        return points.assign(group=None, shape=shape)

    def _sites(self) -> None:
        table = self.cohort.table("comparisons_by_site", "left_out", *_TEXT_COLUMNS)
        table, site = table[table["term"] == table["column"]], self.facts["site"]
        key = ["measure", "term"]
        found = self.tested[self.tested["p_corrected"] <= ALPHA]
        again = table.merge(found[key].drop_duplicates(), on=key)
        failing = again.loc[again["holds"].astype(str) != "True", "left_out"].unique()
        n_sites = table["left_out"].nunique()
        if len(again):
            self.section.check("sites", not len(failing), failing=failing, n=n_sites)
        for (measure, term), own in again.groupby(key, sort=False):
            holding = (own["holds"].astype(str) == "True").sum()
            about = {"label": self.names.label(measure), "unit": self.names.unit(measure)}
            self.section.say("sites", term=term, own=own, holding=holding, n=n_sites, **about)
        self.section.table("by_site", self.names.labelled(table.sort_values(key)), site=site)
        self.section.methods("sites", site=site)

    def _methods(self) -> None:
        tested = self.tested[self.tested["family"] != POOLED]
        for kind in (PERMUTATION, FLIPS):
            own = tested[tested["test"] == kind]
            if len(own):
                roles = {
                    role
                    for column in own["column"].unique()
                    for _, role in self.facts.get("terms", {}).get(column, ())
                }
                terms = own["column"].unique()
                self.section.methods(
                    kind,
                    terms=terms,
                    how=adjustment(own),
                    roles=roles,
                    shared=self.facts.get("shared_errors"),
                )


def _add_retest(section: Writer, cohort: CohortResults) -> None:
    table, names = cohort.table("test_retest", "measure"), _Names(cohort)
    leading = table[table["family"] == LEADING]
    shown = leading if len(leading) else table
    occasions = "sessions" if (shown["occasions"] == "sessions").any() else "runs"
    shown = shown[shown["occasions"] == occasions]
    best = shown.loc[shown["icc"].idxmax()]
    best = best.rename({"icc": "estimate", "icc_ci_low": "ci_low", "icc_ci_high": "ci_high"})
    about = {"occasions": occasions, "icc": shown["icc"]}
    section.say("retest", best=best, label=names.label(best["measure"]), **about)
    if not compares_conditions(cohort):
        section.check("retest", shown["icc"].median() >= FAIR_ICC, **about)
    section.table("retest", names.labelled(table))
    section.methods("retest")
