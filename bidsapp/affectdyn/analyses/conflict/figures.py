"""The figures of the conflict analysis, but for the networks' diagrams and the maps."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from affectdyn.analyses.conflict.columns import POSTERIOR
from affectdyn.analyses.conflict.contrasts import CONTRASTS
from affectdyn.analyses.conflict.diagram import RESPONSE_COLOURS
from affectdyn.models.trial_networks.trials import RESPONSES
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import BLUE, GREY, INK, ORANGE, PALE, VERMILION, canvas, finish

_MOST_TRIALS = 200


def contrast_figure(people: pd.DataFrame, tests: pd.DataFrame) -> Figure:
    shown = [contrast for contrast in CONTRASTS if contrast.name in tests.index]
    figure, axes = canvas(0.9 + 0.4 * len(shown))
    rng = np.random.default_rng(0)
    axes.axvline(0, color=GREY, linewidth=0.8)
    for at, contrast in enumerate(shown):
        values, row = people[contrast.name].dropna(), tests.loc[contrast.name]
        jitter = rng.uniform(-0.22, 0.22, len(values))
        axes.scatter(
            values, at + jitter, 16 if len(values) < 80 else 7, BLUE, alpha=0.5, linewidths=0
        )
        axes.plot([row["ci_low"], row["ci_high"]], [at, at], color=INK, linewidth=2)
        axes.plot(row["estimate"], at, "|", color=INK, markersize=13, markeredgewidth=2)
    axes.set_yticks(range(len(shown)), [contrast.title for contrast in shown])
    axes.set(
        xlabel="Difference in median correct response time (ms)", ylim=(len(shown) - 0.4, -0.6)
    )
    caption = "Each dot is a participant. Black marks are means with their 95% intervals."
    return finish(figure, "Response-time contrasts", caption)


def comparison_figure(models: pd.DataFrame) -> Figure:
    held_out = models["gain_over_drift"].notna().any()
    figure, (panels,) = canvas(
        1.3 + 0.34 * len(models), 1, 1 + held_out, sharey=True, squeeze=False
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
    figure.legend(loc="outside right upper")
    names = [name + " †" * (not row["admissible"]) for name, row in models.iterrows()]
    panels[0].set_yticks(at, names)
    panels[0].set_ylim(len(models) - 0.5, -0.5)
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
    across = min(len(names), 5)
    figure, grid = canvas(
        0.3 + 2.1 * -(-len(names) // across), -(-len(names) // across), across, squeeze=False
    )
    for axes, name in zip(grid.ravel(), names, strict=False):
        own, row = restarts[restarts["model"] == name], models.loc[name]
        gap = own["log_likelihood"] - row["log_likelihood"]
        axes.scatter(
            own["distance"],
            gap,
            6,
            np.where(own["reads_as_on"], BLUE, ORANGE),
            alpha=0.5,
            linewidths=0,
        )
        axes.plot(0, 0, "o", markerfacecolor="none", color=INK)
        axes.set_ylim(min(gap.min(), -1) * 1.08, max(gap.max(), 0) + max(-gap.min(), 1) * 0.08)
        r = (
            ""
            if np.isnan(row["distance_r"])
            else f"\nr = {row['distance_r']:.2f}".replace("-", "−")
        )
        axes.set_title(name + (r or "\n"), size=9)
    for axes in grid.ravel()[len(names) :]:
        axes.remove()
    figure.supxlabel("Summed squared distance from the chosen solution", size=9.5)
    for axes in grid[:, 0]:
        axes.set_ylabel("Log-likelihood,\nless the chosen one's")
    caption = (
        "Each dot is a restart, orange where 1 no longer means “on”; the ring is the chosen one. r "
        "is Spearman's, over the blue dots. Dots far to the right at the ring's height are "
        "different tables that fit "
        "equally well."
    )
    return finish(figure, "Fit against distance from the chosen solution", caption)


def path_figure(states: pd.DataFrame, model: str, run: str) -> Figure:
    """`states` is one run's table of hidden states."""
    states = states.head(_MOST_TRIALS)
    nodes = [name for name in states if name + POSTERIOR in states]
    figure, rows = canvas(
        0.9 + 0.55 * len(nodes),
        len(nodes) + 1,
        sharex=True,
        squeeze=False,
        height_ratios=[0.4] + [1] * len(nodes),
    )
    trial = np.arange(1, len(states) + 1)
    colours = states["response"].map(dict(zip(RESPONSES, RESPONSE_COLOURS, strict=True)))
    rows[0, 0].scatter(trial, np.zeros(len(trial)), 70, list(colours), marker="|", linewidths=2.5)
    rows[0, 0].set_yticks([])
    for axes, node in zip(rows[1:, 0], nodes, strict=True):
        axes.fill_between(trial, states[node], step="mid", color=PALE, linewidth=0)
        axes.plot(trial, states[node + POSTERIOR], color=INK, linewidth=0.9)
        axes.set(ylim=(-0.05, 1.05), yticks=[0, 1])
    for axes, name in zip(rows[:, 0], ["response", *nodes], strict=True):
        axes.set_ylabel(name.replace("_", "\n"), rotation=0, ha="right", va="center", size=9)
    rows[-1, 0].set(xlabel="Trial", xlim=(0.5, len(states) + 0.5))
    caption = (
        f"{run}, up to {_MOST_TRIALS} trials. Lines are the probability that each node is on; "
        "shading is the Viterbi path. Responses are fast (blue), slow (orange) or errors (red)."
    )
    return finish(figure, f"Hidden paths of {model}", caption)


def design_figure(design: pd.DataFrame, inflation: Mapping[str, float], remark: str) -> Figure:
    design = design.loc[:, design.std() > 0]
    figure, axes = canvas(0.7 + 0.36 * design.shape[1])
    for at, (_, values) in enumerate(design.items()):
        centred = values - values.mean()
        axes.plot(0.48 * centred / centred.abs().max() - at, color=BLUE, linewidth=0.9)
    labels = [
        f"{name} ({inflation[name]:.1f})" if name in inflation else name for name in design.columns
    ]
    axes.set_yticks(-np.arange(design.shape[1]), labels)
    axes.set(xlabel="Volume", xlim=(0, len(design) - 1))
    caption = f"{remark} Gaps are censored volumes; confounds and drifts are not shown."
    return finish(figure, "GLM design", caption)


def times_figure(trials: pd.DataFrame, median: float) -> Figure:
    """One participant's response times, run after run."""
    figure, axes = canvas(2.4)
    trial, times = np.arange(1, len(trials) + 1), 1000 * trials["response_time"]
    correct = (trials["correct"] == 1).to_numpy()
    colours = trials["incongruent"].map({0: BLUE, 1: ORANGE}).fillna(GREY)
    axes.scatter(trial[correct], times[correct], 12, list(colours[correct]), linewidths=0)
    axes.scatter(
        trial[~correct], times[~correct].fillna(0), 18, VERMILION, marker="x", linewidths=1
    )
    axes.axhline(1000 * median, color=INK, linewidth=0.8, linestyle="--")
    for start in np.flatnonzero(np.diff(trials["run"])):
        axes.axvline(start + 1.5, color=PALE)
    axes.set(xlabel="Trial", ylabel="Response time (ms)")
    caption = (
        "Congruent trials are blue, incongruent ones orange, and others grey. Crosses are errors, "
        "with misses at 0. The dashed line is the median that parts fast from slow."
    )
    return finish(figure, "Response times", caption)
