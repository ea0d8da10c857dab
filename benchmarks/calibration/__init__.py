"""Seeded simulations of every p-value under its null hypothesis, and on a planted effect.

Each analysis has a module here with a list `SCENARIOS`. Run them with `make calibrate`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from affectdyn.stats.resampling import seeded

ALPHA = 0.05


@dataclass(frozen=True)
class Scenario:
    """`simulate(rng, planted)` makes one simulated study, and returns its p-values.

    Their keys are measures of group/results.tsv, followed by a remark in brackets where one
    measure has several tests. Those in `papers` are a paper's own tests, which may exceed 5%.
    """

    name: str
    simulate: Callable[[np.random.Generator, bool], Mapping[str, float]]
    papers: tuple[str, ...] = ()
    repeats: int = 500

    def rates(self, repeats: int, *, planted: bool = False) -> pd.Series:
        """For each test, the share of the studies that gave a p-value in which it rejected."""
        studies = (
            self.simulate(seeded(n, self.name, str(planted)), planted) for n in range(repeats)
        )
        p = pd.DataFrame(list(studies), dtype=float)
        return (p <= ALPHA).sum() / p.count()


def highest_rate(repeats: int) -> float:
    """The rate that a test of exactly 5% stays within 99.5% of the time."""
    return float(stats.binom.ppf(0.995, repeats, ALPHA) / repeats)
