"""When a signature may know the stimuli that it is tested on, and what its tests are then called.

A signature that knows the stimuli follows any rating that their viewers share, even a made-up one.
So such a test never goes by the name of a test that holds for new stimuli.
"""

import hashlib
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple, Self

import pandas as pd

from affectdyn.analyses.signatures.derivatives import People, all_runs, load_runs
from affectdyn.analyses.signatures.saved import SavedSignature
from affectdyn.analyses.signatures.stimuli import MIN_LABELLED_SHARE
from affectdyn.stages.cohort import Cohort

NEW, SAME = "new_stimuli_r", "same_stimuli_r"
_TEST = ["ci_low", "ci_high", "statistic", "p", "p_corrected"]


class Shown(NamedTuple):
    """What a cohort saw: its task, and digests of its stimuli's names if the events give them."""

    task: str
    stimuli: Sequence[str]

    @classmethod
    def to(cls, people: People, task: str) -> Self:
        """The stimuli of the rated trials or, in a run that has none, of all events."""
        names: list[str | None] = []
        for run in all_runs(people):
            rated = run.trials.dropna(subset="rating")["stimulus"]
            names += list(rated) or list(run.trials["stimulus"].dropna()) or [None]
        named = pd.Series(names, dtype=object).dropna()
        if len(named) < MIN_LABELLED_SHARE * len(names):
            return cls(task, [])
        # Another lab keeps the same clip in another folder, and perhaps in another format.
        stems = {PureWindowsPath(name).stem for name in named.unique()}
        return cls(task, sorted(hashlib.sha256(one.encode()).hexdigest()[:16] for one in stems))

    def may_overlap(self, other: "Shown") -> bool:
        """Judged by the stimuli's names where both have them, and otherwise by the tasks' names."""
        if self.stimuli and other.stimuli:
            return not set(self.stimuli).isdisjoint(other.stimuli)
        return self.task.casefold() == other.task.casefold()


def familiar_models(cohort: Cohort) -> list[str]:
    """The names of the saved models that may have been trained on this cohort's stimuli."""
    if not cohort.models:
        return []
    shown = Shown.to(load_runs(cohort), cohort.task)
    return [
        one.name
        for one in map(SavedSignature.load, cohort.models)
        if shown.may_overlap(Shown(one.model.card.task, one.details.training_stimuli))
    ]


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
