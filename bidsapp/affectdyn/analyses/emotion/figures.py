"""The figures of the emotion analysis."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, Patch
from numpy.typing import NDArray

from affectdyn.analyses.emotion.options import PUBLISHED, EmotionOptions
from affectdyn.models import markov
from affectdyn.reports import plotting
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import BLUE, GREY, INK, ORANGE, canvas, finish

_USUAL = dict(
    zip(
        PUBLISHED,
        (plotting.VERMILION, plotting.GREEN, plotting.PURPLE, ORANGE, GREY, BLUE, plotting.SKY),
        strict=True,
    )
)
_NULL_NAMES = {"phase": "Shared-phase surrogates", "wavelet": "Wavelet surrogates (the paper's)"}


def palette(options: EmotionOptions) -> list[str]:
    if options.states == list(_USUAL):
        return list(_USUAL.values())
    others = iter(plotting.colours(len(options.states)))
    return [GREY if state == options.baseline else next(others) for state in options.states]


def _legend(figure: plotting.Canvas, options: EmotionOptions) -> None:
    handles = [
        Patch(color=colour, label=state)
        for state, colour in zip(options.states, palette(options), strict=True)
    ]
    figure.legend(
        handles=handles, loc="outside upper center", ncols=min(7, len(handles)), handlelength=1.2
    )


def run_figure(
    name: str, scores: NDArray, censoring: pd.DataFrame, options: EmotionOptions, threshold: float
) -> Figure:
    figure, (traces, states, motion) = canvas(3.9, 3, sharex=True, height_ratios=[3.2, 0.55, 1.1])
    times = censoring["time"].to_numpy()
    for score, colour in zip(scores.T, palette(options), strict=True):
        traces.plot(times, score, color=colour, linewidth=0.8)
    traces.set_ylabel("Score (a.u.)")
    plotting.ribbon(states, times, markov.label_volumes(scores), palette(options))
    states.set_ylabel("State")
    plotting.motion_trace(
        motion,
        times,
        censoring["framewise_displacement"].to_numpy(),
        np.isnan(scores[:, 0]),
        threshold,
    )
    figure.align_ylabels()
    _legend(figure, options)
    caption = (
        "Each map's score, the state with the highest score, and framewise displacement (FD). "
        "Censored volumes are gaps above and shaded below; a dashed line marks the threshold."
    )
    return finish(figure, name, caption)


def transitions_figure(matrix: NDArray, options: EmotionOptions, whose: str) -> Figure:
    figure, (left, right) = canvas(4.0, 1, 2, width_ratios=[1.15, 1])
    left.set_title(" ")  # Keeps the top row clear of the edge.
    plotting.heat_map(left, matrix, options.states, options.states, "Probability", vmin=0)
    left.set(xlabel="To", ylabel="From")
    _graph(right, np.nan_to_num(matrix), options)
    caption = (
        f"{whose} The diagonal is the probability of staying. In the graph, an arrow has the "
        "colour "
        "of the state that it leaves and a width that grows with its probability; "
        f"{options.baseline} "
        "is placed in the middle by convention, not by the data."
    )
    return finish(figure, "Transitions from one volume to the next", caption)


def _graph(axes: Axes, matrix: NDArray, options: EmotionOptions) -> None:
    states, colours = options.states, palette(options)
    ring = [state for state in states if state != options.baseline]
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(ring)) + 0.5) / len(ring)
    places = {
        state: (np.cos(angle), np.sin(angle)) for state, angle in zip(ring, angles, strict=True)
    }
    places[options.baseline] = (0.0, 0.0)
    moves = matrix * (1 - np.eye(len(states)))
    strength = moves / (moves.max() or 1)
    for flat in np.argsort(strength, axis=None)[-60:]:
        source, target = np.unravel_index(flat, strength.shape)
        if share := strength[source, target]:
            axes.add_patch(
                FancyArrowPatch(
                    places[states[source]], places[states[target]], connectionstyle="arc3,rad=0.14",
                    arrowstyle="-|>", mutation_scale=7 + 7 * share, shrinkA=15, shrinkB=15,
                    linewidth=4.5 * share, color=colours[source], alpha=0.25 + 0.7 * share,
                )
            )  # fmt: skip
    for state, colour in zip(states, colours, strict=True):
        x, y = places[state]
        axes.scatter(x, y, 520, colour, edgecolors="white", zorder=3)
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
        axes.text(
            x * 1.04,
            y + (0.25 if y > 0.1 else -0.25),
            state,
            ha="center",
            va="center",
            bbox=backing,
            zorder=4,
        )
    axes.set(xlim=(-1.45, 1.45), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()


def states_figure(by_state: pd.DataFrame, options: EmotionOptions) -> Figure:
    names = {
        "occupancy": "Occupancy (share of volumes)",
        "dwell_time": "Dwell time (s)",
        "hubness": "Hubness (share of entries)",
    }
    figure, panels = canvas(3.2, 1, 3)
    for axes, (measure, name) in zip(panels, names.items(), strict=True):
        groups = [
            by_state.loc[by_state["state"] == state, measure].to_numpy(float)
            for state in options.states
        ]
        plotting.dots_by_group(axes, groups, options.states, palette(options))
        axes.set_ylabel(name)
    caption = (
        "Each dot is a participant, and bars are means. Hubness is the share of a state's incoming "
        "transitions that come from other states, so a state that is brief has a high one."
    )
    return finish(figure, "The states", caption)


def nulls_figure(gains: pd.DataFrame, chain: str) -> Figure:
    kinds = list(gains["surrogate"].unique())
    figure, (panels,) = canvas(2.6, 1, len(kinds), squeeze=False)
    for axes, kind, colour in zip(panels, kinds, (BLUE, ORANGE), strict=False):
        axes.hist(gains.loc[gains["surrogate"] == kind, "delta_bic"], bins=40, color=colour)
        axes.axvline(0, color=INK, linewidth=1, linestyle="--")
        axes.set(title=_NULL_NAMES[kind], xlabel="ΔBIC per participant", ylabel="Surrogate chains")
    caption = (
        "How much better the real chain predicts real held-out participants than each chain fitted "
        "to surrogates; values right of the dashed line favour the real one. Shared-phase "
        "surrogates "
        "keep the scores' autocorrelation and their correlations with each other. Wavelet "
        "surrogates "
        "keep only the first, so overlapping maps alone will beat them."
    )
    return finish(figure, f"{chain} against the nulls", caption)


def transients_figure(table: pd.DataFrame, options: EmotionOptions, chain: str) -> Figure:
    states = options.states
    columns = min(4, len(states))
    rows = -(-len(states) // columns)
    figure, grid = canvas(0.7 + 1.75 * rows, rows, columns, sharey=True, squeeze=False)
    for axes in grid.ravel()[len(states) :]:
        axes.set_axis_off()
    for axes, start in zip(grid.ravel(), states, strict=False):
        for state, colour in zip(states, palette(options), strict=True):
            own = table[(table["from_state"] == start) & (table["state"] == state)]
            axes.plot(own["seconds"], own["predicted"], color=colour, linewidth=1.2)
            axes.plot(own["seconds"], own["observed"], "o", color=colour, markersize=2.8)
            axes.vlines(
                own["seconds"],
                own["observed"] - own["observed_se"],
                own["observed"] + own["observed_se"],
                color=colour,
                linewidth=0.7,
            )
        axes.set_title(f"From {start}")
    figure.supxlabel("Time later (s)", size=9.5)
    figure.supylabel("Probability", size=9.5)
    _legend(figure, options)
    caption = (
        "Lines are the chain's predictions. Dots are held-out participants' means, with their "
        "standard errors."
    )
    return finish(figure, f"{chain}: what follows each state", caption)


def reliability_figure(curve: pd.DataFrame) -> Figure:
    figure, axes = canvas(2.6)
    axes.fill_between(
        curve["participants"], curve["low"], curve["high"], color=BLUE, alpha=0.2, linewidth=0
    )
    axes.plot(curve["participants"], curve["icc"], "o-", color=BLUE, markersize=4)
    axes.set(xlabel="Participants averaged", ylabel="ICC(2,1)")
    axes.set_ylim(top=1.02)
    caption = (
        "Agreement between the two halves' mean matrices, in random subsamples. The band holds "
        "95% of them."
    )
    return finish(figure, "Reliability by sample size", caption)
