"""A run's events: reading them, selecting trials, and naming conditions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from affectdyn.errors import listing
from affectdyn.inputs.tables import Table, as_numbers, level_key, read_table, without_zero_decimals

TRIAL_TYPE = "trial_type"
STIMULUS_COLUMNS = ("stim_file", "stimulus")
"""The columns in which events usually name their stimuli."""


@dataclass(frozen=True)
class Events(Table):
    """A run's events. `notes` tell, for the reports, of rows that were passed over."""

    notes: tuple[str, ...] = ()


def read_events(path: Path) -> Events:
    """The events in order of onset, without placeholders. Equal onsets keep the file's order.

    Onsets are seconds from the start of the scan, and are never shifted for dummy scans. A row
    without an onset stays after the row above it.
    """
    table, notes = read_table(path, expecting=["onset"]), []
    placeholders = _placeholders(table)
    if placeholders.any():
        lines = listing(map(str, table.cells.index[placeholders]))
        notes.append(
            f"A placeholder, which is empty or has onset 0 and duration 0, was passed over on "
            f"line {lines} of the events file."
        )
        table = table.select(~placeholders.to_numpy())
    order = table.numbers("onset").ffill().bfill().sort_values(kind="stable").index
    return Events(path, table.cells.loc[order], table.separator, tuple(notes))


def _placeholders(table: Table) -> pd.Series:
    """The rows that stand for no event.

    FSL needs a row of zeros for a condition that never occurred, and converters carry it over. A
    real event may begin at 0 and last no time too, but then so do others of its kind, or all.
    """
    empty = table.cells.isna().all(axis=1)
    if not table.find("duration"):
        return empty
    durations = as_numbers(table.text("duration"))
    zeros = (table.numbers("onset") == 0) & (durations == 0)
    if not zeros.any():
        return empty
    others = ~zeros & ~empty
    if others.any() and not (durations[others] > 0).any():
        return empty
    kinds = pd.Series("", table.cells.index)
    if table.find(TRIAL_TYPE):
        kinds = level_keys(table.text(TRIAL_TYPE)).fillna("")
    instantaneous = kinds[others & (durations == 0)]
    return empty | (zeros & ~kinds.isin(instantaneous))


def level_keys(cells: pd.Series) -> pd.Series:
    """Each cell's `level_key`, or NaN where it is missing."""
    levels = cells.tolist()
    keys = {level: level_key(level) for level in set(levels) if not pd.isna(level)}
    return pd.Series([keys.get(level, np.nan) for level in levels], cells.index, object, cells.name)


def durations_seem_milliseconds(onsets: pd.Series, durations: pd.Series) -> bool:
    """Whether durations are whole numbers, mostly of 50 or more, that outlast five more events."""
    starts = np.unique(onsets.dropna())
    outlasted = starts.searchsorted(onsets + durations.fillna(0)) - starts.searchsorted(
        onsets, "right"
    )
    whole = (durations.dropna() % 1 == 0).all()
    return bool(whole and ((durations >= 50) & (outlasted >= 5)).mean() > 0.5)


def stimulus_keys(cells: pd.Series) -> pd.Series:
    """Each cell's `level_key`, without any folder or file extension.

    One clip is often listed under several paths, as when a study moves to another computer.
    """
    return level_keys(cells.map(_without_folder_or_extension, na_action="ignore"))


def _without_folder_or_extension(name: str) -> str:
    file = re.fullmatch(r"(?:.*[/\\])?(.+)\.[a-z][a-z0-9]{1,3}", name.strip(), re.IGNORECASE)
    return file[1] if file else name


def is_among(cells: pd.Series, levels: Iterable[str]) -> pd.Series:
    """Whether each cell is one of these levels, however either is spelled."""
    return level_keys(cells).isin([level_key(level) for level in levels])


def select_trials(events: Table, trials: Mapping[str, Sequence[str]]) -> pd.Series:
    """The rows that have one of the wanted levels in every named column.

    Parameters
    ----------
    trials : the wanted levels, by column, as in `trials = { trial_type = ["heat"] }`. An empty
        mapping selects every row, and a column that the events lack selects none.

    Returns
    -------
    Booleans (events,), indexed as `events.cells` is.
    """
    rows = pd.Series(all(map(events.find, trials)), events.cells.index)
    for column, levels in trials.items():
        if events.find(column):
            rows &= is_among(events.text(column), levels)
    return rows


def crossed_conditions(events: Table, columns: Sequence[str]) -> pd.Series:
    """Each event's condition: its levels in these columns joined by underscores, as `bad_high`.

    Parameters
    ----------
    columns : one column or several. With none, the condition is the `trial_type`.

    Returns
    -------
    Text (events,), indexed as `events.cells` is. It is NaN where any of the levels is missing, and
    throughout if the events lack one of the columns.
    """
    columns = columns or [TRIAL_TYPE]
    if not all(map(events.find, columns)):
        return pd.Series(index=events.cells.index, dtype=object)
    if len(columns) == 1:
        return events.levels(columns[0])
    levels = pd.concat([events.levels(column) for column in columns], axis=1).dropna()
    combinations = [tuple(map(without_zero_decimals, row)) for row in levels.to_numpy()]
    names = pd.Series(["_".join(parts) for parts in combinations], levels.index, dtype=object)
    first_meaning: dict[str, tuple[str, ...]] = {}
    for line, name, parts in zip(levels.index, names, combinations, strict=True):
        if first_meaning.setdefault(name, parts) != parts:
            raise events.fault(
                events.text(columns[0]).loc[[line]],
                f"gives the condition {name!r}, and so do other levels of {listing(columns)}. "
                "Rename one of them",
            )
    return names.reindex(events.cells.index)
