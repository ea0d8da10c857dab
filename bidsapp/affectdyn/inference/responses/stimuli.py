"""What each run's participant was shown: the events and ratings that the settings name.

Nothing else of an events file is kept, so no other column's values can reach any output.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.errors import InputError
from affectdyn.inputs.events import (
    TRIAL_TYPE,
    Events,
    crossed_conditions,
    is_among,
    read_events,
    select_trials,
)
from affectdyn.inputs.recordings import column_names, read_recording
from affectdyn.inputs.runs import Companion
from affectdyn.inputs.tables import matching, one_spelling
from affectdyn.settings import ResponseSettings

ALL_EVENTS = "events"
"""The condition of every event in a file that has no `trial_type`."""
NO_EVENT = "no event"
"""Stands for the volumes that no event reaches. A user's condition of this name gets brackets."""


@dataclass(frozen=True)
class StimulusFiles:
    """A run's files in the raw dataset.

    Attributes
    ----------
    shared : the names of those that lie at the dataset's root, and so are everyone's
    fault : what is wrong with the sidecars of its recordings, if anything
    """

    events: Path | None = None
    recordings: tuple[Companion, ...] = ()
    shared: tuple[str, ...] = ()
    fault: str | None = None


class Rater(NamedTuple):
    """A recording's column: `values` (samples,) hold between `edges` (samples + 1,) seconds."""

    values: NDArray
    edges: NDArray


@dataclass(eq=False)
class Stimulus:
    """What one run's participant was shown.

    Attributes
    ----------
    events : `onset`, `duration` and `condition`, which is NaN for an event that was not selected
    ratings : by name, the raters who gave each
    shared : see `StimulusFiles`
    notes : what could not be used, and why
    """

    events: pd.DataFrame | None = None
    ratings: dict[str, list[Rater]] = field(default_factory=dict)
    shared: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


def read_stimuli(
    files: Mapping[str, StimulusFiles], options: ResponseSettings
) -> dict[str, Stimulus]:
    """Read one task's events and ratings, by scan. A faulty file costs only its own runs."""
    stimuli = {scan: Stimulus(shared=own.shared) for scan, own in files.items()}
    _add_events(stimuli, files, options)
    if options.continuous:
        _add_ratings(stimuli, files, options.continuous)
    return stimuli


def _add_events(
    stimuli: Mapping[str, Stimulus], files: Mapping[str, StimulusFiles], options: ResponseSettings
) -> None:
    tables: dict[Path, pd.DataFrame] = {}
    notes: dict[Path, str] = {}
    unseen = [(column, level) for column, levels in options.trials.items() for level in levels]
    for path in dict.fromkeys(own.events for own in files.values() if own.events):
        try:
            events = read_events(path)
            tables[path] = _timed_conditions(events, options)
        except InputError as error:
            notes[path] = f"An events file was not used for responses. {error}"
            continue
        if len(tables[path]) < len(events):
            notes[path] = f"Responses leave out the rows of {path.name} that have no onset."
        unseen = [
            (column, level)
            for column, level in unseen
            if not is_among(events.text(column), [level]).any()
        ]

    unmatched = []
    if tables:
        conditions = pd.concat([table["condition"] for table in tables.values()]).dropna()
        spelled = one_spelling(conditions).replace(NO_EVENT, f"[{NO_EVENT}]")
        # The names of measures have underscores for spaces, and could not tell the two apart.
        joined = spelled.astype(str).str.split().str.join("_")
        spelled = spelled.groupby(joined.to_numpy()).transform("first")
        usual = dict(zip(conditions, spelled, strict=True))
        for table in tables.values():
            table["condition"] = table["condition"].map(usual).astype(object)
        # A trial with a row for each of its attributes is still one event.
        tables = {path: table.drop_duplicates() for path, table in tables.items()}
        unmatched = [
            f"No event of this task has the {column} {level!r}, which [responses] trials names."
            for column, level in unseen
        ]
    for scan, own in files.items():
        if own.events:
            stimuli[scan].events = tables.get(own.events)
            stimuli[scan].notes += filter(None, [*unmatched, notes.get(own.events)])


def _add_ratings(
    stimuli: Mapping[str, Stimulus], files: Mapping[str, StimulusFiles], patterns: Sequence[str]
) -> None:
    already_read: dict[tuple[Path, str], dict[str, list[Rater]]] = {}
    for scan, own in files.items():
        ratings: dict[str, list[Rater]] = defaultdict(list)
        try:
            if own.fault:
                raise InputError(own.fault)
            for recording in own.recordings:
                key = recording.path, repr(recording.metadata)
                if key not in already_read:
                    already_read[key] = _raters(recording, patterns)
                for name, raters in already_read[key].items():
                    ratings[name] += raters
            stimuli[scan].ratings = dict(ratings)
        except InputError as error:
            stimuli[scan].notes.append(f"A run's ratings were not used for responses. {error}")


def rating_name(pattern: str) -> str:
    """The name of a rating in the results: `arousal` for the raters `arousal_*`."""
    return pattern.strip("*?_- ") or "rating"


def _timed_conditions(events: Events, options: ResponseSettings) -> pd.DataFrame:
    for column in (*options.condition, *options.trials):
        events.text(column)  # Raises, with the nearest name, if the file lacks it.
    if options.condition or events.find(TRIAL_TYPE):
        conditions = crossed_conditions(events, options.condition)
    else:
        conditions = pd.Series(ALL_EVENTS, events.cells.index, dtype=object)
    if not options.condition and conditions.isna().all():
        conditions = conditions.fillna(ALL_EVENTS)
    table = pd.DataFrame({"onset": events.numbers("onset"), "duration": 0.0})
    if events.find("duration"):
        table["duration"] = events.numbers("duration").fillna(0)
        negative = events.text("duration")[table["duration"] < 0]
        if len(negative):
            raise events.fault(negative, "is negative. Put 0 or n/a there if it is not known")
    table["condition"] = conditions.where(select_trials(events, options.trials))
    return table.dropna(subset="onset").reset_index(drop=True)


def _raters(file: Companion, patterns: Sequence[str]) -> dict[str, list[Rater]]:
    columns = column_names(file.path, file.metadata)
    wanted = {rating_name(pattern): matching(pattern, columns) for pattern in patterns}
    if not any(wanted.values()):
        return {}
    recording = read_recording(file.path, file.metadata)
    edges = np.append(recording.times, recording.end_time)
    return {
        name: [Rater(recording.rating(at), edges) for at, one in enumerate(columns) if one in found]
        for name, found in wanted.items()
        if found
    }
