"""One run's states under a model, its measures, and the files that hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.networks.columns import STATE_MEASURES, SWITCHING
from affectdyn.errors import LeftOut
from affectdyn.inputs.names import Name
from affectdyn.models import markov
from affectdyn.models.hmm import StateModel
from affectdyn.models.states import Visits
from affectdyn.outputs.batch import Batch
from affectdyn.outputs.records import run_file

SERIES_FILE = "desc-networks_timeseries.tsv"
COVERAGE_FILE = "desc-networks_coverage.tsv"
IMAGE_FILE = "desc-networks_dseg.nii.gz"
STATES_FILE = "desc-network_states.tsv"


def state_names(n_states: int) -> list[str]:
    return [f"state{number}" for number in range(1, n_states + 1)]


def state_measures(visits: Visits, repetition_time: float) -> pd.DataFrame:
    """One row a state, with the `STATE_MEASURES`."""
    return pd.DataFrame(
        {
            "state": np.arange(len(visits.volumes)) + 1,
            "occupancy": visits.occupancy,
            "dwell_time": visits.dwell * repetition_time,
            "mean_visit": visits.plain_dwell * repetition_time,
            "visits": visits.count,
        }
    )


@dataclass(frozen=True)
class Decoding:
    """`path` and `probabilities` have a row for each acquired volume."""

    path: NDArray
    probabilities: NDArray
    log_likelihood: float

    @classmethod
    def of(cls, model: StateModel, networks: Sequence[str], series: pd.DataFrame) -> Self:
        """Decode a run's table, by those of the model's `networks` that it has."""
        values = series[list(networks)].to_numpy(float)
        present = np.flatnonzero(~np.isnan(values).all(axis=0))
        if not present.size:
            raise LeftOut("It has none of the model's networks.")
        if len(present) < len(networks):
            model, values = model.marginal(present), values[:, present]
        smoothed = model.smooth(values)
        return cls(model.decode(values), smoothed.probabilities, smoothed.log_likelihood)

    def write(
        self,
        out: Batch,
        name: Name,
        repetition_time: float,
        start_time: float | None,
        about: Mapping[str, Any],
        desc: str = "network",
    ) -> None:
        """Add the run's files. Their bytes are the same whichever level writes them."""
        n_states = self.probabilities.shape[1]
        names, visits = state_names(n_states), Visits.of([self.path], n_states)
        metadata = {
            "Sources": [f"bids::{run_file(name, SERIES_FILE).as_posix()}"],
            "RepetitionTime": repetition_time,
            "StartTime": start_time,
            **about,
        }
        states = pd.DataFrame(self.probabilities.round(8), columns=names)
        states.insert(0, "state", np.where(self.path >= 0, self.path + 1, np.nan))
        out.table(
            run_file(name, f"desc-{desc}_states.tsv"),
            states,
            "The network state at each acquired volume. Censored and wild volumes are n/a.",
            {
                "state": "The state on the likeliest path (Viterbi), from 1.",
                "*": "The probability of this state, given the whole run.",
            },
            **metadata,
            LogLikelihood=round(self.log_likelihood, 4),
        )
        measures = state_measures(visits, repetition_time)
        out.table(
            run_file(name, f"desc-{desc}_metrics.tsv"),
            measures.assign(switching_rate=visits.switching / repetition_time),
            "Measures of each state on the run's likeliest path. The switching rate is the run's.",
            {**STATE_MEASURES, "switching_rate": SWITCHING},
            **metadata,
        )
        matrix = pd.DataFrame(markov.transition_matrix(visits.transitions), columns=names)
        matrix.insert(0, "from_state", measures["state"])
        out.table(
            run_file(name, f"desc-{desc}_transitions.tsv"),
            matrix.assign(transitions=visits.transitions.sum(axis=1)),
            "Transitions between neighbouring kept volumes on the run's likeliest path.",
            {
                "from_state": "The state left.",
                "transitions": "Steps counted from it.",
                "*": "Share of them that enter this state.",
            },
            **metadata,
        )
