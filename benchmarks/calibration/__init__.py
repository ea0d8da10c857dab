"""Seeded simulations of every p-value under its null hypothesis, and on a planted effect.

Each analysis has a module here with a list `SCENARIOS`. Run them with `make calibrate`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from affectdyn.stats.pvalues import ALPHA
from affectdyn.stats.resampling import seeded

STUDIES, STUDIES_IF_COSTLY = 500, 200


@dataclass(frozen=True)
class Scenario:
    """`simulate(rng, planted)` makes one simulated study, and returns its p-values.

    Their keys are measures of group/results.tsv, followed by a remark in brackets where one
    measure has several tests. Those in `papers` are a paper's own tests, which may exceed 5%.
    A scenario is `costly` if each of its tests refits an HMM or makes a map.
    """

    name: str
    simulate: Callable[[np.random.Generator, bool], Mapping[str, float]]
    papers: tuple[str, ...] = ()
    costly: bool = False

    @property
    def repeats(self) -> int:
        return STUDIES_IF_COSTLY if self.costly else STUDIES

    def p_values(self, repeats: int, *, planted: bool = False, nprocs: int = 1) -> pd.DataFrame:
        """(studies, tests). Each study has a seed of its own, so `nprocs` changes nothing."""
        seeds = (seeded(number, self.name, str(planted)) for number in range(repeats))
        studies = (delayed(self.simulate)(rng, planted) for rng in seeds)
        return pd.DataFrame(Parallel(nprocs)(studies), dtype=float)


def rates(p: pd.DataFrame) -> pd.Series:
    """For each test, the share of the studies that gave a p-value in which it rejected."""
    return (p <= ALPHA).sum() / p.count()


def highest_rate(repeats: int) -> float:
    """The rate that a test of exactly 5% stays within 99.5% of the time."""
    return float(stats.binom.ppf(0.995, repeats, ALPHA) / repeats)
