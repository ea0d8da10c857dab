"""When a signature may know the stimuli that it is tested on, and what its tests are then called.

A signature that knows the stimuli follows any rating that their viewers share, even a made-up one.
So such a test never goes by the name of a test that holds for new stimuli.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from affectdyn.analyses.signatures.clips import named_clips
from affectdyn.analyses.signatures.derivatives import People, RunData, all_runs, load_runs
from affectdyn.analyses.signatures.one_order import without_trend
from affectdyn.analyses.signatures.saved import SavedSignature
from affectdyn.analyses.signatures.stimuli import MIN_LABELLED_SHARE
from affectdyn.stages.cohort import Cohort
from affectdyn.stats.prediction import pearson

NEW, SAME = "new_stimuli_r", "same_stimuli_r"
_TEST = ["ci_low", "ci_high", "statistic", "p", "p_corrected"]
MIN_KNOWN_SHARE = 0.04
"""Less than this is such as a fixation cross, which two different films may have in common."""
STEP_SECONDS = 5.0
SAME_FILM_R = 0.5
"""Two mean ratings that correlate at least this well, and are about as long, are of one film."""
_MIN_STEPS, _LENGTHS_WITHIN = 12, 0.1


class Shown(NamedTuple):
    """What a cohort saw, as far as a signature that it trained can tell it again.

    Attributes
    ----------
    stimuli : by a digest of each stimulus's name, its share of the rated trials or of the time
    courses : for each session and run number, the mean continuous rating every `STEP_SECONDS`
    """

    task: str
    stimuli: Mapping[str, float] = MappingProxyType({})
    courses: Sequence[Sequence[float]] = ()

    @classmethod
    def to(cls, people: People, task: str) -> Self:
        runs = all_runs(people)
        return cls(task, _shares_by_digest(runs), _mean_courses(runs))

    def may_be_known_from(self, training: "Shown") -> bool:
        """Judged by the stimuli's names and, unless both have them, by tasks and ratings too."""
        shared = sum(share for name, share in self.stimuli.items() if name in training.stimuli)
        if shared >= MIN_KNOWN_SHARE:
            return True
        if all(sum(one.stimuli.values()) >= MIN_LABELLED_SHARE for one in (self, training)):
            return False
        same_film = any(_alike(*pair) for pair in product(self.courses, training.courses))
        return same_film or self.task.casefold() == training.task.casefold()


def _shares_by_digest(runs: Sequence[RunData]) -> dict[str, float]:
    shares: Counter[str] = Counter()
    for run in runs:
        for name, share in _shares_of_run(run).items():
            shares[hashlib.sha256(str(name).encode()).hexdigest()[:16]] += share / len(runs)
    return {name: round(shares[name], 8) for name in sorted(shares)}


def _shares_of_run(run: RunData) -> pd.Series:
    """By stimulus, its share of the rated trials; or else of the run's time, or of its events."""
    rated, events = run.trials.dropna(subset="rating"), run.trials.dropna(subset="stimulus")
    if len(rated):
        return rated["stimulus"].value_counts() / len(rated)
    clips = named_clips(run.trials, run.times) if len(events) else events
    if clips.empty:
        return events["stimulus"].value_counts(normalize=True)
    seconds = clips["stop"].clip(upper=run.times[-1]) - clips["onset"]
    return seconds.groupby(clips["stimulus"]).sum() / max(seconds.sum(), np.ptp(run.times))


def _mean_courses(runs: Sequence[RunData]) -> list[list[float]]:
    tables = [
        run.rating.assign(run=run.record.label, subject=run.record.subject)
        for run in runs
        if run.rating is not None
    ]
    if not tables:
        return []
    table = pd.concat(tables, ignore_index=True).dropna(subset="rating")
    # A saved model holds these, so none may be the rating of one or two of its trainees.
    least, courses = min(3, table["subject"].nunique()), []
    for _, own in table.groupby("run"):
        if own["subject"].nunique() < least:
            continue
        means = own["rating"].groupby((own["time"] // STEP_SECONDS).astype(int)).mean()
        steps = np.arange(means.index.max() + 1)
        courses.append(np.interp(steps, means.index, means).round(4).tolist())
    return courses


def _alike(first: Sequence[float], second: Sequence[float]) -> bool:
    """Trends do not count, since the ratings of many films rise towards the end."""
    n = min(len(first), len(second))
    if n < max(_MIN_STEPS, (1 - _LENGTHS_WITHIN) * max(len(first), len(second))):
        return False
    residuals = without_trend(np.column_stack([first[:n], second[:n]]))
    return bool(abs(pearson(*residuals.T)) >= SAME_FILM_R)


def familiar_models(cohort: Cohort) -> list[str]:
    """The names of the saved models that may have been trained on this cohort's stimuli."""
    if not cohort.models:
        return []
    shown = Shown.to(load_runs(cohort), cohort.task)
    familiar = []
    for one in map(SavedSignature.load, cohort.models):
        trained_on = one.details.training_stimuli, one.details.training_courses
        if shown.may_be_known_from(Shown(one.model.card.task, *trained_on)):
            familiar.append(one.name)
    return familiar


def on_same_stimuli(measure: str) -> str:
    """What a measure's test is called where it holds only for the stimuli that were shown."""
    return SAME if measure == NEW else f"same_stimuli_{measure}"


def as_results(tests: pd.DataFrame) -> pd.DataFrame:
    """Rows for results.tsv, from tests that have a `measure` and a flag `same_stimuli`.

    A flagged test takes its other name. Its usual name keeps the estimate alone.
    """
    same = tests["same_stimuli"] == 1
    usual = tests.copy()
    usual.loc[same, usual.columns.intersection(_TEST)] = float("nan")
    renamed = tests[same].assign(measure=tests.loc[same, "measure"].map(on_same_stimuli))
    return pd.concat([usual, renamed], ignore_index=True)
