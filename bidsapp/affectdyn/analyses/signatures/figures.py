"""Figures of prediction, tracking and specificity."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from affectdyn.reports import plotting, timelines
from affectdyn.reports.parts import Figure, number
from affectdyn.reports.plotting import (
    BLUE,
    GREY,
    INK,
    canvas,
    colours,
    dots_by_group,
    finish,
    first_of,
    heat_map,
    key,
    short,
)
from affectdyn.stats.classification import cluster

MAX_PANELS = 6
_MOST_COURSES, _MOST_LINES, _MOST_CONDITIONS = 4, 10, 40
_UNITS = (
    "A map's score is its dot product, in the data's units; a trained signature's is its "
    "predicted rating."
)


def intervals(axes: Axes, rows: pd.DataFrame, names: Sequence[str], label: str) -> None:
    """One estimate with its interval a row, from the top down."""
    at = np.arange(len(rows))
    axes.hlines(at, rows["ci_low"], rows["ci_high"], color=GREY)
    axes.scatter(rows["estimate"], at, 26, BLUE, zorder=3)
    axes.axvline(0, color=INK, linewidth=0.6)
    plotting.name_rows(axes, [short(name, 22) for name in names], banded=True)
    axes.set_xlabel(label)


def prediction(
    samples: pd.DataFrame, each: NDArray, rows: pd.DataFrame, lead: str, rating: str, units: str
) -> Figure:
    """`rows` are the results for overall r, and `each` the participants' own r under `lead`."""
    within = bool(np.isfinite(each).any())
    widths = [3, *[0.7] * within, 2.2]
    figure, (left, *middle, right) = canvas(
        max(3.4, 0.8 + 0.17 * len(rows)), 1, len(widths), width_ratios=widths
    )
    known = samples.dropna(subset=lead).sort_values("rating", kind="stable")
    points = known[["rating", lead]].to_numpy(float)
    lines = [points[own] for own in known.groupby("participant_id").indices.values()]
    alpha = float(np.clip(2.5 / np.sqrt(len(lines)), 0.06, 0.45))
    left.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.7, alpha=alpha))
    left.scatter(*points.T, 9, BLUE, alpha=min(1, 1.5 * alpha), linewidths=0)
    ends = np.array([known["rating"].min(), known["rating"].max()])
    left.plot(
        ends, np.polyval(np.polyfit(known["rating"], known[lead], 1), ends), color=INK, linewidth=2
    )
    left.set(xlabel=f"Observed {short(rating)}", ylabel=units, title=short(lead))
    for axes in middle:
        dots_by_group(axes, [each], [""], [BLUE])
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set(
            ylabel="r within each participant",
            ylim=(-1.08, 1.08),
            xticks=[],
            yticks=[-1, -0.5, 0, 0.5, 1],
        )
    right.set_title("All signatures")
    intervals(right, rows, list(rows["term"]), "r over all samples (95% CI)")
    return finish(
        figure,
        "Predicted against observed",
        "Each thin line joins one participant's rating levels; the thick line is the overall fit. "
        + "In the middle, each dot is one of those participants, and the bar their mean. " * within
        + "Trained feature sets are cross-validated.",
    )


def _course_strips(
    time: NDArray, n: int, height: float, *, rated: bool
) -> tuple[plotting.Canvas, list[Axes]]:
    right = 0.85 if rated else 0.25
    span = timelines.span_of(time)
    figure, rows = timelines.strips([height] * n, span, right=right, top=0.3, gap=0.33)
    for axes in rows:
        axes.yaxis.set_label_coords(-0.78 / (plotting.WIDTH - timelines.MARGIN - right), 0.5)
    return figure, rows


def _course(
    axes: Axes, time: NDArray, score: NDArray, title: str, label: str, rating: NDArray | None
) -> None:
    """A score over time, and the rating on an axis of its own."""
    axes.plot(time, score, color=BLUE, linewidth=1.3)
    axes.set_title(title, loc="left", pad=3)
    axes.set_ylabel(label, color=BLUE)
    axes.yaxis.set_major_formatter(lambda value, _: f"{round(value, 12):g}".replace("-", "−"))
    axes.tick_params(axis="y", colors=BLUE)
    axes.locator_params(axis="y", nbins=3)
    if rating is not None:
        twin = axes.twinx()
        twin.plot(time, rating, color=INK, linewidth=1)
        twin.spines["right"].set_visible(True)
        twin.set_ylabel("Rating")
        twin.locator_params(axis="y", nbins=3)


def run_scores(
    run: str,
    scores: pd.DataFrame,
    names: Sequence[str],
    maps: Collection[str],
    *,
    time: NDArray,
    kept: NDArray,
    rating: NDArray | None,
    window: float,
) -> Figure:
    """Those of `names` that are not `maps` are saved models."""
    shown = names[:MAX_PANELS]
    # Single volumes swing so widely that they would flatten the score beside the rating.
    volumes = [
        name
        for name in shown
        if name in maps and (rating is None or scores[f"{name}_window"].isna().all())
    ]
    figure, rows = _course_strips(time, len(shown), 0.8, rated=rating is not None)
    for name, axes in zip(shown, rows, strict=True):
        timelines.shade_volumes(axes, time, ~kept)
        if name in volumes:
            axes.plot(time, scores[f"{name}_dot"], color="#AAAAAA", linewidth=0.5)
        kind, label = ("map", "Dot product") if name in maps else ("model", "Predicted")
        title = f"The {kind} {short(name, 60)}"
        _course(axes, time, scores[f"{name}_window"].to_numpy(float), title, label, rating)
    caption = (
        f"Scores in {window:g} s windows (blue){' and of single volumes (grey)' * bool(volumes)}"
        f"{', and the rating on its own scale (black)' * (rating is not None)}. Censored volumes "
        "are shaded. A score is relative to the rest of its run."
    )
    caption += first_of(len(shown), len(names), "signatures")
    return finish(figure, f"Scores over time: {run}", caption)


def tracking(
    mean: pd.DataFrame, table: pd.DataFrame, names: Sequence[str], window: float
) -> Figure:
    stimulus, shown = mean["stimulus"].iloc[0], names[:_MOST_COURSES]
    own = mean[mean["stimulus"] == stimulus]
    group = table[(table["level"] == "group_mean") & (table["window"] == window)].set_index(
        "signature"
    )
    time, rating = own["time"].to_numpy(float), own["rating"].to_numpy(float)
    figure, rows = _course_strips(time, len(shown), 1.1, rated=True)
    for name, axes in zip(shown, rows, strict=True):
        score, error = own[[f"{name}_window", f"{name}_sem"]].to_numpy(float).T
        axes.fill_between(time, score - error, score + error, color=BLUE, alpha=0.25, linewidth=0)
        title = f"{short(name, 60)}: r = {number(group.at[name, 'estimate'], 2)}"
        _course(axes, time, score, title, "Score", rating)
    first = f" Only {stimulus} is drawn; r is over all runs." * (mean["stimulus"].nunique() > 1)
    caption = (
        f"The group's mean score in {window:g} s windows (blue, ± standard error), and the "
        f"rating on its own scale (black). {_UNITS}{first}"
    )
    caption += first_of(len(shown), len(names), "signatures")
    return finish(figure, "Tracking the continuous rating", caption)


def window_lengths(table: pd.DataFrame, names: Sequence[str]) -> Figure:
    shown = names[:_MOST_LINES]
    looks = list(zip(map(short, shown), colours(len(shown)), plotting.MARKERS, strict=False))
    figure, panels = canvas(
        2.9 + plotting.legend_height([look[0] for look in looks]), 1, 2, sharey=True
    )
    titles = {"participant": "Within participants", "group_mean": "Group mean"}
    seconds = sorted(table["window"].dropna().unique())
    places = [("volume", np.nan), ("volume_hrf", np.nan), *(("window", one) for one in seconds)]
    ticks = ["vol.", "vol.\nHRF", *(f"{one:g}" for one in seconds)]
    for axes, (level, title) in zip(panels, titles.items(), strict=True):
        for at, (name, (_, colour, marker)) in enumerate(zip(shown, looks, strict=True)):
            own = table[(table["signature"] == name) & (table["level"] == level)]
            r = [
                own.loc[
                    (own["scores"] == kind) & (own["window"].isna() | (own["window"] == s)),
                    "estimate",
                ].mean()
                for kind, s in places
            ]
            x = np.arange(len(r)) + 0.6 * ((at + 0.5) / len(shown) - 0.5)
            axes.plot(x[:2], r[:2], marker, color=colour, markersize=4)
            axes.plot(x[2:], r[2:], marker=marker, color=colour, markersize=4, linewidth=1)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set(title=title, xlabel="Window (s)")
    panels[0].set_ylabel("r with the rating")
    plotting.legend(figure, [key(*look) for look in looks])
    caption = (
        "Single volumes (vol.) are scored by the activation weights alone, against the rating "
        "as it is and convolved with the haemodynamic response (HRF)."
    )
    caption += first_of(len(shown), len(names), "signatures")
    return finish(figure, "Tracking by volume and at each window length", caption)


def condition_scores(scores: pd.DataFrame, names: Sequence[str]) -> Figure:
    shown, known = names[:MAX_PANELS], list(scores["condition"].unique())
    conditions = known[:_MOST_CONDITIONS]
    labels = [short(one, 22) for one in conditions]
    figure, panels = plotting.panel_grid(
        len(shown), 2 if len(shown) == 4 else 3, 0.85 + max(0.9, 0.3 * len(conditions)), sharey=True
    )
    for axes, name in zip(panels, shown, strict=True):
        own = scores[scores["signature"] == name]
        groups = [own.loc[own["condition"] == one, "score"].to_numpy(float) for one in conditions]
        plotting.dots_by_row(axes, groups, labels, [BLUE] * len(groups))
        axes.set(title=short(name, 24), xlabel="Score")
        axes.locator_params(axis="x", nbins=4)
    caption = f"Each dot is a participant, and bars are means. {_UNITS}"
    caption += first_of(len(shown), len(names), "signatures")
    caption += first_of(len(conditions), len(known), "conditions")
    return finish(figure, "Scores by condition", caption)


def accuracy_matrices(matrices: dict[str, NDArray], conditions: Sequence[str]) -> Figure:
    height = 1.5 + 0.25 * len(conditions)
    figure, panels = canvas(
        height * len(matrices), len(matrices), 2, squeeze=False, width_ratios=(1.7, 1)
    )
    for (left, right), (name, matrix) in zip(panels, matrices.items(), strict=True):
        drawn = scipy.cluster.hierarchy.dendrogram(cluster(matrix - 0.5), no_plot=True)
        order = drawn["leaves"]
        shown = np.where(np.eye(len(order)), np.nan, matrix[np.ix_(order, order)])
        ordered = [short(conditions[at], 18) for at in order]
        heat_map(left, shown, ordered, ordered, "Accuracy", vmin=0.5, vmax=1)
        left.set_title(f"By {short(name)}")
        for across, level in zip(drawn["icoord"], drawn["dcoord"], strict=True):
            right.plot(np.add(level, 0.5), (np.array(across) - 5) / 10, color=INK, linewidth=1)
        plotting.name_rows(right, ordered)
        right.set(xlabel="Mean accuracy between clusters", xlim=(0.5, 1.01))
    caption = (
        "Single-interval accuracy at the best cutoff, which is optimistic, and its "
        "average-linkage clustering."
    )
    return finish(figure, "Which conditions are told apart", caption)
