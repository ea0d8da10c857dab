"""When a signature may know the stimuli that it is tested on, and what its tests are then called.

A signature that knows the stimuli follows any rating that their viewers share, even a made-up one.
So such a test never goes by the name of a test that holds for new stimuli.
"""

import hashlib
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from affectdyn.analyses.signatures.derivatives import People, RunData, all_runs, load_runs
from affectdyn.analyses.signatures.saved import SavedSignature
from affectdyn.analyses.signatures.stimuli import MIN_LABELLED_SHARE
from affectdyn.stages.cohort import Cohort
from affectdyn.stats.prediction import pearson

NEW, SAME = "new_stimuli_r", "same_stimuli_r"
_TEST = ["ci_low", "ci_high", "statistic", "p", "p_corrected"]
STEP_SECONDS = 5.0
SAME_FILM_R = 0.5
"""Two mean ratings that correlate at least this well, and are about as long, are of one film."""
_MIN_STEPS, _LENGTHS_WITHIN = 12, 0.1


class Shown(NamedTuple):
    """What a cohort saw, as far as a signature that it trained can tell it again.

    Attributes
    ----------
    stimuli : digests of the stimuli's names, if the events give them
    courses : for each session and run number, the mean continuous rating every `STEP_SECONDS`
    """

    task: str
    stimuli: Sequence[str] = ()
    courses: Sequence[Sequence[float]] = ()

    @classmethod
    def to(cls, people: People, task: str) -> Self:
        runs = all_runs(people)
        return cls(task, _digests_of_names(runs), _mean_courses(runs))

    def may_overlap(self, other: "Shown") -> bool:
        """Judged by the stimuli's names where both have them; otherwise by tasks and ratings."""
        if self.stimuli and other.stimuli:
            return not set(self.stimuli).isdisjoint(other.stimuli)
        same_film = any(_alike(*pair) for pair in product(self.courses, other.courses))
        return same_film or self.task.casefold() == other.task.casefold()


def _digests_of_names(runs: Sequence[RunData]) -> list[str]:
    """Of the rated trials or, in a run that has none, of all events. Empty if many are unnamed."""
    names: list[str | None] = []
    for run in runs:
        rated = run.trials.dropna(subset="rating")["stimulus"]
        names += list(rated) or list(run.trials["stimulus"].dropna()) or [None]
    named = pd.Series(names, dtype=object).dropna()
    if len(named) < MIN_LABELLED_SHARE * len(names):
        return []
    return sorted(hashlib.sha256(name.encode()).hexdigest()[:16] for name in named.unique())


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
    trend, both = np.vander(np.linspace(-1, 1, n), 3), np.column_stack([first[:n], second[:n]])
    residuals = both - trend @ np.linalg.lstsq(trend, both)[0]
    return bool(abs(pearson(*residuals.T)) >= SAME_FILM_R)


def familiar_models(cohort: Cohort) -> list[str]:
    """The names of the saved models that may have been trained on this cohort's stimuli."""
    if not cohort.models:
        return []
    shown = Shown.to(load_runs(cohort), cohort.task)
    familiar = []
    for one in map(SavedSignature.load, cohort.models):
        trained_on = one.details.training_stimuli, one.details.training_courses
        if shown.may_overlap(Shown(one.model.card.task, *trained_on)):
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
