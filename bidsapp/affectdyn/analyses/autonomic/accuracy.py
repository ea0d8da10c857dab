"""One run's predictions, as rows of accuracy beside their nulls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.autonomic.prediction import Prediction, correlations, far_mean

BRAIN, MOTION, PUBLISHED, OTHERS = "brain", "motion", "published", "others"
KEYS = ["predictor", "trained_on", "outcome", "phase"]
VALUES = ["r", "null_r", "r_above_null"]


def accuracy_table(
    predictions: Mapping[str, Mapping[str, Prediction]], phases: NDArray | None = None
) -> pd.DataFrame:
    """From the predictions of each predictor, by the measure that it was trained on.

    The brain's models are also compared with the other measure, and within phases. The null then
    shifts both measures and the phases together, so all keep what they share without the brain.
    """
    rows = []
    for predictor, models in predictions.items():
        for name, model in models.items():
            own = _row(predictor, name, name, None, model, model.outcomes, True)
            rows.append(own | {"p": model.p})
    brain = predictions.get(BRAIN, {})
    for trained_on, model in brain.items():
        for outcome, other in brain.items():
            if outcome != trained_on:
                rows.append(_row(BRAIN, trained_on, outcome, None, model, other.outcomes, True))
            for phase in [] if phases is None else dict.fromkeys(phases):
                where = model.shifts.apply(phases == phase)
                rows.append(_row(BRAIN, trained_on, outcome, phase, model, other.outcomes, where))
    table = pd.DataFrame(rows, columns=[*KEYS, *VALUES, "p", "volumes"])
    return table[table["r"].notna()]


def shift_table(models: Mapping[str, Prediction], repetition_time: float) -> pd.DataFrame:
    tables = []
    for name, model in models.items():
        shifts, n_volumes = model.shifts, len(model.outcomes)
        signed = np.where(
            shifts.volumes > n_volumes / 2, shifts.volumes - n_volumes, shifts.volumes
        )
        columns = {"outcome": name, "shift": shifts.volumes, "lag": -signed * repetition_time}
        marks = {"even": shifts.even.astype(int), "far": shifts.far.astype(int)}
        tables.append(pd.DataFrame(columns | marks | {"r": model.r, "r_joined": model.r_joined}))
    return pd.concat(tables, ignore_index=True)


def _row(
    predictor: str,
    trained_on: str,
    outcome: str,
    phase: str | None,
    model: Prediction,
    outcomes: NDArray,
    where: NDArray | bool,
) -> dict[str, Any]:
    r = correlations(model.predicted, outcomes, where)
    null = far_mean(r, model.shifts)
    compared = ~np.isnan(model.predicted + outcomes) & where
    return dict(zip(KEYS, (predictor, trained_on, outcome, phase), strict=True)) | {
        "r": r[0],
        "null_r": null,
        "r_above_null": r[0] - null,
        "volumes": int(compared[:, 0].sum()),
    }
