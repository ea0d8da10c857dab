"""A run's events."""

from pathlib import Path

from affectdyn.inputs.tables import Table, read_table


def read_events(path: Path) -> Table:
    """The events in order of onset; rows with equal onsets keep the file's order.

    Onsets are seconds from the start of the scan, and are never shifted for dummy scans. A row
    without an onset stays after the row above it.
    """
    table = read_table(path, expecting=["onset"])
    order = table.numbers("onset").ffill().bfill().sort_values(kind="stable").index
    return Table(path, table.cells.loc[order], table.separator)
