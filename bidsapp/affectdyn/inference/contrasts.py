"""The linear model of a term: its rows, its tested columns, and what they are adjusted for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.inference.columns import MOTION, changes_within
from affectdyn.inference.design import Design, as_numbers, session_labels
from affectdyn.inference.terms import Part, Term
from affectdyn.measures.table import KEYS, Level
from affectdyn.stats.permutation import Untestable
from affectdyn.stats.resampling import unit_codes
from affectdyn.stats.signflip import MIN_UNITS
from affectdyn.stats.term_model import TermModel

MIN_GROUP = 3
MAX_GROUPS = 12


class Contrast(NamedTuple):
    """One test: its name in the tables, what its estimate is, and its model."""

    name: str
    meaning: str
    model: TermModel


@dataclass(frozen=True)
class TermRows:
    """The rows that bear on a term.

    Attributes
    ----------
    parts : (rows, the term's parts), indexed by the level's keys
    covariates : the same rows, with all that the term is adjusted for
    blocks : (rows,) codes of the participant; or of their session, where only runs are compared
    """

    design: Design
    term: Term
    level: Level
    parts: pd.DataFrame
    covariates: pd.DataFrame
    blocks: NDArray

    @classmethod
    def of(
        cls,
        design: Design,
        term: Term,
        scans: pd.DataFrame | None = None,
        level: Level | None = None,
    ) -> Self:
        """The rows with complete values, without levels too rare to test.

        Parameters
        ----------
        scans : the motion and length of each row at the level, as `Measures.runs` has them. With
            None, only the covariates that the settings name are used.
        level : by default the design's for this term
        """
        level = level or design.level_of(term)
        parts, covariates = _values(design, term, level, scans)
        by_run = term.within and all(design.is_by_run(p.column) for p in term.parts if p.within)
        keys = KEYS["session" if by_run else "participant"]
        blocks = parts.groupby(level=keys).ngroup()
        kept = parts.notna().all(axis=1) & covariates.notna().all(axis=1)
        for part in term.parts:
            if part.has_levels:
                values = parts[part.name].where(kept)
                sizes = count_participants(values.to_frame())
                kept &= values.isin(sizes.index[sizes >= MIN_GROUP].get_level_values(0))
        if term.within:
            kept &= kept.groupby(blocks).transform("sum") > 1
        rows = cls(design, term, level, parts[kept], covariates[kept], blocks[kept].to_numpy())
        return rows._with_time()

    @property
    def subjects(self) -> pd.Index:
        return self.parts.index.get_level_values("subject")

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """For each part that has levels those that are left, the reference first."""
        return {
            part.name: list(self.parts[part.name].cat.remove_unused_categories().cat.categories)
            for part in self.term.parts
            if part.has_levels
        }

    def adjusted(self, covariates: pd.DataFrame) -> Self:
        """The same rows with other covariates."""
        return replace(self, covariates=covariates)

    def require_levels(self) -> None:
        """Raises `Untestable` if a part has too few levels or too many, or changes in too few."""
        for name, levels in self.levels.items():
            if len(levels) < 2:
                raise Untestable(
                    f"it needs two levels of {name}, each with at least {MIN_GROUP} participants "
                    "who have complete values"
                )
            if len(levels) > MAX_GROUPS:
                raise Untestable(f"{name} has {len(levels)} levels, and the limit is {MAX_GROUPS}")
        if self.parts.empty:
            raise Untestable("no participant has complete values")
        for part in (part for part in self.term.parts if part.within):
            changes = self.parts[part.name].groupby(self.blocks).transform("nunique") > 1
            changing = self.design.units[self.subjects[changes]].nunique()
            if changing < MIN_UNITS:
                raise Untestable(
                    f"it needs {MIN_UNITS} unrelated participants whose {part.column} changes, and "
                    f"there are {changing}"
                )

    @cached_property
    def model(self) -> TermModel:
        """The test of the whole term. Raises `Untestable` as `require_levels` does."""
        self.require_levels()
        term, rows = self.term, len(self.parts)
        nuisance = [np.empty((rows, 0)), as_numbers(self.covariates).to_numpy(float)]
        for size in range(1, len(term.parts)):
            nuisance += map(self._crossed, combinations(term.parts, size))
        if term.mixed:
            # Groups that differ in a covariate may change differently for that reason alone.
            steady = [c for c in self.covariates if not changes_within(self.covariates[c])]
            changes = self._crossed([part for part in term.parts if part.within])
            named = [name for name in steady if name in self.design.adjusted_for]
            nuisance.append(_products(as_numbers(self.covariates[named]).to_numpy(float), changes))
        if term.mixed and any(part.role == "change" for part in term.parts):
            # Each group may have its own course over time.
            times = self.covariates.select_dtypes(exclude=float)
            groups = self._crossed([part for part in term.parts if not part.within])
            nuisance.append(_products(as_numbers(times).to_numpy(float), groups))
        nuisance += self._rival_interactions()
        units = pd.Series(unit_codes(self.design.units), self.design.units.index)
        return TermModel(
            self._crossed(term.parts),
            np.column_stack(nuisance),
            self.blocks,
            units[self.subjects].to_numpy(),
            term.within,
            term.mixed,
        )

    def contrasts(self) -> list[Contrast]:
        """The whole term; then, if it has several columns, each level against the reference."""
        whole, each = self.model, []
        for at, pairs in enumerate(product(*map(self._described, self.term.parts))):
            names, meanings = zip(*pairs, strict=True)
            others = np.column_stack([whole.nuisance, np.delete(whole.tested, at, axis=1)])
            model = replace(whole, tested=whole.tested[:, [at]], nuisance=others)
            meaning = " × ".join(f"({one})" for one in meanings) if meanings[1:] else meanings[0]
            each.append(Contrast(":".join(names), meaning, model))
        if len(each) == 1:
            return each
        meaning = "any interaction" if self.term.parts[1:] else "any difference between levels"
        return [Contrast(self.term.name, meaning, whole), *each]

    def _rival_interactions(self) -> Iterator[NDArray]:
        """The columns of each compared interaction that has another condition in place of a part.

        Unless a crossover is balanced, `diagnosis:session` would pass for `diagnosis:drug`.
        """
        own = self.term.parts
        for other in self.design.terms if self.term.within else ():
            shared = [part for part in other.parts if part in own]
            rivals = [part for part in other.parts if part not in own]
            if len(other.parts) != len(own) or [part.role for part in rivals] != ["conditions"]:
                continue
            if rivals[0].column in self.covariates:
                levels = as_numbers(self.covariates[[rivals[0].column]]).to_numpy(float)
                for size in range(1, len(own)):
                    for parts in combinations(shared, size):
                        yield _products(levels, self._crossed(parts))

    def _described(self, part: Part) -> list[tuple[str, str]]:
        """The name and the meaning of each of a part's columns."""
        if not part.has_levels:
            return [(part.name, f"per unit of {'change in ' if part.within else ''}{part.column}")]
        reference, *levels = self.levels[part.name]
        return [
            (f"{part.name}[{level}]" if levels[1:] else part.name, f"{level} − {reference}")
            for level in levels
        ]

    def _crossed(self, parts: Sequence[Part]) -> NDArray:
        """(rows, columns): every product of one column from each part."""
        crossed = np.ones((len(self.parts), 1))
        for part in parts:
            values = self.parts[part.name].to_numpy()[:, None]
            if part.has_levels:
                values = values == np.array(self.levels[part.name][1:], dtype=object)
            else:
                values = values - values.mean()
            crossed = _products(crossed, values)
        return crossed

    def _with_time(self) -> Self:
        """Adjust change against change for the session and the task, where they leave it any.

        A score and a measure that both drift over time would otherwise seem to be related.
        """
        rows = self
        if all(part.role != "change" for part in self.term.parts):
            return rows
        for entity in ("session", "task"):
            labels = self.parts.index.to_frame()[entity]
            if entity in self.covariates or not 1 < labels.nunique() <= MAX_GROUPS:
                continue
            timed = rows.adjusted(rows.covariates.assign(**{entity: labels}))
            if timed.is_estimable():
                rows = timed
        return rows

    def is_estimable(self) -> bool:
        try:
            return self.model.estimable
        except Untestable:
            return False


def count_participants(levels: pd.DataFrame) -> pd.Series:
    """How many participants have each combination of levels, including those that nobody has."""
    subjects = pd.Series(levels.index.get_level_values("subject"), levels.index)
    counts = subjects.groupby([levels[name] for name in levels], observed=False).nunique()
    return counts.set_axis(pd.MultiIndex.from_frame(counts.index.to_frame()))


def _values(
    design: Design, term: Term, level: Level, scans: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A term's parts and its covariates, in every row of a level."""
    if level == "participant":
        named = design.covariates.columns if scans is not None else pd.Index(design.adjusted_for)
        covariates = design.covariates[named.difference(term.columns, sort=False)]
        return design.people[term.columns].rename_axis("subject"), covariates.rename_axis("subject")

    rows = design.runs.groupby(level=KEYS[level], sort=False).first()
    subjects, parts = rows.index.get_level_values("subject"), pd.DataFrame(index=rows.index)
    for part in term.parts:
        parts[part.name] = rows[part.column]
        if not part.has_levels:
            means = design.people[part.column][subjects].to_numpy()
            parts[part.name] = rows[part.column] - means if part.within else means

    conditions = [c for c in design.conditions if level == "run" or not design.is_by_run(c)]
    named = pd.Index([*design.adjusted_for, *conditions]).unique()
    covariates = rows[named.difference(term.columns, sort=False)].copy()
    if scans is not None and design.adjusts_motion:
        covariates[MOTION] = scans[MOTION]
    if not term.within:
        if design.adjusts_session:
            covariates["session"] = session_labels(rows.index)
        # Between participants, what counts of a changing number is each participant's mean.
        for name in covariates.select_dtypes(float):
            covariates[name] = covariates[name].groupby("subject").transform("mean")
    else:
        # What never changes cannot explain a change, so nobody is lost for lacking it.
        steady = [name for name in covariates if not changes_within(covariates[name])]
        covariates = covariates.drop(columns=[] if term.mixed else steady)
    return parts, covariates


def _products(first: NDArray, second: NDArray) -> NDArray:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1).astype(float)
