"""Figures of prediction, tracking and specificity."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.cluster.hierarchy import dendrogram, leaves_list

from affectdyn.reports.parts import Figure, number
from affectdyn.reports.plotting import (
    BLUE,
    GREY,
    INK,
    canvas,
    colours,
    dots_by_group,
    finish,
    heat_map,
)
from affectdyn.stats.classification import cluster

MAX_PANELS = 6


def short(name: str, most: int = 28) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def intervals(axes: Axes, rows: pd.DataFrame, names: Sequence[str], label: str) -> None:
    """One estimate with its interval a row, from the top down."""
    at = np.arange(len(rows))
    axes.hlines(at, rows["ci_low"], rows["ci_high"], color=GREY)
    axes.scatter(rows["estimate"], at, 26, BLUE, zorder=3)
    axes.axvline(0, color=INK, linewidth=0.6)
    axes.set_yticks(at, [short(name) for name in names])
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))


def prediction(
    samples: pd.DataFrame, each: NDArray, rows: pd.DataFrame, lead: str, rating: str, units: str
) -> Figure:
    """`rows` are the results for overall r, and `each` the participants' own r under `lead`."""
    figure, (left, middle, right) = canvas(3.4, 1, 3, width_ratios=(3, 0.9, 2.2))
    for _, own in samples.groupby("participant_id"):
        left.plot(
            own["rating"],
            own[lead],
            marker="o",
            markersize=2.5,
            linewidth=0.7,
            alpha=0.45,
            color=BLUE,
        )
    known = samples.dropna(subset=lead)
    ends = np.array([known["rating"].min(), known["rating"].max()])
    left.plot(
        ends, np.polyval(np.polyfit(known["rating"], known[lead], 1), ends), color=INK, linewidth=2
    )
    left.set(xlabel=f"Observed {short(rating)}", ylabel=units, title=short(lead))
    dots_by_group(middle, [each], [""], [BLUE])
    middle.axhline(0, color=INK, linewidth=0.6)
    middle.set(ylabel="r within each participant", ylim=(-1.08, 1.08), xticks=[])
    intervals(right, rows, list(rows["term"]), "r over all samples (95% CI)")
    return finish(
        figure,
        "Predicted against observed",
        "Each thin line joins one participant's rating levels; the thick line is the overall fit. "
        "Trained feature sets are cross-validated.",
    )


def course(
    axes: Axes, time: NDArray, score: NDArray, error: NDArray | None, rating: NDArray | None
) -> None:
    """A score over time, and the rating on an axis of its own."""
    if error is not None:
        axes.fill_between(time, score - error, score + error, color=BLUE, alpha=0.25, linewidth=0)
    axes.plot(time, score, color=BLUE, linewidth=1.3)
    axes.set_xlim(time[0], time[-1])
    axes.tick_params(axis="y", colors=BLUE)
    if rating is not None:
        twin = axes.twinx()
        twin.plot(time, rating, color=INK, linewidth=1)
        twin.spines["right"].set_visible(True)
        twin.set_ylabel("Rating")


def tracking(
    mean: pd.DataFrame, table: pd.DataFrame, names: Sequence[str], window: float
) -> Figure:
    stimulus = mean["stimulus"].iloc[0]
    shown, names = mean[mean["stimulus"] == stimulus], names[:4]
    group = table[(table["level"] == "group_mean") & (table["window"] == window)].set_index(
        "signature"
    )
    figure, rows = canvas(0.4 + 1.45 * len(names), len(names), sharex=True, squeeze=False)
    for name, (axes,) in zip(names, rows, strict=True):
        columns = ("time", f"{name}_window", f"{name}_sem", "rating")
        course(axes, *(shown[column].to_numpy(float) for column in columns))
        axes.set_title(
            f"{short(name, 60)}: r = {number(group.at[name, 'estimate'], 2)}", loc="left"
        )
        axes.set_ylabel("Score", color=BLUE)
    rows[-1, 0].set_xlabel("Time (s)")
    first = f" Only {stimulus} is drawn; r is over all runs." * (mean["stimulus"].nunique() > 1)
    caption = (
        f"The group's mean score in {window:g} s windows (blue, ± standard error), and the "
        f"rating (black).{first}"
    )
    return finish(figure, "Tracking the continuous rating", caption)


def window_lengths(table: pd.DataFrame, names: Sequence[str]) -> Figure:
    names = names[:10]
    figure, panels = canvas(2.9, 1, 2, sharey=True)
    titles = {"participant": "Within participants", "group_mean": "Group mean"}
    seconds = sorted(table["window"].dropna().unique())
    places = [("volume", np.nan), ("volume_hrf", np.nan), *(("window", one) for one in seconds)]
    ticks = ["vol.", "vol.\nHRF", *(f"{one:g} s" for one in seconds)]
    for axes, (level, title) in zip(panels, titles.items(), strict=True):
        for name, colour in zip(names, colours(len(names)), strict=True):
            own = table[(table["signature"] == name) & (table["level"] == level)]
            r = [
                own.loc[
                    (own["scores"] == kind) & (own["window"].isna() | (own["window"] == s)),
                    "estimate",
                ].mean()
                for kind, s in places
            ]
            axes.plot(range(2), r[:2], "o", color=colour, markersize=4)
            axes.plot(range(2, len(r)), r[2:], "o-", color=colour, markersize=4, label=short(name))
        axes.axhline(0, color=INK, linewidth=0.6)
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set_title(title)
    panels[0].set_ylabel("r with the rating")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    caption = (
        "Single volumes (vol.) are scored by the activation weights alone, against the rating "
        "as it is "
        "and "
        "convolved with the haemodynamic response (HRF)."
    )
    return finish(figure, "Tracking by volume and at each window length", caption)


def condition_scores(scores: pd.DataFrame, names: Sequence[str]) -> Figure:
    names, conditions = names[:MAX_PANELS], list(scores["condition"].unique())
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    figure, panels = canvas(2.7 * rows, rows, columns, squeeze=False, width=3.15 * max(columns, 2))
    for axes, name in zip(panels.flat, names, strict=False):
        own = scores[scores["signature"] == name]
        groups = [own.loc[own["condition"] == one, "score"].to_numpy(float) for one in conditions]
        dots_by_group(axes, groups, conditions, colours(len(conditions)))
        axes.set(title=short(name), ylabel="Score")
    for axes in panels.flat[len(names) :]:
        axes.set_visible(False)
    caption = (
        "Each dot is a participant, and bars are means. A map's score is its dot product, in the "
        "data's units; a trained signature's is its predicted rating."
    )
    return finish(figure, "Scores by condition", caption)


def accuracy_matrices(matrices: dict[str, NDArray], conditions: Sequence[str]) -> Figure:
    figure, panels = canvas(
        3.0 * len(matrices), len(matrices), 2, squeeze=False, width=7.5, width_ratios=(1.6, 1)
    )
    for (left, right), (name, matrix) in zip(panels, matrices.items(), strict=True):
        tree = cluster(matrix - 0.5)
        order = leaves_list(tree)
        labels = [short(one, 18) for one in conditions]
        shown = np.where(np.eye(len(order)), np.nan, matrix[np.ix_(order, order)])
        ordered = [labels[at] for at in order]
        heat_map(left, shown, ordered, ordered, "Accuracy", vmin=0.5, vmax=1)
        left.set_title(short(name))
        right.set_xlim(0, 0.52)
        drawn = dendrogram(tree, no_plot=True)
        for across, height in zip(drawn["icoord"], drawn["dcoord"], strict=True):
            right.plot(
                np.add(height, 0.5),
                (np.array(across) - 5) / 10,
                color=INK,
                linewidth=1,
                clip_on=False,
            )
        right.set_yticks(range(len(order)), ordered)
        right.set(
            xlabel="Mean accuracy between clusters", xlim=(0.5, 1.01), ylim=(len(order) - 0.5, -0.5)
        )
    caption = (
        "Single-interval accuracy at the best cutoff, which is optimistic, and its "
        "average-linkage clustering."
    )
    return finish(figure, "Which conditions are told apart", caption)
