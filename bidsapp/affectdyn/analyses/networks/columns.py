"""What each table holds, for its sidecar."""

from affectdyn.analyses.base import comparisons
from affectdyn.outputs.batch import Columns

TEXT = ("network", "other_network", "questionnaire", "item", "map", "column", "run")

SWITCHING = ("Changes of state per second, over steps between kept volumes.", "Hz")
STATE_MEASURES: Columns = {
    "state": "The state, from 1, in order of falling occupancy in the training sample.",
    "occupancy": "Share of kept volumes in the state.",
    "dwell_time": (
        "TR × volumes in the state whose next volume is kept ÷ observed exits. n/a with no exit.",
        "s",
    ),
    "mean_visit": ("The paper's dwell time: the mean length of visits, which gaps cut short.", "s"),
    "visits": "Visits, where a gap or the end of a run ends one.",
}
_SHARED: Columns = {
    **STATE_MEASURES,
    "n_states": "The number of states of the model.",
    "participant_id": "The participant.",
    "network": "The network.",
    "questionnaire": "Its name in the settings.",
    "component": "The component, from 1.",
    "surrogate": "0 for the data, then from 1.",
    "gain": ("Fall in free energy from a single state, per volume.", "nats"),
    "converged": "False where the fit stopped at the iteration cap.",
    "time_course_r": "Correlation of matched states' probabilities over all kept volumes.",
    "pattern_r": "Correlation of matched states' means over the networks.",
    "gradient_distance": (
        "Sum over states of distance from the origin × largest absolute coordinate."
    ),
    "n": "Number of participants.",
    **{
        f"gradient{n}": f"Fisher's z of the state map's correlation with gradient {n}."
        for n in (1, 2, 3)
    },
}
_OWN: dict[str, tuple[str, Columns]] = {
    "states": (
        "Each state, with its measures pooled over all runs, and its flags.",
        {
            "effective_participants": "(Σ occupancy)² ÷ Σ occupancy², over participants.",
            "r_motion_within": "Correlation of its probability with displacement, within runs.",
            "r_motion_between": "Spearman's r of participants' occupancy and mean displacement.",
            "dead": "Its mean occupancy is under 1%.",
            "few_participants": "Its effective participants are under a third of all.",
            "motion": "It follows motion, within runs or between participants.",
            "stability": "Mean time-course correlation with its match in the other restarts.",
            "split_half_stability": "The same between models of two halves of the participants.",
            "surrogate_dwell_time": ("Median dwell time of surrogates' state of that rank.", "s"),
        },
    ),
    "means": ("Each state's mean activity.", {"mean": ("The mean.", "SD")}),
    "covariances": (
        "Each state's covariance between networks.",
        {"other_network": "The second network.", "covariance": ("The covariance.", "SD²")},
    ),
    "transitions": (
        "Transitions between states, per volume.",
        {
            "next_state": "The state entered.",
            "probability": "The model's probability of the step.",
            "count": "Such steps on all the likeliest paths.",
        },
    ),
    "participants": (
        "Each participant's measures, with their runs pooled.",
        {
            "runs": "Runs pooled.",
            "volumes": "Kept volumes.",
            "mean_fd": ("Mean framewise displacement.", "mm"),
            "switching_rate": SWITCHING,
            "log_likelihood": ("Per volume, under the model.", "nats"),
            "held_out_log_likelihood": ("Per volume, under models of other participants.", "nats"),
        },
    ),
    "participant_states": ("Each participant's measures of each state, with runs pooled.", {}),
    "ribbons": (
        "The likeliest paths of the first 50 runs, for the report. Censored volumes are n/a.",
        {"run": "The run. It has one row for each acquired volume."},
    ),
    "restarts": (
        "Each restart, best first, and its agreement with the best over the living states.",
        {
            "restart": "Its rank, from 1.",
            "free_energy": ("Negative of the lower bound on the log evidence.", "nats"),
            "iterations": "Iterations after the start.",
        },
    ),
    "split_halves": (
        "Agreement between models of two random halves of the participants.",
        {"split": "The split, from 1."},
    ),
    "homologues": (
        "The states of the first model, matched one to one with those of the others.",
        {"homologue": "The matching state of the model with n_states; n/a if none is left."},
    ),
    "surrogates": (
        "The best fit to the data, and to each stationary surrogate.",
        {"dwell_time": ("Over all states together.", "s")},
    ),
    "sign_flips": (
        "The best fit to the data, and to each copy with participants' signs flipped at random.",
        {},
    ),
    "null_states": (
        "The states of the first 300 sets under each null, in gradient space.",
        {"kind": "`permuted` weights, or refits to a `surrogate`.", "set": "The set, from 1."},
    ),
    "reference_maps": (
        "Each state map's correlation with each reference map.",
        {
            "map": "The reference's file name.",
            "r": "Pearson's r over voxels in a network where the reference is not 0. n/a where "
            "the reference is flat there, or reaches under three networks.",
        },
    ),
    "components": (
        "Principal components of each questionnaire's items. Those above 1 are kept.",
        {
            "eigenvalue": "Of the items' correlation matrix.",
            "rotated_variance": "Sum of squared loadings after varimax; n/a if not kept.",
        },
    ),
    "loadings": (
        "Loadings after varimax.",
        {"item": "The column.", "loading": "Its correlation with the component."},
    ),
    "component_scores": ("Scores after varimax.", {"score": ("The score.", "SD")}),
    "mancova": (
        "Each state's dwell time against all components, given the other states and covariates.",
        {
            "wilks_lambda": "Wilks' Λ.",
            "f": "Its exact F.",
            "df1": "Numerator degrees of freedom.",
            "df2": "Denominator degrees of freedom.",
            "partial_eta_squared": "1 − Λ.",
            "p_parametric": "From F, uncorrected, as in the paper.",
            "p": "By Freedman–Lane permutation.",
            "p_corrected": "By the largest F over the states, within this questionnaire.",
            "outliers": "Dwell times beyond 2.5 SD, which were set to the mean.",
            "without_dwell_time": "Participants with no exit from the state, set to the mean.",
            "detectable": "Partial η² found with 80% power at 0.05 ÷ the number of states.",
            "adjusted_for": "The covariates.",
        },
    ),
    "mancova_slopes": (
        "The slopes behind the MANCOVA.",
        {
            "estimate": "SDs of the component per SD of dwell time.",
            "ci_low": "Lower end of the uncorrected 95% interval.",
            "ci_high": "Upper end of it.",
        },
    ),
    "comparisons": (
        "Occupancy, dwell time and switching rate against the compared columns.",
        {**comparisons.COLUMNS, "p_corrected": "By Holm's method, over one model's tests."},
    ),
}
TABLES = {name: (about, {**_SHARED, **own}) for name, (about, own) in _OWN.items()}
