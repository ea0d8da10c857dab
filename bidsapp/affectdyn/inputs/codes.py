"""Numbers that stand for a missing value, and would swamp the real ones if taken as they are."""

import pandas as pd

_NINES = (999, 9997, 9998, 9999, 99998, 99999)
PLAIN = (*(-code for code in reversed(_NINES)), -99, *_NINES)
"""Hardly ever real, unless the other values come near them."""
USUAL = tuple(sorted((*PLAIN, -998, -888, -88, -77, -9, -8, -7, -1, 99, 888)))


def plain_codes(values: pd.Series) -> list[int]:
    """Runs of nines that dwarf the other values, or are alone in being negative.

    These are refused even among few values, and even where the user has listed other codes.
    """
    others = values[~values.isin(PLAIN)].dropna()
    unsigned = len(others) >= 5 and others.min() >= 0
    return [
        code
        for code in PLAIN
        if (values == code).any()
        and ((others.abs() < abs(code) / 5).all() or (code < 0 and unsigned))
    ]


def likely_codes(values: pd.Series) -> list[int]:
    """Those, and any usual code that is alone in being negative or is far from the other values.

    Some will be real, so the user must have a way to say so.
    """
    others, plain = values[~values.isin(USUAL)], plain_codes(values)
    low, high = others.min(), others.max()
    signed = low < 0 or others.nunique() < 3  # Such as a contrast's −1, 0 and 1.

    def suspect(code: int) -> bool:
        if code > 0:
            return bool(code > high + (high - low) / 2)
        return bool(code <= -999 or (code < low - 2 * (high - low) and code < -1) or not signed)

    return [code for code in USUAL if code in plain or ((values == code).any() and suspect(code))]
