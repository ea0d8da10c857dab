"""Progress of long loops, as log lines that read as well in a cluster's log as in a terminal."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
QUIET_SECONDS = 10.0


def progress(items: Iterable[T], total: int, what: str) -> Iterator[T]:
    """Yield the items, and say which has been reached whenever it has been quiet for a while."""
    last = time.monotonic()
    for number, item in enumerate(items, 1):
        if time.monotonic() - last > QUIET_SECONDS:
            logging.getLogger(__name__).info("    %s: %d of %d", what, number, total)
            last = time.monotonic()
        yield item
