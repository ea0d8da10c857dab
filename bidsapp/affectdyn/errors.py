"""Errors whose message is written for the user, and is shown without a traceback."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

CRASH_LOGGER = "affectdyn.crash"


class InputError(Exception):
    """A file or setting cannot be used. The message names it and says how to mend it."""


class LeftOut(Exception):
    """A run is sound but has too little usable data. This is a finding, not a failure."""


class Refusal(Exception):
    """The command is refused before any work, for one or more reasons."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class Problems:
    """Gathers what is wrong with a command, so that the user sees it all at once."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, *problems: str) -> None:
        self.found.extend(problems)

    @contextmanager
    def gather(self) -> Iterator[None]:
        """Note an error raised in the block, and carry on after it."""
        try:
            yield
        except InputError as error:
            self.add(str(error))
        except Refusal as refusal:
            self.add(*refusal.problems)

    def refuse_if_any(self) -> None:
        if self.found:
            raise Refusal(*dict.fromkeys(self.found))


def explain(error: Exception, where: str) -> str:
    """One message for any failure. The traceback of an unforeseen one goes to the crash file.

    Raises
    ------
    KeyboardInterrupt
        If that was the cause. Compiled code wraps Ctrl-C in errors of its own.
    """
    first: BaseException = error
    while first.__cause__:
        first = first.__cause__
    if isinstance(first, KeyboardInterrupt):
        raise KeyboardInterrupt
    if isinstance(error, InputError | LeftOut | Refusal):
        return str(error)
    if isinstance(error, MemoryError):
        return "It ran out of memory. Lower --nprocs, or state the limit with --mem-mb."
    if isinstance(error, OSError) and error.strerror:
        return (
            f"{error.strerror}{f': {error.filename}' if error.filename else ''}. Mend that and "
            "run again."
        )
    logging.getLogger(CRASH_LOGGER).error(where, exc_info=error)
    return (
        f"Unexpected {type(error).__name__}: {error}. The traceback is in crash.txt, under logs/."
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to a mistyped one, or lists them all."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {listing(by_folded.values(), most=20)}."


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names joined by commas, cut short where there are many."""
    unique = list(dict.fromkeys(names))
    shown = ", ".join(unique[:most]) or "none"
    return shown if len(unique) <= most else f"{shown} and {len(unique) - most} more"
