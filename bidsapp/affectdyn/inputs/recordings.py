"""BIDS continuous recordings (``_physio.tsv.gz`` and ``_stim.tsv.gz``), and their volume means."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.errors import InputError, listing, suggestion
from affectdyn.inputs.codes import plain_codes

MISSING = ("", "n/a", "N/A", "na", "NA", "nan", "NaN", "NAN", "#N/A", "null", "NULL")
LOWEST_FREQUENCY, HIGHEST_FREQUENCY = 1e-3, 1e6


@dataclass(frozen=True, eq=False)
class Recording:
    """Evenly spaced samples. Sample j is at `start_time + j / sampling_frequency` seconds.

    Time 0 is the start of the run's first acquired volume. Names in `columns` may repeat.
    """

    path: Path
    columns: tuple[str, ...]
    units: tuple[str | None, ...]
    sampling_frequency: float
    start_time: float
    table: pd.DataFrame

    @property
    def times(self) -> NDArray:
        return self.start_time + np.arange(len(self.table)) / self.sampling_frequency

    @property
    def end_time(self) -> float:
        """When the last sample's period ends."""
        return self.start_time + len(self.table) / self.sampling_frequency

    def positions(self, name: str) -> list[int]:
        """The columns of that name, exactly or else whatever their letter case and spaces."""
        return column_positions(self.columns, name)

    def column(self, key: str | int) -> NDArray:
        """One column, by name or position, as floats with NaN where a sample is missing."""
        position = key if isinstance(key, int) else self._only(key)
        cells = self.table[position]
        values = pd.to_numeric(
            cells.astype(str) if cells.dtype == object else cells, errors="coerce"
        )
        unread = cells[values.isna() & cells.notna()].astype(str).str.strip()
        unread = unread[~unread.isin(MISSING)]
        if len(unread):
            raise InputError(
                f"{self.path}: sample {unread.index[0] + 1} of column {self.columns[position]!r} "
                f"is {unread.iloc[0][:40]!r}. Write numbers with a decimal point, n/a for a "
                "missing sample, and no header row."
            )
        numbers = values.to_numpy(dtype=float)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def rating(self, key: str | int) -> NDArray:
        """As `column`, for a rating, in which a plain code for a missing value is refused."""
        values = self.column(key)
        series = pd.Series(values)
        codes = plain_codes(series) if series.nunique() > 1 else []
        if codes:
            name = self.columns[key] if isinstance(key, int) else key
            raise InputError(
                f"{self.path}: sample {np.argmax(values == codes[0]) + 1} of column {name!r} is "
                f"{codes[0]:g}, which looks like a code for a missing rating. Write n/a there."
            )
        return values

    def per_volume(
        self, values: NDArray, volume_times: NDArray, repetition_time: float, *, least: float = 0.5
    ) -> NDArray:
        """The mean of `values`, one per sample, over the TR centred on each of `volume_times`.

        A sample holds until the next, so any rate works, even one slower than the scanner's.
        A volume is NaN where under `least` of its TR is recorded and not missing.
        """
        edges = self.start_time + np.arange(len(values) + 1) / self.sampling_frequency
        return volume_means(values, edges, volume_times, repetition_time, least=least)

    def check_covers(self, start: float, stop: float, *, slack: float) -> None:
        """Refuse a recording that misses over `slack` seconds at either end of a stretch."""
        if self.start_time > start + slack or self.end_time < stop - slack:
            raise InputError(
                f"{self.path} does not cover the run: it lasts from {self.start_time:.1f} to "
                f"{self.end_time:.1f} s, and the run from {start:.1f} to {stop:.1f} s. Check "
                "SamplingFrequency and StartTime in its sidecar (StartTime is negative when the "
                "recording began before the scan), and that the file is complete."
            )

    def _only(self, name: str) -> int:
        found = self.positions(name)
        if not found:
            raise InputError(
                f"{self.path} has no column {name!r}. {suggestion(name, self.columns)}"
            )
        if len(found) > 1:
            raise InputError(
                f"{self.path} has {len(found)} columns named {name!r}. Give them different names "
                "under Columns in its sidecar."
            )
        return found[0]


def column_positions(columns: tuple[str, ...], name: str) -> list[int]:
    """Where a name stands among columns: exactly, or else whatever its letter case and spaces."""
    exact = [i for i, column in enumerate(columns) if column == name]
    return exact or [i for i, column in enumerate(columns) if _folded(column) == _folded(name)]


def volume_means(
    values: NDArray,
    edges: NDArray,
    volume_times: NDArray,
    repetition_time: float,
    *,
    least: float = 0.5,
) -> NDArray:
    """Time averages of a step function over the TR centred on each volume.

    Parameters
    ----------
    values : (steps,), NaN where unknown
    edges : (steps + 1,) increasing times between which each value holds
    least : a volume is NaN where the function is known for under this share of its TR
    """
    known = np.isfinite(values)
    if not known.any():
        return np.full(len(volume_times), np.nan)
    level = np.median(values[known])  # Taken out, so that a constant stays exactly constant.
    durations = np.diff(edges) * known

    def within_each_tr(amounts: NDArray) -> NDArray:
        running = np.concatenate([[0.0], np.cumsum(amounts)])
        half = repetition_time / 2
        return np.interp(volume_times + half, edges, running) - np.interp(
            volume_times - half, edges, running
        )

    seconds = within_each_tr(durations)
    totals = within_each_tr(durations * np.where(known, values - level, 0.0))
    enough = seconds >= max(least - 1e-6, 1e-6) * repetition_time
    return np.where(enough, level + totals / np.where(enough, seconds, 1.0), np.nan)


def column_names(path: Path, metadata: Mapping[str, Any]) -> tuple[str, ...]:
    """The columns that the sidecar names, without reading the recording."""
    columns = metadata.get("Columns")
    if not (isinstance(columns, list | tuple) and columns):
        raise InputError(
            f'{path} needs a JSON sidecar that lists its columns, as "Columns": ["a", "b"].'
        )
    return tuple(str(column) for column in columns)


def read_recording(path: Path, metadata: Mapping[str, Any]) -> Recording:
    """Read a headerless recording with tabs or spaces between its columns, given its sidecar.

    Raises
    ------
    InputError
        If the sidecar is incomplete, or the file is damaged or disagrees with it.
    """
    columns = column_names(path, metadata)
    frequency = _number(path, metadata, "SamplingFrequency", "Hz")
    if not LOWEST_FREQUENCY <= frequency <= HIGHEST_FREQUENCY:
        raise InputError(
            f"{path}: SamplingFrequency in its sidecar is {frequency:g}. It must be above 0 Hz, "
            f"from {LOWEST_FREQUENCY:g} to {HIGHEST_FREQUENCY:,.0f}."
        )
    start = _number(path, metadata, "StartTime", "seconds from the first volume")
    table = _read_table(path, columns)
    return Recording(path, columns, _units(metadata, columns), frequency, start, table)


def _number(path: Path, metadata: Mapping[str, Any], key: str, unit: str) -> float:
    try:
        value = float(str(metadata[key]))
    except (KeyError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        found = f"is {metadata[key]!r}" if key in metadata else "is missing"
        raise InputError(f"{path}: {key} {found} in its sidecar. Give it as a number, in {unit}.")
    return value


def _units(metadata: Mapping[str, Any], columns: tuple[str, ...]) -> tuple[str | None, ...]:
    """Units under each column's name, or as the one list that older datasets have."""
    listed = metadata.get("Units")
    if not (isinstance(listed, list) and len(listed) == len(columns)):
        listed = [None] * len(columns)
    described = [metadata.get(column) for column in columns]
    units = [
        entry.get("Units", fallback) if isinstance(entry, Mapping) else fallback
        for entry, fallback in zip(described, listed, strict=True)
    ]
    return tuple(None if unit is None else str(unit) for unit in units)


def _read_table(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    options: dict[str, Any] = {
        "sep": "\t",
        "header": None,
        "encoding": "utf-8-sig",
        "keep_default_na": False,
        "low_memory": False,
    }
    try:
        first = pd.read_csv(path, nrows=1, dtype=str, **options).iloc[0].tolist()
        spaced = len(first) == 1 and len(first[0].split()) == len(columns) > 1
        if spaced:
            options["sep"], first = r"\s+", first[0].split()
        has_header = [_folded(cell) for cell in first] == [_folded(name) for name in columns]
        # With one column an empty line is a missing sample, and skipping it would shift the rest.
        table = pd.read_csv(
            path,
            skiprows=int(has_header),
            names=range(len(first)) if len(columns) == 1 else None,
            na_values=[word for word in MISSING if word or not spaced],
            skip_blank_lines=len(columns) > 1,
            **options,
        )
    except pd.errors.EmptyDataError:
        raise InputError(f"{path} is empty.") from None
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path} has rows with different numbers of columns: {cause}.") from None
    except (OSError, EOFError, UnicodeError, OverflowError, zlib.error) as error:
        raise InputError(
            f"{path} cannot be read as gzipped UTF-8 text ({error}). Fetch or export it again."
        ) from None

    if spaced and (table.iloc[:, -1] == "").any():
        raise InputError(
            f"{path} has spaces between its columns, and rows with too few values. Export it with "
            "tabs, and n/a for a missing sample."
        )
    if table.shape[1] > len(columns) and table.iloc[:, len(columns) :].isna().all(axis=None):
        table = table.iloc[:, : len(columns)]  # Each row ends in a tab.
    if table.shape[1] != len(columns):
        raise InputError(
            f"{path} has {table.shape[1]} tab-separated column(s), but its sidecar names "
            f"{len(columns)} ({listing(columns)}). Correct Columns, or export the file with tabs."
        )
    if table.empty:
        raise InputError(f"{path} is empty.")
    return table


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
