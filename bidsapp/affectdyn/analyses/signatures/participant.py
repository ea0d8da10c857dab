"""One run: its scores under each signature, and what the group level needs to train and track."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.base.jobs import RunJob, RunSteps
from affectdyn.analyses.signatures import continuous, derivatives, trials
from affectdyn.analyses.signatures.columns import TABLES
from affectdyn.analyses.signatures.contrast_maps import score_contrasts
from affectdyn.analyses.signatures.facts import RunDetails
from affectdyn.analyses.signatures.maps import chosen_maps
from affectdyn.analyses.signatures.options import BAND, FWHM, MAX_PARCELS, SignatureOptions
from affectdyn.analyses.signatures.patterns import METRICS, sweep
from affectdyn.analyses.signatures.saved import SavedSignature
from affectdyn.analyses.signatures.signature import Scorer
from affectdyn.errors import InputError, LeftOut
from affectdyn.extraction.probes import GivenParcels, RegionMeans, SmoothedSeries
from affectdyn.inputs.events import read_events
from affectdyn.models.connectivity import window_means
from affectdyn.resources.atlases import Atlas
from affectdyn.spaces import Image

MAX_CONDITIONS = 100
MAX_IMAGED_RATINGS = 200


def analyse_run(job: RunJob) -> RunSteps:
    return score_contrasts(job) if job.run.contrasts else RunLevel(job).steps()


class RunLevel:
    """Gathers a run's columns as each kind of signature adds its own."""

    def __init__(self, job: RunJob) -> None:
        self.job, self.scan, self.strategy = job, job.scan, job.strategy
        self.options = job.settings.options(SignatureOptions)
        self.models = [SavedSignature.load(model) for model in job.models]
        self.maps = chosen_maps(job.settings) if job.run.has_places else []
        self.rating, self.notes = continuous.read_rating(self.scan, self.options)
        self.trials, nuisance = self._read_events()
        self.denoiser = self.scan.denoiser(self.strategy, BAND, nuisance)
        self.conditions = self._conditions()
        self.estimator = None
        if self.trials is not None:
            self.estimator = trials.response_estimator(self.trials, self.scan, self.denoiser.basis)
        self.by_volume: dict[str, NDArray] = {}
        self.by_condition: dict[str, NDArray] = {}
        self.described: dict[str, str] = {}
        self.details = RunDetails(maps=[one.name for one in self.maps])

    def steps(self) -> RunSteps:
        job, rated = self.job, self._rated_means()
        images = [one.load(job.settings.resources) for one in self.maps]
        voxels = None
        if images or len(rated):
            weights = [self.scan.brain.sample_weights(image) for image in images]
            voxels = SmoothedSeries(
                self.scan, FWHM, None if len(rated) else np.any(weights, axis=0)
            )
            columns = np.array([voxels.pick(one) for one in weights], np.float32)
            del weights
        parcels = self._parcel_probe() if job.settings.atlas or self.options.trains else None
        yield [probe for probe in (voxels, parcels and parcels[1]) if probe]

        if voxels:
            self._score_voxels(
                voxels, images, columns.reshape(len(images), voxels.values.shape[1]).T, rated
            )
        if parcels:
            self._score_parcels(*parcels)
        coverage = self.details.coverage
        if not parcels and not any(map(self._covered, coverage.values())):
            raise LeftOut(
                f"It covers at most {max(coverage.values(), default=0):.0%} of any map, and "
                f"--min-coverage is {job.settings.min_coverage:.0%}."
            )
        self._write()
        self.details.notes = self.notes
        return self.details.model_dump()

    def _has_rated_trials(self) -> bool:
        return self.trials is not None and bool(self.trials["selected"].any())

    def _covered(self, coverage: float) -> bool:
        return coverage >= self.job.settings.min_coverage and coverage > 0

    def _read_events(self) -> tuple[pd.DataFrame | None, NDArray | None]:
        if self.job.run.events is None:
            return None, None
        try:
            events, times = read_events(self.job.run.events), self.scan.times
            table = trials.read_trials(events, self.options, times, self.scan.repetition_time)
        except InputError as error:
            if self.options.reads_events:
                raise
            self.notes.append(f"There are no scores by condition. {error}")
            return None, None
        if not (self.options.rating or self.options.continuous or self.models):
            table["stimulus"] = None  # No test needs the names, and a file's may identify someone.
        self.notes += trials.passed_over(events, self.options)
        used = table["condition"].notna() | table["rating"].notna()
        outside = int((used & (table["volumes"] == 0)).sum())
        if outside:
            self.notes.append(
                f"{outside} of {used.sum()} events lie outside the run once shifted by "
                f"{self.options.shift:g} s, and are not used. Onsets must be in seconds from the "
                "start of the run."
            )
        if self.job.run.denoised and not self.job.run.upstream_filter and table["selected"].any():
            self.notes.append(
                "The data came denoised, and no sidecar names a filter, so the single-trial "
                "estimates assume that there was none. If there was, give it as SoftwareFilters."
            )
        nuisance = trials.nuisance_regressors(events, self.options, times)
        return table, None if nuisance is None else self.scan.filtered_as_data(nuisance)

    def _conditions(self) -> dict[str, NDArray]:
        """For each condition that has any, a mask of its volumes among the kept ones."""
        if self.trials is None:
            return {}
        count = self.trials["condition"].nunique()
        if count > MAX_CONDITIONS:
            self.notes.append(
                f"There are no scores by condition, as the events have {count} conditions and the "
                f"limit is {MAX_CONDITIONS}. Name another column in [signatures] condition."
            )
            return {}
        masks = {
            str(name): trials.spanned(rows, self.scan.n_volumes)[self.scan.kept]
            for name, rows in self.trials.groupby("condition")
        }
        return {name: mask for name, mask in masks.items() if mask.any()}

    def _rated_means(self) -> NDArray:
        """Masks (ratings, kept volumes) of each rating that the run has, in rising order."""
        none = np.empty((0, self.scan.kept.sum()), dtype=bool)
        if self.trials is None or not (self.options.voxelwise and self.job.run.has_places):
            return none
        ratings = derivatives.rating_of_volume(self.trials, self.scan.kept)[self.scan.kept]
        levels = np.unique(ratings[~np.isnan(ratings)])
        return ratings == levels[:, None] if len(levels) <= MAX_IMAGED_RATINGS else none

    def _parcel_probe(self) -> tuple[Atlas, RegionMeans | GivenParcels]:
        probe: RegionMeans | GivenParcels
        own = self.models[0].own_atlas(self.job.settings.resources) if self.models else None
        if own and own.image and self.job.run.has_places:
            atlas, probe = own, RegionMeans(self.scan, own.image, own.table["index"].to_numpy())
        else:
            atlas, probe = self.job.parcels()
        require_usable(atlas, self.models, self.scan.space.kind, self.options)
        return atlas, probe

    def _score_voxels(
        self, voxels: SmoothedSeries, images: list[Image], weights: NDArray, rated: NDArray
    ) -> None:
        scan, n_kept = self.scan, len(voxels.values)
        conditions = np.array(list(self.conditions.values())).reshape(-1, n_kept)
        found = sweep(
            voxels,
            self.denoiser,
            weights * voxels.pick(scan.covered)[:, None],
            *(masks / masks.sum(axis=1, keepdims=True) for masks in (conditions, rated)),
        )
        for column, (one, image) in enumerate(zip(self.maps, images, strict=True)):
            coverage = scan.brain.weight_coverage(image, scan.covered)
            self.details.coverage[one.name] = coverage
            for metric, meaning in METRICS.items():
                values = found.scores[metric][:, column] * (
                    1 if self._covered(coverage) else np.nan
                )
                name = f"{one.name}_{metric}"
                self._add(name, meaning, scan.expand(values[:n_kept]), values[n_kept:])
            dots = self.by_volume[f"{one.name}_dot"][:, None]
            means = window_means(dots, scan.repetition_time, self.options.window)[:, 0]
            self._add(f"{one.name}_window", "Mean dot product in the tapered window", means)
        if len(rated):
            stack = np.stack([voxels.place(image) for image in found.images], axis=-1)
            ratings = derivatives.rating_of_volume(self.trials, scan.kept)
            self.job.out.image(
                self.job.path(derivatives.RATED_MEANS),
                scan.brain.image(stack),
                "The mean smoothed, denoised volume at each rating, over the run's root mean "
                "square.",
                Ratings=np.unique(ratings[~np.isnan(ratings)]),
            )
            self.details.rated_means = True

    def _score_parcels(self, atlas: Atlas, probe: RegionMeans | GivenParcels) -> None:
        scan, min_coverage = self.scan, self.job.settings.min_coverage
        raw = probe.series(min_coverage)
        kept = self.denoiser.clean(raw, standardise=True)
        series, present = scan.expand(kept), ~np.isnan(kept).any(axis=0)
        derivatives.write_parcels(self.job, atlas, series, probe.coverage())
        if self.estimator and self._has_rated_trials():
            table = pd.DataFrame((self.estimator.weights @ kept).round(6), columns=atlas.labels)
            self.job.out.table(self.job.path(derivatives.RESPONSES), table, *TABLES["responses"])
        details = self.details
        details.atlas, details.atlas_image = atlas.name, atlas.image is not None
        details.citations = list(atlas.citations)
        details.lacking = np.array(atlas.labels)[~present].tolist()
        details.digest = scan.digest(raw[:, present][-10:])
        details.models = [model.name for model in self.models]
        for model in self.models:
            signature = model.on_parcels(atlas.name, atlas.labels).signature
            scorer = Scorer([signature], atlas.labels, present, min_coverage)
            self.details.coverage[model.name] = float(scorer.coverage[0])
            meaning = "Dot product of the model's activation weights with the standardised parcels"
            self._add(f"{model.name}_dot", meaning, scorer.volumes(series)[:, 0])
            predicted = f"The model's predicted {model.details.rating}"
            windows = scorer.windows(series, scan.repetition_time, self.options.window)
            self._add(f"{model.name}_window", f"{predicted} in the tapered window", windows[:, 0])
            pooled = [
                scorer.pooled(kept[m], self.options.min_volumes)[0]
                for m in self.conditions.values()
            ]
            self._add(f"{model.name}_score", predicted, None, np.array(pooled))

    def _add(
        self,
        name: str,
        meaning: str,
        by_volume: NDArray | None,
        by_condition: NDArray | None = None,
    ) -> None:
        self.described[name] = f"{meaning}."
        if by_volume is not None:
            self.by_volume[name] = by_volume
        if by_condition is not None:
            self.by_condition[name] = by_condition

    def _write(self) -> None:
        job, options = self.job, self.options
        if self.by_volume:
            job.out.table(
                job.path(derivatives.SCORES),
                pd.DataFrame(self.by_volume),
                "Each signature's scores at each acquired volume. Censored volumes are n/a.",
                self.described,
                Denoising=self.strategy.name,
                Confounds=self.scan.confound_columns(self.strategy),
                SmoothingFWHM=FWHM,
                WindowLength=options.window,
                MapCoverage=self.details.coverage,
            )
        if self.by_condition and self.conditions:
            counts = [mask.sum() for mask in self.conditions.values()]
            job.out.table(
                job.path(derivatives.CONDITIONS),
                pd.DataFrame(
                    {"condition": list(self.conditions), "volumes": counts, **self.by_condition}
                ),
                "Each signature's score of each condition's volumes, shifted by "
                f"{options.shift:g} s.",
                {"condition": "The condition.", "volumes": "Its kept volumes.", **self.described},
            )
        if self.trials is not None:
            self._write_trials(self.trials)
        if self.rating is not None:
            path = job.path(continuous.FILE)
            job.out.table(path, self.rating, *TABLES["rating"], Column=options.continuous)
            if options.train_continuous and not self._has_rated_trials():
                tr = self.scan.repetition_time
                table = continuous.segments(self.rating, options.shift, tr, self.trials)
                job.out.table(job.path(continuous.SEGMENTS), table, *TABLES["segments"])

    def _write_trials(self, table: pd.DataFrame) -> None:
        """The trials, with each one's response in the scores of the maps and saved models."""
        method: dict[str, Any] = {}
        if self.estimator:
            responses = {
                name: self.estimator.weights @ scores[self.scan.kept]
                for name, scores in self.by_volume.items()
                if name.endswith("_dot")
            }
            table = table.assign(vif=self.estimator.vif, **responses)
            method = {"SeparateRegressions": self.estimator.separate}
        self.job.out.table(self.job.path(trials.FILE), table, *TABLES["trials"], **method)


def require_usable(
    atlas: Atlas, models: list[SavedSignature], kind: str, options: SignatureOptions
) -> None:
    """Refuse an atlas that a model was not trained on, or that is too large to train on."""
    for model in models:
        model.require_input(kind)
        model.on_parcels(atlas.name, atlas.labels)
    if options.trains and not 2 <= len(atlas.labels) <= MAX_PARCELS:
        raise InputError(
            f"The atlas {atlas.name} has {len(atlas.labels)} parcel(s), and a signature is trained "
            f"on 2 to {MAX_PARCELS}. Choose another with --atlas."
        )
