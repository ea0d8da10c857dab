"""What the group level gathers of one cohort: results, tables, images, notes and facts."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic

import nibabel as nib
import pandas as pd

from affectdyn.analyses.base import comparisons
from affectdyn.analyses.base.design import Design
from affectdyn.analyses.base.folder import NOTES_FILE, O_co
from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.base.results import Results
from affectdyn.analyses.base.workers import Workers
from affectdyn.outputs.batch import Columns
from affectdyn.stats.permutation import Untestable

Tables = Mapping[str, tuple[str, Columns]]
"""By a table's name, its description and that of each column."""


class Findings(Results, Generic[O_co]):
    """`Folder` reads it all back for the report.

    Attributes
    ----------
    options : the analysis's table of the settings
    notes : what was left out or not tested, and why
    facts : whatever else the report needs, as JSON
    """

    def __init__(self, cohort: Cohort, options: O_co, tables: Tables) -> None:
        super().__init__(cohort.units, cohort.settings.group.permutations, cohort.rng)
        self.cohort, self.options = cohort, options
        self.notes: list[str] = []
        self.facts: dict[str, Any] = {}
        self.workers = Workers(cohort.settings.nprocs)
        self._described = {**comparisons.TABLES, **tables}
        self._tables: dict[str, list[pd.DataFrame]] = defaultdict(list)

    def table(self, name: str, table: pd.DataFrame, **leading: Any) -> None:
        """Add rows to one of the analysis's `TABLES`, with `leading` as their first columns."""
        if len(table.columns):
            self._tables[name].append(table.assign(**leading)[[*leading, *table]])

    def image(self, name: str, image: nib.Nifti1Image, description: str, **metadata: Any) -> None:
        self.cohort.out.image(self.cohort.folder / name, image, description, **metadata)

    @cached_property
    def design(self) -> Design:
        return Design.of(self.cohort)

    def compare(self, measures: pd.DataFrame, **leading: Any) -> pd.DataFrame:
        """Test (participants, measures) against the compared columns, and add that table.

        It is returned too, for `add_all`, and has no rows where no column is compared.
        """
        by_label = measures.rename(index=lambda who: who.removeprefix("sub-"))
        table = comparisons.compare(by_label, self.design, self.cohort)
        if len(table):
            self.table("comparisons", table, **leading)
        return table

    @contextmanager
    def or_note(self, consequence: str) -> Iterator[None]:
        """Where the data cannot support the block, say why and carry on."""
        try:
            yield
        except Untestable as reason:
            self.notes.append(f"{consequence}: {reason}.")
            where = f"{self.cohort.records[0].analysis}, {self.cohort.label}"
            logging.getLogger(__name__).warning("%s. %s", where, self.notes[-1])

    def write(self) -> None:
        cohort = self.cohort
        if "comparisons" in self._tables:
            self.table("compared_values", comparisons.compared_values(self.design))
        for name, parts in self._tables.items():
            table = pd.concat(parts, ignore_index=True)
            cohort.out.table(cohort.folder / f"{name}.tsv", table, *self._described[name])
        notes = list(dict.fromkeys(self.notes))
        cohort.out.json(cohort.folder / NOTES_FILE, {"notes": notes, **self.facts})
        cohort.results += self.rows
