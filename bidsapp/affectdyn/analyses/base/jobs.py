"""What an analysis is handed: one run, a cohort of runs, or the whole study."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from affectdyn.errors import InputError, explain
from affectdyn.extraction.probes import GivenParcels, RegionMeans
from affectdyn.extraction.scan import Scan
from affectdyn.extraction.strategies import STRATEGIES, Strategy, chosen_strategy
from affectdyn.inputs.phenotype import Phenotype, Sessions
from affectdyn.inputs.runs import Run
from affectdyn.outputs.batch import Batch
from affectdyn.outputs.models import SavedModel
from affectdyn.outputs.records import Record, run_file
from affectdyn.outputs.results import Result
from affectdyn.resources import atlases
from affectdyn.settings import Settings
from affectdyn.stats.resampling import seeded


@dataclass(frozen=True)
class RunJob:
    """One run in one analysis."""

    run: Run
    settings: Settings
    models: Sequence[SavedModel]
    out: Batch
    open_scan: Callable[[], Scan]
    paper_strategy: Strategy

    @property
    def strategy(self) -> Strategy:
        return chosen_strategy(self.settings, self.paper_strategy)

    @property
    def scan(self) -> Scan:
        """The opened run, shared by all analyses. Raises `LeftOut` where too little remains."""
        scan = self.open_scan()
        scan.require_enough_time()
        return scan

    def path(self, ending: str) -> Path:
        """`<source>_<ending>` in the run's folder."""
        return run_file(self.run.name, ending)

    def rng(self, *purpose: str) -> np.random.Generator:
        return seeded(self.settings.random_seed, str(self.run.name.acquisition), *purpose)

    def parcels(self) -> tuple[atlases.Atlas, RegionMeans | GivenParcels]:
        """The run's atlas, and a probe for its parcels, whether the input is voxels or parcels."""
        if self.run.parcels:
            atlas = atlases.atlas_of_series(self.run.parcels)
            return atlas, GivenParcels(self.scan, atlas.labels)
        asked = self.settings.atlas or atlases.DEFAULT
        atlas = atlases.load_atlas(asked, self.run.space, self.settings.resources)
        assert atlas.image is not None
        return atlas, RegionMeans(self.scan, atlas.image, atlas.table["index"].to_numpy())


@dataclass
class Cohort:
    """Analysed runs that may be pooled: of one task, repetition time and set of settings.

    At the participant level they are all one person's.
    """

    records: list[Record]
    repetition_time: float | None
    settings: Settings
    """The command's, with those that the runs were analysed with taken over."""
    out: Batch
    models: Sequence[SavedModel] = ()
    paper_strategy: Strategy = STRATEGIES["minimal"]
    phenotype: Phenotype | None = None
    inputs: Sequence[Run] = ()
    results: list[Result] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Failures of a part, such as one unreadable run. They are errors, but cost no other file."""
    failure: str | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A failure in the block discards this cohort's files and rows, and stops no other."""
        try:
            yield
        except Exception as error:
            self.failure = explain(error, f"{self.records[0].analysis}, {self.label}")
            self.out.contents.clear()
            self.results.clear()

    @property
    def strategy(self) -> Strategy:
        return chosen_strategy(self.settings, self.paper_strategy)

    @property
    def root(self) -> Path:
        return self.settings.output_dir

    @property
    def task(self) -> str:
        return self.records[0].task

    @property
    def label(self) -> str:
        timing = f"_tr-{round(self.repetition_time * 1000)}ms" if self.repetition_time else ""
        return f"task-{self.task}{timing}"

    @property
    def folder(self) -> Path:
        """For the group's files, relative to the output folder."""
        return Path("group", self.records[0].analysis, self.label)

    def participant_path(self, ending: str) -> Path:
        """For one participant's pooled file, relative to the output folder."""
        subject = f"sub-{self.records[0].subject}"
        return Path(subject, f"{subject}_{self.label}_{ending}")

    @cached_property
    def runs(self) -> dict[str, list[Record]]:
        """Each participant's runs, in order of session and run number."""
        by_subject = defaultdict(list)
        for record in sorted(self.records, key=_natural_order):
            by_subject[record.subject].append(record)
        return dict(by_subject)

    @property
    def subjects(self) -> list[str]:
        return list(self.runs)

    @property
    def sessions(self) -> Sessions:
        return {
            subject: {session for run in runs if (session := run.name.get("ses"))}
            for subject, runs in self.runs.items()
        }

    @cached_property
    def units(self) -> pd.Series:
        """For each participant their family, or their own label where they have none."""
        own = pd.Series(
            [f"sub-{subject}" for subject in self.subjects], self.subjects, dtype=object
        )
        if not (self.settings.group.family and self.phenotype):
            return own
        families = self.phenotype.column(self.settings.group.family, self.sessions, as_text=True)
        return families.map("family {}".format, na_action="ignore").where(families.notna(), own)

    @cached_property
    def mean_fd(self) -> pd.Series:
        """Each participant's mean framewise displacement, with runs weighted by their length."""
        means = {}
        for subject, runs in self.runs.items():
            known = np.array(
                [(run.mean_fd, run.volumes) for run in runs if run.mean_fd is not None]
            )
            means[subject] = np.average(known[:, 0], weights=known[:, 1]) if len(known) else np.nan
        return pd.Series(means, dtype=float)

    def run(self, record: Record) -> Run:
        """The input that a record was made from. The group level needs `group_reads_input`."""
        if run := self._inputs_by_name.get(record.name.key):
            return run
        raise InputError(
            f"The input of {record.source} is needed again, and is not among the runs found. Give "
            "the --derivatives, --space and other selection that it was first analysed with."
        )

    @cached_property
    def _inputs_by_name(self) -> dict[frozenset, Run]:
        return {run.name.key: run for run in self.inputs}

    def recorded(self, *keys: str) -> dict[str, Any]:
        """Settings that the runs were analysed with, as a saved model's card takes them."""
        return {key: self.records[0].settings[key] for key in keys}

    def rng(self, *purpose: str) -> np.random.Generator:
        return seeded(self.settings.random_seed, self.label, *purpose)


def _natural_order(record: Record) -> list[tuple[str, str]]:
    return [
        (key, value.zfill(12) if value.isdecimal() else value) for key, value in record.name.pairs
    ]


@dataclass
class Study:
    """All the cohorts of one analysis at the group level."""

    cohorts: list[Cohort]
