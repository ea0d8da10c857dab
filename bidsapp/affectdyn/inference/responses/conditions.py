"""A sample's events as timings: which conditions can be tested, and why the others cannot."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.errors import listing
from affectdyn.inference.responses.blocks import join_blocks
from affectdyn.inference.responses.sample import AlignedRun, Sample
from affectdyn.inputs.events import durations_seem_milliseconds
from affectdyn.inputs.tables import as_number
from affectdyn.stats.effects import MIN_UNITS
from affectdyn.stats.event_designs import Timing, event_windows, level_design

MIN_EVENTS = 3
"""A participant counts for a condition with this many of its events at kept volumes."""
MOST_CONDITIONS = 20
SAME_TRIAL = 2.0
"""Seconds. An unselected event that begins this near a selected one is taken as part of it."""


@dataclass(frozen=True, eq=False)
class Conditions:
    """The conditions of one sample.

    Attributes
    ----------
    names : those that are tested. All other events have the code after theirs, and are modelled
        as one more condition, so that their responses are not taken for anyone else's.
    timings : of each run that has events
    counted : for each participant (names,), whether they have enough events
    reasons : for each condition that is not tested, why
    delay : seconds by which the events are shifted
    """

    names: list[str]
    timings: dict[AlignedRun, Timing]
    counted: dict[str, NDArray]
    reasons: dict[str, str]
    delay: float
    repetition_time: float

    @property
    def n_modelled(self) -> int:
        return len(self.names) + 1

    @cached_property
    def designs(self) -> dict[AlignedRun, NDArray]:
        """Each run's `level_design`."""
        return {
            run: level_design(run.times, timing, self.n_modelled, self.delay, self.repetition_time)
            for run, timing in self.timings.items()
        }


def find_conditions(sample: Sample, delay: float, notes: list[str]) -> Conditions:
    """Sort a sample's events into conditions. What a reader should know is added to `notes`."""
    events, blocked = join_blocks(_usable_events(sample, notes))
    if blocked:
        notes.append(
            f"In task-{sample.task} the trials of {listing(blocked)} come in blocks, so each block "
            "is taken as one event."
        )
    seen: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    inside: set[str] = set()
    n_outside = 0
    for run, table in events.items():
        chosen = table["condition"].notna().to_numpy()
        names = table["condition"].to_numpy()[chosen]
        onsets, durations = table["onset"].to_numpy(), table["duration"].to_numpy()
        timing = Timing(onsets[chosen], durations[chosen], names)
        firsts, stops = event_windows(run.times, timing, delay, sample.repetition_time)
        inside.update(names[stops > firsts])
        n_outside += int(np.sum(stops == firsts))
        kept_before = np.append(0, np.cumsum(run.kept))
        for name, is_seen in zip(names, kept_before[stops] > kept_before[firsts], strict=True):
            seen[name][run.record.subject] += int(is_seen)
    if n_outside:
        notes.append(
            f"Events of task-{sample.task} that lie outside their run once shifted by {delay:g} s "
            f"count for no level: {n_outside} in all."
        )

    units = {run.record.subject: run.unit for run in events}
    tested, reasons = [], {}
    for name in sorted(seen, key=_natural_order):
        enough = {units[who] for who, count in seen[name].items() if count >= MIN_EVENTS}
        if name not in inside:
            reasons[name] = "its events lie outside the runs"
        elif len(enough) < MIN_UNITS:
            reasons[name] = (
                f"it has too few events ({MIN_UNITS} unrelated participants need {MIN_EVENTS} each "
                f"at kept volumes, and {len(enough)} had as many)"
            )
        else:
            tested.append(name)
    if len(tested) > MOST_CONDITIONS:
        notes.append(
            f"Responses to events were not tested: task-{sample.task} has {len(tested)} "
            f"conditions, and the limit is {MOST_CONDITIONS}. Choose some with [responses] trials, "
            "or name another column as [responses] condition."
        )
        tested = []
    if events and not seen:
        notes.append(f"No event of task-{sample.task} has a condition that [responses] selects.")
    counted = {
        who: np.array([seen[name][who] >= MIN_EVENTS for name in tested], dtype=bool)
        for who in units
    }
    timings = {run: _timing(table, tested) for run, table in events.items()}
    return Conditions(tested, timings, counted, reasons, delay, sample.repetition_time)


def _usable_events(sample: Sample, notes: list[str]) -> dict[AlignedRun, pd.DataFrame]:
    usable, too_late, too_long, without = {}, [], [], []
    for run in sample.runs:
        table = run.stimulus.events
        if table is None or table.empty:
            without.append(run.record.source)
        elif np.median(table["onset"].to_numpy()) > 10 * run.times[-1]:
            too_late.append(run.record.source)
        elif durations_seem_milliseconds(table["onset"], table["duration"]) or (
            len(table) >= MIN_EVENTS and table["duration"].median() > run.times[-1]
        ):
            too_long.append(run.record.source)
        else:
            usable[run] = table
    if too_late:
        notes.append(
            f"Most events lie far outside the run in {listing(too_late, most=3)}, so none of them "
            "was used for responses. Give onsets in seconds from the start of the scan."
        )
    if too_long:
        notes.append(
            f"Most events outlast the run or the next five events in {listing(too_long, most=3)}, "
            "so none of them was used for responses. Give durations in seconds."
        )
    if usable and without:
        notes.append(f"Responses to events leave out runs with none: {listing(without, most=3)}.")
    return usable


def _timing(events: pd.DataFrame, tested: list[str]) -> Timing:
    onsets, durations = events["onset"].to_numpy(), events["duration"].to_numpy()
    code_of = {name: code for code, name in enumerate(tested)}
    codes = np.array([code_of.get(name, len(tested)) for name in events["condition"]])
    is_tested = codes < len(tested)
    trials = np.append(np.sort(onsets[is_tested]), np.inf)
    in_a_trial = trials[np.searchsorted(trials, onsets - SAME_TRIAL)] <= onsets + SAME_TRIAL
    modelled = is_tested | ~in_a_trial
    return Timing(onsets[modelled], durations[modelled], codes[modelled])


def _natural_order(name: str) -> tuple[float, str]:
    number = as_number(name)
    return np.inf if np.isnan(number) else number, name.casefold()
