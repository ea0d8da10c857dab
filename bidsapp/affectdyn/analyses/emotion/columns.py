"""What each of the group level's tables holds: its description, and that of each column."""

from affectdyn.analyses.base import comparisons
from affectdyn.analyses.emotion.chain import FIT_COLUMNS
from affectdyn.analyses.emotion.dynamics import MEASURES, STATE_MEASURES
from affectdyn.analyses.emotion.participant import SENSITIVITY
from affectdyn.outputs import results
from affectdyn.outputs.batch import Columns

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
    "comparisons": ("Covariate-adjusted tests of the compared columns.", comparisons.COLUMNS),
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
    "compared_values": ("The compared columns, as they were read.", comparisons.VALUE_COLUMNS),
}
