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

from affectdyn.stats.shared_moments import WeightedRun, shared_doubt, shared_variance


@dataclass(frozen=True, eq=False)
class SharedMoments:
    """Measures that are weighted sums of series, as responses and couplings are.

    Attributes
    ----------
    names : those of each effect's series, effect by effect
    rows : by the key of each session and of each run, its runs' parts in its own estimates
    """

    names: tuple[str, ...]
    rows: Mapping[tuple[str, ...], list[WeightedRun]]
    repetition_time: float

    def inflation(
        self, weights: pd.Series, names: Sequence[str], variance: NDArray, df: int
    ) -> NDArray:
        """(names,) the factor by which the variance of a contrast is too small.

        Parameters
        ----------
        weights : the contrast, by session or by run
        variance, df : (names,) its variance over participants, and the degrees of freedom of that
        """
        weighted = [
            (run, weight)
            for key, weight in zip(weights.index, weights, strict=True)
            for run in self.rows.get(key, ())
        ]
        if not weighted:
            return np.ones(len(names))
        n_series = weighted[0][0].residuals.shape[1]
        effect, series = np.divmod([self.names.index(name) for name in names], n_series)
        effects, effect = np.unique(effect, return_inverse=True)
        runs = [
            run._replace(weights=run.weights[:, effects] * np.float32(weight))
            for run, weight in weighted
        ]
        shared, own, shared_df = (part[effect, series] for part in shared_variance(runs))
        total = variance + shared
        # The shared part is known less well, which lengthens the tails as Satterthwaite has it.
        total_df = total**2 / (variance**2 / df + shared_doubt(shared, own, shared_df))
        tails = special.stdtrit(np.clip(total_df, 1, df), 0.975) / special.stdtrit(df, 0.975)
        return total / variance * tails**2


class Viewer(NamedTuple):
    """One run's likeness to the others of its `audience`, less the audience's mean."""

    audience: str
    unit: str
    departure: float
    volumes: int


@dataclass(frozen=True, eq=False)
class SharedPairs:
    """A measure that is a mean over a run's pairs with the others of its audience."""

    names: tuple[str, ...]
    rows: Mapping[tuple[str, ...], Viewer]
    repetition_time = None

    def inflation(
        self, weights: pd.Series, names: Sequence[str], variance: NDArray, df: int
    ) -> NDArray:
        """As `SharedMoments.inflation`. It is about 4 between audiences, and 1 within one."""
        viewers = pd.DataFrame(self.rows.values())
        # A row's weight is shared out among its runs by their volumes.
        rows = pd.MultiIndex.from_tuples([key[: weights.index.nlevels] for key in self.rows])
        shares = viewers["volumes"] / viewers["volumes"].groupby(rows.factorize()[0]).transform(
            "sum"
        )
        own = (shares * weights.reindex(rows).to_numpy()).fillna(0).to_numpy()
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
        rows = {**joined[key].rows, **part.rows} if key in joined else part.rows
        joined[key] = replace(part, rows=rows)  # type: ignore[arg-type]
    return tuple(joined.values())
