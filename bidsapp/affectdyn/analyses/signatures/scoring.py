"""Score a cohort's volumes with signatures that were not fitted to those participants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.derivatives import RunData
from affectdyn.analyses.signatures.signature import Scorer, Signature
from affectdyn.models.connectivity import window_means
from affectdyn.stats.prediction import CROSS_VALIDATED_VARIANCE, defined_mean

Source = Callable[[str], Signature | None]
"""Gives a version of a signature that has not seen this participant, if there is one."""


Measures = dict[tuple[str, str], pd.Series]
"""By measure and term, each participant's value, for the compared columns."""


@dataclass(frozen=True)
class Panel:
    """Weight maps, whose dot products the runs hold already, and signatures on parcels.

    `cross_validated` names the signatures that were trained on the very runs that they score.
    """

    maps: list[str]
    sources: dict[str, Source]
    min_coverage: float
    min_volumes: int
    cross_validated: frozenset[str] = frozenset()

    def inflation(self, name: str) -> float:
        """The factor on the variance in a test of this signature's scores over participants."""
        return CROSS_VALIDATED_VARIANCE if name in self.cross_validated else 1.0

    @property
    def names(self) -> list[str]:
        return [*self.maps, *self.sources]


class Person:
    """One participant's runs under a panel. Scores have one column for each of `panel.names`."""

    def __init__(self, runs: Sequence[RunData], panel: Panel) -> None:
        self.runs, self._panel = runs, panel
        offered = {name: source(runs[0].record.subject) for name, source in panel.sources.items()}
        self._signatures = {name: one for name, one in offered.items() if one}
        self._labels = list(runs[0].parcels["label"]) if self._signatures else []
        self._series = [run.series(self._labels) for run in runs if self._signatures]

    def _scorer(self, runs: Sequence[RunData]) -> Scorer:
        present = np.all([run.present(self._labels) for run in runs], axis=0)
        signatures = list(self._signatures.values())
        return Scorer(signatures, self._labels, present, self._panel.min_coverage)

    def _joined(self, of_maps: NDArray, of_signatures: NDArray | None) -> NDArray:
        scores = np.full((*of_maps.shape[:-1], len(self._panel.names)), np.nan)
        scores[..., : len(self._panel.maps)] = of_maps
        if of_signatures is not None:
            places = pd.Index(self._panel.names).get_indexer(list(self._signatures))
            scores[..., places] = of_signatures
        return scores

    def pooled(self, samples: Sequence[Sequence[NDArray]]) -> NDArray:
        """(samples, signatures). A sample is a mask of acquired volumes for each run."""
        rows, scorers = [], {}
        for masks in samples:
            chosen = [mask & run.kept for mask, run in zip(masks, self.runs, strict=True)]
            dots = np.vstack([run.dots[mask] for run, mask in zip(self.runs, chosen, strict=True)])
            used, found = tuple(at for at, mask in enumerate(chosen) if mask.any()), None
            if self._signatures and used:
                if used not in scorers:
                    scorers[used] = self._scorer([self.runs[at] for at in used])
                volumes = np.vstack([self._series[at][chosen[at]] for at in used])
                found = scorers[used].pooled(volumes, self._panel.min_volumes)
            rows.append(self._joined(defined_mean(dots, axis=0), found))
        return np.array(rows).reshape(len(samples), len(self._panel.names))

    def courses(self, at: int, windows: Sequence[float]) -> tuple[NDArray, list[NDArray]]:
        """One run's (volumes, signatures) scores: of each volume, and at each window length."""
        run, tr = self.runs[at], self.runs[at].record.repetition_time
        assert tr is not None
        scorer = self._scorer([run]) if self._signatures else None
        return self._joined(run.dots, scorer.volumes(self._series[at]) if scorer else None), [
            self._joined(
                window_means(run.dots, tr, seconds),
                scorer.windows(self._series[at], tr, seconds) if scorer else None,
            )
            for seconds in windows
        ]
