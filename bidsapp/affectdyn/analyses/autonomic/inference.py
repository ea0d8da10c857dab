"""The group level's own tests: of shifts, of leaving one out, and of phase by type."""

import numpy as np
from numpy.typing import NDArray

from affectdyn.stats import signflip
from affectdyn.stats.pvalues import resampled_p
from affectdyn.stats.resampling import unit_codes

MIN_SHIFT_UNITS = 3


def shift_p(
    curves: NDArray, far: NDArray, units: NDArray, permutations: int, rng: np.random.Generator
) -> float:
    """Whether mean accuracy beats the shift null: the larger p of two ways to draw from it.

    Shifting each unit by its own amount is exact where outcomes are unrelated. Shifting everyone
    alike keeps whatever luck a task's shared timing gives to the unshifted position.

    Parameters
    ----------
    curves : (participants, shifts) r at even shares of the run, from no shift
    far : (shifts,) those far enough from no shift
    """
    codes = unit_codes(units)
    if codes.max() + 1 < MIN_SHIFT_UNITS:
        return np.nan
    observed, apart = curves[:, 0].mean(), np.zeros(permutations)
    for unit in range(codes.max() + 1):
        apart += rng.choice(curves[codes == unit].sum(axis=0), permutations) / len(curves)
    return max(resampled_p(observed, apart), resampled_p(observed, curves[:, far].mean(axis=0)))


class LeaveOneOut:
    """The accuracy of the mean map of everyone else, and its null.

    Each participant's map helps to predict all the others, so their accuracies are not
    independent, and a test that took them to be would reject too often. Reversing the sign of a
    participant's data reverses their map, so the null redoes the whole procedure under sign flips.

    Parameters
    ----------
    units : the family of each participant who may have a map or be predicted
    """

    def __init__(self, units: NDArray, permutations: int, rng: np.random.Generator) -> None:
        self._codes = unit_codes(units)
        flips = signflip.sign_flips(self._codes.max() + 1, permutations, rng, mirrored=True)
        self._signs = np.vstack([np.ones(flips.shape[1]), flips])[:, self._codes]
        self._sums: dict[int, NDArray] = {}
        self._runs: dict[int, int] = {}

    def add_run(self, participant: int, responses: NDArray, outcome: NDArray) -> None:
        """`responses` is (volumes, participants): the run's response to each one's map."""
        used = ~np.isnan(outcome)
        others = responses[used] * (self._codes != self._codes[participant])
        others, y = others - others.mean(axis=0), outcome[used] - outcome[used].mean()
        if not others.any():
            return
        predicted = self._signs @ others.T
        r = (
            predicted
            @ y
            / np.maximum(np.linalg.norm(predicted, axis=1) * np.linalg.norm(y), 1e-300)
        )
        self._sums[participant] = self._sums.get(participant, 0) + r * self._signs[:, participant]
        self._runs[participant] = self._runs.get(participant, 0) + 1

    @property
    def r(self) -> dict[int, float]:
        return {who: float(sums[0] / self._runs[who]) for who, sums in self._sums.items()}

    @property
    def p(self) -> float:
        if len(set(self._codes[list(self._sums)])) < signflip.MIN_UNITS:
            return np.nan
        means = np.mean([sums / self._runs[who] for who, sums in self._sums.items()], axis=0)
        return resampled_p(means[0], means[1:])


def repeated_measures(
    cells: NDArray, units: NDArray, permutations: int, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    """F and sign-flip p of a two-way analysis of variance within participants.

    `cells` is (participants, phases, types). Flips need no sphericity.
    """
    centred = cells - cells.mean(axis=(1, 2), keepdims=True)
    phase, kind = centred.mean(axis=2, keepdims=True), centred.mean(axis=1, keepdims=True)
    effects = {"phase": phase, "type": kind, "phase:type": centred - phase - kind}
    codes, tests = unit_codes(units), {}
    flips = signflip.sign_flips(codes.max() + 1, permutations, rng, mirrored=True)[:, codes]
    for name, effect in effects.items():
        flat = effect.reshape(len(cells), -1)
        explained = np.square(flat.sum(axis=0)).sum() / len(flat)
        if (residual := np.square(flat).sum() - explained) > 1e-12:
            null = np.square(flips @ flat).sum(axis=1) / len(flat)
            tests[name] = (explained / residual * (len(flat) - 1), resampled_p(explained, null))
    return tests
