"""group/results.tsv: every headline number, from this command and from earlier ones."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from affectdyn.outputs.batch import Batch, Columns
from affectdyn.stats.resampling import Estimate

PATH = Path("group/results.tsv")
DESCRIPTION = "Headline results of the group level."
COLUMNS: Columns = {
    "analysis": "The analysis that gave the number.",
    "task": "The task whose runs were pooled.",
    "repetition_time": ("The repetition time of those runs.", "s"),
    "measure": (
        "What is estimated or tested. The docs give each measure's meaning and units. A test whose "
        "name begins with same_stimuli holds only for the stimuli that were shown."
    ),
    "term": "`mean`, a compared column, a model, or whatever else the measure is given for.",
    "estimate": "The value. For a compared column, the adjusted difference or slope.",
    "ci_low": "Lower end of the 95% interval.",
    "ci_high": "Upper end of the 95% interval.",
    "statistic": "The test statistic.",
    "p": "The p-value.",
    "p_corrected": "The p-value corrected within its family of tests.",
    "n": "Number of participants.",
    "contrast": "The direction of a difference, as `patient − control`, or the unit of a slope.",
}


@dataclass(frozen=True, kw_only=True)
class Result:
    """One row, without the analysis, task and repetition time, which its cohort supplies."""

    measure: str
    term: str
    estimate: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    statistic: float = np.nan
    p: float = np.nan
    p_corrected: float = np.nan
    n: int
    contrast: str | float = np.nan

    @classmethod
    def of(cls, measure: str, term: str, estimate: Estimate, **test: Any) -> Self:
        return cls(measure=measure, term=term, **estimate._asdict(), **test)

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> list[Self]:
        """One result a row, from the columns that are named as its fields are."""
        names = [field.name for field in fields(cls) if field.name in table]
        return [cls(**row) for row in table[names].to_dict("records")]


def result_table(
    rows: list[dict[str, Any]], about: Sequence[str] = (), after: Sequence[str] = ()
) -> pd.DataFrame:
    """Rows in the columns of a `Result`, with more columns after its term and at the end.

    `contrast` is there only if it is among those further columns.
    """
    measure, term, *values = (field.name for field in fields(Result) if field.name != "contrast")
    table = pd.DataFrame(rows, columns=[measure, term, *about, *values, *after])
    return table.astype({"p": float})


def result_rows(
    results: Iterable[Result], analysis: str, task: str, repetition_time: float | None
) -> list[dict[str, Any]]:
    where = {"analysis": analysis, "task": task, "repetition_time": repetition_time or np.nan}
    return [where | asdict(result) for result in results]


def add_results(batch: Batch, path: Path, rows: list[dict[str, Any]]) -> None:
    frame = pd.DataFrame(rows, columns=list(COLUMNS))
    batch.table(path, frame, DESCRIPTION, COLUMNS)
