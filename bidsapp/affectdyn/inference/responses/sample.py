"""The runs of one task and repetition time on one clock, and what is found in them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from affectdyn.inference.responses.stimuli import Stimulus
from affectdyn.measures.series import RunSeries
from affectdyn.measures.shared_errors import SharedError, SharedMoments
from affectdyn.measures.table import Measure, run_key
from affectdyn.outputs.records import Record
from affectdyn.stats.effects import Effects, RegressionRun, contrast_weights
from affectdyn.stats.pvalues import holm
from affectdyn.stats.shared_moments import WeightedRun

BODY = ("heart_rate", "skin_conductance")
UNITS = {"heart_rate": "bpm", "switching_rate": "1/s", "framewise_displacement": "mm"}
Measurer = Callable[[Sequence[Record]], Mapping[str, float]]


def scan_of(record: Record) -> str:
    """Names a run alike in every analysis."""
    return str(record.name.acquisition)


def spoken(series: str) -> str:
    """A series' name as a sentence gives it: "state 2", "heart rate"."""
    return re.sub(r"^state(\d+)$", r"state \1", series).replace("_", " ")


def measure_name(*parts: str) -> str:
    """Parts joined by underscores, without the spaces that R and JASP would change."""
    return "_".join("_".join(part.split()) for part in parts)


@dataclass(frozen=True, eq=False)
class AlignedRun:
    """A run's series, with what they can be held against.

    Attributes
    ----------
    unit : the participant's family, or else themselves
    first_volume : where the run begins on the sample's clock, in volumes
    others : the same run in the other analyses, by their names
    """

    series: RunSeries
    unit: str
    first_volume: int
    stimulus: Stimulus
    others: Mapping[str, RunSeries]

    @property
    def record(self) -> Record:
        return self.series.record

    @property
    def times(self) -> NDArray:
        return self.series.times

    @cached_property
    def kept(self) -> NDArray:
        """(volumes,) whether any series has a value."""
        return self.series.values.notna().to_numpy().any(axis=1)

    def regression(self, design: NDArray, values: NDArray) -> RegressionRun:
        return RegressionRun(design, values, self.record.subject, self.unit, self.first_volume)


@dataclass(frozen=True, eq=False)
class Block:
    """Series that are missing at the same volumes, and so share one regression.

    Attributes
    ----------
    values : (volumes, series) for each run that has them
    """

    names: list[str]
    values: dict[AlignedRun, NDArray]


@dataclass(frozen=True, eq=False)
class Sample:
    """One analysis's runs of one task and repetition time.

    Attributes
    ----------
    start : the time of volume 0 on the clock that the runs share, in seconds
    depends_on_fit : whether the series mean something only under this cohort's model
    """

    task: str
    repetition_time: float
    start: float
    runs: list[AlignedRun]
    depends_on_fit: bool = False

    @cached_property
    def series(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.series.values))

    @property
    def has_states(self) -> bool:
        return all(run.series.states is not None for run in self.runs)

    @property
    def is_body(self) -> bool:
        return set(self.series) <= set(BODY)

    @cached_property
    def states(self) -> dict[AlignedRun, NDArray]:
        """For each run (volumes,) the position of its state in `series`, or −1 where censored."""
        return {run: state_codes(run.series, self.series) for run in self.runs}

    @cached_property
    def blocks(self) -> list[Block]:
        tables = [run.series.values.reindex(columns=self.series).to_numpy() for run in self.runs]
        alike = defaultdict(list)
        for column, missing in enumerate(np.isnan(np.vstack(tables)).T):
            alike[missing.tobytes()].append(column)
        return [
            Block(
                [self.series[column] for column in columns],
                {
                    run: table[:, columns]
                    for run, table in zip(self.runs, tables, strict=True)
                    if not np.isnan(table[:, columns]).all()
                },
            )
            for columns in alike.values()
        ]


def state_codes(series: RunSeries, names: Sequence[str]) -> NDArray:
    """(volumes,) the position of each volume's state among the names, or −1."""
    return pd.Index(names).get_indexer(pd.Index(series.states))


@dataclass
class Responses:
    """What is found in one sample.

    Attributes
    ----------
    tables : the parts of each table, by its name
    definitions, measurers : each person's measures, and the functions that give their values
    shared : the errors that those have in common
    compared : whether a participant's runs may be compared. Only then are shared moments kept.
    """

    tables: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)
    definitions: list[Measure] = field(default_factory=list)
    measurers: list[Measurer] = field(default_factory=list)
    shared: list[SharedError] = field(default_factory=list)
    compared: bool = False

    def add_measures(
        self,
        definitions: Sequence[Measure],
        runs: Iterable[AlignedRun],
        values: Callable[[list[AlignedRun]], NDArray],
    ) -> None:
        """Add measures whose `values`, flattened, are had from any of one participant's `runs`."""
        by_source = {run.record.source: run for run in runs}
        names = [definition.name for definition in definitions]

        def measure(records: Sequence[Record]) -> dict[str, float]:
            own = [by_source[record.source] for record in records if record.source in by_source]
            return dict(zip(names, values(own).ravel(), strict=True)) if own else {}

        self.definitions += definitions
        self.measurers.append(measure)

    def add_shared_moments(
        self,
        names: Iterable[str],
        runs: Mapping[AlignedRun, RegressionRun],
        contrasts: Callable[[Mapping[AlignedRun, RegressionRun]], NDArray],
        repetition_time: float,
    ) -> None:
        """Say how measures come from the runs' regressions, so that comparisons count moments."""
        if not self.compared:
            return
        sessions: dict[tuple[str, ...], dict[AlignedRun, RegressionRun]] = defaultdict(dict)
        for run, regression in runs.items():
            if regression.kept.any():
                sessions[run_key(run.record)[:-1]][run] = regression

        def parts(own: Mapping[AlignedRun, RegressionRun]) -> list[WeightedRun]:
            return contrast_weights(list(own.values()), contrasts(own))

        rows = {key: parts(own) for key, own in sessions.items()}
        for key, own in sessions.items():
            for run in own:
                rows[run_key(run.record)] = rows[key] if len(own) == 1 else parts({run: own[run]})
        self.shared.append(SharedMoments(tuple(names), rows, repetition_time))


def effect_table(effects: Effects, series: Sequence[str], **about: ArrayLike) -> pd.DataFrame:
    """One row for each effect and series. Each of `about` is a column, with a value an effect."""
    test, usual = effects.test, effects.these_moments
    columns = {
        "estimate": test.estimate,
        "ci_low": test.interval[0],
        "ci_high": test.interval[1],
        "statistic": test.t,
        "df": np.where(np.isnan(test.t), np.nan, test.df),
        "p": test.p,
        "t_these_moments": usual.t,
        "p_these_moments": usual.p,
    }
    return pd.DataFrame(
        {
            "series": np.tile(series, len(effects.n)),
            **{name: np.repeat(values, len(series)) for name, values in about.items()},
            **{name: values.ravel() for name, values in columns.items()},
            "n": np.repeat(effects.n, len(series)),
        }
    )


def curve_table(effects: Effects, series: Sequence[str], **about: ArrayLike) -> pd.DataFrame:
    """As `effect_table`, with estimates and their bands alone, and only where there is one."""
    table = effect_table(effects, series, **about).dropna(subset="estimate")
    return table[["series", *about, "estimate", "ci_low", "ci_high", "n"]]


def corrected(table: pd.DataFrame, *families: str) -> pd.DataFrame:
    """The table with Holm's correction beside `p`, over the rows that agree in these columns."""
    groups = [table[column] for column in families] or np.zeros(len(table))
    table = table.copy()
    position = list(table).index("p") + 1
    table.insert(position, "p_corrected", table["p"].groupby(groups).transform(holm))
    return table


def centred_where_known(columns: NDArray, kept: NDArray, *, scaled: bool = False) -> NDArray:
    """Each column less its mean over its known, kept volumes, and 0 at all others.

    Its slope on its own is then that over just those volumes, whatever the other columns lack.

    Parameters
    ----------
    columns : (volumes, columns), NaN where unknown
    scaled : whether each is also given unit variance. One that never varies stays 0.
    """
    known = ~np.isnan(columns) & kept[:, None]
    counts = np.maximum(known.sum(axis=0), 1)
    filled = np.where(known, columns, 0.0)
    centred = np.where(known, filled - filled.sum(axis=0) / counts, 0.0)
    spread = np.sqrt(np.sum(centred**2, axis=0) / counts)
    varies = spread > 1e-10 * np.abs(filled).max(axis=0, initial=0)
    return centred / np.where(varies, spread if scaled else 1.0, np.inf)
