"""What a run's record and a cohort's notes.json hold, for later stages and for the reports."""

from typing import Any, Self

from pydantic import BaseModel

from affectdyn.outputs.records import Details, Record


class RunDetails(Details):
    """The `details` of a run's record. A run without parcel series has no `atlas`."""

    maps: list[str] = []
    models: list[str] = []
    coverage: dict[str, float] = {}
    """The share of each map's and each model's squared weight that the run covers."""
    notes: list[str] = []
    rated_means: bool = False
    """Whether the run has a mean image for each of its ratings."""
    atlas: str | None = None
    atlas_image: bool = False
    citations: list[str] = []
    lacking: list[str] = []
    """The parcels that the run does not cover."""
    digest: str | None = None
    """Stands for the run's data, so that a saved model knows it again."""


class ModelFacts(BaseModel):
    """A saved signature that was applied."""

    rating: str
    features: str
    task: str
    participants: int
    familiar: bool = False
    """Whether it may have been trained on the stimuli that it is tested on."""


class SampleFacts(BaseModel):
    """The samples: each participant's volumes, pooled by rating level."""

    count: int
    participants: int
    range: tuple[float, float]
    uneven: bool
    """Whether the number of volumes at a level goes with the rating."""
    equal_sets: bool
    quartiles: bool
    trial_types: list[str]
    within: bool
    """Whether ratings vary within enough participants for a test within participants."""
    continuous: bool = False
    """Whether the trials are stretches of a continuous rating."""
    unknown_stimuli: str | None = None
    """Why stimuli cannot be held out, if they cannot."""


class StimulusFacts(BaseModel):
    """The tests on new stimuli. `kind` is that of `StimulusBlocks`."""

    kind: str
    blocks: int
    trials: int


class TrainingFacts(BaseModel):
    """The training, and the `mix` and `cost` that the combined signature of everyone chose."""

    parcels: int
    folds: int
    mix: float
    cost: float
    feature_sets: list[str]


class ConditionFacts(BaseModel):
    """The compared conditions, and how closely their trials were matched, if they were."""

    conditions: list[str]
    tolerance: float | None


class Facts(BaseModel):
    """A cohort's facts. Each stage sets its own fields."""

    input: str = "voxels"
    maps: list[str] = []
    atlas: str | None = None
    citations: list[str] = []
    participants: int = 0
    models: dict[str, ModelFacts] = {}
    samples: SampleFacts | None = None
    stimuli: StimulusFacts | None = None
    training: TrainingFacts | None = None
    clips_reordered: bool = False
    """Whether clips were put in one order to track the rating."""
    specificity: ConditionFacts | None = None

    @classmethod
    def of_run(cls, record: Record, **others: Any) -> Self:
        """The facts of the participant level, for runs that are like this one."""
        run = RunDetails.of(record)
        return cls(
            input=record.input, maps=run.maps, atlas=run.atlas, citations=run.citations, **others
        )

    def as_json(self) -> dict[str, Any]:
        """The fields that were set, for `Findings.facts`."""
        return self.model_dump(mode="json", exclude_unset=True)
