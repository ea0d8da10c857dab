"""Simulate hidden states and responses from a network."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from affectdyn.models.trial_networks.layout import Layout
from affectdyn.models.trial_networks.network import Network
from affectdyn.models.trial_networks.trials import RESPONSES, Trials


def sample(
    network: Network, probabilities: NDArray, design: Trials, rng: np.random.Generator
) -> tuple[Trials, NDArray]:
    """The design's trials with new responses, and the (trials, hidden nodes) states behind them."""
    layout = Layout(network, design)
    n_states = len(layout.states)
    joint = layout.joint(probabilities).reshape(layout.n_cells, len(RESPONSES), -1, n_states)
    ladder = joint.transpose(0, 2, 1, 3).reshape(layout.n_cells, layout.n_carried, -1).cumsum(-1)
    ladder /= ladder[..., -1:]
    first = layout.first(probabilities)
    carried = rng.choice(len(first), size=len(design.lengths), p=first / first.sum())
    drawn = np.empty(len(design), dtype=np.intp)
    for step in range(design.lengths.max()):
        runs = np.flatnonzero(design.lengths > step)
        now = layout.bounds[runs] + step
        rungs = ladder[layout.symbols[now] // len(RESPONSES), carried[runs]]
        drawn[now] = (rungs <= rng.random((len(now), 1))).sum(axis=1)
        carried[runs] = layout.after[drawn[now] % n_states]
    return replace(design, response=drawn // n_states), layout.states[drawn % n_states]
