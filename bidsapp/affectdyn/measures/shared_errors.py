"""Errors that different participants' measures have in common, which a test over them misses.

Everyone who sees one film in a session errs alike, so the sessions differ for the films' sake.
And each viewer's likeness to the others holds all the others' data.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from affectdyn.stats.shared_moments import WeightedRun, shared_variance

RunKey = tuple[str, str, str, str]


@dataclass(frozen=True, eq=False)
class SharedMoments:
    """Measures that are weighted sums of series, as responses and couplings are.

    Attributes
    ----------
    names : those of each effect's series, effect by effect
    runs : each run's own estimator of the effects, with what it leaves of the series
    """

    names: tuple[str, ...]
    runs: Mapping[RunKey, WeightedRun]
    repetition_time: float

    def inflation(
        self, weights: pd.Series, names: Sequence[str], variance: NDArray, df: int
    ) -> NDArray:
        """(names,) the factor by which the variance of a contrast of runs is too small.

        Parameters
        ----------
        weights : the contrast, by run
        variance, df : (names,) its variance over participants, and the degrees of freedom of that
        """
        n_series = next(iter(self.runs.values())).residuals.shape[1]
        effect, series = np.divmod([self.names.index(name) for name in names], n_series)
        effects, effect = np.unique(effect, return_inverse=True)
        runs = [
            run._replace(weights=run.weights[:, effects] * np.float32(weights[key]))
            for key, run in self.runs.items()
            if key in weights.index
        ]
        shared, own, shared_df = (part[effect, series] for part in shared_variance(runs))
        total = variance + shared
        # The shared part is known less well, which lengthens the tails as Satterthwaite has it.
        total_df = total**2 / (variance**2 / df + shared * (shared + 2 * own) / shared_df)
        tails = special.stdtrit(np.clip(total_df, 1, df), 0.975) / special.stdtrit(df, 0.975)
        return total / variance * tails**2


class Viewer(NamedTuple):
    """One run's likeness to the others of its `audience`, less the audience's mean."""

    audience: str
    unit: str
    departure: float


@dataclass(frozen=True, eq=False)
class SharedPairs:
    """A measure that is a mean over a run's pairs with the others of its audience."""

    names: tuple[str, ...]
    runs: Mapping[RunKey, Viewer]
    repetition_time = None

    def inflation(
        self, weights: pd.Series, names: Sequence[str], variance: NDArray, df: int
    ) -> NDArray:
        """As `SharedMoments.inflation`. It is about 4 between audiences, and 1 within one."""
        viewers = pd.DataFrame(self.runs.values())
        own = weights.reindex(list(self.runs)).fillna(0).to_numpy()
        audiences = viewers.assign(weight=own).groupby("audience")
        others = (audiences["unit"].transform("nunique") - 2).clip(lower=1)
        runs_of_a_unit = audiences["unit"].transform("size") / audiences["unit"].transform(
            "nunique"
        )
        through_others = audiences["weight"].transform("sum") / others / runs_of_a_unit
        alone, in_all = (
            np.sum((viewers["departure"] * influence).groupby(viewers["unit"]).sum() ** 2)
            for influence in (own, own + through_others)
        )
        return np.full(len(names), max(in_all / alone, 1) if alone else 1.0)


SharedError = SharedMoments | SharedPairs


def joined_errors(parts: Iterable[SharedError]) -> tuple[SharedError, ...]:
    """Those of the same measures as one, since two tasks may show the same thing."""
    joined: dict[tuple, SharedError] = {}
    for part in parts:
        key = part.names, part.repetition_time
        runs = {**joined[key].runs, **part.runs} if key in joined else part.runs
        joined[key] = replace(part, runs=runs)  # type: ignore[arg-type]
    return tuple(joined.values())
