"""A run's events as trials: their conditions and ratings, and the volumes that they span."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.errors import InputError, listing
from affectdyn.extraction.scan import Scan
from affectdyn.inputs.codes import likely_codes, plain_codes
from affectdyn.inputs.events import (
    STIMULUS_COLUMNS,
    TRIAL_TYPE,
    crossed_conditions,
    durations_seem_milliseconds,
    is_among,
    level_keys,
    select_trials,
    stimulus_keys,
)
from affectdyn.inputs.tables import Table, as_numbers, level_key
from affectdyn.models.single_trials import TrialEstimator, event_regressors, trial_estimator

FILE = "desc-signatures_trials.tsv"
TEXT = ("condition", "trial_type", "stimulus")
MAX_ESTIMATED_TRIALS = 2000
_CODED = "looks like a code for a missing rating. List it in [signatures] missing_ratings"


def nuisance_rows(events: Table, options: SignatureOptions) -> pd.Series:
    return select_trials(events, options.nuisance_events) & bool(options.nuisance_events)


def _trials_apply(events: Table, options: SignatureOptions) -> bool:
    """Whether `trials` is about this run, and not only about another task that is trained on."""
    rated = bool(options.rating and events.find(options.rating))
    return rated or any(
        select_trials(events, {column: levels}).any() for column, levels in options.trials.items()
    )


def conditions(events: Table, options: SignatureOptions) -> pd.Series:
    """Each event's condition; NaN for a nuisance event, and for one that `trials` leaves out."""
    counted = ~nuisance_rows(events, options)
    if _trials_apply(events, options):
        counted &= select_trials(events, options.trials)
    return crossed_conditions(events, options.condition_columns).where(counted)


def ratings(events: Table, options: SignatureOptions) -> pd.Series:
    """Each selected event's rating; NaN elsewhere, and where it was not given."""
    assert options.rating is not None
    selected, cells = select_trials(events, options.trials), events.text(options.rating)
    if options.rating_row == "next":
        # The row after a trial holds its rating, unless that row is itself a trial.
        holders = selected.shift(1, fill_value=False) & ~(selected & bool(options.trials))
    else:
        holders = selected
    given = holders & cells.notna() & ~is_among(cells, options.missing_ratings)
    if options.rating_codes:
        meanings = {level_key(code): rating for code, rating in options.rating_codes.items()}
        values = level_keys(cells[given]).map(meanings)
        if values.isna().any():
            raise events.fault(
                cells[given][values.isna()],
                f"is not among rating_codes ({listing(options.rating_codes)}). Add it there, or "
                "to missing_ratings",
            )
    else:
        values = events.select(given.to_numpy()).numbers(options.rating)
        codes = plain_codes(values)
        if codes:
            raise events.fault(cells[values.index[values.isin(codes)]], _CODED)
    values = values.astype(float).reindex(cells.index)
    return values.shift(-1) if options.rating_row == "next" else values


def read_trials(
    events: Table, options: SignatureOptions, times: NDArray, repetition_time: float
) -> pd.DataFrame:
    """One row an event, as `trials` in columns.toml. `times` are those of the acquired volumes."""
    durations = events.numbers("duration")
    if (durations < 0).any():
        raise events.fault(events.text("duration")[durations < 0], "is negative. Correct it")
    if durations_seem_milliseconds(events.numbers("onset"), durations):
        longest = events.text("duration")[durations >= durations.median()]
        raise events.fault(longest, "outlasts the next five events. Give durations in seconds")
    rated = bool(options.rating and events.find(options.rating))
    matched = options.match and events.find(options.match)
    cause = options.mediate and events.find(options.mediate)
    given = ratings(events, options) if rated else pd.Series(np.nan, durations.index)
    trials = pd.DataFrame(
        {
            "onset": events.numbers("onset"),
            "duration": durations,
            "trial_type": events.levels(TRIAL_TYPE) if events.find(TRIAL_TYPE) else None,
            "condition": conditions(events, options),
            "selected": (select_trials(events, options.trials) & rated).astype(int),
            "rating": given,
            "match": _without_codes(events, matched) if matched else np.nan,
            "stimulus": _stimuli(events, given.notna(), options),
            "cause": _numbers_of_trials(events, cause, options) if cause else np.nan,
        }
    )
    return located(trials.dropna(subset="onset"), options.shift, times, repetition_time)


def _stimuli(events: Table, rated: pd.Series, options: SignatureOptions) -> pd.Series | None:
    """From the first column that names a rated event or, where none is rated, any event."""
    columns = [options.stimulus] if options.stimulus else STIMULUS_COLUMNS
    for column in filter(None, map(events.find, columns)):
        names = events.text(column)
        if (names[rated] if rated.any() else names).notna().any():
            return stimulus_keys(names)
    return None


def _numbers_of_trials(events: Table, column: str, options: SignatureOptions) -> pd.Series:
    """A column's numbers in the selected events. Other events may hold anything there."""
    selected = select_trials(events, options.trials)
    return _without_codes(events.select(selected.to_numpy()), column).reindex(selected.index)


def _without_codes(events: Table, column: str) -> pd.Series:
    """A column's numbers, unless one of them is plainly a code for a missing value."""
    values = events.numbers(column)
    codes = plain_codes(values) if values.nunique() > 1 else []
    if codes:
        mend = "looks like a code for a missing value. Write n/a there"
        raise events.fault(events.text(column)[values.isin(codes)], mend)
    return values


def located(
    trials: pd.DataFrame, shift: float, times: NDArray, repetition_time: float
) -> pd.DataFrame:
    """Events with the `first_volume` and the number of `volumes` that each spans once shifted."""
    starts = trials["onset"].to_numpy() + shift
    stops = starts + trials["duration"].fillna(0).to_numpy()
    first, last = (np.searchsorted(times, edges - 1e-6) for edges in (starts, stops))
    # An event too brief to span a volume takes the one nearest its middle.
    nearest = np.floor(((starts + stops) / 2 - times[0]) / repetition_time + 0.5)
    brief = (first == last) & (nearest >= 0) & (nearest < len(times))
    return trials.assign(
        first_volume=np.where(brief, nearest, first).astype(int),
        volumes=np.where(brief, 1, last - first),
    ).reset_index(drop=True)


def passed_over(events: Table, options: SignatureOptions) -> list[str]:
    """Notes on events that a slip in the file could keep out of the analysis unnoticed."""
    notes = []
    untimed = int(events.numbers("onset").isna().sum())
    if untimed:
        notes.append(f"{untimed} event(s) have no onset, and are not used.")
    if options.trials and not _trials_apply(events, options):
        notes.append("No event has a level that `trials` names, so all count towards conditions.")
    if options.rating and events.find(options.rating) and options.rating_row == "same":
        rated, kinds = events.text(options.rating).notna(), []
        for column, levels in options.trials.items():
            if events.find(column):
                others = events.levels(column)[rated & ~select_trials(events, {column: levels})]
                kinds += [f"{column} = {level}" for level in others.fillna("n/a")]
        if kinds:
            notes.append(f"Rated events with {listing(sorted(kinds))} are not among the trials.")
    return notes


def to_be_rated(trials: pd.DataFrame, options: SignatureOptions) -> pd.DataFrame:
    """The selected trials. Where the user selects none, those of a type that is ever rated."""
    selected = trials[trials["selected"] == 1]
    types = selected.dropna(subset="rating")["trial_type"]
    if options.trials or types.isna().all():
        return selected
    return selected[selected["trial_type"].isin(types)]


def spanned(trials: pd.DataFrame, n_volumes: int) -> NDArray:
    """A mask of the acquired volumes that any of these trials spans."""
    mask = np.zeros(n_volumes, dtype=bool)
    for first, count in zip(trials["first_volume"], trials["volumes"], strict=True):
        mask[first : first + count] = True
    return mask


def rated_trial_of_volume(trials: pd.DataFrame, kept: NDArray) -> NDArray:
    """For each volume the row of its rated trial, or −1. Where trials overlap, the later has it."""
    rows = np.full(len(kept), -1)
    for trial in trials.dropna(subset="rating").itertuples():
        rows[trial.first_volume : trial.first_volume + trial.volumes] = trial.Index
    return np.where(kept, rows, -1)


def nuisance_regressors(events: Table, options: SignatureOptions, times: NDArray) -> NDArray | None:
    """(volumes, kinds): each kind of nuisance event, convolved with SPM's haemodynamic response."""
    rows = nuisance_rows(events, options) & events.numbers("onset").notna()
    if not rows.any():
        return None
    from nilearn.glm.first_level import compute_regressor

    timing = pd.DataFrame({name: events.numbers(name) for name in ("onset", "duration")})[rows]
    kinds = [level_keys(events.text(column))[rows] for column in options.nuisance_events]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Events long before the scan add nothing, rightly.
        return np.column_stack(
            [
                compute_regressor(kind.fillna(0).assign(height=1.0).to_numpy().T, "spm", times)[0]
                for _, kind in timing.groupby(kinds)
            ]
        )


def response_estimator(trials: pd.DataFrame, scan: Scan, removed: NDArray) -> TrialEstimator | None:
    """The estimator of each event's response, which is NaN for an event that is no trial.

    Trials are the events that have a rating or a condition. The others have one regressor for each
    `trial_type`.

    Parameters
    ----------
    removed : (kept volumes, any) an orthonormal basis of all that denoising regressed out
    """
    is_trial = (trials["condition"].notna() | trials["rating"].notna()) & (trials["volumes"] > 0)
    if not 0 < is_trial.sum() <= MAX_ESTIMATED_TRIALS:
        return None
    onsets, durations = trials[["onset", "duration"]].to_numpy(float).T
    regressors = scan.filtered_as_data(event_regressors(onsets, durations, scan.times))
    kept = scan.kept
    kinds = pd.get_dummies(trials["trial_type"].fillna("").where(~is_trial)).to_numpy(float)
    others = (regressors @ kinds)[kept]
    left = others - removed @ (removed.T @ others)
    # Nuisance events are among what was removed, and only rounding is left of them.
    remains = np.linalg.norm(left, axis=0) > 0.05 * np.linalg.norm(others, axis=0)
    nuisance = np.column_stack([removed, left[:, remains]])
    found = trial_estimator(regressors[:, is_trial], kept, nuisance)
    weights, vif = np.full((len(trials), kept.sum()), np.nan), np.full(len(trials), np.nan)
    weights[is_trial], vif[is_trial] = found.weights, found.vif
    return TrialEstimator(weights, vif, found.separate)


def require_settings_fit(tables: Sequence[Table], options: SignatureOptions) -> None:
    """Refuse a column or level of the settings that none of the runs' events have."""
    if not tables:
        raise InputError(
            "[signatures] names columns of the events, but no selected run has an _events.tsv file."
        )
    filters = {"trials": options.trials, "nuisance_events": options.nuisance_events}
    named = [("rating", options.rating), ("match", options.match)]
    named += [("stimulus", options.stimulus), ("mediate", options.mediate)]
    named += [("condition", column) for column in options.condition_columns]
    named += [(key, column) for key, wanted in filters.items() for column in wanted]
    for key, column in named:
        if column and not any(table.find(column) for table in tables):
            found = listing((name for table in tables for name in table.columns), most=20)
            raise InputError(
                f"[signatures] {key}: no events file has a column {column!r}. They have: {found}."
            )
    if not any(all(map(table.find, options.condition_columns)) for table in tables):
        columns = listing(options.condition_columns)
        raise InputError(
            f"[signatures] condition: no events file has all of {columns}. "
            "Columns can be crossed only within one file."
        )
    for key, wanted in filters.items():
        for column, levels in wanted.items():
            having = [table for table in tables if table.find(column)]
            for level in levels:
                if not any(select_trials(table, {column: [level]}).any() for table in having):
                    found = listing(one for t in having for one in t.levels(column).dropna())
                    raise InputError(
                        f"[signatures] {key}: no event has {column} = {level!r}. Found: {found}."
                    )
    if options.rating:
        _require_sound_ratings([t for t in tables if t.find(options.rating)], options)


def _require_sound_ratings(tables: Sequence[Table], options: SignatureOptions) -> None:
    """A code such as −1 shows only against the whole scale, so all runs are judged together."""
    found, faults = [], []
    for table in tables:
        try:
            found.append((table, ratings(table, options).dropna()))
        except InputError as error:
            faults.append(error)
    if not any(len(values) for _, values in found):
        raise next(iter(faults), None) or InputError(
            f"[signatures] rating: every selected event's {options.rating!r} is missing, as in "
            f"{tables[0].path}. Check `trials`; if a rating is on the row after its trial, "
            'set rating_row = "next".'
        )
    if options.rating_codes or "missing_ratings" in options.model_fields_set:
        return
    codes = likely_codes(pd.concat(values for _, values in found))
    for table in (table for table, values in found if values.isin(codes).any()):
        cells = table.text(options.rating or "")
        mend = f"{_CODED}, or set missing_ratings = [] if it is a real rating"
        raise table.fault(cells[as_numbers(cells).isin(codes)], mend)
