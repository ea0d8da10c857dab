"""A linear signature on parcels' activation and connectivity, and how it scores a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from affectdyn.models import connectivity
from affectdyn.models.svr import SVRFit
from affectdyn.models.svr_anatomy import ParcelFeatures


class Blocks(NamedTuple):
    """One number for each parcel, and one for each edge."""

    activation: NDArray
    connectivity: NDArray


@dataclass(frozen=True, eq=False)
class Signature:
    """The score is intercept + weights · features. `means` are the training features'."""

    labels: list[str]
    weights: Blocks
    means: Blocks
    intercept: float

    @classmethod
    def of_several(
        cls,
        fits: Sequence[SVRFit],
        features: ParcelFeatures,
        means: Sequence[Blocks],
        labels: list[str],
    ) -> list[Self]:
        """The weights of models that were fitted to these features, with their training means."""
        fields = zip(*(vars(fit).values() for fit in fits), strict=True)
        together = SVRFit(*map(np.array, fields))
        activation = together.weights(0, features.activation)
        edges = together.weights(1, features.connectivity).astype(np.float32)
        return [
            cls(labels, Blocks(*weights), own, float(intercept))
            for *weights, own, intercept in zip(
                activation, edges, means, together.intercept, strict=True
            )
        ]

    def on(self, labels: Sequence[str]) -> tuple[Blocks, float, float]:
        """Weights, intercept and coverage for data that has these parcels, in this order.

        A feature that the data lacks is held at its training mean. Coverage is the share of the
        squared weight that remains, in the block that loses more.
        """
        if list(labels) == self.labels:
            return self.weights, self.intercept, 1.0
        place = {label: at for at, label in enumerate(self.labels)}
        n, rows = len(place), np.array([place.get(label, len(place)) for label in labels], int)
        matrix = np.pad(connectivity.to_matrix(self.weights.connectivity, n), (0, 1))
        weights = Blocks(
            np.append(self.weights.activation, 0)[rows],
            matrix[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)],
        )
        lost = ~np.isin(np.arange(n), rows)
        intercept, coverage = self.intercept, 1.0
        gone = np.flatnonzero(lost), connectivity.edges_of(lost, both_ends=False)
        for block, means, columns in zip(self.weights, self.means, gone, strict=True):
            intercept += float(block[columns].astype(float) @ means[columns])
            if block.any():
                power = np.square(block, dtype=float)
                coverage = min(coverage, float(1 - power[columns].sum() / power.sum()))
        return weights, intercept, coverage


@dataclass(frozen=True, eq=False)
class TrainedSignatures:
    """The signatures that one cohort trained, by feature set.

    Attributes
    ----------
    cohort, task : its label and its task
    stimuli, courses : what it saw, as `same_stimuli.Shown` has it
    preprocessing : its input, atlas and denoising
    by_fold : for each fold of participants, the signature that was trained without them
    """

    cohort: str
    task: str
    stimuli: Mapping[str, float]
    courses: Sequence[Sequence[float]]
    preprocessing: tuple
    of_everyone: dict[str, Signature]
    by_fold: dict[str, list[Signature]]
    fold_of_subject: dict[str, int]
    fold_of_unit: dict[str, int]

    def fold_of(self, subject: str, unit: str) -> int | None:
        """The fold of a participant or of their family, if they trained the signatures."""
        return self.fold_of_subject.get(subject, self.fold_of_unit.get(unit))

    def without(self, features: str, subject: str, unit: str) -> Signature:
        """The version that has seen neither a participant nor their family."""
        fold = self.fold_of(subject, unit)
        return self.of_everyone[features] if fold is None else self.by_fold[features][fold]


class Scorer:
    """Several signatures, fitted to the parcels that some data has.

    Series are (volumes, all parcels), with NaN rows where censored. Scores have one column a
    signature, which is NaN if its coverage is under `min_coverage`.
    """

    def __init__(
        self,
        signatures: Sequence[Signature],
        labels: Sequence[str],
        present: NDArray,
        min_coverage: float,
    ) -> None:
        used = {label for signature in signatures for label in signature.labels}
        self._columns = np.flatnonzero(present & np.array([label in used for label in labels]))
        own = [labels[column] for column in self._columns.tolist()]
        weights, intercepts, coverage = zip(*(one.on(own) for one in signatures), strict=True)
        self.coverage = np.array(coverage)
        self._activation, self._connectivity = (np.array(b) for b in zip(*weights, strict=True))
        usable = (self.coverage >= min_coverage) & (self.coverage > 1e-9)
        self._intercepts = np.where(usable, intercepts, np.nan)

    def volumes(self, series: NDArray) -> NDArray:
        """Each volume's dot product with the activation weights; NaN for a signature with none."""
        usable = self._activation.any(axis=1) & ~np.isnan(self._intercepts)
        return np.where(usable, series[:, self._columns] @ self._activation.T, np.nan)

    def windows(self, series: NDArray, repetition_time: float, seconds: float) -> NDArray:
        """The predicted rating in the window around each volume."""
        if not len(self._columns):
            return np.full((len(series), len(self._intercepts)), np.nan)
        return self._intercepts + connectivity.window_scores(
            series[:, self._columns], self._activation, self._connectivity, repetition_time, seconds
        )

    def trials(self, series: NDArray, members: Sequence[NDArray]) -> Blocks:
        """Both parts of each trial's scores, as (trials, signatures), without the intercepts.

        `members` has each trial's kept volumes. A trial that is too brief for connectivity has NaN
        for that part, and so has a signature for a part that it lacks.
        """
        series, usable = series[:, self._columns], ~np.isnan(self._intercepts)
        has_edges = self._connectivity.any()
        means = np.array([series[volumes].mean(axis=0) for volumes in members])
        edges = np.full((len(members), self._connectivity.shape[1]), np.nan, np.float32)
        for row, volumes in enumerate(members):
            if len(volumes) >= connectivity.MIN_WINDOW_VOLUMES and has_edges:
                edges[row] = connectivity.features(series[volumes])[1]
        parts = (
            np.where(usable & weights.any(axis=1), values @ weights.T, np.nan)
            for values, weights in ((means, self._activation), (edges, self._connectivity))
        )
        return Blocks(*parts)

    def pooled(self, volumes: NDArray, min_volumes: int) -> NDArray:
        """The predicted rating of these kept volumes. Connectivity needs `min_volumes` of them."""
        if not len(volumes) or not len(self._columns):
            return np.full(len(self._intercepts), np.nan)
        means, edges = connectivity.features(volumes[:, self._columns])
        scores = (
            self._intercepts + self._activation @ means + self._connectivity @ edges.astype(float)
        )
        return np.where(
            self._connectivity.any(axis=1) & (len(volumes) < min_volumes), np.nan, scores
        )
