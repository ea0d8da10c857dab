"""Recover planted states, and time an iteration against stock hmmlearn on one thread.

python benchmarks/hmm.py
"""

import copy
import resource
import time

import numpy as np
from hmmlearn.vhmm import VariationalGaussianHMM
from threadpoolctl import threadpool_limits

from affectdyn.models.hmm import Stretches
from affectdyn.models.hmm_variational import BatchedHMM, FitOptions, fit_restarts
from affectdyn.models.states import Visits, match_states, standardise
from affectdyn.simulation.networks import planted_model, sample_run

VOLUMES, NETWORKS, STATES = 180, 17, 7


def stock_twin(ours, volumes, lengths):
    """hmmlearn's own class, with the priors and the start that `ours` would take."""
    ours._init(volumes, lengths)
    stock = VariationalGaussianHMM(
        ours.n_components, n_iter=ours.n_iter, tol=ours.tol, implementation="scaling"
    )
    for name, value in vars(ours).items():
        if name.endswith(("_prior_", "_posterior_")) or name == "n_features":
            setattr(stock, name, copy.deepcopy(value))
    stock._init = lambda *_: None
    return stock


def milliseconds_per_iteration(hmm, volumes, lengths):
    """CPU time of the fastest of three fits, without the making of their start."""
    hmm._init(volumes, lengths)
    hmm._init = lambda *_: None
    times = []
    for _ in range(3):
        started = time.process_time()
        hmm.fit(volumes, lengths)
        times.append((time.process_time() - started) / hmm.monitor_.iter)
    return 1000 * min(times)


def sample(participants):
    rng = np.random.default_rng(0)
    model = planted_model(STATES, NETWORKS, rng)
    data = Stretches([sample_run(model, VOLUMES, rng)[0] for _ in range(participants)])
    return data.channels.T, np.diff(data.edges)


def accuracy(model, runs, paths):
    """The share of kept volumes given their planted state, once states are matched."""
    found, true = np.concatenate([model.decode(run) for run in runs]), np.concatenate(paths)
    confusion = np.zeros((model.n_states, model.n_states))
    np.add.at(confusion, (found[found >= 0], true[found >= 0]), 1)
    return confusion[np.arange(model.n_states), match_states(confusion)].sum() / confusion.sum()


def recovery(separation, censored):
    """Fit 64 participants, of whom one has a wild volume where any are censored."""
    rng = np.random.default_rng(0)
    model = planted_model(STATES, NETWORKS, rng, separation=separation)
    runs, paths = zip(*(sample_run(model, VOLUMES, rng) for _ in range(64)), strict=True)
    runs = [np.where(rng.random((VOLUMES, 1)) < censored, np.nan, run) for run in runs]
    possible = accuracy(model, runs, paths)
    if censored:
        runs[0][90] = 1000
    runs = [standardise(run) for run in runs]
    fitted = fit_restarts(Stretches(runs), FitOptions(STATES), rng)[0].model
    true, found = (Visits.of(own, STATES) for own in (paths, list(map(fitted.decode, runs))))
    print(
        f"separation {separation}, {censored:.0%} censored: {accuracy(fitted, runs, paths):.1%} "
        f"decoded (true model {possible:.1%}); dwell "
        f"{found.overall_dwell / true.overall_dwell - 1:+.1%}, "
        f"mean visit {found.plain_dwell.mean() / true.overall_dwell - 1:+.1%}"
    )


def main():
    for separation in (1.0, 0.5, 0.3):
        for censored in (0, 0.2):
            recovery(separation, censored)
    volumes, lengths = sample(256)
    ours = milliseconds_per_iteration(BatchedHMM(STATES, 0, 10, -np.inf), volumes, lengths)
    by_rows = np.ascontiguousarray(volumes)
    twin = stock_twin(BatchedHMM(STATES, 0, 3, -np.inf), by_rows, lengths)
    stock = milliseconds_per_iteration(twin, by_rows, lengths)
    print(f"256 participants: {ours:.1f} ms, hmmlearn {stock:.0f} ms ({stock / ours:.1f} times)")
    large = milliseconds_per_iteration(BatchedHMM(STATES, 0, 10, -np.inf), *sample(2560))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"2,560 participants: {large:.0f} ms ({large / ours:.1f} times), peak {peak:.0f} MB")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
