"""Write each run's denoised parcel means, and how much of each parcel the run covers."""

from collections.abc import Sequence

import pandas as pd

from affectdyn.analyses.base.checks import require_confounds
from affectdyn.analyses.base.interface import Analysis, RunSteps
from affectdyn.analyses.base.jobs import Cohort, RunJob
from affectdyn.errors import listing
from affectdyn.extraction.censoring import censoring_sentence
from affectdyn.extraction.denoising import Band
from affectdyn.inputs.runs import Run
from affectdyn.outputs.models import SavedModel
from affectdyn.reports.parts import Chapter
from affectdyn.resources import atlases
from affectdyn.settings import Options, Settings

BAND = Band(trend=2)


class ParcelOptions(Options):
    pass


class Parcels(Analysis):
    name = "parcels"
    title = "Parcel series"
    options = ParcelOptions
    uses = (*Analysis.uses, "atlas")

    def published_files(self, runs: Sequence[Run], settings: Settings) -> list[str]:
        spaces = {run.space for run in runs if run.bold}
        return [
            file
            for space in spaces
            for file in atlases.published_files(settings.atlas or atlases.DEFAULT, space)
        ]

    def check(self, runs: Sequence[Run], settings: Settings, models: Sequence[SavedModel]) -> None:
        for space in {run.space for run in runs if run.bold}:
            atlases.load_atlas(settings.atlas or atlases.DEFAULT, space, settings.resources)
        require_confounds(runs, self.strategy(settings), settings)

    def analyse_run(self, job: RunJob) -> RunSteps:
        scan, (atlas, probe) = job.scan, job.parcels()
        denoiser = scan.denoiser(self.strategy(job.settings), BAND)
        yield [probe]
        series = pd.DataFrame(
            scan.expand(denoiser.clean(probe.series(job.settings.min_coverage))),
            columns=atlas.labels,
        )
        job.out.table(
            job.path(f"atlas-{atlas.name}_stat-mean_timeseries.tsv"),
            series,
            "Denoised mean of each parcel, unsmoothed. A parcel with too little coverage is n/a.",
            {"*": ("The parcel's mean.", "arbitrary")},
        )
        job.out.table(
            job.path(f"atlas-{atlas.name}_coverage.tsv"),
            atlas.table[["index", "label"]].assign(coverage=probe.coverage()),
            "How much of each parcel the run covers.",
            {
                "index": "The parcel's value in the atlas's image.",
                "label": "The parcel's name.",
                "coverage": "Share of its voxels that are in the brain mask and hold a signal. "
                "For XCP-D's series, 1 if it has one and 0 if not.",
            },
        )
        lacking = list(series.columns[series.isna().all()])
        return {
            "atlas": atlas.name,
            "parcels": len(atlas.labels),
            "lacking": lacking,
            "citations": atlas.citations,
        }

    def participant_chapter(self, cohort: Cohort) -> Chapter:
        first, settings = cohort.records[0], cohort.settings
        about = f"the {first.details['parcels']} parcels of the {first.details['atlas']} atlas"
        if first.input == "parcels":
            methods = f"Time series of {about} were taken as XCP-D denoised them, and centred."
        else:
            methods = (
                f"Unsmoothed means of {about} were freed of a quadratic trend and "
                f"{self.strategy(settings).phrase} in one regression on the kept volumes."
            )
        return Chapter(
            omissions=[
                f"{record.source} covers too little of {len(lacking)} parcel(s), which are n/a: "
                f"{listing(lacking)}."
                for record in cohort.records
                if (lacking := record.details["lacking"])
            ],
            methods=f"{methods} {censoring_sentence(settings)}",
            references=first.details["citations"],
        )


ANALYSIS = Parcels()
