"""Which confounds are removed. The named strategies are data, in strategies.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from affectdyn.errors import listing
from affectdyn.settings import Settings

PAPER, CUSTOM = "paper", "custom"
MOTION6 = tuple(f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz")
MOTION12 = MOTION6 + tuple(f"{name}_derivative1" for name in MOTION6)
MOTION24 = MOTION12 + tuple(f"{name}_power2" for name in MOTION12)


@dataclass(frozen=True)
class Strategy:
    name: str
    columns: tuple[str, ...]
    phrase: str
    """Names the confounds, in a sentence of the methods text."""


def _read_strategies() -> dict[str, Strategy]:
    sets = {"MOTION6": MOTION6, "MOTION12": MOTION12, "MOTION24": MOTION24}
    declared = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        name: Strategy(
            name,
            tuple(column for word in entry["columns"] for column in sets.get(word, (word,))),
            entry["phrase"],
        )
        for name, entry in declared.items()
    }


STRATEGIES = _read_strategies()


def chosen_strategy(settings: Settings, paper: Strategy) -> Strategy:
    """The strategy that the settings ask for. `paper` is the one that the analysis's paper used."""
    if settings.denoise == CUSTOM:
        phrase = f"the confounds {listing(settings.confounds, most=40)}"
        return Strategy(CUSTOM, settings.confounds, phrase)
    return paper if settings.denoise == PAPER else STRATEGIES[settings.denoise]
