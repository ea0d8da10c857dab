"""Which trials show the same thing, and the blocks of them that are held out in turn."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.stats.resampling import assign_folds
from affectdyn.stats.trial_effects import TrialDesign

BLOCKS = 10
GAP_SECONDS = 20.0
"""Trials this near to a held-out stretch of time do not train its model."""
MIN_STIMULI = 5
MIN_LABELLED_SHARE = 0.9
NO_BLOCK = -1
"""An unnamed trial among named ones may be any of them, so it is neither trained on nor scored."""
MIN_TRAINING_SHARE = 1 / 3
FIXED_ORDER_SECONDS = 10.0
"""Stimuli whose times vary less than this between showings have one order for everyone."""
Kind = Literal["stimuli", "fixed order", "moments", "unknown"]


@dataclass(frozen=True, eq=False)
class StimulusBlocks:
    """A division of what participants saw.

    Stimuli that came in different orders are dealt into blocks by their labels. Otherwise a block
    is a stretch of time, the same in every run, so that a film is held out whichever run shows it.

    Attributes
    ----------
    kind : "stimuli" for blocks by label; "fixed order" or "moments" for blocks of time, with
        labels and without; "unknown" for blocks of time whose stimuli may come in other blocks too
    of_label : each stimulus's block, for blocks by label
    limits : (blocks − 1,) the times at which one block gives way to the next, for blocks of time
    """

    kind: Kind
    of_label: dict[str, int]
    limits: NDArray

    @classmethod
    def of(
        cls, trials: pd.DataFrame, rng: np.random.Generator, *, continuous: bool = False
    ) -> Self:
        """From all rated trials, with the columns `start`, `stop` and `stimulus`.

        With `continuous` they are stretches of clips, and need their run's `source` too.
        """
        labels, times = trials["stimulus"], _middles(trials)
        limits = np.unique(np.quantile(times, np.arange(1, BLOCKS) / BLOCKS, method="lower"))
        limits = limits[limits < times.max()]
        if labels.nunique() < MIN_STIMULI or labels.notna().mean() < MIN_LABELLED_SHARE:
            return cls("moments", {}, limits)
        spreads = spreads_in_time(trials, continuous=continuous)
        if spreads.median() < FIXED_ORDER_SECONDS and np.ptp(times) > 5 * GAP_SECONDS:
            by_time = cls("fixed order", {}, limits)
            # Where each run is one film, a stretch of time holds all films, and leaves none.
            if by_time.training_trials(trials, gap=0).mean(axis=1).min() >= MIN_TRAINING_SHARE:
                return by_time
        names = np.unique(labels.dropna().to_numpy(str))
        blocks = assign_folds(names, BLOCKS, rng)
        return cls("stimuli", dict(zip(names.tolist(), blocks.tolist(), strict=True)), np.empty(0))

    @property
    def named(self) -> bool:
        """Whether the stimuli are known by their names."""
        return self.kind in ("stimuli", "fixed order")

    @property
    def count(self) -> int:
        return max(self.of_label.values()) + 1 if self.of_label else len(self.limits) + 1

    def of_trials(self, trials: pd.DataFrame) -> NDArray:
        """Each trial's block. A stimulus that trained no model is given the first."""
        if self.kind == "stimuli":
            blocks = trials["stimulus"].astype(object).map(self.of_label).fillna(0).to_numpy(int)
        else:
            blocks = np.searchsorted(self.limits, _middles(trials))
        return np.where(self.named & trials["stimulus"].isna(), NO_BLOCK, blocks)

    def of_volumes(self, times: NDArray, trials: pd.DataFrame) -> NDArray:
        """The block of each of a run's volumes: by its time, or by the nearest rated trial."""
        by_time = np.searchsorted(self.limits, times)
        if not self.named:
            return by_time
        if trials.empty:
            return np.full(len(times), NO_BLOCK)
        starts, stops = trials["start"].to_numpy(), trials["stop"].to_numpy()
        away = np.maximum(starts - times[:, None], times[:, None] - stops)
        nearest = self.of_trials(trials)[away.argmin(axis=1)]
        return (
            nearest if self.kind == "stimuli" else np.where(nearest == NO_BLOCK, nearest, by_time)
        )

    def training_trials(self, trials: pd.DataFrame, gap: float = GAP_SECONDS) -> NDArray:
        """(blocks, trials): True where a trial may train the model that scores a block."""
        blocks, usable = self.of_trials(trials), []
        for block in range(self.count):
            held_out = trials[blocks == block]
            excluded = np.isin(blocks, (block, NO_BLOCK))
            if self.kind != "stimuli":
                first, last = held_out["start"].min() - gap, held_out["stop"].max() + gap
                excluded |= ((trials["stop"] > first) & (trials["start"] < last)).to_numpy()
            if self.kind == "fixed order":
                excluded |= trials["stimulus"].isin(held_out["stimulus"].dropna()).to_numpy()
            usable.append(~excluded)
        return np.array(usable)

    def design(self, trials: pd.DataFrame) -> TrialDesign:
        """For tests of these trials, which have a `subject`, `unit`, `source` and `place`."""
        subjects, units, runs = trials[["subject", "unit", "source"]].to_numpy(str).T
        stimuli = trials["stimulus"].fillna("").to_numpy(str) if self.kind == "stimuli" else None
        return TrialDesign(subjects, units, runs, trials["place"].to_numpy(int), stimuli)


def spreads_in_time(trials: pd.DataFrame, *, continuous: bool) -> pd.Series:
    """By stimulus, the standard deviation of the times at which it was shown."""
    shown = _clip_starts(trials) if continuous else _middles(trials)
    return pd.Series(shown).groupby(trials["stimulus"].to_numpy()).std()


def _middles(trials: pd.DataFrame) -> NDArray:
    return ((trials["start"] + trials["stop"]) / 2).to_numpy(float)


def _clip_starts(stretches: pd.DataFrame) -> NDArray:
    """When the clip began that each stretch of a continuous rating is part of."""
    clips = stretches[["source", "stimulus"]]
    showings = (clips != clips.shift()).any(axis=1).cumsum()
    return stretches["start"].groupby(showings).transform("first").to_numpy(float)
