"""The stages that hold one cohort's series against everything that they can be held against."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from affectdyn.errors import listing
from affectdyn.inference.responses.conditions import find_conditions
from affectdyn.inference.responses.coupling import add_coupling
from affectdyn.inference.responses.curves import add_curves, curve_peaks
from affectdyn.inference.responses.levels import LEVEL, add_levels
from affectdyn.inference.responses.ratings import sample_ratings
from affectdyn.inference.responses.sample import AlignedRun, Responses, Sample, scan_of
from affectdyn.inference.responses.stimuli import Stimulus
from affectdyn.inference.responses.synchrony import add_synchrony
from affectdyn.inference.responses.timeline import add_timeline
from affectdyn.inference.responses.transitions import add_transitions
from affectdyn.inference.responses.within import add_within_states
from affectdyn.inputs.timing import run_span
from affectdyn.measures.series import RunSeries, SeriesFiles
from affectdyn.measures.shared_errors import joined_errors
from affectdyn.measures.table import Measures, measure_runs
from affectdyn.outputs.descriptions import Descriptions
from affectdyn.outputs.records import Record
from affectdyn.settings import ResponseSettings
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings

TABLES = Descriptions(__file__, "columns.toml")
FOLDER = "responses"
"""Of the tables, within a cohort's folder. It is also the key of the facts."""
_HEADLINES = {"levels": "response_", "coupling": "coupling_", "within_states": "by_state_"}
"""The tables whose rows go into results.tsv, and how their measures' names begin."""


@dataclass(frozen=True)
class CohortResponses:
    """A cohort's responses. `measures` is None where its series follow nothing."""

    findings: Findings
    measures: Measures | None


def read_series(
    cohort: Cohort,
    files: SeriesFiles,
    writers: Sequence[Findings | None],
    withheld: Mapping[str, Collection[str]],
) -> list[RunSeries]:
    """The series of a cohort's runs.

    Parameters
    ----------
    writers : hold those that the group level is to write
    withheld : by series, the participants in whom it must not be tested
    """
    unwritten: dict[str, bytes] = {}
    for findings in filter(None, writers):
        unwritten |= findings.out.contents
    every = (files.read(cohort.root, record, unwritten) for record in cohort.ordered_records)
    runs = []
    for run in filter(None, every):
        barred = [name for name, people in withheld.items() if run.record.subject in people]
        values = run.values.drop(columns=barred, errors="ignore")
        if not values.empty:
            runs.append(replace(run, values=values))
    return runs


def find_responses(
    cohort: Cohort,
    series: Sequence[RunSeries],
    others: Sequence[Sequence[RunSeries] | None],
    stimuli: Sequence[Mapping[str, Stimulus]],
    options: ResponseSettings,
    depends_on_fit: bool,
    compared: bool = True,
) -> CohortResponses:
    """Hold a cohort's series against events, ratings, the body, other viewers and other states.

    Parameters
    ----------
    series : of the cohort's runs
    others : those of each cohort of the other analyses
    stimuli : for each of the cohort's tasks, what was shown in each scan
    depends_on_fit : whether the series mean something only under this cohort's model
    compared : whether a participant's runs may be compared with one another
    """
    findings = Findings(cohort, {f"{FOLDER}/{name}": TABLES[name] for name in TABLES})
    shown = {scan: stimulus for task in stimuli for scan, stimulus in task.items()}
    if untimed := [run.record.source for run in series if run.record.start_time is None]:
        findings.notes.append(
            "Responses leave out runs whose volumes cannot be placed in time: "
            f"{listing(untimed, most=3)}."
        )
    timed = [run for run in series if run.record.start_time is not None]
    samples = _samples(cohort, timed, others, shown, depends_on_fit)

    answered = []
    for sample in samples:
        found = respond(sample, options, cohort, compared)
        findings.notes += found.notes
        _add_tables(findings, sample, found, _qualifier(sample, samples))
        answered.append(found)
    if findings.tables:
        findings.facts[FOLDER] = {
            "series": list(dict.fromkeys(name for sample in samples for name in sample.series)),
            "has_states": samples[0].has_states,
            "is_body": samples[0].is_body,
            "settings": options.model_dump(mode="json"),
        }
    return CohortResponses(findings, _measures(samples, answered))


def respond(sample: Sample, options: ResponseSettings, cohort: Cohort, compared: bool) -> Responses:
    """Everything that one task's series can be held against."""
    found = Responses(compared=compared)
    found.notes += _first_few([note for run in sample.runs for note in run.stimulus.notes])
    delay = options.body_delay if sample.is_body else options.delay
    conditions = find_conditions(sample, delay, found.notes)
    add_levels(sample, conditions, found)
    add_curves(sample, conditions, found)
    add_transitions(sample, conditions, found)
    ratings = sample_ratings(sample, found)
    add_coupling(sample, ratings, found)
    add_within_states(sample, found)
    if sample.has_states:
        shared = _is_shared(sample, options.synchrony)
        if shared:
            rng = partial(cohort.rng, "synchrony", sample.task)
            permutations, named = cohort.settings.group.permutations, options.synchrony is not None
            add_synchrony(sample, permutations, rng, found, named=named)
        if shared or ratings or conditions.names:
            add_timeline(sample, conditions, ratings, found)
    return found


def _is_shared(sample: Sample, named: Collection[str] | None) -> bool:
    """Whether the task's viewers saw the same thing at the same time."""
    if named is not None:
        return sample.task in named
    return any(run.stimulus.shared for run in sample.runs)


def _first_few(notes: list[str], most: int = 3) -> list[str]:
    notes = list(dict.fromkeys(notes))
    if len(notes) <= most + 1:
        return notes
    return [*notes[:most], f"{len(notes) - most} more such notes are not shown."]


def _samples(
    cohort: Cohort,
    series: Sequence[RunSeries],
    others: Sequence[Sequence[RunSeries] | None],
    stimuli: Mapping[str, Stimulus],
    depends_on_fit: bool,
) -> list[Sample]:
    """A cohort's runs by task and repetition time, which differ only where they share a model."""
    same_scan = defaultdict(list)
    for other in (run for runs in others for run in runs or ()):
        same_scan[scan_of(other.record)].append(other)
    groups = defaultdict(list)
    for run in series:
        repetition_time = round(run.record.repetition_time or 0, 3)
        if math.isclose(repetition_time, cohort.repetition_time or 0, rel_tol=0.005):
            repetition_time = cohort.repetition_time or 0
        groups[run.record.task, repetition_time].append(run)

    samples = []
    for (task, repetition_time), runs in sorted(groups.items()):
        start = min(run.times[0] for run in runs)
        aligned = [
            AlignedRun(
                run,
                cohort.units[run.record.subject],
                round((run.times[0] - start) / repetition_time),
                stimuli.get(scan_of(run.record), Stimulus()),
                {
                    other.record.analysis: _at_the_volumes_of(run, other)
                    for other in same_scan[scan_of(run.record)]
                    if other.record.start_time is not None
                },
            )
            for run in runs
        ]
        samples.append(Sample(task, repetition_time, start, aligned, depends_on_fit))
    return samples


def _at_the_volumes_of(run: RunSeries, other: RunSeries) -> RunSeries:
    """Another analysis's series of the same scan, whose input may have had dummy scans cut."""
    repetition_time = run.record.repetition_time or 0
    own, theirs = (run_span(one.times, repetition_time)[0] for one in (run, other))
    rows = np.arange(len(run.times)) + round((own - theirs) / repetition_time)
    values = other.values.reindex(rows).reset_index(drop=True)
    states = None if other.states is None else other.states.reindex(rows).reset_index(drop=True)
    return RunSeries(other.record, run.times, values, states, run.displacement)


def _qualifier(sample: Sample, samples: Sequence[Sample]) -> str:
    """What follows a term in results.tsv, where one model serves several tasks or TRs."""
    parts = []
    if any(other.task != sample.task for other in samples):
        parts.append(sample.task)
    if any(other.task == sample.task and other is not sample for other in samples):
        parts.append(f"TR {sample.repetition_time:g} s")
    return f"[{', '.join(parts)}]" if parts else ""


def _add_tables(findings: Findings, sample: Sample, found: Responses, qualifier: str) -> None:
    tables = {name: pd.concat(parts, ignore_index=True) for name, parts in found.tables.items()}
    if "curves" in tables:
        peaks = curve_peaks(tables["curves"]).assign(kind=LEVEL)
        tables["levels"] = tables["levels"].merge(peaks, "left", ["series", "term", "kind"])
    for name, table in tables.items():
        if table.empty:
            continue
        last = ["reason"] if "reason" in table else []
        table = table[[*table.columns.drop(last), *last]]
        findings.table(
            f"{FOLDER}/{name}", table, task=sample.task, repetition_time=sample.repetition_time
        )
        if name == "synchrony":
            findings.add_all(table.assign(measure="synchrony", term=f"mean{qualifier}"))
        elif name in _HEADLINES and "estimate" in table:
            rows = table.dropna(subset="estimate").astype({"n": int})
            if name == "levels":
                differences = rows["term"].str.replace(" vs ", " − ")
                rows["contrast"] = differences.where(rows["kind"] != LEVEL, None)
            measure = _HEADLINES[name] + rows["series"]
            findings.add_all(rows.assign(measure=measure, term=rows["term"] + qualifier))


def _measures(samples: Sequence[Sample], answered: Sequence[Responses]) -> Measures | None:
    """Each person's values. Over several tasks they are the mean of those of each task."""
    definitions = {one.name: one for found in answered for one in found.definitions}
    if not definitions:
        return None

    def measure(records: Sequence[Record]) -> dict[str, float]:
        values = defaultdict(list)
        for measurer in (one for found in answered for one in found.measurers):
            for name, value in measurer(records).items():
                if not np.isnan(value):
                    values[name].append(value)
        return {name: sum(own) / len(own) for name, own in values.items()}

    records = [
        run.record
        for sample, found in zip(samples, answered, strict=True)
        for run in sample.runs
        if found.definitions
    ]
    shared = joined_errors(one for found in answered for one in found.shared)
    return replace(measure_runs(records, list(definitions.values()), measure), shared=shared)
