"""The catalogue of published files. Its content is data, in catalogue.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Resource:
    """One published file. `name` is its path in the resource folder: `collection/file`."""

    name: str
    sha256: str
    addresses: tuple[str, ...]
    what: str
    licence: str
    citation: str

    @property
    def collection(self) -> str:
        return self.name.partition("/")[0]


@cache
def catalogue() -> dict[str, Resource]:
    collections = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    resources = (
        Resource(
            f"{folder}/{file}",
            entry["sha256"],
            tuple(entry["addresses"]),
            about["what"],
            about["licence"],
            about["citation"],
        )
        for folder, about in collections.items()
        for file, entry in about["files"].items()
    )
    return {resource.name: resource for resource in resources}


def collection(folder: str) -> list[str]:
    """The names of a collection's files."""
    return [name for name, resource in catalogue().items() if resource.collection == folder]


def citation(folder: str) -> str:
    return catalogue()[collection(folder)[0]].citation
