"""The model whose hidden nodes are mapped, as the group level saves it and --model applies it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.conflict import design, hidden
from affectdyn.analyses.conflict.columns import POSTERIOR
from affectdyn.analyses.conflict.person import Person, Pool, attended_features
from affectdyn.errors import InputError, listing
from affectdyn.inputs.text import read_json
from affectdyn.models.trial_networks.declaration import from_dict, to_dict
from affectdyn.models.trial_networks.expectation import FLOOR
from affectdyn.models.trial_networks.layout import Layout
from affectdyn.models.trial_networks.network import Network, NetworkError
from affectdyn.models.trial_networks.selection import CONSTANT_SD, NEAR_BEST
from affectdyn.outputs.models import Card, SavedModel, save_model
from affectdyn.settings import DENOISING

FILE = "network.json"
MIN_AGREEMENT = 0.8


class Modulator(BaseModel):
    """How a hidden node enters the GLM."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    sd: float | None = Field(gt=0)
    """Of its posterior over the training trials. None keeps the node out of the design."""
    withheld: str | None = None
    """Why the node gets no map."""


class _Content(BaseModel):
    """What network.json says. A table's rows count its parents in binary, the first highest."""

    features: tuple[str, ...]
    network: dict | None
    tables: dict[str, list[list[float]]]
    modulators: dict[str, Modulator]


@dataclass(frozen=True)
class MappedModel:
    """Without a network, the GLM has the observed modulators alone."""

    features: tuple[str, ...] = ()
    network: Network | None = None
    probabilities: NDArray = field(default_factory=lambda: np.empty(0))
    modulators: dict[str, Modulator] = field(default_factory=dict)

    def paths(self, person: Person) -> pd.DataFrame:
        """One row for each of the person's trials, as `hidden.decode` gives them."""
        if self.network is None:
            return pd.DataFrame(index=person.trials.index)
        if not person.has_stimuli:
            raise InputError(
                f"The model {self.network.name} needs each trial's target and distractor, and "
                f"{person.id} was read by congruency alone. Set [conflict] target, distractor and "
                "threat."
            )
        if unknown := set(attended_features([person])) - set(self.features):
            raise InputError(
                f"{person.id} attended to {listing(sorted(unknown))}, and the model knows only "
                f"{listing(self.features)}. Use the model's levels in the events."
            )
        pool = Pool.of([person], self.features)
        return pool.by_person(hidden.decode(Layout(self.network, pool.trials), self.probabilities))[
            0
        ]

    def trial_modulators(self, person: Person, paths: pd.DataFrame) -> pd.DataFrame:
        nodes = {
            name: paths[name + POSTERIOR] / node.sd
            for name, node in self.modulators.items()
            if node.sd
        }
        return pd.DataFrame(nodes, paths.index).join(design.observed_modulators(person.trials))

    def save(self, cohort: Cohort, n_participants: int) -> None:
        network, folder = self.network, cohort.folder / "model"
        tables = network.tables(self.probabilities) if network else {}
        content = _Content(
            features=self.features,
            network=to_dict(network) if network else None,
            tables={name: table.tolist() for name, table in tables.items()},
            modulators=self.modulators,
        )
        cohort.out.json(folder / FILE, content.model_dump())
        first = cohort.records[0]
        card = Card(
            analysis=first.analysis,
            task=cohort.task,
            repetition_time=None,
            n_participants=n_participants,
            settings={key: first.settings[key] for key in (*DENOISING, first.analysis)},
            details={"model": network.name if network else None},
        )
        save_model(cohort.out, folder, card)

    @classmethod
    def load(cls, model: SavedModel) -> Self:
        path = model.file(FILE)
        try:
            content = _Content.model_validate(read_json(path))
            network = from_dict(content.network) if content.network else None
            if set(content.modulators) != set(network.hidden_names if network else ()):
                raise NetworkError("Its modulators are not its hidden nodes.")
            flat = network.flatten(content.tables) if network else np.empty(0)
        except (ValidationError, ValueError) as error:
            cause = f" {error}" if isinstance(error, NetworkError) else ""
            raise InputError(f"{path} is not a whole model.{cause} Save it again.") from None
        return cls(content.features, network, np.maximum(flat, FLOOR), content.modulators)


def model_for(task: str, models: Sequence[SavedModel]) -> SavedModel | None:
    """The saved model of this task or, failing that, the only one given."""
    own = [model for model in models if model.card.task == task] or models
    if len(own) > 1:
        raise InputError(
            f"{len(own)} conflict models could apply to task-{task} "
            f"({listing(str(model.folder) for model in own)}). Give one --model for each task, the "
            "same for every participant."
        )
    return own[0] if own else None


def plan_modulators(
    people: Sequence[Person], paths: Sequence[pd.DataFrame], agreement: pd.Series
) -> dict[str, Modulator]:
    """Decide, from the training trials, which nodes enter the design and which get maps.

    A node that the observed modulators all but determine stays out, so that their own maps remain
    defined. One on which solutions disagree stays in, as a covariate.
    """
    # As one run, so that the attended feature counts even where it changes only between runs.
    observed = [design.observed_modulators(person.trials.assign(run=0)) for person in people]
    on = pd.concat(paths)[agreement.index + POSTERIOR].set_axis(agreement.index, axis=1)
    known = on.notna().all(axis=1).to_numpy()
    others = pd.concat([table - table.mean() for table in observed]).fillna(0).to_numpy()[known]
    plan = {}
    for name, values in on[known].items():
        centred = [own - own.mean() for own in (path[name + POSTERIOR] for path in paths)]
        column = pd.concat(centred).to_numpy()[known, None]
        (inflation,) = design.inflation(column, others)
        if column.std() < CONSTANT_SD:
            plan[name] = Modulator(sd=None, withheld="Its posterior is the same on every trial.")
        elif inflation > design.MAX_INFLATION:
            reason = (
                "It is collinear with the stimuli, the attended feature, response time and errors, "
                f"which explain {1 - 1 / inflation:.0%} of its variance: its variance inflation "
                f"exceeds {design.MAX_INFLATION:g}."
            )
            plan[name] = Modulator(sd=None, withheld=reason)
        else:
            plan[name] = Modulator(sd=values.std(ddof=0), withheld=_disagreement(agreement[name]))
    return plan


def _disagreement(agreement: float) -> str | None:
    if np.isnan(agreement):
        return (
            f"No second admissible solution came within {NEAR_BEST:g} log-likelihood units of the "
            "chosen one, so its path is unconfirmed. Raise [conflict] restarts."
        )
    if agreement < MIN_AGREEMENT:
        return (
            f"Solutions that fit equally well disagree on it (median r = {agreement:.2f}, and "
            f"{MIN_AGREEMENT} is needed)."
        )
    return None
