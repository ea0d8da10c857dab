"""A covariate-adjusted permutation test that stays valid when groups differ in variance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from affectdyn.stats.pvalues import resampled_p
from affectdyn.stats.resampling import half_width, rearrangements, unit_codes

MIN_RESIDUAL_DF = 3
_BATCH = 500


class Untestable(ValueError):
    """The data cannot support a test. The message says why, as a clause for a report."""


@dataclass(frozen=True)
class AdjustedTest:
    """One coefficient and 95% interval per tested column, and their joint test.

    `statistic` is a robust t for one column, and a robust Wald F for several.
    """

    estimate: NDArray
    ci_low: NDArray
    ci_high: NDArray
    statistic: float
    p: float


def freedman_lane(
    outcome: ArrayLike,
    tested: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    units: ArrayLike | None = None,
    permutations: int = 5000,
    rng: np.random.Generator,
) -> AdjustedTest:
    """Test columns of a linear model by permuting the residuals of the model without them.

    The statistic uses the HC3 sandwich variance, or its cluster form (CR3) with families.
    Families differ in size and so cannot change places; each family's residuals flip sign together
    instead. The test is two-sided.

    Parameters
    ----------
    outcome : (n,)
    tested : (n,) or (n, q)
    covariates : (n, c), without an intercept
    units : (n,) labels of families

    Raises
    ------
    Untestable
        With too few participants, no variance to explain, or a confounded design.
    """
    y = np.asarray(outcome, dtype=float)
    x = np.asarray(tested, dtype=float).reshape(len(y), -1)
    z = np.empty((len(y), 0)) if covariates is None else np.asarray(covariates, dtype=float)
    codes = np.arange(len(y)) if units is None else unit_codes(units)
    n_units, n_tested = int(codes.max()) + 1, x.shape[1]

    nuisance = design_basis(z.reshape(len(y), -1))
    n_terms = nuisance.shape[1] + n_tested
    if n_units - n_terms < MIN_RESIDUAL_DF:
        raise Untestable(
            f"a model of {n_terms} terms needs {n_terms + MIN_RESIDUAL_DF} unrelated participants, "
            f"and there are {n_units}"
        )
    if design_basis(np.column_stack([nuisance[:, 1:], x])).shape[1] < n_terms:
        raise Untestable("the compared column is constant, or is determined by the covariates")
    residuals = y - nuisance @ (nuisance.T @ y)
    if np.linalg.norm(residuals) <= 1e-10 * np.linalg.norm(y):
        raise Untestable("the measure does not vary, once the covariates are removed")

    fit = _RobustFit(x - nuisance @ (nuisance.T @ x), nuisance, codes)
    (estimate,), (variance,), (wald,) = fit(residuals[None])
    draws = rearrangements(codes, permutations, _BATCH, rng)
    null = [fit(residuals[order] * signs)[2] for order, signs in draws]

    error = np.sqrt(np.diag(variance))
    half = half_width(error, min(len(y) - n_terms, n_units - 1))
    statistic = np.sign(estimate[0]) * np.sqrt(wald) if n_tested == 1 else wald
    p = resampled_p(wald, np.concatenate(null))
    return AdjustedTest(estimate, estimate - half, estimate + half, float(statistic), p)


def design_basis(columns: NDArray) -> NDArray:
    """An orthonormal basis of the intercept (first) and the columns, whatever their units."""
    varying = columns[:, np.ptp(columns, axis=0) > 1e-12 * np.abs(columns).max(axis=0)]
    centred = varying - varying.mean(axis=0)
    left, sizes, _ = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)
    return np.column_stack([np.full(len(columns), len(columns) ** -0.5), left[:, sizes > 1e-8]])


class _RobustFit:
    """Coefficients, sandwich variances and Wald statistics for many outcomes under one design."""

    def __init__(self, tested: NDArray, nuisance: NDArray, codes: NDArray) -> None:
        self._design = np.column_stack([nuisance, np.linalg.qr(tested)[0]])
        self._to_estimate = np.linalg.pinv(tested)
        # How far leaving each unit out moves each estimate, as a linear map of the residuals.
        influence = np.empty_like(self._to_estimate)
        for unit in range(codes.max() + 1):
            rows = np.flatnonzero(codes == unit)
            spare, axes = np.linalg.eigh(
                np.eye(len(rows)) - self._design[rows] @ self._design[rows].T
            )
            inverse = (axes / np.where(spare > 1e-8, spare, np.inf)) @ axes.T
            influence[:, rows] = self._to_estimate[:, rows] @ inverse
        everyone = np.arange(len(codes))
        self._influence = [sparse.csr_array((row, (everyone, codes))) for row in influence]

    def __call__(self, outcomes: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        estimates = outcomes @ self._to_estimate.T
        residuals = outcomes - (outcomes @ self._design) @ self._design.T
        moves = np.stack([residuals @ influence for influence in self._influence], axis=1)
        variances = moves @ moves.transpose(0, 2, 1)
        precisions = np.linalg.pinv(variances, hermitian=True)
        wald = np.einsum("bi,bij,bj->b", estimates, precisions, estimates) / estimates.shape[1]
        return estimates, variances, wald
