"""What the workflows ask of an analysis, and the modules of its folder that answer."""

from collections.abc import Generator, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from affectdyn.analyses.base.folder import NOTES_FILE, Folder
from affectdyn.analyses.base.jobs import Cohort, RunJob, Study
from affectdyn.extraction.probes import Probe
from affectdyn.extraction.strategies import STRATEGIES, Strategy, chosen_strategy
from affectdyn.inputs.runs import Run
from affectdyn.inputs.text import read_json
from affectdyn.outputs.models import SavedModel
from affectdyn.outputs.records import Record
from affectdyn.reports.parts import Chapter
from affectdyn.settings import CENSORING, DENOISING, Options, Settings

RunSteps = Generator[Sequence[Probe], None, dict[str, Any]]


class Analysis:
    """A subclass declares the analysis, and overrides the checks that it needs before any work.

    The work is handed on to modules beside the subclass's own, which are imported only when they
    are called for. Any method may raise `InputError`; those that get one run also `LeftOut`.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    options: ClassVar[type[Options]] = Options
    paper_strategy: ClassVar[Strategy] = STRATEGIES["minimal"]
    uses: ClassVar[tuple[str, ...]] = (*DENOISING, *CENSORING, "min_coverage")
    """Top-level settings that a run's results depend on. They key the cache and must agree
    between pooled runs, as must all keys of `options` but its `group_only` ones."""
    applies_models_to_runs: ClassVar[bool] = True
    by_repetition_time: ClassVar[bool] = True
    """Whether a task's runs are pooled only where their repetition times agree."""
    group_reads_input: ClassVar[bool] = False
    """Whether the group level opens the input runs again, through `Cohort.run`."""
    group_writes_to_runs: ClassVar[bool] = False
    """Whether the group level adds files to the runs' folders, for participants' reports too."""
    group_uses_all_cores: ClassVar[bool] = False

    def strategy(self, settings: Settings) -> Strategy:
        return chosen_strategy(settings, self.paper_strategy)

    def recorded(self, settings: Settings) -> dict[str, Any]:
        """The settings that a run's results depend on, in the form that `Settings.adopt` takes."""
        own = settings.options(self.options).model_dump(
            mode="json", exclude={"tasks", *self.options.group_only}
        )
        return settings.model_dump(mode="json", include=set(self.uses)) | {self.name: own}

    def obstacle(self, run: Run, settings: Settings) -> str | None:
        """Why the run's files do not allow this analysis, and what would enable it."""
        return run.absent

    def published_files(self, runs: Sequence[Run], settings: Settings) -> list[str]:
        """The catalogue's files that the participant level reads."""
        return []

    def check(self, runs: Sequence[Run], settings: Settings, models: Sequence[SavedModel]) -> None:
        """Refuse, before any work, what is wrong for all runs. The published files are there."""
        return

    def published_group_files(self, records: Sequence[Record], settings: Settings) -> list[str]:
        """The catalogue's files that the group level reads."""
        return []

    def check_group(self, study: Study) -> None:
        """Refuse, before any work, what is wrong with the group level's settings."""
        return

    def analyse_run(self, job: RunJob) -> RunSteps:
        """Yield probes once; be resumed after the pass; add files; return the record's details."""
        return self._module("participant").analyse_run(job)

    def summarise_participant(self, cohort: Cohort) -> None:
        """Pool one participant's runs of a task, if the analysis has files for that."""
        if summarise := getattr(self._module("participant"), "summarise", None):
            summarise(cohort)

    def analyse_group(self, study: Study) -> None:
        """Each cohort alone or, where `group` has `analyse_study`, all of them together."""
        from affectdyn.analyses.base.findings import Findings

        group, tables = self._module("group"), self._module("columns").TABLES
        every = [Findings(c, c.settings.options(self.options), tables) for c in study.cohorts]
        if together := getattr(group, "analyse_study", None):
            together(every)
        for findings in (one for one in every if not one.cohort.failure):
            with findings.cohort.guarded():
                if not together:
                    group.analyse_cohort(findings)
                findings.write()

    def participant_chapter(self, cohort: Cohort) -> Chapter:
        """One participant's runs of a task, from the derivatives alone."""
        return self._module("participant_report").participant_chapter(cohort)

    def group_chapter(self, folder: Path, settings: Settings) -> Chapter:
        """From the files in a cohort's folder, and the settings that they were made with."""
        files = Folder(
            folder,
            settings,
            settings.options(self.options),
            self.strategy(settings),
            read_json(folder / NOTES_FILE),
            getattr(self._module("columns"), "TEXT", ()),
        )
        chapter: Chapter = self._module("group_report").group_chapter(files)
        chapter.omissions[:0] = files.facts["notes"]
        return chapter

    def _module(self, name: str) -> ModuleType:
        return import_module(f"..{name}", type(self).__module__)
