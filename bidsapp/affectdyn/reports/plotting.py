"""The one look of all figures, in Okabe and Ito's colour-blind-safe colours."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure as Canvas
from matplotlib.rcsetup import cycler
from numpy.typing import NDArray

from affectdyn.reports.parts import Figure

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW = "#56B4E9", "#CC79A7", "#F0E442"
INK, GREY, PALE = "#222222", "#8A8A8A", "#E6E6E6"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, "#332288", "#882255", "#999933")
WIDTH = 9.5

mpl.rcParams.update(
    {
        "font.size": 9.5,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.formatter.useoffset": False,
        "legend.frameon": False,
        "text.parse_math": False,  # A dollar sign in a user's label is a dollar sign.
    }
)


def canvas(
    height: float, rows: int = 1, columns: int = 1, *, width: float = WIDTH, **grid: Any
) -> tuple[Canvas, Any]:
    """A figure and its axes, as `plt.subplots` gives them. Sizes are in inches."""
    figure = Canvas(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **grid)


def finish(figure: Canvas, title: str, caption: str) -> Figure:
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format="png", dpi=130, metadata={"Software": None}, pil_kwargs={"compress_level": 3}
    )
    return Figure(title, caption, buffer.getvalue())


def colours(n: int) -> list[str]:
    return [PALETTE[at % len(PALETTE)] for at in range(n)]


def ribbon(axes: Axes, times: NDArray, labels: NDArray, palette: Sequence[str]) -> None:
    """A strip coloured by each volume's state, from 0. Negative labels are censored, and white."""
    half = (times[1] - times[0]) / 2
    axes.imshow(
        np.ma.masked_less(labels, 0)[None],
        cmap=ListedColormap(list(palette)),
        vmin=-0.5,
        vmax=len(palette) - 0.5,
        aspect="auto",
        interpolation="nearest",
        extent=(times[0] - half, times[-1] + half, 0, 1),
    )
    axes.set_yticks([])


def motion_trace(
    axes: Axes, times: NDArray, displacement: NDArray, censored: NDArray, threshold: float
) -> None:
    """Framewise displacement, with the threshold dashed and censored volumes shaded."""
    half = (times[1] - times[0]) / 2
    spans = [(time - half, 2 * half) for time in times[censored]]
    axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=PALE, linewidth=0)
    axes.plot(times, displacement, color=INK, linewidth=0.8)
    if threshold:
        axes.axhline(threshold, color=VERMILION, linewidth=0.8, linestyle="--")
    axes.set(xlabel="Time (s)", ylabel="FD (mm)", xlim=(times[0] - half, times[-1] + half))
    axes.set_ylim(bottom=0)


def heat_map(
    axes: Axes,
    values: NDArray,
    rows: Sequence[str],
    columns: Sequence[str],
    label: str,
    **image: Any,
) -> None:
    """A matrix with its colour bar, and its numbers where they fit."""
    shown = axes.imshow(values, **{"cmap": "cividis", **image})
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    axes.figure.colorbar(shown, ax=axes, label=label, shrink=0.8)
    if max(values.shape) <= 10:
        for (row, column), value in np.ndenumerate(values):
            light = (
                np.isnan(value)
                or np.dot(shown.to_rgba(np.array([value]))[0, :3], [0.3, 0.6, 0.1]) > 0.5
            )
            text = "n/a" if np.isnan(value) else f"{value:.2f}"
            axes.text(
                column, row, text, ha="center", va="center", size=8, color=INK if light else "white"
            )


def dots_by_group(
    axes: Axes, groups: Sequence[NDArray], names: Sequence[str], palette: Sequence[str]
) -> None:
    """One dot a participant, with each group's mean as a bar."""
    rng = np.random.default_rng(0)
    for at, (values, colour) in enumerate(zip(groups, palette, strict=True)):
        values = values[np.isfinite(values)]
        size = 22 if len(values) < 80 else 7
        axes.scatter(
            at + rng.uniform(-0.17, 0.17, len(values)),
            values,
            size,
            colour,
            alpha=0.8,
            linewidths=0,
        )
        if len(values):
            axes.hlines(values.mean(), at - 0.3, at + 0.3, color=INK, linewidth=1.6)
    tilted: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        if sum(map(len, names)) > 22
        else {}
    )
    axes.set_xticks(
        range(len(names)),
        [name if len(name) <= 24 else f"{name[:23]}…" for name in names],
        **tilted,
    )
    axes.set_xlim(-0.6, len(names) - 0.4)
