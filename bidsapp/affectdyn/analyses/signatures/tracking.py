"""Whether signatures follow a continuous rating, in windows of several lengths and by volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.derivatives import People, RunData, all_runs
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.same_stimuli import as_results
from affectdyn.analyses.signatures.scoring import ParticipantScorer, SignatureSet
from affectdyn.errors import listing
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stats import tracking
from affectdyn.stats.permutation import Untestable
from affectdyn.stats.prediction import defined_mean, null_interval
from affectdyn.stats.pvalues import holm, resampled_p
from affectdyn.stats.tracking import TrackedRun

_MEASURES = {"participant": "tracking_r", "group_mean": "tracking_group_r"}


def films_of(runs: Sequence[RunData]) -> list[str]:
    """For each run, a label that it shares with the runs that showed the same thing.

    That is its session, task and run number, unless the events show that whole films came in
    different orders. Then it is the film's name, with a number for a later viewing.
    """
    table = pd.DataFrame({"subject": [run.record.subject for run in runs]})
    entities = (dict(run.record.name.key) for run in runs)
    table["place"] = [
        "_".join(f"{key}-{known[key]}" for key in ("ses", "task", "run") if key in known)
        for known in entities
    ]
    names = (run.trials["stimulus"].dropna().unique() for run in runs)
    table["film"] = [own[0] if len(own) == 1 else None for own in names]
    if table["film"].isna().any() or table.groupby("place")["film"].nunique().max() == 1:
        return list(table["place"])
    earlier = table.groupby(["subject", "film"]).cumcount()
    return list(
        table["film"].where(earlier == 0, table["film"] + " (" + (earlier + 1).astype(str) + ")")
    )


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
    rated = {s: [run for run in runs if run.rating is not None] for s, runs in people.items()}
    lacking = [run.record.source for run in all_runs(people) if run.rating is None]
    if lacking:
        findings.notes.append(
            f"{len(lacking)} run(s) have no continuous rating: {listing(lacking)}."
        )
    if not names:
        raise Untestable("there is no signature to track it with. Train one, or give --model")
    windows = list(dict.fromkeys((options.window, *options.other_windows)))

    def score(runs: Sequence[RunData]) -> list[tuple[RunData, NDArray, list[NDArray]]]:
        scorer = ParticipantScorer(runs, signatures)
        return [
            (run, scorer.volumes(at), [scorer.windows(at, seconds) for seconds in windows])
            for at, run in enumerate(runs)
        ]

    with_rating = [runs for runs in rated.values() if runs]
    scored = [
        one
        for own in findings.workers.map(score, with_rating, "signatures, windows")
        for one in own
    ]
    plain, convolved = [], []
    fewest = min(run.record.removed_dummy_scans or 0 for run, _, _ in scored)
    films = films_of([run for run, _, _ in scored])
    for (run, by_volume, by_window), film in zip(scored, films, strict=True):
        assert run.rating is not None
        who = run.record.subject, film
        # Runs are averaged row by row, so one that lost more dummy scans begins with empty rows.
        late = (run.record.removed_dummy_scans or 0) - fewest
        scores = _delayed(np.hstack([*by_window, by_volume]), late)
        rating, smooth = _delayed(run.rating[["rating", "rating_hrf"]].to_numpy(float), late).T
        plain.append(TrackedRun(scores, rating, *who))
        convolved.append(TrackedRun(_delayed(by_volume, late), smooth, *who))

    kinds = [("window", seconds) for seconds in windows] + [
        ("volume", np.nan),
        ("volume_hrf", np.nan),
    ]
    parts = [
        tracking.track(runs, options.surrogates, findings.rng("tracking"))
        for runs in (plain, convolved)
    ]
    found = tracking.Tracking(*map(np.hstack, zip(*parts, strict=True)))
    found = found.widened(np.tile([signatures.inflation(name) for name in names], len(kinds)))
    about = [
        {"signature": name, "scores": kind, "window": s} for kind, s in kinds for name in names
    ]
    table = _table(found, about)
    if table.empty:
        raise Untestable(
            f"no run has {tracking.MIN_VOLUMES} volumes with both a score and a changing rating"
        )
    table["same_stimuli"] = table["signature"].map(signatures.may_know_stimuli).astype(int)
    findings.table("tracking", table)
    leading = table[table["window"] == options.window]
    tests = leading.assign(term=leading["signature"], measure=leading["level"].map(_MEASURES))
    findings.add_all(as_results(tests))
    _write_courses([run for run, _, _ in scored], plain, names, findings)
    z = [tracking.run_fisher_z(one)[: len(names)] for one in plain]
    return pd.DataFrame(z, [run.record.source for run, _, _ in scored], names)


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


def _write_courses(
    runs: list[RunData],
    tracked: list[TrackedRun],
    names: list[str],
    findings: Findings,
) -> None:
    """Scores in the leading window: each run's, and their mean over the runs of each stimulus."""
    leading = [one._replace(scores=one.scores[:, : len(names)]) for one in tracked]
    columns = [f"{name}_window" for name in names]
    findings.table(
        "tracking_runs",
        pd.concat(
            pd.DataFrame(
                {
                    "source": run.record.source,
                    "time": _times(run, len(one.rating)),
                    "rating": one.rating,
                }
            ).join(pd.DataFrame(one.scores, columns=columns))
            for run, one in zip(runs, leading, strict=True)
        ),
    )
    courses = []
    for stimulus in dict.fromkeys(one.stimulus for one in leading):
        own = [at for at, one in enumerate(leading) if one.stimulus == stimulus]
        mean = tracking.group_mean([leading[at] for at in own])
        scores = tracking.aligned([leading[at].scores for at in own])
        residuals = scores - mean.scores
        residuals -= defined_mean(residuals, axis=1)[:, None]
        spare = np.sum(~np.isnan(residuals), axis=0) - 1
        errors = np.sqrt(defined_mean(residuals**2, axis=0) / np.where(spare > 0, spare, np.nan))
        times = max((_times(runs[at], len(leading[at].rating)) for at in own), key=len)
        course = pd.DataFrame({"stimulus": stimulus, "time": times, "rating": mean.rating})
        course[columns], course[[f"{name}_sem" for name in names]] = mean.scores, errors
        courses.append(course)
    findings.table("tracking_mean", pd.concat(courses))
