"""Rolling hv-block cross-validation for time series (Racine 2000; Eisenbarth et al. 2016)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator


class RollingHvBlock(BaseCrossValidator):
    """Tests each block of volumes on a model of the nearest volumes beyond a gap.

    Every volume is tested once, so the last block may be shorter. Near the ends of a run the
    training volumes lie mostly on one side, which keeps their number the same in every fold.

    Parameters
    ----------
    test_size : volumes in each test block
    gap : volumes on either side of the block that are neither tested nor trained on
    train_size : training volumes; fewer only where the run has no more
    positions : (samples,) increasing volume number of each row, where some volumes are censored.
        Blocks and gaps are then measured in time, not in rows.
    """

    def __init__(
        self,
        *,
        test_size: int = 11,
        gap: int = 5,
        train_size: int = 80,
        positions: ArrayLike | None = None,
    ) -> None:
        self.test_size = test_size
        self.gap = gap
        self.train_size = train_size
        self.positions = positions

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield the rows to train on and to test, for each block in turn."""
        positions = self._positions(X)
        blocks = positions // self.test_size
        for block in np.unique(blocks):
            first = block * self.test_size
            distance = np.maximum(first - positions, positions - (first + self.test_size - 1))
            allowed = np.flatnonzero(distance > self.gap)
            if not allowed.size:
                raise ValueError(f"{len(positions)} volumes leave none to train on beyond the gap.")
            nearest = allowed[np.argsort(distance[allowed], kind="stable")[: self.train_size]]
            yield np.sort(nearest), np.flatnonzero(blocks == block)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of blocks that hold a volume."""
        return len(np.unique(self._positions(X) // self.test_size))

    def _positions(self, X: Any) -> NDArray:
        if self.test_size < 1 or self.train_size < 1 or self.gap < 0:
            raise ValueError("test_size and train_size must be 1 or more, and gap 0 or more.")
        if self.positions is None:
            if X is None:
                raise ValueError("The number of folds depends on X, which must be given.")
            return np.arange(len(X))
        positions = np.asarray(self.positions)
        if np.any(np.diff(positions) <= 0) or (X is not None and len(positions) != len(X)):
            raise ValueError("positions must increase, and have one entry for each row of X.")
        return positions - positions[0]
