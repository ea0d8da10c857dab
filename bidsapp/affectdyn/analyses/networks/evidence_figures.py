"""Figures of the tests: gradient space, surrogates, stability and questionnaires."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from affectdyn.analyses.networks.space import GRADIENTS
from affectdyn.models.states_space import weighted_distance
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import (
    BLUE,
    GREY,
    INK,
    SMALL,
    VERMILION,
    canvas,
    colours,
    dots_by_group,
    finish,
    heat_map,
    ink_on,
    key,
    legend,
    null_histogram,
    short,
)

_POLES = ("unimodal to default", "somatomotor to visual", "default to control")
_MOST_ITEMS = 60
_NULLS = {
    "permuted": ("States with their networks shuffled", GREY, ".", 0.2),
    "surrogate": ("States fitted to surrogates", INK, "+", 0.6),
}


def gradient_figure(states: pd.DataFrame, null: pd.DataFrame, published: bool) -> Figure:
    figure, panels = canvas(3.3 + 0.15 * published, 1, 3)
    names = [f"Gradient {at + 1} (z)" + f"\n{pole}" * published for at, pole in enumerate(_POLES)]
    reach = 1.12 * max(states[GRADIENTS].abs().max().max(), null[GRADIENTS].abs().max().max())
    for axes, (across, up) in zip(panels, combinations(range(3), 2), strict=True):
        x, y = GRADIENTS[across], GRADIENTS[up]
        for kind, own in null.groupby("kind"):
            _, colour, marker, alpha = _NULLS[kind]
            axes.scatter(own[x], own[y], 14, colour, alpha=alpha, marker=marker, linewidths=0.6)
        for row, colour in zip(states.to_dict("records"), colours(len(states)), strict=True):
            disc = {"boxstyle": "circle,pad=0.2", "facecolor": colour, "edgecolor": "white"}
            axes.text(
                row[x],
                row[y],
                row["state"],
                ha="center",
                va="center",
                size=SMALL,
                color=ink_on(colour),
                bbox=disc,
            )
        limits = (-reach, reach)
        axes.set(xlabel=names[across], ylabel=names[up], xlim=limits, ylim=limits)
    legend(figure, [key(*_NULLS[kind][:3]) for kind in null["kind"].unique()])
    caption = "Numbered discs are the states. All axes have one scale."
    return finish(figure, "States in gradient space", caption)


def nulls_figure(
    states: pd.DataFrame, null: pd.DataFrame, fits: pd.DataFrame, flips: pd.DataFrame
) -> Figure | None:
    """Any of the last three may be empty."""
    shown = []
    if len(null):
        sets = (
            null.loc[null["kind"] == "permuted", GRADIENTS].to_numpy().reshape(-1, len(states), 3)
        )
        observed = weighted_distance(states[GRADIENTS].to_numpy())
        shown.append(("Gradient distance", "Shuffled networks", observed, weighted_distance(sets)))
    for table, measure, label, title in (
        (fits, "gradient_distance", "Gradient distance", "Surrogates"),
        (fits, "dwell_time", "Dwell time (s)", "Surrogates"),
        (flips, "gain", "Gain (nats per volume)", "Sign flips"),
    ):
        if len(table) and table[measure].notna().all():
            values = table[measure].to_numpy()
            shown.append((label, title, values[0], values[1:]))
    if not shown:
        return None
    figure, (panels,) = canvas(2.4, 1, len(shown), squeeze=False)
    for axes, (label, title, observed, values) in zip(panels, shown, strict=True):
        null_histogram(axes, values, float(observed))
        axes.set(xlabel=label, title=title)
        axes.locator_params(axis="x", nbins=4)
    panels[0].set_ylabel("Count")
    caption = "The line is the data, and grey is the null."
    caption += " Dwell time has no test: it can differ from the surrogates' in noise alone." * bool(
        len(fits)
    )
    caption += " The gain is how much better the states fit than a single one." * bool(len(flips))
    return finish(figure, "The data against the nulls", caption)


def stability_figure(restarts: pd.DataFrame, halves: pd.DataFrame) -> Figure:
    figure, (panels,) = canvas(2.7, 1, 1 + bool(len(halves)), squeeze=False)
    excess = restarts["free_energy"] - restarts["free_energy"].min()
    panels[0].scatter(excess[1:], restarts["time_course_r"][1:], 26, BLUE, alpha=0.7)
    panels[0].scatter(0, 1, 70, VERMILION, marker="*")
    panels[0].set(
        title="Restarts",
        xlabel="Free energy above the best (nats)",
        ylabel="Agreement with the best (r)",
        ylim=(min(0, restarts["time_course_r"].min() - 0.05), 1.05),
    )
    panels[0].set_xlim(np.array([-0.05, 1.05]) * max(excess.max(), 1))
    if len(halves):
        groups = {
            str(state): own["time_course_r"].to_numpy() for state, own in halves.groupby("state")
        }
        dots_by_group(panels[1], list(groups.values()), list(groups), colours(len(groups)))
        panels[1].set(title="Split halves", xlabel="State", ylabel="Agreement between halves (r)")
        panels[1].set_ylim(min(0, halves["time_course_r"].min() - 0.05), 1.05)
    caption = (
        "Agreement is the correlation of matched states' probabilities over all volumes. Each dot "
        "is a restart or a split, and the star is the model that is reported."
    )
    return finish(figure, "Stability", caption)


def loadings_figure(name: str, loadings: pd.DataFrame, components: pd.DataFrame) -> Figure:
    table = loadings.pivot(index="item", columns="component", values="loading")
    strongest = table.abs().max(axis=1).nlargest(_MOST_ITEMS).index
    order = table.loc[strongest].abs().idxmax(axis=1).sort_values(kind="stable").index
    figure, (left, right) = canvas(max(2.6, 1 + 0.15 * len(order)), 1, 2, width_ratios=[2, 1])
    items, columns = [short(item, 30) for item in order], list(map(str, table.columns))
    heat_map(
        left, table.loc[order].to_numpy(), items, columns, "Loading", cmap="RdBu_r", vmin=-1, vmax=1
    )
    left.set_xlabel("Component")
    _scree(right, components.head(30))
    caption = (
        f"Loadings after varimax, from {components['n'].iloc[0]} participants, and the eigenvalues "
        "before it. The dashed line is the variance of a single item."
    )
    if len(order) < len(table):
        caption += f" The {len(order)} items that load most, of {len(table)}, are shown."
    return finish(figure, f"Components of {name}", caption)


def _scree(axes: Axes, components: pd.DataFrame) -> None:
    axes.plot(components["component"], components["eigenvalue"], "o-", markersize=4, clip_on=False)
    axes.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
    axes.set(xlabel="Component", ylabel="Eigenvalue", ylim=(0, None), box_aspect=0.8)
    axes.locator_params(axis="x", integer=True)
