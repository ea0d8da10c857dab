"""The observations that a network explains."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RESPONSES = ("fast", "slow", "error")
FAST, SLOW, ERROR = range(3)
INPUTS = ("target", "distractor", "instruction", "feature1", "feature2")
PRIME = "'"


@dataclass(frozen=True)
class Trials:
    """Trials of any number of runs, end to end. Nothing is carried from one run to the next.

    Attributes
    ----------
    target, distractor : (trials,) 1 where that stimulus is threatening, else 0
    instruction : (trials,) 1 where feature 1 is the target, 0 where feature 2 is
    response : (trials,) `FAST`, `SLOW` or `ERROR`
    lengths : (runs,) trials in each run
    """

    target: NDArray
    distractor: NDArray
    instruction: NDArray
    response: NDArray
    lengths: NDArray

    def __post_init__(self) -> None:
        lengths = np.asarray(self.lengths, dtype=np.intp)
        if lengths.ndim != 1 or not lengths.size or lengths.min() < 1:
            raise ValueError("There must be at least one run, and a trial in every run.")
        object.__setattr__(self, "lengths", lengths)
        for name, levels in ("target", 2), ("distractor", 2), ("instruction", 2), ("response", 3):
            values = np.asarray(getattr(self, name))
            if values.shape != (lengths.sum(),) or not np.isin(values, range(levels)).all():
                raise ValueError(f"{name} needs a whole number below {levels} for each trial.")
            object.__setattr__(self, name, values.astype(np.intp))

    def __len__(self) -> int:
        return len(self.response)

    @property
    def bounds(self) -> NDArray:
        """Run r holds the trials from ``bounds[r]`` up to ``bounds[r + 1]``."""
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def input(self, name: str) -> NDArray:
        """One of `INPUTS`. With a prime, its value a trial earlier, and 0 as a run begins."""
        if name.endswith(PRIME):
            earlier = np.roll(self.input(name.removesuffix(PRIME)), 1)
            earlier[self.bounds[:-1]] = 0
            return earlier
        if name in ("feature1", "feature2"):
            is_target = self.instruction == (name == "feature1")
            return np.where(is_target, self.target, self.distractor)
        return getattr(self, name)

    def of_runs(self, kept: NDArray) -> "Trials":
        """The runs where the mask is true."""
        rows = np.repeat(kept, self.lengths)
        return Trials(
            self.target[rows],
            self.distractor[rows],
            self.instruction[rows],
            self.response[rows],
            self.lengths[kept],
        )
