"""The autonomic chapter of the group report."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from affectdyn.analyses.autonomic import files, group_figures
from affectdyn.analyses.autonomic import group_tables as tables
from affectdyn.analyses.autonomic.methods import (
    NULL_SENTENCE,
    add_group_methods,
    fixed,
    run_methods,
)
from affectdyn.analyses.autonomic.options import MEASURES, OTHER, WORDS, AutonomicOptions
from affectdyn.analyses.base import comparison_report, comparisons
from affectdyn.extraction.strategies import Strategy
from affectdyn.inputs.images import read_volume
from affectdyn.inputs.text import read_json
from affectdyn.outputs.tables import load_table
from affectdyn.reports.brain import brain_maps
from affectdyn.reports.parts import Table, p_phrase, p_text
from affectdyn.settings import Settings
from affectdyn.stats.pvalues import ALPHA

_PREDICTION = {
    "within_r_above_null": "Own model, above the null",
    "within_r": "Own model",
    "within_null_r": "Its shift null",
    "motion_r_above_null": "Motion and global signal, above the null",
    "motion_r": "Motion and global signal",
    "cross_r_above_null": "The other measure's model, above the null",
    "cross_r": "The other measure's model",
    "within_minus_cross": "Own − other measure's model, each above its null",
    "between_r": "Other participants' mean map",
    "between_cross_r": "Other participants' map of the other measure",
    "published_r": "Published map",
    "model_r": "Saved model",
    "best_lag": "Best lag (s)",
}
_PHYSIOLOGY = {
    "level": "Mean (bpm, or as recorded)",
    "measures_r": "Correlation of the two measures",
    "phase_change": "Change (bpm, or as recorded)",
    "phase_change_sd": "Change after detrending (SD)",
}
_COMPARED = {
    "heart_rate_r_above_null": "heart rate's r above the null",
    "skin_conductance_r_above_null": "skin conductance's r above the null",
    "mean_heart_rate": "mean heart rate (bpm)",
}


class GroupChapter:
    def __init__(self, folder: Path, settings: Settings, strategy: Strategy) -> None:
        self._folder, self._settings = folder, settings
        about = read_json(folder / files.NOTES)
        self.chapter = run_methods(
            settings, strategy, about["kinds"], about["atlas"], about["input"] == "parcels"
        )
        self.chapter.omissions += about["notes"]
        self._results = load_table(folder / "results.tsv")
        if self._results.empty:
            return
        add_group_methods(self.chapter, settings, about["features"] == "voxels")
        self._prediction()
        self._physiology()
        if about["features"] == "voxels":
            self._voxel_maps()
        else:
            self._parcel_maps()
        self._similarity()
        self._comparisons()

    def _table(self, name: str) -> pd.DataFrame | None:
        text = ("phase", "mask", "parcel", "network", "column", "level")
        return load_table(path, text=text) if (path := self._folder / name).is_file() else None

    def _rows(self, *measures: str) -> pd.DataFrame:
        return pd.concat([self._results[self._results["measure"] == one] for one in measures])

    def _row(self, measure: str, term: str) -> pd.Series | None:
        rows = self._rows(measure)
        return next((row for _, row in rows[rows["term"] == term].iterrows()), None)

    def _prediction(self) -> None:
        chapter, nulls, later = self.chapter, {}, []
        for name in MEASURES:
            row, raw = self._row("within_r_above_null", name), self._row("within_r", name)
            if row is None or raw is None:
                continue
            nulls[name] = raw["estimate"] - row["estimate"]
            verdict = _verdict(row, "predicted", "did not clearly predict", "was fitted to")
            sentence = (
                f"Within participants, the brain {verdict} {WORDS[name]}: r above the null was "
                f"{_evidence(row)}, from r = {fixed(raw['estimate'])} against {fixed(nulls[name])}."
            )
            if (motion := self._row("motion_r_above_null", name)) is not None:
                sentence += (
                    f" Motion and the global signal alone gave {fixed(motion['estimate'])} above "
                    "their null."
                )
            chapter.findings.append(sentence)
            if (row := self._row("between_r", name)) is not None:
                verdict = _verdict(row, "predicted", "did not clearly predict", "was applied to")
                later.append(
                    f"The mean map of other participants {verdict} {WORDS[name]}: r = "
                    f"{_evidence(row)}."
                )
            if (row := self._row("within_minus_cross", name)) is not None:
                verdict = _verdict(
                    row, "did better than", "did not clearly beat", "was compared with"
                )
                later.append(
                    f"For {WORDS[name]}, its own model {verdict} that of {WORDS[OTHER[name]]}: the "
                    f"difference in r above the null was {_evidence(row)}."
                )
        chapter.findings += [NULL_SENTENCE, *later]
        own_maps = (
            {"published_r": "Your map"} if self._settings.options(AutonomicOptions).maps else {}
        )
        chapter.blocks += [
            group_figures.accuracy_figure(self._table("accuracy.tsv")),
            tables.prediction_table(self._rows(*_PREDICTION), _PREDICTION | own_maps),
            group_figures.course_figure(
                self._table("time_courses.tsv"), self._table("lags.tsv"), nulls
            ),
        ]

    def _physiology(self) -> None:
        blocks = self.chapter.blocks
        if (cells := self._table("phase_accuracy.tsv")) is not None:
            blocks.append(group_figures.phase_figure(cells))
        if len(self._rows("phase_by_type")):
            caption = (
                "Analysis of variance within participants, on r above the null. The type is which "
                "model predicts which measure. This follows the paper's test, and rejects more "
                "than 5% of the time without any signal, because the null's bias differs between "
                "cells."
            )
            blocks.append(
                self._results_table(
                    "Phase by type of prediction", caption, {"phase_by_type": "F test"}
                )
            )
        caption = "Means over participants, with two-sided sign-flip tests."
        blocks.append(self._results_table("The physiology", caption, _PHYSIOLOGY, folded=True))

    def _voxel_maps(self) -> None:
        def images(statistic: str) -> dict[str, nib.Nifti1Image]:
            paths = {
                title: self._folder / files.map_file(name, statistic)
                for name, title in files.MAP_TITLES.items()
            }
            return {title: read_volume(path) for title, path in paths.items() if path.is_file()}

        caption = (
            "Means over participants, not thresholded. Weight maps were scaled to a root mean "
            "square "
            "of 1; similarity is Fisher's z. A weight is not an activation."
        )
        caption += (
            " Similarity that is even over the brain comes from fitting two related measures to "
            "one "
            "run; look for where it stands out."
        ) * (self._folder / files.map_file(files.SIMILARITY, "mean")).is_file()
        self.chapter.blocks.append(brain_maps(images("mean"), "Mean maps", caption, units="Mean"))
        if not (t := images("t")):
            return
        corrected = {
            title: nib.Nifti1Image(
                t[title].get_fdata() * (logp.get_fdata() >= -np.log10(ALPHA) - 1e-6), logp.affine
            )
            for title, logp in images("logp").items()
        }
        caption = "Voxels with a family-wise p of 0.05 or less, by TFCE within each map."
        self.chapter.blocks.append(brain_maps(corrected, "Corrected maps", caption, units="t"))
        self._count_sentence("voxels")
        peaks = self._table("peaks.tsv")
        assert peaks is not None
        self.chapter.blocks += tables.peak_tables(peaks)

    def _parcel_maps(self) -> None:
        self._count_sentence("parcels")
        table = self._table("parcels.tsv")
        assert table is not None
        size = table["t"].abs().fillna(table["mean"].abs())
        top = (
            table.loc[size.sort_values(ascending=False).index]
            .groupby("map")
            .head(8)
            .sort_values("map", kind="stable")
        )
        shown = top.assign(
            map=top["map"].map(files.MAP_TITLES), p_corrected=top["p_corrected"].map(p_text)
        )
        headers = ["Map", "Parcel", "Network", "Mean weight", "t", "Corrected p"]
        caption = "The strongest eight of each map; parcels.tsv has them all."
        self.chapter.blocks.append(
            Table("Parcel weights", caption, shown.set_axis(headers, axis=1))
        )

    def _count_sentence(self, features: str) -> None:
        rows = self._rows("significant_features")
        counts = [
            f"{row.estimate:,.0f} for {files.MAP_TITLES[row.term].lower()}"
            for row in rows.itertuples()
            if row.term in files.MAP_TITLES
        ]
        if counts:
            self.chapter.findings.append(
                f"The {features} that survived correction numbered {', '.join(counts)}."
            )

    def _similarity(self) -> None:
        chapter = self.chapter
        if (row := self._row("pattern_r", "whole_brain")) is not None:
            sentence = f"The two measures' maps correlated by r = {_evidence(row)}."
            if (measures := self._row("measures_r", "mean")) is not None:
                sentence += (
                    f" The measures themselves correlated by {fixed(measures['estimate'])}, and "
                    "that "
                    "alone makes their maps alike."
                )
            chapter.findings.append(sentence)
            caption = "Each participant's two weight maps, with two-sided tests."
            chapter.blocks.append(
                self._results_table("Pattern correlation", caption, {"pattern_r": "r"})
            )
        if len(networks := self._rows("network_r")):
            chapter.blocks.append(group_figures.network_figure(networks))

    def _comparisons(self) -> None:
        chapter, table = self.chapter, self._table("comparisons.tsv")
        values, people = self._table("compared_values.tsv"), self._table("participants.tsv")
        if table is None or values is None or people is None:
            return
        chapter.omissions += comparison_report.comparison_notes(table)
        tested = table.dropna(subset="p")
        chapter.findings += [
            comparison_report.comparison_sentence(row, _COMPARED[row["measure"]])
            for _, row in tested[tested["term"] == tested["column"]].iterrows()
        ]
        names = {
            key: name.capitalize().replace("'s ", ":\n")
            for key, name in _COMPARED.items()
            if key in people
        }
        for column in values["column"].unique()[:12]:
            chapter.blocks.append(
                comparison_report.comparison_figure(
                    people.set_index("participant_id"), values, column, names
                )
            )
        if len(tested):
            chapter.blocks.append(comparison_report.comparison_table(table))
            covariates = dict.fromkeys(
                name for names in tested["adjusted_for"].dropna() for name in names.split(", ")
            )
            chapter.methods += (
                f" {comparisons.comparison_methods(self._settings.group, list(covariates))}"
            )
            chapter.references.append(comparisons.FREEDMAN_LANE)

    def _results_table(
        self, title: str, caption: str, names: dict[str, str], *, folded: bool = False
    ) -> Table:
        return Table(title, caption, tables.results_frame(self._rows(*names), names), folded)


def _verdict(row: pd.Series, yes: str, no: str, untested: str) -> str:
    return untested if pd.isna(row["p_corrected"]) else yes if row["p_corrected"] <= ALPHA else no


def _evidence(row: pd.Series) -> str:
    parts = [f"95% CI {fixed(row['ci_low'])} to {fixed(row['ci_high'])}"] * pd.notna(row["ci_low"])
    parts += [p_phrase(row["p_corrected"], "corrected p") if pd.notna(row["p"]) else "not tested"]
    return f"{fixed(row['estimate'])} ({'; '.join(parts)}; n = {row['n']})"
