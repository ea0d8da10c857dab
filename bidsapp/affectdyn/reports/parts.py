"""What an analysis contributes to a page. All of it is plain text, which the page escapes."""

import base64
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

MAX_TABLE_ROWS = 200


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    png: bytes

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Table:
    """`frame` is shown with its headers as they are. Numbers are formatted for it."""

    title: str
    caption: str
    frame: pd.DataFrame
    folded: bool = False

    @property
    def rows(self) -> list[list[str]]:
        shown = self.frame.head(MAX_TABLE_ROWS).astype(object)
        return [[_cell(value) for value in row] for row in shown.itertuples(index=False)]

    @property
    def hidden_rows(self) -> int:
        return max(0, len(self.frame) - MAX_TABLE_ROWS)


@dataclass
class Chapter:
    findings: list[str] = field(default_factory=list)
    """Plain sentences, which open the page."""
    omissions: list[str] = field(default_factory=list)
    """What was left out or not tested, and why."""
    blocks: list[Figure | Table] = field(default_factory=list)
    methods: str = ""
    references: list[str] = field(default_factory=list)

    def add_methods(self, text: str, *references: str) -> None:
        self.methods = f"{self.methods} {text}".strip()
        self.references += references


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value)
    return "n/a" if pd.isna(value) else str(value)


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant figures, but never rounding the whole part."""
    if value is None or not math.isfinite(value):
        return "n/a"
    if value == round(value) or abs(value) >= 10 ** (digits - 1):
        text = f"{value + 0.0:,.0f}"
    else:
        text = f"{value:#.{digits}g}".rstrip(".")
    return text.replace("-", "−")


def fixed(value: float | None) -> str:
    """To two decimals, which suits correlations better than significant figures do."""
    if value is None or math.isnan(value):
        return "n/a"
    return f"{round(value, 2) + 0:.2f}".replace("-", "−")


def p_text(p: float | None) -> str:
    """As a table shows it."""
    if p is None or math.isnan(p):
        return "n/a"
    if p < 0.0001:
        return "< 0.0001"
    return f"{p:.4f}" if p < 0.00095 or 0.0495 <= p < 0.0505 else f"{p:.3f}"


def p_phrase(p: float | None, name: str = "p") -> str:
    """As a sentence gives it."""
    text = p_text(p)
    return f"{name} {text}" if text.startswith("<") else f"{name} = {text}"


def corrected_p(row: Mapping[str, Any] | pd.Series) -> str:
    return p_phrase(row["p_corrected"], "corrected p")


def p_columns(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """`p` and `p_corrected`, as a table shows them."""
    return {"p": rows["p"].map(p_text), "Corrected p": rows["p_corrected"].map(p_text)}


def with_interval(row: Mapping[str, Any] | pd.Series, unit: str = "") -> str:
    """`estimate`, with `ci_low` and `ci_high` where it has them, as precisely as they warrant."""
    unit = unit and f" {unit}"
    width = math.nan if pd.isna(row["ci_low"]) else row["ci_high"] - row["ci_low"]
    if not 1e-6 < width < math.inf:
        return number(row["estimate"]) + unit
    places = max(0, 1 - math.floor(math.log10(width / 2)))
    estimate, low, high = (
        f"{round(row[key], places) + 0.0:,.{places}f}".replace("-", "−")
        for key in ("estimate", "ci_low", "ci_high")
    )
    return f"{estimate}{unit} (95% CI {low} to {high})"


def interval_column(rows: pd.DataFrame) -> pd.Series:
    """`with_interval` of each row, as a column of a table."""
    return pd.Series([with_interval(row) for _, row in rows.iterrows()], rows.index, object)


def fixed_interval(row: Mapping[str, Any] | pd.Series) -> str:
    """A correlation with its interval, for a table whose caption says that it is one of 95%."""
    bounds = f" ({fixed(row['ci_low'])} to {fixed(row['ci_high'])})"
    return fixed(row["estimate"]) + bounds * bool(pd.notna(row["ci_low"]))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
