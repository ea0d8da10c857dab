"""Make a test within participants count the errors that their measures have in common."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.measures.table import Measures
from affectdyn.stats.resampling import unit_codes
from affectdyn.stats.term_model import TermModel, by_missing_rows, sum_by


def with_shared_errors(values: pd.DataFrame, model: TermModel, measures: Measures) -> NDArray:
    """(rows, measures) values whose residuals are enlarged to hold the shared variance too.

    The estimate stays as it is, and the p-value, its correction and the interval all follow.
    """
    outcomes = values.to_numpy(float, copy=True)
    if not (model.within and measures.shared):
        return outcomes
    for rows, columns in by_missing_rows(outcomes):
        own = model.take(rows)
        n_units = len(set(own.units))
        if n_units < 2 or not own.estimable:
            continue
        basis, residuals = own.tested_basis, own.residuals(outcomes[np.ix_(rows, columns)])
        residuals -= basis @ (basis.T @ residuals)
        scores = sum_by(unit_codes(own.units), basis[:, :, None] * residuals[:, None, :])
        variances = np.sum(scores**2, axis=0) * n_units / (n_units - 1)
        names, added = values.columns[columns], np.zeros(variances.shape)
        for part in measures.shared:
            has = names.isin(part.names) & variances.all(axis=0)
            for at in range(basis.shape[1]) if has.any() else ():
                weights = pd.Series(basis[:, at], values.index[rows])
                factors = part.inflation(weights, list(names[has]), variances[at, has], n_units - 1)
                # Runs of two repetition times may show one film, so their errors are taken to add.
                added[at, has] += np.sqrt(np.maximum(factors - 1, 0))
        outcomes[np.ix_(rows, columns)] += (np.sqrt(1 + np.mean(added**2, axis=0)) - 1) * residuals
    return outcomes
