"""A run's continuous rating, from its `_stim` files, at the times of its volumes."""

import numpy as np
import pandas as pd

from affectdyn.analyses.signatures.clips import named_clips
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.trials import located
from affectdyn.errors import InputError, listing
from affectdyn.extraction.haemodynamics import convolved
from affectdyn.extraction.scan import Scan
from affectdyn.inputs.recordings import column_names, column_positions, read_recording
from affectdyn.inputs.runs import Companion, Run
from affectdyn.inputs.timing import run_span
from affectdyn.models.connectivity import MIN_WINDOW_VOLUMES

FILE = "desc-signatures_rating.tsv"
SEGMENTS = "desc-signatures_segments.tsv"
SEGMENT_SECONDS = 10.0


def rating_files(run: Run, column: str) -> list[Companion]:
    """The run's stimulus recordings that have the column."""
    return [
        one for one in run.stim if column_positions(column_names(one.path, one.metadata), column)
    ]


def require_column(runs: list[Run], column: str) -> None:
    """Refuse a column that no run's stimulus recordings have."""
    listed = [one.metadata.get("Columns") for run in runs for one in run.stim]
    names = tuple(str(name) for columns in listed if isinstance(columns, list) for name in columns)
    if not listed:
        raise InputError(
            f"[signatures] continuous = {column!r}, but no selected run has a _stim.tsv.gz file, "
            "beside it or at the dataset's root."
        )
    if not column_positions(names, column):
        raise InputError(
            f"[signatures] continuous: no _stim file's sidecar lists {column!r} under Columns. "
            f"They list: {listing(names, most=30)}."
        )


def read_rating(scan: Scan, options: SignatureOptions) -> tuple[pd.DataFrame | None, list[str]]:
    """The rating at each acquired volume, if the run has one, and what a reader should know."""
    files = rating_files(scan.run, options.continuous) if options.continuous else []
    if not options.continuous or not files:
        return None, []
    if len(files) > 1:
        raise InputError(
            f"{listing(str(one.path) for one in files)} all have a column {options.continuous!r}. "
            "Rename it in all sidecars but one."
        )
    recording, tr = read_recording(files[0].path, files[0].metadata), scan.repetition_time
    rating = recording.per_volume(recording.rating(options.continuous), scan.times, tr)

    start, stop = run_span(scan.times, tr)
    duration, notes = stop - start, []
    covered = max(min(recording.end_time, stop) - max(recording.start_time, start), 0)
    spans = (
        f"it lasts from {recording.start_time:g} to {recording.end_time:g} s, and the run from "
        f"{start:g} to {stop:g} s"
    )
    check = "Check SamplingFrequency and StartTime in its sidecar"
    if covered < options.min_rated * duration - tr:
        raise InputError(
            f"{recording.path} is shorter than the run: {spans}. {check}, and that the file is "
            "complete. If only part of the run was rated, set [signatures] min_rated to "
            f"{np.floor(100 * covered / duration) / 100:g}."
        )
    if covered < duration - tr:
        notes.append(f"{recording.path.name} is shorter than the run: {spans}. The rest is n/a.")
    if recording.end_time - recording.start_time > 1.5 * stop:
        notes.append(f"{recording.path.name} is much longer than the run: {spans}. {check}.")
    known = rating[np.isfinite(rating)]
    if not len(known) or not np.ptp(known):
        state = "never changes" if len(known) else "is missing throughout"
        return None, [
            *notes,
            f"{options.continuous!r} in {recording.path.name} {state}, so it is not tracked.",
        ]
    table = {"time": scan.times, "rating": rating, "rating_hrf": convolved(rating, tr)}
    return pd.DataFrame(table), notes


def segments(
    rating: pd.DataFrame, shift: float, repetition_time: float, events: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A run cut into stretches, as trials whose rating is the mean over each.

    A stretch lasts 10 s, or as long as connectivity needs. It has no rating unless half of it does.
    Where the `events` name clips, stretches begin afresh with each and take its `stimulus`, so that
    clips can be held out in whatever order they came. The rest of such a run has no stretches.
    """
    length = max(SEGMENT_SECONDS, MIN_WINDOW_VOLUMES * repetition_time)
    times = rating["time"].to_numpy(float)
    clips = None if events is None else named_clips(events, times)
    if clips is None or clips.empty:
        clips = pd.DataFrame({"stimulus": [None], "onset": min(times[0], 0), "stop": np.inf})
    spans = pd.IntervalIndex.from_arrays(clips["onset"], clips["stop"], closed="left")
    clip = spans.get_indexer(pd.Index(times))
    rating, clips = rating[clip >= 0], clips.iloc[clip[clip >= 0]]
    starts, stops = clips[["onset", "stop"]].to_numpy(float).T
    onsets = starts + (rating["time"].to_numpy(float) - starts) // length * length
    table = pd.DataFrame(
        {
            "onset": onsets,
            "duration": np.minimum(length, stops - onsets),
            "stimulus": clips["stimulus"].to_numpy(),
            "selected": 1,
        }
    ).drop_duplicates("onset")
    by_segment = rating.groupby(onsets)["rating"]
    means = by_segment.mean().where(by_segment.count() >= length / repetition_time / 2)
    table = table.assign(rating=means.to_numpy()).dropna(subset="rating")
    return located(table, shift, times, repetition_time)
