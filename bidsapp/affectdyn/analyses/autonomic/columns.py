"""What each table holds, for its sidecar."""

from affectdyn.analyses.autonomic.files import ACCURACY, BEATS, PARCEL_WEIGHTS, SHIFTS, TRACES
from affectdyn.analyses.autonomic.options import HEART, MEASURES, SKIN, WORDS
from affectdyn.analyses.base import comparisons
from affectdyn.outputs.batch import Columns

TEXT = ("phase", "mask", "parcel", "network")


def series_columns(skin_unit: str | None) -> Columns:
    columns: dict[str, str | tuple[str, str]] = {
        HEART: ("Mean instantaneous rate within the volume's TR.", "bpm"),
        SKIN: ("Mean within the volume's TR, as recorded.", skin_unit or "arbitrary"),
        "phase": "The task phase that the volume lies in.",
        "*": "The volume's spatial correlation with a fixed map for that measure.",
    }
    for name in MEASURES:
        columns |= {
            f"{name}_standardised": (f"The {WORDS[name]} without its linear trend.", "SD"),
            f"{name}_predicted": ("Its cross-validated prediction from the brain.", "SD"),
            f"{name}_null_low": ("2.5th percentile of the predictions of shifted outcomes.", "SD"),
            f"{name}_null_high": ("97.5th percentile of the same.", "SD"),
        }
    return columns


_SHARED: Columns = {
    **comparisons.COLUMNS,
    "participant_id": "The participant.",
    "predictor": (
        "brain (cross-validated), motion (with the global signal), others (the mean map of "
        "other participants), published (or your own fixed map), or a saved model."
    ),
    "trained_on": "The measure that the model was trained on.",
    "outcome": "The measure that its prediction is compared with.",
    "phase": "The task phase; n/a for the whole run.",
    "r": "Pearson's correlation of prediction and outcome.",
    "null_r": "The mean r of circular shifts of the outcome by 30 s or more.",
    "r_above_null": "r − null_r.",
    "volumes": "The number of volumes compared.",
    "lag": ("Negative where the brain follows the physiology, positive where it leads.", "s"),
    "parcel": "The parcel's label.",
    "network": "The parcel's network, where the atlas gives one.",
    "map": "heart_rate, skin_conductance, their difference, or their searchlight similarity.",
}

_COORDINATE = ("The peak's place in the template.", "mm")

_DESCRIBED: tuple[tuple[str, str, Columns], ...] = (
    (
        ACCURACY,
        "How well each predictor follows each measure.",
        {"p": "One-sided, against all circular shifts of the outcome with its ends joined."},
    ),
    (
        SHIFTS,
        "Cross-validated accuracy for each circular shift of the outcome.",
        {
            "shift": ("How much later the outcome was moved.", "volumes"),
            "even": "1 for the shifts that are spread evenly round the run.",
            "far": "1 for those of them that make the null's mean.",
            "r_joined": "r with the outcome tilted until its ends meet. P-values use it.",
        },
    ),
    (
        BEATS,
        "Detected heartbeats.",
        {
            "onset": ("From the start of the scan.", "s"),
            "rate": ("Over the interval that this beat begins, if it is accepted.", "bpm"),
            "accepted": "1 where that interval passed the quality gate.",
        },
    ),
    (
        TRACES,
        "Excerpts of the recordings, thinned for the report.",
        {
            "trace": "Which excerpt the row belongs to.",
            "time": ("From the start of the scan.", "s"),
            "value": "As recorded.",
        },
    ),
    (
        PARCEL_WEIGHTS,
        "LASSO-PCR weights of standardised parcels.",
        {"*": "The weight for that measure."},
    ),
    ("accuracy", "Each participant's accuracy, as the mean over their runs.", {}),
    (
        "participants",
        "Each participant's headline values.",
        {
            "mean_heart_rate": ("Over all kept volumes.", "bpm"),
            "*": "That measure's cross-validated r, less the mean of its shift null.",
        },
    ),
    ("lags", "Mean cross-validated r at each lag.", {}),
    (
        "time_courses",
        "Means over participants, from the start of the run.",
        {"time": ("From the start of the scan.", "s"), "*": ("The mean of that series.", "SD")},
    ),
    ("phase_accuracy", "Mean accuracy within each task phase.", {}),
    (
        "similarity",
        "Each participant's correlation of two maps.",
        {"measure": "pattern_r or network_r.", "term": "As in results.tsv.", "r": "Pearson's r."},
    ),
    (
        "peaks",
        "Clusters of the group maps.",
        {
            "mask": "The mask within which p is corrected; n/a for the whole brain.",
            "threshold": "corrected (TFCE p ≤ 0.05) or uncorrected (two-sided p < 0.001).",
            **dict.fromkeys("xyz", _COORDINATE),
            "peak_t": "The one-sample t at the peak.",
            "voxels": "The cluster's size.",
            "volume_mm3": ("The cluster's volume.", "mm^3"),
            "p_corrected": "The cluster's smallest family-wise p, by sign-flip TFCE.",
        },
    ),
    (
        "parcels",
        "One-sample tests of participants' parcel weights.",
        {
            "mean": "The mean of maps scaled to a root mean square of 1.",
            "t": "The one-sample t.",
            "p_corrected": "Family-wise over the map's parcels, by sign flips of the largest t.",
        },
    ),
)

TABLES = {name: (about, {**_SHARED, **columns}) for name, about, columns in _DESCRIBED}
