"""Who is compared with whom: the terms of `[group] compare`, the covariates, and families."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from affectdyn.errors import Problems
from affectdyn.inference.columns import (
    MOTION,
    NamedColumns,
    as_compared,
    changes_within,
    is_grouping,
)
from affectdyn.inference.terms import Role, Term, terms_of
from affectdyn.inputs.phenotype_tables import plain_label
from affectdyn.inputs.tables import folded
from affectdyn.measures.table import KEYS, Level
from affectdyn.stages.cohort import Cohort
from affectdyn.stats.signflip import MIN_UNITS

MAX_SESSIONS = 12
TIME_SHARE = 0.8
"""A number stands for time if the sessions explain this much of its change, as of weeks or age."""


@dataclass(frozen=True)
class Design:
    """A cohort's compared columns and covariates.

    A compared column is floats, or an ordered categorical whose first level is the reference.

    Attributes
    ----------
    compared : by participant, the single columns that are compared between participants. A number
        that changes between sessions is the participant's mean.
    covariates : by participant, with motion and run length. Numbers that change are means, and
        levels that change are shares of the participant's sessions.
    units : by participant, their family, or their own label where they have none
    terms : all that is tested, within participants and between them
    people : by participant, every compared column that is not a condition
    runs : every named column, indexed by subject, session, task and run
    adjusted_for : the covariates that the settings name
    site : the column of `runs` whose levels are left out in turn
    adjusts_motion, adjusts_length : whether these are covariates of each session too
    adjusts_session : whether terms between participants are adjusted for the session, unasked
    """

    compared: dict[str, pd.Series]
    covariates: pd.DataFrame
    units: pd.Series
    terms: tuple[Term, ...] = ()
    people: pd.DataFrame = field(default_factory=pd.DataFrame)
    runs: pd.DataFrame = field(default_factory=pd.DataFrame)
    adjusted_for: tuple[str, ...] = ()
    site: str | None = None
    adjusts_motion: bool = True
    adjusts_length: bool = True
    adjusts_session: bool = False

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        """Without the terms of other analyses' measures, which have yet to be measured."""
        return cls.from_columns(NamedColumns.of(cohort))

    @classmethod
    def from_columns(cls, columns: NamedColumns) -> Self:
        """Leaves out the terms of an absent measure, and of a lone session, task or run.

        Raises
        ------
        Refusal
            If `[group] reference` names a level that a column lacks.
        """
        request, runs, problems = columns.request, columns.values.copy(), Problems()
        runs = runs.drop(columns=[name for name in request.of_runs if runs[name].nunique() < 2])
        changing = [name for name in runs if changes_within(runs[name])]
        for name in runs.columns.difference([*changing, *request.of_runs]):
            runs[name] = runs[name].groupby("subject").transform("first")

        covariates = pd.DataFrame(index=columns.units.index)
        adjusted_for = tuple(name for name in request.covariates if name in runs)
        for name in adjusted_for:
            values = runs[name]
            shares = name in changing and values.dtype != float
            for label, column in (as_indicators(values) if shares else values.to_frame()).items():
                covariates[label] = _by_participant(column)
        covariates = covariates.assign(**columns.automatic)

        roles: dict[str, Role] = {}
        people = pd.DataFrame(index=columns.units.index)
        for name in filter(runs.__contains__, request.compared):
            with problems.gather():
                runs[name] = as_compared(runs[name], columns.group)
            if is_grouping(runs[name]):
                roles[name] = "conditions" if name in changing else "groups"
            else:
                roles[name] = "change" if name in changing else "score"
            if roles[name] != "conditions":
                people[name] = _by_participant(runs[name])
        problems.refuse_if_any()
        numbers = [name for name, role in roles.items() if role == "change"]
        names_session = request.asks_for("session", request.names)

        entries = (entry for entry in request.entries if set(entry) <= set(roles))
        terms = tuple(term for entry in entries for term in terms_of(entry, roles))
        single = [term.name for term in terms if len(term.parts) == 1 and not term.within]
        return cls(
            {name: people[name] for name in single},
            covariates,
            columns.units,
            terms,
            people,
            runs,
            adjusted_for,
            request.site,
            MOTION in columns.automatic,
            columns.group.length_covariate,
            not names_session and _dropout_goes_with_time(runs[numbers]),
        )

    @property
    def conditions(self) -> list[str]:
        """The compared columns whose levels participants pass through."""
        parts = (part for term in self.terms for part in term.parts)
        return list(dict.fromkeys(part.column for part in parts if part.role == "conditions"))

    @property
    def sessions_pooled_for(self) -> list[str]:
        """The terms that take each participant's sessions together, if anyone has several."""
        sessions = self.runs.index.to_frame(index=False).groupby("subject")["session"].nunique()
        pooling = [term.name for term in self.terms if self.level_of(term) == "participant"]
        return pooling if sessions.max() > 1 else []

    def level_of(self, term: Term) -> Level:
        """The rows that a term is tested on.

        Sessions are pooled for a term between participants, unless the design has levels that
        change. Those must be adjusted for, since who lacks a session may differ between groups.
        """
        levels = [name for name in self.adjusted_for if self.runs[name].dtype != float]
        changing = any(changes_within(self.runs[name]) for name in levels)
        if not (term.within or self.conditions or changing or self.adjusts_session):
            return "participant"
        return "run" if any(map(self.is_by_run, [*term.columns, *self.adjusted_for])) else "session"

    def is_by_run(self, column: str) -> bool:
        """Whether a column changes between the runs of one session and task."""
        return changes_within(self.runs[column], KEYS["session"])

    def is_permuted(self, term: Term) -> bool:
        """Whether a term is one column with one row a participant, which is tested by permuting."""
        return len(term.parts) == 1 and self.level_of(term) == "participant"

    def covariate_matrix(self, *, without: str | None = None) -> pd.DataFrame:
        """Numbers only: categories become indicator columns. Missing values stay NaN."""
        named = [c for c in self.covariates if without is None or folded(c) != folded(without)]
        return as_numbers(self.covariates[named])


def as_indicators(values: pd.Series) -> pd.DataFrame:
    """A column of 0 and 1 for each level but the first."""
    indicators = pd.get_dummies(values, prefix=str(values.name), drop_first=True, dtype=float)
    return indicators.where(values.notna(), axis=0) if indicators.size else indicators


def as_numbers(columns: pd.DataFrame) -> pd.DataFrame:
    """The columns of numbers as they are, and indicators in place of the others."""
    parts = [pd.DataFrame(index=columns.index)]
    for _, values in columns.items():
        parts.append(values if values.dtype == float else as_indicators(values))
    return pd.concat(parts, axis=1)


def _dropout_goes_with_time(numbers: pd.DataFrame) -> bool:
    """Whether people have different sessions, and one of these changing numbers stands for time.

    A measure that drifts would then seem to differ in a group that drops out.
    """
    sessions = session_labels(numbers.index)
    if (
        sessions.groupby("subject").agg(frozenset).nunique() < 2
        or sessions.nunique() > MAX_SESSIONS
    ):
        return False
    for _, values in numbers.items():
        both = pd.concat([values, as_indicators(sessions)], axis=1).dropna()
        changes = (both - both.groupby("subject").transform("mean")).to_numpy()
        fitted = changes[:, 1:] @ np.linalg.lstsq(changes[:, 1:], changes[:, 0])[0]
        n_changing = (values.groupby("subject").nunique() > 1).sum()
        if n_changing >= MIN_UNITS and fitted @ fitted > TIME_SHARE * np.sum(changes[:, 0] ** 2):
            return True
    return False


def session_labels(rows: pd.Index) -> pd.Series:
    """Each row's session, with `1` and `01` as one."""
    return rows.to_frame()["session"].map(lambda label: plain_label(label, "ses"))


def _by_participant(values: pd.Series) -> pd.Series:
    """Each participant's value, or the mean over their sessions of a number that changes."""
    first = values.groupby("subject").first()
    if values.dtype != float:
        return first
    sessions = values.groupby(level=KEYS["session"]).mean().groupby("subject")
    return first.mask(values.groupby("subject").nunique() > 1, sessions.mean())
