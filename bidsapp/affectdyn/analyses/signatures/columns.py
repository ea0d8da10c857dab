"""What each table holds, for its sidecar."""

from affectdyn.analyses.signatures.derivatives import PARCEL_COLUMNS
from affectdyn.outputs.batch import Columns

TEXT = ("signature", "condition", "first", "second", "label", "network")

_ACCURACY = {
    "r": "Correlation between predicted and observed rating, over all samples.",
    "r2": "1 − squared error ÷ the rating's sum of squares.",
    "within_r": "The mean of each participant's own correlation.",
}
_FEATURE = {
    "weight": "The signature's weight: change in predicted rating per unit of the feature.",
    "encoding": "Haufe's encoding map: the feature's slope on the predicted rating.",
    "core": "1 or −1 where weight_q and encoding_q are both under 0.05 with that sign; else 0.",
    **{
        f"{name}_{ending}": meaning.format(name)
        for name in ("weight", "encoding")
        for ending, meaning in {
            "z": "Bootstrap mean of the {} over its standard error.",
            "p": "Two-sided p of {}_z, from Student's t.",
            "q": "{}_p corrected for the false discovery rate, within parcels or within edges.",
            "p_counted": "The paper's p: twice the share of bootstrap {}s across 0, plus one.",
            "q_counted": "{}_p_counted corrected for the false discovery rate.",
        }.items()
    },
}
_COURSE: Columns = {
    "time": ("From the start of the scan.", "s"),
    "rating": "The continuous rating.",
}
_SIGNATURE = "A weight map, a saved model, or a feature set trained without that participant."

TABLES: dict[str, tuple[str, Columns]] = {
    "coverage": (
        "How much of each signature each run covers.",
        {
            "source": "The run.",
            "signature": "The weight map or saved model.",
            "coverage": "Share of its squared weight that the run covers.",
        },
    ),
    "samples": (
        "One row for each rating level of each participant.",
        {
            "participant_id": "The participant.",
            "rating": "The mean rating of the level's trials.",
            "trials": "How many trials were pooled.",
            "volumes": "How many kept volumes were pooled.",
            "*": "For a feature set, the out-of-fold prediction, averaged over repeats. For a "
            "saved model, its prediction. For a weight map, its mean dot product.",
        },
    ),
    "splits": (
        "Accuracy in the held-out third of each random split.",
        {"features": "The feature set.", "split": "The split, from 1.", **_ACCURACY},
    ),
    "parcels": (
        "Each parcel's part in the signature. A parcel that was not used is n/a.",
        {
            **PARCEL_COLUMNS,
            **_FEATURE,
            "degree_positive": "Sum of the positive weights of its core edges.",
            "degree_negative": "Sum of the negative weights of its core edges.",
            **{
                f"cv_{k}": f"From this parcel's activation and edges alone. {v}"
                for k, v in _ACCURACY.items()
            },
            "p": "One-sided p that the parcel alone predicts, each fold from the folds before it.",
            "q": "That p, corrected for the false discovery rate.",
        },
    ),
    "edges": (
        "Each edge's part in the signature. Its feature is Fisher's z.",
        {"first": "One parcel's index.", "second": "The other's index.", **_FEATURE},
    ),
    "core_edges": (
        "The edges in the conjunction, strongest first.",
        {"first": "One parcel's name.", "second": "The other's name.", **_FEATURE},
    ),
    "lesions": (
        "Cross-validated accuracy without one network's parcels and all their edges.",
        {
            "network": "The network removed; `none` is the whole brain on the same folds.",
            "retrained": "1 if trained again; 0 if the lost features were held at their means.",
            "parcels": "How many parcels were removed.",
            **_ACCURACY,
        },
    ),
    "variance": (
        "R² in held-out thirds, averaged over the repeated splits.",
        {
            "network": "The network.",
            "total": "From both predictions together.",
            "others": "From the model of all other networks and the edges among them.",
            "network_alone": "From the model of this network's parcels and all their edges.",
            "shared": "What both explain.",
            "only_others": "What only the other networks explain.",
            "only_network": "What only this network explains.",
        },
    ),
    "subsets": (
        "Mean cross-validated accuracy of random sets of parcels and the edges among them.",
        {
            "parcels": "How many parcels.",
            "networks": "How many networks they came from.",
            **_ACCURACY,
            "r_sd": "Standard deviation of r between draws.",
            "draws": "How many sets were drawn.",
        },
    ),
    "tracking": (
        "Correlations of scores with the continuous rating.",
        {
            "signature": _SIGNATURE,
            "scores": "`window`; `volume`, each volume's dot product with the activation weights; "
            "or `volume_hrf`, the same against the convolved rating.",
            "window": ("The window's length.", "s"),
            "level": "`participant`: each one's r, averaged as Fisher's z. `group_mean`: r of the "
            "mean score with the mean rating.",
            "estimate": "The correlation.",
            "ci_low": "Lower end of the 95% interval over participants, for this stimulus.",
            "ci_high": "Upper end of that interval.",
            "p": "One-sided, against phase-randomised ratings.",
            "p_corrected": "By Holm's method, over the signatures.",
            "n": "Number of participants.",
        },
    ),
    "tracking_runs": (
        "Each run's scores in the leading window.",
        {"source": "The run.", **_COURSE, "*": f"The score. {_SIGNATURE}"},
    ),
    "tracking_mean": (
        "Scores in the leading window, averaged over the runs of each stimulus.",
        {
            "stimulus": "The session, task and run.",
            **_COURSE,
            "*": "`_window` is a signature's mean score, and `_sem` its standard error once each "
            "run's own level is removed.",
        },
    ),
    "condition_scores": (
        "Each participant's score in each condition, pooled over runs.",
        {
            "participant_id": "The participant.",
            "condition": "The condition.",
            "signature": f"{_SIGNATURE} `(matched column)` is the column named by `match`.",
            "score": "A map's mean dot product, or a model's predicted rating.",
        },
    ),
    "specificity": (
        "Each pair of conditions, compared within participants.",
        {
            "signature": f"{_SIGNATURE} `(matched column)` is the column named by `match`.",
            "first": "One condition.",
            "second": "The other.",
            "matched": "1 if only trials matched in pairs on the `match` column were used.",
            "difference": "Mean of first − second. Relatives are averaged first.",
            "ci_low": "Lower end of its 95% interval.",
            "ci_high": "Upper end of its 95% interval.",
            "t": "Paired t. For a signature trained in this task, its variance is inflated, as in "
            "the interval, the Bayes factor and the binomial test.",
            "p": "Its two-sided p.",
            "p_corrected": "By Holm's method, over all signatures and pairs.",
            "bf10": "JZS Bayes factor for a difference, with a Cauchy scale of 0.707.",
            "d_paired": "Cohen's d: the mean difference over its standard deviation.",
            "d_pooled": "Cohen's d: the mean difference over the conditions' pooled deviation.",
            "forced_choice": "Share of participants who score higher in the first condition.",
            "forced_choice_p": "Two-sided binomial p.",
            "forced_choice_p_corrected": "By Holm's method, over all signatures and pairs.",
            "single_interval": "Accuracy of a cutoff chosen without that participant.",
            "single_interval_best_cutoff": (
                "The paper's accuracy, at the best cutoff. It is optimistic."
            ),
            "n": "Number of participants.",
        },
    ),
    "participants": (
        "Each participant's own measures.",
        {
            "participant_id": "The participant.",
            "measure": "`within_r`, `tracking_r` or `condition_score`.",
            "term": "The signature, and any condition.",
            "value": "The participant's value.",
        },
    ),
}
