"""The emotion chapter of the group report."""

from pathlib import Path

import pandas as pd

from affectdyn.analyses.base import comparison_report
from affectdyn.analyses.base.comparisons import FREEDMAN_LANE, comparison_methods
from affectdyn.analyses.emotion import figures, methods
from affectdyn.analyses.emotion.chain import MATRIX_FILE
from affectdyn.analyses.emotion.group import NOTES_FILE
from affectdyn.analyses.emotion.options import EmotionOptions
from affectdyn.analyses.emotion.participant_report import denoising_sentences, denoising_tables
from affectdyn.analyses.emotion.validation import CROSS_VALIDATED
from affectdyn.extraction.strategies import Strategy
from affectdyn.inputs.text import read_json
from affectdyn.outputs.tables import load_table
from affectdyn.reports.parts import Chapter, Table, number, p_phrase, p_text, plural, with_interval
from affectdyn.settings import Settings
from affectdyn.stats.pvalues import ALPHA

_VALIDATION = {
    "held_out_log_likelihood": "Log-likelihood per participant",
    "bic": "BIC per participant",
    "delta_log_likelihood_phase": "ΔL over shared-phase surrogates",
    "delta_bic_phase": "ΔBIC over shared-phase surrogates",
    "delta_log_likelihood_wavelet": "ΔL over wavelet surrogates †",
    "delta_bic_wavelet": "ΔBIC over wavelet surrogates †",
    "transient_r": "Spearman's r, predicted against observed",
    "transient_r_above_phase": "r above shared-phase surrogates",
    "transient_r_above_wavelet": "r above wavelet surrogates †",
    "transient_paired_t": "Fisher z above wavelet surrogates, paired t †",
}
_ICC = {
    "inertia": "Inertia, between participants",
    "resetting": "Resetting, between participants",
    "individual_matrix": "One participant's matrix, over its cells †",
    "group_matrix": "The group's matrix, over its cells †",
}


def _results_table(
    rows: pd.DataFrame, names: pd.Series, title: str, caption: str, *, folded: bool = False
) -> Table:
    shown = pd.DataFrame(
        {"": names, "Estimate": [with_interval(row) for _, row in rows.iterrows()]}
    )
    if rows["p"].notna().any():
        shown["p"] = rows["p"].map(p_text).where(rows["p"].notna(), "")
        shown["Corrected p"] = rows["p_corrected"].map(p_text).where(rows["p"].notna(), "")
    return Table(title, caption, shown.assign(n=rows["n"]), folded)


class GroupChapter:
    def __init__(self, folder: Path, settings: Settings, strategy: Strategy) -> None:
        self._folder, self._settings = folder, settings
        self._options = settings.options(EmotionOptions)
        self._results = load_table(folder / "results.tsv")
        self._people = load_table(folder / "participants.tsv").set_index("participant_id")
        self.chapter: Chapter = methods.decoding_methods(settings, strategy)
        self.chapter.omissions += read_json(folder / NOTES_FILE)["notes"]
        self._overview()
        if "fold" in self._people:
            folds = self._people["fold"].nunique()
            self.chapter.methods += (
                f" {methods.validation_methods(self._options, folds, bool(settings.group.family))}"
            )
            self.chapter.references.append(methods.SHROUT)
        if (folder / "comparisons.tsv").is_file():
            self._comparisons()
        for term in self._rows("held_out_log_likelihood")["term"]:
            self._validation(term)
        self._hubs()
        self._reliability()
        denoising = load_table(folder / "denoising.tsv")
        self.chapter.findings += denoising_sentences(denoising)
        self.chapter.blocks += denoising_tables(denoising)

    def _rows(self, measure: str) -> pd.DataFrame:
        return self._results[self._results["measure"] == measure]

    def _row(self, measure: str, term: str) -> pd.Series | None:
        rows = self._rows(measure)
        return next((row for _, row in rows[rows["term"] == term].iterrows()), None)

    def _overview(self) -> None:
        inertia, resetting = (self._rows(measure).iloc[0] for measure in ("inertia", "resetting"))
        self.chapter.findings.append(
            f"In {plural(len(self._people), 'participant')}, inertia, the mean chance that a "
            "state lasts "
            f"another volume, was {with_interval(inertia)}. Resetting, the share of steps into "
            f"{self._options.baseline} that came from another state, was "
            f"{with_interval(resetting)}."
        )
        matrix = load_table(self._folder / MATRIX_FILE)[self._options.states].to_numpy(float)
        self.chapter.blocks += [
            figures.transitions_figure(
                matrix, self._options, "The mean of participants' matrices."
            ),
            figures.states_figure(
                load_table(self._folder / "participant_states.tsv"), self._options
            ),
        ]

    def _comparisons(self) -> None:
        chapter, table = self.chapter, load_table(self._folder / "comparisons.tsv", text=["column"])
        chapter.omissions += comparison_report.comparison_notes(table)
        strategies = load_table(self._folder / "comparisons_by_denoising.tsv", text=["column"])
        others = strategies[strategies["strategy"] != strategies["strategy"].iloc[0]].dropna(
            subset="holds"
        )
        tested = table.dropna(subset="p")
        for _, row in tested[tested["term"] == tested["column"]].iterrows():
            own = others[(others["measure"] == row["measure"]) & (others["term"] == row["term"])]
            differing = ", ".join(own.loc[~own["holds"].astype(bool), "strategy"])
            check = (
                f" The verdict changes under {differing} denoising."
                if differing
                else f" The same holds under {', '.join(own['strategy'])} denoising."
                * bool(len(own))
            )
            chapter.findings.append(
                comparison_report.comparison_sentence(row, row["measure"]) + check
            )
        values = load_table(self._folder / "compared_values.tsv", text=["column", "level"])
        for column in values["column"].unique()[:12]:
            names = {"inertia": "Inertia", "resetting": "Resetting"}
            chapter.blocks.append(
                comparison_report.comparison_figure(self._people, values, column, names)
            )
        if len(tested):
            chapter.blocks += [
                comparison_report.comparison_table(table),
                _strategies_table(strategies),
            ]
            covariates = dict.fromkeys(
                name for names in tested["adjusted_for"].dropna() for name in names.split(", ")
            )
            chapter.methods += (
                f" {comparison_methods(self._settings.group, list(covariates))} As in the paper, "
                "they "
                "were also tested by ranks, and by logistic models that control for the "
                "frequency of "
                f"{self._options.baseline} and the variance of its score."
            )
            chapter.references.append(FREEDMAN_LANE)
        chapter.blocks.append(
            _paper_table(load_table(self._folder / "comparisons_as_in_paper.tsv"))
        )

    def _validation(self, term: str) -> None:
        chapter = self.chapter
        name = "The group chain" if term == CROSS_VALIDATED else f"The saved chain {term}"
        rows = self._results[
            self._results["measure"].isin(_VALIDATION) & (self._results["term"] == term)
        ]
        rows = rows.sort_values(
            "measure", key=lambda measures: measures.map(list(_VALIDATION).index)
        )
        gain = self._row("delta_log_likelihood_phase", term)
        if gain is not None and pd.notna(gain["p"]):
            found = gain["p_corrected"] <= ALPHA and gain["estimate"] > 0
            verdict = "better than" if found else "not clearly better than"
            chapter.findings.append(
                f"{name} predicted held-out participants {verdict} chains fitted to noise with "
                "the same "
                f"auto- and cross-correlations: ΔL = {with_interval(gain)} per participant, "
                f"{p_phrase(gain['p_corrected'], 'corrected p')}."
            )
        else:
            chapter.findings.append(
                f"{name} gave a log-likelihood of {with_interval(rows.iloc[0])} per participant."
            )
        if term != CROSS_VALIDATED:
            chapter.methods += (
                f" A chain saved from another run ({term}) was scored on this cohort without "
                "refitting."
            )
        if gain is not None:
            gains = load_table(self._folder / "null_chains.tsv")
            chapter.blocks.append(figures.nulls_figure(gains[gains["chain"] == term], name))
        transients = load_table(self._folder / "transients.tsv")
        caption = (
            "† The paper's test. Overlap between the maps is enough to pass it, and it rejects "
            "more "
            "than 5% of the time even without that, so rely on the shared-phase rows."
        )
        chapter.blocks += [
            figures.transients_figure(transients[transients["chain"] == term], self._options, name),
            _results_table(
                rows,
                rows["measure"].map(_VALIDATION),
                f"{name}: prediction of held-out participants",
                caption * (gain is not None),
            ),
        ]

    def _hubs(self) -> None:
        chapter, baseline = self.chapter, self._options.baseline
        if (own := self._row("hubness_above_null", baseline)) is not None and pd.notna(own["p"]):
            verdict = (
                "was more of a hub"
                if own["p_corrected"] <= ALPHA
                else "was not clearly more of a hub"
            )
            chapter.findings.append(
                f"The {baseline} state {verdict} than the scores' correlations alone would make "
                "it: its "
                f"lead in hubness exceeded the surrogates' by {with_interval(own)}, "
                f"{p_phrase(own['p_corrected'], 'corrected p')}."
            )
            rows = self._rows("hubness_above_null")
            caption = (
                "Each state's hubness minus the mean of the others', less the same in "
                "shared-phase surrogates. One-sided."
            )
            chapter.blocks.append(
                _results_table(rows, rows["term"], "Hubs beyond the geometry of the maps", caption)
            )
        if (overall := self._row("hubness_friedman", "all")) is not None:
            rows = self._rows("hubness_pair")
            title = (
                f"The paper's test of hubness: Friedman's χ² = {number(overall['statistic'])}, "
                f"{p_phrase(overall['p'])}"
            )
            caption = (
                "Differences in hubness, with Tukey–Kramer tests on mean ranks. The geometry of "
                "the maps alone can cause them."
            )
            chapter.blocks.append(_results_table(rows, rows["term"], title, caption, folded=True))

    def _reliability(self) -> None:
        rows = self._rows("icc").sort_values("term", key=lambda terms: terms.map(list(_ICC).index))
        inertia, resetting = self._row("icc", "inertia"), self._row("icc", "resetting")
        if inertia is not None and resetting is not None:
            self.chapter.findings.append(
                "Differences between people repeated across halves of the data with an ICC of "
                f"{with_interval(inertia)} for inertia and {with_interval(resetting)} for "
                "resetting."
            )
            self.chapter.blocks.append(
                figures.reliability_figure(load_table(self._folder / "reliability_curve.tsv"))
            )
        caption = (
            "ICC(2,1) between earlier and later runs, or the halves of a single run. † The paper's "
            "coefficients, which are high whenever staying is likelier than leaving."
        )
        self.chapter.blocks.append(
            _results_table(rows, rows["term"].map(_ICC), "Reliability", caption)
        )


def _strategies_table(strategies: pd.DataFrame) -> Table:
    tested = strategies.dropna(subset="p").sort_values(["term", "measure"], kind="stable")
    shown = pd.DataFrame(
        {
            "Measure": tested["measure"],
            "Term": tested["term"],
            "Strategy": tested["strategy"],
            "Estimate": [with_interval(row) for _, row in tested.iterrows()],
            "Corrected p": tested["p_corrected"].map(p_text),
            "n": tested["n"],
            "Same verdict": tested["holds"],
        }
    )
    return Table(
        "The adjusted tests under each denoising strategy",
        "The verdict is at a corrected p of 0.05.",
        shown,
        folded=True,
    )


def _paper_table(tests: pd.DataFrame) -> Table:
    shown = pd.DataFrame(
        {
            "Measure": tests["measure"].str.partition("_")[0],
            "Column": tests["term"],
            "Test": tests["test"],
            "Statistic": tests["statistic"],
            "p": tests["p"].map(p_text),
            "Corrected p": tests["p_corrected"].map(p_text),
            "n": tests["n"],
            "Note": tests["note"].fillna(""),
        }
    )
    caption = (
        "These adjust for neither motion nor other covariates, so they reject more than 5% of the "
        "time when the groups differ only in motion. The logistic models control for the baseline "
        "state's frequency and the variance of its score."
    )
    return Table("The paper's own tests of the compared columns", caption, shown, folded=True)
