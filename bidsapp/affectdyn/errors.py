"""Errors whose message is written for the user, and is shown without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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
