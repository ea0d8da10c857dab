"""Train signatures on a cohort's rated trials, evaluate them, and save one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures import evaluation, saved
from affectdyn.analyses.signatures import samples as sampling
from affectdyn.analyses.signatures.evaluation import Learner, Validated
from affectdyn.analyses.signatures.level_sizes import size_follows_rating
from affectdyn.analyses.signatures.methods import model_description
from affectdyn.analyses.signatures.output import Output
from affectdyn.analyses.signatures.samples import People, Sample
from affectdyn.analyses.signatures.scoring import Panel, Person, Source
from affectdyn.analyses.signatures.signature import Blocks, Signature
from affectdyn.models.svr import Fit, Plain, gram
from affectdyn.models.svr_validation import Outcomes
from affectdyn.stats.permutation import Untestable
from affectdyn.stats.prediction import defined_mean, within_r


@dataclass(frozen=True, eq=False)
class Rated:
    """A cohort's samples, and the scores that signatures from elsewhere give them."""

    people: People
    labels: list[str]
    samples: list[Sample]
    outcomes: Outcomes
    applied: dict[str, NDArray]

    @classmethod
    def of(cls, people: People, panel: Panel, output: Output) -> "Rated":
        people, labels = sampling.common_parcels(people, output.notes)
        samples = sampling.pool_levels(people, output.options, output.notes)
        subjects = np.array([sample.subject for sample in samples])
        units = output.cohort.units[subjects].to_numpy(str)
        ratings = np.array([sample.rating for sample in samples])
        own = {
            str(s): [one for one in samples if one.subject == s] for s in dict.fromkeys(subjects)
        }
        uneven = size_follows_rating(ratings, [one.volumes for one in samples], subjects)
        if equalised := uneven and output.options.equal_sets:
            least, rng = output.options.min_volumes, partial(output.cohort.rng, "equal sets")
            own = {s: sampling.in_equal_sets(people[s], own[s], least, rng(s)) for s in own}
            samples = [one for of_subject in own.values() for one in of_subject]
        scores = np.vstack([_applied_scores(Person(people[s], panel), own[s], panel) for s in own])
        kinds = pd.concat(r.trials.dropna(subset="rating") for rs in people.values() for r in rs)
        output.facts["samples"] = {
            "count": len(samples),
            "participants": len(set(subjects)),
            "range": [float(kinds["rating"].min()), float(kinds["rating"].max())],
            "uneven": uneven,
            "equal_sets": equalised,
            "quartiles": sampling.in_quartiles(people),
            "trial_types": sorted(kinds["trial_type"].dropna().unique()),
        }
        outcomes = Outcomes(ratings, subjects, units)
        output.facts["samples"]["within"] = outcomes.varies_within
        return cls(people, labels, samples, outcomes, dict(zip(panel.names, scores.T, strict=True)))

    def evaluate_applied(self, maps: Sequence[str], output: Output) -> None:
        """Test weight maps and saved models against the ratings. A map's score has no R²."""
        rows = []
        for name, scores in self.applied.items():
            known = np.isfinite(scores)
            with output.or_note(f"{name} was not tested against the ratings"):
                if not known.any() or self.outcomes[known].n_units < evaluation.MIN_APPLIED_UNITS:
                    raise Untestable(
                        f"under {evaluation.MIN_APPLIED_UNITS} unrelated participants have a score"
                    )
                rng = output.cohort.rng("applied", name)
                found = evaluation.fixed_rows(
                    "applied",
                    name,
                    self.outcomes[known],
                    scores[known],
                    output.options.permutations,
                    rng,
                )
                rows += [row for row in found if name not in maps or row["measure"] != "applied_r2"]
        output.results(evaluation.corrected(rows))

    def write(self, trained: Mapping[str, NDArray], output: Output) -> None:
        """The samples with their out-of-fold or applied scores, and each participant's r."""
        scores, outcomes = {**trained, **self.applied}, self.outcomes
        table = pd.DataFrame(
            {
                "participant_id": [f"sub-{sample.subject}" for sample in self.samples],
                "rating": outcomes.values,
                "trials": [sample.trials for sample in self.samples],
                "volumes": [sample.volumes for sample in self.samples],
            }
        )
        output.table("samples", table.join(pd.DataFrame(scores), rsuffix="_score"))
        for name, values in scores.items():
            if (known := np.isfinite(values)).any():
                own = outcomes[known]
                each = within_r(values[known], own.values, own.participants)
                output.measures["within_r", name] = pd.Series(each, np.unique(own.participants))


def _applied_scores(person: Person, samples: Sequence[Sample], panel: Panel) -> NDArray:
    """(samples, signatures). A model's score is averaged over a sample's sets of trials."""
    scores, models = person.pooled([one.masks for one in samples]), slice(len(panel.maps), None)
    for row, sample in enumerate(samples):
        if panel.sources and sample.sets[0] is not sample.masks:
            scores[row, models] = defined_mean(person.pooled(sample.sets), axis=0)[models]
    return scores


class Training:
    """The feature sets of one cohort, trained and validated.

    Raises
    ------
    Untestable
        With too few participants, or too many features.
    """

    def __init__(self, rated: Rated, output: Output) -> None:
        self.rated, self.output, self.outcomes = rated, output, rated.outcomes
        cohort, options, outcomes = output.cohort, output.options, rated.outcomes
        if outcomes.n_units < evaluation.MIN_UNITS:
            raise Untestable(
                f"there are too few participants. It needs {evaluation.MIN_UNITS} unrelated ones "
                f"with usable ratings, and there are {outcomes.n_units}"
            )
        self.features = sampling.parcel_features(rated.people, rated.samples, rated.labels)
        self.first_run = next(iter(rated.people.values()))[0]
        self.folds = np.array(
            [outcomes.folds(cohort.rng("folds", str(n))) for n in range(options.repeats)]
        )
        self.thirds = np.array(
            [outcomes.held_out_third(cohort.rng("third", str(n))) for n in range(options.splits)]
        )
        seed = int(cohort.rng("inner folds").integers(2**32))
        learners = evaluation.learners(self.features.kernels, outcomes, options.mix, seed)
        everyone = np.ones(len(rated.samples), dtype=bool)
        self.final = {
            name: recipe.fit(kernels, outcomes.values, everyone)
            for name, (recipe, kernels) in learners.items()
        }
        if options.voxelwise and self.first_run.record.input == "voxels":
            with output.or_note("No voxelwise signature was trained"):
                learners["voxelwise"] = self._voxelwise(everyone)
        self.validated = {
            name: Validated(learner, outcomes, self.folds, self.thirds, output.workers)
            for name, learner in learners.items()
        }
        self.table = evaluation.corrected(self._accuracy_rows() + self._difference_rows())
        self._signatures: dict[tuple[str, int | None], Signature] = {}

    def _voxelwise(self, everyone: NDArray) -> Learner:
        features, mask = sampling.voxel_features(self.rated.people, self.rated.samples)
        learner = Learner(Plain((1,)), gram(features)[None])
        weights = np.zeros(mask.shape, np.float32)
        fit = learner.recipe.fit(learner.kernels, self.outcomes.values, everyone)
        weights[np.asarray(mask.dataobj) > 0] = fit.weights(0, features)
        self.output.image(
            "voxelwise_weights",
            nib.Nifti1Image(weights, mask.affine),
            "Weights of the voxelwise signature, trained on all participants. Give it to "
            "--signature to apply it in another study.",
        )
        return learner

    def _accuracy_rows(self) -> list[dict[str, Any]]:
        cohort = self.output.cohort
        shuffled = self.outcomes.shuffled(self.output.options.permutations, cohort.rng("shuffles"))
        return [
            row
            for name, one in self.validated.items()
            for row in one.rows(name, shuffled, cohort.rng("held out", name))
        ]

    def _difference_rows(self) -> list[dict[str, Any]]:
        lead, rows = self.output.options.features, []
        ours, n = self.validated[lead], len(self.outcomes.participant_units)
        for name, other in self.validated.items():
            if name != lead:
                rows += evaluation.difference_rows(
                    f"{lead} vs {name}", ours.split_scores, other.split_scores, n
                )
        for name, scores in self.rated.applied.items():
            known = np.isfinite(scores)
            if known.any() and (own := self.outcomes[known]).n_units >= evaluation.MIN_UNITS:
                first, second = (
                    evaluation.split_scores(one[..., known], own, self.thirds[:, known])
                    for one in (ours.split_predicted, scores)
                )
                rows += evaluation.difference_rows(
                    f"{lead} vs {name}",
                    first,
                    second,
                    len(own.participant_units),
                    ("r", "within_r"),
                )
        return rows

    def report(self) -> None:
        output, tuned = self.output, self.final["combined"]
        output.results(self.table)
        output.table(
            "splits",
            pd.concat(
                pd.DataFrame(one.split_scores, columns=["r", "r2", "within_r"]).assign(
                    features=name, split=range(1, len(self.thirds) + 1)
                )[["features", "split", "r", "r2", "within_r"]]
                for name, one in self.validated.items()
            ),
        )
        output.facts["training"] = {
            "parcels": len(self.rated.labels),
            "folds": int(self.folds.max()) + 1,
            "mix": float(tuned.mix),
            "cost": float(tuned.cost),
            "feature_sets": list(self.validated),
        }

    def signature(self, name: str, fold: int | None = None) -> Signature:
        """A feature set's model of all participants, or of all but one fold."""
        if (name, fold) not in self._signatures:
            fit: Fit = self.final[name] if fold is None else self.validated[name].fold_fits[fold]
            train = (self.folds[0] != fold)[:, None]
            blocks = self.features.activation, self.features.connectivity
            means = Blocks(*(block.mean(axis=0, where=train, dtype=float) for block in blocks))
            self._signatures[name, fold] = Signature.of(
                fit, self.features, means, self.rated.labels
            )
        return self._signatures[name, fold]

    def sources(self, units: pd.Series) -> dict[str, Source]:
        """For each feature set, the model that has seen neither a participant nor their family."""
        by_subject = dict(zip(self.outcomes.participants, self.folds[0], strict=True))
        by_unit = dict(zip(self.outcomes.units, self.folds[0], strict=True))

        def unseen(name: str, subject: str) -> Signature:
            return self.signature(name, by_subject.get(subject, by_unit.get(units[subject])))

        return {name: partial(unseen, name) for name in self.final}

    def save(self, digests: Mapping[str, Sequence[str]]) -> None:
        """`digests` has those of all of each participant's runs, in any task."""
        cohort, options, record = self.output.cohort, self.output.options, self.first_run.record
        signature, fit = self.signature(options.features), self.final[options.features]
        rows = self.table[self.table["term"] == options.features].set_index("measure")
        subjects = np.unique(self.outcomes.participants)
        details = saved.Details.model_validate(
            {
                "rating": options.rating,
                "features": options.features,
                "intercept": signature.intercept,
                "input": record.input,
                "atlas": record.details["atlas"],
                "mix": None if np.isnan(fit.mix) else float(fit.mix),
                "cost": float(fit.cost),
                "samples": len(self.rated.samples),
                "accuracy": {**rows["estimate"], "p": rows.at["cv_r", "p"]},
                "training_runs": sorted(one for subject in subjects for one in digests[subject]),
            }
        )
        description = model_description(cohort, self.output.facts, rows)
        run = self.first_run
        saved.save(cohort, signature, details, run.parcels, run.atlas(), len(subjects), description)
