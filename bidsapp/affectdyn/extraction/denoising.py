"""Remove drift, slow cosines and confounds in one regression on the kept volumes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LOW_PASS_ORDER = 5


@dataclass(frozen=True)
class Band:
    """What an analysis keeps: cut-offs in Hz, and the order of the polynomial trend removed."""

    high_pass: float | None = None
    low_pass: float | None = None
    trend: int = 0

    def width(self, repetition_time: float) -> float:
        nyquist = 0.5 / repetition_time
        return min(self.low_pass or nyquist, nyquist) - (self.high_pass or 0)


class Denoiser:
    """One run's denoising. Every series that it takes or gives holds the kept volumes only.

    Parameters
    ----------
    kept : (volumes,) booleans
    confounds : (kept volumes, columns)
    """

    def __init__(
        self, kept: NDArray, repetition_time: float, band: Band, confounds: NDArray
    ) -> None:
        self._kept = kept
        self._cutoff = 2 * repetition_time * (band.low_pass or np.inf)
        n_volumes = len(kept)
        phase = (np.flatnonzero(kept) + 0.5) / n_volumes
        n_cosines = min(n_volumes - 1, int(2 * n_volumes * repetition_time * (band.high_pass or 0)))
        varying = confounds[:, np.ptp(confounds, axis=0) > 0]
        varying = self._low_pass(varying - varying.mean(axis=0))
        design = np.column_stack(
            [
                np.polynomial.legendre.legvander(2 * phase - 1, band.trend),
                np.cos(np.pi * np.outer(phase, np.arange(1, n_cosines + 1))),
                varying,
            ]
        )
        left, sizes, _ = np.linalg.svd(design / np.linalg.norm(design, axis=0), full_matrices=False)
        self.basis: NDArray = left[:, sizes > 1e-9 * sizes[0]]
        """An orthonormal basis of all that is regressed out, the constant included."""
        seconds = kept.sum() * repetition_time
        self.degrees_of_freedom = float(
            2 * band.width(repetition_time) * seconds - varying.shape[1]
        )

    @property
    def low_passes(self) -> bool:
        return self._cutoff < 1

    def clean(self, series: NDArray, *, standardise: bool = False) -> NDArray:
        """Denoise (kept volumes, channels).

        A NaN column stays NaN. When standardising, so does one with nothing left of it.
        """
        values = np.asarray(series, dtype=float)
        centred = self._low_pass(values - values.mean(axis=0))
        residuals = centred - self.basis @ (self.basis.T @ centred)
        if not standardise:
            return residuals
        spread = residuals.std(axis=0, ddof=1)
        return residuals / np.where(spread > 1e-9 * np.abs(values).max(axis=0), spread, np.nan)

    def _low_pass(self, series: NDArray) -> NDArray:
        """Fill gaps by linear interpolation, filter both ways, and take the kept volumes again.

        Regressing out fast cosines instead would flatten the volumes beside a gap.
        """
        if not self.low_passes or not series.size:
            return series
        from scipy import signal

        place = np.interp(
            np.arange(len(self._kept)), np.flatnonzero(self._kept), np.arange(len(series))
        )
        before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
        share = (place - before).reshape(-1, *[1] * (series.ndim - 1))
        filled = series[before] * (1 - share) + series[after] * share
        sections = signal.butter(LOW_PASS_ORDER, self._cutoff, output="sos")
        padded = signal.sosfiltfilt(
            sections, filled, axis=0, padtype="constant", padlen=len(filled) - 1
        )
        return padded[self._kept]
