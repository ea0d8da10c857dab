"""Score a cohort's volumes with signatures that were not fitted to those participants."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.analysed_runs import AnalysedRuns
from affectdyn.analyses.signatures.derivatives import RESPONSES, RunData, all_runs, preprocessing_of
from affectdyn.analyses.signatures.held_out import own_block
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.same_stimuli import Shown
from affectdyn.analyses.signatures.signature import Scorer, Signature, TrainedSignatures
from affectdyn.analyses.signatures.stimuli import StimulusBlocks
from affectdyn.analyses.signatures.trials import rated_trial_of_volume
from affectdyn.errors import listing
from affectdyn.models.connectivity import window_means
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stats.prediction import CROSS_VALIDATED_VARIANCE, defined_mean


@dataclass(frozen=True)
class SignatureSet:
    """All that scores a cohort: weight maps, and signatures on parcels.

    Attributes
    ----------
    maps : the names of the weight maps, whose dot products the runs hold already
    on_parcels : by name and participant, a version of the signature that has not seen them
    trained : the names of those that this command trained, with the feature set of each
    cross_validated : the names of those that were trained on the very runs that they score
    by_block : for those, by name and participant, a version for each of the `blocks` that has seen
        neither that participant nor that block. These score volumes, windows and trials.
    know_the_stimuli : those that this command may have trained on these stimuli, and that have no
        such versions. They score pooled volumes alone.
    familiar_models : the saved models that may have been trained on these stimuli
    """

    maps: list[str]
    on_parcels: dict[str, dict[str, Signature]]
    min_coverage: float
    min_volumes: int
    trained: dict[str, str]
    cross_validated: frozenset[str] = frozenset()
    by_block: dict[str, dict[str, list[Signature]]] = field(default_factory=dict)
    blocks: StimulusBlocks | None = None
    know_the_stimuli: frozenset[str] = frozenset()
    familiar_models: frozenset[str] = frozenset()

    @classmethod
    def from_elsewhere(cls, cohort: Cohort, runs: AnalysedRuns) -> "SignatureSet":
        """The weight maps and the saved models."""
        maps, settings = all_runs(runs.people)[0].details.maps, cohort.settings
        min_volumes = settings.options(SignatureOptions).min_volumes
        return cls(
            maps,
            runs.models,
            settings.min_coverage,
            min_volumes,
            trained={},
            familiar_models=runs.familiar,
        )

    @property
    def names(self) -> list[str]:
        return [*self.maps, *self.on_parcels]

    def may_know_stimuli(self, name: str) -> bool:
        """Whether a signature scores trials whose stimuli could not be kept out of its training."""
        not_held_out = self.blocks is not None and self.blocks.kind == "unknown"
        return name in self.familiar_models or (name in self.by_block and not_held_out)

    def inflation(self, name: str) -> float:
        """The factor on the variance in a test of this signature's scores over participants."""
        return CROSS_VALIDATED_VARIANCE if name in self.cross_validated else 1.0


@dataclass(frozen=True)
class HeldOutSignatures:
    """`by_block` has, for each block and feature set, a signature for each fold of participants."""

    blocks: StimulusBlocks
    by_block: list[dict[str, list[Signature]]]
    findings: Findings


@dataclass(frozen=True)
class ChosenSignatures:
    signatures: SignatureSet
    findings: Findings


def choose(
    cohort: Cohort,
    runs: AnalysedRuns,
    trainings: Sequence[TrainedSignatures | None],
    held_out: HeldOutSignatures | None,
) -> ChosenSignatures:
    """The stage that adds, to the maps and saved models, the signatures trained in any task."""
    findings, done = Findings(cohort), [one for one in trainings if one]
    has_parcels = all(run.details.atlas for run in all_runs(runs.people))
    on_parcels, trained, own, familiar = dict(runs.models), {}, set(), set()
    by_block: dict[str, dict[str, list[Signature]]] = {}
    for training in done:
        if not has_parcels or training.preprocessing != preprocessing_of(cohort):
            findings.notes.append(
                f"The signatures of {training.cohort} are not applied here, as these runs were "
                "analysed with another atlas or denoising."
            )
            continue
        trained_on = Shown(training.task, training.stimuli, training.courses)
        met_before = Shown.to(runs.people, cohort.task).may_be_known_from(trained_on)
        for features in training.of_everyone:
            name = f"{features}@{training.cohort}" if len(done) > 1 else features
            trained[name] = features
            on_parcels[name] = {
                subject: training.without(features, subject, cohort.units[subject])
                for subject in cohort.subjects
            }
            if training.cohort == cohort.label:
                own.add(name)
            if training.cohort == cohort.label and held_out and held_out.by_block:
                by_block[name] = {}
                for subject, unit in cohort.units.items():
                    fold = training.fold_of(str(subject), unit) or 0
                    by_block[name][str(subject)] = [
                        one[features][fold] for one in held_out.by_block
                    ]
            elif met_before:
                familiar.add(name)
    if familiar and any(run.rating is not None for run in all_runs(runs.people)):
        findings.notes.append(
            f"The rating is not tracked by {listing(sorted(familiar))}, which may know its stimuli."
        )
    signatures = replace(
        SignatureSet.from_elsewhere(cohort, runs),
        on_parcels=on_parcels,
        trained=trained,
        cross_validated=frozenset(own),
        by_block=by_block,
        know_the_stimuli=frozenset(familiar),
        blocks=held_out.blocks if held_out else None,
    )
    return ChosenSignatures(signatures, findings)


class ParticipantScorer:
    """Scores one participant's runs. Scores have a column for each of `signatures.names`."""

    def __init__(self, runs: Sequence[RunData], signatures: SignatureSet) -> None:
        self.runs, self._all = runs, signatures
        subject = runs[0].record.subject
        self._own = {
            name: versions[subject]
            for name, versions in signatures.on_parcels.items()
            if subject in versions
        }
        self._by_block = {name: own[subject] for name, own in signatures.by_block.items()}
        self._labels = runs[0].labels if self._own else []
        self._series = [run.series(self._labels) for run in runs if self._own]
        self._scorers: dict[tuple, Scorer] = {}

    def pooled(self, samples: Sequence[Sequence[NDArray]]) -> NDArray:
        """(samples, signatures). A sample is a mask of acquired volumes for each run."""
        rows = []
        for masks in samples:
            chosen = [mask & run.kept for mask, run in zip(masks, self.runs, strict=True)]
            dots = np.vstack([run.dots[mask] for run, mask in zip(self.runs, chosen, strict=True)])
            used, scores = tuple(at for at, mask in enumerate(chosen) if mask.any()), None
            if self._own and used:
                volumes = np.vstack([self._series[at][chosen[at]] for at in used])
                scores = self._scorer(used).pooled(volumes, self._all.min_volumes)
            rows.append(self._joined(defined_mean(dots, axis=0), scores))
        return np.array(rows).reshape(len(samples), len(self._all.names))

    def volumes(self, at: int) -> NDArray:
        """(volumes, signatures): the scores of each volume of the run at this position."""
        run, scores = self.runs[at], None
        if self._own:
            every = self._scorer((at,), by_block=True).volumes(self._series[at])
            scores = self._own_blocks(every, self._blocks_of_volumes(run))
        return self._joined(run.dots, scores)

    def windows(self, at: int, seconds: float) -> NDArray:
        """(volumes, signatures): the scores of the window around each volume of that run."""
        run, scores = self.runs[at], None
        if self._own:
            scorer = self._scorer((at,), by_block=True)
            every = scorer.windows(self._series[at], run.repetition_time, seconds)
            scores = self._own_blocks(every, self._blocks_of_volumes(run))
        return self._joined(window_means(run.dots, run.repetition_time, seconds), scores)

    def rated_trials(self, trials: pd.DataFrame) -> NDArray:
        """(trials, signatures), from the volumes of each of this person's rows of `trial_table`.

        The connectivity of a trial that is too brief for it counts as the person's average.
        """
        dots, parts = [], []
        for at, run in enumerate(self.runs):
            owners = rated_trial_of_volume(run.rated, run.kept)
            rows = trials.loc[trials["source"] == run.record.source, "row"]
            members = [np.flatnonzero(owners == row) for row in rows]
            dots += [run.dots[volumes].mean(axis=0) for volumes in members]
            if members and self._own:
                parts.append(self._scorer((at,), by_block=True).trials(self._series[at], members))
        scores = None
        if parts:
            blocks = self._blocks_of_trials(trials)
            both = np.array(
                [self._own_blocks(np.vstack(one), blocks) for one in zip(*parts, strict=True)]
            )
            both = both - defined_mean(both, axis=1)[:, None]
            scores = np.where(np.isnan(both).all(axis=0), np.nan, np.nansum(both, axis=0))
        return self._joined(np.array(dots), scores)

    def responses(self) -> list[NDArray]:
        """For each run, the (events, signatures) scores of its single-trial estimates."""
        width = sum(len(self._by_block.get(name, [name])) for name in self._own)
        every, blocks, dots = [], [], []
        for at, run in enumerate(self.runs):
            if not (self._own and run.record.has(RESPONSES)):
                every.append(np.full((len(run.rated), width), np.nan))
            else:
                estimates = run.series(self._labels, RESPONSES)
                every.append(self._scorer((at,), by_block=True).volumes(estimates))
            blocks.append(self._blocks_of_trials(run.timed(run.rated)))
            columns = [f"{name}_dot" for name in self._all.maps]
            dots.append(run.rated.reindex(columns=columns).to_numpy(float))
        scores = self._own_blocks(np.vstack(every), np.concatenate(blocks)) if self._own else None
        ends = np.cumsum([len(own) for own in dots])
        return np.split(self._joined(np.vstack(dots), scores), ends[:-1])

    def _blocks_of_trials(self, trials: pd.DataFrame) -> NDArray:
        blocks = self._all.blocks
        return blocks.of_trials(trials) if blocks else np.zeros(len(trials), dtype=int)

    def _blocks_of_volumes(self, run: RunData) -> NDArray:
        if not self._all.blocks:
            return np.zeros(len(run.kept), dtype=int)
        return self._all.blocks.of_volumes(run.times, run.timed(run.rated.dropna(subset="rating")))

    def _own_blocks(self, scores: NDArray, blocks: NDArray) -> NDArray:
        """One column a signature, from the columns of a scorer `by_block`."""
        ends = np.cumsum([len(self._by_block.get(name, [name])) for name in self._own])
        columns = []
        for name, part in zip(self._own, np.split(scores, ends[:-1], axis=1), strict=True):
            if name in self._by_block:
                columns.append(own_block(part, blocks))
            else:
                columns.append(part * np.nan if name in self._all.know_the_stimuli else part)
        return np.column_stack(columns)

    def _scorer(self, positions: tuple[int, ...], *, by_block: bool = False) -> Scorer:
        """For the parcels that all of these runs have."""
        present = np.all([self.runs[at].present(self._labels) for at in positions], axis=0)
        key = present.tobytes(), by_block
        if key not in self._scorers:
            versions = self._by_block if by_block else {}
            chosen = [one for name, own in self._own.items() for one in versions.get(name, [own])]
            self._scorers[key] = Scorer(chosen, self._labels, present, self._all.min_coverage)
        return self._scorers[key]

    def _joined(self, of_maps: NDArray, of_parcels: NDArray | None) -> NDArray:
        scores = np.full((*of_maps.shape[:-1], len(self._all.names)), np.nan)
        scores[..., : len(self._all.maps)] = of_maps
        if of_parcels is not None:
            scores[..., pd.Index(self._all.names).get_indexer(list(self._own))] = of_parcels
        return scores
