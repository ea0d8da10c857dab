import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from affectdyn.models.hv_block import RollingHvBlock
from affectdyn.models.lasso_pcr import (
    PENALTY_SHARES,
    LassoPCR,
    fit_dual,
    gram_matrix,
    predict_folds,
    tuning_folds,
)


def study(n=120, p=200, seed=0):
    rng = np.random.default_rng(seed)
    y, pattern = rng.standard_normal(n), rng.standard_normal(p)
    drift = 0.2 * np.cumsum(rng.standard_normal((n, p)), axis=0)
    return 1000 + drift + rng.standard_normal((n, p)) + 0.5 * np.outer(y, pattern), y, pattern


def direct(X, y, alpha):
    pca = PCA(min(len(X) - 1, X.shape[1]), svd_solver="full")
    regression = Lasso(alpha, tol=1e-12) if alpha else LinearRegression()
    return make_pipeline(pca, regression).fit(X, y)


@pytest.mark.parametrize("alpha", [0, 0.05, 1.0])
@pytest.mark.parametrize("p", [12, 200])
def test_folds_equal_pca_and_lasso_on_their_training_volumes(alpha, p):
    X, y, _ = study(p=p)
    folds = list(RollingHvBlock().split(X))
    ours = predict_folds(gram_matrix(X), y[:, None], folds, alpha=alpha)[:, 0]
    for train, test in folds:
        expected = direct(X[train], y[train], alpha).predict(X[test])
        np.testing.assert_allclose(ours[test], expected, atol=1e-8)


@pytest.mark.parametrize("noise", [0.2, 1.5])
def test_the_tuned_penalty_is_the_one_a_direct_search_finds(noise):
    X, y, _ = study(n=60)
    y = y + noise * np.random.default_rng(1).standard_normal(60)
    alphas = PENALTY_SHARES * np.abs(PCA().fit_transform(X).T @ (y - y.mean())).max() / len(y)
    errors = [
        sum(
            np.sum((direct(X[train], y[train], alpha).predict(X[test]) - y[test]) ** 2)
            for train, test in tuning_folds(60, 5)
        )
        for alpha in alphas
    ]
    model = LassoPCR().fit(X, y)
    assert model.alpha_ == pytest.approx(alphas[np.argmin(errors)])
    pca, lasso = direct(X, y, model.alpha_)
    np.testing.assert_allclose(model.coef_, lasso.coef_ @ pca.components_, atol=1e-9)


def test_the_estimator_and_the_gram_path_agree():
    X, y, pattern = study()
    splitter = RollingHvBlock()
    ours = predict_folds(gram_matrix(X), np.c_[y, -y], splitter.split(X))
    np.testing.assert_allclose(
        ours[:, 0], cross_val_predict(LassoPCR(), X, y, cv=splitter), atol=1e-8
    )
    assert np.corrcoef(LassoPCR().fit(X, y).coef_, pattern)[0, 1] > 0.8


def test_a_fold_sees_nothing_but_its_training_volumes():
    X, y, _ = study()
    train, test = fold = list(RollingHvBlock().split(X))[4]
    before = predict_folds(gram_matrix(X), y[:, None], [fold])[test]
    unseen = np.setdiff1d(np.arange(len(y)), train)
    y[unseen] = 50
    X[np.setdiff1d(unseen, test)] *= 1.1
    np.testing.assert_allclose(predict_folds(gram_matrix(X), y[:, None], [fold])[test], before)


def test_covariates_are_regressed_out_within_each_training_set():
    X, y, _ = study()
    covariates = np.random.default_rng(2).standard_normal((len(y), 6)).cumsum(axis=0)
    folds = list(RollingHvBlock().split(X))[::4]
    ours = predict_folds(gram_matrix(X), y[:, None], folds, alpha=0.05, covariates=covariates)[:, 0]
    for train, test in folds:
        centred = covariates[train] - covariates[train].mean(axis=0)
        rest = [a - centred @ np.linalg.lstsq(centred, a)[0] for a in (X[train], y[train])]
        direct = LassoPCR(alpha=0.05).fit(*rest).predict(X[test])
        np.testing.assert_allclose(ours[test], direct, atol=1e-7)


def test_covariates_do_not_leak_into_the_choice_of_penalty():
    rng = np.random.default_rng(3)
    X, covariates, noise = (rng.standard_normal((80, n)) for n in (300, 26, 40))
    noise[:, :5] += 3 * X[:, :5]

    def rest(values, rows):
        centred = covariates[rows] - covariates[rows].mean(axis=0)
        return values[rows] - centred @ np.linalg.lstsq(centred, values[rows])[0]

    _, chosen = fit_dual(gram_matrix(X), noise, covariates=covariates)
    assert np.mean(chosen == 0) < 0.25
    scores = PCA().fit_transform(rest(X, slice(None)))
    for y, alpha in zip(noise.T[:10], chosen, strict=False):
        candidates = PENALTY_SHARES * np.abs(scores.T @ y).max() / 80
        errors = np.zeros(len(candidates))
        for train, test in tuning_folds(80, 5):
            for at, one in enumerate(candidates):
                model = LassoPCR(alpha=one).fit(rest(X, train), rest(y, train))
                errors[at] += np.square(model.predict(X[test]) - y[test]).sum()
        assert alpha == pytest.approx(candidates[errors.argmin()])


def test_constant_features_predict_the_mean():
    model = LassoPCR().fit(np.ones((20, 3)), np.arange(20.0))
    np.testing.assert_allclose(model.predict(np.ones((2, 3))), 9.5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_is_a_scikit_learn_estimator():
    assert check_estimator(LassoPCR())
