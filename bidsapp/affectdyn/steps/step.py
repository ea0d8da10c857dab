"""A unit of work, what it depends on, and what came of it."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import affectdyn

_READ_WHOLE_BELOW = 4_000_000
_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "nibabel",
    "nilearn",
    "scikit-learn",
    "statsmodels",
    "hmmlearn",
    "neurokit2",
    "pywavelets",
)


@dataclass
class Outcome:
    files: dict[str, str] = field(default_factory=dict)
    """The sha256 of each file written, by its path in the output folder."""
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    name: str
    """Unique, and the same from one command to the next."""
    title: str
    work: Callable[[], Outcome]
    fingerprint: str
    """Changes whenever the result could, but for what the steps in `after` write."""
    after: tuple[str, ...] = ()
    memory_gb: float = 0.5
    cores: int = 1
    on_crash: Callable[[str], Any] | None = None
    """Notes in the derivatives, given the cause, that the step's process died."""


@dataclass
class Plan:
    steps: list[Step]
    subjects: list[str]
    preprocessed: Path | None = None
    notes: list[str] = field(default_factory=list)


def fingerprint(*parts: Any, files: Iterable[Path] = ()) -> str:
    """A digest of values, of files' contents, and of the code that will work on them."""
    described = [_code(), parts, [(str(file), stamp(file)) for file in files]]
    return hashlib.sha256(json.dumps(described, default=repr, sort_keys=True).encode()).hexdigest()


def stamp(file: Path) -> str:
    """A small file's sha256. For a large one its size, time and last bytes (gzip's CRC)."""
    try:
        status = file.stat()
        with file.open("rb") as content:
            if status.st_size < _READ_WHOLE_BELOW:
                return hashlib.file_digest(content, "sha256").hexdigest()
            content.seek(-16, 2)
            return f"{status.st_size} {status.st_mtime_ns} {content.read().hex()}"
    except OSError:
        return "unreadable"


@cache
def _code() -> str:
    package = Path(affectdyn.__file__).parent
    sources = sorted(
        file for file in package.rglob("*.*") if file.suffix in (".py", ".toml", ".html", ".css")
    )
    versions = [affectdyn.__version__, *map(metadata.version, _LIBRARIES)]
    return hashlib.sha256(" ".join([*versions, *map(stamp, sources)]).encode()).hexdigest()
