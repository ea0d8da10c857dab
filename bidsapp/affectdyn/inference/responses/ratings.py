"""Continuous ratings at the volumes of each run, averaged over their raters."""

from collections import defaultdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.errors import listing
from affectdyn.inference.responses.sample import AlignedRun, Responses, Sample, centred_where_known
from affectdyn.inputs.recordings import volume_means
from affectdyn.stats.prediction import defined_mean
from affectdyn.stats.tracking import MIN_VOLUMES

Courses = dict[AlignedRun, NDArray]
"""For each run that has it, a value (volumes,) that is NaN where it is not known."""


def sample_ratings(sample: Sample, found: Responses) -> dict[str, Courses]:
    """By name, each run's rating in standard deviations. Adds the table `raters`."""
    ratings: dict[str, Courses] = defaultdict(dict)
    unusable, partial, agreement = defaultdict(list), defaultdict(list), {}
    too_long = defaultdict(list)
    for run in sample.runs:
        for name, raters in run.stimulus.ratings.items():
            each = np.column_stack(
                [volume_means(*rater, run.times, sample.repetition_time) for rater in raters]
            )
            known = ~np.isnan(each)
            scores = centred_where_known(each, np.ones(len(each), dtype=bool), scaled=True)
            usable = scores.any(axis=0) & (known[run.kept].sum(axis=0) >= MIN_VOLUMES)
            if not usable.any():
                unusable[name].append(run.record.source)
                continue
            scores = np.where(known, scores, np.nan)[:, usable]
            ratings[name][run] = defined_mean(scores, axis=1)
            if np.isnan(ratings[name][run]).mean() > 0.2:
                partial[name].append(run.record.source)
            if np.ptp(raters[0].edges) > 1.5 * run.times[-1]:
                too_long[name].append(run.record.source)
            # Runs that inherit one file hold the very same raters.
            panel = name, id(raters[0].values)
            if len(raters) > 1 and panel not in agreement:
                agreement[panel] = {"rating": name, **_agreement(scores)}
    for name, sources in unusable.items():
        found.notes.append(
            f"{name} never changes, or covers under {MIN_VOLUMES} kept volumes, in "
            f"{listing(sources, most=3)}. Those runs are left out of its coupling."
        )
    for name, sources in partial.items():
        found.notes.append(
            f"{name} is missing for over a fifth of {listing(sources, most=3)}. Only the rest was "
            "used. Check SamplingFrequency and StartTime in its sidecar."
        )
    for name, sources in too_long.items():
        found.notes.append(
            f"{name} is much longer than the run in {listing(sources, most=3)}. Check "
            "SamplingFrequency and StartTime in its sidecar."
        )
    if agreement:
        table = pd.DataFrame(agreement.values()).groupby("rating", sort=False).mean()
        found.tables["raters"].append(table.reset_index())
    return dict(ratings)


def _agreement(scores: NDArray) -> dict[str, float]:
    """The mean correlation of (volumes, raters), and their mean's Spearman–Brown reliability."""
    n = scores.shape[1]
    pairs = pd.DataFrame(scores).corr(min_periods=MIN_VOLUMES).to_numpy()[np.triu_indices(n, 1)]
    r = float(defined_mean(pairs))
    reliability = n * r / (1 + (n - 1) * r) if r > 0 else np.clip(r, 0, 0)
    return {"raters": n, "mean_r": r, "reliability": reliability}
