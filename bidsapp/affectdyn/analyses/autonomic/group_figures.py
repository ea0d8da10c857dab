"""The figures of the group level."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from affectdyn.analyses.autonomic.accuracy import BRAIN, MOTION, OTHERS, PUBLISHED
from affectdyn.analyses.autonomic.figures import COLOURS, course_keys
from affectdyn.analyses.autonomic.files import MAP_TITLES
from affectdyn.analyses.autonomic.options import MEASURES, OTHER, WORDS
from affectdyn.analyses.autonomic.summaries import whole_run
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import (
    GREEN,
    GREY,
    INK,
    MARKERS,
    canvas,
    dots_by_row,
    finish,
    key,
    legend,
    name_columns,
    panel_grid,
)
from affectdyn.stats.pvalues import ALPHA


def accuracy_figure(accuracy: pd.DataFrame) -> Figure:
    measures = [name for name in MEASURES if len(whole_run(accuracy, BRAIN, name, name))]

    def groups(name: str) -> dict[str, tuple[pd.Series, str]]:
        own, colour = whole_run(accuracy, BRAIN, name, name), COLOURS[name]
        return {
            "Own model": (own["r"], colour),
            "Its shift null": (own["null_r"], GREY),
            "Motion and global signal": (whole_run(accuracy, MOTION, name, name)["r"], GREY),
            "The other measure's model": (
                whole_run(accuracy, BRAIN, OTHER[name], name)["r"],
                colour,
            ),
            "Other participants' mean map": (whole_run(accuracy, OTHERS, name, name)["r"], colour),
            "Published or supplied map": (whole_run(accuracy, PUBLISHED, name, name)["r"], colour),
        }

    found = [groups(name) for name in measures]
    labels = [label for label in found[0] if any(len(one[label][0]) for one in found)]
    figure, (panels,) = canvas(
        0.9 + 0.38 * len(labels), 1, len(measures), squeeze=False, sharex=True, sharey=True
    )
    for axes, name, one in zip(panels, measures, found, strict=True):
        values = [one[label][0].to_numpy(float) for label in labels]
        dots_by_row(axes, values, labels, [one[label][1] for label in labels])
        axes.set(title=WORDS[name].capitalize(), xlabel="r of predicted with observed")
    caption = (
        "Each dot is a participant, and bars are means. Models cross-validated within a run can "
        "score above 0 without any signal, so compare the first row with the second. For maps made "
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
        )
        course.plot(courses["time"], courses[f"{name}_predicted"], color=colour)
        course.set_ylabel(f"{WORDS[name].capitalize()}\n(SD)")
        if lags is not None:
            own, (axes,) = lags[lags["outcome"] == name], others
            axes.fill_between(
                own["lag"], own["ci_low"], own["ci_high"], color=colour, alpha=0.2, linewidth=0
            )
            axes.plot(own["lag"], own["estimate"], color=colour)
            axes.axhline(null, color=GREY, linewidth=0.8)
            axes.axvline(0, color=GREY, linewidth=0.6, linestyle="--")
            axes.set_ylabel("Accuracy (r)")
    for axes, label in zip(rows[-1], ("Time (s)", "Lag (s)"), strict=False):
        axes.set_xlabel(label)
    figure.align_ylabels()
    legend(figure, course_keys(nulls))
    caption = "Means over participants." + (lags is not None) * (
        " Right: accuracy at each lag with its 95% interval, over the shift null (grey). At a "
        "negative lag the brain follows the body."
    )
    return finish(figure, "Time courses and lags", caption)


def _estimates(
    axes: Axes, x: NDArray, rows: pd.DataFrame, colour: str, marker: str, filled: NDArray
) -> None:
    axes.vlines(x, rows["ci_low"], rows["ci_high"], colour)
    faces = list(np.where(filled, colour, "white"))
    axes.scatter(x, rows["estimate"], 30, faces, marker=marker, edgecolors=colour, zorder=3)


def _columns(axes: Axes, names: list[str]) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6)
    for at in range(0, len(names), 2):
        axes.axvspan(at - 0.5, at + 0.5, color="#F4F4F4", linewidth=0, zorder=0)
    name_columns(axes, names)
    axes.set_xlim(-0.5, len(names) - 0.5)


def phase_figure(cells: pd.DataFrame) -> Figure:
    phases, keys = list(cells["phase"].unique()), {}
    figure, panels = panel_grid(2, 2 if len(phases) <= 6 else 1, 3.0, 0.3, sharey=True)
    titles = {"r_above_null": "Above the shift null", "r": "Before the null is subtracted"}
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        kinds = cells[cells["measure"] == measure].groupby(["outcome", "trained_on"])
        for at, ((outcome, trained_on), own) in enumerate(kinds):
            x = own["phase"].map(phases.index).to_numpy() + 0.2 * (at - (len(kinds) - 1) / 2)
            colour, same = COLOURS[outcome], outcome == trained_on
            _estimates(axes, x, own, colour, "o", np.full(len(own), same))
            label = f"{WORDS[outcome].capitalize()}, {'own' if same else 'other'} model"
            keys[label] = key(label, colour, "o", markerfacecolor=colour if same else "white")
        _columns(axes, phases)
        axes.set(title=title, ylabel="Accuracy (r)")
    legend(figure, list(keys.values()))
    caption = (
        "Means and 95% intervals within each phase. Open dots are a measure compared with the "
        "prediction of the other measure's model."
    )
    return finish(figure, "Accuracy by task phase", caption)


def network_figure(rows: pd.DataFrame) -> Figure:
    """`rows` are the results `network_r`."""
    parts = rows["term"].str.split(":", n=1, expand=True)
    networks, maps = list(parts[1].unique()), list(parts[0].unique())
    looks = {name: (COLOURS.get(name, GREEN), MARKERS[at]) for at, name in enumerate(maps)}
    figure, axes = canvas(3.2 + 0.6 * (len(networks) > 7))
    for at, name in enumerate(maps):
        own = rows[parts[0] == name]
        x = parts.loc[own.index, 1].map(networks.index).to_numpy() + 0.2 * (
            at - (len(maps) - 1) / 2
        )
        _estimates(axes, x, own, *looks[name], np.asarray(own["p_corrected"] <= ALPHA))
    _columns(axes, networks)
    axes.set_ylabel("Point-biserial r")
    legend(figure, [key(MAP_TITLES[name], *look) for name, look in looks.items()])
    caption = (
        "The correlation of each participant's map with membership of each network: means and 95% "
        f"intervals. Filled marks have a corrected p of {ALPHA} or less."
    )
    return finish(figure, "Similarity to networks", caption)
