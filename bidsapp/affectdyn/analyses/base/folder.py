"""A cohort's folder, as its chapter of the group report reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import pandas as pd

from affectdyn.extraction.strategies import Strategy
from affectdyn.outputs.tables import load_table
from affectdyn.settings import Options, Settings

NOTES_FILE = "notes.json"
O_co = TypeVar("O_co", bound=Options, covariant=True)


@dataclass(frozen=True)
class Folder(Generic[O_co]):
    """What `Findings` wrote, and the settings that it was made with."""

    path: Path
    settings: Settings
    options: O_co
    strategy: Strategy
    facts: dict[str, Any]
    text: Sequence[str] = ()
    """Columns that hold users' names for things, and are never to be taken for numbers."""

    def has(self, name: str) -> bool:
        return (self.path / f"{name}.tsv").is_file()

    def table(self, name: str, *text: str) -> pd.DataFrame:
        return load_table(self.path / f"{name}.tsv", text=(*self.text, *text))

    def optional(self, name: str) -> pd.DataFrame | None:
        return self.table(name) if self.has(name) else None

    @cached_property
    def results(self) -> pd.DataFrame:
        return self.table("results")

    def rows(self, *measures: str) -> pd.DataFrame:
        """The results of these measures, in that order."""
        return pd.concat([self.results[self.results["measure"] == one] for one in measures])

    def row(self, measure: str, term: object) -> pd.Series | None:
        rows = self.rows(measure)
        return next((row for _, row in rows[rows["term"] == str(term)].iterrows()), None)
