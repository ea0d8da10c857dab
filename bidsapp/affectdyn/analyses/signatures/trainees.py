"""Who trained a saved signature, so that it is tested neither on them nor on their relatives."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from affectdyn.analyses.signatures.facts import RunDetails
from affectdyn.analyses.signatures.saved import Details, SavedSignature
from affectdyn.errors import InputError
from affectdyn.inputs.tables import level_key
from affectdyn.inputs.text import read_json
from affectdyn.stages.cohort import Cohort


class Traces(NamedTuple):
    """The digests by which a model knows one participant again.

    Attributes
    ----------
    runs : of the data of each of their runs, in any task
    names : of each of those runs' names, where the dataset has no name
    family : of the dataset's name with their family's label, if they have one
    """

    runs: list[str]
    names: list[str]
    family: str | None


@cache
def sealed(digest: str, salt: str | None) -> str:
    """A digest of a label as a model holds it: hashed again slowly, so that each guess is costly.

    The salt is the model's own, so work on one model is of no use on another. Models without a
    salt hold the plain digests.
    """
    if salt is None:
        return digest
    return hashlib.scrypt(digest.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=8).hex()


def remembered(trainees: Sequence[Traces]) -> dict[str, Any]:
    """The fields of `Details` by which a model knows these participants and their relatives."""
    runs = sorted(run for one in trainees for run in one.runs)
    salt = hashlib.sha256(" ".join(runs).encode()).hexdigest()[:32]
    return {
        "training_runs": runs,
        "training_names": sorted(sealed(name, salt) for one in trainees for name in one.names),
        "training_families": sorted({sealed(one.family, salt) for one in trainees if one.family}),
        "salt": salt,
    }


class Trainees:
    """Knows each participant of all of a command's cohorts by their `Traces`."""

    def __init__(self, cohorts: Sequence[Cohort]) -> None:
        self._dataset = ""
        with suppress(InputError):
            about = read_json(cohorts[0].settings.bids_dir / "dataset_description.json")
            self._dataset = " ".join(str(about.get("Name", "")).split())
        self._runs: dict[str, dict[str, str]] = defaultdict(dict)
        self._runs_of_family: dict[str, set[str]] = defaultdict(set)
        for cohort in cohorts:
            for record in cohort.records:
                digest = RunDetails.of(record).digest
                if digest:
                    name = self._digest("run", str(record.name.acquisition))
                    self._runs[record.subject][name] = digest
                    self._runs_of_family[cohort.units[record.subject]].add(digest)

    def of(self, cohort: Cohort) -> dict[str, Traces]:
        """For each participant, what a model that is trained on them must remember."""
        families = self._families(cohort, cohort.settings.group.family)
        return {
            subject: Traces(
                list(self._runs[subject].values()),
                [] if self._dataset else list(self._runs[subject]),
                families.get(subject),
            )
            for subject in cohort.subjects
        }

    def withheld(self, cohort: Cohort) -> dict[str, list[str]]:
        """For each saved model, the participants whom it, or whose relatives it, was trained on."""
        withheld = {}
        for model in cohort.models:
            details, relatives = SavedSignature.load(model).details, set()
            if details.training_families and not self._is_another_study(details):
                column = cohort.settings.group.family or details.family_column
                relatives = {
                    subject
                    for subject, family in self._families(cohort, column).items()
                    if sealed(family, details.salt) in details.training_families
                }
            withheld[model.name] = [
                str(subject)
                for subject, unit in cohort.units.items()
                if subject in relatives or model.was_trained_on(self._runs_of_family[unit])
            ]
        return withheld

    def _is_another_study(self, details: Details) -> bool:
        """Whether a dataset without a name has the training runs' names, but none of their data.

        Under the training dataset's own name, such runs may only have been preprocessed again.
        """
        if self._dataset:
            return False
        names = set(details.training_names)
        data = {
            digest
            for runs in self._runs.values()
            for name, digest in runs.items()
            if names and sealed(name, details.salt) in names
        }
        return bool(data) and data.isdisjoint(details.training_runs)

    def _families(self, cohort: Cohort, column: str | None) -> dict[str, str]:
        """The digest of each participant's family. A study may lack the column of a model's."""
        labels = pd.Series(dtype=object)
        if column and cohort.phenotype:
            with suppress(InputError):
                labels = cohort.phenotype.column(column, cohort.sessions, as_text=True).dropna()
        return {
            str(who): self._digest("family", level_key(str(one))) for who, one in labels.items()
        }

    def _digest(self, kind: str, label: object) -> str:
        return hashlib.sha256(f"{self._dataset}\n{kind}\n{label}".encode()).hexdigest()[:16]
