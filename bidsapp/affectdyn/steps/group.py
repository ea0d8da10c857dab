"""The group level: check the derivatives against the command, then plan and do its steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from affectdyn import __version__, analyses
from affectdyn.analyses.base.design import Design
from affectdyn.analyses.base.jobs import Cohort, Study
from affectdyn.errors import InputError, Problems, Refusal, explain, listing
from affectdyn.inputs.discovery import discover
from affectdyn.inputs.phenotype import Phenotype
from affectdyn.inputs.selection import Selection
from affectdyn.outputs import results
from affectdyn.outputs.batch import Batch
from affectdyn.outputs.manifests import (
    Entry,
    dump_manifest,
    group_manifest,
    participant_manifest,
    read_manifest,
)
from affectdyn.outputs.models import SavedModel, load_model
from affectdyn.outputs.records import Record, load_records, record_files
from affectdyn.outputs.tables import load_table
from affectdyn.reports.quality import RUN_COLUMNS, run_table
from affectdyn.resources import download
from affectdyn.settings import Settings
from affectdyn.steps.absences import missing_results
from affectdyn.steps.cohorts import form_cohorts
from affectdyn.steps.pages import COHORT_FILE, participant_report_step, write_group_report
from affectdyn.steps.participant import load_models
from affectdyn.steps.run import Assignment
from affectdyn.steps.step import Outcome, Plan, Step, fingerprint

_SHARED_SETTINGS = {"group", "random_seed"}


def selected_records(settings: Settings) -> list[Record]:
    root, selection = settings.output_dir, Selection.of(settings)
    records = load_records(root)
    if not records:
        raise Refusal(
            f"{root} holds no participant-level results. Run the participant level into it first."
        )
    if unknown := selection.unmatched([record.name for record in records], root):
        raise Refusal(*unknown)
    chosen = [
        record
        for record in records
        if (selection.admits if record.input != "events" else selection.admits_scan)(record.name)
    ]
    if not chosen:
        found = listing((record.source for record in records), most=4)
        raise Refusal(f"No result in {root} matches the selection ({selection}). Found: {found}.")
    return chosen


def plan_group(settings: Settings) -> Plan:
    """Raises `Refusal` with all that is wrong. Writes nothing but missing published files."""
    records, problems = selected_records(settings), Problems()
    subjects = sorted({record.subject for record in records})
    phenotype = Phenotype(settings.bids_dir, subjects, settings.group)
    models: list[SavedModel] = []
    with problems.gather():
        models = load_models(settings)
    works = []
    for name in settings.analyses or analyses.NAMES:
        own = [
            r for r in records if r.analysis == name and Assignment(name, settings).takes(r.task)
        ]
        if name in settings.analyses and not any(record.status == "ok" for record in own):
            reason = next(
                (record.reason for record in own), "Run it at the participant level first."
            )
            problems.add(f"No run in {settings.output_dir} has results of {name}. {reason}")
        elif own:
            with problems.gather():
                works.append(_prepare(name, own, settings, phenotype, models))
    problems.refuse_if_any()

    steps = [work.step() for work in works]
    gathered = Step(
        "group_results",
        "group/results.tsv",
        partial(gather_results, settings.output_dir),
        fingerprint(),
        after=tuple(step.name for step in steps),
    )
    everything = load_records(settings.output_dir) if Selection.of(settings).conditions else records
    missing = missing_results(
        {work.name: work.records for work in works}, everything, phenotype.listed(), settings
    )
    report = Step(
        "group_report",
        "group.html",
        partial(write_group_report, settings, missing),
        fingerprint(missing),
        after=(*gathered.after, gathered.name),
    )
    writers = [
        work
        for work in works
        if analyses.load(work.name).group_writes_to_runs and work.study.cohorts
    ]
    after = tuple(f"group_{work.name}" for work in writers)
    pages = [
        participant_report_step(
            subject, settings, after, record_files(settings.output_dir, subject)
        )
        for subject in sorted(
            {s for work in writers for cohort in work.study.cohorts for s in cohort.subjects}
        )
    ]
    return Plan([*steps, gathered, report, *pages], subjects, notes=missing)


def _prepare(
    name: str,
    records: list[Record],
    settings: Settings,
    phenotype: Phenotype,
    given: Sequence[SavedModel],
) -> "GroupWork":
    analysis, root, problems = analyses.load(name), settings.output_dir, Problems()
    labels = {
        label
        for subject in {record.subject for record in records}
        for label in read_manifest(root / participant_manifest(subject)).get(name, Entry()).models
    }
    applied = [load_model(root / "models" / f"{name}-{label}") for label in sorted(labels)]
    models = list({m.label: m for m in (*given, *applied) if m.card.analysis == name}.values())
    study = Study(form_cohorts(analysis, records, settings, models))
    published = []
    for cohort in study.cohorts:
        cohort.phenotype = phenotype
        published += analysis.published_group_files(cohort.records, cohort.settings)
        with problems.gather():
            Design.of(cohort)
        for model in models:
            with problems.gather():
                _require_model_settings(cohort, model)
    with problems.gather():
        download.ensure(published, settings.resources)
    imaged = [
        record for cohort in study.cohorts for record in cohort.records if record.input != "events"
    ]
    if analysis.group_reads_input and imaged:
        with problems.gather():
            subjects = tuple(sorted({record.subject for record in imaged}))
            atlas = imaged[0].settings.get("atlas") if imaged[0].input == "parcels" else None
            runs = discover(
                settings.model_copy(update={"participant_label": subjects, "atlas": atlas})
            )
            for cohort in study.cohorts:
                cohort.inputs = [run for run in runs if run.task == cohort.task]
    problems.refuse_if_any()
    if study.cohorts:
        analysis.check_group(study)
    return GroupWork(name, study, records, settings, phenotype.files)


def _require_model_settings(cohort: Cohort, model: SavedModel) -> None:
    try:
        cohort.settings.adopt(model.card.settings, "the model")
    except InputError:
        raise InputError(
            f"The runs of task-{cohort.task} were not analysed with the maps, atlas and denoising "
            f"of the model in {model.folder}. Run the participant level with --model first."
        ) from None


@dataclass
class GroupWork:
    """One analysis at the group level. It replaces its earlier results of the selected tasks."""

    name: str
    study: Study
    records: list[Record]
    settings: Settings
    tables: list[Path]

    def step(self) -> Step:
        analysis, root = analyses.load(self.name), self.settings.output_dir
        derivatives = [root / file for record in self.records for file in record.files]
        runs = [run for cohort in self.study.cohorts for run in cohort.inputs]
        inputs = [file for run in runs for file in run.files()]
        described = [
            (self._describe(c), [model.label for model in c.models]) for c in self.study.cohorts
        ]
        return Step(
            f"group_{self.name}",
            f"group level, {self.name}",
            self,
            fingerprint(
                described,
                self.records,
                runs,
                self.settings.task_id,
                files=[*derivatives, *inputs, *self.tables],
            ),
            memory_gb=1.5,
            cores=self.settings.nprocs if analysis.group_uses_all_cores else 1,
            on_crash=self.crashed,
        )

    def _describe(self, cohort: Cohort) -> dict:
        options = cohort.settings.options(analyses.load(self.name).options)
        settings = cohort.records[0].settings | cohort.settings.model_dump(
            mode="json", include=_SHARED_SETTINGS
        )
        return {
            "version": __version__,
            "task": cohort.task,
            "repetition_time": cohort.repetition_time,
            "participants": cohort.subjects,
            "settings": settings | {self.name: options.model_dump(mode="json")},
        }

    def __call__(self) -> Outcome:
        try:
            if self.study.cohorts:
                analyses.load(self.name).analyse_group(self.study)
        except Exception as error:
            return self.crashed(explain(error, f"group level, {self.name}"))
        return self._commit()

    def crashed(self, cause: str) -> Outcome:
        for cohort in self.study.cohorts:
            cohort.failure = cause
        return self._commit()

    def _commit(self) -> Outcome:
        root, folder = self.settings.output_dir, Path("group", self.name)
        before = read_manifest(root / group_manifest(self.name))
        selection, assignment = Selection.of(self.settings), Assignment(self.name, self.settings)
        manifest = {
            task: entry
            for task, entry in before.items()
            if not (selection.admits_value("task", task) and assignment.takes(task))
        }
        everything = Batch(root)
        for task in sorted({record.task for record in self.records}):
            batch, failures = Batch(root, Sources=[]), []
            runs = [record for record in self.records if record.task == task]
            batch.table(
                folder / f"task-{task}_runs.tsv",
                run_table(runs),
                "What became of each run.",
                RUN_COLUMNS,
            )
            for cohort in (one for one in self.study.cohorts if one.task == task):
                if cohort.failure:
                    failures.append(f"{cohort.label}: {cohort.failure}")
                    continue
                failures += (f"{cohort.label}: {problem}" for problem in cohort.problems)
                rows = results.result_rows(cohort.results, self.name, task, cohort.repetition_time)
                results.add_results(cohort.out, cohort.folder / "results.tsv", rows)
                cohort.out.json(cohort.folder / COHORT_FILE, self._describe(cohort))
                batch.contents |= cohort.out.contents
            manifest[task] = Entry(files=list(batch.contents), failures=failures)
            everything.contents |= batch.contents
        everything.json(group_manifest(self.name), dump_manifest(manifest))
        kept = {file for entry in manifest.values() for file in entry.files}
        files = everything.commit(
            replacing={file for entry in before.values() for file in entry.files} - kept
        )
        return Outcome(
            files,
            [
                failure
                for task in {r.task for r in self.records}
                for failure in manifest[task].failures
            ],
        )


def gather_results(root: Path) -> Outcome:
    """Join the cohorts' results. Rows of an analysis that has no folder here stay as they are."""
    names = [name for name in analyses.NAMES if (root / group_manifest(name)).is_file()]
    files = [file for name in names for file in sorted(root.glob(f"group/{name}/*/results.tsv"))]
    rows = [row for file in files for row in load_table(file).to_dict("records")]
    if (root / results.PATH).is_file():
        earlier = load_table(root / results.PATH).to_dict("records")
        rows += [row for row in earlier if row.get("analysis") not in names]
    batch = Batch(root)
    results.add_results(
        batch,
        results.PATH,
        rows,
        Sources=[f"bids::{file.relative_to(root).as_posix()}" for file in files],
    )
    return Outcome(batch.commit())
