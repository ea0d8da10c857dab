"""Where a cohort's group-level steps put their tables, result rows and notes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import nibabel as nib
import pandas as pd

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.signatures.columns import TABLES
from affectdyn.analyses.signatures.evaluation import Workers
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.outputs.results import Result
from affectdyn.stats.permutation import Untestable

SUMMARY = "summary.json"


class Output:
    """`facts` and `notes` go into summary.json, for the report."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self.options = cohort.settings.options(SignatureOptions)
        self.workers = Workers(cohort.settings.nprocs)
        self.notes: list[str] = []
        self.facts: dict[str, Any] = {}
        self.measures: dict[tuple[str, str], pd.Series] = {}
        """By measure and term, each participant's value, for the compared columns."""

    def table(self, name: str, frame: pd.DataFrame) -> None:
        self.cohort.out.table(self.cohort.folder / f"{name}.tsv", frame, *TABLES[name])

    def image(self, name: str, image: nib.Nifti1Image, description: str) -> None:
        self.cohort.out.image(self.cohort.folder / f"{name}.nii.gz", image, description)

    def results(self, rows: pd.DataFrame) -> None:
        self.cohort.results += Result.from_table(rows)

    @contextmanager
    def or_note(self, consequence: str) -> Iterator[None]:
        """Where the data cannot support the block, say why and carry on."""
        try:
            yield
        except Untestable as reason:
            self.notes.append(f"{consequence}: {reason}.")
            logging.getLogger(__name__).warning(
                "signatures, %s. %s", self.cohort.label, self.notes[-1]
            )

    def finish(self) -> None:
        notes = list(dict.fromkeys(self.notes))
        self.cohort.out.json(self.cohort.folder / SUMMARY, {"notes": notes, **self.facts})
