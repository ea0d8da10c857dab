"""The emotion analysis, as the workflows see it."""

from collections.abc import Sequence
from pathlib import Path

from affectdyn.analyses.base.checks import needs_voxels, require_confounds
from affectdyn.analyses.base.interface import Analysis, RunSteps
from affectdyn.analyses.base.jobs import Cohort, RunJob
from affectdyn.analyses.emotion import chain
from affectdyn.analyses.emotion.dynamics import Dynamics
from affectdyn.analyses.emotion.options import COLLECTION, EmotionOptions
from affectdyn.analyses.emotion.participant import decode_run
from affectdyn.errors import InputError, Problems
from affectdyn.inputs.images import read_volume
from affectdyn.inputs.runs import Run
from affectdyn.outputs.models import SavedModel
from affectdyn.reports.parts import Chapter
from affectdyn.resources.catalogue import collection
from affectdyn.settings import Settings


class Emotion(Analysis):
    name = "emotion"
    title = "Emotion states"
    options = EmotionOptions
    applies_models_to_runs = False

    def obstacle(self, run: Run, settings: Settings) -> str | None:
        return needs_voxels(run)

    def published_files(self, runs: Sequence[Run], settings: Settings) -> list[str]:
        return [] if settings.options(EmotionOptions).maps else collection(COLLECTION)

    def check(self, runs: Sequence[Run], settings: Settings, models: Sequence[SavedModel]) -> None:
        options, problems = settings.options(EmotionOptions), Problems()
        with problems.gather():
            require_confounds(runs, self.strategy(settings), settings)
        for file in options.maps.values():
            with problems.gather():
                if not read_volume(file.verified()).get_fdata().any():
                    raise InputError(f"{file.path} has no weight other than 0. Give another map.")
        timings = {run.repetition_time for run in runs if run.repetition_time}
        for model in models:
            refused = Problems()
            for repetition_time in timings:
                with refused.gather():
                    chain.Chain.load(model, options, repetition_time)
            if len(refused.found) == len(timings):
                problems.add(*refused.found)
        problems.refuse_if_any()

    def analyse_run(self, job: RunJob) -> RunSteps:
        return decode_run(job, self.strategy(job.settings))

    def summarise_participant(self, cohort: Cohort) -> None:
        person = Dynamics.load(cohort.root, cohort.records, cohort.settings.options(EmotionOptions))
        person.write(cohort.out, cohort.participant_path("desc-emotion"))
        if cohort.models:
            fits = chain.score_models(cohort.models, person)
            cohort.out.table(
                cohort.participant_path(chain.FIT_FILE),
                fits,
                "The fit of saved chains.",
                chain.FIT_COLUMNS,
            )

    def analyse_cohort(self, cohort: Cohort) -> None:
        from affectdyn.analyses.emotion.group import GroupLevel

        GroupLevel(cohort).run()

    def participant_chapter(self, cohort: Cohort) -> Chapter:
        from affectdyn.analyses.emotion.participant_report import participant_chapter

        return participant_chapter(cohort, self.strategy(cohort.settings))

    def group_chapter(self, folder: Path, settings: Settings) -> Chapter:
        from affectdyn.analyses.emotion.group_report import GroupChapter

        return GroupChapter(folder, settings, self.strategy(settings)).chapter


ANALYSIS = Emotion()
