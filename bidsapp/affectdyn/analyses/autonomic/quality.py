"""The quality gate on samples: dropouts, flat lines, clipping and noise become NaN."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

BPM_RANGE = (30.0, 220.0)
FLAT_LEVEL_SECONDS = 10.0  # A slow signal in coarse steps can rest on one value for a while.
RAIL_SECONDS = 2.0
LEAST_SMOOTHNESS = 0.2
BURST_FACTOR = 10.0


def stretches(flags: NDArray) -> NDArray:
    """(stretches, 2): where each run of true values starts, and where it has ended."""
    return np.flatnonzero(np.diff(flags.astype(np.int8), prepend=0, append=0)).reshape(-1, 2)


def lasting(flags: NDArray, samples: float) -> NDArray:
    """The true values that belong to a run of at least this many."""
    labels, _ = ndimage.label(flags)
    return flags & (np.bincount(labels)[labels] >= max(samples, 1))


def flat(values: NDArray, samples: float) -> NDArray:
    """Where the value stays the same for at least this many samples, and at least three."""
    run = np.cumsum(np.diff(values, prepend=np.nan) != 0)
    return np.bincount(run)[run] >= max(samples, 3)


def bridged(values: NDArray, longest: float) -> tuple[NDArray, NDArray]:
    """Values with all gaps interpolated, and where a gap was over `longest` samples."""
    missing = np.isnan(values)
    if missing.all():
        return np.zeros(len(values)), missing
    known = np.flatnonzero(~missing)
    return np.interp(np.arange(len(values)), known, values[known]), lasting(missing, longest + 1)


def gate_skin_conductance(values: NDArray, frequency: float) -> NDArray:
    """Skin conductance, in any unit, with NaN wherever it cannot be trusted."""
    filled, bad = bridged(values, frequency)
    at_rail = (filled == filled.max()) | (filled == filled.min())
    bad |= flat(filled, FLAT_LEVEL_SECONDS * frequency)
    bad |= at_rail & flat(filled, RAIL_SECONDS * frequency)
    bad |= _lost_contact(filled, frequency) | _bursts(filled, frequency)
    margin = 2 * round(frequency / 2) + 1  # Half a second either side, for the way in and out.
    gated = np.where(ndimage.maximum_filter1d(bad, margin), np.nan, filled)
    return gated if _is_smooth(gated, frequency) else np.full(len(values), np.nan)


def gate_rate(values: NDArray, frequency: float) -> NDArray:
    """A monitor's heart rate in bpm, with NaN where it is implausible, stuck or only noise."""
    plausible = np.where((values >= BPM_RANGE[0]) & (values <= BPM_RANGE[1]), values, np.nan)
    filled, bad = bridged(plausible, 2 * frequency)  # Some monitors write one value per beat.
    bad |= flat(filled, 60 * frequency) | (np.isnan(plausible) & ~np.isnan(values))
    gated = np.where(bad, np.nan, filled)
    return gated if _is_smooth(gated, frequency) else np.full(len(values), np.nan)


def _seconds(values: NDArray, frequency: float) -> NDArray:
    """(seconds, samples in each), without the last, incomplete second."""
    width = max(1, round(frequency))
    return values[: len(values) // width * width].reshape(-1, width)


def _is_smooth(values: NDArray, frequency: float) -> bool:
    """Whether one second's mean says anything about the next, as it does not in noise."""
    means = _seconds(values, frequency).mean(axis=1)
    pairs = np.column_stack([means[:-1], means[1:]])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if len(pairs) < 10 or np.ptp(pairs, axis=0).min() == 0:
        return False
    return bool(np.corrcoef(pairs.T)[0, 1] > max(LEAST_SMOOTHNESS, 4 / np.sqrt(len(pairs) + 25)))


def _lost_contact(values: NDArray, frequency: float) -> NDArray:
    """Stretches near zero that are entered or left faster than sweat can change."""
    lost = np.zeros(len(values), dtype=bool)
    level, step = np.percentile(values, 75), max(1, round(frequency / 4))
    for start, stop in stretches(lasting(np.abs(values) < 0.1 * level, frequency)):
        beside = values[[max(start - step, 0), min(stop - 1 + step, len(values) - 1)]]
        # A signal that has been high-passed or centred crosses zero in the ordinary way.
        lost[start:stop] = beside.max() > 0.5 * level and values.min() > -0.25 * level
    return lost


def _bursts(values: NDArray, frequency: float) -> NDArray:
    """Seconds far rougher than is usual for the recording, and than its slow changes are large."""
    seconds = _seconds(values, frequency)
    found = np.zeros(len(values), dtype=bool)
    if seconds.shape[1] >= 4 and len(seconds):
        roughness = np.diff(seconds, n=2, axis=1).std(axis=1) / np.sqrt(6)
        low, high = np.percentile(seconds.mean(axis=1), [25, 75])
        rough = roughness > max(BURST_FACTOR * np.median(roughness), (high - low) / 2)
        found[: seconds.size] = np.repeat(rough, seconds.shape[1])
    return found
