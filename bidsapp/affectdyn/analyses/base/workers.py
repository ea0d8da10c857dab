"""Independent pieces of work, spread over threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from affectdyn.progress import progress

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Workers:
    """For work that releases the interpreter, as BLAS and the compiled kernels do."""

    threads: int = 1

    def map(self, work: Callable[[T], U], items: Sequence[T], what: str) -> Iterator[U]:
        """The results in order, with progress lines. After a failure no more work is begun."""
        if self.threads == 1:
            yield from progress(map(work, items), len(items), what)
            return
        pool = ThreadPoolExecutor(self.threads)
        try:
            yield from progress(pool.map(work, items), len(items), what)
        finally:
            pool.shutdown(cancel_futures=True)
