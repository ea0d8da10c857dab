"""Add to each analysis's plan how its series follow events, ratings, the body and other viewers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from affectdyn import analyses
from affectdyn.errors import InputError, Problems, listing, suggestion
from affectdyn.inference.responses.conditions import MOST_CONDITIONS
from affectdyn.inference.responses.sample import scan_of
from affectdyn.inference.responses.stages import find_responses, read_series
from affectdyn.inference.responses.stimuli import StimulusFiles, read_stimuli
from affectdyn.inputs.attachments import attach_events, attach_recordings
from affectdyn.inputs.events import crossed_conditions, read_events, select_trials
from affectdyn.inputs.index import Index, shallow_files
from affectdyn.inputs.recordings import column_names
from affectdyn.inputs.runs import Run
from affectdyn.inputs.tables import folded, matching, read_header
from affectdyn.outputs.records import Record
from affectdyn.settings import ResponseSettings, Settings
from affectdyn.stages.cohort import FAMILY, PERMUTATIONS, Cohort
from affectdyn.stages.plan import CohortPlan
from affectdyn.stages.stage import Stage
from affectdyn.stats.event_designs import Bins

_COPIES_OF_DESIGNS = 6


def add_responses(
    plans: Mapping[str, list[CohortPlan]], known_tasks: set[str], settings: Settings
) -> list[str]:
    """Add the stages of responses, whose measures are then compared as any others are.

    Parameters
    ----------
    plans : by analysis
    known_tasks : all those of the output folder, selected or not

    Returns
    -------
    Notes on what the settings ask for, where the raw dataset has no such files.

    Raises
    ------
    Refusal
        If the settings name a column or a task that does not exist.
    """
    options = settings.responses
    with_series = [
        plan for name, own in plans.items() if analyses.load(name).series.endings for plan in own
    ]
    if not (options.enabled and with_series):
        return []
    files = find_stimuli([run for plan in with_series for run in plan.cohort.records], settings)
    every = [one for task in files.values() for one in task.values()]
    notes = check_names(every, known_tasks, options)

    scans = {(run.subject, scan_of(run)) for plan in with_series for run in plan.cohort.records}
    compared = bool(settings.group.compare) and len(scans) > len({who for who, _ in scans})
    stimuli = {
        task: Stage(f"stimuli, task-{task}", read_stimuli, (own, options))
        for task, own in files.items()
    }
    series = [
        plan.cohort.stage(
            "series for responses",
            read_series,
            analyses.load(plan.cohort.analysis).series,
            plan.series,
            plan.withheld,
            uses=(),
        )
        for plan in with_series
    ]
    for plan, own in zip(with_series, series, strict=True):
        cohort = plan.cohort
        others = [
            stage.or_none()
            for other, stage in zip(with_series, series, strict=True)
            if other.cohort.analysis != cohort.analysis
            and set(other.cohort.tasks) & set(cohort.tasks)
        ]
        shown = [stimuli[task] for task in cohort.tasks if task in stimuli]
        if not (others or shown or set(options.synchrony or ()) & set(cohort.tasks)):
            continue
        responses = cohort.stage(
            "responses",
            find_responses,
            own,
            others,
            shown,
            options,
            analyses.load(cohort.analysis).group_writes_to_runs,
            compared,
            uses=[FAMILY, PERMUTATIONS],
            memory_gb=_curves_gb(cohort, files, options),
        )
        # A failure here is reported, and costs the analysis none of its own results.
        plan.findings.append(responses.part("findings").or_none())
        plan.measures.append(responses.part("measures").or_none())
    return notes


def _curves_gb(
    cohort: Cohort, files: Mapping[str, Mapping[str, StimulusFiles]], options: ResponseSettings
) -> float:
    """The designs of the curves: a column for each lag of each condition, as the first run has."""
    scans = (one for task in cohort.tasks for one in files.get(task, {}).values())
    first, n_conditions = next((one.events for one in scans if one.events), None), 0
    if first is None or not cohort.repetition_time:
        return 0.0
    with suppress(InputError):  # The stage that reads the file reports its faults.
        events = read_events(first)
        tested = crossed_conditions(events, options.condition)[
            select_trials(events, options.trials)
        ]
        n_conditions = tested.nunique() if tested.nunique() <= MOST_CONDITIONS else 0
    columns = n_conditions * Bins.around(0, cohort.repetition_time).size
    volumes = sum(record.volumes or 0 for record in cohort.records)
    return _COPIES_OF_DESIGNS * 8 * volumes * columns / 1e9


def find_stimuli(
    records: Sequence[Record], settings: Settings
) -> dict[str, dict[str, StimulusFiles]]:
    """By task and scan, the events and `_stim` files of the runs that have any."""
    root = settings.bids_dir
    raw = Index(root, sorted({record.subject for record in records}), list_files=shallow_files)
    found: dict[str, dict[str, StimulusFiles]] = defaultdict(dict)
    for scan, record in {scan_of(record): record for record in records}.items():
        run, fault = attach_events(Run(record.name), raw), None
        try:
            run = attach_recordings(run, raw, [])
        except InputError as error:
            fault = str(error)
        paths = filter(None, [run.events, *(recording.path for recording in run.stim)])
        shared = tuple(path.name for path in paths if path.parent == root)
        recordings = run.stim if settings.responses.continuous else ()
        if run.events or recordings or shared or fault:
            found[record.task][scan] = StimulusFiles(run.events, recordings, shared, fault)
    return dict(found)


def check_names(
    files: Sequence[StimulusFiles], tasks: set[str], options: ResponseSettings
) -> list[str]:
    """Refuse names that match nothing. Where there are no files to look in, give a note instead."""
    problems, notes = Problems(), []
    for task in set(options.synchrony or ()) - tasks:
        problems.add(
            f"[responses] synchrony: no task is {task!r}. {suggestion(task, sorted(tasks))}"
        )

    if options.condition or options.trials:
        columns = _events_columns(files)
        for key, names in (("condition", options.condition), ("trials", options.trials)):
            for name in names:
                if columns and folded(name) not in map(folded, columns):
                    problems.add(
                        f"[responses] {key}: no events file has a column {name!r}. "
                        f"{suggestion(name, columns)}"
                    )
        if not any(one.events for one in files):
            notes.append(
                "No response to events is given, since BIDS_DIR has no events of these runs."
            )

    if options.continuous:
        columns = _stim_columns(files)
        for name in options.continuous:
            if columns and not matching(name, columns):
                problems.add(
                    f"[responses] continuous: no _stim file's sidecar lists {name!r} under "
                    f"Columns. {suggestion(name, columns)}"
                )
        if not any(one.recordings or one.fault for one in files):
            notes.append(
                f"No coupling with {listing(options.continuous)} is given, since BIDS_DIR has no "
                "_stim files of these runs."
            )
    problems.refuse_if_any()
    return notes


def _events_columns(files: Iterable[StimulusFiles]) -> list[str]:
    columns: set[str] = set()
    for path in {one.events for one in files if one.events}:
        with suppress(InputError):  # The stage that reads it says what is wrong.
            columns.update(read_header(path, expecting=["onset"]))
    return sorted(columns)


def _stim_columns(files: Iterable[StimulusFiles]) -> list[str]:
    columns: set[str] = set()
    for recording in (recording for one in files for recording in one.recordings):
        with suppress(InputError):
            columns.update(column_names(recording.path, recording.metadata))
    return sorted(columns)
