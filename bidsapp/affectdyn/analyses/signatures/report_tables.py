"""The group's tables, as the report shows them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from affectdyn.analyses.signatures.specificity import MATCHED_COLUMN
from affectdyn.reports.parts import Table, fixed, fixed_interval, number, p_columns, p_text

MAX_FEATURE_ROWS = 25


def _estimates(rows: pd.DataFrame) -> pd.Series:
    return pd.Series([fixed_interval(row) for _, row in rows.iterrows()], rows.index, object)


def _by_term(results: pd.DataFrame, *measures: str) -> pd.DataFrame:
    return results[results["measure"].isin(measures)].set_index("term")


def accuracy(results: pd.DataFrame, samples: Mapping[str, Any]) -> Table:
    overall = _by_term(results, "cv_r", "applied_r")
    frame = pd.DataFrame(
        {
            "r": _estimates(overall),
            "R²": _by_term(results, "cv_r2", "applied_r2")["estimate"].map(fixed),
            "Within-participant r": _estimates(
                _by_term(results, "cv_within_r", "applied_within_r")
            ),
            **p_columns(overall),
            "Held-out r": _by_term(results, "held_out_r")["estimate"].map(fixed),
            "n": overall["n"],
        },
        overall.index,
    )
    tested = "r within participants" if samples["within"] else "r between participants"
    caption = (
        f"{samples['count']} samples, with 95% intervals. p tests {tested} by shuffling the "
        "ratings, and is corrected among the trained signatures and among the applied ones. The "
        "held-out third is one random split."
    )
    return Table(
        "Accuracy", caption, frame.dropna(axis=1, how="all").reset_index(names="Signature")
    )


def differences(results: pd.DataFrame) -> Table:
    columns = {}
    for score, name in (("r", "r"), ("within_r", "within-participant r")):
        rows = _by_term(results, f"{score}_difference")
        if len(rows):
            columns[f"Difference in {name}"] = _estimates(rows)
            columns[f"Corrected p, {name}"] = rows["p_corrected"].map(p_text)
    caption = (
        "Mean differences, with 95% intervals, in the held-out thirds of the repeated splits. "
        "These are not the differences in the table above, which is cross-validated in everyone."
    )
    frame = pd.DataFrame(columns).reset_index(names="Comparison")
    return Table("Signatures compared", caption, frame, folded=True)


def tracking(within: pd.DataFrame, group: pd.DataFrame, window: float) -> Table:
    frame = pd.DataFrame(
        {
            "Within-participant r": _estimates(within),
            **p_columns(within),
            "Group-mean r": group["estimate"].map(fixed),
            "Its p": group["p"].map(p_text),
            "Its corrected p": group["p_corrected"].map(p_text),
            "n": within["n"],
        }
    )
    caption = (
        f"Windows of {window:g} s, against phase-randomised ratings. The 95% interval is over "
        "participants who saw this stimulus. It can exclude 0 by a chance likeness of two slow "
        "signals, which p allows for."
    )
    return Table("Tracking", caption, frame.reset_index(names="Signature"))


def specificity(table: pd.DataFrame, order: list[str], match: str | None) -> list[Table]:
    rank = {name: at for at, name in enumerate([*order, MATCHED_COLUMN])}
    tables = []
    for matched, rows in table.sort_values(
        "signature", key=lambda s: s.map(rank), kind="stable"
    ).groupby("matched"):
        frame = pd.DataFrame(
            {
                "Signature": rows["signature"].replace(MATCHED_COLUMN, f"({match})"),
                "Conditions": rows["first"] + " vs " + rows["second"],
                "Forced choice": rows["forced_choice"].map("{:.0%}".format),
                "Single interval": rows["single_interval"].map("{:.0%}".format),
                "Best cutoff": rows["single_interval_best_cutoff"].map("{:.0%}".format),
                "Paired d": rows["d_paired"],
                "Corrected p": rows["p_corrected"].map(p_text),
                "BF₁₀": [f"{bf:.1e}" if bf >= 1e4 else number(bf) for bf in rows["bf10"]],
                "n": rows["n"],
            }
        )
        caption = (
            f"Only trials paired within a participant on {match}. Its own rows show what "
            "difference in it remains."
            if matched
            else "Forced choice is the share who score higher in the first condition. Single "
            "interval is cross-validated; the paper's best cutoff is optimistic. p is the "
            "paired t-test's."
        )
        title = f"Conditions compared{f', matched on {match}' * bool(matched)}"
        tables.append(Table(title, caption, frame, folded=len(frame) > 12))
    return tables


def mantel(rows: pd.DataFrame, match: str) -> Table:
    frame = pd.DataFrame(
        {"Signature": rows["term"], "r": rows["estimate"].map(fixed), **p_columns(rows)}
    )
    caption = (
        f"Whether a signature tells apart the same pairs of conditions as {match} does. With few "
        "conditions the test has little power: four cannot give a p under 0.042."
    )
    return Table("Mantel tests", caption, frame, folded=True)


def features(parcels: pd.DataFrame, core: pd.DataFrame | None) -> list[Table]:
    if core is None:
        return []
    values = {"weight": "Weight", "weight_z": "Weight z", "encoding_z": "Encoding z"}
    strongest = parcels[parcels["core"].abs() == 1].sort_values("weight", key=abs, ascending=False)
    kinds = (
        ("parcels", strongest, {"label": "Parcel", "network": "Network"}, "parcels.tsv"),
        ("edges", core, {"first": "Parcel", "second": "Other parcel"}, "core_edges.tsv"),
    )
    return [
        Table(
            f"Strongest core {kind}",
            f"All {len(rows):,} are in {file}.",
            rows.head(MAX_FEATURE_ROWS)[list(names | values)].rename(columns=names | values),
            folded=True,
        )
        for kind, rows, names, file in kinds
        if len(rows)
    ]


def coverage(table: pd.DataFrame, least: float) -> Table:
    shares = table.groupby("signature", sort=False)["coverage"]
    frame = pd.DataFrame(
        {
            "Median": shares.median().map("{:.0%}".format),
            "Lowest": shares.min().map("{:.0%}".format),
            "Runs without scores": shares.agg(lambda own: int(((own < least) | (own == 0)).sum())),
        }
    )
    caption = (
        "The share of each signature's squared weight that a run covers; for a map, of its weight "
        f"inside the template's brain. Under {least:.0%}, a run has no scores."
    )
    return Table("Coverage", caption, frame.reset_index(names="Signature"), folded=True)
