"""Responses, couplings and synchrony compared between two sessions, on real series."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from affectdyn.extraction.haemodynamics import convolved
from affectdyn.inference.compared import compare_family
from affectdyn.inference.design import Design
from affectdyn.inference.responses.stages import find_responses
from affectdyn.inference.responses.stimuli import Rater, Stimulus
from affectdyn.measures.series import RunSeries
from affectdyn.outputs.batch import Batch
from affectdyn.outputs.records import Record
from affectdyn.settings import Settings
from affectdyn.stages.cohort import Cohort
from calibration import Finding, Scenario
from calibration.responses import DELAY, N_STATES, scattered, states

NAMES = [f"state{number + 1}" for number in range(N_STATES)]


def between_sessions(people, shown, repetition_time, rng, *, synchrony=False):
    """The tests of `session`, by family. `people` has each one's two (volumes, states) series."""
    runs, stimuli = [], {}
    for who, sessions in enumerate(people):
        for session, values in enumerate(sessions):
            source = f"sub-{who:02d}_ses-{session + 1}_task-film"
            times = repetition_time * (np.arange(len(values)) + 0.5)
            how = {"analysis": "networks", "status": "ok", "version": "", "input": "parcels"}
            timing = {"repetition_time": repetition_time, "start_time": times[0]}
            record = Record(
                source=source, volumes=len(times), kept_volumes=len(times), **how, **timing
            )
            labels = pd.Series(np.array(NAMES)[values.argmax(axis=1)]) if synchrony else None
            unknown = np.full(len(times), np.nan)
            runs.append(
                RunSeries(record, times, pd.DataFrame(values, columns=NAMES), labels, unknown)
            )
            stimuli[source] = shown[session]
    settings = Settings(
        random_seed=int(rng.integers(2**31)),
        group={"compare": ["session"], "permutations": 199},
        responses={"synchrony": ["film"]},
    )
    cohort = Cohort([run.record for run in runs], repetition_time, settings, Batch(Path()))
    measures = find_responses(cohort, runs, [], [stimuli], settings.responses, False).measures
    return {
        family: compare_family(measures, members, Design.of(cohort), cohort)
        for family, members in measures.families().items()
    }


def two_sessions(rng, same_film):
    """One film's halves as two films; or twins, as one person who sees the same film twice."""
    if not same_film:
        series = states("sitcom12", "sitcom")[1]
        return [[own[:740].copy(), own[740:1480].copy()] for own in series], 1.0
    families = {}
    for run, own in zip(*states("cartoon60", "cartoon"), strict=True):
        families.setdefault(run.family, []).append(own.copy())
    pairs = [pair[:: rng.choice([-1, 1])] for pair in families.values()]
    return [pairs[at] for at in rng.permutation(len(pairs))[:16]], 0.8


def ratings_and_events(rng, planted, same_film):
    """A film's made-up rating and events are everyone's. State 1 follows both in session 2."""
    people, repetition_time = two_sessions(rng, same_film)
    times, shown = repetition_time * (np.arange(len(people[0][0])) + 0.5), []
    for _ in range(1 if same_film else 2):
        rating = gaussian_filter1d(rng.normal(size=len(times)), rng.uniform(3, 15))
        onsets, durations = scattered(rng, times[-1])
        events = pd.DataFrame({"onset": onsets, "duration": durations, "condition": "event"})
        edges = repetition_time * np.arange(len(times) + 1)
        shown.append(Stimulus(events, {"rating": [Rater(rating, edges)]}))
    since = times[:, None] - onsets - DELAY
    follows = ((since >= 0) & (since < durations)).any(axis=1) * 0.4
    follows += 0.15 * convolved(rating / rating.std(), repetition_time)
    for sessions in people:
        sessions[1][:, 0] += planted * follows
    tables = between_sessions(people, [shown[0], shown[-1]], repetition_time, rng)
    found = {}
    for name, family in (
        ("coupling", "coupling with ratings"),
        ("response", "responses to events (level)"),
    ):
        if family not in tables:  # The events happened to form one or two blocks.
            continue
        table = tables[family]
        found[f"{name}_* (session)"] = Finding.of(table.iloc[0])
        found[f"{name}_* (session, any state, corrected)"] = table["p_corrected"].min()
    return found


def audiences(rng, planted):
    """Unrelated viewers are dealt into two sessions. Planted, the first is partly out of step."""
    runs, series = states("cartoon60", "cartoon")
    viewers = list({runs[at].family: at for at in rng.permutation(len(runs))}.values())
    people = [
        [series[at].copy() for at in pair] for pair in rng.permutation(viewers).reshape(-1, 2)
    ]
    for sessions in people if planted else ():
        sessions[0][:200] = np.roll(sessions[0][:200], rng.integers(200), axis=0)
    tables = between_sessions(people, [Stimulus(), Stimulus()], 0.8, rng, synchrony=True)
    return {"synchrony (session)": Finding.of(tables["synchrony"].iloc[0])}


SCENARIOS = [
    Scenario(
        "sitcom12's halves as two films",
        partial(ratings_and_events, same_film=False),
        real=True,
        studies=300,
    ),
    Scenario(
        "cartoon60's twins as two viewings",
        partial(ratings_and_events, same_film=True),
        real=True,
        studies=300,
    ),
    Scenario("cartoon60's viewers in two audiences", audiences, real=True, studies=300),
]
