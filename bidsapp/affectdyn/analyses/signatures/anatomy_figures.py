"""Figures of a signature's edges, lesions and subsets."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import LineCollection

from affectdyn.reports.parts import Figure, plural
from affectdyn.reports.plotting import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SMALL,
    VERMILION,
    canvas,
    finish,
    name_rows,
    place,
    sheet,
    short,
    text_width,
)

MAX_EDGES = 300
_GAP = 0.06  # radians between networks


def circular_edges(parcels: pd.DataFrame, core: pd.DataFrame) -> Figure:
    """Parcels on a ring, by network, joined by the strongest core edges of each sign."""
    used = parcels.dropna(subset="weight").fillna({"network": "parcels"})
    networks = list(used["network"].unique())
    rank = used["network"].map(networks.index).sort_values(kind="stable")
    gap = _GAP if len(networks) <= 30 else 0
    step = (2 * np.pi - gap * len(networks)) / len(used)
    angle = pd.Series((np.arange(len(used)) + 0.5) * step + rank.to_numpy() * gap, rank.index)
    points = dict(
        zip(used.loc[angle.index, "label"], np.exp(1j * (np.pi / 2 - angle)), strict=True)
    )
    along = np.linspace(0, 1, 24)
    names = [short(name, 16) for name in networks] * bool(gap)
    reach = 1.15 / (1 - text_width(names, SMALL) / 2.25)  # Half a panel is 2.25 inches.
    figure = sheet(4.85)
    panels = [place(figure, left, 0.3, 4.5, 4.5) for left in (0.12, 4.88)]
    for axes, sign, colour in zip(panels, (1, -1), (VERMILION, BLUE), strict=True):
        own = core[core["core"] == sign]
        shown = own.head(MAX_EDGES)
        curves = []
        for first, second in zip(
            shown["first"].map(points), shown["second"].map(points), strict=True
        ):
            pull = (first + second) / 2 * max(0.0, 0.75 - abs(first - second) / 2)
            path = (1 - along) ** 2 * first + 2 * along * (1 - along) * pull + along**2 * second
            curves.append(np.column_stack([path.real, path.imag]))
        widths = 0.3 + 1.5 * shown["weight"].abs() / core["weight"].abs().max()
        axes.add_collection(
            LineCollection(curves, colors=colour, linewidths=list(widths), alpha=0.55)
        )
        for at, name in enumerate(names):
            low, high = angle[rank == at].min() - step / 2, angle[rank == at].max() + step / 2
            arc = 1.04 * np.exp(1j * (np.pi / 2 - np.linspace(low, high, 41)))
            axes.plot(
                arc.real,
                arc.imag,
                color=INK if at % 2 else GREY,
                linewidth=5,
                solid_capstyle="butt",
            )
            label = 1.06 * arc[20]
            side, outward = ("left", label) if label.real > 0 else ("right", -label)
            axes.text(
                label.real,
                label.imag,
                name,
                ha=side,
                va="center",
                size=SMALL,
                rotation=np.degrees(np.angle(outward)),
                rotation_mode="anchor",
            )
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
        axes.set_title(f"{'Positive' if sign > 0 else 'Negative'}: {plural(len(own), 'edge')}")
        axes.set_axis_off()
    caption = (
        "Edges whose weight and encoding both pass the false discovery rate with one sign. "
        "Positive edges strengthen as the rating rises. Width is weight; at most "
        f"{MAX_EDGES} of each sign are drawn."
    )
    return finish(figure, "Core edges", caption)


def lesions(table: pd.DataFrame, variance: pd.DataFrame) -> Figure:
    figure, (left, right) = canvas(1.3 + 0.27 * len(variance), 1, 2, sharey=True)
    at, lost = np.arange(len(variance)), table.iloc[1:]
    left.axvline(table["r"].iloc[0], color=INK, linewidth=0.8, linestyle="--", label="whole brain")
    for retrained, marker, colour, label in (
        (1, "o", BLUE, "retrained"),
        (0, "x", VERMILION, "not retrained"),
    ):
        left.scatter(
            lost.loc[lost["retrained"] == retrained, "r"],
            at,
            28,
            colour,
            marker=marker,
            label=label,
        )
    name_rows(left, [short(name, 22) for name in variance["network"]], banded=True)
    left.set_xlabel("Cross-validated r without the network")
    left.set_xlim(min(0, table["r"].min() - 0.03), max(0, table["r"].max()) + 0.05)
    left.locator_params(axis="x", nbins=5)
    start = np.zeros(len(at))
    parts = {
        "only_network": ("network only", ORANGE),
        "shared": ("shared", GREY),
        "only_others": ("others only", "#D4D4D4"),
    }
    for column, (label, colour) in parts.items():
        width = variance[column].clip(lower=0).to_numpy()
        right.barh(at, width, 0.7, start, color=colour, label=label)
        start += width
    right.tick_params(axis="y", length=0)
    right.set_xlabel("Variance explained in held-out thirds (R²)")
    for axes in (left, right):
        axes.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=1, handletextpad=0.4
        )
    caption = (
        "Left: each network's parcels and all their edges are removed. This uses the first split "
        "into folds, so the whole brain's r may differ from that above. Right: the rating is "
        "regressed on the predictions of that network and of all the others. That regression is "
        "fitted in the held-out third, so even a useless network gets a little."
    )
    return finish(figure, "Lesions and variance partitioning", caption)


def subsets(table: pd.DataFrame) -> Figure:
    figure, axes = canvas(3.0)
    counts = sorted(table["networks"].unique())
    for count, shade in zip(counts, np.linspace(0.9, 0, len(counts)), strict=True):
        own = table[table["networks"] == count]
        axes.plot(
            own["parcels"],
            own["r"],
            "o-",
            markersize=4,
            color=colormaps["viridis"](shade),
            label=str(count),
        )
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set(xlabel="Parcels in the set", ylabel="Cross-validated r")
    if len(counts) > 1:
        figure.legend(
            title="Networks\ndrawn from", loc="outside right center", ncols=-(-len(counts) // 10)
        )
    caption = (
        f"The mean of {table['draws'].max()} random sets of parcels, with the edges among them."
    )
    return finish(figure, "Random subsets", caption)
