"""The Gaussian HMM against hmmlearn, against brute force, and on planted states."""

from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy.stats import multivariate_normal

from affectdyn.models.hmm import StateModel, Stretches
from affectdyn.models.hmm_variational import BatchedHMM, FitOptions, fit_restarts
from affectdyn.models.markov import CENSORED
from affectdyn.models.states import Visits, standardise
from affectdyn.simulation.networks import planted_model, sample_run
from hmm import accuracy, stock_twin


def planted(participants=30, *, states=7, networks=17, volumes=180, seed=0, **options):
    rng = np.random.default_rng(seed)
    model = planted_model(states, networks, rng, **options)
    runs, paths = zip(*(sample_run(model, volumes, rng) for _ in range(participants)), strict=True)
    return model, list(runs), list(paths)


def censor(runs, share):
    rng = np.random.default_rng(1)
    return [np.where(rng.random((len(run), 1)) < share, np.nan, run) for run in runs]


def fit(runs, **options):
    options = FitOptions(**{"restarts": 3, **options})
    return fit_restarts(Stretches(runs), options, np.random.default_rng(0))


def is_finite(result):
    model = result.model
    parts = model.start, model.transitions, model.means, model.covariances, result.free_energy
    return all(np.isfinite(part).all() for part in parts)


def test_bound_and_parameters_equal_stock_hmmlearn_from_the_same_start():
    runs = planted(6, states=4, networks=5, volumes=300)[1]
    data = Stretches(censor(runs[:3], 0.2) + runs[3:])
    volumes, lengths = data.channels.T, np.diff(data.edges)
    assert lengths.min() == 1
    ours = BatchedHMM(4, 3, 15, -np.inf)
    stock = stock_twin(ours, volumes, lengths).fit(volumes, lengths)
    ours.fit(volumes, lengths)
    np.testing.assert_allclose(ours.monitor_.history, stock.monitor_.history, rtol=1e-11)
    for name in ("startprob", "transmat", "means", "beta", "dof", "scale"):
        name += "_posterior_"
        np.testing.assert_allclose(getattr(ours, name), getattr(stock, name), rtol=1e-8)
    assert np.diff(ours.monitor_.history).min() > -1e-8


def test_decoding_equals_hmmlearn_on_a_long_run():
    model, (run,), _ = planted(1, volumes=3000)
    stock = GaussianHMM(7, covariance_type="full")
    stock.startprob_, stock.transmat_ = model.start, model.transitions
    stock.means_, stock.covars_ = model.means, model.covariances
    smoothed = model.smooth(run)
    assert smoothed.log_likelihood == pytest.approx(stock.score(run), rel=1e-11)
    np.testing.assert_allclose(smoothed.probabilities, stock.predict_proba(run), atol=1e-8)
    np.testing.assert_array_equal(model.decode(run), stock.predict(run))


@pytest.mark.parametrize("seed", range(5))
def test_decoding_through_gaps_equals_a_sum_over_all_paths(seed):
    rng = np.random.default_rng(seed)
    base, (run,), _ = planted(1, states=3, networks=2, volumes=7, seed=seed)
    chain = rng.dirichlet(np.ones(3), 4)
    model = StateModel(chain[0], chain[1:], base.means, base.covariances)
    kept = [1, 2, 5]
    run[[0, 3, 4, 6]] = np.nan
    pairs = zip(model.means, model.covariances, strict=True)
    density = np.array([multivariate_normal(*pair).pdf(run[kept]) for pair in pairs])
    joint = np.zeros((3, 3, 3))
    for path in map(np.array, product(range(3), repeat=7)):
        prior = model.start[path[0]] * model.transitions[path[:-1], path[1:]].prod()
        joint[tuple(path[kept])] += prior * density[path[kept], range(3)].prod()
    smoothed, decoded = model.smooth(run), model.decode(run)
    assert smoothed.log_likelihood == pytest.approx(np.log(joint.sum()))
    np.testing.assert_allclose(smoothed.probabilities[2], joint.sum(axis=(0, 2)) / joint.sum())
    assert tuple(decoded[kept]) == np.unravel_index(joint.argmax(), joint.shape)
    assert (np.delete(decoded, kept) == CENSORED).all()
    assert np.isnan(np.delete(smoothed.probabilities, kept, axis=0)).all()


def test_one_kept_volume_is_decoded():
    model, (run,), _ = planted(1, volumes=3)
    run[[0, 2]] = np.nan
    assert model.decode(run)[1] == model.smooth(run).probabilities[1].argmax()


def test_gaps_and_runs_end_a_stretch():
    run = np.arange(6.0)[:, None]
    data = Stretches([np.where(run == 2, np.nan, run), run[:2]])
    assert data.edges.tolist() == [0, 2, 5, 7]
    assert data.channels.tolist() == [[0, 1, 3, 4, 5, 0, 1]]


@pytest.mark.parametrize(("share", "spike"), [(0, 0), (0.2, 0), (0, 6), (0, 50), (0.2, 1e6)])
def test_planted_states_are_decoded_nearly_as_by_the_true_model(share, spike):
    model, runs, paths = planted()
    runs = censor(runs, share)
    best_possible = accuracy(model, runs, paths)
    volume = np.flatnonzero(~np.isnan(runs[3][:, 0]))[40]
    runs[3][volume] += spike * np.random.default_rng(2).choice([-1, 1], 17)
    runs = [standardise(run) for run in runs]
    assert accuracy(fit(runs)[0].model, runs, paths) > best_possible - 0.05 > 0.85


def test_censoring_leaves_the_leading_dwell_time_but_not_the_plain_mean():
    _, runs, _ = planted(100, separation=0.8, dwell=10)
    runs = [standardise(run) for run in censor(runs, 0.2)]
    model = fit(runs, restarts=2)[0].model
    visits = Visits.of([model.decode(run) for run in runs], 7)
    assert visits.overall_dwell == pytest.approx(10, rel=0.1)
    assert visits.dwell.mean() == pytest.approx(10, rel=0.1)
    assert visits.plain_dwell.max() < 5


@pytest.mark.parametrize("fault", ["wild", "constant", "copied", "spare states", "tiny"])
def test_no_fit_returns_nan(fault):
    runs = planted(4, states=2, separation=2)[1]
    if fault == "wild":
        runs[0][5] = 1e4
    for run in runs:
        if fault == "constant":
            run[:, 0] = 0
        if fault == "copied":
            run[:, 0] = run[:, 1]
    results = fit([runs[0][:14]] if fault == "tiny" else runs)
    assert all(map(is_finite, results))
    assert np.isfinite(results[0].model.smooth(runs[0]).probabilities).all()


def test_a_fit_that_reaches_the_cap_says_so():
    runs = [np.random.default_rng(0).standard_normal((400, 4)).cumsum(axis=0)]
    capped, free = fit(runs, max_iterations=2)[0], fit(runs)[0]
    assert (capped.converged, capped.iterations) == (False, 2)
    assert free.converged


def test_threads_change_nothing():
    runs = planted(8, separation=0.2)[1]
    for one, three in zip(fit(runs, workers=1), fit(runs, workers=3), strict=True):
        assert one.free_energy == three.free_energy
        np.testing.assert_array_equal(one.model.covariances, three.model.covariances)


def test_restarts_differ_but_number_the_same_states_alike():
    runs = planted(20, states=4, separation=1)[1]
    first, second = fit(runs, n_states=4, restarts=4)[:2]
    assert first.free_energy < second.free_energy
    np.testing.assert_allclose(first.model.means, second.model.means, atol=0.01)
    occupancy = Visits.of([first.model.decode(run) for run in runs], 4).occupancy
    assert (np.diff(occupancy) < 0).all()


def test_too_little_data_is_refused():
    with pytest.raises(ValueError, match="too few"):
        fit([np.eye(5)])
    with pytest.raises(ValueError, match="no kept"):
        Stretches([np.full((5, 2), np.nan)])


def test_a_run_without_a_channel_is_decoded_by_the_marginal_model():
    model, (run,), _ = planted(1, states=2, networks=3, volumes=1)
    kept = np.array([0, 2])
    density = [
        multivariate_normal(mean[kept], covariance[np.ix_(kept, kept)]).pdf(run[0, kept])
        for mean, covariance in zip(model.means, model.covariances, strict=True)
    ]
    found = model.marginal(kept).smooth(run[:, kept]).log_likelihood
    assert found == pytest.approx(np.log(model.start @ density))
