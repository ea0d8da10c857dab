"""The tests of compared columns, as a report shows them."""

from collections.abc import Mapping

import pandas as pd

from affectdyn.analyses.base.comparisons import MAX_GROUPS
from affectdyn.reports.parts import Figure, Table, number, p_phrase, p_text, with_interval
from affectdyn.reports.plotting import BLUE, canvas, colours, dots_by_group, finish
from affectdyn.stats.pvalues import ALPHA


def comparison_sentence(row: pd.Series, name: str) -> str:
    """One tested row of `compare`, for a measure called `name`."""
    found = row["p_corrected"] <= ALPHA
    per = "" if row["contrast"].startswith("per ") else "for "
    verdict = (
        f"{name[0].upper()}{name[1:]} was related to"
        if found
        else f"There was no clear evidence that {name} was related to"
    )
    size = (
        row["contrast"]
        if pd.isna(row["estimate"])
        else f"{with_interval(row)} {per}{row['contrast']}"
    )
    corrected = p_phrase(row["p_corrected"], "corrected p")
    return f"{verdict} {row['column']}: {size}, {corrected}, n = {row['n']}."


def comparison_notes(table: pd.DataFrame) -> list[str]:
    noted = table.dropna(subset="note")
    return list(dict.fromkeys(f"Comparing {row.column}. {row.note}" for row in noted.itertuples()))


def comparison_table(
    table: pd.DataFrame, title: str = "Adjusted tests", *, folded: bool = False
) -> Table:
    tested = table.dropna(subset="p")
    shown = pd.DataFrame(
        {
            "Measure": tested["measure"],
            "Column": tested["column"],
            "Contrast": tested["contrast"],
            "Estimate": [with_interval(row) for _, row in tested.iterrows()],
            "t or F": tested["statistic"].map(number),
            "p": tested["p"].map(p_text),
            "Corrected p": tested["p_corrected"].map(p_text),
            "n": tested["n"],
        }
    )
    covariates = "; ".join(tested["adjusted_for"].dropna().unique()) or "nothing"
    caption = f"Permutation tests, adjusted for {covariates}, and corrected over the whole table."
    return Table(title, caption, shown, folded)


def comparison_figure(
    measures: pd.DataFrame, values: pd.DataFrame, column: str, names: Mapping[str, str]
) -> Figure:
    """Measures, indexed by participant_id, against one column of `compared_values`.

    `names` gives the axis label of each measure to show.
    """
    own = values[values["column"] == column].join(measures[list(names)], on="participant_id")
    figure, (panels,) = canvas(3.0, 1, len(names), squeeze=False)
    levels = list(own["level"].dropna().unique())[:MAX_GROUPS]
    for axes, (measure, name) in zip(panels, names.items(), strict=True):
        if levels:
            groups = [own.loc[own["level"] == level, measure].to_numpy(float) for level in levels]
            dots_by_group(axes, groups, levels, colours(len(levels)))
        else:
            axes.scatter(
                own["value"],
                own[measure],
                22 if len(own) < 200 else 7,
                BLUE,
                alpha=0.8,
                linewidths=0,
            )
        axes.set(xlabel=column[:60], ylabel=name)
    caption = "Each dot is a participant, before adjustment." + (
        " Bars are means." if levels else ""
    )
    return finish(figure, f"By {column}", caption)
