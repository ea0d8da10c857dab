"""Each series' correlation with continuous ratings and with the body, and its curve over lags."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.extraction.haemodynamics import convolved
from affectdyn.inference.responses.motion import motion_block, motion_covariates
from affectdyn.inference.responses.ratings import Courses
from affectdyn.inference.responses.sample import (
    BODY,
    AlignedRun,
    Block,
    Responses,
    Sample,
    centred_where_known,
    corrected,
    curve_table,
    effect_table,
    measure_name,
    spoken,
)
from affectdyn.measures.table import Measure
from affectdyn.stats.effects import RegressionRun, mean_contrasts, mean_slopes, slope_values
from affectdyn.stats.event_designs import lagged
from affectdyn.stats.tracking import MIN_VOLUMES

LONGEST_LAG = 20.0
"""Seconds, on either side."""
RATING, OF_BODY = "rating", "body"


def add_coupling(sample: Sample, ratings: Mapping[str, Courses], found: Responses) -> None:
    """Add the tables `coupling` and `lags`, and each participant's correlations as measures.

    For series of the brain, a rating is convolved with the haemodynamic response. The body's
    measures are slow already, and are taken as they are.
    """
    tr, targets = sample.repetition_time, {}
    for name, courses in ratings.items():
        targets[name, RATING] = {
            run: rating if sample.is_body else convolved(rating, tr)
            for run, rating in courses.items()
        }
    for run in sample.runs:
        for other in run.others.values():
            for name in other.values.columns.intersection(list(BODY)):
                targets.setdefault((name, OF_BODY), {})[run] = other.values[name].to_numpy()

    motion, parts = motion_block(sample), []
    for (term, kind), courses in targets.items():
        of_motion = _correlations(motion, courses, tr)
        moved = mean_slopes(list(of_motion.values()), [0]).test if of_motion else None
        for block in sample.blocks:
            runs = _correlations(block, courses, tr)
            if not runs:
                continue
            effects = mean_slopes(list(runs.values()), [0])
            table = effect_table(effects, block.names, term=[term], kind=[kind])
            lags = _lag_curves(block, {run: courses[run] for run in runs}, tr, term)
            peaks = lags.loc[lags["estimate"].abs().groupby(lags["series"]).idxmax()]
            peaks = peaks.set_index("series").reindex(block.names)
            table[["peak", "peak_lag"]] = peaks[["estimate", "lag"]].to_numpy()
            if moved is not None:
                covaried = list(_correlations(block, courses, tr, with_motion=True).values())
                adjusted = mean_contrasts(covaried, np.eye(1, covaried[0].design.shape[1])).test
                table["estimate_adjusted"], table["p_adjusted"] = (
                    adjusted.estimate[0],
                    adjusted.p[0],
                )
                table["motion_estimate"], table["motion_p"] = moved.estimate[0, 0], moved.p[0, 0]
            parts.append(table)
            found.tables["lags"].append(lags)
            _add_measures(sample, block, term, kind, runs, found)
    if parts:
        found.tables["coupling"].append(corrected(pd.concat(parts, ignore_index=True), "kind"))


def _standardised(values: NDArray, course: NDArray) -> tuple[NDArray, NDArray]:
    """A run's series with unit variance where they and the course are known, and those volumes."""
    kept = ~np.isnan(values[:, 0]) & ~np.isnan(course)
    return np.where(kept[:, None], centred_where_known(values, kept, scaled=True), np.nan), kept


def _correlations(
    block: Block, courses: Courses, repetition_time: float, *, with_motion: bool = False
) -> dict[AlignedRun, RegressionRun]:
    """Regressions in standard units, whose first slope on its own is Pearson's r."""
    runs = {}
    for run, course in courses.items():
        if run not in block.values:
            continue
        values, kept = _standardised(block.values[run], course)
        columns = [centred_where_known(course[:, None], kept, scaled=True)]
        if kept.sum() < MIN_VOLUMES or not columns[0].any():
            continue
        if with_motion:
            columns.append(motion_covariates(run, repetition_time))
        runs[run] = run.regression(np.hstack(columns), values)
    return runs


def _lag_curves(block: Block, courses: Courses, repetition_time: float, term: str) -> pd.DataFrame:
    step = max(1, round(1 / repetition_time))
    most = int(LONGEST_LAG / (step * repetition_time) + 1e-6)
    lags = step * np.arange(-most, most + 1)
    runs = []
    for run, course in courses.items():
        values, kept = _standardised(block.values[run], course)
        design = centred_where_known(lagged(course, lags), kept, scaled=True)
        runs.append(run.regression(design, values))
    effects = mean_slopes(runs, modelled=[most])
    return curve_table(effects, block.names, term=[term] * len(lags), lag=lags * repetition_time)


def _add_measures(
    sample: Sample,
    block: Block,
    term: str,
    kind: str,
    runs: Mapping[AlignedRun, RegressionRun],
    found: Responses,
) -> None:
    definitions = [
        Measure(
            measure_name("coupling", series, term),
            f"correlation of {spoken(series)} with {spoken(term)}",
            family="coupling with ratings" if kind == RATING else "coupling with the body",
            depends_on_fit=sample.depends_on_fit,
        )
        for series in block.names
    ]

    def values(own: Sequence[AlignedRun]) -> NDArray:
        return slope_values([runs[run] for run in own])

    found.add_measures(definitions, runs, values)
    names = (one.name for one in definitions)
    found.add_shared_moments(names, runs, lambda _: np.eye(1), sample.repetition_time)
