"""Effects over single trials, with errors that count both participants and stimuli.

Each effect is a mean over participants of what their own trials give. People who see the same
stimuli err alike, which a test over participants takes for an effect. So the variance is that over
participants (or families), plus the part that different people's trials have in common. Nothing
is drawn at random.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from affectdyn.stats.prediction import one_sided_interval
from affectdyn.stats.resampling import unit_codes
from affectdyn.stats.shared_moments import WeightedRun, shared_doubt, shared_variance

MIN_UNITS = 3
MIN_TRIALS = 4
"""A participant with fewer trials has no value."""


class TrialEffect(NamedTuple):
    """A mean over `n` participants, with its 95% interval, t and p."""

    estimate: float
    ci_low: float
    ci_high: float
    statistic: float
    p: float
    n: int


class Mediation(NamedTuple):
    """The paths of cause → mediator → outcome. The mediator is in SDs within each participant.

    Attributes
    ----------
    indirect : the mean of each participant's a × b, in the outcome's units per unit of the cause
    a : the mediator's slope on the cause
    b : the outcome's slope on the mediator, at a fixed cause
    direct, total : the outcome's slope on the cause, with the mediator fixed and without
    """

    indirect: TrialEffect
    a: TrialEffect
    b: TrialEffect
    direct: TrialEffect
    total: TrialEffect


@dataclass(frozen=True, eq=False)
class TrialDesign:
    """Whose each trial is, and what it shares with other people's. All arrays are (trials,).

    Attributes
    ----------
    participants, units, runs : labels. `units` are families, or else participants.
    places : each trial's position in its run, from 0, counting those that were missed
    stimuli : labels, where people saw the stimuli in different orders. Otherwise None, and any
        runs may show the same things in the same places.
    """

    participants: NDArray
    units: NDArray
    runs: NDArray
    places: NDArray
    stimuli: NDArray | None = None

    def __getitem__(self, rows: NDArray) -> "TrialDesign":
        stimuli = None if self.stimuli is None else self.stimuli[rows]
        arrays = self.participants, self.units, self.runs, self.places
        return TrialDesign(*(one[rows] for one in arrays), stimuli)  # type: ignore[call-arg]

    @cached_property
    def person(self) -> NDArray:
        """Each trial's participant, numbered from 0."""
        return unit_codes(self.participants)

    def sums(self, values: NDArray) -> NDArray:
        """For each trial, the sum of its participant's values."""
        return np.bincount(self.person, values)[self.person]

    def centred(self, values: NDArray) -> NDArray:
        """Values less the mean of their run. What is only rounding error becomes 0."""
        runs = unit_codes(self.runs)
        centred = values - (np.bincount(runs, values) / np.bincount(runs))[runs]
        return np.where(np.abs(centred) > 1e-10 * np.abs(values).max(), centred, 0)

    def regress(self, predictor: NDArray, outcome: NDArray) -> "_Slopes":
        """Each participant's regression of one centred variable on another."""
        squares = self.sums(predictor**2)
        weights = predictor / np.where(squares > 0, squares, np.inf)
        slopes = self.sums(weights * outcome)
        return _Slopes(slopes, weights, outcome - slopes * predictor)

    def mean_test(
        self,
        values: NDArray,
        parts: Sequence[tuple[NDArray, NDArray]],
        inflation: float = 1.0,
        *,
        one_sided: bool = False,
    ) -> TrialEffect:
        """Test the mean over participants against 0.

        Parameters
        ----------
        values : (trials,) the value of each trial's participant
        parts : the weights and residuals of each regression that the error of a value comes from
        inflation : a factor on the variance
        """
        first = np.unique(self.person, return_index=True)[1]
        each, units = values[first], unit_codes(self.units)[first]
        n, n_units, estimate = len(each), units.max() + 1, float(each.mean())
        if n_units < MIN_UNITS:
            return TrialEffect(estimate, np.nan, np.nan, np.nan, np.nan, n)
        departures = np.bincount(units, each - estimate) / n
        variance = max(np.sum(departures**2) * n_units / (n_units - 1), 1e-24)
        doubt = variance**2 / (n_units - 1)
        in_common = self._of_moments if self.stimuli is None else self._of_stimuli
        for weights, residuals in parts:
            if weights.any() and residuals.any():
                shared, own, df = in_common(weights / n, residuals)
                variance += shared
                doubt += shared_doubt(shared, own, df)

        df, error = max(variance**2 / doubt, 1), np.sqrt(inflation * variance)
        t = estimate / error
        near, far = error * special.stdtrit(df, np.array([0.95, 0.975]))
        if one_sided:
            low, high = one_sided_interval(estimate, near, far, far)
            return TrialEffect(estimate, low, high, t, special.stdtr(df, -t), n)
        p = 2 * special.stdtr(df, -abs(t))
        return TrialEffect(estimate, estimate - far, estimate + far, t, p, n)

    def _of_stimuli(self, weights: NDArray, residuals: NDArray) -> tuple[float, ...]:
        """As `SharedVariance`, by clustering on the stimulus."""
        assert self.stimuli is not None
        stimuli, errors = unit_codes(self.stimuli), weights * residuals
        cells = unit_codes(stimuli * len(errors) + unit_codes(self.units))
        own = float(np.sum(np.bincount(cells, errors) ** 2))
        between = float(np.sum(np.bincount(stimuli, errors) ** 2)) - own
        counts, squares = np.bincount(stimuli) / len(errors), np.bincount(stimuli, weights) ** 2
        if squares.sum() < 1e-12 * np.sum(weights**2):
            # Each stimulus fills whole runs, over which the weights sum to 0 but for rounding.
            squares = np.bincount(stimuli, weights**2)
        leverages = squares / squares.sum()
        concentration = float(leverages @ leverages)
        # Each person's fitted mean and slope hide this share of what the stimuli have in common.
        hidden = min(float(counts @ counts) + concentration, 0.9)
        return max(between, 0) / (1 - hidden), own, max(1 / concentration - 1, 1)

    def _of_moments(self, weights: NDArray, residuals: NDArray) -> tuple[float, ...]:
        """As `SharedVariance`, by sliding all runs' weights along their residuals together."""
        runs, codes = [], unit_codes(self.runs)
        leverages = _unit_length(self, weights)
        for rows in (np.flatnonzero(codes == code) for code in range(codes.max() + 1)):
            places = self.places[rows]
            kept = np.bincount(places) > 0
            columns = np.zeros((len(kept), 4))
            columns[places, :3] = np.column_stack([weights[rows], residuals[rows], leverages[rows]])
            columns[places, 3] = len(rows) ** -0.5
            unit = str(self.units[rows[0]])
            runs.append(WeightedRun(columns[:, :1], columns[:, 1:2], columns[:, 2:], kept, unit, 0))
        return tuple(float(one[0, 0]) for one in shared_variance(runs))


class _Slopes(NamedTuple):
    """For each trial: its participant's slope, its weight in that slope, and its residual."""

    slopes: NDArray
    weights: NDArray
    residuals: NDArray


def _usable(design: TrialDesign, known: NDArray, varying: NDArray) -> NDArray:
    """The known trials of people who have enough of them, and in whose runs `varying` varies."""
    rows = np.flatnonzero(known)
    if not len(rows):
        return rows
    own = design[rows]
    enough = own.sums(np.ones(len(rows))) >= MIN_TRIALS
    return rows[enough & (own.sums(own.centred(varying[rows]) ** 2) > 0)]


def _unit_length(design: TrialDesign, values: NDArray) -> NDArray:
    centred = design.centred(values)
    squares = design.sums(centred**2)
    return centred / np.sqrt(np.where(squares > 0, squares, np.inf))


def trial_correlation(
    scores: NDArray, ratings: NDArray, design: TrialDesign, inflation: float = 1.0
) -> TrialEffect | None:
    """The mean over participants of r within their runs, tested one-sided. None if nobody has one.

    Parameters
    ----------
    scores, ratings : (trials,), NaN where unknown
    inflation : a factor on the variance, for scores from models that the other trials trained
    """
    rows = _usable(design, np.isfinite(scores + ratings), ratings)
    if not len(rows):
        return None
    design = design[rows]
    ratings, scores = _unit_length(design, ratings[rows]), _unit_length(design, scores[rows])
    fit = design.regress(ratings, scores)
    effect = design.mean_test(fit.slopes, [(fit.weights, fit.residuals)], inflation, one_sided=True)
    return effect._replace(
        ci_low=np.maximum(effect.ci_low, -1), ci_high=np.minimum(effect.ci_high, 1)
    )


def trial_difference(
    scores: NDArray, first: NDArray, second: NDArray, design: TrialDesign, inflation: float = 1.0
) -> TrialEffect | None:
    """How much higher the `first` trials score than the `second`, within runs, tested one-sided.

    The difference is in each participant's standard deviations over all their trials.

    Parameters
    ----------
    scores : (trials,), NaN where unknown
    first, second : (trials,) masks
    inflation : a factor on the variance, for scores from models that the other trials trained
    """
    known = np.isfinite(scores)
    is_first = first[known].astype(float)
    design = design[known]
    rows = _usable(design, (first | second)[known], is_first)
    if not len(rows):
        return None
    scores = _unit_length(design, scores[known]) * np.sqrt(design.sums(np.ones(known.sum())))
    design = design[rows]
    fit = design.regress(design.centred(is_first[rows]), design.centred(scores[rows]))
    return design.mean_test(fit.slopes, [(fit.weights, fit.residuals)], inflation, one_sided=True)


def mediation(
    cause: NDArray, mediator: NDArray, outcome: NDArray, design: TrialDesign, inflation: float = 1.0
) -> Mediation | None:
    """Two-level mediation: paths within each participant's runs, then two-sided tests of means.

    Parameters
    ----------
    cause, mediator, outcome : (trials,), NaN where unknown
    inflation : a factor on the variance of the paths through the mediator
    """
    rows = _usable(design, np.isfinite(cause + mediator + outcome), cause)
    if not len(rows):
        return None
    design = design[rows]
    cause, outcome = design.centred(cause[rows]), design.centred(outcome[rows])
    mediator = _unit_length(design, mediator[rows]) * np.sqrt(design.sums(np.ones(len(rows))))
    a, total = design.regress(cause, mediator), design.regress(cause, outcome)
    b = design.regress(np.where(np.abs(a.residuals) > 1e-8, a.residuals, 0), total.residuals)
    through_a, through_b = (b.slopes * a.weights, a.residuals), (a.slopes * b.weights, b.residuals)
    indirect = a.slopes * b.slopes
    return Mediation(
        indirect=design.mean_test(indirect, [through_a, through_b], inflation),
        a=design.mean_test(a.slopes, [(a.weights, a.residuals)], inflation),
        b=design.mean_test(b.slopes, [(b.weights, b.residuals)], inflation),
        direct=design.mean_test(total.slopes - indirect, [(a.weights, b.residuals), through_b]),
        total=design.mean_test(total.slopes, [(total.weights, total.residuals)]),
    )
