"""What each table holds, for its sidecar."""

from affectdyn.analyses.base import comparisons
from affectdyn.outputs import results
from affectdyn.outputs.batch import Columns

MEASURES: Columns = {
    "inertia": "Mean over states of the probability of staying for another volume.",
    "resetting": "Share of the transitions into the baseline state that come from another state.",
    "return_probability": "Probability that a step from another state enters the baseline state.",
    "margin": "Mean difference between the highest score and the second highest.",
    "baseline_frequency": "Share of volumes in the baseline state.",
    "baseline_variance": "Variance over volumes of the baseline map's score.",
    "volumes": "Volumes that were not censored.",
    "transitions": "Pairs of consecutive volumes, neither censored.",
}

STATE_MEASURES: Columns = {
    "state": "The state.",
    "occupancy": "Share of volumes in the state.",
    "dwell_time": ("TR × steps from the state ÷ exits from it. Censoring does not bias it.", "s"),
    "mean_visit": ("Mean length of visits, including those that a gap or the run's end cut.", "s"),
    "self_transition": "Probability of staying for another volume.",
    "hubness": "Share of the transitions into the state that come from another.",
}
SENSITIVITY: Columns = {
    "strategy": "The denoising strategy. The first is the one that was chosen.",
    "agreement": "Share of volumes that it labels as the chosen strategy does.",
    "state": "The map.",
    "r_motion": "Correlation of the map's score with framewise displacement.",
    "r_global_signal": "Correlation of the score with the global signal, high-passed alike.",
}
FIT_COLUMNS: Columns = {
    "participant_id": "The participant.",
    "model": "The saved chain's label; its copy is under models/.",
    "log_likelihood": ("Sum of log P(next state | state) under the saved chain.", "nats"),
    "bic": "−2 log L + K(K − 1) log n, for K states and n transitions.",
    "transitions": "Transitions scored.",
    "approximate": "Whether the chain was converted from another repetition time.",
    "in_training": (
        "Whether the chain was fitted to these very runs, so that they are not held out."
    ),
    "note": "Why the chain could not be applied.",
}
MATRIX: Columns = {
    "from_state": "The state at one volume. A state that was never left has n/a.",
    "transitions": "Transitions counted from the state.",
    "*": "Probability of being in this state at the next volume.",
}

_WHO = {"participant_id": "The participant."}
_CHAIN = {"chain": "`mean` for this cohort's cross-validated chain, or a saved chain's label."}

TABLES: dict[str, tuple[str, Columns]] = {
    "participants": (
        "Each participant's measures, from counts pooled over their runs.",
        {
            **_WHO,
            **MEASURES,
            "runs": "Runs pooled.",
            "mean_fd": ("Mean framewise displacement.", "mm"),
            "fold": "The participant's fold.",
            "held_out_log_likelihood": ("Under the mean matrix of the other folds.", "nats"),
            "bic": FIT_COLUMNS["bic"],
            "transient_r": "Mean Spearman correlation of predicted and observed probabilities.",
        },
    ),
    "transition_matrix": ("The mean of participants' transition matrices.", MATRIX),
    "participant_states": (
        "Each participant's measures of each state.",
        {**_WHO, **STATE_MEASURES},
    ),
    "model_fits": ("Each participant under each saved chain.", FIT_COLUMNS),
    "transients": (
        "The probability of each state, 1 to 8 volumes after being in each.",
        {
            **_CHAIN,
            "step": "Volumes later.",
            "seconds": ("Time later.", "s"),
            "from_state": "The state at the start.",
            "state": "The state after that many volumes.",
            "predicted": "From the power of the transition matrix.",
            "observed": "Mean over participants of the observed share.",
            "observed_se": "Its standard error.",
        },
    ),
    "null_chains": (
        "The real chain against the chain of each surrogate, both scored on real held-out data.",
        {
            **_CHAIN,
            "surrogate": "The kind of surrogate: phase or wavelet.",
            "delta_log_likelihood": (
                "Mean per participant; positive favours the real chain.",
                "nats",
            ),
            "delta_bic": "The surrogate chain's BIC minus the real chain's.",
        },
    ),
    "reliability_curve": (
        "Reliability of the group matrix in random subsamples.",
        {
            "participants": "Mean size of the subsamples.",
            "icc": "Mean ICC(2,1) over the cells of the two halves' matrices.",
            "low": "2.5th percentile over subsamples.",
            "high": "97.5th percentile over subsamples.",
        },
    ),
    "denoising": (
        "Means over participants under each denoising strategy.",
        {**SENSITIVITY, **MEASURES, "n": "Participants whose runs all allowed the strategy."},
    ),
    "comparisons_as_in_paper": (
        "Rank tests and logistic models. Neither adjusts for motion or other covariates.",
        {
            **results.COLUMNS,
            "test": "The test, and what its statistic is.",
            "estimate": "Hodges–Lehmann shift from the reference group, Spearman's r, or the log "
            "odds per unit of the measure.",
            "note": "Why there is no test.",
        },
    ),
    "comparisons_by_denoising": (
        "The adjusted tests again under each denoising strategy, the chosen one first.",
        {
            **comparisons.COLUMNS,
            "p_corrected": "By Holm's method, over the tests of this strategy.",
            "strategy": "The denoising strategy.",
            "holds": "Whether the verdict at a corrected 0.05, and its sign, are the chosen one's.",
        },
    ),
}
