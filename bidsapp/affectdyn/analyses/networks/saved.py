"""The saved model: four arrays, and on its card the networks that they are over."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.networks.decoding import COVERAGE_FILE
from affectdyn.errors import InputError, listing
from affectdyn.models import markov
from affectdyn.models.hmm import StateModel
from affectdyn.outputs.batch import Batch
from affectdyn.outputs.models import CARD, Card, SavedModel, load_model, save_model
from affectdyn.settings import DENOISING

MAX_MENDING = 0.01
_ARRAYS = ("start.npy", "transitions.npy", "means.npy", "covariances.npy")


def save(cohort: Cohort, folder: Path, model: StateModel, networks: Sequence[str]) -> None:
    out, first = Batch(cohort.root), cohort.records[0]
    for name, values in zip(_ARRAYS, astuple(model), strict=True):
        out.array(folder / name, np.ascontiguousarray(values))
    atlas = first.details["atlas"]
    features = {"atlas": atlas} if atlas else {key: first.settings[key] for key in DENOISING}
    card = Card(
        analysis="networks",
        task=cohort.task,
        repetition_time=cohort.repetition_time,
        n_participants=len(cohort.subjects),
        settings=features | {"networks": first.settings["networks"]},
        details={
            "n_states": model.n_states,
            "networks": list(networks),
            "key": first.details["key"],
            "phrase": first.details["phrase"],
        },
    )
    save_model(out, folder, card)
    cohort.out.contents |= out.contents


def copy_saved(cohort: Cohort, folder: Path, saved: SavedModel) -> None:
    """Keep an applied model where a fitted one would be, since it may have come from there."""
    for name in saved.card.files:
        cohort.out.raw(folder / name, saved.file(name).read_bytes())
    cohort.out.json(folder / CARD, saved.card.model_dump())


@dataclass(frozen=True)
class AppliedModel:
    """A saved model, ready for runs of one repetition time."""

    saved: SavedModel
    model: StateModel
    networks: list[str]
    approximate: bool

    @classmethod
    def load(cls, saved: SavedModel, repetition_time: float) -> Self:
        """Raises `InputError` where no chain at that repetition time is near enough."""
        model = StateModel(*(saved.array(name) for name in _ARRAYS))
        networks, own = saved.card.details.get("networks", []), saved.card.repetition_time
        if not (own and round(own, 3) and _are_names(networks) and _is_sound(model, len(networks))):
            raise InputError(f"{saved.folder} is not a sound model of states. Save it again.")
        ratio = round(repetition_time, 3) / own
        if ratio != 1:
            transitions, moved = markov.rescale_time(model.transitions, ratio)
            if moved > MAX_MENDING:
                raise InputError(
                    f"The model in {saved.folder} was fitted at a TR of {own:g} s and has no valid "
                    f"form at {repetition_time:g} s: mending it would move a probability by "
                    f"{moved:.3f}, and the limit is {MAX_MENDING}. Fit a model at this TR."
                )
            model = replace(model, transitions=transitions)
        return cls(saved, model, networks, ratio != 1)

    @property
    def about(self) -> dict[str, Any]:
        """For the sidecars of what it decodes."""
        return {"Model": f"networks-{self.saved.label}", "Approximate": self.approximate}

    def require_networks(self, key: str, names: Sequence[str]) -> None:
        details = self.saved.card.details
        unknown = [name for name in self.networks if name not in names]
        if details.get("key") != key or unknown:
            raise InputError(
                f"The model in {self.saved.folder} is of {details.get('phrase')}, and this input "
                f"gives other networks{f' (it has no {listing(unknown, 3)})' if unknown else ''}. "
                "Give input of the kind and atlas that the model was fitted to, or fit a new one."
            )


def _are_names(networks: object) -> bool:
    if not isinstance(networks, list) or not all(isinstance(name, str) for name in networks):
        return False
    return len(set(networks)) == len(networks)


def _is_sound(model: StateModel, n_networks: int) -> bool:
    arrays, n = astuple(model), model.start.size
    shapes = [(n,), (n, n), (n, n_networks), (n, n_networks, n_networks)]
    if [array.shape for array in arrays] != shapes or n < 2 or n_networks < 1:
        return False
    if not all(array.dtype == float and np.isfinite(array).all() for array in arrays):
        return False
    chain = np.vstack([model.start, model.transitions])
    return bool(
        chain.min() >= 0
        and np.allclose(chain.sum(axis=1), 1)
        and np.allclose(model.covariances, model.covariances.mT)
        and np.linalg.eigvalsh(model.covariances).min() > 0
    )


def model_of(cohort: Cohort) -> AppliedModel | None:
    """The model that the group level applies in place of fitting: the runs', or the command's."""
    labels = {record.details.get("model") for record in cohort.records} - {None}
    labels |= {load_model(path).label for path in cohort.settings.model}
    models = [model for model in cohort.models if model.label in labels]
    require_one(models)
    if not models:
        return None
    applied = AppliedModel.load(models[0], cohort.repetition_time or 0)
    first = cohort.records[0]
    names = first.table(cohort.root, COVERAGE_FILE, "label")["label"]
    applied.require_networks(first.details["key"], list(names))
    return applied


def require_one(models: Sequence[SavedModel]) -> None:
    if len(models) > 1:
        raise InputError(
            f"A run has one sequence of network states, and there are {len(models)} models: "
            f"{listing(str(model.folder) for model in models)}. Apply one to all the runs of a "
            "task, and any other in another output folder."
        )
