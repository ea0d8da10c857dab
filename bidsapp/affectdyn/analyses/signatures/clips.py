"""The clips that a run's events name, and runs put into one order by them.

Surrogates of a continuous rating keep what viewers share at each moment. Where clips came in
different orders, the same moment is first brought to the same place for everyone.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.one_order import MIN_AGREEMENT, without_trend
from affectdyn.stats.prediction import defined_mean
from affectdyn.stats.tracking import TrackedRun, aligned

MIN_CLIP_SECONDS = 10.0
IN_ONE_ORDER = "clips in order of name"
CLIP_VARIANCE = 1.5
"""Scores and ratings both step where a clip ends, and a surrogate does not. Steps that are shifted
at random overlap less, which leaves their correlation two thirds of its variance."""
_OVERLAP_SECONDS = 1.0


def named_clips(events: pd.DataFrame, times: NDArray) -> pd.DataFrame:
    """The `stimulus`, `onset` and `stop` of each named clip. Empty unless they fill half the run.

    A clip lasts until the next one, named or not, so a pause or a fixation cross counts as the end
    of the clip before it. Events within a named clip are no clips.

    Parameters
    ----------
    events : with an `onset`, a `duration` and a `stimulus`
    times : (volumes,)
    """
    events = events.astype({"onset": float, "duration": float})
    events = events.assign(named=events["stimulus"].notna(), length=events["duration"].fillna(0))
    events = events[events["named"] | (events["length"] >= MIN_CLIP_SECONDS)]
    events = events.sort_values(["onset", "named", "length"], ascending=[True, False, False])
    events = events[events["onset"] < times[-1]].drop_duplicates("onset")
    ends = (events["onset"] + events["length"]).where(events["named"], -np.inf).cummax()
    within = events["onset"] + events["length"] < ends.shift() + _OVERLAP_SECONDS
    events = events[~within]

    def stops(table: pd.DataFrame) -> pd.Series:
        return table["onset"].shift(-1, fill_value=np.inf)

    spans = stops(events).clip(upper=times[-1]) - events["onset"]
    clips = events[spans >= MIN_CLIP_SECONDS]
    enough = spans[events["named"] & (spans >= MIN_CLIP_SECONDS)].sum() >= np.ptp(times) / 2
    clips = clips.assign(stop=stops(clips))
    return clips.loc[clips["named"] & enough, ["stimulus", "onset", "stop"]]


def in_one_order(runs: Sequence[TrackedRun], shown: Sequence[pd.DataFrame]) -> list[TrackedRun]:
    """Each participant's clips end to end, in order of name.

    A second viewing is a second run if it is half as long as the first. Briefer repeats, as of a
    fixation cross, are left out.

    Parameters
    ----------
    shown : for each run, its clips' `stimulus`, `first` row and number of `rows`
    """
    lengths = pd.concat(shown).groupby("stimulus")["rows"].median().astype(int)
    places, seen = lengths.cumsum() - lengths, Counter[tuple[str, str]]()
    joined: dict[tuple[str, int], NDArray] = {}
    for run, clips in zip(runs, shown, strict=True):
        values = np.column_stack([run.rating, run.scores])
        values = values - defined_mean(values, axis=0)  # Correlations are within runs.
        for stimulus, first, rows in clips[["stimulus", "first", "rows"]].to_numpy():
            seen[run.participant, stimulus] += 1
            viewing = run.participant, seen[run.participant, stimulus]
            if viewing not in joined:
                joined[viewing] = np.full((lengths.sum(), values.shape[1]), np.nan)
            part = values[first : first + min(rows, lengths[stimulus])]
            joined[viewing][places[stimulus] :][: len(part)] = part

    volumes = {viewing: np.sum(~np.isnan(own[:, 0])) for viewing, own in joined.items()}
    joined = {key: own for key, own in joined.items() if 2 * volumes[key] >= volumes[key[0], 1]}
    # Surrogates are made of whole ratings, so the others' stands in where someone has none.
    usual = defined_mean(np.array([own[:, 0] for own in joined.values()]), axis=0)
    ordered = []
    for (participant, _), own in joined.items():
        unrated = np.isnan(own[:, 0])
        scores = np.where(unrated[:, None], np.nan, own[:, 1:])
        rating = np.where(unrated, usual, own[:, 0])
        ordered.append(TrackedRun(scores, rating, participant, IN_ONE_ORDER))
    return ordered


def ratings_disagree(runs: Sequence[TrackedRun]) -> bool:
    """Whether runs of one stimulus have unrelated ratings, as clips in shuffled order give."""
    total = pairs = 0.0
    for stimulus in {run.stimulus for run in runs}:
        ratings = aligned([run.rating for run in runs if run.stimulus == stimulus]).T
        ratings = without_trend(np.nan_to_num(ratings - defined_mean(ratings, axis=0)))
        ratings /= np.maximum(np.linalg.norm(ratings, axis=0), 1e-12)
        total += np.sum(ratings.sum(axis=1) ** 2) - np.sum(ratings**2)
        pairs += ratings.shape[1] * (ratings.shape[1] - 1)
    return total < MIN_AGREEMENT * pairs
