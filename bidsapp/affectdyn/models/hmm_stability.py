"""Whether another start, or other participants, give the same states.

States are matched by their probability time courses on the same data. Unlike their mean patterns,
these also tell apart states that differ only in covariance or in overall level.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affectdyn.models.hmm import StateModel, Stretches
from affectdyn.models.hmm_variational import FitOptions, fit_restarts
from affectdyn.models.states import correlate_columns, match_states
from affectdyn.stats.resampling import assign_folds


class Agreement(NamedTuple):
    """For each state of one model, its partner in another and how alike the two are.

    A state with no partner, because the other model has fewer, has −1 and NaN.
    """

    partners: NDArray
    time_course_r: NDArray
    pattern_r: NDArray


def agreement(first: StateModel, second: StateModel, runs: Sequence[NDArray]) -> Agreement:
    """Match the states of two models one to one."""
    courses = correlate_columns(_time_courses(first, runs), _time_courses(second, runs))
    patterns = correlate_columns(first.means.T, second.means.T)
    partners = match_states(courses)
    pairs = np.arange(first.n_states), partners
    matched = partners >= 0
    return Agreement(
        partners,
        np.where(matched, courses[pairs], np.nan),
        np.where(matched, patterns[pairs], np.nan),
    )


def _time_courses(model: StateModel, runs: Sequence[NDArray]) -> NDArray:
    probabilities = np.concatenate([model.smooth(run).probabilities for run in runs])
    return probabilities[~np.isnan(probabilities[:, 0])]


@dataclass(frozen=True)
class SplitHalves:
    """Models fitted to two halves of the participants, over several random splits.

    Attributes
    ----------
    time_course_r, pattern_r : (splits, states) agreement of the two halves' matched states, each
        pair filed under the state of the full model that it is most like
    held_out : (runs,) log likelihood of each run under the other half's model, mean over splits
    unconverged : how many of the halves' best fits reached the iteration cap
    """

    time_course_r: NDArray
    pattern_r: NDArray
    held_out: NDArray
    unconverged: int


def split_halves(
    runs: Sequence[NDArray],
    units: ArrayLike,
    reference: StateModel,
    options: FitOptions,
    *,
    splits: int,
    rng: np.random.Generator,
) -> SplitHalves:
    """Refit on random halves. `units` labels the runs; those that share a label stay together."""
    courses, patterns, held_out, unconverged = [], [], np.zeros(len(runs)), 0
    # The splits are drawn first, so that one seed gives the same splits for any number of states.
    for halves in [assign_folds(units, 2, rng) for _ in range(splits)]:
        models = []
        for half in (0, 1):
            training = Stretches([runs[i] for i in np.flatnonzero(halves == half).tolist()])
            best = fit_restarts(training, options, rng)[0]
            models.append(best.model)
            unconverged += not best.converged
            for i in np.flatnonzero(halves != half).tolist():
                held_out[i] += best.model.smooth(runs[i]).log_likelihood / splits
        aligned = models[0].reordered(agreement(reference, models[0], runs).partners)
        between = agreement(aligned, models[1], runs)
        courses.append(between.time_course_r)
        patterns.append(between.pattern_r)
    return SplitHalves(np.array(courses), np.array(patterns), held_out, unconverged)
