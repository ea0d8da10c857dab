"""The figures that several analyses draw."""

from collections.abc import Mapping

import pandas as pd

from affectdyn.analyses.base.comparisons import MAX_GROUPS
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import BLUE, canvas, colours, dots_by_group, finish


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
