"""The measures of several cohorts as those of one, where tasks or repetition times are compared."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from affectdyn.measures.shared_errors import joined_errors
from affectdyn.measures.table import KEYS, Measures


def join_measures(cohorts: Sequence[Sequence[Measures | None]]) -> list[Measures]:
    """The measures that mean the same in several cohorts: those that depend on no fit.

    Parameters
    ----------
    cohorts : the parts of each cohort's measures
    """
    by_about = defaultdict(list)
    for parts in cohorts:
        for measures in filter(None, parts):
            by_about[repr(measures.about)].append(measures)
    joined = []
    for parts in by_about.values():
        every = [one for part in parts for one in part.definitions if not one.depends_on_fit]
        counts = pd.Series([one.name for one in every], dtype=object).value_counts()
        shared = {one.name: one for one in every if counts[one.name] > 1}
        if shared:
            values = {
                level: _stacked([part.values[level] for part in parts])[list(shared)]
                for level in KEYS
            }
            runs = {level: _stacked([part.runs[level] for part in parts]) for level in KEYS}
            errors = joined_errors(one for part in parts for one in part.shared)
            joined.append(
                Measures(tuple(shared.values()), values, runs, parts[0].about, shared=errors)
            )
    return joined


def only_of_the_fit(measures: Measures) -> Measures:
    """The measures that joining leaves to be compared within their own cohort."""
    return replace(measures, definitions=tuple(m for m in measures.definitions if m.depends_on_fit))


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Whoever is in two cohorts is tested on finer rows, so their mean here is never used."""
    table = pd.concat(tables)
    return table.groupby(table.index.names).mean()
