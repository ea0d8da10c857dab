"""Gaussian smoothing of whole volumes, worked out only where it is wanted."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from affectdyn.inputs.images import Grid

_FWHM_TO_SIGMA = 1 / np.sqrt(8 * np.log(2))
_STRIP = 16


def smooth(volume: NDArray, grid: Grid, fwhm: float) -> NDArray:
    """Smooth one (x, y, z) array. The kernel is symmetric, so weights may take it for the data."""
    return ndimage.gaussian_filter(volume, fwhm * _FWHM_TO_SIGMA / grid.voxel_size)


class Smoother:
    """Gives `smooth(volume)[where]`, in the order of the voxels on disk, from (z, y, x) arrays.

    Along each axis, smoothing is a banded matrix. Multiplying by strips of it, and only over the
    box around `where`, is several times faster than convolving.
    """

    def __init__(self, grid: Grid, fwhm: float, where: NDArray) -> None:
        self._strips: list[list[tuple[slice, slice, NDArray]]] = []
        where = where.T
        if not fwhm:
            self._picks = np.flatnonzero(where)
            return
        (box,) = ndimage.find_objects(where.view(np.uint8))
        self._picks, reach = np.flatnonzero(where[box]), []
        sigmas = fwhm * _FWHM_TO_SIGMA / grid.voxel_size[::-1]
        for size, sigma, wanted in zip(where.shape, sigmas, box, strict=True):
            matrix = ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, 0)[wanted]
            reach.append(_used_columns(matrix))
            self._strips.append(_strips(matrix[:, reach[-1]]))
        self._reach, (z, y, x), (far_z, _, far_x) = (
            tuple(reach),
            where[box].shape,
            where[tuple(reach)].shape,
        )
        self._stages = [
            np.empty(shape, np.float32) for shape in ((far_z, y, far_x), (z, y * far_x), (z * y, x))
        ]

    def __call__(self, volume: NDArray, out: NDArray | None = None) -> NDArray:
        smoothed = self._box(volume) if self._strips else volume
        return smoothed.reshape(-1).take(self._picks, out=out, mode="clip")  # "raise" would copy.

    def _box(self, volume: NDArray) -> NDArray:
        (along_z, along_y, along_x), (first, second, third) = self._strips, self._stages
        block = volume[self._reach]
        for rows, columns, strip in along_y:
            np.matmul(strip, block[:, columns], out=first[:, rows])
        for rows, columns, strip in along_z:
            np.matmul(strip, first.reshape(len(first), -1)[columns], out=second[rows])
        for rows, columns, strip in along_x:
            np.matmul(second.reshape(len(third), -1)[:, columns], strip.T, out=third[:, rows])
        return third


def _used_columns(matrix: NDArray) -> slice:
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1)


def _strips(matrix: NDArray) -> list[tuple[slice, slice, NDArray]]:
    """A few rows at a time, with the columns in which they are not 0, and their values there."""
    rows = [slice(start, start + _STRIP) for start in range(0, len(matrix), _STRIP)]
    spans = [(some, _used_columns(matrix[some])) for some in rows]
    return [(some, columns, matrix[some, columns].copy()) for some, columns in spans]
