"""A network's structure, and where each of its probabilities lies in a flat array.

Every table has one row for each setting of its parents, counted in binary with the first parent
as the highest digit. A hidden node's row is (off, on); the response's is (fast, slow, error).
After the nodes' tables comes one row for each carried node: its state before a run's first trial.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from affectdyn.models.trial_networks.trials import INPUTS, PRIME, RESPONSES, Trials

RESPONSE = "response"


class NetworkError(ValueError):
    """A network, or its tables, cannot be used. The message says how to mend it."""


@dataclass(frozen=True)
class Sign:
    """A contrast on a node's P(on) that must be positive, so that 1 means "on".

    The contrast is the product of `factors`, each coded −1 and +1, times `direction`, over the rows
    in which every parent in `given` is on.
    """

    direction: int
    factors: tuple[str, ...]
    given: tuple[str, ...] = ()


@dataclass(frozen=True)
class Node:
    name: str
    parents: tuple[str, ...]
    signs: tuple[Sign, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return 2 ** len(self.parents), len(RESPONSES) if self.name == RESPONSE else 2

    @property
    def follows(self) -> dict[str, int]:
        """The inputs that the node is declared simply to rise (1) or fall (−1) with."""
        plain = (sign for sign in self.signs if len(sign.factors) == 1 and not sign.given)
        return {sign.factors[0]: sign.direction for sign in plain if sign.factors[0] in INPUTS}

    def settings(self) -> NDArray:
        """(rows, parents): the value of each parent in each row of the table."""
        return binary_digits(len(self.parents))


@dataclass(frozen=True)
class Network:
    """Binary hidden nodes, each after its parents, and the response. Built by `declaration`."""

    name: str
    description: str
    hidden: tuple[Node, ...]
    response: Node
    optional: tuple[str, ...] = ()

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (*self.hidden, self.response)

    @property
    def hidden_names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.hidden)

    @cached_property
    def carried(self) -> tuple[str, ...]:
        """The hidden nodes that reach the next trial."""
        parents = {parent for node in self.nodes for parent in node.parents}
        return tuple(name for name in self.hidden_names if name + PRIME in parents)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The observed parents, with their primes."""
        parents = {parent for node in self.nodes for parent in node.parents}
        return tuple(sorted(name for name in parents if name.removesuffix(PRIME) in INPUTS))

    @property
    def has_memory(self) -> bool:
        return bool(self.carried) or any(name.endswith(PRIME) for name in self.inputs)

    @cached_property
    def table_nodes(self) -> tuple[Node, ...]:
        """All that has a table: the nodes, then each carried node's primed, parentless self."""
        return (*self.nodes, *(Node(name + PRIME, ()) for name in self.carried))

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each table lies in the flat array."""
        ends = np.cumsum([np.prod(node.shape) for node in self.table_nodes]).tolist()
        names = (node.name for node in self.table_nodes)
        return dict(zip(names, map(slice, [0, *ends], ends), strict=False))

    @cached_property
    def row_of(self) -> NDArray:
        """For each place in the flat array, the number of its row."""
        widths = [node.shape[1] for node in self.table_nodes for _ in range(node.shape[0])]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def n_parameters(self) -> int:
        return len(self.row_of) - int(self.row_of[-1]) - 1

    def row_totals(self, values: NDArray) -> NDArray:
        """The sum of each value's row, along the last axis."""
        firsts = np.flatnonzero(np.diff(self.row_of, prepend=-1))
        return np.add.reduceat(values, firsts, axis=-1)[..., self.row_of]

    def tables(self, probabilities: NDArray) -> dict[str, NDArray]:
        """The flat array as one (rows, outcomes) table for each of `table_nodes`."""
        return {
            n.name: probabilities[self.spans[n.name]].reshape(n.shape) for n in self.table_nodes
        }

    def flatten(self, tables: Mapping[str, ArrayLike]) -> NDArray:
        """The reverse of `tables`. A hidden node's table may be given as just its P(on)."""
        parts = []
        for node in self.table_nodes:
            table = np.asarray(tables.get(node.name, ()), dtype=float)
            if table.ndim == 1:
                table = np.column_stack([1 - table, table])
            if table.shape != node.shape or table.min() < 0 or not np.allclose(table.sum(1), 1):
                rows, width = node.shape
                raise NetworkError(
                    f"The table of {node.name} needs {rows} rows of {width} probabilities that "
                    "add up to 1."
                )
            parts.append(table.ravel())
        return np.concatenate(parts)

    def suited_to(self, trials: Trials) -> "Network":
        """The network without those of its optional inputs that never change in these trials."""
        idle = {name for name in self.optional if np.ptp(trials.input(name)) == 0}

        def trim(node: Node) -> Node:
            parents = tuple(name for name in node.parents if name not in idle)
            signs = tuple(s for s in node.signs if idle.isdisjoint(s.factors + s.given))
            return Node(node.name, parents, signs)

        hidden = tuple(map(trim, self.hidden))
        return replace(self, hidden=hidden, response=trim(self.response), optional=())


def binary_digits(n: int) -> NDArray:
    """(2ⁿ, n): the digits of 0 to 2ⁿ − 1, the highest first."""
    return (np.arange(2**n)[:, None] >> np.arange(n - 1, -1, -1)) & 1
