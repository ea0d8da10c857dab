"""What the report needs of the recordings, so that it can be built without them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.autonomic.options import HEART, SKIN
from affectdyn.analyses.autonomic.physiology import Measure

EXCERPT_SECONDS = 12.0
EXCERPTS = ("start", "poorest", "end")
_MOST_POINTS = 600


def beat_table(heart: Measure) -> pd.DataFrame:
    assert heart.beats is not None
    times = heart.beats.times + heart.recording.start_time
    table = pd.DataFrame({"onset": times.round(4)})
    table["rate"] = pd.Series(heart.beats.rates).round(2)
    table["accepted"] = np.append(heart.beats.accepted, False)[: len(times)].astype(int)
    return table


def trace_table(measures: dict[str, Measure], duration: float) -> pd.DataFrame:
    """Three excerpts of the heart's channel, the whole of slow channels, and the triggers."""
    traces = {}
    for name, measure in measures.items():
        times = measure.recording.times
        if name == SKIN or measure.beats is None:
            traces[name] = _thinned(times, measure.samples, 0, duration)
        else:
            starts = (-3.0, _poorest(measure, duration), duration - EXCERPT_SECONDS + 3)
            for excerpt, start in zip(EXCERPTS, starts, strict=True):
                traces[excerpt] = _thinned(times, measure.samples, start, start + EXCERPT_SECONDS)
    pulses = (measures.get(HEART) or measures[SKIN]).triggers
    at_the_ends = pulses[(pulses < EXCERPT_SECONDS) | (pulses > duration - EXCERPT_SECONDS)]
    traces["trigger"] = pd.DataFrame({"time": at_the_ends.round(4), "value": 1.0})
    return pd.concat(traces, names=["trace"]).reset_index(level=0)


def _poorest(heart: Measure, duration: float) -> float:
    """The start of an excerpt where the longest rejected stretch begins, or else of the middle."""
    assert heart.beats is not None
    times = heart.beats.times + heart.recording.start_time
    accepted = heart.beats.accepted
    starts = np.append(0, times[1:][accepted]).clip(0, duration)
    lengths = np.append(times[:-1][accepted], duration).clip(0, duration) - starts
    lengths[[0, -1]] -= 2  # The first and last beats always leave a little uncovered.
    if lengths.max() <= 0 or not accepted.any():
        return duration / 2
    return float(np.clip(starts[lengths.argmax()] - 4, 0, duration - EXCERPT_SECONDS))


def _thinned(times: NDArray, values: NDArray, start: float, stop: float) -> pd.DataFrame:
    """Each bin's most outlying sample stands for it, so that sharp peaks survive."""
    rows = np.flatnonzero((times >= start) & (times <= stop))
    width = max(1, -(-len(rows) // _MOST_POINTS))
    bins = rows[: len(rows) // width * width].reshape(-1, width)
    distance = np.nan_to_num(np.abs(values[bins] - pd.Series(values[rows]).median()), nan=-1)
    picked = bins[np.arange(len(bins)), distance.argmax(axis=1)]
    return pd.DataFrame({"time": times[picked].round(4), "value": values[picked]})
