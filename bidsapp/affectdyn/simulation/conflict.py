"""A simulated emotional Stroop task, with blocks that attend to the face or to the scene."""

import numpy as np
from numpy.typing import NDArray

from affectdyn.models.trial_networks.declaration import shipped
from affectdyn.models.trial_networks.sampling import sample
from affectdyn.models.trial_networks.trials import Trials

_BY_DETECTORS = [[0.92, 0.06, 0.02], [0.05, 0.87, 0.08], [0.12, 0.83, 0.05], [0.8, 0.17, 0.03]]
_FEATURE_DETECTORS = {"detector1": [0.35, 0.03, 0.5, 0.97], "detector2": [0.03, 0.1, 0.97, 0.85]}
_ROLE_DETECTORS = {
    "target_detector": [0.4, 0.03, 0.6, 0.97],
    "distractor_detector": [0.03, 0.15, 0.3, 0.97],
}
TRUE_TABLES: dict[str, dict[str, list]] = {
    "cohen": {"attention": [0.1, 0.9], **_FEATURE_DETECTORS, "response": _BY_DETECTORS},
    "modified_cohen": {
        "attention": [0.45, 0.03, 0.35, 0.97],
        **_FEATURE_DETECTORS,
        "conflict": [0.05, 0.95, 0.95, 0.05],
        "response": _BY_DETECTORS,
        "conflict'": [0.5],
    },
    "mathews": {
        "effort": [0.6],
        "threat_evaluation": [0.5],
        **_ROLE_DETECTORS,
        "response": _BY_DETECTORS,
    },
    "modified_mathews": {
        "effort": [0.1, 0.95, 0.95, 0.1],
        "threat_evaluation": [0.05, 0.1, 0.9, 0.95],
        **_ROLE_DETECTORS,
        "response": _BY_DETECTORS,
        "target_detector'": [0.5],
        "distractor_detector'": [0.5],
    },
    "wyble": {
        "control": [0.3, 0.03, 0.97, 0.8],
        "demand": [0.85, 0.03, 0.15, 0.97],
        "detector1": [0.1, 0.03, 0.9, 0.97],
        "detector2": [0.03, 0.1, 0.97, 0.9],
        "category": [0.03, 0.1, 0.2, 0.95, 0.97, 0.2, 0.3, 0.03],
        "conflict": [0.05, 0.95],
        "negative_emotion": [0.03, 0.5, 0.8, 0.97],
        "response": [[0.92, 0.06, 0.02], [0.06, 0.87, 0.07]],
        "conflict'": [0.5],
        "negative_emotion'": [0.5],
    },
}
"""Tables from which each model is simulated: P(on) by row, and (fast, slow, error) by row."""


def task_design(n_runs: int, n_trials: int, rng: np.random.Generator) -> Trials:
    """Runs of two blocks, one for each instruction, with the four stimulus pairs balanced."""
    pairs = rng.permuted(np.tile(np.arange(n_trials) % 4, (n_runs, 1)), axis=1).ravel()
    instruction = (np.arange(n_runs)[:, None] + (np.arange(n_trials) >= n_trials / 2)) % 2
    lengths = np.full(n_runs, n_trials)
    return Trials(pairs // 2, pairs % 2, instruction.ravel(), np.zeros_like(pairs), lengths)


def simulate_model(name: str, design: Trials, rng: np.random.Generator) -> tuple[Trials, NDArray]:
    """Responses from one of the five models, and the hidden states behind them."""
    network = shipped(name)
    return sample(network, network.flatten(TRUE_TABLES[name]), design, rng)
