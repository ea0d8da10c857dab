"""An analysis's measures of each participant, session and run, in the one form that tests read."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.inputs.names import RESAMPLING
from affectdyn.measures.shared_errors import SharedError
from affectdyn.outputs.cohort_results import Level
from affectdyn.outputs.records import Record

KEYS: dict[Level, list[str]] = {
    "participant": ["subject"],
    "session": ["subject", "session", "task"],
    "run": ["subject", "session", "task", "run"],
}
"""The index of each level's tables. Labels have no prefix, and an absent one is ""."""
LEADING = "leading"
"""The family of an analysis's main measures, whose comparisons the report opens with."""


@dataclass(frozen=True)
class Measure:
    """What one measure is.

    Attributes
    ----------
    name : as the tables give it, such as `dwell_time_state2`
    label : as a sentence gives it, such as "dwell time of state 2"
    unit : such as "s", or "" for a pure number
    family : measures of one family are corrected together. None is never compared.
    depends_on_fit : whether it has a meaning only under its own cohort's model, as a state's has
    depends_on_length : whether it differs between long and short runs of the same brain, as every
        measure of dynamics does. It is not compared between conditions that differ in length.
    reported_as : the `measure`, and the start of the `term`, of its comparisons in results.tsv,
        where those are not its name and nothing
    """

    name: str
    label: str
    unit: str = ""
    family: str | None = LEADING
    depends_on_fit: bool = False
    reported_as: tuple[str, str] | None = None
    depends_on_length: bool = False


@dataclass(frozen=True, eq=False)
class Pooled:
    """The same measures under many fits of a model, which get one test for each term.

    No measure that depends on the fit gets a smaller corrected p than that test.

    Attributes
    ----------
    name : the `measure` of those tests in results.tsv
    measures : the names of the measures, as in the `definitions` of their `Measures`
    values : for each level (rows, fits, measures), with the rows of those `Measures`
    """

    name: str
    measures: tuple[str, ...]
    values: dict[Level, NDArray]


@dataclass(frozen=True, eq=False)
class Measures:
    """A cohort's measures at three levels, each from counts pooled over that level's runs.

    Attributes
    ----------
    definitions : the measures, in the order of the tables' columns
    values : for each level (rows, measures), indexed by its `KEYS`; NaN where there is no value
    runs : for each level the same rows, with the columns `volumes` (kept), `acquired` (the mean
        for a run), `inverse_run_length` (the mean of 1 ÷ kept volumes), `mean_fd` and
        `repetition_time`
    about : columns that tell these measures' comparisons from others in one table
    pooled : their values under other fits, where the fit depends on the seed
    shared : the errors that different participants' values have in common
    """

    definitions: tuple[Measure, ...]
    values: dict[Level, pd.DataFrame]
    runs: dict[Level, pd.DataFrame]
    about: dict[str, Any] = field(default_factory=dict)
    pooled: Pooled | None = None
    shared: tuple[SharedError, ...] = ()

    def families(self) -> dict[str, list[Measure]]:
        """The measures that are compared, by family."""
        families = defaultdict(list)
        for measure in self.definitions:
            if measure.family:
                families[measure.family].append(measure)
        return dict(families)


def run_key(record: Record) -> tuple[str, str, str, str]:
    """A run's subject, session, task and run. The last holds any entity such as `dir-` too."""
    others = record.name.without("sub", "ses", "task", "echo", "part", *RESAMPLING)
    run = str(others).removeprefix("run-") if len(others.pairs) == 1 else str(others)
    return record.subject, record.name.get("ses") or "", record.task, run


def measure_runs(
    records: Sequence[Record],
    definitions: Sequence[Measure],
    measure: Callable[[Sequence[Record]], Mapping[str, float]],
    **about: Any,
) -> Measures:
    """Measure each participant, each of their sessions, and each run.

    Parameters
    ----------
    records : the runs, in order. They need not be those that a model was fitted to.
    definitions : the measures to keep
    measure : gives the values, by name, of some of one participant's runs taken together. It
        pools their counts, and does not average their ratios. A name that it leaves out is NaN.
    about : see `Measures`
    """
    names = [definition.name for definition in definitions]
    known: dict[tuple[str, ...], list[float]] = {}
    values, runs = {}, {}
    for level, keys in KEYS.items():
        groups = defaultdict(list)
        for record in records:
            groups[run_key(record)[: len(keys)]].append(record)
        rows = []
        for members in groups.values():
            sources = tuple(record.source for record in members)
            if sources not in known:
                found = measure(members)
                known[sources] = [found.get(name, np.nan) for name in names]
            rows.append(known[sources])
        index = pd.DataFrame(list(groups), columns=keys).set_index(keys).index
        values[level] = pd.DataFrame(rows, index, names, dtype=float)
        runs[level] = pd.DataFrame(map(describe_runs, groups.values()), index, dtype=float)
    return Measures(tuple(definitions), values, runs, about)


def describe_runs(records: Sequence[Record]) -> dict[str, float]:
    """The length, motion and timing of some runs taken together. NaN where a run does not say."""
    acquired, kept, motion, timing = np.array(
        [(run.volumes, run.kept_volumes, run.mean_fd, run.repetition_time) for run in records],
        dtype=float,
    ).T
    known = ~np.isnan(motion)
    return {
        "volumes": kept.sum(),
        "acquired": acquired.mean(),
        "inverse_run_length": np.mean(1 / np.where(kept > 0, kept, np.nan)),
        "mean_fd": np.average(motion[known], weights=acquired[known]) if known.any() else np.nan,
        "repetition_time": timing.mean(),
    }
