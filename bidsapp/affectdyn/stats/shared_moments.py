"""How much an estimate owes to what everyone's series does at the same moments.

Viewers of one film agree whatever happens in it. If they share their events too, a chance match of
the events with the film is repeated in every viewer, and a test over participants takes it for an
effect. The remedy is to ask how the estimate would vary if the events were placed afresh, alike
for everyone.

An estimate here is a weighted sum of volumes, so that variance needs no random draws. Sliding all
runs' weights along their residuals gives, at each frequency, the weights' power times the power
that the residuals share. A periodic design has few frequencies, so the residuals' power is averaged
over neighbouring ones, as if the events were also stretched a little. The weights keep their own
spectrum, so clustered events count as clustered. Every pair of unrelated runs counts as far as both
its weights and its residuals agree, so nobody has to say which runs share a timing or a film.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from affectdyn.stats.resampling import unit_codes

NEIGHBOURS = 3
"""The residuals' power at a frequency is averaged over this many frequencies on either side."""
MOST_AUTOCORRELATION = 0.98


class WeightedRun(NamedTuple):
    """One run's part in some estimates, which are the sum over runs of ``weights.T @ series``.

    Attributes
    ----------
    weights : (volumes, estimates), 0 where censored
    residuals : (volumes, series), 0 where censored
    fitted : (volumes, any), such that ``fitted @ fitted.T`` is the run's block of the hat matrix
    kept : (volumes,) whether each volume is used
    unit : whose run it is: the participant, or their family
    first_volume : where the run begins on the clock that all runs share, in volumes
    """

    weights: NDArray
    residuals: NDArray
    fitted: NDArray
    kept: NDArray
    unit: str
    first_volume: int


class SharedVariance(NamedTuple):
    """The variance of estimates under fresh placing. Each array is (estimates, series).

    Attributes
    ----------
    shared : the part from pairs of unrelated runs, never below 0. A test over participants
        misses it.
    own : the part from within units, which a test over participants already holds
    df : the degrees of freedom with which their sum is known
    """

    shared: NDArray
    own: NDArray
    df: NDArray


def shared_doubt(shared: Any, own: Any, df: Any) -> Any:
    """What the parts of a `SharedVariance` add to the divisor of Satterthwaite's formula."""
    return shared * (shared + 2 * own) / df


def shared_variance(runs: Sequence[WeightedRun]) -> SharedVariance:
    """The variance of estimates, were the design placed afresh alike in runs of one TR."""
    earliest = min(run.first_volume for run in runs)
    span = max(run.first_volume + len(run.kept) for run in runs) - earliest
    length = fft.next_fast_len(span, real=True)
    frequencies = np.arange(length // 2 + 1)
    steps = np.arange(-NEIGHBOURS, NEIGHBOURS + 1)
    nearby = (frequencies[:, None] + steps) % length
    folded = np.minimum(nearby, length - nearby)
    kernel = 1 - (steps / (NEIGHBOURS + 1)) ** 2
    kernel /= kernel.sum()

    def on_clock(run: WeightedRun, values: NDArray) -> NDArray:
        placed = np.zeros((length, values.shape[1]), dtype=np.float32)
        placed[run.first_volume - earliest :][: len(values)] = values
        return placed

    # In units of their own size, so that single precision serves series of any scale.
    sizes = np.sqrt(np.mean([np.mean(run.residuals**2, axis=0) for run in runs], axis=0))
    sizes[sizes == 0] = 1
    residuals = [on_clock(run, run.residuals / sizes) for run in runs]
    # Power is averaged after whitening, or a steep spectrum would be flattened.
    colour = _autoregressive_spectrum(np.sum(residuals, axis=0), frequencies / length)
    whitening = np.sqrt(kernel[:, None] / colour[folded]).astype(np.float32)

    codes = unit_codes([run.unit for run in runs])
    shape = (len(frequencies), runs[0].weights.shape[1], len(steps), len(sizes))
    everyone, own_power = np.zeros(shape, np.complex64), np.zeros(shape, np.float32)
    left = np.zeros(len(frequencies))
    for code in range(codes.max() + 1):
        weights, noise = [], []
        for index in np.flatnonzero(codes == code).tolist():
            run = runs[index]
            # What the regression and the censoring leave of white noise, at each frequency.
            taken = _power(fft.rfft(on_clock(run, run.fitted), axis=0)).sum(axis=1)
            remaining = np.maximum(run.kept.sum() - taken, 1e-3 * run.kept.sum())
            left += remaining / run.kept.sum() / len(runs)
            scale = np.sqrt(remaining[folded] @ kernel * run.kept.mean()).astype(np.float32)
            weights.append(fft.rfft(on_clock(run, run.weights), axis=0).conj() / scale[:, None])
            spectrum = fft.fft(residuals[index], axis=0)[nearby] * whitening
            noise.append(spectrum.reshape(len(frequencies), -1))
        products = (np.stack(weights, axis=2) @ np.stack(noise, axis=1)).reshape(shape)
        everyone += products
        own_power += _power(products)

    mirrored = np.where((frequencies == 0) | (2 * frequencies == length), 1, 2)
    recolour = (mirrored[:, None] * colour * sizes**2 / length)[:, None]
    total = _power(everyone).sum(axis=2) * recolour
    own = (own_power.sum(axis=2) * recolour).sum(axis=0)
    df = _degrees_of_freedom(total, folded, kernel, left, mirrored * span / length)
    return SharedVariance(np.maximum(total.sum(axis=0) - own, 0), own, df)


def _power(spectrum: NDArray) -> NDArray:
    return spectrum.real**2 + spectrum.imag**2


def _autoregressive_spectrum(series: NDArray, cycles_per_volume: NDArray) -> NDArray:
    """(frequencies, series): the shape of each series' spectrum, were it AR(1)."""
    squares = np.maximum(np.sum(series**2, axis=0), np.finfo(np.float32).tiny)
    r = np.clip(np.sum(series[1:] * series[:-1], axis=0) / squares, 0, MOST_AUTOCORRELATION)
    return 1 / (1 + r**2 - 2 * r * np.cos(2 * np.pi * cycles_per_volume)[:, None])


def _degrees_of_freedom(
    variance: NDArray, folded: NDArray, kernel: NDArray, left: NDArray, counts: NDArray
) -> NDArray:
    """Satterthwaite's, from how evenly the variance draws on the residuals' frequencies.

    Parameters
    ----------
    variance : (frequencies, estimates, series), by the frequency of the weights
    folded, kernel : (frequencies, neighbours) and (neighbours,), which are averaged and how
    left : (frequencies,) the share of each that the regression left in the residuals
    counts : (frequencies,) how many independent numbers each holds
    """
    shares = kernel * left[folded]
    shares /= shares.sum(axis=1, keepdims=True)
    drawn = np.zeros(variance.shape)
    for neighbour, share in zip(folded.T, shares.T, strict=True):
        np.add.at(drawn, neighbour, variance * share[:, None, None])
    spread = np.sum(drawn**2 / (counts * left)[:, None, None], axis=0)
    return np.maximum(variance.sum(axis=0) ** 2 / np.where(spread > 0, spread, np.inf), 1)
