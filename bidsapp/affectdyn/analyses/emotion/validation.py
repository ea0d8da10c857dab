"""How well a chain predicts participants that it was not fitted on, against both nulls."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from affectdyn.analyses.emotion import nulls
from affectdyn.analyses.emotion.nulls import Null, Tally
from affectdyn.analyses.emotion.saved import Chain
from affectdyn.models import markov
from affectdyn.outputs.results import Result
from affectdyn.stats.pvalues import holm
from affectdyn.stats.resampling import mean_estimate

CROSS_VALIDATED = "mean"
"""The term of the cohort's own chain. A saved chain's term is `model-<label>`."""


@dataclass
class Validation:
    """One chain scored on a cohort.

    Parameters
    ----------
    counts : (participants, steps, states, states)
    log_matrices : (folds, states, states), the chain that scores each fold
    """

    term: str
    counts: NDArray
    units: NDArray
    folds: NDArray
    log_matrices: NDArray
    results: list[Result] = field(default_factory=list)
    gains: dict[Null, NDArray] = field(default_factory=dict)
    """ΔL of the real chain over each surrogate's, as the mean per participant."""

    def __post_init__(self) -> None:
        self._steps, self._own = self.counts[:, 0], self.log_matrices[self.folds]
        self._observed = nulls.observed_ranks(self.counts)
        self.log_likelihood = markov.log_likelihood(self._steps, self._own)
        self.bic = markov.bic(self._steps, self._own)
        self.transient_r = self._correlation(nulls.predicted_ranks(self.log_matrices))
        self._add("held_out_log_likelihood", self.log_likelihood)
        self._add("bic", self.bic)
        self._add("transient_r", self.transient_r)

    def _correlation(self, predicted: NDArray) -> NDArray:
        return np.sum(predicted[self.folds] * self._observed, axis=(1, 2, 3))

    def _add(self, measure: str, values: NDArray, **test: float) -> None:
        self.results.append(
            Result.of(measure, self.term, mean_estimate(values, self.units), **test)
        )

    def against(
        self, null: Null, log_matrices: NDArray, predicted: NDArray, p: tuple[float, float]
    ) -> None:
        """Add the gains over surrogate chains, given as (surrogates, folds, ...) arrays.

        `p` holds the p-values of the gain in likelihood and in the transients' correlation.
        """
        by_fold = np.stack(
            [self._steps[self.folds == fold].sum(axis=0) for fold in range(len(self.log_matrices))]
        )
        self.gains[null] = markov.log_likelihood(by_fold, self.log_matrices - log_matrices).sum(
            axis=1
        ) / len(self.folds)
        gain = markov.log_likelihood(self._steps, self._own - log_matrices.mean(axis=0)[self.folds])
        null_r = self._correlation(predicted.mean(axis=0))
        self._add(f"delta_log_likelihood_{null}", gain, p=p[0])
        self._add(f"delta_bic_{null}", 2 * gain)
        self._add(f"transient_r_above_{null}", self.transient_r - null_r, p=p[1])
        if null == "wavelet" and not np.isnan(p[1]):
            real_z, null_z = np.arctanh(np.clip([self.transient_r, null_r], -0.999, 0.999))
            by_unit = pd.Series(real_z - null_z).groupby(self.units).mean()
            if by_unit.std() > 0:
                paired = scipy.stats.ttest_1samp(by_unit, 0)
                self._add(
                    "transient_paired_t",
                    real_z - null_z,
                    statistic=paired.statistic,
                    p=paired.pvalue,
                )

    def corrected_results(self) -> list[Result]:
        """The two tests against one null form a family."""
        table = pd.DataFrame(map(vars, self.results))
        for null in nulls.NULLS:
            family = table["measure"].str.endswith(null)
            table.loc[family, "p_corrected"] = holm(table.loc[family, "p"])
        paired = table["measure"] == "transient_paired_t"
        table.loc[paired, "p_corrected"] = table.loc[paired, "p"]
        return Result.from_table(table)

    def transients(self, states: list[str], repetition_time: float) -> pd.DataFrame:
        """Predicted and observed probabilities, 1 to 8 volumes after being in each state."""
        observed = markov.transition_matrix(self.counts).reshape(len(self.folds), -1)
        predicted = markov.forecast(np.exp(self.log_matrices), nulls.STEPS)[self.folds].mean(axis=0)
        index = pd.MultiIndex.from_product(
            [range(1, nulls.STEPS + 1), states, states], names=["step", "from_state", "state"]
        )
        table = index.to_frame(index=False)
        return table.assign(
            seconds=table["step"] * repetition_time,
            predicted=predicted.ravel(),
            observed=markov.mean_matrix(observed),
            observed_se=pd.DataFrame(observed).sem(),
            chain=self.term,
        )


def cross_validate(
    counts: NDArray, units: NDArray, folds: NDArray, tallies: Mapping[Null, Tally]
) -> Validation:
    """Score each fold under the mean matrix of everyone else."""
    matrices = markov.transition_matrix(counts[:, 0])
    log_matrices = np.stack(
        [
            markov.log_probabilities(
                markov.mean_matrix(matrices[folds != fold]),
                counts[folds != fold, 0].sum(axis=(0, 2)),
            )
            for fold in range(folds.max() + 1)
        ]
    )
    validation = Validation(CROSS_VALIDATED, counts, units, folds, log_matrices)
    for null, tally in tallies.items():
        chains = tally.held_out_log_chains()
        predicted = nulls.predicted_ranks(chains)
        p = nulls.replication_p(chains, tally.counts), nulls.replication_p(predicted, tally.ranks)
        validation.against(null, chains[1:], predicted[1:], p)
    return validation


def validate_saved(
    chain: Chain, counts: NDArray, units: NDArray, tallies: Mapping[Null, Tally]
) -> Validation:
    """Score a new cohort under a saved chain. Without the cohort's tallies there is no test."""
    everyone = np.zeros(len(counts), dtype=int)
    validation = Validation(chain.model.name, counts, units, everyone, chain.log_matrix[None])
    for null in nulls.NULLS:
        if (surrogate := chain.null_log_matrices(null)) is None:
            continue
        chains = np.concatenate([chain.log_matrix[None], surrogate])
        predicted, p = nulls.predicted_ranks(chains), (np.nan, np.nan)
        if tally := tallies.get(null):
            p = (
                nulls.replication_p(chains, tally.counts.sum(axis=1)),
                nulls.replication_p(predicted, tally.ranks.sum(axis=1)),
            )
        validation.against(null, chains[1:, None], predicted[1:, None], p)
    return validation
