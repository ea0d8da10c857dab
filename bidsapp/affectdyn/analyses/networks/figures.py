"""Figures of the states themselves, and of one run."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch
from numpy.typing import NDArray

from affectdyn.reports import plotting
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import GREY, PALE, canvas, finish

_COLUMNS = 4


def state_colours(n_states: int) -> list[str]:
    """No two alike, however many states there are."""
    more = [mpl.colors.to_hex(colour) for colour in mpl.colormaps["tab20b"](np.arange(20))]
    return [*plotting.PALETTE, *more[2::4], *more[::4], *more[3::4], *more[1::4]][:n_states]


def short(names: Sequence[str], most: int = 14) -> list[str]:
    return [name if len(name) <= most else f"{name[: most - 1]}…" for name in names]


def state_legend(figure: Canvas, n_states: int) -> None:
    handles = [
        Patch(color=colour, label=f"State {at + 1}")
        for at, colour in enumerate(state_colours(n_states))
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=min(n_states, 8))


def _panels(n: int, height: float, columns: int = _COLUMNS, **grid: Any) -> tuple[Canvas, list]:
    columns = min(n, columns)
    rows = -(-n // columns)
    figure, panels = canvas(height * rows + 0.8, rows, columns, squeeze=False, **grid)
    for spare in panels.flat[n:]:
        spare.remove()
    return figure, list(panels.flat[:n])


def radar_figure(means: NDArray, networks: list[str]) -> Figure:
    columns = 2 if len(means) == 4 else 3
    figure, panels = _panels(len(means), 2.6, columns, subplot_kw={"projection": "polar"})
    angles = np.linspace(0, 2 * np.pi, len(networks) + 1)
    reach = 1.1 * np.abs(means).max()
    for at, (axes, colour) in enumerate(zip(panels, state_colours(len(means)), strict=True)):
        axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(-reach, reach), yticks=[])
        axes.plot(np.linspace(0, 2 * np.pi, 90), np.zeros(90), color=GREY, lw=0.8, ls="--")
        axes.plot(angles, np.r_[means[at], means[at, 0]], color=colour)
        axes.fill(angles[:-1], means[at], color=colour, alpha=0.25)
        axes.set_xticks(angles[:-1], short(networks, 12), size=6.5)
        for label, angle in zip(axes.get_xticklabels(), angles, strict=False):
            side = np.sin(angle)
            label.set_ha("center" if abs(side) < 0.05 else "left" if side > 0 else "right")
        axes.tick_params(pad=-3)
        axes.grid(color=PALE)
        axes.spines["polar"].set_color(PALE)
        axes.set_title(f"State {at + 1}")
    caption = (
        "Each state's mean in each network. The dashed ring is the run's mean; the centre is "
        f"{reach:.2f} SD below it, and the rim as far above."
    )
    return finish(figure, "Network activity in each state", caption)


def covariance_figure(covariances: NDArray, networks: list[str]) -> Figure:
    figure, panels = _panels(len(covariances), 2.3)
    reach, names = np.abs(covariances).max(), short(networks)
    size = min(7.5, 110 / len(names))
    for at, axes in enumerate(panels):
        shown = axes.imshow(covariances[at], cmap="RdBu_r", vmin=-reach, vmax=reach)
        axes.set_title(f"State {at + 1}")
        lowest = at + _COLUMNS >= len(panels)
        axes.set_xticks(
            *((range(len(names)), names) if lowest else ([], [])), rotation=90, size=size
        )
        axes.set_yticks(*(([], []) if at % _COLUMNS else (range(len(names)), names)), size=size)
        axes.tick_params(length=0)
    figure.colorbar(shown, ax=panels, label="Covariance (SD²)", shrink=0.6)
    return finish(figure, "Covariance in each state", "The diagonal holds each network's variance.")


def ribbons_figure(paths: dict[str, NDArray], n_states: int, seconds: float, total: int) -> Figure:
    longest = max(map(len, paths.values()))
    labels = np.full((len(paths), longest), -1)
    for row, path in zip(labels, paths.values(), strict=True):
        row[: len(path)] = path
    figure, axes = canvas(1.2 + 0.13 * len(paths))
    axes.imshow(
        np.ma.masked_less(labels, 0),
        cmap=mpl.colors.ListedColormap(state_colours(n_states)),
        vmin=-0.5,
        vmax=n_states - 0.5,
        aspect="auto",
        interpolation="nearest",
        extent=(0, longest * seconds, len(paths) - 0.5, -0.5),
    )
    axes.set_yticks(range(len(paths)), short(list(paths), 28), size=7)
    axes.set_xlabel("Time (s)")
    state_legend(figure, n_states)
    which = "each run" if total == len(paths) else f"the first {len(paths)} of {total:,} runs"
    return finish(figure, "States over time", f"The likeliest path of {which}. White is censored.")


def measures_figure(by_state: pd.DataFrame, transitions: NDArray) -> Figure:
    figure, (*panels, last) = canvas(3.1, 1, 3, width_ratios=[1, 1, 1.25])
    names = [str(number + 1) for number in range(len(transitions))]
    titles = {"occupancy": "Occupancy", "dwell_time": "Dwell time (s)"}
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        groups = [own[measure].to_numpy(float) for _, own in by_state.groupby("state")]
        plotting.dots_by_group(axes, groups, names, state_colours(len(names)))
        axes.set(xlabel="State", ylabel=title, ylim=(0, None))
    shown = last.imshow(
        np.where(np.eye(len(names)), np.nan, transitions),
        cmap="cividis",
        vmin=0,
        extent=(0.5, len(names) + 0.5, len(names) + 0.5, 0.5),
    )
    ticks = range(1, len(names) + 1, 1 + len(names) // 13)
    last.set(xlabel="To state", ylabel="From state", xticks=ticks, yticks=ticks)
    figure.colorbar(shown, ax=last, label="Probability per volume", shrink=0.8)
    caption = (
        "Each dot is a participant, and bars are means. On the right, the model's transition "
        "probabilities, without those of staying."
    )
    return finish(figure, "Occupancy, dwell time and transitions", caption)


def run_figure(
    name: str,
    series: pd.DataFrame,
    states: pd.DataFrame | None,
    censoring: pd.DataFrame,
    threshold: float,
) -> Figure:
    times = censoring["time"].to_numpy(float)
    half = (times[1] - times[0]) / 2
    heights = [0.3] * (states is not None) + [0.4 + 0.12 * series.shape[1], 0.7]
    figure, (*top, carpet, motion) = canvas(
        sum(heights) + 0.9, len(heights), sharex=True, height_ratios=heights
    )
    if states is not None:
        path, n_states = states["state"].fillna(0).to_numpy(int) - 1, states.shape[1] - 1
        plotting.ribbon(top[0], times, path, state_colours(n_states))
        top[0].set_ylabel("State", rotation=0, ha="right", va="center")
        state_legend(figure, n_states)
    shown = carpet.imshow(
        series.to_numpy(float).T,
        cmap=mpl.colormaps["RdBu_r"].with_extremes(bad=GREY),
        vmin=-3,
        vmax=3,
        aspect="auto",
        interpolation="nearest",
        extent=(times[0] - half, times[-1] + half, series.shape[1] - 0.5, -0.5),
    )
    carpet.set_yticks(range(series.shape[1]), short(list(series), 24), size=7.5)
    figure.colorbar(shown, ax=carpet, label="SD", pad=0.01, aspect=12)
    displacement = censoring["framewise_displacement"].to_numpy(float)
    censored = series.isna().all(axis=1).to_numpy()
    plotting.motion_trace(motion, times, displacement, censored, threshold)
    caption = "The standardised network series, over head motion. Grey is censored or lacking."
    return finish(figure, name, caption)
