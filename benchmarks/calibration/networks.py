"""The network analysis's p-values, on simulated series and questionnaires.

The HMMs are small (8 participants, 7 networks, 3 states, one restart of at most 30 iterations),
because each study refits one to 19 surrogates.
"""

from functools import partial

import numpy as np
import pandas as pd

from affectdyn.analyses.networks.nulls import fits_table, permutation_test, surrogate_p
from affectdyn.analyses.networks.options import BAND, MAX_STATES
from affectdyn.analyses.networks.questionnaires import dwell_mancova
from affectdyn.extraction.denoising import Denoiser
from affectdyn.extraction.strategies import MOTION12
from affectdyn.models.hmm import Stretches
from affectdyn.models.hmm_nulls import Outcome, flipped_refits, surrogate_refits
from affectdyn.models.hmm_variational import FitOptions, fit_restarts
from affectdyn.models.markov import sample_chain
from affectdyn.models.states import Visits, standardise
from affectdyn.models.states_space import MapSpace
from affectdyn.simulation.confounds import simulate_confounds
from affectdyn.simulation.networks import stationary_run, sticky_chain
from affectdyn.stats.components import varimax_components
from calibration import Scenario

COMPARED = (
    "switching_rate",
    *(f"{kind}_state{n + 1}" for kind in ("occupancy", "dwell_time") for n in range(MAX_STATES)),
)
PEOPLE, VOLUMES, NETWORKS, TR = 8, 160, 7, 2.5
FITTING = FitOptions(n_states=3, restarts=1, max_iterations=30)
TRIANGLE = np.array([[1, 0], [-0.5, 0.87], [-0.5, -0.87]])


def _axes(rng):
    """Four orthogonal patterns over the networks, of which three are the gradients."""
    drawn = rng.standard_normal((NETWORKS, 4))
    return np.sqrt(NETWORKS) * np.linalg.qr(drawn - drawn.mean(axis=0))[0].T


def _noise(axes, rng):
    """Stationary, with correlations that follow the gradients and differ between people."""
    sources = np.vstack([np.eye(NETWORKS), axes[:3] * rng.uniform(0.4, 0.9, (3, 1))])
    return stationary_run(sources, VOLUMES, rng, memory=rng.uniform(0.4, 0.7))


def _motion(rng):
    confounds = simulate_confounds(VOLUMES, rng.uniform(0.8, 2.2), rng)
    return confounds, (confounds["framewise_displacement"] <= 0.5).to_numpy()


def _distance_tests(runs, axes, rng):
    runs = [standardise(run) for run in runs]
    gradients = MapSpace(np.arange(NETWORKS) + 1, axes[:3], NETWORKS)
    (best,) = fit_restarts(Stretches(runs), FITTING, rng)
    outcomes = [Outcome.of(best, runs), *surrogate_refits(runs, FITTING, 19, rng)]
    return {
        "gradient_distance": surrogate_p(fits_table(outcomes, gradients, TR)["gradient_distance"]),
        "gradient_distance_permuted": permutation_test(best.model.means, gradients, 199, rng)[0],
    }


def _gain_test(runs, _, rng):
    runs = [standardise(run) for run in runs]
    (best,) = fit_restarts(Stretches(runs), FITTING, rng)
    outcomes = [Outcome.of(best, runs), *flipped_refits(runs, range(len(runs)), FITTING, 19, rng)]
    return {"state_gain": surrogate_p(fits_table(outcomes, None, TR)["gain"])}


def parcel_series(rng, planted, tests=_distance_tests):
    """Planted: brief states on the gradients, beneath slower noise off them."""
    axes, runs = _axes(rng), []
    for _ in range(PEOPLE):
        run = _noise(axes, rng)
        if planted:
            states = 3 * TRIANGLE[sample_chain(sticky_chain(3, 4), VOLUMES, rng)] @ axes[:2]
            run = states + run / 3 + stationary_run(axes[3:], VOLUMES, rng, memory=0.9)
        runs.append(np.where(_motion(rng)[1][:, None], run, np.nan))
    return tests(runs, axes, rng)


def denoised_series(rng, planted, tests=_distance_tests):
    """Planted: a cycle of states."""
    axes, runs = _axes(rng), []
    cycle = 0.8 * np.eye(3) + 0.2 * np.roll(np.eye(3), 1, axis=1)
    for _ in range(PEOPLE):
        (confounds, kept), run = _motion(rng), _noise(axes, rng)
        if planted:
            run += 4 * TRIANGLE[sample_chain(cycle, VOLUMES, rng)] @ axes[:2]
        motion = confounds[list(MOTION12)].to_numpy()[kept]
        run += np.outer(np.linspace(-2, 2, VOLUMES), rng.standard_normal(NETWORKS))
        run[kept] += motion[:, :3] @ rng.normal(0, 5, (3, NETWORKS))
        run[kept], run[~kept] = Denoiser(kept, TR, BAND, motion).clean(run[kept]), np.nan
        runs.append(run)
    return tests(runs, axes, rng)


def _questionnaire(rng, planted, family_size):
    """Motion lengthens dwell times and raises skewed scores. Relatives are alike in both."""
    n, n_states = 40 * family_size, 7
    units = np.arange(n) // family_size
    latent = 0.8 * rng.standard_normal((40, 10))[units] + 0.6 * rng.standard_normal((n, 10))
    motion, traits = latent[:, 0], latent[:, 1:3] + 0.5 * latent[:, :1]
    leaving = 1 / (1 + 4 * np.exp(0.35 * latent[:, 3:] + 0.2 * motion[:, None]))
    dwell = np.empty((n, n_states))
    for person, own in enumerate(leaving):
        matrix = np.where(np.eye(n_states), 1 - own[:, None], own[:, None] / (n_states - 1))
        path = np.where(rng.random(200) < 0.1, -1, sample_chain(matrix, 200, rng))
        dwell[person] = Visits.of([path], n_states).dwell
    if planted:
        traits[:, 0] += 1.5 * latent[:, 3]
    items = np.exp(0.3 * (np.repeat(traits, 4, axis=1) + 0.7 * rng.standard_normal((n, 8))))
    scores, covariates = pd.DataFrame(varimax_components(items).scores), pd.DataFrame(motion)
    tests, _ = dwell_mancova(scores, pd.DataFrame(dwell), covariates, pd.Series(units), 199, rng)
    return {
        "mancova": tests["p"].iloc[0],
        "mancova (any state, corrected)": tests["p_corrected"].min(),
        "mancova (any state, uncorrected F)": tests["p_parametric"].min(),
    }


_SHUFFLED, _UNCORRECTED = ("gradient_distance_permuted",), ("mancova (any state, uncorrected F)",)
SCENARIOS = [
    Scenario("Stationary correlated series with gaps", parcel_series, _SHUFFLED, costly=True),
    Scenario("The same with drift and motion, denoised", denoised_series, _SHUFFLED, costly=True),
    Scenario(
        "Gaussian series with drift and motion, denoised",
        partial(denoised_series, tests=_gain_test),
        costly=True,
    ),
    Scenario("Gaussian series with gaps", partial(parcel_series, tests=_gain_test), costly=True),
    Scenario(
        "Dwell times and skewed items, both following motion",
        lambda rng, planted: _questionnaire(rng, planted, 1),
        _UNCORRECTED,
    ),
    Scenario(
        "Dwell times and skewed items, in pairs of relatives",
        lambda rng, planted: _questionnaire(rng, planted, 2),
        _UNCORRECTED,
    ),
]
