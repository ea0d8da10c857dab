"""The stages of the group level: train in each task with ratings, then apply in all tasks."""

from collections.abc import Sequence

from affectdyn.analyses.signatures import (
    accuracy,
    analysed_runs,
    continuous,
    interpretation,
    measures,
    memory,
    rated,
    readme,
    redundancy,
    scoring,
    specificity,
    tracking,
    training,
    trial_tests,
    trials,
)
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.same_stimuli import familiar_models
from affectdyn.analyses.signatures.trainees import Trainees
from affectdyn.stages.cohort import FAMILY, Cohort
from affectdyn.stages.plan import CohortPlan
from affectdyn.stages.stage import Part, Stage, shards

FIRST_SHUFFLES = 100
SHUFFLES_IN_A_SHARD = 450
BOOTSTRAPS_IN_A_SHARD = 2500


def plan(cohorts: Sequence[Cohort]) -> list[CohortPlan]:
    trainees = Trainees(cohorts)
    planners = [_Planner(cohort, trainees) for cohort in cohorts]
    for planner in planners:
        planner.add_application(planners)
    return [planner.plan for planner in planners]


class _Planner:
    """Builds one cohort's plan. `trained` is the stage that gives its signatures, if it has one."""

    def __init__(self, cohort: Cohort, trainees: Trainees) -> None:
        self.cohort, self.options = cohort, cohort.settings.options(SignatureOptions)
        withheld, familiar = trainees.withheld(cohort), familiar_models(cohort)
        self.runs = cohort.stage("runs", analysed_runs.read, withheld, familiar, uses=[])
        if cohort.settings.responses.continuous:
            # A model that knows the stimuli would be coupled with any rating of them.
            withheld = withheld | {name: list(cohort.subjects) for name in familiar}
        self.plan = CohortPlan(cohort, [self.runs.part("findings")], withheld=withheld)
        self.samples: Part | None = None
        self.tested: Stage | None = None
        self.trained: Stage | None = None
        self.held_out: Stage | None = None
        self._trainees = trainees.of(cohort)
        has_trials = self.options.rating and any(run.has(trials.FILE) for run in cohort.records)
        if has_trials or any(run.has(continuous.SEGMENTS) for run in cohort.records):
            self._add_training()

    def _add_training(self) -> None:
        stage, options = self.cohort.stage, self.options
        pooled = stage("samples", rated.pool, self.runs, uses=["equal_sets", FAMILY])
        samples = self.samples = pooled.part("rated")
        features = stage(
            "features",
            training.compute_features,
            samples,
            uses=[],
            memory_gb=memory.features_gb(self.cohort),
        )
        data = stage(
            "kernels",
            training.gather,
            samples,
            features,
            uses=["mix"],
            memory_gb=memory.kernels_gb(self.cohort),
            copies=1.5,
        )
        models = stage(
            "cross-validation", training.validate, data, uses=["repeats", "splits"], threaded=True
        )

        def shuffled(numbers: range, first: Stage | dict) -> Stage:
            name = f"shuffles from {numbers.start}"
            return stage(name, training.refit, models, numbers, first, uses=["permutations"])

        shuffles = range(options.permutations)
        nulls = [shuffled(shuffles[:FIRST_SHUFFLES], {})]
        for start in shuffles[FIRST_SHUFFLES::SHUFFLES_IN_A_SHARD]:
            nulls.append(shuffled(shuffles[start : start + SHUFFLES_IN_A_SHARD], nulls[0]))
        tested = self.tested = stage(
            "accuracy", accuracy.test, samples, models, nulls, uses=["features", "permutations"]
        )
        self.trained = stage("weights", training.as_signatures, samples, features, models, uses=[])
        held_out = self.held_out = stage(
            "new stimuli",
            training.without_stimuli,
            samples,
            data,
            uses=["mix"],
            threaded=True,
            memory_gb=memory.block_gb(self.cohort),
        )
        bootstraps = [
            stage(
                f"bootstraps from {part.start}",
                interpretation.resample,
                models,
                part,
                uses=["features"],
                memory_gb=memory.bootstraps_gb(self.cohort, len(part)),
            )
            for part in shards(options.bootstraps, BOOTSTRAPS_IN_A_SHARD)
        ]
        fitted = samples, features, models
        interpreted = stage(
            "parcels and edges",
            interpretation.interpret,
            *fitted,
            bootstraps,
            uses=["features", "mix"],
            threaded=True,
        )
        lesioned = stage(
            "redundancy",
            redundancy.assess,
            *fitted,
            uses=["features", "subsets"],
            threaded=True,
        )
        self.plan.findings += [one.part("findings") for one in (pooled, data, held_out, tested)]
        self.plan.findings += [interpreted, lesioned]

    def add_application(self, everyone: Sequence["_Planner"]) -> None:
        """Add the stages that score this cohort with the signatures of all cohorts."""
        stage = self.cohort.stage
        # Another cohort's failure to train costs this one only that cohort's signatures.
        trained = [
            other.trained if other is self else other.trained.or_none()
            for other in everyone
            if other.trained
        ]
        chosen = stage(
            "signatures to apply", scoring.choose, self.runs, trained, self.held_out, uses=[FAMILY]
        )
        scored = self.runs.part("people"), chosen.part("signatures")
        tracked = stage(
            "tracking",
            tracking.track,
            *scored,
            uses=["other_windows", "surrogates", FAMILY],
            threaded=True,
        )
        contrasted = stage(
            "conditions",
            specificity.compare,
            *scored,
            uses=["features", "conditions", "match_tolerance", FAMILY],
            threaded=True,
        )
        measured = stage(
            "measures",
            measures.measure,
            *scored,
            self.samples,
            self.tested.part("predictions") if self.tested else None,
            tracked.part("by_run"),
            uses=["features", "conditions"],
        )
        if self.samples:
            by_trial = stage("trials", trial_tests.test, *scored, self.samples, uses=["features"])
            saving = self.samples, self.trained, self.tested, by_trial, self._trainees
            self.plan.findings.insert(1, by_trial)
            self.plan.findings.append(
                stage("saved model", readme.save, *saving, uses=["features", FAMILY])
            )
        self.plan.findings += [chosen.part("findings"), tracked.part("findings"), contrasted]
        self.plan.findings.append(measured.part("findings"))
        self.plan.measures.append(measured.part("measures"))
        if not self.trained:  # Where it was trained, a signature's responses would be circular.
            self.plan.series.append(measured.part("findings"))
