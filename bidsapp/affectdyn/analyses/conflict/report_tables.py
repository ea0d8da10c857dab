"""The tables of the group's chapter."""

import pandas as pd

from affectdyn.analyses.conflict.contrasts import CONTRASTS, NO_POST_ERROR
from affectdyn.reports.parts import Table, interval_column, p_columns, p_text


def contrast_tables(tests: pd.DataFrame) -> list[Table]:
    """`tests` is contrasts.tsv by measure."""
    listed, tables = [one for one in CONTRASTS if one.name in tests.index], []
    caption = "Two-sided sign-flip tests, with Holm's correction over the table."
    for ending, title in (
        ("", "Contrasts"),
        (NO_POST_ERROR, "Contrasts without post-error trials"),
    ):
        rows = tests.loc[[one.name + ending for one in listed]]
        shown = {
            "Contrast": [one.title for one in listed],
            "Meaning": [one.meaning for one in listed],
            "Mean (ms)": interval_column(rows),
            "t": rows["statistic"],
            **p_columns(rows),
            "n": rows["n"],
        }
        tables.append(Table(title, caption, pd.DataFrame(shown), folded=bool(ending)))
    return tables


def _tenths(values: pd.Series) -> pd.Series:
    return values.map(lambda value: f"{value:,.1f}".replace("-", "−"), na_action="ignore")


def model_tables(models: pd.DataFrame) -> list[Table]:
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


def node_table(nodes: pd.DataFrame) -> Table:
    shown = pd.DataFrame(
        {
            "Model": nodes["model"],
            "Node": nodes["node"],
            "Agreement": nodes["agreement"],
            "Solutions": nodes["solutions"],
            "Follows": nodes["input"],
            "Posterior r": nodes["posterior_r"],
            "Path r": interval_column(nodes.rename(columns={"path_r": "estimate"})),
        }
    )
    caption = (
        "Agreement is the median correlation of a node's posterior between admissible solutions "
        "within 2 log-likelihood units of the chosen one; a map needs 0.8. The last columns are "
        "mean within-participant correlations with the input that the node should follow. They "
        "have no p-value, since the choice of solution forces the sign."
    )
    return Table("Checks of the hidden nodes", caption, shown)
