"""What is known of each participant: participants.tsv, the sessions tables and phenotype/."""

import copy
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

import pandas as pd

from affectdyn.errors import InputError, listing, suggestion
from affectdyn.inputs.index import subjects_in
from affectdyn.inputs.phenotype_cells import cell_fault, column_rows
from affectdyn.inputs.phenotype_tables import (
    PARTICIPANT,
    SESSION,
    PhenotypeTable,
    UnreadableTable,
    has_column,
    phenotype_files,
    plain_label,
    read_phenotype_table,
)
from affectdyn.inputs.tables import folded, matching
from affectdyn.settings import GroupSettings

Sessions = Mapping[str, set[str]]
"""For each participant, the sessions that are being analysed."""


class Phenotype:
    """Columns by name, or as `table.column` where several tables have the name."""

    def __init__(self, bids_dir: Path, subjects: list[str], settings: GroupSettings) -> None:
        self._root, self._settings = bids_dir, settings
        known = {*subjects, *subjects_in(bids_dir)}
        self.files = phenotype_files(bids_dir, subjects)
        tables = [read_phenotype_table(file, known) for file in self.files]
        self._tables = [table for table in tables if isinstance(table, PhenotypeTable)]
        self._unreadable = [table for table in tables if isinstance(table, UnreadableTable)]

    def only(self, names: Iterable[str]) -> Self:
        """A copy that holds the cells of these columns alone, and so is safe to write to disk.

        It keeps the ids and the headers, and gives the same answers and errors for these columns.

        Parameters
        ----------
        names : column names, `table.column`, or patterns such as `anx_*`, as the settings give
            them. A questionnaire's `!column` names its column too.
        """
        wanted = [self._split(name.removeprefix("!")) for name in names]
        reduced = copy.copy(self)
        reduced._tables = []
        for source in self._tables:
            held = {
                column
                for table_name, pattern in wanted
                if table_name in (None, source.name)
                for column in matching(pattern, source.header)
            }
            cells = source.table.cells.loc[:, source.table.cells.columns.isin(held)].copy()
            reduced._tables.append(replace(source, table=replace(source.table, cells=cells)))
        return reduced

    def digest(self) -> str:
        """A hash of the values held, and of whom they describe. The files' layout has no part."""
        values = {
            (source.name, folded(column), subject, session, cell)
            for source in self._tables
            for column, cells in source.table.cells.items()
            for (subject, session), cell in zip(source.rows.to_numpy(), cells, strict=True)
            if pd.notna(subject) and pd.notna(cell)
        }
        return hashlib.sha256(json.dumps(sorted(values)).encode()).hexdigest()

    def listed(self) -> list[str]:
        """Everyone in participants.tsv."""
        tables = [source for source in self._tables if source.name == "participants"]
        return [label for source in tables for label in source.rows["subject"].dropna()]

    def names(self) -> list[str]:
        """Every column that a setting can name."""
        ids = {*PARTICIPANT, *SESSION}
        columns = (name for source in self._tables for name in source.header)
        return list(dict.fromkeys(name for name in columns if name and folded(name) not in ids))

    def has(self, name: str) -> bool:
        """Whether any table has this column, or this `table.column`."""
        table_name, column = self._split(name)
        tables: list[PhenotypeTable | UnreadableTable] = [*self._tables, *self._unreadable]
        headers = (table.header or () for table in tables if table_name in (None, table.name))
        return any(has_column(header, column) for header in headers)

    def matching(self, pattern: str) -> list[str]:
        """The columns that a name or a pattern such as `anx_*` stands for."""
        for table in self._unreadable:
            if matching(pattern, table.header or ()):
                raise InputError(table.problem)
        return matching(pattern, self.names())

    def by_session(self, name: str, sessions: Sessions, *, as_text: bool = False) -> pd.Series:
        """The value of each analysed session: floats for a column of numbers, else text.

        Parameters
        ----------
        name : a column, or `table.column`.
        sessions : for each participant, the labels of the analysed sessions, if they have any.
        as_text : keep numbers as they are written, as labels.

        Returns
        -------
        A series indexed by (subject, session), NaN where missing. The session is "" for people
        without sessions. A value that is given for the participant is repeated for each session.
        """
        return self._cells(name, sessions, as_text)["value"].rename(name)

    def column(self, name: str, sessions: Sessions, *, as_text: bool = False) -> pd.Series:
        """One value a participant: floats for a column of numbers, else text. NaN where missing.

        A number that is given for each session is averaged over the sessions being analysed. Text
        must be the same in all of them. The parameters are those of `by_session`.
        """
        cells = self._cells(name, sessions, as_text).dropna(subset="value")
        by_subject = cells["value"].groupby("subject")
        values, changes = by_subject.first(), by_subject.nunique() > 1
        if values.dtype == float:
            values = values.mask(changes, by_subject.mean())
        elif changes.any():
            subject = changes.idxmax()
            raise cell_fault(
                cells.loc[subject].drop_duplicates("value").iloc[-1],
                f"is not what sub-{subject} has in another session. Groups are compared between "
                "participants: choose one with --session-label",
            )
        return values.reindex(list(sessions)).rename(name).rename_axis(None)

    def _split(self, name: str) -> tuple[str | None, str]:
        """The table that a name specifies, if any, and the column."""
        table_name, _, column = name.partition(".")
        tables = [table.name for table in self._tables] + [table.name for table in self._unreadable]
        return (table_name, column) if column and table_name in tables else (None, name)

    def _cells(self, name: str, sessions: Sessions, as_text: bool) -> pd.DataFrame:
        """For each analysed (subject, session), its value and the cell that this came from."""
        table_name, column = self._split(name)
        unreadable = [table for table in self._unreadable if table_name in (None, table.name)]
        for table in unreadable:
            if has_column(table.header or (), column):
                raise InputError(table.problem)
        unsearched = [table.problem for table in unreadable if table.header is None]
        sources = defaultdict(list)
        for source in self._tables:
            if table_name in (None, source.name) and has_column(source.header, column):
                if not source.table.find(column):
                    raise InputError(f"The column {name!r} is not one that the settings name.")
                sources[source.name].append(source)
        if not sources:
            raise InputError(
                f"No column {name!r} is in participants.tsv, the sessions tables or phenotype/ of "
                f"{self._root}. {suggestion(name, self.names())}"
                + "".join(f" Not searched: {table.problem}" for table in unreadable[:3])
            )

        rows = [
            column_rows(same_name, column, self._settings, as_text=as_text)
            for same_name in sources.values()
        ]
        cells, *others = (_match_sessions(own, sessions) for own in rows)
        qualified = f"{next(iter(sources))}.{column}"
        for other in others:
            in_both = cells["value"].notna() & other["value"].notna()
            if (cells["value"] != other["value"])[in_both].any():
                raise InputError(
                    f"The column {name!r} has different values in {listing(sources)}. "
                    f"Name its table too, as in {qualified!r}."
                )
            cells = cells.where(cells["value"].notna(), other, axis=0)

        lacking = cells.index[cells["value"].isna()].unique("subject")
        if unsearched and len(lacking):
            advice = f" If it does not hold them, name the column as {qualified!r}."
            raise InputError(
                f"{name!r} lacks values for {listing('sub-' + lacking, 3)}, which may be in a "
                f"table that cannot be read. {unsearched[0]}{'' if table_name else advice}"
            )
        if cells["value"].isna().all():
            scans = [f"sub-{who} ses-{ses}" if ses else f"sub-{who}" for who, ses in cells.index]
            raise InputError(
                f"The column {name!r} of {listing(sources)} has no value for any participant being "
                f"analysed. Check that the ids match {listing(scans, 3)}."
            )
        return cells


def _match_sessions(rows: pd.DataFrame, sessions: Sessions) -> pd.DataFrame:
    """The row that describes each analysed (subject, session), or NaNs where none does."""
    rows = rows.drop_duplicates(["subject", "session", "value"]).reset_index(drop=True)
    visits: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (subject, visit) in enumerate(zip(rows["subject"], rows["session"], strict=True)):
        visits[subject][visit].append(row)

    chosen, strays = {}, []
    for subject, labels in sessions.items():
        own = visits[subject]
        scanned = {label: plain_label(label, "ses") for label in sorted(labels) or [""]}
        has_session_values = any(visit in own for visit in scanned.values())
        for label, visit in scanned.items():
            found = own.get(visit if has_session_values else "", [])
            if len(found) > 1:
                complaint = f"contradicts another row for sub-{subject}. Keep one of them"
                raise cell_fault(rows.loc[found[-1]], complaint)
            if not found and not label:
                found = [row for visit_rows in own.values() for row in visit_rows]
                _require_one_value(rows, found)
            chosen[subject, label] = found[0] if found else -1
        used = [chosen[subject, label] for label in scanned]
        if has_session_values and -1 in used:
            unscanned = own.keys() - {"", *scanned.values()}
            strays += [own[visit][0] for visit in sorted(unscanned)]
    index = pd.MultiIndex.from_tuples(list(chosen), names=["subject", "session"])
    cells = rows.drop(columns=["subject", "session"]).reindex(chosen.values()).set_axis(index)
    _require_no_mislabelled_visit(rows.loc[strays], cells["value"])
    return cells


def _require_no_mislabelled_visit(strays: pd.DataFrame, values: pd.Series) -> None:
    """Refuse where a column would seem never to change only because its visits match no scan.

    `strays` are such rows of people who also have a scan without a row. It takes half the people.
    """
    matched = values.groupby("subject")
    if strays.empty or (matched.nunique() > 1).any():
        return
    strays = strays.dropna(subset="value")
    other = strays[strays["value"].to_numpy() != matched.first()[strays["subject"]].to_numpy()]
    if 2 * other["subject"].nunique() >= matched.ngroups:
        row = other.iloc[0]
        scanned = listing(f"ses-{label}" for label in values[row["subject"]].index)
        raise cell_fault(
            row,
            f"is of a visit that matches none of sub-{row['subject']}'s scans ({scanned}), and one "
            "of those has no row. Label the visits as the scans are, or give each scan a row",
        )


def _require_one_value(rows: pd.DataFrame, found: list[int]) -> None:
    """Refuse to choose between the visits of someone whose scans name no session."""
    if len(found) > 1 and rows.loc[found, "value"].nunique() > 1:
        last = rows.loc[found].drop_duplicates("value").iloc[-1]
        raise cell_fault(
            last,
            f"is not what sub-{last['subject']} has at another visit, and their scans name no "
            "session. Keep only the rows of the visit that was scanned, or give each visit a "
            "column of its own",
        )
