"""The figures of one run: its recordings, and their prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from affectdyn.analyses.autonomic.options import HEART, SKIN, WORDS
from affectdyn.analyses.autonomic.quality import stretches
from affectdyn.analyses.autonomic.traces import EXCERPTS
from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    VERMILION,
    WIDTH,
    Canvas,
    canvas,
    finish,
)

COLOURS = {HEART: VERMILION, SKIN: BLUE}
_EXCERPT_TITLES = ("Start of the scan", "Longest rejection, or else the middle", "End of the scan")


def recording_figure(
    name: str,
    series: pd.DataFrame,
    traces: pd.DataFrame,
    beats: pd.DataFrame | None,
    channels: Mapping[str, Mapping[str, Any]],
) -> Figure:
    """`series` has the columns `time` and `censored` too."""
    rows = [list(EXCERPTS)] * (beats is not None) + [[measure] * 3 for measure in channels]
    figure = Canvas(figsize=(WIDTH, 0.3 + 1.45 * len(rows)), layout="constrained")
    panels = figure.subplot_mosaic(rows)  # type: ignore[arg-type]
    times = series["time"].to_numpy()
    step = times[1] - times[0]
    for measure, channel in channels.items():
        axes, raw = panels[measure], traces[traces["trace"] == measure]
        rejected = series[measure].isna() & (series["censored"] == 0)
        for flags, colour in ((series["censored"] == 1, PALE), (rejected, ORANGE)):
            spans = [(times[a] - step / 2, (b - a) * step) for a, b in stretches(flags.to_numpy())]
            _shade(axes, spans, colour)
        if measure == HEART and beats is not None:
            good = beats[beats["accepted"] == 1]
            axes.plot(good["onset"], good["rate"], ".", color=GREY, markersize=1.5)
        axes.plot(raw["time"], raw["value"], color=GREY, linewidth=0.6)
        axes.plot(times, series[measure], color=COLOURS[measure], linewidth=1.1)
        label = f"{WORDS[measure].capitalize()}\n({str(channel['units'] or 'as recorded')[:16]})"
        axes.set(ylabel=label, xlim=(0, len(times) * step))
    axes.set_xlabel("Time (s)")
    caption = (
        "Coloured lines are means for each volume, and grey marks what they were made from. "
        "Orange stretches failed the quality gate; pale ones are censored volumes."
    )
    if beats is not None:
        for excerpt, title in zip(EXCERPTS, _EXCERPT_TITLES, strict=True):
            _excerpt(panels[excerpt], traces, excerpt, beats, len(times) * step)
            panels[excerpt].set_title(title, loc="left")
        panels[EXCERPTS[0]].set_ylabel(str(channels[HEART]["column"])[:18])
        caption = (
            "Top: the waveform, with a dot at each beat. Dashed lines are the scan's start and "
            "end, "
            f"and green ticks the scanner's triggers, where they were recorded. {caption}"
        )
    return finish(figure, f"Recordings: {name}", caption)


def _excerpt(
    axes: Axes, traces: pd.DataFrame, excerpt: str, beats: pd.DataFrame, end: float
) -> None:
    wave = traces[traces["trace"] == excerpt]
    axes.set_yticks([])
    if len(wave) < 2:
        axes.text(0.5, 0.5, "Not recorded", ha="center", transform=axes.transAxes)
        return
    first, last = wave["time"].iloc[[0, -1]]
    onsets = beats["onset"].to_numpy(float)
    edges = np.concatenate([[min([first, *onsets[:1]])], onsets, [max([last, *onsets[-1:]])]])
    rejected = stretches(np.append(True, beats["accepted"] == 0))
    _shade(axes, [(edges[a], edges[b] - edges[a]) for a, b in rejected], ORANGE)
    axes.plot(wave["time"], wave["value"], color=INK, linewidth=0.7)
    near = onsets[(onsets >= first) & (onsets <= last)]
    axes.plot(
        near, np.interp(near, wave["time"], wave["value"]), "o", color=VERMILION, markersize=3
    )
    triggers = traces.loc[traces["trace"] == "trigger", "time"]
    axes.vlines(triggers, 0, 0.12, transform=axes.get_xaxis_transform(), color=GREEN, linewidth=1.5)
    for edge in (0, end):
        axes.axvline(edge, color=GREY, linestyle="--", linewidth=0.8)
    axes.set_xlim(first - 0.2, last + 0.2)
    axes.margins(y=0.18)


def _shade(axes: Axes, spans: list[tuple[float, float]], colour: str) -> None:
    alpha = 1 if colour == PALE else 0.35
    axes.broken_barh(
        spans, (0, 1), transform=axes.get_xaxis_transform(), color=colour, alpha=alpha, linewidth=0
    )


def prediction_figure(
    name: str, series: pd.DataFrame, shifts: pd.DataFrame, most_lag: float
) -> Figure:
    """`most_lag` is in seconds."""
    measures = list(shifts["outcome"].unique())
    figure, rows = canvas(
        0.6 + 1.6 * len(measures),
        len(measures),
        2,
        squeeze=False,
        width_ratios=[2.4, 1],
        sharex="col",
    )
    for measure, (course, lags) in zip(measures, rows, strict=True):
        times, colour = series["time"], COLOURS[measure]
        band = series[[f"{measure}_null_low", f"{measure}_null_high"]].to_numpy().T
        course.fill_between(times, *band, color=PALE, linewidth=0, label="Null")
        course.plot(
            times, series[f"{measure}_standardised"], color=INK, linewidth=0.8, label="Observed"
        )
        course.plot(
            times, series[f"{measure}_predicted"], color=colour, linewidth=1.1, label="Predicted"
        )
        course.set(ylabel=f"{WORDS[measure].capitalize()}\n(SD)", xlim=(0, times.iloc[-1]))
        own = shifts[shifts["outcome"] == measure].sort_values("lag")
        null, shown = own.loc[own["far"] == 1, "r"], own[own["lag"].abs() <= most_lag]
        lags.axhspan(*null.quantile([0.025, 0.975]), color=PALE, linewidth=0)
        lags.axhline(null.mean(), color=GREY, linewidth=0.8)
        lags.plot(shown["lag"], shown["r"], color=colour)
        lags.plot(0, own.loc[own["shift"] == 0, "r"].iloc[0], "o", color=INK, markersize=4)
        lags.set_ylabel("r")
    course.set_xlabel("Time (s)")
    lags.set_xlabel("Lag (s)")
    figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    caption = (
        "Left: each measure without its trend, and its cross-validated prediction. Right: accuracy "
        "with the measure moved in time; at a negative lag the brain follows the body, and the dot "
        "is no lag. Grey bands hold 95% of the predictions, and of the accuracies, that come of "
        "shifting the measure by 30 s or more."
    )
    return finish(figure, f"Prediction: {name}", caption)
