"""Scores by which networks are compared."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from affectdyn.models.trial_networks.inference import log_likelihoods
from affectdyn.models.trial_networks.layout import Layout
from affectdyn.models.trial_networks.network import RESPONSE, Network
from affectdyn.models.trial_networks.selection import fit
from affectdyn.models.trial_networks.trials import RESPONSES, Trials

STANDARD_ERRORS = 2.0


def criteria(log_likelihood: float, n_parameters: int, n_trials: int) -> dict[str, float]:
    """AIC, AICc, HQC and BIC; lower is better. AICc is NaN where there are too few trials."""
    deviance, k, n = -2 * log_likelihood, n_parameters, n_trials
    return {
        "aic": deviance + 2 * k,
        "aicc": deviance + 2 * k * n / (n - k - 1) if n > k + 1 else np.nan,
        "hqc": deviance + 2 * k * float(np.log(np.log(n))),
        "bic": deviance + k * float(np.log(n)),
    }


def relative_likelihoods(aicc: NDArray) -> NDArray:
    """exp((least AICc − each AICc) / 2)."""
    return np.exp((np.fmin.reduce(aicc) - aicc) / 2)


def held_out(
    network: Network, trials: Trials, tested: NDArray, *, restarts: int, rng: np.random.Generator
) -> NDArray:
    """The log-likelihood of each tested run, under a fresh fit to the other runs.

    `tested` is a mask over runs. One training trial's worth of probability is spread evenly over
    the responses, lest a response that training never saw in some cell decide the comparison.
    """
    training, test = trials.of_runs(~tested), trials.of_runs(tested)
    fitted = fit(network.suited_to(trials), training, restarts=restarts, rng=rng)
    probabilities = fitted.probabilities.copy()
    responses = probabilities[fitted.network.spans[RESPONSE]]
    responses += (1 / len(RESPONSES) - responses) / (len(training) + 1)
    each = log_likelihoods(Layout(fitted.network, test), probabilities)
    return np.add.reduceat(each, test.bounds[:-1])


def shortfalls(scores: NDArray) -> tuple[NDArray, NDArray]:
    """How far each network's total lies below the best, and the standard error of that.

    `scores` is (networks, units): the held-out log-likelihood of each participant or family.
    """
    gaps = scores[scores.sum(axis=1).argmax()] - scores
    return gaps.sum(axis=1), gaps.std(axis=1, ddof=1) * np.sqrt(scores.shape[1])


def simplest_adequate(scores: NDArray, sizes: Sequence[int]) -> int:
    """The smallest network within two standard errors of the best held-out score.

    The best score alone is no guide among nested networks: the larger often wins by chance.
    """
    gaps, errors = shortfalls(scores)
    adequate = np.flatnonzero(gaps <= STANDARD_ERRORS * errors).tolist()
    return min(adequate, key=lambda i: (sizes[i], gaps[i]))
