"""The tables of the group report."""

import pandas as pd

from affectdyn.analyses.autonomic import files
from affectdyn.analyses.autonomic.options import WORDS
from affectdyn.reports.parts import Table, fixed_interval, number, p_columns, p_phrase, p_text

_TERMS = {"phase:type": "phase × type", "whole_brain": "whole brain"}


def prediction_table(rows: pd.DataFrame, names: dict[str, str]) -> Table:
    """A row for each kind of result, and a column for each of the two measures."""
    cells: dict[str, dict[str, str]] = {}
    for _, row in rows.iterrows():
        measure, _, model = row["term"].partition(":")
        test = f", {p_phrase(row['p_corrected'])}" * pd.notna(row["p"])
        what = f"{names[row['measure']]} {model}".strip()
        cells.setdefault(what, {})[WORDS[measure].capitalize()] = _interval(row) + test
    caption = (
        "Means of r over participants, with 95% intervals. P-values are one-sided, and corrected "
        "within a row. Drift can move r above the null either way without any signal, so judge it "
        "by its p-value. The best lag means something only where its curve stands above the null."
    )
    return Table("Prediction", caption, pd.DataFrame(cells).T.reset_index(names="Predictor"))


def results_frame(rows: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    shown = pd.DataFrame(
        {
            "What": rows["measure"].map(names),
            "For": rows["term"].map(_term),
            "Estimate (95% CI)": [_interval(row) for _, row in rows.iterrows()],
            "t or F": rows["statistic"].map(number),
            **p_columns(rows),
            "n": rows["n"],
        }
    )
    shown = shown.loc[:, (shown != "n/a").any()].replace("n/a", "")
    return shown if len(names) > 1 else shown.drop(columns="What")


def peak_tables(peaks: pd.DataFrame) -> list[Table]:
    found = []
    for threshold, own in peaks.groupby("threshold"):
        shown = pd.DataFrame(
            {
                "Map": own["map"].map(files.MAP_TITLES),
                "Within": own["mask"].fillna("brain"),
                **{axis: own[axis].round() for axis in "xyz"},
                "Peak t": own["peak_t"],
                "Voxels": own["voxels"],
                "mm³": own["volume_mm3"].round(),
                "Corrected p": own["p_corrected"].map(p_text),
            }
        )
        loose = threshold == "uncorrected"
        title = "Peaks at p < 0.001, uncorrected" if loose else "Peaks of the corrected maps"
        caption = (
            "The paper's threshold for display; chance alone gives some. " * loose
            + "Coordinates are MNI millimetres."
        )
        found.append(Table(title, caption, shown, folded=loose or len(shown) > 15))
    return found


def _term(term: str) -> str:
    """What follows the first colon is the user's own text."""
    first, colon, rest = term.partition(":")
    return _TERMS.get(term) or WORDS.get(first, first) + ": " * bool(colon) + rest


def _interval(row: pd.Series) -> str:
    if row["measure"] not in ("level", "phase_change", "best_lag"):
        return fixed_interval(row)
    bounds = f" ({number(row['ci_low'])} to {number(row['ci_high'])})" * pd.notna(row["ci_low"])
    return number(row["estimate"]) + bounds
