"""The first stage: a cohort's runs, and the maps and saved models that score them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from affectdyn.analyses.signatures.derivatives import People, RunData, all_runs, load_runs
from affectdyn.analyses.signatures.facts import Facts, ModelFacts
from affectdyn.analyses.signatures.saved import SavedSignature
from affectdyn.analyses.signatures.signature import Signature
from affectdyn.errors import InputError, listing
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings

MAX_NOTES = 8


@dataclass(frozen=True)
class AnalysedRuns:
    """A cohort's runs.

    Attributes
    ----------
    models : by name and participant, each saved signature that may be tested on them
    familiar : the names of those that may have been trained on these stimuli
    """

    people: People
    models: dict[str, dict[str, Signature]]
    familiar: frozenset[str]
    findings: Findings


def read(
    cohort: Cohort, withheld: Mapping[str, Sequence[str]], familiar: Sequence[str]
) -> AnalysedRuns:
    """`withheld` has, for each saved model, the participants who must not be scored with it."""
    findings, people = Findings(cohort), load_runs(cohort)
    runs = all_runs(people)
    _require_same_parcels(runs)
    findings.notes += _notes_of(runs)
    coverage = [
        {"source": run.record.source, "signature": name, "coverage": share}
        for run in runs
        for name, share in run.details.coverage.items()
    ]
    findings.table("coverage", pd.DataFrame(coverage))

    models, described = {}, {}
    for model in map(SavedSignature.load, cohort.models):
        if not all(run.details.atlas for run in runs):
            raise InputError(
                f"The runs of task-{cohort.task} have no parcel series for the model in "
                f"{model.model.folder}. Run the participant level with --model first."
            )
        model.require_input(runs[0].record.input)
        signature = model.on_parcels(str(runs[0].details.atlas), runs[0].labels).signature
        seen, card = withheld[model.name], model.model.card
        if seen:
            findings.notes.append(
                f"{model.name} is not tested in {len(seen)} participant(s), as it was trained on "
                f"them or their relatives: {listing(f'sub-{s}' for s in sorted(seen))}."
            )
        if len(seen) < len(people):
            models[model.name] = {subject: signature for subject in people if subject not in seen}
        described[model.name] = ModelFacts(
            rating=model.details.rating,
            features=model.details.features,
            task=card.task,
            participants=card.n_participants,
            familiar=model.name in familiar,
        )
    facts = Facts.of_run(runs[0].record, participants=len(people), models=described)
    findings.facts = facts.as_json()
    return AnalysedRuns(people, models, frozenset(familiar), findings)


def _require_same_parcels(runs: Sequence[RunData]) -> None:
    if not all(run.details.atlas for run in runs):
        return
    for run in runs:
        if set(run.labels) != set(runs[0].labels):
            raise InputError(
                f"{run.record.source} and {runs[0].record.source} have different parcels. Run the "
                "participant level again for all runs, with one atlas."
            )


def _notes_of(runs: Sequence[RunData]) -> list[str]:
    """The participant level's notes, each once, with the runs that it is about."""
    sources = defaultdict(list)
    for run in runs:
        for note in run.details.notes:
            sources[note].append(run.record.source)
    notes = [f"{listing(who, most=2)}: {note}" for note, who in sources.items()]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"Participants' reports have {len(notes) - MAX_NOTES} more notes."]
    return notes
