"""A network unrolled over one trial: every joint state, and the probabilities it multiplies.

A *cell* is a combination of the inputs that occurs in the trials, and a *symbol* is a cell with a
response. Only carried nodes link trials, so each symbol is one small matrix from the carried state
before the trial to the carried state after it.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from affectdyn.models.trial_networks.network import Network, Node, binary_digits
from affectdyn.models.trial_networks.trials import PRIME, RESPONSES, Trials


class Layout:
    """Index arrays that tie a network to some trials. Places are those of the flat array.

    Attributes
    ----------
    symbols : (trials,)
    states : (hidden states, hidden nodes) the value of each node in each joint hidden state
    after : (hidden states,) the carried state that each hidden state leaves
    factors : (hidden nodes + 1, cells, carried states, hidden states)
        The place of each node's probability. The last is the response's, for a fast response.
    initial : (carried states, carried nodes) the places that multiply to a state's first chance
    """

    def __init__(self, network: Network, trials: Trials) -> None:
        self.network, self.trials = network, trials
        inputs = {name: trials.input(name) for name in network.inputs}
        codes = _number(inputs, network.inputs) + np.zeros(len(trials), dtype=np.intp)
        _, examples, cells = np.unique(codes, return_index=True, return_inverse=True)
        self.symbols = cells * len(RESPONSES) + trials.response
        self.bounds = trials.bounds
        self.states = binary_digits(len(network.hidden))
        before = binary_digits(len(network.carried))
        self.n_cells, self.n_carried = len(examples), len(before)

        values = {name: column[examples, None, None] for name, column in inputs.items()}
        values |= {name + PRIME: before[:, [i]] for i, name in enumerate(network.carried)}
        values |= dict(zip(network.hidden_names, self.states.T, strict=True))
        self.after = _number(values, network.carried) + np.zeros(len(self.states), dtype=np.intp)
        self.factors = np.empty(
            (len(network.nodes), self.n_cells, self.n_carried, len(self.states)), dtype=np.intp
        )
        for i, node in enumerate(network.nodes):
            row = network.spans[node.name].start + _number(values, node.parents) * node.shape[1]
            self.factors[i] = row + values.get(node.name, 0)
        firsts = [network.spans[name + PRIME].start for name in network.carried]
        self.initial = before + np.array(firsts, dtype=np.intp)

    @cached_property
    def reachable(self) -> NDArray:
        """Which places lie in a row whose setting of the inputs occurs in these trials."""
        row_of = self.network.row_of
        return np.isin(row_of, row_of[np.concatenate([self.factors.ravel(), self.initial.ravel()])])

    def signs(self, node: Node) -> NDArray:
        """(contrasts, rows): weights on the node's P(on) whose sums must be positive.

        Rows that the trials cannot reach have no weight, and a contrast with only one side left
        is dropped.
        """
        settings = dict(zip(node.parents, node.settings().T, strict=True))
        reachable = self.reachable[self.network.spans[node.name]][::2]
        contrasts = []
        for sign in node.signs:
            side = sign.direction * np.prod([2 * settings[name] - 1 for name in sign.factors], 0)
            side = side * reachable * np.prod([settings[name] for name in sign.given], 0)
            up, down = side > 0, side < 0
            if up.any() and down.any():
                contrasts.append(up / up.sum() - down / down.sum())
        return np.reshape(contrasts, (len(contrasts), node.shape[0]))

    def joint(self, probabilities: NDArray) -> NDArray:
        """(symbols, carried states before, hidden states): P(hidden state, response | the rest)."""
        hidden = probabilities[self.factors[:-1]].prod(axis=0)
        places = self.factors[-1][:, None] + np.arange(len(RESPONSES))[:, None, None]
        return (hidden[:, None] * probabilities[places]).reshape(-1, *hidden.shape[1:])

    def first(self, probabilities: NDArray) -> NDArray:
        """(carried states,): their probabilities before a run's first trial."""
        return probabilities[self.initial].prod(axis=1)

    @cached_property
    def leaves(self) -> NDArray:
        """(hidden states, carried states): 1 where the hidden state leaves the carried state."""
        return np.eye(self.n_carried)[self.after]


def _number(values: Mapping[str, NDArray], names: tuple[str, ...]) -> NDArray:
    """The named binary values read as the digits of a number, the highest first."""
    number = np.zeros((), dtype=np.intp)
    for name in names:
        number = 2 * number + values[name]
    return number
