"""What is known of each participant: participants.tsv, sessions tables and phenotype/*.tsv."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from affectdyn.errors import InputError, listing, suggestion
from affectdyn.inputs.codes import likely_codes, plain_codes
from affectdyn.inputs.index import subjects_in
from affectdyn.inputs.tables import Table, as_numbers, folded, matching, one_spelling, read_table
from affectdyn.settings import GroupSettings

PARTICIPANT = ("participant_id", "subject_id", "participant", "subject")
SESSION = ("session_id", "session")

Sessions = Mapping[str, set[str]]
"""For each participant, the sessions that are being analysed."""


class Phenotype:
    """Columns by name, or as `table.column` where several tables have the name."""

    def __init__(self, bids_dir: Path, subjects: list[str], settings: GroupSettings) -> None:
        self._root, self._settings = bids_dir, settings
        self._known = {*subjects, *subjects_in(bids_dir)}
        candidates = [bids_dir / "participants.tsv", bids_dir / "sessions.tsv"]
        candidates += sorted(bids_dir.glob("phenotype/*.tsv"))
        candidates += [bids_dir / f"sub-{label}/sub-{label}_sessions.tsv" for label in subjects]
        self.files = [file for file in candidates if file.is_file() or file.is_symlink()]
        self._tables: dict[str, list[tuple[Table, pd.DataFrame]]] = defaultdict(list)
        self._unreadable: list[str] = []
        for file in self.files:
            kind = "sessions" if file.name.startswith("sub-") else file.stem
            try:
                table = self._read(file)
                self._tables[kind].append(table)
            except InputError as error:
                self._unreadable.append(str(error))

    def _read(self, file: Path) -> tuple[Table, pd.DataFrame]:
        """A table, and the participant and session of each of its rows."""
        if file.name.startswith("sub-"):
            table = read_table(file, expecting=SESSION)
            subjects = pd.Series(file.parent.name[4:], table.cells.index, dtype=object)
        else:
            table = read_table(file, expecting=PARTICIPANT)
            ids = table.text(table.find(*PARTICIPANT) or "")
            by_plain = defaultdict(list)
            for label in sorted(self._known):
                by_plain[_plain(label, "sub")].append(label)
            subjects = ids.copy()
            for line, given in ids.dropna().items():
                bare = _bare(given, "sub")
                matches = [bare] if bare in self._known else by_plain[_plain(bare, "sub")] or [bare]
                if len(matches) > 1:
                    raise table.fault(
                        ids.loc[[line]], f"may be any of {listing(matches)}. Write it in full"
                    )
                subjects[line] = matches[0]
        sessions = table.text(column) if (column := table.find(*SESSION)) else None
        return table, pd.DataFrame({"subject": subjects, "session": sessions}, table.cells.index)

    def listed(self) -> list[str]:
        """Everyone in participants.tsv."""
        tables = self._tables.get("participants", [])
        return [label for _, rows in tables for label in rows["subject"].dropna()]

    def names(self) -> list[str]:
        """Every column that a setting can name."""
        keys = {*PARTICIPANT, *SESSION}
        tables = (table for kind in self._tables.values() for table, _ in kind)
        columns = (name for table in tables for name in table.columns if folded(name) not in keys)
        return list(dict.fromkeys(filter(None, columns)))

    def matching(self, pattern: str) -> list[str]:
        """The columns that a name or a pattern such as `anx_*` stands for."""
        return matching(pattern, self.names())

    def column(self, name: str, sessions: Sessions, *, as_text: bool = False) -> pd.Series:
        """One value a participant: floats for a column of numbers, else text. NaN where missing.

        A number that is given for each session is averaged over the sessions being analysed.
        """
        kind, _, bare = name.partition(".")
        places = (
            [(kind, bare)] if kind in self._tables and bare else [(k, name) for k in self._tables]
        )
        as_text = as_text or folded(name) in map(folded, self._settings.categorical)
        found = {
            kind: self._gather(holders, column, sessions, as_text)
            for kind, column in places
            if (holders := [one for one in self._tables[kind] if one[0].find(column)])
        }
        unreadable = "".join(f" Not searched: {problem}" for problem in self._unreadable[:3])
        if not found:
            raise InputError(
                f"No column {name!r} is in participants.tsv, the sessions tables or phenotype/ of "
                f"{self._root}. {suggestion(name, self.names())}{unreadable}"
            )
        if "sessions" in found and any("_sessions.tsv" in fault for fault in self._unreadable):
            raise InputError(next(fault for fault in self._unreadable if "_sessions.tsv" in fault))
        values, *others = found.values()
        for other in others:
            if (values != other)[values.notna() & other.notna()].any():
                raise InputError(
                    f"The column {name!r} has different values in {listing(found)}. "
                    f"Name its table too, as in {f'{next(iter(found))}.{name}'!r}."
                )
            values = values.where(values.notna(), other)
        if values.isna().all():
            raise InputError(
                f"The column {name!r} of {listing(found)} has no value for any participant being "
                f"analysed. Check that the ids match {listing((f'sub-{s}' for s in sessions), 3)}."
            )
        return values.rename(name)

    def _gather(
        self,
        holders: list[tuple[Table, pd.DataFrame]],
        name: str,
        sessions: Sessions,
        as_text: bool,
    ) -> pd.Series:
        tables = [self._without_codes(table, name) for table, _ in holders]
        every = pd.concat([table.text(name) for table in tables]).dropna()
        numeric = not as_text and as_numbers(every).notna().sum() * 2 >= len(every)
        parts = [
            rows.assign(value=table.numbers(name) if numeric else table.text(name), table=at)
            for at, (table, (_, rows)) in enumerate(zip(tables, holders, strict=True))
        ]
        rows = pd.concat(parts).dropna(subset=["subject", "value"]).reset_index(names="line")

        def fault(among: pd.DataFrame, complaint: str) -> InputError:
            table = tables[among["table"].iloc[-1]]
            return table.fault(table.text(name).loc[[among["line"].iloc[-1]]], complaint)

        if not numeric:
            rows["value"] = one_spelling(rows["value"])
        elif codes := self._undeclared_codes(rows["value"]):
            listed = [*(self._settings.missing_values or ()), *map(str, codes)]
            words = (one if one.removeprefix("-").isdecimal() else repr(one) for one in listed)
            raise fault(
                rows[rows["value"].isin(codes)],
                "looks like a code for a missing value. Set [group] missing_values = "
                f"[{', '.join(words)}], or missing_values = [] if it is a real score",
            )
        values = {}
        for subject, own in rows[rows["subject"].isin(list(sessions))].groupby("subject"):
            if sessions[subject]:
                analysed = {_plain(session, "ses") for session in sessions[subject]}
                own = own[[pd.isna(s) or _plain(s, "ses") in analysed for s in own["session"]]]
            own = own.drop_duplicates(["session", "value"])
            if own["session"].duplicated().any():
                raise fault(own, f"contradicts another row for sub-{subject}. Keep one of them")
            if not numeric and own["value"].nunique() > 1:
                mend = "Groups are compared between participants: choose one with --session-label"
                raise fault(own, f"is not what sub-{subject} has in another session. {mend}")
            if len(own):
                values[subject] = own["value"].mean() if numeric else own["value"].iloc[0]
        return pd.Series(values, index=list(sessions), dtype=float if numeric else object)

    def _undeclared_codes(self, values: pd.Series) -> list[int]:
        if (declared := self._settings.missing_values) is None:
            return likely_codes(values)
        return plain_codes(values) if declared else []

    def _without_codes(self, table: Table, name: str) -> Table:
        cells, codes = (
            table.text(name),
            pd.Series(self._settings.missing_values or [], dtype=object),
        )
        coded = as_numbers(cells).isin(as_numbers(codes).dropna())
        coded |= cells.map(str.casefold, na_action="ignore").isin(
            [code.casefold() for code in codes]
        )
        return replace(table, cells=cells.mask(coded).to_frame())


def _bare(label: str, entity: str) -> str:
    return label[4:] if label[:4].casefold() in (f"{entity}-", f"{entity}_") else label


def _plain(label: str, entity: str) -> str:
    """An id as a spreadsheet may leave it: without prefix, letter case or leading zeros."""
    bare = _bare(label, entity).casefold().removesuffix(".0")
    return str(int(bare)) if bare.isdecimal() else bare
