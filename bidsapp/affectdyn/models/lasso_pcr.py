"""LASSO on principal components, computed from the Gram matrix of the samples.

Component scores are orthogonal, so the LASSO on them is a soft threshold. The components of any
subset of samples come from that subset's rows and columns of the Gram matrix. After one pass over
the features, a fold therefore costs one small eigendecomposition, which all outcomes share.

The penalty `alpha` is on scikit-learn's scale: ‖y − Sβ‖² / 2n + alpha·‖β‖₁, for scores S. A
penalty of 0 is principal component regression. ``"auto"`` picks for each outcome the share of
`PENALTY_SHARES` with the least squared error over `tuning_folds` of the training samples.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

Penalty = float | Literal["auto"]

# Shares of the smallest penalty that removes every component. All are under 1, so that a fitted
# model always has a pattern.
PENALTY_SHARES = np.append(np.geomspace(0.3, 1e-3, 6), 0.0)
TUNING_BLOCKS = 5
_RANK_TOLERANCE = 1e-8
_CHUNK_VALUES = 2_000_000


class LassoPCR(RegressorMixin, BaseEstimator):
    """Principal components of all the variance, then the LASSO, projected back to the features.

    Parameters
    ----------
    alpha : the penalty, or ``"auto"``
    gap : samples left out on either side of each tuning block, for a time series

    Attributes
    ----------
    coef_ : (features,) or (outcomes, features)
    intercept_, alpha_ : one number for each outcome
    """

    def __init__(self, *, alpha: Penalty = "auto", gap: int = 5) -> None:
        self.alpha = alpha
        self.gap = gap

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit (samples, features), in the order of time, to (samples,) or (samples, outcomes)."""
        features, target = validate_data(
            self, X, y, dtype=[np.float64, np.float32], multi_output=True, y_numeric=True
        )
        outcomes = np.asarray(target, dtype=float).reshape(len(target), -1)
        dual, alphas = fit_dual(gram_matrix(features), outcomes, alpha=self.alpha, gap=self.gap)
        weights = back_project(features, dual)
        intercepts = outcomes.mean(axis=0) - weights @ features.mean(axis=0, dtype=float)
        which = 0 if target.ndim == 1 else slice(None)
        self.coef_, self.intercept_, self.alpha_ = weights[which], intercepts[which], alphas[which]
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def gram_matrix(features: NDArray) -> NDArray:
    """(samples, samples) products of centred features, in double precision and little memory."""
    gram = np.zeros((len(features), len(features)))
    for chunk in _centred_chunks(features):
        gram += chunk @ chunk.T
    return gram


def back_project(features: NDArray, dual: NDArray) -> NDArray:
    """The (outcomes, features) weights that the (samples, outcomes) result of `fit_dual` means."""
    return np.hstack([dual.T @ chunk for chunk in _centred_chunks(features)])


def fit_dual(
    gram: NDArray,
    outcomes: NDArray,
    *,
    alpha: Penalty = "auto",
    gap: int = 5,
    covariates: NDArray | None = None,
) -> tuple[NDArray, NDArray]:
    """Fit each column of `outcomes`. Returns each sample's share in the weights, and penalties.

    `covariates`, as (samples, columns), are regressed out of features and outcomes alike, afresh
    in each tuning fold. Removing them once would let a tuning block be rebuilt from the other
    samples, so that no penalty always won.
    """
    held = np.empty((len(gram), 0)) if covariates is None else covariates
    fit = _Fit(gram, np.arange(len(gram)), outcomes, held)
    alphas = fit.penalties(alpha, gap)
    return fit.axes @ fit.shrunk(alphas), alphas


def predict_folds(
    gram: NDArray,
    outcomes: NDArray,
    folds: Iterable[tuple[NDArray, NDArray]],
    *,
    alpha: Penalty = "auto",
    gap: int = 5,
    covariates: NDArray | None = None,
) -> NDArray:
    """What `LassoPCR` fitted to each fold's training samples predicts for its test samples.

    Parameters
    ----------
    gram : (samples, samples), from `gram_matrix`
    outcomes : (samples, outcomes)
    covariates : (samples, columns), held constant in training and not used to predict. Give the
        confounds that were removed from the features. That removal makes training and test samples
        depend on each other, and a model that does not allow for it learns the wrong sign.

    Returns
    -------
    (samples, outcomes), with NaN for a sample that no fold tests
    """
    predicted = np.full(outcomes.shape, np.nan)
    for train, test in folds:
        own, held = gram[np.ix_(train, train)], None if covariates is None else covariates[train]
        dual, _ = fit_dual(own, outcomes[train], alpha=alpha, gap=gap, covariates=held)
        products = gram[np.ix_(test, train)] - own.mean(axis=0)
        predicted[test] = outcomes[train].mean(axis=0) + products @ dual
    return predicted


def tuning_folds(n_samples: int, gap: int) -> list[tuple[NDArray, NDArray]]:
    """Consecutive blocks, each tested on all the samples more than `gap` rows from it."""
    rows = np.arange(n_samples)
    gap = min(gap, n_samples // 10)
    folds = [
        (rows[(rows < block[0] - gap) | (rows > block[-1] + gap)], block)
        for block in np.array_split(rows, min(TUNING_BLOCKS, n_samples))
    ]
    return [(train, test) for train, test in folds if len(train)]


class _Fit:
    """The components of some samples, and their products with every outcome."""

    def __init__(
        self, gram: NDArray, train: NDArray, outcomes: NDArray, covariates: NDArray
    ) -> None:
        self._gram, self._train, self._outcomes, self._held = gram, train, outcomes, covariates
        products = gram[np.ix_(train, train)]
        self._row_means = products.mean(axis=0)
        centred = products - self._row_means - self._row_means[:, None] + self._row_means.mean()
        if covariates.size:
            own = covariates[train]
            left, spread, _ = np.linalg.svd(own - own.mean(axis=0), full_matrices=False)
            basis = left[:, spread > 1e-8 * np.linalg.norm(own)]
            centred -= basis @ (basis.T @ centred)
            centred -= centred @ basis @ basis.T
        variances, axes = np.linalg.eigh(centred)
        real = variances > max(_RANK_TOLERANCE * variances[-1], 1e-12 * products.max())
        sizes = np.sqrt(variances[real])
        self.mean = outcomes[train].mean(axis=0)
        self._covariances = (axes[:, real] * sizes / len(train)).T @ (outcomes[train] - self.mean)
        # Scaled so that `axes @ shrunk` gives the dual coefficients.
        self.axes = (axes[:, real] - axes[:, real].mean(axis=0)) * len(train) / sizes**3

    def scores(self, test: NDArray) -> NDArray:
        return (self._gram[np.ix_(test, self._train)] - self._row_means) @ self.axes

    def shrunk(self, alphas: NDArray) -> NDArray:
        return self._covariances - np.minimum(np.maximum(self._covariances, -alphas), alphas)

    def penalties(self, alpha: Penalty, gap: int) -> NDArray:
        if alpha != "auto":
            if isinstance(alpha, str) or not alpha >= 0:
                raise ValueError(f'alpha must be "auto" or a number from 0, not {alpha!r}.')
            return np.full(len(self.mean), float(alpha))
        candidates = PENALTY_SHARES[:, None] * np.abs(self._covariances).max(axis=0, initial=0)
        errors = np.zeros(candidates.shape)
        for train, test in tuning_folds(len(self._train), gap):
            inner = _Fit(self._gram, self._train[train], self._outcomes, self._held)
            scores = inner.scores(self._train[test])
            wanted = self._outcomes[self._train[test]] - inner.mean
            for error, alphas in zip(errors, candidates, strict=True):
                error += np.square(scores @ inner.shrunk(alphas) - wanted).sum(axis=0)
        return candidates[errors.argmin(axis=0), np.arange(len(self.mean))]


def _centred_chunks(features: NDArray) -> Iterator[NDArray]:
    width = max(1, _CHUNK_VALUES // len(features))
    for start in range(0, features.shape[1], width):
        chunk = features[:, start : start + width].astype(float)
        chunk -= chunk.mean(axis=0)
        yield chunk
