"""What an analysis must provide. Only `analyse_run` has no default."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from affectdyn.analyses.base.jobs import Cohort, RunJob, Study
from affectdyn.extraction.probes import Probe
from affectdyn.extraction.strategies import STRATEGIES, Strategy, chosen_strategy
from affectdyn.inputs.runs import Run
from affectdyn.outputs.models import SavedModel
from affectdyn.outputs.records import Record
from affectdyn.reports.parts import Chapter
from affectdyn.settings import CENSORING, DENOISING, Options, Settings

RunSteps = Generator[Sequence[Probe], None, dict[str, Any]]


class Analysis(ABC):
    """Any method may raise `InputError`; those that get one run may also raise `LeftOut`."""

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

    @abstractmethod
    def analyse_run(self, job: RunJob) -> RunSteps:
        """Yield probes once; be resumed after the pass; add files; return the record's details."""

    def summarise_participant(self, cohort: Cohort) -> None:
        """Pool one participant's runs of a task, and add files to `cohort.out`."""
        return

    def published_group_files(self, records: Sequence[Record], settings: Settings) -> list[str]:
        """The catalogue's files that the group level reads."""
        return []

    def check_group(self, study: Study) -> None:
        """Refuse, before any work, what is wrong with the group level's settings."""
        return

    def analyse_group(self, study: Study) -> None:
        """Override this to work across tasks."""
        for cohort in study.cohorts:
            with cohort.guarded():
                self.analyse_cohort(cohort)

    def analyse_cohort(self, cohort: Cohort) -> None:
        """Add files to `cohort.out` under `cohort.folder`, and rows to `cohort.results`."""
        return

    def participant_chapter(self, cohort: Cohort) -> Chapter:
        """One participant's runs of a task, from the derivatives alone."""
        return Chapter()

    def group_chapter(self, folder: Path, settings: Settings) -> Chapter:
        """From the files in a cohort's folder, and the settings that they were made with."""
        return Chapter()
