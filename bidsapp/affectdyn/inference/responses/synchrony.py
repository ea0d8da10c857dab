"""How often viewers share a state: over the run, at each moment, and each person."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import block_diag

from affectdyn.inference.responses.sample import AlignedRun, Responses, Sample
from affectdyn.inputs.names import comparable
from affectdyn.measures.shared_errors import SharedPairs, Viewer
from affectdyn.measures.table import Measure, run_key
from affectdyn.stats import synchrony

MOST_SHIFTS = 1999
"""The threshold for moments is a 95th percentile, which more shifts would hardly move."""


def by_stimulus(sample: Sample) -> dict[str, list[AlignedRun]]:
    """The runs that showed the same thing, under a label such as `run-2`, the largest group first.

    They inherit the same files from the dataset's root, or else have the same run label. Sessions
    are kept apart where anyone has several.
    """
    sessions = {run_key(run.record)[:2] for run in sample.runs}
    repeated = len(sessions) > len({subject for subject, _ in sessions})
    groups = defaultdict(list)
    for run in sample.runs:
        _, session, _, label = run_key(run.record)
        name = label if "-" in label else f"run-{comparable('run', label) or 1}"
        if repeated:
            name = f"ses-{session}_{name}"
        groups["+".join(run.stimulus.shared) or name].append(run)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def on_one_clock(courses: Mapping[AlignedRun, NDArray], missing: float) -> NDArray:
    """(runs, volumes) from the sample's first volume, with `missing` where a run has none."""
    length = max(run.first_volume + len(run.times) for run in courses)
    stacked = np.full((len(courses), length), missing)
    for row, (run, course) in zip(stacked, courses.items(), strict=True):
        row[run.first_volume :][: len(course)] = course
    return stacked


def add_synchrony(
    sample: Sample,
    permutations: int,
    rng: Callable[..., np.random.Generator],
    found: Responses,
    *,
    named: bool,
) -> None:
    """Add the tables `synchrony` and `moments`, and each person's likeness to the others.

    Parameters
    ----------
    named : whether the settings name the task. If not, only runs that inherit a file from the
        dataset's root are known to have shown the same thing.
    """
    runs, counted, audiences = [], [], []
    for stimulus, viewers in by_stimulus(sample).items():
        if not (named or viewers[0].stimulus.shared):
            continue
        units = [run.unit for run in viewers]
        states = on_one_clock({run: sample.states[run] for run in viewers}, -1)
        pairs = synchrony.count_pairs(states, units)
        if not pairs.together.any():
            continue
        runs += viewers
        audiences += [f"{sample.task}_{stimulus}"] * len(viewers)
        counted.append(pairs)
        if len(set(units)) >= synchrony.MIN_UNITS:
            shifts = min(permutations, MOST_SHIFTS)
            moments = synchrony.synchrony_by_moment(states, units, shifts, rng(stimulus))
            found.tables["moments"].append(_moments(sample, stimulus, states, pairs, moments))
    n_units = len({run.unit for run in runs})
    if n_units < synchrony.MIN_UNITS:
        found.notes.append(
            f"Synchrony in task-{sample.task} was not tested: it needs {synchrony.MIN_UNITS} "
            f"unrelated viewers of one stimulus, and there are {n_units}."
        )
        return

    pairs = synchrony.Pairs(*(block_diag(*parts) for parts in zip(*counted, strict=True)))
    test, total = synchrony.mean_synchrony(pairs, [run.unit for run in runs]), pairs.together.sum()
    row = {
        "agreement": pairs.same.sum() / total,
        "chance": pairs.chance.sum() / total,
        "estimate": test.estimate,
        "ci_low": test.interval[0],
        "ci_high": test.interval[1],
        "statistic": test.t,
        "df": test.df,
        "p": test.p,
        "p_corrected": test.p,
    }
    n = len({run.record.subject for run in runs})
    found.tables["synchrony"].append(pd.DataFrame([row], dtype=float).assign(n=n))

    totals = np.column_stack([(pairs.same - pairs.chance).sum(axis=1), pairs.together.sum(axis=1)])
    of_run = dict(zip(runs, totals, strict=True))

    def likeness(own: Sequence[AlignedRun]) -> NDArray:
        excess, volumes = np.sum([of_run[run] for run in own], axis=0)
        return np.array([excess / volumes if volumes else np.nan])

    label = "likeness to the other viewers"
    found.add_measures([Measure("synchrony", label, family="synchrony")], of_run, likeness)
    each = pd.Series([likeness([run]).item() for run in runs])
    departures = (each - each.groupby(np.array(audiences)).transform("mean")).fillna(0)
    viewers_by_run: dict[tuple[str, ...], Viewer] = {
        run_key(run.record): Viewer(audience, run.unit, departure, int(run.kept.sum()))
        for run, audience, departure in zip(runs, audiences, departures, strict=True)
    }
    found.shared.append(SharedPairs(("synchrony",), viewers_by_run))


def _moments(
    sample: Sample,
    stimulus: str,
    states: NDArray,
    pairs: synchrony.Pairs,
    moments: synchrony.Moments,
) -> pd.DataFrame:
    in_state = np.sum(states[:, :, None] == np.arange(len(sample.series)), axis=0)
    table = pd.DataFrame(
        {
            "stimulus": stimulus,
            "time": sample.start + np.arange(states.shape[1]) * sample.repetition_time,
            "viewers": in_state.sum(axis=1),
            "state": np.array(sample.series)[in_state.argmax(axis=1)],
            "agreement": moments.agreement,
            "chance": pairs.chance.sum() / pairs.together.sum(),
            "threshold": moments.threshold,
            "p_corrected": moments.p_corrected,
        }
    )
    return table.dropna(subset="agreement")
