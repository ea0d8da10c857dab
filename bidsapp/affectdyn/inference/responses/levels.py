"""Each series' level within each condition's events, and the differences between conditions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.errors import listing
from affectdyn.inference.responses.conditions import Conditions
from affectdyn.inference.responses.motion import motion_block, motion_covariates
from affectdyn.inference.responses.sample import (
    UNITS,
    AlignedRun,
    Block,
    Responses,
    Sample,
    corrected,
    effect_table,
    measure_name,
    spoken,
)
from affectdyn.inference.responses.stimuli import NO_EVENT
from affectdyn.measures.table import Measure
from affectdyn.stats.effects import RegressionRun, contrast_values, mean_contrasts
from affectdyn.stats.event_designs import against_other_volumes

LEVEL, DIFFERENCE, BASELINE = "level", "difference", "baseline"
"""The kinds of term: against the run's other volumes, another condition, or no event at all."""
SWITCHING = "switching_rate"
MOST_PAIRED = 8
"""With more conditions than this, they are not compared in pairs."""
MIN_BASELINE = 10
"""A level against no event needs this many volumes that no event reaches."""


class Terms:
    """The levels and differences that are tested, as contrasts of the `level_design`."""

    def __init__(self, conditions: Conditions) -> None:
        self.conditions, names = conditions, conditions.names
        self._pairs = list(combinations(range(len(names)), 2)) if len(names) <= MOST_PAIRED else []
        modelled = {code for timing in conditions.timings.values() for code in timing.conditions}
        self._with_baseline = len(modelled) > 1  # Otherwise the other volumes are the baseline.
        self.names = [*names, *(f"{names[a]} vs {names[b]}" for a, b in self._pairs)]
        self.kinds = [LEVEL] * len(names) + [DIFFERENCE] * len(self._pairs)
        if self._with_baseline:
            self.names += [f"{name} vs {NO_EVENT}" for name in names]
            self.kinds += [BASELINE] * len(names)

    def contrasts(self, runs: Mapping[AlignedRun, RegressionRun]) -> NDArray:
        """(terms, regressors) for some of one participant's runs. NaN where they do not count."""
        conditions, n = self.conditions, len(self.conditions.names)
        first = next(iter(runs))
        within = [conditions.designs[run][fit.kept, : n + 1] for run, fit in runs.items()]
        counted = np.where(conditions.counted[first.record.subject], 1.0, np.nan)[:, None]
        own = np.eye(n, n + 1) * counted
        rows = [against_other_volumes(within)[:n] * counted]
        rows += [own[[a]] - own[[b]] for a, b in self._pairs]
        if self._with_baseline:
            unreached = sum(np.sum(~run.any(axis=1)) for run in within)
            rows.append(own if unreached >= MIN_BASELINE else own * np.nan)
        contrasts = np.zeros((len(self.names), runs[first].design.shape[1]))
        contrasts[:, : n + 1] = np.vstack(rows)
        return contrasts

    def test(self, block: Block, runs: Mapping[AlignedRun, RegressionRun]) -> pd.DataFrame:
        """The group's effects, for the regressions of a block's runs."""
        people: dict[str, dict[AlignedRun, RegressionRun]] = defaultdict(dict)
        for run, regression in runs.items():
            people[regression.participant][run] = regression
        contrasts = {who: self.contrasts(own) for who, own in people.items()}
        effects = mean_contrasts(list(runs.values()), contrasts)
        return effect_table(effects, block.names, term=self.names, kind=self.kinds)

    def regressions(
        self, block: Block, *, with_motion: bool = False
    ) -> dict[AlignedRun, RegressionRun]:
        """Those of a block's runs that have events."""
        runs = {}
        for run, design in self.conditions.designs.items():
            if run not in block.values:
                continue
            columns = [design]
            if with_motion:
                columns.append(motion_covariates(run, self.conditions.repetition_time))
            runs[run] = run.regression(np.hstack(columns), block.values[run])
        return runs


def add_levels(sample: Sample, conditions: Conditions, found: Responses) -> None:
    """Add the table `levels`, and each participant's levels and differences as measures."""
    _add_reasons(conditions.reasons, sample, found)
    if not conditions.names:
        return
    if len(conditions.names) > MOST_PAIRED:
        found.notes.append(
            f"Conditions were not compared in pairs, since there are more than {MOST_PAIRED}. "
            "Choose some with [responses] trials."
        )
    terms, motion, parts = Terms(conditions), motion_block(sample), []
    of_motion = terms.regressions(motion)
    for block in [*sample.blocks, *_switching(sample)]:
        runs = terms.regressions(block)
        if not runs:
            continue
        table = terms.test(block, runs)
        if of_motion:
            adjusted = terms.test(block, terms.regressions(block, with_motion=True))
            table[["estimate_adjusted", "p_adjusted"]] = adjusted[["estimate", "p"]]
        parts.append(table)
        _add_measures(sample, terms, block, runs, table, found)
    table = pd.concat(parts, ignore_index=True)
    if of_motion:
        moved = terms.test(motion, of_motion)[["term", "kind", "estimate", "p"]]
        moved = moved.rename(columns={"estimate": "motion_estimate", "p": "motion_p"})
        table = table.merge(moved, on=["term", "kind"], how="left")

    table = table[(table["kind"] != BASELINE) | (table["n"] > 0)]
    table = corrected(table.assign(own=table["series"] == SWITCHING), "kind", "own")
    table["reason"] = [_reason(row.n, row.estimate, row.p) for row in table.itertuples()]
    found.tables["levels"].append(table.drop(columns="own"))
    unknown = table[(table["n"] == 0) & table["series"].isin(sample.series)]
    for reason, rows in unknown.groupby("reason"):
        found.notes.append(f"No response is given for {listing(rows['term'])}: {reason}.")


def _add_reasons(reasons: Mapping[str, str], sample: Sample, found: Responses) -> None:
    """Rows without numbers, and a note, for the conditions that are not tested."""
    table = pd.DataFrame({"term": list(reasons), "kind": LEVEL, "reason": list(reasons.values())})
    for reason, rows in table.groupby("reason", sort=False):
        found.notes.append(f"No response is given for {listing(rows['term'])}: {reason}.")
    if len(table):
        found.tables["levels"].append(pd.DataFrame({"series": sample.series}).merge(table, "cross"))


def _reason(n: int, estimate: float, p: float) -> str | None:
    if n == 0:
        return "it cannot be told apart from other events, or from the differences between runs"
    if np.isnan(p):
        return "the series never varies" if estimate == 0 else "too few participants have it"
    return None


def _switching(sample: Sample) -> list[Block]:
    """Changes of state a second, as a series. It is unknown at a run's start, and after a gap."""
    if not sample.has_states:
        return []
    values = {}
    for run, states in sample.states.items():
        counted = (states[1:] >= 0) & (states[:-1] >= 0)
        changes = np.where(counted, states[1:] != states[:-1], np.nan) / sample.repetition_time
        values[run] = np.append(np.nan, changes)[:, None]
    return [Block([SWITCHING], values)]


def _add_measures(
    sample: Sample,
    terms: Terms,
    block: Block,
    runs: Mapping[AlignedRun, RegressionRun],
    table: pd.DataFrame,
    found: Responses,
) -> None:
    known = table["n"].to_numpy() > 0
    definitions = [
        Measure(
            measure_name("response", series, term),
            f"response of {spoken(series)} to {term}",
            UNITS.get(series, ""),
            f"responses to events ({kind})",
            sample.depends_on_fit and series != SWITCHING,
        )
        for series, term, kind in table.loc[known, ["series", "term", "kind"]].to_numpy()
    ]

    def values(own: Sequence[AlignedRun]) -> NDArray:
        regressions = {run: runs[run] for run in own}
        contrasts = terms.contrasts(regressions)
        return contrast_values(list(regressions.values()), contrasts).ravel()[known]

    found.add_measures(definitions, runs, values)
    found.add_shared_moments(
        (measure_name("response", *one) for one in table[["series", "term"]].to_numpy()),
        runs,
        terms.contrasts,
        sample.repetition_time,
    )
