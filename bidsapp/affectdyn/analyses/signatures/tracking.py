"""Whether signatures follow a continuous rating, in windows of several lengths and by volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.clips import (
    CLIP_VARIANCE,
    in_one_order,
    named_clips,
    ratings_disagree,
)
from affectdyn.analyses.signatures.derivatives import People, RunData, all_runs
from affectdyn.analyses.signatures.facts import Facts
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.same_stimuli import as_results
from affectdyn.analyses.signatures.scoring import ParticipantScorer, SignatureSet
from affectdyn.analyses.signatures.stimuli import MIN_LABELLED_SHARE
from affectdyn.errors import listing
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stats import tracking
from affectdyn.stats.permutation import Untestable
from affectdyn.stats.prediction import defined_mean, null_interval
from affectdyn.stats.pvalues import holm, resampled_p
from affectdyn.stats.tracking import TrackedRun

_MEASURES = {"participant": "tracking_r", "group_mean": "tracking_group_r"}


def stimulus_of(run: RunData) -> str:
    """Runs are taken to show the same thing if they have the same session and run number."""
    known = dict(run.record.name.key)
    return "_".join(f"{key}-{known[key]}" for key in ("ses", "task", "run") if key in known)


@dataclass(frozen=True)
class Tracked:
    """`by_run` has each run's Fisher z in the leading window: (sources, signatures)."""

    by_run: pd.DataFrame
    findings: Findings


def track(cohort: Cohort, people: People, signatures: SignatureSet) -> Tracked:
    """The stage that correlates scores with the continuous rating, where runs have one."""
    findings, by_run = Findings(cohort), pd.DataFrame()
    if any(run.rating is not None for run in all_runs(people)):
        with findings.or_note("The continuous rating was not tracked"):
            by_run = _track(people, signatures, findings)
    return Tracked(by_run, findings)


def _track(people: People, signatures: SignatureSet, findings: Findings) -> pd.DataFrame:
    options, names = findings.cohort.settings.options(SignatureOptions), signatures.names
    lacking = [run.record.source for run in all_runs(people) if run.rating is None]
    if lacking:
        findings.notes.append(
            f"{len(lacking)} run(s) have no continuous rating: {listing(lacking)}."
        )
    if not names:
        raise Untestable("there is no signature to track it with. Train one, or give --model")
    windows = list(dict.fromkeys((options.window, *options.other_windows)))

    runs, plain, convolved = _scored_runs(people, signatures, windows, findings)
    kinds = [("window", seconds) for seconds in windows] + [
        ("volume", np.nan),
        ("volume_hrf", np.nan),
    ]
    times = [_times(run, len(one.rating)) for run, one in zip(runs, plain, strict=True)]
    _write_runs(runs, plain, times, names, findings)
    z = [tracking.run_fisher_z(one)[: len(names)] for one in plain]

    shown = [_rows_of_clips(run, own) for run, own in zip(runs, times, strict=True)]
    named = np.mean([len(clips) > 0 for clips in shown]) >= MIN_LABELLED_SHARE
    if named and _orders_differ(plain, shown):
        findings.facts = Facts(clips_reordered=True).as_json()
        unnamed = [run.record.source for run, own in zip(runs, shown, strict=True) if own.empty]
        if unnamed:
            findings.notes.append(f"Runs that name no clips are not tracked: {listing(unnamed)}.")
        plain, convolved = in_one_order(plain, shown), in_one_order(convolved, shown)
        times = [runs[0].repetition_time * np.arange(len(plain[0].rating))] * len(plain)
    has_events = np.median([len(run.trials) for run in runs]) > 1
    order_unknown = not named and has_events and ratings_disagree(plain)
    if order_unknown:
        findings.notes.append(
            "The events name no clips, and the continuous ratings do not show one order for "
            "everyone, so tracking is tested only for the stimuli that were shown."
        )
    parts = [
        tracking.track(own, options.surrogates, findings.rng("tracking"))
        for own in (plain, convolved)
    ]
    found = tracking.Tracking(*map(np.hstack, zip(*parts, strict=True)))
    least = CLIP_VARIANCE if np.median([len(clips) for clips in shown]) > 1 else 1.0
    inflations = [max(signatures.inflation(name), least) for name in names]
    found = found.widened(np.tile(inflations, len(kinds)))
    about = [
        {"signature": name, "scores": kind, "window": s} for kind, s in kinds for name in names
    ]
    table = _table(found, about)
    if table.empty:
        raise Untestable(
            f"no run has {tracking.MIN_VOLUMES} volumes with both a score and a changing rating"
        )
    table["same_stimuli"] = (
        table["signature"].map(signatures.may_know_stimuli) | order_unknown
    ).astype(int)
    findings.table("tracking", table)
    leading = table[table["window"] == options.window]
    tests = leading.assign(term=leading["signature"], measure=leading["level"].map(_MEASURES))
    findings.add_all(as_results(tests))
    _write_means(plain, times, names, findings)
    return pd.DataFrame(z, [run.record.source for run in runs], names)


def _scored_runs(
    people: People, signatures: SignatureSet, windows: Sequence[float], findings: Findings
) -> tuple[list[RunData], list[TrackedRun], list[TrackedRun]]:
    """The rated runs, and each one's scores beside its rating and beside its convolved rating.

    The first scores are in each window and by volume, and the second by volume alone.
    """

    def score(runs: Sequence[RunData]) -> list[tuple[RunData, NDArray, list[NDArray]]]:
        scorer = ParticipantScorer(runs, signatures)
        return [
            (run, scorer.volumes(at), [scorer.windows(at, seconds) for seconds in windows])
            for at, run in enumerate(runs)
        ]

    rated = ([run for run in runs if run.rating is not None] for runs in people.values())
    by_person = findings.workers.map(score, list(filter(None, rated)), "signatures, windows")
    scored, plain, convolved = [one for own in by_person for one in own], [], []
    fewest = min(run.record.removed_dummy_scans or 0 for run, _, _ in scored)
    for run, by_volume, by_window in scored:
        assert run.rating is not None
        who = run.record.subject, stimulus_of(run)
        # Runs are averaged row by row, so one that lost more dummy scans begins with empty rows.
        late = (run.record.removed_dummy_scans or 0) - fewest
        scores = _delayed(np.hstack([*by_window, by_volume]), late)
        rating, smooth = _delayed(run.rating[["rating", "rating_hrf"]].to_numpy(float), late).T
        plain.append(TrackedRun(scores, rating, *who))
        convolved.append(TrackedRun(_delayed(by_volume, late), smooth, *who))
    return [run for run, _, _ in scored], plain, convolved


def _orders_differ(runs: Sequence[TrackedRun], shown: Sequence[pd.DataFrame]) -> bool:
    """Whether runs of one session and number name different clips. One may end early."""
    pairs = zip(runs, shown, strict=True)
    orders = {(run.stimulus, *clips["stimulus"]) for run, clips in pairs if len(clips)}
    longest = {order[0]: order for order in sorted(orders, key=len)}
    return any(order != longest[order[0]][: len(order)] for order in orders)


def _rows_of_clips(run: RunData, times: NDArray) -> pd.DataFrame:
    """The run's named clips, each with its `first` row and its number of `rows`."""
    clips = named_clips(run.trials, times)
    first, last = (
        np.searchsorted(times, clips[edge].to_numpy(float)) for edge in ("onset", "stop")
    )
    return clips.assign(first=first, rows=last - first)


def _delayed(values: NDArray, n_rows: int) -> NDArray:
    """(volumes, columns), with this many rows of NaN put before them."""
    return np.pad(values, ((n_rows, 0), (0, 0)), constant_values=np.nan)


def _times(run: RunData, n_rows: int) -> NDArray:
    """The times of a run's volumes, after those of any empty rows that were put before them."""
    times = run.censoring["time"].to_numpy(float)
    earlier = np.arange(len(times) - n_rows, 0) * run.repetition_time
    return np.concatenate([times[0] + earlier, times])


def _table(found: tracking.Tracking, about: list[dict[str, Any]]) -> pd.DataFrame:
    rows = []
    for column, which in enumerate(about):
        each = found.participants[:, column]
        if not np.isfinite(each).any():
            continue
        for level, r in (("participant", found.within), ("group_mean", found.group)):
            observed, null = r[0, column], r[1:, column]
            low, high = np.tanh(null_interval(np.arctanh(observed), np.arctanh(null)))
            test = {"estimate": observed, "ci_low": low, "ci_high": high}
            test |= {"p": resampled_p(observed, null), "n": np.isfinite(each).sum()}
            rows.append({**which, "level": level, **test})
    table = pd.DataFrame(rows)
    if rows:
        families = table.groupby(["scores", "window", "level"], dropna=False)["p"]
        table.insert(len(table.columns) - 1, "p_corrected", families.transform(holm))
    return table


def _write_runs(
    runs: list[RunData],
    tracked: list[TrackedRun],
    times: list[NDArray],
    names: list[str],
    findings: Findings,
) -> None:
    """Each run's scores in the leading window."""
    columns, tables = [f"{name}_window" for name in names], []
    for run, one, own in zip(runs, tracked, times, strict=True):
        table = pd.DataFrame({"source": run.record.source, "time": own, "rating": one.rating})
        tables.append(table.join(pd.DataFrame(one.scores[:, : len(names)], columns=columns)))
    findings.table("tracking_runs", pd.concat(tables))


def _write_means(
    tracked: list[TrackedRun], times: list[NDArray], names: list[str], findings: Findings
) -> None:
    """The mean of those scores over the runs of each stimulus."""
    leading = [one._replace(scores=one.scores[:, : len(names)]) for one in tracked]
    columns = [f"{name}_window" for name in names]
    courses = []
    for stimulus in dict.fromkeys(one.stimulus for one in leading):
        own = [at for at, one in enumerate(leading) if one.stimulus == stimulus]
        mean = tracking.group_mean([leading[at] for at in own])
        scores = tracking.aligned([leading[at].scores for at in own])
        residuals = scores - mean.scores
        residuals -= defined_mean(residuals, axis=1)[:, None]
        spare = np.sum(~np.isnan(residuals), axis=0) - 1
        errors = np.sqrt(defined_mean(residuals**2, axis=0) / np.where(spare > 0, spare, np.nan))
        longest = max((times[at] for at in own), key=len)
        course = pd.DataFrame({"stimulus": stimulus, "time": longest, "rating": mean.rating})
        course[columns], course[[f"{name}_sem" for name in names]] = mean.scores, errors
        courses.append(course)
    findings.table("tracking_mean", pd.concat(courses))
