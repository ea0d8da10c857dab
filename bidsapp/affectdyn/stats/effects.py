"""Effects on time series, by regression, with errors that count both people and moments.

Each run has its own intercept, and censored volumes are left out of the regression, so neither
they nor the edges of a run bias an effect. The variance of a group's effect is that over
participants (or families), plus what `stats.shared_moments` finds that they share. Intervals and
p-values come from that one variance and its degrees of freedom, and nothing is drawn at random.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from affectdyn.stats.prediction import defined_mean
from affectdyn.stats.resampling import half_width, unit_codes
from affectdyn.stats.shared_moments import WeightedRun, shared_doubt, shared_variance

MIN_UNITS = 3
"""With fewer participants, or families, an effect has no interval and no p."""


class RegressionRun:
    """One run's regressors and series, centred over the volumes at which all of them are known.

    Parameters
    ----------
    design : (volumes, regressors), without an intercept
    series : (volumes, series), NaN where censored
    participant : whose run it is
    unit : their family, or else themselves
    first_volume : where the run begins on the clock that all runs share, in volumes
    """

    def __init__(
        self,
        design: NDArray,
        series: NDArray,
        participant: str,
        unit: str | None = None,
        first_volume: int = 0,
    ) -> None:
        self.participant, self.unit = participant, unit or participant
        self.first_volume = first_volume
        self.kept = ~(np.isnan(design).any(axis=1) | np.isnan(series).any(axis=1))
        self.design, self.series = _centred(design, self.kept), _centred(series, self.kept)
        self.gram = self.design.T @ self.design
        self.cross = self.design.T @ self.series


class TTest(NamedTuple):
    """Estimates with their standard errors and degrees of freedom, in arrays of one shape."""

    estimate: NDArray
    error: NDArray
    df: NDArray

    @property
    def t(self) -> NDArray:
        return self.estimate / np.where(self.error > 0, self.error, np.nan)

    @property
    def p(self) -> NDArray:
        """Two-sided."""
        return 2 * special.stdtr(self.df, -np.abs(self.t))

    @property
    def interval(self) -> tuple[NDArray, NDArray]:
        """The 95% interval, which leaves out 0 exactly where p is under 0.05."""
        half = half_width(self.error, self.df)
        return self.estimate - half, self.estimate + half


@dataclass(frozen=True)
class Effects:
    """A group's effects, as (effects, series).

    Attributes
    ----------
    test : for new participants and new events
    these_moments : the usual t test over participants, which holds for these very events alone
    n : (effects,) the participants who have each effect
    """

    test: TTest
    these_moments: TTest
    n: NDArray


def contrast_values(runs: Sequence[RegressionRun], contrasts: NDArray) -> NDArray:
    """(contrasts, series) from one regression over the runs. NaN where they cannot tell one.

    Parameters
    ----------
    contrasts : (contrasts, regressors)
    """
    fit = _Fit(runs)
    return np.where(fit.estimable(contrasts)[:, None], contrasts @ fit.slopes, np.nan)


def contrast_weights(runs: Sequence[RegressionRun], contrasts: NDArray) -> list[WeightedRun]:
    """Each run's part in `contrast_values`. Weights are 0 for a contrast that they cannot tell."""
    fit = _Fit(runs)
    solver = fit.inverse @ np.where(fit.estimable(contrasts)[:, None], contrasts, 0).T
    return [_weighted(run, fit, solver) for run in runs]


def slope_values(runs: Sequence[RegressionRun]) -> NDArray:
    """(regressors, series): each regressor's slope on its own. NaN where it never varies."""
    squares = np.sum([run.gram.diagonal() for run in runs], axis=0)
    cross = np.sum([run.cross for run in runs], axis=0)
    return cross / np.where(squares > 0, squares, np.nan)[:, None]


def mean_contrasts(
    runs: Sequence[RegressionRun], contrasts: NDArray | Mapping[str, NDArray]
) -> Effects:
    """The mean over participants of contrasts, from a regression over each one's runs.

    Parameters
    ----------
    runs : of one repetition time
    contrasts : (contrasts, regressors), or such an array for each participant. Someone counts
        for a contrast unless their row is NaN, or their runs cannot tell it.
    """
    fits = [_Fit(own) for own in _by_participant(runs)]
    values, solvers = [], []
    for fit in fits:
        own = contrasts[fit.runs[0].participant] if isinstance(contrasts, Mapping) else contrasts
        known = fit.estimable(own)[:, None]
        values.append(np.where(known, own @ fit.slopes, np.nan))
        solvers.append(fit.inverse @ np.where(known, own, 0).T)
    return _mean_effects(fits, np.array(values), solvers)


def mean_slopes(runs: Sequence[RegressionRun], modelled: Sequence[int]) -> Effects:
    """The mean over participants of each regressor's slope on its own, as for a curve over lags.

    Parameters
    ----------
    runs : of one repetition time
    modelled : the regressors whose joint fit is taken out of the series before noise is measured
    """
    weights = {}
    for own in _by_participant(runs):
        squares = np.sum([run.gram.diagonal() for run in own], axis=0)
        weights[own[0].participant] = np.diag(1 / np.where(squares > 0, squares, np.nan))
    return mean_sums(runs, weights, modelled)


def mean_sums(
    runs: Sequence[RegressionRun], weights: Mapping[str, NDArray], modelled: Sequence[int]
) -> Effects:
    """The mean over participants of weighted sums of ``design.T @ series``, such as averages.

    Parameters
    ----------
    runs, modelled : as for `mean_slopes`
    weights : for each participant (effects, regressors). They lack an effect whose row has a NaN.
    """
    people, values, solvers = _by_participant(runs), [], []
    for own in people:
        rows = weights[own[0].participant]
        values.append(rows @ np.sum([run.cross for run in own], axis=0))
        solvers.append(np.where(np.isnan(rows).any(axis=1), 0, rows.T))
    return _mean_effects([_Fit(own, modelled) for own in people], np.array(values), solvers)


def pooled_contrasts(runs: Sequence[RegressionRun], contrasts: NDArray) -> Effects:
    """Contrasts from one regression over everyone's runs, for designs too rich for one person's.

    The variance over participants is the jackknife's.

    Parameters
    ----------
    runs : of one repetition time
    contrasts : (contrasts, regressors)
    """
    pooled = _Fit(runs)
    known = pooled.estimable(contrasts)
    estimate = np.where(known[:, None], contrasts @ pooled.slopes, np.nan)
    codes = unit_codes([run.unit for run in runs])
    n_units = codes.max() + 1
    variance = np.full(estimate.shape, np.nan)
    if n_units >= MIN_UNITS:
        changes = []
        for code in range(n_units):
            own = [run for run, unit in zip(runs, codes, strict=True) if unit == code]
            gram = np.sum([run.gram for run in own], axis=0)
            misfit = np.sum([run.cross for run in own], axis=0) - gram @ pooled.slopes
            # In the axes that the whole sample can estimate, where its own Gram matrix is I.
            others = (1 + 1e-9) * np.eye(pooled.root.shape[1]) - pooled.root.T @ gram @ pooled.root
            change = pooled.root @ np.linalg.solve(others, pooled.root.T @ misfit)
            changes.append(contrasts @ change)
        variance = np.where(known[:, None], (n_units - 1) * np.var(changes, axis=0), np.nan)
    fits = []
    for own in _by_participant(runs):
        fit = _Fit(own)
        # Where the design would leave someone too little noise to measure, all is taken as noise.
        crowded = fit.root.shape[1] > 2 / 3 * sum(run.kept.sum() for run in own)
        fits.append(_Fit(own, columns=[]) if crowded else fit)
    usual = TTest(estimate, np.sqrt(variance), np.full(estimate.shape, max(n_units - 1.0, 1)))
    solver = pooled.inverse @ contrasts.T * known
    return Effects(_with_moments(usual, fits, [solver] * len(fits)), usual, len(fits) * known)


def variance_inflation(runs: Sequence[RegressionRun]) -> NDArray:
    """(regressors,) how many times the others multiply each one's variance; infinite at worst."""
    fit = _Fit(runs)
    squares = np.sum([run.gram.diagonal() for run in runs], axis=0)
    known = fit.estimable(np.eye(len(squares)))
    return np.where(known, fit.inverse.diagonal() * squares, np.inf)


class _Fit:
    """One least-squares fit to several runs, of all their regressors or of some."""

    def __init__(self, runs: Sequence[RegressionRun], columns: Sequence[int] | None = None) -> None:
        self.runs = runs
        gram = np.sum([run.gram for run in runs], axis=0)
        chosen = np.arange(len(gram)) if columns is None else np.asarray(columns, dtype=int)
        sizes, axes = np.linalg.eigh(gram[np.ix_(chosen, chosen)])
        real = sizes > 1e-10 * sizes.max(initial=0)
        self._axes = np.zeros((len(gram), real.sum()))
        self._axes[chosen] = axes[:, real]
        self.root = self._axes / np.sqrt(sizes[real])
        self.inverse = self.root @ self.root.T
        self.slopes = self.inverse @ np.sum([run.cross for run in runs], axis=0)

    def estimable(self, contrasts: NDArray) -> NDArray:
        unseen = contrasts - contrasts @ self._axes @ self._axes.T
        return np.abs(unseen).max(axis=1, initial=0) < 1e-6


def _centred(values: NDArray, kept: NDArray) -> NDArray:
    centred = np.zeros(values.shape)
    if kept.any():
        shifted = values[kept] - values[kept][0]  # So that a constant becomes exactly 0.
        centred[kept] = shifted - shifted.mean(axis=0)
    return centred


def _by_participant(runs: Sequence[RegressionRun]) -> list[list[RegressionRun]]:
    people = defaultdict(list)
    for run in runs:
        people[run.participant].append(run)
    return list(people.values())


def _mean_effects(fits: list[_Fit], values: NDArray, solvers: list[NDArray]) -> Effects:
    """`values` is (participants, effects, series), each ``(design @ solver).T @ series``."""
    known = ~np.isnan(values[:, :, 0])
    n = known.sum(axis=0)
    estimate = defined_mean(values, axis=0)

    # The jackknife over units, which is the usual standard error where nobody is related.
    codes = unit_codes([fit.runs[0].unit for fit in fits])
    members = (codes == np.arange(codes.max() + 1)[:, None]).astype(float)
    sizes = members @ known
    n_units = np.sum(sizes > 0, axis=0)[:, None]
    departures = np.tensordot(members, np.nan_to_num(values - estimate), 1)
    changes = departures / np.where((sizes > 0) & (sizes < n), n - sizes, np.nan)[:, :, None]
    variance = (n_units - 1) * defined_mean((changes - defined_mean(changes, 0)) ** 2, 0)
    error = np.sqrt(np.where(n_units >= MIN_UNITS, variance, np.nan))
    usual = TTest(estimate, error, np.maximum(n_units - 1.0, 1) + np.zeros(estimate.shape))
    shares = [solver / np.maximum(n, 1) for solver in solvers]
    return Effects(_with_moments(usual, fits, shares), usual, n)


def _weighted(run: RegressionRun, fit: _Fit, solver: NDArray) -> WeightedRun:
    fitted = np.column_stack([run.design @ fit.root, run.kept / np.sqrt(run.kept.sum())])
    return WeightedRun(
        (run.design @ solver).astype(np.float32),  # The precision in which they are used.
        run.series - run.design @ fit.slopes,
        fitted.astype(np.float32),
        run.kept,
        run.unit,
        run.first_volume,
    )


def _with_moments(usual: TTest, fits: list[_Fit], solvers: list[NDArray]) -> TTest:
    """The test over participants, widened by the variance that they share."""
    weighted = [
        _weighted(run, fit, solver)
        for fit, solver in zip(fits, solvers, strict=True)
        for run in fit.runs
        if run.kept.any()
    ]
    if not weighted:
        return usual
    shared, own, df = shared_variance(weighted)
    variance = usual.error**2 + shared
    doubt = usual.error**4 / usual.df + shared_doubt(shared, own, df)
    satterthwaite = variance**2 / np.where(doubt > 0, doubt, np.nan)
    return TTest(usual.estimate, np.sqrt(variance), np.where(doubt > 0, satterthwaite, usual.df))
