"""Time an iteration of the variational HMM against stock hmmlearn, on one thread.

python benchmarks/hmm.py
"""

import copy
import resource
import time

import numpy as np
from hmmlearn.vhmm import VariationalGaussianHMM
from threadpoolctl import threadpool_limits

from affectdyn.models.hmm import Stretches
from affectdyn.models.hmm_variational import BatchedHMM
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


def main():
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
