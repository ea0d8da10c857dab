"""`--dry-run`: what would be done, without reading an image or writing a file."""

import textwrap
from collections import defaultdict

import pandas as pd

from affectdyn.errors import InputError, listing
from affectdyn.inputs.events import read_events
from affectdyn.inputs.phenotype import Phenotype
from affectdyn.inputs.runs import Run
from affectdyn.settings import Settings
from affectdyn.steps.participant import assign

_RUNS_READ_FOR_COLUMNS = 3


def preview(settings: Settings, level: str) -> int:
    runs, assignments = assign(settings)
    rows, reasons = [], defaultdict(list)
    for run in runs:
        kind = (
            "voxels"
            if run.bold
            else "parcels"
            if run.parcels
            else "events"
            if run.events
            else "none"
        )
        row = {
            "run": str(run.name),
            "input": kind,
            "TR": f"{run.repetition_time:g}" if run.repetition_time else "?",
        }
        for one in assignments:
            obstacle = one.obstacle(run) or run.fault
            row[one.name] = "-" if obstacle else "yes"
            if obstacle:
                reasons[one.name].append(obstacle)
        rows.append(row)
    print(pd.DataFrame(rows).to_string(index=False, justify="left"))

    for name, obstacles in reasons.items():
        print(f"\n{name} will not run on {len(obstacles)} of {len(runs)} runs:")
        for obstacle in list(dict.fromkeys(obstacles))[:3]:
            _print_wrapped(obstacle)
    print("\nColumns for the settings file")
    subjects = sorted({run.subject for run in runs})
    _print_wrapped(
        "[group]: "
        f"{listing(Phenotype(settings.bids_dir, subjects, settings.group).names(), most=300)}"
    )
    for task in sorted({run.task for run in runs}):
        own = [run for run in runs if run.task == task][:_RUNS_READ_FOR_COLUMNS]
        for kind, columns in _columns(own).items():
            _print_wrapped(f"task-{task}, {kind}: {listing(columns, most=100)}")
    return 0


def _columns(runs: list[Run]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        if run.events:
            try:
                found["events"] += read_events(run.events).columns
            except InputError as error:
                found["events"].append(f"({error})")
        for kind, recordings in (("physio", run.physio), ("stim", run.stim)):
            for recording in recordings:
                columns = recording.metadata.get("Columns")
                found[kind] += map(str, columns) if isinstance(columns, list) else []
    return found


def _print_wrapped(text: str) -> None:
    print(
        textwrap.fill(
            text,
            100,
            initial_indent="  ",
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    )
