"""What participants were shown and when, so that shared responses do not pass for states."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from affectdyn.errors import InputError
from affectdyn.inputs.attachments import attach_events
from affectdyn.inputs.events import STIMULUS_COLUMNS, TRIAL_TYPE, read_events, stimulus_keys
from affectdyn.inputs.index import Index, shallow_files
from affectdyn.inputs.runs import Run
from affectdyn.outputs.records import CENSORING
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings

NAMES = (*STIMULUS_COLUMNS, TRIAL_TYPE)
"""The columns of an events file that may name a stimulus, the most particular first."""


def is_rest(task: str) -> bool:
    """Whether a task's label begins with "rest", as BIDS recommends for resting state."""
    return task.lower().startswith("rest")


def events_files(cohort: Cohort) -> dict[str, Path]:
    """By source, the events file of each run that has one and is not of rest."""
    records = [record for record in cohort.records if not is_rest(record.task)]
    if not records:
        return {}
    raw = Index(cohort.settings.bids_dir, cohort.subjects, list_files=shallow_files)
    files = {record.source: attach_events(Run(record.name), raw).events for record in records}
    return {source: file for source, file in files.items() if file}


def read_showings(findings: Findings, files: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """By source, each event's `onset` from the first volume, `duration`, and any of `NAMES`.

    A faulty file costs only its own runs, and gets a note.
    """
    cohort, showings = findings.cohort, {}
    for record in cohort.ordered_records:
        if record.source not in files:
            continue
        try:
            table = _showings(files[record.source])
        except InputError as error:
            findings.notes.append(f"An events file was not used in the test for states. {error}")
            continue
        start = record.table(cohort.root, CENSORING)["time"].iloc[0]
        showings[record.source] = table.assign(onset=table["onset"] - start)
    return showings


def _showings(file: Path) -> pd.DataFrame:
    events = read_events(file)
    table = pd.DataFrame({"onset": events.numbers("onset"), "duration": 0.0})
    if events.find("duration"):
        table["duration"] = events.numbers("duration").fillna(0).clip(lower=0)
    for name in NAMES:
        table[name] = stimulus_keys(events.text(name)) if events.find(name) else None
    return table.dropna(subset="onset")
