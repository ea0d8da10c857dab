"""Figures of the states themselves, and of one run."""

import textwrap

import matplotlib as mpl
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.reports import plotting, timelines
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import GREY, PALE, SMALL, canvas, colours, finish, short

_MOST_SPOKES = 20


def _states(n_states: int) -> dict[str, str]:
    return {f"State {at + 1}": colour for at, colour in enumerate(colours(n_states))}


def _wrapped(name: str) -> str:
    lines = textwrap.wrap(plotting.words(name), 9, break_long_words=False)
    if len(lines) > 3:
        lines = [*lines[:2], " ".join(lines[2:])]
    return "\n".join(short(line, 12) for line in lines)


def radar_figure(means: NDArray, networks: list[str]) -> Figure:
    """A table of colours instead, where the networks are too few or too many for spokes."""
    title, reach = "Network activity in each state", 1.1 * np.abs(means).max()
    if not 3 <= len(networks) <= _MOST_SPOKES:
        figure, axes = canvas(1.4 + 0.14 * len(networks))
        rows, states = [short(name) for name in networks], [str(at + 1) for at in range(len(means))]
        plotting.heat_map(
            axes, means.T, rows, states, "Mean (SD)", cmap="RdBu_r", vmin=-reach, vmax=reach
        )
        axes.set_xlabel("State")
        return finish(figure, title, "Each state's mean in each network, less the run's mean.")
    # Many names point outwards, as they would meet at the top and the bottom if they lay level.
    radial = len(networks) > 10
    names = [short(name, 12) if radial else _wrapped(name) for name in networks]
    label = plotting.text_width(names, SMALL)
    columns = min(len(means), 2 if len(means) == 4 else 3)
    cell, rows_needed = plotting.WIDTH / columns, -(-len(means) // columns)
    side = min(1.9, cell - 2 * label - 0.25)
    above = 0.3 + (
        label + 0.05 if radial else 0.07 + 0.13 * max(name.count("\n") + 1 for name in names)
    )
    height = side + 2 * above - 0.15
    figure = plotting.sheet(rows_needed * height)
    angles, turn = np.linspace(0, 2 * np.pi, len(names) + 1), np.linspace(0, 2 * np.pi, 90)
    x, y = np.sin(angles), np.cos(angles)
    for at, (state, colour) in enumerate(_states(len(means)).items()):
        row, column = divmod(at, columns)
        axes = plotting.place(
            figure, (column + 0.5) * cell - side / 2, row * height + above, side, side
        )
        axes.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02))
        axes.set_axis_off()
        axes.plot(np.outer(x, [0, 1]).ravel(), np.outer(y, [0, 1]).ravel(), color=PALE, lw=0.8)
        axes.plot(np.sin(turn), np.cos(turn), color=PALE, lw=0.8)
        axes.plot(np.sin(turn) / 2, np.cos(turn) / 2, color="#555555", lw=0.7, ls="--", zorder=4)
        radii = (np.r_[means[at], means[at, 0]] / reach + 1) / 2
        axes.fill(
            radii * x, radii * y, facecolor=(colour, 0.55), edgecolor=plotting.INK, lw=0.9, zorder=3
        )
        for name, across, up, angle in zip(names, x, y, np.degrees(angles), strict=False):
            look = {"ha": "left" if across > -0.05 else "right", "va": "center"}
            if radial:
                look |= {
                    "rotation": 90 - angle + 180 * (across <= -0.05),
                    "rotation_mode": "anchor",
                }
            elif abs(across) < 0.05:
                look = {"ha": "center", "va": "bottom" if up > 0 else "top"}
            elif up < -0.85:
                look["va"] = "top"
            axes.text(1.06 * across, 1.06 * up, name, look, size=SMALL)
        axes.set_title(state, pad=72 * (above - 0.22), weight="bold")
    caption = (
        "Each state's mean in each network. The dashed ring is the run's mean; the centre is "
        f"{reach:.2f} SD below it, and the rim as far above."
    )
    return finish(figure, title, caption)


def covariance_figure(covariances: NDArray, networks: list[str]) -> Figure:
    n, names = len(networks), [short(name, 22 if len(networks) <= 10 else 18) for name in networks]
    label = plotting.text_width(names, SMALL) + 0.15
    columns = min(len(covariances), 4 if n <= 12 else 3 if n <= 19 else 2)
    side = min(3.6, (plotting.WIDTH - label - 1) / columns - 0.12)
    figure = plotting.sheet(-(-len(covariances) // columns) * (side + 0.3) + label)
    reach, step = np.abs(covariances).max(), int(np.ceil(0.11 * n / side))
    ticks = range(0, n, step), names[::step]
    for at, covariance in enumerate(covariances):
        row, column = divmod(at, columns)
        axes = plotting.place(
            figure, label + column * (side + 0.12), 0.27 + row * (side + 0.3), side, side
        )
        shown = axes.imshow(
            covariance, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest"
        )
        axes.set(title=f"State {at + 1}", xticks=[], yticks=[], frame_on=False)
        axes.tick_params(length=0)
        if at + columns >= len(covariances):
            axes.set_xticks(*ticks, rotation=90, size=SMALL)
        if not column:
            axes.set_yticks(*ticks, size=SMALL)
    bar = plotting.place(figure, label + columns * (side + 0.12), 0.27, 0.13, side)
    figure.colorbar(shown, cax=bar, label="Covariance (SD²)")
    caption = "The diagonal holds each network's variance."
    caption += f" One network in {step} is named." * (step > 1)
    return finish(figure, "Covariance in each state", caption)


def ribbons_figure(paths: dict[str, NDArray], n_states: int, seconds: float, total: int) -> Figure:
    longest = max(map(len, paths.values()))
    labels = np.full((len(paths), longest), -1)
    for row, path in zip(labels, paths.values(), strict=True):
        row[: len(path)] = path
    names, states = [short(name, 36) for name in paths], _states(n_states)
    span = (0, longest * seconds)
    figure, (axes,) = timelines.strips(
        [0.15 * len(paths)],
        span,
        left=plotting.text_width(names, SMALL) + 0.2,
        top=plotting.legend_height(list(states)),
    )
    timelines.ribbons(axes, span, labels, names, colours(n_states))
    axes.tick_params(axis="y", labelsize=SMALL)
    plotting.legend(figure, plotting.swatches(states))
    caption = "The likeliest path of each run. White is censored, or after the run's end."
    return finish(
        figure, "States over time", caption + plotting.first_of(len(paths), total, "runs")
    )


def measures_figure(by_state: pd.DataFrame, transitions: NDArray) -> Figure:
    names = [str(number + 1) for number in range(len(transitions))]
    if len(names) <= 8:
        figure, panels = canvas(3.1, 1, 3, width_ratios=[1, 1, 1.6])
    else:
        figure, whole = canvas(max(5.4, 0.17 * len(names)))
        whole.remove()
        mosaic = figure.subplot_mosaic("ac;bc")
        panels = [mosaic[name] for name in "abc"]
    titles = {"occupancy": "Occupancy (share of volumes)", "dwell_time": "Dwell time (s)"}
    for axes, (measure, title) in zip(panels, titles.items(), strict=False):
        groups = [own[measure].to_numpy(float) for _, own in by_state.groupby("state")]
        plotting.dots_by_group(axes, groups, names, colours(len(names)))
        axes.set(xlabel="State", ylabel=title, ylim=(0, None))
    moves = np.where(np.eye(len(names)), np.nan, transitions)
    plotting.heat_map(panels[2], moves, names, names, "Probability per volume", vmin=0)
    panels[2].set(xlabel="To state", ylabel="From state")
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
    times, names = censoring["time"].to_numpy(float), [short(name, 24) for name in series]
    span, key = timelines.span_of(times), _states(0 if states is None else states.shape[1] - 1)
    tall, top = 0.3 + 0.125 * len(names), plotting.legend_height(list(key)) if key else 0.1
    heights = [0.25] * bool(key) + [tall, 0.6]
    figure, (*ribbon, carpet, motion) = timelines.strips(
        heights, span, left=timelines.margin_for(names), right=0.8, top=top
    )
    if states is not None:
        path = states["state"].fillna(0).to_numpy(int) - 1
        timelines.ribbons(ribbon[0], span, path[None], ["State"], list(key.values()))
        plotting.legend(figure, plotting.swatches(key))
    shown = carpet.imshow(
        series.to_numpy(float).T,
        cmap=mpl.colormaps["RdBu_r"].with_extremes(bad=GREY),
        vmin=-3,
        vmax=3,
        aspect="auto",
        interpolation="nearest",
        interpolation_stage="data",
        extent=(*span, len(names) - 0.5, -0.5),
    )
    plotting.name_rows(carpet, names, size=SMALL)
    bar = carpet.inset_axes((1.012, 0, 0.016, min(1, 1.6 / tall)))
    figure.colorbar(shown, cax=bar, label="Signal (SD)", ticks=[-3, 0, 3], extend="both")
    displacement = censoring["framewise_displacement"].to_numpy(float)
    censored = series.isna().all(axis=1).to_numpy()
    moved = timelines.motion_trace(motion, times, displacement, censored, threshold)
    caption = "The likeliest state of each volume. " * bool(key)
    caption += f"Each network's standardised series; grey is censored or lacking. {moved}"
    return finish(figure, f"Network series: {name}", caption)
