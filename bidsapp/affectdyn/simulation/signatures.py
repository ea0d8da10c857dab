"""Simulated experience that raises some parcels' activity and couples others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from affectdyn.models.connectivity import edges_of, features
from affectdyn.models.svr_anatomy import ParcelFeatures
from affectdyn.models.svr_validation import Outcomes


@dataclass(frozen=True, eq=False)
class Planted:
    """Masks of the parcels that an experience activates, and of those that it couples."""

    active: NDArray
    coupled: NDArray
    activation: float
    coupling: float

    @classmethod
    def first_parcels(cls, n_parcels: int, activation: float, coupling: float) -> "Planted":
        """Five parcels are activated and the next six are coupled."""
        index = np.arange(n_parcels)
        return cls(index < 5, (index >= 5) & (index < 11), activation, coupling)

    @property
    def edges(self) -> NDArray:
        return edges_of(self.coupled, both_ends=True)

    def series(self, intensity: NDArray, rng: np.random.Generator) -> NDArray:
        """(volumes, parcels) of unit-variance noise, shaped by an intensity from 0 to 1."""
        noise = slow_noise((len(intensity), len(self.active) + 1), 0.3, rng)
        share = np.outer(self.coupling * np.clip(intensity, 0, 1), self.coupled)
        series = np.sqrt(1 - share) * noise[:, 1:] + np.sqrt(share) * noise[:, :1]
        return series + self.activation * np.outer(intensity, self.active)


def slow_noise(shape: tuple[int, ...], memory: float, rng: np.random.Generator) -> NDArray:
    """Stationary noise of unit variance, with this lag-1 autocorrelation along the first axis."""
    steps = rng.standard_normal(shape)
    steps[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], steps, axis=0)


def rated_study(
    planted: Planted,
    n_participants: int,
    rng: np.random.Generator,
    *,
    memory: float = 0.0,
    drift: float = 0.0,
) -> tuple[ParcelFeatures, Outcomes]:
    """Features of four rating levels per participant, each pooled from four trials of 12 volumes.

    Parameters
    ----------
    memory : the autocorrelation of successive trials' ratings
    drift : the size of slow noise in the brain, half of it common to all participants
    """
    shape = (16 * 12, len(planted.active))
    common = slow_noise(shape, 0.995, rng)
    rows, values = [], []
    for _ in range(n_participants):
        levels = slow_noise((16,), memory, rng).argsort().argsort() // 4
        level_of_volume = np.repeat(levels, 12)
        series = planted.series(level_of_volume / 3, rng)
        series += drift * np.sqrt(0.5) * (common + slow_noise(shape, 0.995, rng))
        series = (series - series.mean(axis=0)) / series.std(axis=0)
        rows += [features(series[level_of_volume == level]) for level in range(4)]
        values.append(3 + 1.5 * np.arange(4) + rng.normal(0, 0.5))
    participants = np.repeat(np.arange(n_participants), 4)
    activation, connectivity = (np.array(block) for block in zip(*rows, strict=True))
    outcomes = Outcomes(np.concatenate(values), participants, participants)
    return ParcelFeatures(activation, connectivity), outcomes
