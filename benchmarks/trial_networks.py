"""Speed of the trial-network engine, on simulated trials of the paper's size (72 runs × 64).

    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/trial_networks.py [--restarts 3000]

Times one Baum–Welch iteration of one restart against one of hmmlearn's. With --restarts, also times
the whole fit of each network. All times are CPU time on one thread.
"""

import argparse
import time

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from affectdyn.models.trial_networks.declaration import BASELINES, MODELS, shipped
from affectdyn.models.trial_networks.expectation import Expectation
from affectdyn.models.trial_networks.layout import Layout
from affectdyn.models.trial_networks.learning import draw_starts, maximise
from affectdyn.models.trial_networks.selection import fit
from affectdyn.simulation.conflict import simulate_model, task_design

ITERATIONS = 30


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def ours(trials, rng):
    layout = Layout(shipped("modified_mathews"), trials)
    expect, solutions = Expectation(layout), draw_starts(layout, 128, rng)

    def iterate():
        for _ in range(ITERATIONS):
            solutions[:] = maximise(layout.network, expect(solutions)[1], solutions)

    return min(seconds(iterate) for _ in range(5)) / ITERATIONS / len(solutions)


def hmmlearn(trials, implementation):
    model = CategoricalHMM(
        4, n_iter=ITERATIONS, tol=-np.inf, random_state=0, implementation=implementation
    )
    model.fit(trials.response[:, None], trials.lengths).set_params(init_params="")
    times = [seconds(lambda: model.fit(trials.response[:, None], trials.lengths)) for _ in range(3)]
    return min(times) / ITERATIONS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restarts", type=int, default=0)
    restarts = parser.parse_args().restarts
    rng = np.random.default_rng(0)
    trials, _ = simulate_model("modified_mathews", task_design(72, 64, rng), rng)

    own = ours(trials, rng)
    print(f"modified_mathews: {own * 1e6:.1f} µs per restart and iteration")
    for implementation in "log", "scaling":
        other = hmmlearn(trials, implementation)
        print(f"hmmlearn ({implementation}): {other * 1e6:.0f} µs, {other / own:.0f} times as long")
    for name in MODELS + BASELINES if restarts else ():
        start = time.process_time()
        fitted = fit(shipped(name), trials, restarts=restarts, rng=rng)
        print(
            f"{name}: {restarts} restarts in {time.process_time() - start:.1f} s, "
            f"{fitted.converged.mean():.0%} converged, admissible: {fitted.admissible}"
        )


if __name__ == "__main__":
    main()
