"""What each table holds, for its sidecar."""

from affectdyn.analyses.conflict.contrasts import CONTRASTS, NO_POST_ERROR
from affectdyn.outputs import results
from affectdyn.outputs.batch import Columns

TEXT = ("model", "node")
POSTERIOR = "_posterior"

MEASURES: Columns = {
    "participant_id": "The participant.",
    "trials": "Number of trials.",
    "accuracy": "Share of trials that were correct. A miss is not.",
    "median_time": ("Median correct response time, which parts fast from slow.", "s"),
    "included": "0 where the accuracy is too low for the group level.",
    **{
        contrast.name + ending: (f"{contrast.meaning}, in median correct time{more}.", "ms")
        for contrast in CONTRASTS
        for ending, more in (("", ""), (NO_POST_ERROR, ", without the trials that follow errors"))
    },
}
STATES: Columns = {
    "source": "The run.",
    "onset": ("When the trial began.", "s"),
    "response": "fast (under the participant's median), slow, or error (wrong or missed).",
    "*": "A node's state on the Viterbi path (1 is on) or, as `<node>_posterior`, its probability "
    "of being on given the whole run. n/a for a trial without the modelled stimuli.",
}
_MODEL = {"model": "The network."}
_LIKELIHOOD = "Natural log-likelihood of the responses, given the stimuli"

TABLES: dict[str, tuple[str, Columns]] = {
    "participants": ("Each participant's accuracy and contrasts.", MEASURES),
    "contrasts": (
        "Response-time contrasts in ms, tested against 0 by two-sided sign flips.",
        {**results.COLUMNS, "note": "Why there is no test."},
    ),
    "models": (
        "The networks compared, the best held-out fit first.",
        {
            **_MODEL,
            "baseline": "1 for a baseline, 0 for a model.",
            "memory": "1 where one trial affects the next.",
            "admissible": "0 where no restart was interpretable, so that the best of all is given.",
            "converged": "1 where the chosen restart converged.",
            "parameters": "Free probabilities, as the information criteria count them.",
            "identifiable": "Rank of the information matrix on these trials.",
            "log_likelihood": f"{_LIKELIHOOD}, of the chosen solution.",
            "best_log_likelihood": f"{_LIKELIHOOD}, of the best restart, admissible or not.",
            "aic": "Akaike's information criterion; lower is better.",
            "aicc": "AIC corrected for the number of trials.",
            "hqc": "Hannan and Quinn's criterion.",
            "bic": "The Bayesian information criterion.",
            "relative_likelihood": "exp((least AICc − this AICc) / 2). It is not a p-value.",
            "held_out_log_likelihood": f"{_LIKELIHOOD}, each fold under a fit to the others.",
            "gain_over_drift": "Held-out log-likelihood, less that of the drift baseline.",
            "gain_se": "Standard error of that gain, over participants or families.",
            "p_drift_uncorrected": "One-sided sign-flip p of that gain.",
            "p_drift": "The same, with Holm's correction over the models.",
            "memory_gain": "Held-out gain over the best of drift and the networks without memory.",
            "p_memory_uncorrected": "The largest one-sided p of the gains over each of those.",
            "p_memory": "The same, with Holm's correction over the models with memory.",
            "distance_r": "Spearman's r, over restarts, of fit with distance from the chosen one.",
        },
    ),
    "held_out": (
        "Each participant's held-out log-likelihood.",
        {"participant_id": "The participant.", "*": "Under this network."},
    ),
    "probabilities": (
        "The chosen solutions' probability tables; n/a in rows that no trial can reach.",
        {
            **_MODEL,
            "node": "The node. With a prime, its state before a run's first trial.",
            "given": "The states of its parents. A prime marks the previous trial.",
            "on": "The probability that the hidden node is on.",
            "*": "The probability of this response.",
        },
    ),
    "restarts": (
        "Every restart's solution.",
        {
            **_MODEL,
            "log_likelihood": f"{_LIKELIHOOD}.",
            "distance": (
                "Summed squared difference of its probabilities from the chosen solution's."
            ),
            "reads_as_on": "1 where it meets the network's rises_with and falls_with terms.",
            "converged": "0 where it stopped at the limit of cycles.",
        },
    ),
    "nodes": (
        "Checks of the hidden nodes of the admissible models.",
        {
            **_MODEL,
            "node": "The hidden node.",
            "agreement": (
                "Median correlation of its posterior between near-best admissible solutions."
            ),
            "solutions": "How many such solutions were compared, up to 100.",
            "input": "The stimulus or instruction that the node should follow.",
            "posterior_r": "Mean within-participant correlation of its posterior with that input.",
            "path_r": "The same for its Viterbi path.",
            "ci_low": "Lower end of the 95% interval of path_r.",
            "ci_high": "Upper end of that interval.",
            "n": "Participants whose path and input both vary.",
        },
    ),
    "inflation": (
        "Variance inflation in each run's design; inf where a term cannot be estimated.",
        {"source": "The run.", "*": "Of this term, by all other regressors, confounds included."},
    ),
    "example_design": (
        "The task regressors of the first run with a GLM, n/a where the volume is censored.",
        {"*": "The event, or a centred modulator, convolved with the response."},
    ),
    "terms": (
        "The GLM's terms, and which are mapped.",
        {
            "term": "A hidden node, a stimulus, response time or the event.",
            "hidden": "1 for a hidden node.",
            "inflation": (
                "Median variance inflation over runs; n/a for a node kept out of the design."
            ),
            "reason": "Why the term has no map.",
            "clusters": "Clusters that survive correction over all maps.",
            "n": "Participants in the map.",
            "voxels": "Voxels that all of them cover.",
        },
    ),
    "clusters": (
        "Clusters that survive correction within their map.",
        {
            "term": "The map.",
            "peak_t": "The t of largest size in the cluster.",
            "voxels": "Its size.",
            "volume_mm3": ("Its volume.", "mm^3"),
            **{axis: (f"Its centre of mass, {axis}.", "mm") for axis in "xyz"},
            **{f"peak_{axis}": (f"Its peak, {axis}.", "mm") for axis in "xyz"},
            "p_map": "Family-wise p of its size within its map.",
            "p_corrected": "Family-wise p of its size over all the maps.",
        },
    ),
}
