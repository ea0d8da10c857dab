"""The analyses. Each is a folder whose `analysis` module holds an `ANALYSIS`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from affectdyn.analyses.base.interface import Analysis

NAMES = ("emotion", "networks", "signatures", "autonomic", "conflict")
PARCELS = "parcels"
"""Writes the series that --atlas asks for. It runs as the analyses do, but is not one to choose."""


def load(name: str) -> "Analysis":
    return import_module(f"{__name__}.{name}.analysis").ANALYSIS
