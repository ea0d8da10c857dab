"""What the user sees, and the log that is kept with the outputs."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from affectdyn.errors import CRASH_LOGGER, Refusal

log = logging.getLogger("affectdyn")


def refuse(refusal: Refusal, command: str = "affectdyn") -> int:
    """Say why nothing was done, and give the exit status."""
    if len(refusal.problems) == 1:
        print(f"{command}: error: {refusal.problems[0]}", file=sys.stderr)
    else:
        listed = "".join(f"\n  - {problem}" for problem in refusal.problems)
        print(f"{command}: {len(refusal.problems)} errors:{listed}", file=sys.stderr)
    return 2


@contextmanager
def _handling(name: str, handler: logging.Handler, level: int) -> Iterator[None]:
    logger = logging.getLogger(name)
    logger.propagate = False
    logger.setLevel(logging.DEBUG if name == "affectdyn" else logging.INFO)
    handler.setLevel(level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


@contextmanager
def to_terminal(verbosity: int = 0) -> Iterator[None]:
    with _handling(
        "affectdyn", logging.StreamHandler(sys.stderr), logging.DEBUG if verbosity else logging.INFO
    ):
        yield


@contextmanager
def to_folder(folder: Path, verbosity: int) -> Iterator[None]:
    """Keep the log, with libraries' warnings in it, and a crash file if there is cause for one."""

    def file(name: str) -> logging.Handler:
        handler = logging.FileHandler(folder / name, encoding="utf-8", delay=True)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        return handler

    logging.getLogger("nipype").handlers.clear()
    logging.captureWarnings(True)
    with ExitStack() as stack:
        stack.callback(logging.captureWarnings, False)
        stack.enter_context(_handling("affectdyn", file("affectdyn.log"), logging.DEBUG))
        stack.enter_context(_handling("py.warnings", file("affectdyn.log"), logging.WARNING))
        stack.enter_context(_handling("nipype", file("affectdyn.log"), logging.ERROR))
        stack.enter_context(_handling(CRASH_LOGGER, file("crash.txt"), logging.ERROR))
        if verbosity > 1:
            stack.enter_context(
                _handling("nipype", logging.StreamHandler(sys.stderr), logging.INFO)
            )
        yield
