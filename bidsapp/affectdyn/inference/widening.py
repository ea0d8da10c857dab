"""Make a test within participants count the errors that their measures have in common."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.measures.shared_errors import SharedError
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
        names, factors = values.columns[columns], np.ones(len(columns))
        for part in measures.shared:
            has = names.isin(part.names) & variances.all(axis=0)
            for contrast, variance in zip(basis.T, variances, strict=True) if has.any() else ():
                weights = _by_run(pd.Series(contrast, values.index[rows]), part, measures)
                if len(weights):
                    found = part.inflation(weights, list(names[has]), variance[has], n_units - 1)
                    factors[has] += (found - 1) / basis.shape[1]
        outcomes[np.ix_(rows, columns)] += (np.sqrt(factors) - 1) * residuals
    return outcomes


def _by_run(weights: pd.Series, part: SharedError, measures: Measures) -> pd.Series:
    """The rows' weights, each shared out among the row's runs by their kept volumes."""
    volumes = measures.runs["run"]["volumes"].reindex(list(part.runs)).dropna()
    keys = list(weights.index.names)
    rows = pd.MultiIndex.from_frame(volumes.index.to_frame()[keys])
    shares = volumes / volumes.groupby(level=keys).transform("sum")
    return (shares * weights.reindex(rows).to_numpy()).dropna()
