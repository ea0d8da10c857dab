"""The E-step of Baum–Welch for many solutions at once.

A trial's joint states are the leaves of a binary tree with one level for each hidden node. Going
down it multiplies the probabilities out, and going up it gathers the expected counts.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from affectdyn.models.trial_networks.lanes import WIDTH, fill, load, store
from affectdyn.models.trial_networks.layout import Layout

FLOOR = 1e-9
"""The least probability in a solution. `_RESCALE` trials at this floor cannot underflow."""
_RESCALE = 24


class _Plan(NamedTuple):
    """Branch b of the tree has the children ``roots + 2b`` and ``roots + 2b + 1``."""

    roots: int
    branch_place: NDArray
    leaf_place: NDArray
    leaf_entry: NDArray
    initial: NDArray
    symbols: NDArray
    bounds: NDArray
    tally: NDArray


class Expectation:
    """Call it with (solutions, places) probabilities for log-likelihoods and expected counts."""

    def __init__(self, layout: Layout) -> None:
        n_hidden, size = len(layout.network.hidden), layout.n_carried
        levels = [layout.factors[k][..., :: 2 ** (n_hidden - k)].ravel() for k in range(n_hidden)]
        cell, before, state = np.indices(layout.factors.shape[1:]).reshape(3, -1)
        self._plan = _Plan(
            roots=layout.n_cells * size,
            branch_place=np.concatenate([np.empty(0, dtype=np.intp), *levels]),
            leaf_place=layout.factors[-1].ravel(),
            leaf_entry=(3 * cell * size + before) * size + layout.after[state],
            initial=np.ascontiguousarray(layout.initial),
            symbols=layout.symbols,
            bounds=layout.bounds,
            tally=np.bincount(layout.symbols, minlength=3 * layout.n_cells).astype(float),
        )
        # A tuple's length is part of its type, so numba unrolls the loops over carried states.
        self._carried = (0,) * size

    def __call__(self, probabilities: NDArray) -> tuple[NDArray, NDArray]:
        n, places = probabilities.shape
        padded = probabilities[np.minimum(np.arange(n + -n % WIDTH), n - 1)]
        blocks = np.ascontiguousarray(padded.reshape(-1, WIDTH, places).transpose(0, 2, 1))
        counts, likelihood = np.zeros_like(blocks), np.zeros((len(blocks), WIDTH))
        _expect(self._plan, self._carried, blocks, counts, likelihood)
        return likelihood.ravel()[:n], counts.transpose(0, 2, 1).reshape(-1, places)[:n]


@njit(cache=True, nogil=True)
def _expect(
    plan: _Plan, carried: tuple, blocks: NDArray, counts: NDArray, likelihood: NDArray
) -> None:
    size = len(carried)
    longest = 0
    for run in range(len(plan.bounds) - 1):
        longest = max(longest, plan.bounds[run + 1] - plan.bounds[run])
    tree = np.empty((plan.roots + 2 * len(plan.branch_place), WIDTH))
    matrices = np.empty((len(plan.tally) * size * size, WIDTH))
    slopes = np.empty((len(matrices), WIDTH))
    forward = np.empty(((longest + 1) * size, WIDTH))
    scales = np.empty((longest, WIDTH))
    backward = np.empty((2 * size, WIDTH))
    for block in range(len(blocks)):
        theta, found, total = blocks[block], counts[block], likelihood[block]
        for entry in range(len(matrices)):
            store(matrices, entry, fill(0.0))
            store(slopes, entry, fill(0.0))
        _descend(plan, size, theta, tree, matrices)
        if size == 1:
            for symbol in range(len(matrices)):
                store(slopes, symbol, fill(plan.tally[symbol]) / load(matrices, symbol))
                for lane in range(WIDTH):
                    total[lane] += plan.tally[symbol] * np.log(matrices[symbol, lane])
        else:
            for state in range(size):
                chance = fill(1.0)
                for place in plan.initial[state]:
                    chance = chance * load(theta, place)
                store(forward, state, chance)
            for run in range(len(plan.bounds) - 1):
                symbols = plan.symbols[plan.bounds[run] : plan.bounds[run + 1]]
                _forward(carried, symbols, matrices, forward, scales, total)
                _backward(carried, symbols, matrices, forward, scales, backward, slopes)
                for state in range(size):
                    chance = load(forward, state) * load(backward, state)
                    for place in plan.initial[state]:
                        store(found, place, load(found, place) + chance)
        _ascend(plan, size, theta, tree, slopes, found)


@njit(cache=True)
def _descend(plan: _Plan, size: int, theta: NDArray, tree: NDArray, matrices: NDArray) -> None:
    """Fill the tree with probabilities, and add its leaves into each symbol's matrix."""
    for root in range(plan.roots):
        store(tree, root, fill(1.0))
    for branch, place in enumerate(plan.branch_place):
        for value in range(2):
            chance = load(tree, branch) * load(theta, place + value)
            store(tree, plan.roots + 2 * branch + value, chance)
    for leaf, place in enumerate(plan.leaf_place):
        chance = load(tree, len(plan.branch_place) + leaf)
        for response in range(3):
            entry = plan.leaf_entry[leaf] + response * size * size
            store(matrices, entry, load(matrices, entry) + chance * load(theta, place + response))


@njit(cache=True)
def _ascend(
    plan: _Plan, size: int, theta: NDArray, tree: NDArray, slopes: NDArray, counts: NDArray
) -> None:
    """Turn the log-likelihood's slope in each matrix entry into expected counts."""
    for leaf, place in enumerate(plan.leaf_place):
        chance, visits = load(tree, len(plan.branch_place) + leaf), fill(0.0)
        for response in range(3):
            entry = plan.leaf_entry[leaf] + response * size * size
            count = chance * load(theta, place + response) * load(slopes, entry)
            store(counts, place + response, load(counts, place + response) + count)
            visits = visits + count
        store(tree, len(plan.branch_place) + leaf, visits)
    for branch in range(len(plan.branch_place) - 1, -1, -1):
        place = plan.branch_place[branch]
        off, on = load(tree, plan.roots + 2 * branch), load(tree, plan.roots + 2 * branch + 1)
        store(counts, place, load(counts, place) + off)
        store(counts, place + 1, load(counts, place + 1) + on)
        store(tree, branch, off + on)


@njit(cache=True)
def _forward(
    carried: tuple,
    symbols: NDArray,
    matrices: NDArray,
    forward: NDArray,
    scales: NDArray,
    likelihood: NDArray,
) -> None:
    """Filter one run. The state is brought back to a sum of 1 every so often, and at the end."""
    size = len(carried)
    for start in range(0, len(symbols), _RESCALE):
        stop = min(start + _RESCALE, len(symbols))
        for t in range(start, stop):
            entry = symbols[t] * size * size
            for j in range(size):
                chance = load(forward, t * size) * load(matrices, entry + j)
                for i in range(1, size):
                    chance = chance + load(forward, t * size + i) * load(
                        matrices, entry + i * size + j
                    )
                store(forward, (t + 1) * size + j, chance)
        total = fill(0.0)
        for j in range(size):
            total = total + load(forward, stop * size + j)
        scale = fill(1.0) / total
        store(scales, start, scale)
        for j in range(size):
            store(forward, stop * size + j, load(forward, stop * size + j) * scale)
        for lane in range(WIDTH):
            likelihood[lane] -= np.log(scales[start, lane])


@njit(cache=True)
def _backward(
    carried: tuple,
    symbols: NDArray,
    matrices: NDArray,
    forward: NDArray,
    scales: NDArray,
    backward: NDArray,
    slopes: NDArray,
) -> None:
    """Add one run to the slopes. `backward` holds two trials' messages, the even one first."""
    size = len(carried)
    for j in range(2 * size):
        store(backward, j, fill(1.0))
    for start in range((len(symbols) - 1) // _RESCALE * _RESCALE, -1, -_RESCALE):
        stop = min(start + _RESCALE, len(symbols))
        for j in range((stop & 1) * size, (stop & 1) * size + size):
            store(backward, j, load(backward, j) * load(scales, start))
        for t in range(stop - 1, start - 1, -1):
            now, later = (t & 1) * size, size - (t & 1) * size
            for i in range(size):
                entry = (symbols[t] * size + i) * size
                before, message = load(forward, t * size + i), fill(0.0)
                for j in range(size):
                    after = load(backward, later + j)
                    message = message + load(matrices, entry + j) * after
                    store(slopes, entry + j, load(slopes, entry + j) + before * after)
                store(backward, now + i, message)
