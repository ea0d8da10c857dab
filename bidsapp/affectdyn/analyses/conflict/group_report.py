"""The group's chapter, from the files in its folder."""

from pathlib import Path

import pandas as pd

from affectdyn.analyses.base import comparison_report, comparisons
from affectdyn.analyses.conflict import figures, methods, verdicts
from affectdyn.analyses.conflict.columns import SUMMARY_FILE
from affectdyn.analyses.conflict.contrasts import ADAPTATION, BY_NAME, NO_POST_ERROR
from affectdyn.analyses.conflict.diagram import network_figure
from affectdyn.analyses.conflict.map_report import add_maps
from affectdyn.analyses.conflict.options import ConflictOptions
from affectdyn.extraction.strategies import Strategy
from affectdyn.inputs.text import read_json
from affectdyn.models.trial_networks.declaration import from_dict
from affectdyn.outputs.tables import load_table
from affectdyn.reports.parts import Chapter, Table, p_phrase, p_text, plural, with_interval
from affectdyn.settings import Settings

_MOST_COLUMNS = 12


class GroupChapter:
    def __init__(self, folder: Path, settings: Settings, strategy: Strategy) -> None:
        self._folder, self._settings = folder, settings
        self._summary = read_json(folder / SUMMARY_FILE)
        people = self._table("participants")
        self._people = people[people["included"] == 1].set_index("participant_id")
        self._methods = [methods.trial_methods(settings.options(ConflictOptions))]
        self.chapter = Chapter(omissions=self._summary["notes"], references=[methods.PAPER])
        self.chapter.findings.append(
            f"Of {plural(len(people), 'participant')}, {len(self._people)} were accurate enough to "
            f"include, with {plural(int(self._people['trials'].sum()), 'trial')}."
        )
        for table, section in (
            ("contrasts", self._contrasts),
            ("comparisons", self._comparisons),
            ("models", self._models),
        ):
            if (folder / f"{table}.tsv").is_file():
                section()
        if (folder / "terms.tsv").is_file():
            add_maps(self.chapter, folder, self._summary["mapped"])
            self._methods.append(methods.glm_methods(settings, strategy, self._summary["mapped"]))
            self._methods += [methods.cluster_methods(settings)] * (
                folder / "clusters.tsv"
            ).is_file()
        self.chapter.methods = " ".join(self._methods)

    def _table(self, name: str, *text: str) -> pd.DataFrame:
        return load_table(self._folder / f"{name}.tsv", text=("model", "node", *text))

    def _contrasts(self) -> None:
        chapter, tests = self.chapter, self._table("contrasts").set_index("measure")
        for measure, name in (
            ("congruency_ms", "The congruency effect"),
            (ADAPTATION, "Its shrinkage after an incongruent trial (the sequence interaction)"),
        ):
            row = tests.loc[measure]
            test = "" if pd.isna(row["p"]) else f"{p_phrase(row['p_corrected'], 'corrected p')}, "
            if row["n"]:
                chapter.findings.append(
                    f"{name}, in ms, was {with_interval(row)}; {test}n = {row['n']:.0f}."
                )
        chapter.blocks.append(figures.contrast_figure(self._people, tests))
        for ending, title in (
            ("", "Contrasts"),
            (NO_POST_ERROR, "Contrasts without post-error trials"),
        ):
            rows = [
                (
                    c.title,
                    c.meaning,
                    with_interval(row),
                    row["statistic"],
                    p_text(row["p"]),
                    p_text(row["p_corrected"]),
                    row["n"],
                )
                for c in BY_NAME.values()
                if c.name in tests.index
                for row in [tests.loc[c.name + ending]]
            ]
            shown = pd.DataFrame(
                rows, columns=["Contrast", "Meaning", "Mean (ms)", "t", "p", "Corrected p", "n"]
            )
            caption = "Two-sided sign-flip tests, with Holm's correction over the table."
            chapter.blocks.append(Table(title, caption, shown, folded=bool(ending)))
        for note, rows in tests[tests.index.isin(BY_NAME)].groupby("note"):
            chapter.omissions.append(f"{', '.join(BY_NAME[m].title for m in rows.index)}. {note}")
        self._methods.append(methods.contrast_methods(self._settings))

    def _comparisons(self) -> None:
        chapter, table = self.chapter, self._table("comparisons", "column")
        chapter.omissions += comparison_report.comparison_notes(table)
        tested = table.dropna(subset="p")
        whole = tested[tested["term"] == tested["column"]]
        for _, row in whole.iterrows():
            if row["measure"] == "congruency_ms" or row["p_corrected"] <= verdicts.ALPHA:
                name = f"the contrast “{BY_NAME[row['measure']].title}”, in ms,"
                chapter.findings.append(comparison_report.comparison_sentence(row, name))
        values = self._table("compared_values", "column", "level")
        names = {"congruency_ms": "Congruency (ms)", ADAPTATION: "Sequence interaction (ms)"}
        for column in values["column"].unique()[:_MOST_COLUMNS]:
            chapter.blocks.append(
                comparison_report.comparison_figure(self._people, values, column, names)
            )
        if len(tested):
            chapter.blocks.append(comparison_report.comparison_table(table, folded=True))
            covariates = tested["adjusted_for"].dropna().str.split(", ").explode().unique()
            self._methods.append(
                comparisons.comparison_methods(self._settings.group, list(covariates))
            )
            chapter.references.append(comparisons.FREEDMAN_LANE)

    def _models(self) -> None:
        chapter, models = self.chapter, self._table("models").set_index("model")
        chapter.findings += verdicts.model_findings(models, self._summary)
        chapter.omissions += verdicts.model_omissions(models, self._summary)
        chapter.blocks += [figures.comparison_figure(models), *_model_tables(models)]
        self._networks(models)
        chapter.blocks.append(figures.restart_figure(self._table("restarts"), models))
        if len(nodes := self._table("nodes")):
            chapter.blocks.append(_node_table(nodes))
        if name := self._summary["decoded"]:
            paths = self._table(f"paths/{name}")
            first = paths["source"].iloc[0]
            chapter.blocks.append(figures.path_figure(paths[paths["source"] == first], name, first))
        self._methods.append(
            methods.network_methods(
                self._settings,
                sorted(models.index[models["baseline"] == 0]),
                held_out=models["held_out_log_likelihood"].notna().any(),
            )
        )

    def _networks(self, models: pd.DataFrame) -> None:
        tables, features = self._table("probabilities", "given"), self._summary["features"]
        declared = {network["name"]: network for network in self._summary["networks"]}
        for name, row in models.iterrows():
            network, own = from_dict(declared[name]), tables[tables["model"] == name]
            remark = ""
            if len(features) == 2 and "instruction" in network.inputs:
                remark = (
                    f"Feature 1 is “{features[0]}” and feature 2 is “{features[1]}”; instruction "
                    "is "
                    "1 when feature 1 is the target. "
                )
            if row["identifiable"] < row["parameters"]:
                remark += (
                    f"The data identify {row['identifiable']:.0f} of its {row['parameters']:.0f} "
                    "parameters, so other tables fit as well as these. "
                )
            remark += "This solution is not admissible." * (not row["admissible"])
            if not row["baseline"]:
                self.chapter.blocks.append(network_figure(network, own, remark))
            chances = own[["on", "fast", "slow", "error"]].dropna(axis=1, how="all")
            shown = (
                own[["node", "given"]]
                .fillna("")
                .join(chances.map("{:.3f}".format, na_action="ignore").fillna(""))
            )
            caption = (
                f"{network.description} {remark}"
                if row["baseline"]
                else "A prime marks the previous trial."
            )
            self.chapter.blocks.append(
                Table(
                    f"Probability tables of {name}",
                    caption,
                    shown.rename(columns=str.capitalize),
                    folded=True,
                )
            )


def _tenths(values: pd.Series) -> pd.Series:
    return values.map(lambda value: f"{value:,.1f}".replace("-", "−"), na_action="ignore")


def _model_tables(models: pd.DataFrame) -> list[Table]:
    fit = {
        "Admissible": models["admissible"].astype(bool),
        "Parameters": models["parameters"],
        "Identifiable": models["identifiable"],
        "Log-likelihood": _tenths(models["log_likelihood"]),
        "Best restart": _tenths(models["best_log_likelihood"]),
    }
    criteria = {
        **{name: _tenths(models[name.lower()]) for name in ("AIC", "AICc", "HQC", "BIC")},
        "Relative likelihood": models["relative_likelihood"].map(
            "{:.2g}".format, na_action="ignore"
        ),
    }
    held_out = {
        "Held-out log-likelihood": _tenths(models["held_out_log_likelihood"]),
        "Gain over drift": _tenths(models["gain_over_drift"]),
        "SE": _tenths(models["gain_se"]),
        "Corrected p, drift": models["p_drift"].map(p_text),
        "Gain from memory": _tenths(models["memory_gain"]),
        "Corrected p, memory": models["p_memory"].map(p_text),
    }
    tables = [
        Table(
            "Held-out fit",
            "The gain from memory is over the best of drift and the networks without memory, and "
            "its test requires beating each of them. Tests are one-sided.",
            pd.DataFrame(held_out).reset_index(names="Network"),
        ),
        Table(
            "Fit to all trials",
            "Identifiable is the rank of the information matrix. The best restart need not be "
            "admissible.",
            pd.DataFrame(fit).reset_index(names="Network"),
        ),
        Table(
            "Information criteria",
            "Lower is better. Relative likelihood is by AICc, and is not a p-value.",
            pd.DataFrame(criteria).reset_index(names="Network"),
        ),
    ]
    return tables if models["held_out_log_likelihood"].notna().any() else tables[1:]


def _node_table(nodes: pd.DataFrame) -> Table:
    shown = pd.DataFrame(
        {
            "Model": nodes["model"],
            "Node": nodes["node"],
            "Agreement": nodes["agreement"],
            "Solutions": nodes["solutions"],
            "Follows": nodes["input"],
            "Posterior r": nodes["posterior_r"],
            "Path r": [
                with_interval(row)
                for _, row in nodes.rename(columns={"path_r": "estimate"}).iterrows()
            ],
        }
    )
    caption = (
        "Agreement is the median correlation of a node's posterior between admissible solutions "
        "within 2 log-likelihood units of the chosen one; a map needs 0.8. The last columns are "
        "mean "
        "within-participant correlations with the input that the node should follow. They have no "
        "p-value, since the choice of solution forces the sign."
    )
    return Table("Checks of the hidden nodes", caption, shown)
