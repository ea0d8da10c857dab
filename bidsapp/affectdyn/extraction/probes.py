"""What analyses ask of the one pass over a BOLD file. A probe is shown each kept volume in turn."""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from typing import Protocol

import nibabel as nib
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from affectdyn.errors import InputError, LeftOut
from affectdyn.extraction.denoising import Denoiser
from affectdyn.extraction.scan import Scan
from affectdyn.extraction.smoothing import Smoother
from affectdyn.extraction.stream import stream_volumes
from affectdyn.resources.resampling import label_coverage, resample_labels

MAX_LOST_SHARE = 0.01
_VALUES_PER_CHUNK = 250_000
_BYTES_MAPPED = 100_000_000


class Probe(Protocol):
    def take(self, row: int, volume: NDArray) -> None:
        """See the `row`-th kept volume: finite float32, with axes (z, y, x)."""


def run_pass(scan: Scan, probes: Sequence[Probe]) -> None:
    """Inflate the run's image once, show it to all the probes, and set `scan.covered`.

    A voxel that is not finite in the first kept volume is 0 throughout. One that is lost later
    keeps its first value meanwhile, so that smoothing spreads no spike from it.
    """
    if not probes or scan.run.bold is None:
        return
    for row, volume in enumerate(stream_volumes(scan.run.bold, scan.kept)):
        flat = volume.reshape(-1)
        if row == 0:
            dead = np.flatnonzero(~np.isfinite(flat))
            first = np.nan_to_num(flat, posinf=0, neginf=0)
            in_mask = scan.mask.T.reshape(-1)
            constant = np.flatnonzero(in_mask)
        if dead.size or not np.isfinite(flat).all():
            flat = flat.copy()
            flat[dead] = 0
            lost = np.flatnonzero(~np.isfinite(flat))
            if lost.size and in_mask[lost].sum() > MAX_LOST_SHARE * in_mask.sum():
                raise InputError(
                    f"{scan.run.bold}: volume {np.flatnonzero(scan.kept)[row]} (from 0) is NaN or "
                    "infinite in much of the brain. Preprocess the run again."
                )
            flat[lost] = first[lost]
        constant = constant[flat[constant] == first[constant]]
        for probe in probes:
            probe.take(row, flat.reshape(volume.shape))
    covered = in_mask.copy()
    covered[constant] = False
    scan.covered = covered.reshape(volume.shape).T


class VoxelSeries:
    """The smoothed series of the voxels in the run's mask, or of those also in `within`.

    The whole volume is smoothed before masking. Columns are in the order on disk: use `pick` and
    `place` to go between them and (x, y, z) arrays. A long run spills into the work folder.
    """

    def __init__(self, scan: Scan, fwhm: float, within: NDArray | None = None) -> None:
        self._scan = scan
        self.where = scan.mask if within is None else scan.mask & within
        if not self.where.any():
            raise LeftOut("Its brain mask does not overlap the maps. Check the registration.")
        self._smoother = Smoother(scan.grid, fwhm, self.where)
        shape = (int(scan.kept.sum()), int(self.where.sum()))
        self._rows_at_once = max(1, _BYTES_MAPPED // (4 * shape[1]))
        self.values: NDArray
        """(kept volumes, voxels) float32"""
        if scan.reserve_memory(4 * shape[0] * shape[1]):
            self.values = np.empty(shape, np.float32)
        else:
            scan.settings.work.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=scan.settings.work) as file:
                for _ in range(
                    shape[0]
                ):  # A full disk then raises here; in a mapped page it kills.
                    file.write(bytes(4 * shape[1]))
                self.values = np.memmap(file, np.float32, "r+", shape=shape)

    def take(self, row: int, volume: NDArray) -> None:
        self._smoother(volume, out=self.values[row])
        self._release_pages()

    def _release_pages(self) -> None:
        """Pages of a spilled series would count as the process's memory until it lets them go."""
        if isinstance(self.values.base, mmap.mmap):
            self.values.base.madvise(mmap.MADV_DONTNEED)

    def pick(self, volume: NDArray) -> NDArray:
        """An (x, y, z) array's values at the columns."""
        return volume.T[self.where.T]

    def place(self, columns: NDArray) -> NDArray:
        """One value a column as an (x, y, z) array, with 0 elsewhere."""
        volume = np.zeros(self.where.shape, columns.dtype, order="F")
        volume.T[self.where.T] = columns
        return volume

    def chunks(self) -> Iterator[tuple[slice, NDArray]]:
        """Blocks of columns as float64, small enough to work on. Uncovered voxels are 0."""
        covered = self.pick(self._scan.covered)
        width = max(512, _VALUES_PER_CHUNK // len(self.values))
        for start in range(0, len(covered), width):
            columns = slice(start, start + width)
            block = np.empty(self.values[:, columns].shape)
            for row in range(0, len(block), self._rows_at_once):
                rows = slice(row, row + self._rows_at_once)
                block[rows] = self.values[rows, columns]
                self._release_pages()
            block[:, ~covered[columns]] = 0
            yield columns, block


def standardised_scores(
    voxels: VoxelSeries, weights: NDArray, denoisers: Sequence[Denoiser]
) -> list[NDArray]:
    """Under each denoiser, `clean(voxels, standardise=True) @ weights`, as (kept volumes, maps).

    Only each voxel's residual variance is needed of the cleaned data: it goes into the weights,
    and the few scores are then cleaned in place of the many voxels.
    """
    if any(denoiser.low_pass for denoiser in denoisers):
        raise ValueError("A low-pass filter is not a projection. Clean the voxels themselves.")
    n_volumes = len(voxels.values)
    # Strategies share most of their confounds, so project once on what they span together.
    left, sizes, _ = np.linalg.svd(np.hstack([one.basis for one in denoisers]), full_matrices=False)
    shared = left[:, sizes > 1e-10]
    own = [one.basis.T @ shared for one in denoisers]
    raw = np.zeros((n_volumes, len(denoisers) * weights.shape[1]))
    for columns, block in voxels.chunks():
        block -= block[0].copy()
        total, parts = np.einsum("ij,ij->j", block, block), shared.T @ block
        scaled = []
        for within in own:
            left_over = total - np.square(within @ parts).sum(axis=0)
            variance = np.where(left_over > 1e-12 * total, left_over, np.inf) / (n_volumes - 1)
            scaled.append(weights[columns] / np.sqrt(variance)[:, None])
        raw += block @ np.hstack(scaled)
    blocks = np.hsplit(raw, len(denoisers))
    return [denoiser.clean(scores) for denoiser, scores in zip(denoisers, blocks, strict=True)]


class RegionMeans:
    """The unsmoothed mean of each region of a label image, over the voxels that the run covers.

    Parameters
    ----------
    index : the labels, in the order of the columns
    within : (x, y, z) booleans on the run's grid, such as grey matter. It narrows the means, but
        does not count against coverage.
    """

    def __init__(
        self, scan: Scan, image: nib.Nifti1Image, index: NDArray, within: NDArray | None = None
    ) -> None:
        self._scan, self._image, self._index = scan, image, np.asarray(index)
        labels = resample_labels(image, scan.grid)
        used = scan.mask & np.isin(labels, index) & (True if within is None else within)
        self._voxels = np.flatnonzero(used.T)
        order = np.argsort(self._index)
        regions = order[np.searchsorted(self._index[order], labels.T[used.T])]
        ones, columns = np.ones(len(regions)), np.arange(len(regions))
        self._sum = sparse.csr_array((ones, (regions, columns)), (len(order), len(regions)))
        self._sums = np.empty((int(scan.kept.sum()), len(order)))

    def take(self, row: int, volume: NDArray) -> None:
        self._latest = volume.reshape(-1).take(self._voxels, mode="clip")
        self._sums[row] = self._sum @ self._latest

    def coverage(self) -> NDArray:
        """The share of each region that the run covers; 0 for one lost in resampling."""
        shares = label_coverage(self._image, self._index, self._scan.covered, self._scan.grid)
        return np.where(self._sum @ self._live() > 0, shares, 0.0)

    def series(self, min_coverage: float) -> NDArray:
        """(kept volumes, regions), not yet denoised. A region covered too little is NaN."""
        live, coverage = self._live(), self.coverage()
        counts = np.where((coverage >= min_coverage) & (coverage > 0), self._sum @ live, np.nan)
        return (self._sums - self._sum @ (self._latest * ~live)) / counts

    def _live(self) -> NDArray:
        return self._scan.covered.T.reshape(-1)[self._voxels]


class GivenParcels:
    """XCP-D's series behind the interface of `RegionMeans`. It needs no pass."""

    def __init__(self, scan: Scan, labels: list[str]) -> None:
        self._values = scan.given_series(labels)

    def take(self, row: int, volume: NDArray) -> None:
        raise AssertionError("A run of parcel series has no volumes.")

    def coverage(self) -> NDArray:
        """1 where XCP-D gave a series and 0 where not: it has applied its own threshold."""
        return (np.ptp(self._values, axis=0) > 0).astype(float)

    def series(self, min_coverage: float) -> NDArray:
        return np.where(self.coverage() > 0, self._values, np.nan)
