"""The figures of the group level."""

from typing import Any

import numpy as np
import pandas as pd

from affectdyn.analyses.autonomic.accuracy import BRAIN, MOTION, OTHERS
from affectdyn.analyses.autonomic.figures import COLOURS
from affectdyn.analyses.autonomic.files import MAP_TITLES
from affectdyn.analyses.autonomic.options import HEART, MEASURES, OTHER, SKIN, WORDS
from affectdyn.analyses.autonomic.summaries import whole_run
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import (
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    canvas,
    dots_by_group,
    finish,
)

_SHORT = {HEART: "HR", SKIN: "SC"}


def accuracy_figure(accuracy: pd.DataFrame) -> Figure:
    measures = [name for name in MEASURES if len(whole_run(accuracy, BRAIN, name, name))]
    figure, (panels,) = canvas(3.6, 1, len(measures), squeeze=False, sharey=True)
    for axes, name in zip(panels, measures, strict=True):
        own = whole_run(accuracy, BRAIN, name, name)
        groups = {
            "Own model": (own["r"], COLOURS[name]),
            "Its shift null": (own["null_r"], GREY),
            "Motion and global": (whole_run(accuracy, MOTION, name, name)["r"], ORANGE),
            "Other measure's model": (whole_run(accuracy, BRAIN, OTHER[name], name)["r"], PURPLE),
            "Others' mean map": (whole_run(accuracy, OTHERS, name, name)["r"], GREEN),
            "Fixed map": (whole_run(accuracy, "published", name, name)["r"], SKY),
        }
        groups = {label: pair for label, pair in groups.items() if len(pair[0])}
        values = [r.to_numpy(float) for r, _ in groups.values()]
        dots_by_group(axes, values, list(groups), [colour for _, colour in groups.values()])
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set_title(WORDS[name].capitalize())
    panels[0].set_ylabel("Prediction–outcome r")
    caption = (
        "Each dot is a participant, and bars are means. Models cross-validated within a run can "
        "score "
        "above 0 without any signal, so compare the first column with the second. For maps made "
        "from other people, chance is 0."
    )
    return finish(figure, "Accuracy", caption)


def course_figure(
    courses: pd.DataFrame, lags: pd.DataFrame | None, nulls: dict[str, float]
) -> Figure:
    shape: dict[str, Any] = {"width_ratios": [2.4, 1]} if lags is not None else {}
    figure, rows = canvas(
        0.6 + 1.7 * len(nulls), len(nulls), 1 + bool(shape), squeeze=False, sharex="col", **shape
    )
    for (name, null), (course, *others) in zip(nulls.items(), rows, strict=True):
        colour = COLOURS[name]
        course.plot(
            courses["time"],
            courses[f"{name}_standardised"],
            color=INK,
            linewidth=0.9,
            label="Observed",
        )
        course.plot(courses["time"], courses[f"{name}_predicted"], color=colour, label="Predicted")
        course.set_ylabel(f"{WORDS[name].capitalize()}\n(SD)")
        if lags is not None:
            own, (axes,) = lags[lags["outcome"] == name], others
            axes.fill_between(
                own["lag"], own["ci_low"], own["ci_high"], color=colour, alpha=0.2, linewidth=0
            )
            axes.plot(own["lag"], own["estimate"], color=colour)
            axes.axhline(null, color=GREY, linewidth=0.8)
            axes.axvline(0, color=GREY, linewidth=0.6, linestyle="--")
            axes.set_ylabel("r")
    for axes, label in zip(rows[-1], ("Time (s)", "Lag (s)"), strict=False):
        axes.set_xlabel(label)
    figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    caption = "Means over participants." + (lags is not None) * (
        " Right: accuracy at each lag with its 95% interval, over the shift null (grey). At a "
        "negative lag the brain follows the body."
    )
    return finish(figure, "Time courses and lags", caption)


def phase_figure(cells: pd.DataFrame) -> Figure:
    phases = list(cells["phase"].unique())
    figure, panels = canvas(3.0, 1, 2, sharey=True)
    for axes, (measure, title) in zip(
        panels, (("r_above_null", "Above the null"), ("r", "Uncorrected")), strict=True
    ):
        kinds = cells[cells["measure"] == measure].groupby(["outcome", "trained_on"])
        for at, ((outcome, trained_on), own) in enumerate(kinds):
            axes.errorbar(
                own["phase"].map(phases.index) + 0.15 * (at - (len(kinds) - 1) / 2),
                own["estimate"],
                (own["ci_high"] - own["estimate"]).fillna(0),
                fmt="o",
                color=COLOURS[outcome],
                markerfacecolor=None if outcome == trained_on else "white",
                label=f"{_SHORT[trained_on]} → {_SHORT[outcome]}",
            )
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set_xticks(
            range(len(phases)), [phase[:20] for phase in phases], rotation=30 * (len(phases) > 3)
        )
        axes.set_title(title)
    panels[0].set_ylabel("r")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    caption = (
        "Means and 95% intervals within each phase. HR → SC is the model of heart rate compared "
        "with "
        "skin conductance. Open dots are such cross-predictions."
    )
    return finish(figure, "Accuracy by task phase", caption)


def network_figure(rows: pd.DataFrame) -> Figure:
    """`rows` are the results `network_r`."""
    parts = rows["term"].str.split(":", n=1, expand=True)
    networks, maps = list(parts[1].unique()), list(parts[0].unique())
    figure, axes = canvas(3.2)
    for at, name in enumerate(maps):
        own = rows[parts[0] == name]
        x = parts.loc[own.index, 1].map(networks.index).to_numpy() + 0.2 * (
            at - (len(maps) - 1) / 2
        )
        colour, half = COLOURS.get(name, GREEN), (own["ci_high"] - own["estimate"]).fillna(0)
        axes.errorbar(
            x,
            own["estimate"],
            half,
            fmt="o",
            color=colour,
            markerfacecolor="white",
            label=MAP_TITLES[name],
        )
        clear = np.asarray(own["p_corrected"] <= 0.05)
        axes.plot(x[clear], own["estimate"][clear], "o", color=colour, zorder=3)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set_xticks(
        range(len(networks)), [name[:20] for name in networks], rotation=90 * (len(networks) > 7)
    )
    axes.set_ylabel("Point-biserial r")
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        "The correlation of each participant's map with membership of each network: means and 95% "
        "intervals. Filled dots have a corrected p of 0.05 or less."
    )
    return finish(figure, "Similarity to networks", caption)
