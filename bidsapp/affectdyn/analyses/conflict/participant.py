"""One participant's pooled files: contrasts, responses and, with a saved model, paths and GLMs."""

import pandas as pd

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.conflict.columns import MEASURES, STATES
from affectdyn.analyses.conflict.contrasts import participant_contrasts
from affectdyn.analyses.conflict.options import ConflictOptions
from affectdyn.analyses.conflict.person import Person
from affectdyn.extraction.strategies import Strategy
from affectdyn.outputs.models import SavedModel

STATES_FILE = "desc-conflict_states.tsv"


def model_prefix(model: SavedModel | None) -> str:
    """Begins the ending of each file that the participant level makes with a saved model."""
    return f"model-{model.label}_" if model else ""


def measures(person: Person, options: ConflictOptions) -> dict[str, float | str]:
    return {
        "participant_id": person.id,
        "trials": len(person.trials),
        "accuracy": person.accuracy,
        "median_time": person.median_time,
        "included": int(not person.exclusion(options.min_accuracy)),
        **participant_contrasts(person.trials),
    }


def write_states(
    cohort: Cohort, person: Person, paths: pd.DataFrame, model: str, prefix: str = ""
) -> None:
    table = person.labelled().join(paths)
    for record in person.records:
        cohort.out.table(
            record.path(prefix + STATES_FILE),
            table[table["source"] == record.source].drop(columns="source"),
            "The hidden nodes on each trial.",
            STATES,
            Model=model,
            Sources=[f"bids::{record.files[0]}"],
        )


def summarise(cohort: Cohort, strategy: Strategy) -> None:
    options = cohort.settings.options(ConflictOptions)
    person = Person.load(cohort.root, cohort.runs[cohort.subjects[0]])
    cohort.out.table(
        cohort.participant_path("desc-conflict_contrasts.tsv"),
        pd.DataFrame([measures(person, options)]),
        "Accuracy and response-time contrasts, over all runs of the task.",
        MEASURES,
    )
    cohort.out.table(
        cohort.participant_path("desc-conflict_responses.tsv"),
        person.labelled(),
        "Each trial's response, as the networks take it.",
        STATES,
    )
    if cohort.models and not person.exclusion(options.min_accuracy):
        _apply_model(cohort, person, strategy)


def _apply_model(cohort: Cohort, person: Person, strategy: Strategy) -> None:
    from affectdyn.analyses.conflict.first_level import fit_person
    from affectdyn.analyses.conflict.saved import MappedModel, model_for

    saved = model_for(cohort.task, cohort.models)
    assert saved is not None
    model, prefix = MappedModel.load(saved), model_prefix(saved)
    paths = model.paths(person)
    if model.network:
        write_states(cohort, person, paths, model.network.name, prefix)
    if any(record.input == "voxels" for record in person.records):
        effects = fit_person(cohort, person, model.trial_modulators(person, paths), strategy)
        effects.write(cohort, person, prefix)
        cohort.problems += effects.faults
