"""Cross-validated prediction of one run's physiology, and of circular shifts of it.

Neighbouring volumes predict a slow outcome without any brain signal. A shifted outcome is as slow
but no longer belongs to the brain, so its accuracy is what the procedure gives for nothing.

Shifting joins the end of the outcome to its start. For a drifting outcome that makes a jump, which
is hard to predict, so the null falls short and a test would reject too often. Estimates use the
plain shifts. P-values use shifts of the outcome tilted until its ends meet, which err on the safe
side.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from affectdyn.stats.pvalues import resampled_p

NEAREST_SHIFT_SECONDS = 30.0  # A smaller shift still lines up with the haemodynamic response.
MOST_SHIFTS = 400
LEAST_VOLUMES = 10


@dataclass(frozen=True)
class Scheme:
    """The cross-validation, in volumes."""

    test_size: int
    gap: int
    train_size: int
    penalty: float | None = None

    @property
    def alpha(self) -> float | Literal["auto"]:
        return "auto" if self.penalty is None else self.penalty

    @classmethod
    def at(
        cls,
        repetition_time: float,
        test: float = 22.0,
        gap: float = 10.0,
        train: float = 160.0,
        penalty: float | None = None,
    ) -> "Scheme":
        """From seconds. The gap is rounded up, so that it is never shorter than was asked."""
        return cls(
            max(1, round(test / repetition_time)),
            int(np.ceil(gap / repetition_time - 1e-6)),
            max(2, round(train / repetition_time)),
            penalty,
        )


@dataclass(frozen=True)
class Shifts:
    """Circular shifts of a run, in volumes, from 0. A shift of k moves the outcome k later.

    `even` marks those spread evenly round the circle, and `far` those of them that make the null.
    The others are there for the lag curve.
    """

    volumes: NDArray
    even: NDArray
    far: NDArray

    @classmethod
    def of(cls, n_volumes: int, repetition_time: float, most_lag: int = 0) -> "Shifts":
        count = min(n_volumes, MOST_SHIFTS)
        spread = np.arange(count) * n_volumes // count
        volumes = np.union1d(spread, np.arange(-most_lag, most_lag + 1) % n_volumes)
        even = np.isin(volumes, spread)
        nearest = min(NEAREST_SHIFT_SECONDS / repetition_time, n_volumes / 4)
        return cls(volumes, even, even & (np.minimum(volumes, n_volumes - volumes) >= nearest))

    def apply(self, series: NDArray) -> NDArray:
        """(volumes, shifts)"""
        return series[(np.arange(len(series))[:, None] - self.volumes) % len(series)]

    def outcomes(self, outcome: NDArray, *, joined: bool = False) -> NDArray:
        """(volumes, shifts), NaN where the unshifted outcome is, so that all share their folds.

        Gaps are interpolated before they move.
        """
        known = np.flatnonzero(~np.isnan(outcome))
        filled = np.interp(np.arange(len(outcome)), known, outcome[known])
        shifted = self.apply(_ends_joined(filled) if joined else filled)
        shifted[:, 0] = outcome
        shifted[np.isnan(outcome)] = np.nan
        return shifted


@dataclass(frozen=True)
class Prediction:
    """Outcomes and their predictions as (volumes, shifts). The first column is the real one."""

    shifts: Shifts
    outcomes: NDArray
    predicted: NDArray
    r: NDArray
    r_joined: NDArray

    @property
    def null_r(self) -> float:
        return far_mean(self.r, self.shifts)

    @property
    def p(self) -> float:
        """Small shifts count too: leaving them out would make the test too liberal."""
        return resampled_p(self.r[0], self.r_joined[self.shifts.even][1:])


def standardised(series: NDArray) -> NDArray:
    """Without its linear trend, in standard deviations. All NaN if nothing else varies."""
    known = np.flatnonzero(~np.isnan(series))
    result = np.full(len(series), np.nan)
    if len(known) >= LEAST_VOLUMES:
        residuals = series[known] - np.polyval(np.polyfit(known, series[known], 1), known)
        if residuals.std() > 1e-9 * np.abs(series[known]).max():
            result[known] = residuals / residuals.std()
    return result


def predict(
    gram: NDArray,
    outcome: NDArray,
    scheme: Scheme,
    shifts: Shifts,
    confounds: NDArray | None = None,
) -> Prediction:
    """Cross-validate LASSO-PCR for an outcome and all its shifts.

    Parameters
    ----------
    gram : (volumes, volumes). Rows and columns where the outcome is NaN are never read.
    outcome : (volumes,) standardised, and NaN at censored volumes too
    confounds : (volumes, columns), those that were regressed out of the features
    """
    from affectdyn.models.hv_block import RollingHvBlock
    from affectdyn.models.lasso_pcr import predict_folds

    used = np.flatnonzero(~np.isnan(outcome))
    splitter = RollingHvBlock(
        test_size=scheme.test_size, gap=scheme.gap, train_size=scheme.train_size, positions=used
    )
    both = np.hstack([shifts.outcomes(outcome), shifts.outcomes(outcome, joined=True)])
    predicted = np.full(both.shape, np.nan)
    predicted[used] = predict_folds(
        gram[np.ix_(used, used)],
        both[used],
        splitter.split(used),
        alpha=scheme.alpha,
        gap=scheme.gap,
        covariates=None if confounds is None else confounds[used],
    )
    r, n = correlations(predicted, both), len(shifts.volumes)
    return Prediction(shifts, both[:, :n], predicted[:, :n], r[:n], r[n:])


def compare(response: NDArray, outcome: NDArray, shifts: Shifts) -> Prediction:
    """The same record for a fixed map's response, which needs no cross-validation."""
    outcomes, predicted = shifts.outcomes(outcome), response[:, None]
    joined = correlations(predicted, shifts.outcomes(outcome, joined=True))
    return Prediction(shifts, outcomes, predicted, correlations(predicted, outcomes), joined)


def correlations(first: NDArray, second: NDArray, where: NDArray | bool = True) -> NDArray:
    """Pearson's r of each column, over the rows where both are known. NaN with few such rows."""
    used = ~np.isnan(first) & ~np.isnan(second) & where
    counts = used.sum(axis=0)

    def centred(values: NDArray) -> NDArray:
        return np.where(used, values - np.where(used, values, 0).sum(0) / np.maximum(counts, 1), 0)

    a, b = centred(first), centred(second)
    scale = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return (a * b).sum(axis=0) / np.where((counts >= LEAST_VOLUMES) & (scale > 0), scale, np.nan)


def far_mean(r: NDArray, shifts: Shifts) -> float:
    """The mean accuracy of the shifts that make the null."""
    null = r[shifts.far & ~np.isnan(r)]
    return float(null.mean()) if null.size else np.nan


def _ends_joined(series: NDArray) -> NDArray:
    """Without the slope that a first-order autoregression round the circle finds.

    That leaves white noise alone, and makes the ends of a random walk meet.
    """
    memory = np.corrcoef(series[1:], series[:-1])[0, 1]
    ramp = np.linspace(-1, 1, len(series))
    ramp_steps, steps = (values - memory * np.roll(values, 1) for values in (ramp, series))
    return series - ramp * (ramp_steps @ steps) / (ramp_steps @ ramp_steps)
