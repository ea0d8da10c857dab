"""Gaussian smoothing of whole volumes, worked out only where it is wanted."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from affectdyn.inputs.images import Grid

_FWHM_TO_SIGMA = 1 / np.sqrt(8 * np.log(2))


def smooth(volume: NDArray, grid: Grid, fwhm: float) -> NDArray:
    """Smooth one (x, y, z) array. The kernel is symmetric, so weights may take it for the data."""
    return ndimage.gaussian_filter(volume, fwhm * _FWHM_TO_SIGMA / grid.voxel_size)


class Smoother:
    """Gives `smooth(volume)[where]`, in the order of the voxels on disk, from (z, y, x) arrays.

    Each axis is one matrix product over the box around `where`, which is several times faster
    than convolving.
    """

    def __init__(self, grid: Grid, fwhm: float, where: NDArray) -> None:
        where = where.T
        (box,) = ndimage.find_objects(where.view(np.uint8))
        self._picks = np.flatnonzero(where[box])
        self._reach, self._kernels = box, []
        if fwhm:
            reach = []
            sigmas = fwhm * _FWHM_TO_SIGMA / grid.voxel_size[::-1]
            for size, sigma, wanted in zip(where.shape, sigmas, box, strict=True):
                kernel = ndimage.gaussian_filter1d(np.eye(size), sigma, axis=0)[wanted]
                used = np.flatnonzero(kernel.any(axis=0))
                reach.append(slice(used[0], used[-1] + 1))
                self._kernels.append(kernel[:, reach[-1]].astype(np.float32))
            self._reach = tuple(reach)

    def __call__(self, volume: NDArray) -> NDArray:
        block = volume[self._reach]
        if self._kernels:
            along_z, along_y, along_x = self._kernels
            block = along_y @ block
            block = along_z @ block.reshape(len(block), -1)
            block = block.reshape(-1, along_x.shape[1]) @ along_x.T
        return block.reshape(-1).take(self._picks)
