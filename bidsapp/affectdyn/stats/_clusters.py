"""Compiled kernels on the graph of neighbouring voxels. `signflip` is their public face."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, inline="always")
def _root(parent: NDArray, voxel: int) -> int:
    while parent[voxel] != voxel:
        parent[voxel] = parent[parent[voxel]]
        voxel = parent[voxel]
    return voxel


@njit(cache=True, nogil=True)
def enhance(
    values: NDArray, order: NDArray, neighbours: NDArray, extent_powers: NDArray, power: float
) -> NDArray:
    """The exact TFCE integral of each voxel, with the sign of its value.

    Voxels join in `order` of falling absolute value, each to the clusters of its own sign that it
    touches. The voxel that joins stands for the merged cluster from its height down to the height
    at which the cluster next grows, so a voxel's score is a sum along its path through that tree.
    """
    n = len(values)
    parent = np.empty(n, np.int32)
    size = np.empty(n, np.int32)
    newest = np.empty(n, np.int32)  # Of each cluster, the rank of the voxel that joined last.
    joined = np.zeros(n + 1, np.int8)  # The sign of each voxel that has joined. Index −1 is none.
    successor = np.full(n, n, np.int32)
    extent = np.empty(n, np.int32)
    height = np.zeros(n + 1)
    for rank in range(n):
        voxel = order[rank]
        sign = 1 if values[voxel] > 0 else -1
        height[rank] = abs(values[voxel])
        root = voxel
        parent[voxel], size[voxel] = voxel, 1
        for other in neighbours[voxel]:
            if joined[other] == sign:
                found = _root(parent, other)
                if found != root:
                    successor[newest[found]] = rank
                    if size[found] > size[root]:
                        found, root = root, found
                    parent[found] = root
                    size[root] += size[found]
        joined[voxel], newest[root], extent[rank] = sign, rank, size[root]

    area = height * height * height / 3 if power == 2 else height ** (power + 1) / (power + 1)
    by_rank = np.zeros(n + 1)
    scores = np.empty(n)
    for rank in range(n - 1, -1, -1):
        after = successor[rank]
        by_rank[rank] = by_rank[after] + extent_powers[extent[rank]] * (area[rank] - area[after])
        scores[order[rank]] = by_rank[rank] * joined[order[rank]]
    return scores


@njit(cache=True, nogil=True)
def label(values: NDArray, threshold: float, neighbours: NDArray) -> NDArray:
    """Number from 1 the clusters above `threshold` or below its negative; 0 is outside them."""
    labels = np.zeros(len(values), np.int32)
    stack = np.empty(len(values), np.int32)
    count = 0
    for seed in range(len(values)):
        if labels[seed] or not abs(values[seed]) > threshold:
            continue
        sign = 1 if values[seed] > 0 else -1
        count += 1
        labels[seed], stack[0], depth = count, seed, 1
        while depth:
            depth -= 1
            for other in neighbours[stack[depth]]:
                if other >= 0 and not labels[other] and sign * values[other] > threshold:
                    labels[other], stack[depth] = count, other
                    depth += 1
    return labels
