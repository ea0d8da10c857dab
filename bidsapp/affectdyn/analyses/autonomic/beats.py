"""Heartbeats from a pulse wave, an ECG or marks, and which intervals between them to believe.

neurokit2 finds the beats, and it finds some in anything. An interval is therefore accepted only
if it is plausible, spans no faulty samples, and lies among beats that are regular and alike in
shape (after Orphanidou et al. 2015).
"""

import warnings
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from affectdyn.analyses.autonomic.quality import BPM_RANGE, bridged, flat

Waveform = Literal["pulse", "ecg"]

LOWEST_FREQUENCY = {"pulse": 10.0, "ecg": 50.0}
WORKING_FREQUENCY = 250.0
LONGEST_BRIDGE_SECONDS = 0.2
FLAT_SECONDS = 1.5
CLIPPED_SECONDS = 0.25
NEIGHBOURS = 11
LARGEST_DEVIATION = 0.3  # Of an interval, from the median of its neighbours.
LEAST_REGULAR_SHARE = 0.6
LEAST_LIKENESS = {"pulse": 0.86, "ecg": 0.66}
SHORTEST_STRETCH = 4
GOOD_SHARE = 0.95
LEAST_SHARE = 0.4  # Narrow-band noise looks like a pulse now and then, but not this often.


@dataclass(frozen=True)
class Beats:
    """Beat times in seconds from the first sample, and whether each interval is accepted."""

    times: NDArray
    accepted: NDArray

    @property
    def rates(self) -> NDArray:
        """The rate in bpm over each interval, or NaN where it is rejected."""
        return np.where(self.accepted, 60 / np.diff(self.times), np.nan)

    @property
    def accepted_seconds(self) -> float:
        return float(np.diff(self.times)[self.accepted].sum())


NO_BEATS = Beats(np.empty(0), np.empty(0, dtype=bool))


def are_marks(values: NDArray) -> bool:
    """Whether a column holds marks: one or two values on a baseline of zero or missing samples."""
    known = values[~np.isnan(values)]
    marked = known[known != 0]
    return 0 < len(marked) < len(values) / 2 and len(np.unique(marked)) <= 2


def beats_from_marks(values: NDArray, frequency: float) -> Beats:
    """A beat wherever the column leaves zero."""
    marked = np.nan_to_num(values) != 0
    times = np.flatnonzero(marked & ~np.append(False, marked[:-1])) / frequency
    return _judged(times, np.ones(len(times), dtype=bool)) if len(times) > NEIGHBOURS else NO_BEATS


def beats_from_waveform(values: NDArray, frequency: float, kind: Waveform) -> Beats:
    """Find beats at any sampling rate, and whichever way up the waveform was recorded."""
    filled, faulty = bridged(values, LONGEST_BRIDGE_SECONDS * frequency)
    faulty |= flat(filled, FLAT_SECONDS * frequency)
    faulty |= (filled == filled.max()) & flat(filled, CLIPPED_SECONDS * frequency)
    sound_seconds = (~faulty).sum() / frequency
    if sound_seconds < 10:
        return NO_BEATS
    # The step into a dropout would ring through the filters and raise the detector's threshold.
    filled, _ = bridged(np.where(faulty, np.nan, filled), 0)

    ratio = Fraction(WORKING_FREQUENCY / frequency).limit_denominator(max(20, int(frequency / 100)))
    working = frequency * float(ratio)
    resampled = signal.resample_poly(
        filled - filled.mean(), ratio.numerator, ratio.denominator, padtype="edge"
    )
    cleaned = _clean(resampled, working, kind)
    if kind == "ecg" and np.mean(np.clip(cleaned, *np.percentile(cleaned, [0.5, 99.5])) ** 3) < 0:
        cleaned = -cleaned

    best = NO_BEATS
    for wave in (cleaned, -cleaned):
        peaks = _peaks(wave, working, kind)
        if len(peaks) > NEIGHBOURS:
            times = peaks / working
            faults_so_far = np.interp(times * frequency, np.arange(len(faulty)), np.cumsum(faulty))
            alike = _alike(wave, peaks, LEAST_LIKENESS[kind])
            found = _judged(times, alike, unbroken=np.diff(faults_so_far) == 0)
            best = found if found.accepted_seconds > 1.05 * best.accepted_seconds else best
        if best.accepted_seconds > GOOD_SHARE * sound_seconds:
            break
    if best.accepted_seconds < LEAST_SHARE * sound_seconds:
        return Beats(best.times, np.zeros_like(best.accepted))
    return best


def _clean(wave: NDArray, frequency: float, kind: Waveform) -> NDArray:
    import neurokit2

    clean = neurokit2.ppg_clean if kind == "pulse" else neurokit2.ecg_clean
    return np.asarray(clean(wave, sampling_rate=frequency))


def _peaks(wave: NDArray, frequency: float, kind: Waveform) -> NDArray:
    import neurokit2

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            if kind == "pulse":
                found = neurokit2.ppg_findpeaks(wave, sampling_rate=frequency)["PPG_Peaks"]
            else:
                found = neurokit2.ecg_findpeaks(wave, sampling_rate=frequency)["ECG_R_Peaks"]
        except IndexError:  # Its way of saying that no wave crossed the threshold.
            found = []
    return np.asarray(found, dtype=int)


def _alike(wave: NDArray, peaks: NDArray, least: float) -> NDArray:
    """Whether each beat, and most of its neighbours, have the shape that is typical nearby."""
    half = int(np.median(np.diff(peaks)) / 2)
    offsets = np.arange(-half, half + 1, max(1, half // 60))
    shapes = _unit(wave[np.clip(peaks[:, None] + offsets, 0, len(wave) - 1)])
    typical = ndimage.uniform_filter1d(shapes, 4 * NEIGHBOURS, axis=0) - shapes / (4 * NEIGHBOURS)
    likeness = np.einsum("ij,ij->i", shapes, _unit(typical))
    usual = ndimage.median_filter(likeness, NEIGHBOURS, mode="mirror")
    return (usual >= least) & (likeness >= least - 0.2)


def _unit(rows: NDArray) -> NDArray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)


def _judged(times: NDArray, alike: NDArray, unbroken: NDArray | bool = True) -> Beats:
    intervals = np.diff(times)
    usual = ndimage.median_filter(intervals, NEIGHBOURS, mode="mirror")
    good = (intervals >= 60 / BPM_RANGE[1]) & (intervals <= 60 / BPM_RANGE[0])
    good &= np.abs(intervals / usual - 1) <= LARGEST_DEVIATION
    good &= alike[:-1] & alike[1:] & unbroken
    share = ndimage.uniform_filter1d(good.astype(float), 2 * NEIGHBOURS - 1, mode="mirror")
    good &= share >= LEAST_REGULAR_SHARE
    return Beats(times, ndimage.binary_opening(good, np.ones(SHORTEST_STRETCH)))
