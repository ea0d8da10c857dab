"""What the group level gathers as it goes: tables, rows of results.tsv, and notes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.networks.columns import TABLES
from affectdyn.outputs.results import Result
from affectdyn.outputs.tables import load_table
from affectdyn.stats.resampling import mean_estimate

NOTES_FILE = "notes.json"
_TEXT = ("network", "other_network", "questionnaire", "item", "map", "column", "level", "run")


class Findings:
    """Tables of one name are joined, with a first column that says which model each is of."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self._tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self.notes: list[str] = []

    def table(self, name: str, table: pd.DataFrame, **leading: Any) -> None:
        self._tables[name].append(table.assign(**leading)[[*leading, *table]])

    def result(self, measure: str, term: object, **values: Any) -> None:
        values.setdefault("n", len(self._cohort.subjects))
        self._cohort.results.append(Result(measure=measure, term=str(term), **values))

    def mean(self, measure: str, term: object, values: pd.Series) -> None:
        """A row for the mean over participants, with its interval."""
        estimate = mean_estimate(values, self._cohort.units[values.index])
        self._cohort.results.append(Result.of(measure, str(term), estimate))

    def write(self, **about: Any) -> None:
        out, folder = self._cohort.out, self._cohort.folder
        for name, parts in self._tables.items():
            out.table(folder / f"{name}.tsv", pd.concat(parts, ignore_index=True), *TABLES[name])
        out.json(folder / NOTES_FILE, {"notes": list(dict.fromkeys(self.notes)), **about})


class Folder:
    """Reads back what `Findings` wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def table(self, name: str, n_states: int | None = None) -> pd.DataFrame:
        """The rows of one model, or of all. It is empty where there was nothing to write."""
        if not (file := self.path / f"{name}.tsv").is_file():
            return pd.DataFrame()
        table = load_table(file, text=_TEXT)
        return table[table["n_states"] == n_states].reset_index(drop=True) if n_states else table
