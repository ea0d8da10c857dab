"""A low-pass filter for series with gaps.

Regressing out fast cosines would flatten the volumes beside a gap, which a state model would take
for a state. So gaps are filled by linear interpolation (the nearest value at the ends) and the
series is filtered both ways. That errs the other way, because a volume's noise is copied across
the gap beside it; `edge_gain` says by how much, so that it can be divided out.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

ORDER = 5
_ROWS_AT_ONCE = 256
_SMOOTHING = 2
_PERIODS = 3
"""How far the filter's response reaches, in periods of the cut-off."""
_RINGING, _MOST_PADDING = 45, 10_000
"""Padding in which the response falls to 1e-12, so that the FFT does not join the two ends."""


class LowPass:
    """Takes and gives the kept volumes. `cutoff` is a share of the Nyquist frequency."""

    def __init__(self, kept: NDArray, cutoff: float) -> None:
        self._kept, self._cutoff = np.flatnonzero(kept), cutoff
        place = np.interp(np.arange(len(kept)), self._kept, np.arange(len(self._kept)))
        before, share = np.floor(place).astype(int), place % 1
        volumes, neighbours = np.tile(np.arange(len(kept)), 2), np.r_[before, np.ceil(place)]
        self._fill = sparse.csr_array((np.r_[1 - share, share], (volumes, neighbours.astype(int))))

    def __call__(self, series: NDArray) -> NDArray:
        return self._filter(self._fill @ series)[self._kept]

    def _filter(self, filled: NDArray) -> NDArray:
        """A Butterworth filter run both ways, with the end values held beyond the ends.

        It is applied as its gain at each frequency, since scipy.signal takes far longer to import
        than a run takes to filter.
        """
        edge = np.tan(np.pi * self._cutoff / 2)
        # The response rings longest for cut-offs near 0 and near the Nyquist frequency.
        margin = min(int(_RINGING * (edge + 1 / edge)), _MOST_PADDING)
        size = fft.next_fast_len(len(filled) + 2 * margin, real=True)
        padded = filled[np.clip(np.arange(size) - margin, 0, len(filled) - 1)]
        gain = 1 / (1 + (np.tan(np.pi * fft.rfftfreq(size)) / edge) ** (2 * ORDER))
        return fft.irfft(gain * fft.rfft(padded.T), size).T[margin : margin + len(filled)]

    def edge_gain(self, series: NDArray, slow: NDArray) -> NDArray:
        """Each value's standard deviation after filtering, relative to the run's median.

        It is what a stationary series with each column's own spectrum would give.

        Parameters
        ----------
        series : (kept volumes, channels), before this filter and without `slow`
        slow : an orthonormal basis of the trend and slow cosines that are regressed out after it
        """
        n_volumes = self._fill.shape[0]
        spectra = self._spectra(series)
        # What the high-pass took is not known. Take it to be as strong as the octave above.
        edge = slow.shape[1]
        spectra[:edge] = spectra[edge : 2 * edge].mean(axis=0)

        mixing = self._as_matrix()
        removed = (mixing.T @ slow).T
        variances = np.empty(series.shape)
        for start in range(0, len(series), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            weights = np.zeros((len(slow[rows]), 2 * n_volumes))
            weights[:, self._kept] = mixing[rows].toarray() - slow[rows] @ removed
            variances[rows] = np.abs(fft.rfft(weights)) ** 2 @ spectra
        variances[:, ~(variances > 0).all(axis=0)] = 1
        return np.sqrt(variances / np.median(variances, axis=0))

    def _spectra(self, series: NDArray) -> NDArray:
        """From the autocovariance over pairs of kept volumes."""
        n_volumes = self._fill.shape[0]

        def lagged_products(values: NDArray) -> NDArray:
            padded = np.zeros((2 * n_volumes, values.shape[1]))
            padded[self._kept] = values
            return fft.irfft(np.abs(fft.rfft(padded, axis=0)) ** 2, axis=0)

        pairs = lagged_products(np.ones((len(series), 1)))
        taper = np.fft.fftshift(np.bartlett(2 * n_volumes + 1)[:-1])[:, None] ** _SMOOTHING
        autocovariance = lagged_products(series) / np.maximum(pairs, 1) * taper
        return np.clip(fft.rfft(autocovariance, axis=0).real, 0, None)

    def _as_matrix(self) -> sparse.csr_array:
        """The filter as a (kept, kept) matrix, with its response cut off where it has died out."""
        n_volumes, reach = self._fill.shape[0], int(2 * _PERIODS / self._cutoff)
        offsets = np.arange(-reach, reach + 1)
        response = self._filter(np.eye(1, 4 * reach + 1, 2 * reach)[0])[offsets + 2 * reach]
        sources = np.clip(self._kept[:, None] + offsets, 0, n_volumes - 1)
        rows = np.repeat(np.arange(len(sources)), len(offsets))
        entries = (np.tile(response, len(sources)), (rows, sources.ravel()))
        return sparse.csr_array(entries, (len(sources), n_volumes)) @ self._fill
