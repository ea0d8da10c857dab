"""The stage that pools a cohort's rated trials into samples, and scores them with given models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures import samples as sampling
from affectdyn.analyses.signatures.analysed_runs import AnalysedRuns
from affectdyn.analyses.signatures.continuous import SEGMENTS
from affectdyn.analyses.signatures.derivatives import People, RunData, all_runs
from affectdyn.analyses.signatures.facts import Facts, SampleFacts
from affectdyn.analyses.signatures.level_sizes import size_follows_rating
from affectdyn.analyses.signatures.one_order import patterns_come_again, rated_in_one_order
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.samples import Sample
from affectdyn.analyses.signatures.scoring import ParticipantScorer, SignatureSet
from affectdyn.analyses.signatures.stimuli import (
    FIXED_ORDER_SECONDS,
    MIN_LABELLED_SHARE,
    MIN_STIMULI,
    StimulusBlocks,
    spreads_in_time,
)
from affectdyn.analyses.signatures.trials import rated_trial_of_volume
from affectdyn.errors import listing
from affectdyn.models.svr_validation import Outcomes
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stats.prediction import defined_mean

NOT_TRAINED = "No signature was trained"
MIN_SHARE_IN_PLACE = 0.8
"""Of a film's stretches. The others may be of a fixation cross that comes before it and after."""


@dataclass(frozen=True, eq=False)
class RatedSamples:
    """Each participant's volumes, pooled by rating level.

    Attributes
    ----------
    people : the runs that are used
    labels : the parcels that all of those runs have
    applied : by name, the (samples,) scores of each weight map and saved model
    trials : the rated trials, as `samples.trial_table` gives them
    trainable : whether the study is neither too small nor too large to train on
    """

    people: People
    labels: list[str]
    samples: list[Sample]
    outcomes: Outcomes
    applied: dict[str, NDArray]
    trials: pd.DataFrame
    blocks: StimulusBlocks
    facts: SampleFacts
    trainable: bool

    @property
    def first_run(self) -> RunData:
        return all_runs(self.people)[0]

    def of(self, subject: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.subject == subject]


@dataclass(frozen=True)
class Pooled:
    """`rated` is None where there is nothing to predict."""

    rated: RatedSamples | None
    findings: Findings


def pool(cohort: Cohort, runs: AnalysedRuns) -> Pooled:
    findings, rated = Findings(cohort), None
    people = sampling.rated_runs(runs.people)
    unrated = [run for run in all_runs(runs.people) if not run.rated["selected"].any()]
    if people and unrated:
        options = cohort.settings.options(SignatureOptions)
        column = options.rating or options.continuous
        findings.notes.append(
            f"{len(unrated)} run(s) have no selected trial with a column {column!r}: "
            f"{listing((r.record.source for r in unrated), most=4)}."
        )
    if people:
        with findings.or_note(NOT_TRAINED):
            rated = _rated_samples(people, SignatureSet.from_elsewhere(cohort, runs), findings)
            findings.facts = Facts(samples=rated.facts).as_json()
    return Pooled(rated, findings)


def _rated_samples(people: People, signatures: SignatureSet, findings: Findings) -> RatedSamples:
    options = findings.cohort.settings.options(SignatureOptions)
    continuous = any(run.record.has(SEGMENTS) for run in all_runs(people))
    people, labels = sampling.common_parcels(people, findings.notes)
    pooled = sampling.pool_levels(people, options, findings.notes)
    subjects = np.array([sample.subject for sample in pooled])
    ratings = np.array([sample.rating for sample in pooled])
    outcomes = Outcomes(ratings, subjects, findings.units_of(subjects))
    uneven = size_follows_rating(ratings, [sample.volumes for sample in pooled], subjects)

    samples, scores = [], []
    for subject in dict.fromkeys(subjects.tolist()):
        runs, own = people[subject], [sample for sample in pooled if sample.subject == subject]
        if uneven and options.equal_sets:
            rng = findings.rng("equal sets", subject)
            own = sampling.in_equal_sets(runs, own, options.min_volumes, rng)
        samples += own
        scores.append(score_samples(ParticipantScorer(runs, signatures), own, signatures))

    trials = sampling.trial_table(people, findings.cohort.units, options)
    blocks = StimulusBlocks.of(trials, findings.rng("stimuli"), continuous=continuous)
    doubt = (
        _doubt_about_stimuli(people, trials, labels, continuous)
        if blocks.kind == "moments"
        else None
    )
    if doubt:
        blocks = replace(blocks, kind="unknown")
    facts = SampleFacts(
        continuous=continuous,
        count=len(samples),
        participants=len(scores),
        range=(trials["rating"].min(), trials["rating"].max()),
        uneven=uneven,
        equal_sets=uneven and options.equal_sets,
        quartiles=sampling.in_quartiles(people),
        trial_types=sorted(trials["trial_type"].dropna().unique()),
        within=outcomes.varies_within,
        unknown_stimuli=doubt,
    )
    trainable = False
    with findings.or_note(NOT_TRAINED):
        sampling.require_trainable(outcomes, len(labels))
        trainable = True
    applied = dict(zip(signatures.names, np.vstack(scores).T, strict=True))
    return RatedSamples(
        people, labels, samples, outcomes, applied, trials, blocks, facts, trainable
    )


def _doubt_about_stimuli(
    people: People, trials: pd.DataFrame, labels: list[str], continuous: bool
) -> str | None:
    """Why a stretch of time may not hold out its stimuli, or None where the data say it does."""
    names = trials.groupby("source")["stimulus"]
    spreads = trials["stimulus"].map(spreads_in_time(trials, continuous=continuous))
    in_place = continuous and (spreads < FIXED_ORDER_SECONDS).mean() >= MIN_SHARE_IN_PLACE
    if names.nunique().max() > 1 and not in_place:
        return (
            f"The events name fewer than {MIN_STIMULI} stimuli, or those of under "
            f"{MIN_LABELLED_SHARE:.0%} of the trials."
        )
    unnamed = "The stimuli are not named"
    if trials["stimulus"].notna().all():
        # A run goes by its main film, which may have come earlier or later in the session.
        films = names.transform(lambda own: own.mode().iloc[0])
        unnamed, trials = "Too few stimuli are named", trials.assign(run=films)
    if not rated_in_one_order(trials):
        return f"{unnamed}, and the ratings do not show one order for everyone."
    patterns = np.empty((len(trials), len(labels)))
    for run in all_runs(people):
        series, owners = run.series(labels), rated_trial_of_volume(run.rated, run.kept)
        rows = trials.loc[trials["source"] == run.record.source, "row"]
        for at, row in zip(rows.index, rows, strict=True):
            patterns[at] = series[owners == row].mean(axis=0)
    if patterns_come_again(trials, patterns):
        return f"{unnamed}, and the brain's responses suggest that they repeat."
    return None


def score_samples(
    scorer: ParticipantScorer, samples: Sequence[Sample], signatures: SignatureSet
) -> NDArray:
    """(samples, signatures). A model's score is averaged over a sample's sets of trials."""
    scores = scorer.pooled([sample.masks for sample in samples])
    models = slice(len(signatures.maps), None)
    for row, sample in enumerate(samples):
        if signatures.on_parcels and sample.sets[0] is not sample.masks:
            scores[row, models] = defined_mean(scorer.pooled(sample.sets), axis=0)[models]
    return scores
