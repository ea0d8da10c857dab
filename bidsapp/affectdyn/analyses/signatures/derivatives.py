"""A run's derivative files: their names, and reading them back."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.base.jobs import RunJob
from affectdyn.analyses.signatures import continuous, trials
from affectdyn.analyses.signatures.columns import TABLES
from affectdyn.analyses.signatures.facts import RunDetails
from affectdyn.inputs.tables import one_spelling
from affectdyn.outputs.batch import EncodedImage, encode_image
from affectdyn.outputs.images import load_image
from affectdyn.outputs.records import CENSORING, Record
from affectdyn.outputs.tables import load_numbers
from affectdyn.resources.atlases import Atlas
from affectdyn.settings import DENOISING, by_content
from affectdyn.spaces import Image, image_like
from affectdyn.spaces.base import whole_labels
from affectdyn.stages.cohort import Cohort

SCORES = "desc-signatures_timeseries.tsv"
CONDITIONS = "desc-signatures_conditions.tsv"
RATED_MEANS = "desc-signatureRatings_statmap"
SERIES = "desc-signatureParcels_timeseries.tsv"
PARCELS = "desc-signatures_parcels.tsv"
ATLAS = "desc-signatures_dseg"
TRAINED_SCORES = "desc-signaturesTrained_timeseries.tsv"
TRAINED_TRIALS = "desc-signaturesTrained_trials.tsv"
RESPONSES = "desc-signatureParcels_responses.tsv"
_TRIAL_COLUMNS = (
    "onset duration trial_type condition selected rating match stimulus cause first_volume "
    "volumes vif"
).split()
_NETWORK = ("network_label", "network", "network_label_17network")


def write_parcels(job: RunJob, atlas: Atlas, series: NDArray, coverage: NDArray) -> None:
    """The series, and the atlas too, so that the group level needs nothing but derivatives."""
    table = pd.DataFrame(series.round(6), columns=atlas.labels)
    job.out.table(job.path(SERIES), table, *TABLES["parcel_series"], Atlas=atlas.name)
    network = next((atlas.table[name] for name in _NETWORK if name in atlas.table), None)
    table = atlas.table[["index", "label"]].assign(network=network, coverage=coverage)
    job.out.table(job.path(PARCELS), table, *TABLES["run_parcels"], Atlas=atlas.name)
    if atlas.image is not None:
        job.out.image(job.path(ATLAS), _encoded_labels(atlas.image), f"The atlas {atlas.name}.")


@lru_cache(maxsize=1)
def _encoded_labels(image: Image) -> EncodedImage:
    """The atlas's file, which is the same for run after run."""
    return encode_image(as_labels(image))


def as_labels(image: Image) -> Image:
    return image_like(image, whole_labels(image))


def rating_of_volume(table: pd.DataFrame, kept: NDArray) -> NDArray:
    """Each acquired volume's rating; NaN where it is censored or in no rated trial."""
    return np.append(table["rating"].to_numpy(float), np.nan)[
        trials.rated_trial_of_volume(table, kept)
    ]


@dataclass(frozen=True, eq=False)
class RunData:
    """One analysed run. The large files are read each time that they are asked for."""

    root: Path
    record: Record

    def table(self, ending: str, *text: str) -> pd.DataFrame | None:
        """One of the run's tables, if it has that one."""
        return self.record.table(self.root, ending, *text) if self.record.has(ending) else None

    @cached_property
    def details(self) -> RunDetails:
        return RunDetails.of(self.record)

    @property
    def repetition_time(self) -> float:
        assert self.record.repetition_time is not None
        return self.record.repetition_time

    @cached_property
    def censoring(self) -> pd.DataFrame:
        return self.record.table(self.root, CENSORING)

    @cached_property
    def kept(self) -> NDArray:
        return self.censoring["censored"].to_numpy() == 0

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The events, with the columns that earlier versions lack left empty."""
        return _complete(self.table(trials.FILE, *trials.TEXT))

    @cached_property
    def rated(self) -> pd.DataFrame:
        """What is trained on: the stretches of a continuous rating, or else the events."""
        segments = self.table(continuous.SEGMENTS, "stimulus")
        return self.trials if segments is None else _complete(segments)

    @cached_property
    def times(self) -> NDArray:
        return self.censoring["time"].to_numpy(float)

    def timed(self, table: pd.DataFrame) -> pd.DataFrame:
        """Trials with the `start` and `stop` of their volumes, in seconds."""
        first = self.times[0] + (table["first_volume"].astype(float) - 0.5) * self.repetition_time
        length = table["volumes"].astype(float) * self.repetition_time
        return table.assign(start=first, stop=first + length)

    @cached_property
    def rating(self) -> pd.DataFrame | None:
        return self.table(continuous.FILE)

    @cached_property
    def dots(self) -> NDArray:
        """(volumes, maps): each volume's dot product with each weight map."""
        columns = [f"{name}_dot" for name in self.details.maps]
        if not columns:
            return np.empty((len(self.kept), 0))
        return self.record.table(self.root, SCORES)[columns].to_numpy(float)

    @cached_property
    def parcels(self) -> pd.DataFrame:
        return self.record.table(self.root, PARCELS, "label", "network").drop(columns="coverage")

    @property
    def labels(self) -> list[str]:
        return list(self.parcels["label"])

    def series(self, labels: list[str], ending: str = SERIES) -> NDArray:
        """(volumes, labels); or with `RESPONSES`, (events, labels)."""
        place = {label: at for at, label in enumerate(self.labels)}
        return load_numbers(self.root / self.record.path(ending))[:, [place[one] for one in labels]]

    def present(self, labels: list[str]) -> NDArray:
        lacking = set(self.details.lacking)
        return np.array([label not in lacking for label in labels], dtype=bool)

    def atlas(self) -> Image | None:
        if not self.details.atlas_image:
            return None
        return as_labels(load_image(self.root, self.record.path(ATLAS)))


def _complete(table: pd.DataFrame | None) -> pd.DataFrame:
    table = pd.DataFrame() if table is None else table
    return table.reindex(columns=list(dict.fromkeys([*table, *_TRIAL_COLUMNS])))


class ContrastData(RunData):
    """A run of first-level maps, in which each map counts as one volume of its condition."""

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return self.record.table(self.root, CONDITIONS, "condition")

    @cached_property
    def kept(self) -> NDArray:
        return np.ones(len(self._scores), dtype=bool)

    @cached_property
    def trials(self) -> pd.DataFrame:
        table = self._scores[["condition"]]
        return _complete(table.assign(first_volume=table.index, volumes=1, selected=0))

    @cached_property
    def dots(self) -> NDArray:
        return self._scores[[f"{name}_dot" for name in self.details.maps]].to_numpy(float)


People = dict[str, list[RunData]]
"""Each participant's runs."""


def all_runs(people: People) -> list[RunData]:
    return [run for runs in people.values() for run in runs]


def load_runs(cohort: Cohort) -> People:
    """Each participant's runs, with every condition spelled one way throughout."""
    people = {
        subject: [(ContrastData if r.input == "maps" else RunData)(cohort.root, r) for r in records]
        for subject, records in cohort.runs.items()
    }
    runs = all_runs(people)
    for run in runs:
        # Derivatives of format 1 may give a condition to events that `trials` left out.
        selected = run.trials["selected"] == 1
        if selected.any():
            run.trials["condition"] = run.trials["condition"].where(selected)
    found = pd.Series(
        [name for run in runs for name in run.trials["condition"].dropna()], dtype=object
    )
    usual = dict(zip(found, one_spelling(found), strict=True))
    for run in runs:
        run.trials["condition"] = run.trials["condition"].map(usual)
    return people


def preprocessing_of(cohort: Cohort) -> tuple:
    """The input, atlas and denoising, in which runs must agree for one signature to score them."""
    record = cohort.records[0]
    return record.input, [by_content(record.settings[key]) for key in ("atlas", *DENOISING)]
