"""The saved chain: a cohort's mean matrix, with the chains fitted to its surrogates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.emotion.dynamics import Dynamics, add_matrix
from affectdyn.analyses.emotion.nulls import Null, Tally
from affectdyn.analyses.emotion.options import EmotionOptions
from affectdyn.errors import InputError
from affectdyn.models import markov
from affectdyn.outputs.batch import Batch, Columns
from affectdyn.outputs.models import Card, SavedModel, save_model
from affectdyn.settings import DENOISING

MATRIX_FILE = "transition_matrix.tsv"
FIT_FILE = "desc-emotion_modelfit.tsv"
MAX_MENDING = 0.01
FIT_COLUMNS: Columns = {
    "participant_id": "The participant.",
    "model": "The saved chain's label; its copy is under models/.",
    "log_likelihood": ("Sum of log P(next state | state) under the saved chain.", "nats"),
    "bic": "−2 log L + K(K − 1) log n, for K states and n transitions.",
    "transitions": "Transitions scored.",
    "approximate": "Whether the chain was converted from another repetition time.",
    "in_training": (
        "Whether the chain was fitted to these very runs, so that they are not held out."
    ),
    "note": "Why the chain could not be applied.",
}


def save_chain(cohort: Cohort, people: Sequence[Dynamics], tallies: Mapping[Null, Tally]) -> None:
    folder, options = cohort.folder / "model", people[0].options
    counts = np.stack([person.counts for person in people])
    matrix = markov.mean_matrix(markov.transition_matrix(counts))
    out = Batch(cohort.root, Sources=[f"bids::{(cohort.folder / MATRIX_FILE).as_posix()}"])
    add_matrix(
        out,
        folder / MATRIX_FILE,
        matrix,
        counts.sum(axis=(0, 2)),
        options.states,
        "The saved chain: the mean of participants' matrices.",
    )
    for null, tally in tallies.items():
        out.array(
            folder / f"{null}_chains.npy", np.exp(markov.log_probabilities(*tally.chains()))[1:]
        )
    recorded = cohort.records[0].settings
    card = Card(
        analysis="emotion",
        task=cohort.task,
        repetition_time=cohort.repetition_time,
        n_participants=len(people),
        settings={key: recorded[key] for key in (*DENOISING, "emotion")},
        details={
            "states": options.states,
            "nulls": list(tallies),
            "training_runs": sorted(digest for person in people for digest in person.digests),
        },
    )
    save_model(out, folder, card)
    cohort.out.contents |= out.contents


@dataclass(frozen=True)
class Chain:
    """A saved chain, ready to score runs of one repetition time."""

    model: SavedModel
    log_matrix: NDArray
    ratio: float
    """The runs' repetition time ÷ the model's."""

    @classmethod
    def load(cls, model: SavedModel, options: EmotionOptions, repetition_time: float) -> Self:
        """Raises `InputError` where no chain at that repetition time is near enough."""
        table = model.table(MATRIX_FILE, "from_state")
        own = model.card.repetition_time
        if (
            not own
            or list(table.columns) != ["from_state", *options.states, "transitions"]
            or len(table) != len(options.states)
        ):
            raise InputError(
                f"{model.folder} does not hold a chain over {', '.join(options.states)}. Save it "
                "again."
            )
        listed = (model.card.details.get(key) for key in ("nulls", "training_runs"))
        if not all(isinstance(one, list) for one in listed):
            raise InputError(
                f"The details of the model in {model.folder} are damaged. Save it again."
            )
        departures = table["transitions"].to_numpy(float)
        log_matrix = markov.log_probabilities(table[options.states].to_numpy(float), departures)
        ratio = round(repetition_time, 3) / own
        if ratio != 1:
            matrix, moved = markov.rescale_time(np.exp(log_matrix), ratio)
            if moved > MAX_MENDING:
                raise InputError(
                    f"The chain in {model.folder} was fitted at a TR of {own:g} s and has no valid "
                    f"form at {repetition_time:g} s: mending it would move a probability by "
                    f"{moved:.3f}, and the limit is {MAX_MENDING}. Fit a chain at this TR."
                )
            log_matrix = markov.log_probabilities(matrix, departures)
        return cls(model, log_matrix, ratio)

    def null_log_matrices(self, null: Null) -> NDArray | None:
        if null not in self.model.card.details.get("nulls", ()):
            return None
        matrices = self.model.array(f"{null}_chains.npy")
        if self.ratio == 1:
            return np.log(matrices)
        rescaled = np.stack([markov.rescale_time(matrix, self.ratio)[0] for matrix in matrices])
        return markov.log_probabilities(
            rescaled, self.model.table(MATRIX_FILE)["transitions"].to_numpy(float)
        )

    def was_trained_on(self, person: Dynamics) -> bool:
        return not set(self.model.card.details.get("training_runs", ())).isdisjoint(person.digests)


def score_models(models: Sequence[SavedModel], person: Dynamics) -> pd.DataFrame:
    """One row a model, with the `FIT_COLUMNS`."""
    rows = []
    for model in models:
        row: dict[str, object] = {
            "model": f"model-{model.label}",
            "transitions": person.counts.sum(),
        }
        try:
            chain = Chain.load(model, person.options, person.repetition_time)
        except InputError as error:
            rows.append(row | {"note": str(error)})
            continue
        rows.append(
            row
            | {
                "log_likelihood": float(markov.log_likelihood(person.counts, chain.log_matrix)),
                "bic": float(markov.bic(person.counts, chain.log_matrix)),
                "approximate": chain.ratio != 1,
                "in_training": chain.was_trained_on(person),
            }
        )
    return pd.DataFrame(rows, columns=list(FIT_COLUMNS)[1:])
