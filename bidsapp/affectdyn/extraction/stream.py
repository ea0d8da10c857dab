"""Read a BOLD file one volume at a time, so that it is inflated once and never held whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from affectdyn.inputs.images import open_image, reading


def stream_volumes(path: Path, kept: NDArray) -> Iterator[NDArray]:
    """Yield each kept volume as float32, with its axes reversed (z, y, x) as it lies on disk.

    The array is reused, so copy what must last. Censored volumes are never even converted.
    """
    stored: Any = open_image(path).dataobj
    raw = np.empty(stored.shape[2::-1], stored.dtype)
    converted = raw if raw.dtype == np.dtype(np.float32) else np.empty(raw.shape, np.float32)
    opener: Any = igzip.open if path.suffix == ".gz" else open
    with reading(path), opener(path, "rb") as file:
        file.seek(stored.offset)
        for keep in kept:
            if file.readinto(raw.view(np.uint8).reshape(-1)) < raw.nbytes:
                raise EOFError
            if not keep:
                continue
            if converted is not raw:
                with np.errstate(over="ignore"):
                    np.copyto(converted, raw, casting="unsafe")
            if (stored.slope, stored.inter) != (1, 0):
                converted *= stored.slope
                converted += stored.inter
            yield converted
        file.read(1)  # Reaching the end makes gzip verify its checksum.
