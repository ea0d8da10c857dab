"""The figures of the conflict analysis, but for the networks' diagrams and the maps."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from affectdyn.analyses.conflict.columns import POSTERIOR
from affectdyn.analyses.conflict.contrasts import CONTRASTS
from affectdyn.analyses.conflict.diagram import RESPONSE_COLOURS
from affectdyn.reports import plotting, timelines
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    VERMILION,
    canvas,
    finish,
    key,
    legend,
    name_rows,
    short,
    words,
)

_MOST_TRIALS = 200
_ACROSS = 5


def contrast_figure(people: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    shown = [contrast for contrast in CONTRASTS if contrast.name in tests.index]
    figure, axes = canvas(0.9 + 0.4 * len(shown))
    groups = [people[contrast.name].to_numpy(float) for contrast in shown]
    plotting.dots_by_row(axes, groups, [contrast.title for contrast in shown], [BLUE] * len(shown))
    rows = tests.loc[[contrast.name for contrast in shown]]
    axes.hlines(range(len(shown)), rows["ci_low"], rows["ci_high"], INK, linewidth=1.6)
    axes.set_xlabel("Difference in median correct response time (ms)")
    caption = "Each dot is a participant. Black marks are means with their 95% intervals."
    return finish(figure, "Response-time contrasts", caption)


def comparison_figure(models: pd.DataFrame) -> Figure:
    held_out = models["gain_over_drift"].notna().any()
    figure, (panels,) = canvas(
        1.5 + 0.36 * len(models), 1, 1 + held_out, sharey=True, squeeze=False
    )
    at = np.arange(len(models))
    if held_out:
        colours = np.where(models["baseline"] == 1, GREY, BLUE)
        panels[0].axvline(0, color=GREY, linewidth=0.8)
        panels[0].errorbar(
            models["gain_over_drift"], at, xerr=2 * models["gain_se"], fmt="none", ecolor=INK
        )
        panels[0].scatter(models["gain_over_drift"], at, 45, colours, zorder=3)
        panels[0].set_xlabel("Held-out log-likelihood, less drift's\n(higher is better)")
    for criterion, marker, shift in (
        ("AIC", "o", -0.21),
        ("AICc", "x", -0.07),
        ("HQC", "s", 0.07),
        ("BIC", "^", 0.21),
    ):
        values = models[criterion.lower()]
        panels[-1].plot(values - values.min(), at + shift, marker, markersize=4.5, label=criterion)
    panels[-1].set_xlabel("Criterion, less its lowest\n(lower is better)")
    panels[-1].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, borderaxespad=0)
    names = [short(name) + " †" * (not row["admissible"]) for name, row in models.iterrows()]
    for axes in panels:
        name_rows(axes, names, banded=True)
    caption = (
        "Bars are two standard errors over participants or families; baselines are grey. "
        * bool(held_out)
    )
    caption += "† No solution is admissible. " * (not models["admissible"].all())
    return finish(
        figure, "Model comparison", caption + "The criteria are of the fit to all trials."
    )


def restart_figure(restarts: pd.DataFrame, models: pd.DataFrame) -> Figure:
    names = list(models.index[models["baseline"] == 0])
    figure, panels = plotting.panel_grid(len(names), _ACROSS, 2.1, 0.65)
    for axes, name in zip(panels, names, strict=True):
        own = restarts[restarts["model"] == name].sort_values("reads_as_on")  # Blue on top.
        row = models.loc[name]
        gap = own["log_likelihood"] - row["log_likelihood"]
        axes.scatter(
            own["distance"],
            gap,
            c=np.where(own["reads_as_on"], BLUE, GREY),
            **plotting.dot_style(len(own)),
        )
        axes.plot(0, 0, "o", markerfacecolor="none", markersize=8, color=INK)
        axes.set_ylim(min(gap.min(), -1) * 1.08, max(gap.max(), 0) + max(-gap.min(), 1) * 0.08)
        r = (
            ""
            if np.isnan(row["distance_r"])
            else f"\nr = {row['distance_r']:.2f}".replace("-", "−")
        )
        axes.set_title(short(name, 18) + (r or "\n"), size=9)
    legend(
        figure,
        [
            key("1 means “on”", BLUE, "o"),
            key("1 no longer means “on”", GREY, "o"),
            key("Chosen solution", INK, "o", markerfacecolor="none", markersize=8),
        ],
    )
    figure.supxlabel("Summed squared distance from the chosen solution")
    for axes in panels[::_ACROSS]:
        axes.set_ylabel("Log-likelihood,\nless the chosen one's")
    caption = (
        "Each dot is a restart, and r is Spearman's, over the blue ones. Dots far to the right at "
        "the ring's height are different tables that fit equally well. Those well above "
        "the ring fit better, but are not admissible."
    )
    return finish(figure, "Fit against distance from the chosen solution", caption)


def path_figure(states: pd.DataFrame, model: str, run: str) -> Figure:
    """`states` is one run's table of hidden states."""
    shown = states.head(_MOST_TRIALS)
    nodes = [name for name in shown if name + POSTERIOR in shown]
    names, span = [short(words(node)) for node in nodes], (0.5, len(shown) + 0.5)
    figure, (responses, paths) = timelines.strips(
        [0.2, 0.45 * max(len(nodes), 1)], span, "Trial", left=timelines.margin_for(names), top=0.38
    )
    codes = pd.Index(RESPONSE_COLOURS).get_indexer(shown["response"])
    timelines.ribbons(responses, span, codes[None], ["response"], list(RESPONSE_COLOURS.values()))
    trial = np.arange(1, len(shown) + 1)
    for at, node in enumerate(nodes):
        floor = at + 0.43
        paths.fill_between(trial, floor, floor - 0.86 * shown[node], step="mid", color=PALE, lw=0)
        paths.axhline(floor, color=GREY, linewidth=0.4)
    timelines.lanes(paths, trial, shown[[node + POSTERIOR for node in nodes]].to_numpy(float))
    name_rows(paths, names)
    paths.locator_params(axis="x", integer=True)
    keys = plotting.swatches(RESPONSE_COLOURS | {"on in the likeliest path": PALE})
    legend(figure, [*keys, key("probability of being on", INK, linewidth=0.9)])
    caption = (
        f"{run}. Each node's probability runs from 0 at the foot of its row to 1 at the height of "
        f"the shading.{plotting.first_of(len(shown), len(states), 'trials')}"
    )
    return finish(figure, f"Hidden paths of {model}", caption)


def design_figure(design: pd.DataFrame, inflation: Mapping[str, float], remark: str) -> Figure:
    design = design.loc[:, design.std() > 0]
    labels = [
        short(words(name)) + (f" ({inflation[name]:.1f})" if name in inflation else "")
        for name in design.columns
    ]
    figure, (axes,) = timelines.strips(
        [0.3 * max(len(labels), 1)],
        (0, len(design) - 1),
        "Volume",
        left=timelines.margin_for(labels),
    )
    heights = (design - design.min()) / (design.max() - design.min())
    timelines.lanes(axes, np.arange(len(design)), heights.to_numpy(float), BLUE)
    name_rows(axes, labels)
    caption = (
        f"{remark} Each is scaled to its row. Gaps are censored volumes; confounds and drifts are "
        "not shown."
    )
    return finish(figure, "GLM design", caption)


def times_figure(trials: pd.DataFrame, median: float) -> Figure:
    """One participant's response times, run after run."""
    figure, (axes,) = timelines.strips([1.9], (0, len(trials) + 1), "Trial", top=0.38)
    trial, times = np.arange(1, len(trials) + 1), 1000 * trials["response_time"].fillna(0)
    correct, kind = trials["correct"] == 1, trials["incongruent"]
    for label, chosen, colour, marker in (
        ("Congruent", correct & (kind == 0), BLUE, "o"),
        ("Incongruent", correct & (kind == 1), ORANGE, "s"),
        ("Neither", correct & kind.isna(), GREY, "o"),
        ("Error or miss", ~correct, VERMILION, "x"),
    ):
        if chosen.any():
            size = 4.5 if marker == "x" else 2.8
            axes.plot(trial[chosen], times[chosen], marker, color=colour, ms=size, label=label)
    axes.axhline(1000 * median, color=INK, linewidth=0.8, linestyle="--", label="Median")
    starts = np.flatnonzero(np.diff(trials["run"]))
    for start in starts:
        axes.axvline(start + 1.5, color=PALE, zorder=0)
    axes.set_ylabel("Response time (ms)")
    legend(figure, axes.get_legend_handles_labels()[0])
    caption = "The median parts fast from slow. Misses are drawn at 0."
    return finish(
        figure, "Response times", caption + " Upright lines part the runs." * bool(len(starts))
    )
