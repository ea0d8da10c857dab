"""Tests of participants' measures against the columns that `[group] compare` names."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.errors import InputError, Problems, listing, suggestion
from affectdyn.inputs.tables import folded
from affectdyn.outputs import results
from affectdyn.outputs.batch import Columns
from affectdyn.settings import GroupSettings
from affectdyn.stats.permutation import Untestable, freedman_lane
from affectdyn.stats.pvalues import holm

MOTION, LENGTH = "mean_fd", "inverse_run_length"
_SAME_LENGTH = 0.05
_IN_WORDS = {MOTION: "mean framewise displacement", LENGTH: "the inverse of run length"}
MIN_GROUP = 3
MAX_GROUPS = 12
_REFERENCES = ("control", "controls", "healthy", "hc", "td", "placebo", "no", "false", "none")
COLUMNS: Columns = {
    **results.COLUMNS,
    "term": "The compared column; `column[level]` for one level of several against the reference.",
    "column": "The compared column.",
    "contrast": "What the estimate is: a difference between levels, or a slope per unit.",
    "statistic": "Heteroscedasticity-robust t, or Wald F for several levels at once.",
    "p": "Two-sided, by Freedman–Lane permutation.",
    "p_corrected": "By Holm's method, over all the tests of this table.",
    "adjusted_for": "The covariates.",
    "note": "Who was left out of the test, or why there is none.",
}
VALUE_COLUMNS: Columns = {
    "participant_id": "The participant.",
    "column": "The compared column.",
    "level": "The participant's group, if the column holds groups.",
    "value": "The participant's value, if the column holds numbers.",
}


@dataclass(frozen=True)
class Design:
    """A cohort's compared columns and covariates, one row a participant.

    A compared column is floats, or an ordered categorical whose first level is the reference. A
    column of numbers with two values counts as two groups.
    """

    compared: dict[str, pd.Series]
    covariates: pd.DataFrame
    units: pd.Series

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        group, problems = cohort.settings.group, Problems()
        columns = {}
        for name in dict.fromkeys((*group.compare, *group.covariates)):
            with problems.gather():
                assert cohort.phenotype is not None
                columns[name] = cohort.phenotype.column(name, cohort.sessions)
        compared = {}
        for name in filter(columns.__contains__, group.compare):
            with problems.gather():
                compared[name] = _as_compared(columns[name], group)
        with problems.gather():
            units = cohort.units
        problems.refuse_if_any()
        covariates = pd.DataFrame(
            {name: columns[name] for name in group.covariates}, cohort.subjects
        )
        if group.motion_covariate and cohort.mean_fd.notna().any():
            covariates[MOTION] = cohort.mean_fd
        if group.length_covariate and (shortness := _shortness(cohort)) is not None:
            covariates[LENGTH] = shortness
        return cls(compared, covariates, units)

    def covariate_matrix(self, *, without: str | None = None) -> pd.DataFrame:
        """Numbers only: categories become indicator columns. Missing values stay NaN."""
        parts = [pd.DataFrame(index=self.covariates.index)]
        for name, values in self.covariates.items():
            if without is None or folded(name) != folded(without):
                parts.append(values if values.dtype == float else _indicators(values))
        return pd.concat(parts, axis=1)


def _shortness(cohort: Cohort) -> pd.Series | None:
    """Each participant's mean of 1 ÷ kept volumes a run, if their runs differ in length.

    Confounds take a larger share of a short run, which makes its series less autocorrelated.
    """
    runs = (
        pd.DataFrame(
            [(r.subject, r.volumes, r.kept_volumes) for r in cohort.records],
            columns=["who", "all", "kept"],
        )
        .set_index("who")
        .astype(float)
    )
    acquired = runs["all"].groupby("who").mean()
    if not (runs["kept"] > 0).all() or acquired.max() <= (1 + _SAME_LENGTH) * acquired.min():
        return None
    return (1 / runs["kept"]).groupby("who").mean()


def _indicators(values: pd.Series) -> pd.DataFrame:
    indicators = pd.get_dummies(values, prefix=str(values.name), drop_first=True, dtype=float)
    return indicators.where(values.notna(), axis=0)


def _as_compared(values: pd.Series, group: GroupSettings) -> pd.Series:
    if values.dtype == float:
        if values.nunique() > 2:
            return values
        order = [f"{value:.10g}" for value in sorted(values.dropna().unique())]
        values = values.map("{:.10g}".format, na_action="ignore")
    else:
        order = sorted(
            values.dropna().unique(),
            key=lambda level: (level.casefold() not in _REFERENCES, level.casefold()),
        )
    asked = {folded(name): level for name, level in group.reference.items()}.get(
        folded(str(values.name))
    )
    if asked is not None:
        order.sort(key=lambda level: level.casefold() != asked.casefold())
        if order[0].casefold() != asked.casefold():
            raise InputError(
                f"[group] reference: {values.name!r} has no level {asked!r}. "
                f"{suggestion(asked, order)}"
            )
    return values.astype(pd.CategoricalDtype(order, ordered=True))


def is_grouping(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def testable(values: pd.Series) -> pd.Series:
    """The known values, without the levels that have too few participants for a test."""
    values = values.dropna()
    if not is_grouping(values):
        return values
    sizes = values.value_counts()
    return values[values.isin(sizes.index[sizes >= MIN_GROUP])].cat.remove_unused_categories()


def compare(measures: pd.DataFrame, design: Design, cohort: Cohort) -> pd.DataFrame:
    """Test each measure (a column, by participant) against each compared column, with covariates.

    The table has the `COLUMNS` above. All its tests form one family.
    """
    rows = [
        {"measure": measure, "column": column, **row}
        for column in design.compared
        for measure in measures
        for row in _adjusted(measures[measure], column, design, cohort)
    ]
    names = (
        "measure term column contrast estimate ci_low ci_high statistic p p_corrected n "
        "adjusted_for note"
    )
    table = pd.DataFrame(rows, columns=names.split())
    return table.assign(p_corrected=holm(table["p"]))


def _adjusted(
    measure: pd.Series, column: str, design: Design, cohort: Cohort
) -> list[dict[str, Any]]:
    covariates = design.covariate_matrix(without=column)
    complete = measure.reindex(covariates.index).notna() & covariates.notna().all(axis=1)
    values = testable(design.compared[column][complete])
    people = values.index
    adjusted_for = [name for name in design.covariates if folded(name) != folded(column)]
    common = {"term": column, "n": len(people), "adjusted_for": ", ".join(adjusted_for)}
    if left_out := [f"sub-{label}" for label in covariates.index.difference(people)]:
        common["note"] = (
            f"Left out, for a missing value or a group of under {MIN_GROUP}: {listing(left_out)}."
        )

    def test(
        tested: pd.DataFrame | pd.Series, nuisance: pd.DataFrame, contrast: str
    ) -> dict[str, Any]:
        fit = freedman_lane(
            measure[people],
            tested,
            nuisance,
            units=design.units[people],
            permutations=cohort.settings.group.permutations,
            rng=cohort.rng("compare", column, str(measure.name)),
        )
        single = {
            name: getattr(fit, name)[0]
            for name in ("estimate", "ci_low", "ci_high")
            if len(fit.estimate) == 1
        }
        return common | single | {"contrast": contrast, "statistic": fit.statistic, "p": fit.p}

    nuisance = covariates.loc[people]
    try:
        if not len(people) or (is_grouping(values) and values.nunique() < 2):
            raise Untestable(
                f"it needs two groups of at least {MIN_GROUP} participants with complete values"
                if is_grouping(values)
                else "no participant has complete values"
            )
        if not is_grouping(values):
            return [test(values, nuisance, f"per unit of {column}")]
        reference, *levels = values.cat.categories
        if len(levels) >= MAX_GROUPS:
            raise Untestable(f"it has {len(levels) + 1} groups, and the limit is {MAX_GROUPS}")
        indicators = _indicators(values)
        each = [
            test(
                indicators[name],
                pd.concat([nuisance, indicators.drop(columns=name)], axis=1),
                f"{level} − {reference}",
            )
            for name, level in zip(indicators, levels, strict=True)
        ]
        if len(levels) == 1:
            return each
        named = [
            row | {"term": f"{column}[{level}]"} for row, level in zip(each, levels, strict=True)
        ]
        return [test(indicators, nuisance, "any difference between levels"), *named]
    except Untestable as reason:
        named_covariates = f" Covariates: {common['adjusted_for']}." * bool(adjusted_for)
        return [common | {"p": np.nan, "note": f"Not tested: {reason}.{named_covariates}"}]


def comparison_methods(group: GroupSettings, adjusted_for: list[str]) -> str:
    """The tests of `compare`, as the methods text gives them."""
    names = [_IN_WORDS.get(name, name) for name in adjusted_for]
    covariates = f"adjusting for {', '.join(names)}" if names else "without covariates"
    scheme = "sign flips of whole families' residuals" if group.family else "permutations"
    return (
        f"Associations with {', '.join(group.compare)} were tested in linear models, {covariates}, "
        f"by {group.permutations:,} {scheme} of a heteroscedasticity-robust statistic (Freedman & "
        "Lane, 1983), with Holm's correction."
    )


FREEDMAN_LANE = (
    "Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance levels. "
    "Journal of Business & Economic Statistics 1, 292–298."
)


def compared_values(design: Design) -> pd.DataFrame:
    """Each participant's value in each compared column, for figures. Levels are in their order."""
    return pd.concat(
        pd.DataFrame(
            {
                "participant_id": "sub-" + known.index,
                "column": column,
                "level": known.astype(object) if is_grouping(known) else None,
                "value": np.nan if is_grouping(known) else known,
            }
        )
        for column, values in design.compared.items()
        for known in [values.dropna().sort_values(kind="stable")]
    )
