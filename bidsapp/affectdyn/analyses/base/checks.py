"""Checks that several analyses make before any work."""

from collections.abc import Sequence

from affectdyn.errors import InputError
from affectdyn.extraction.censoring import censor
from affectdyn.extraction.strategies import Strategy
from affectdyn.inputs.confounds import Confounds
from affectdyn.inputs.runs import Run
from affectdyn.settings import Settings


def needs_voxels(run: Run) -> str | None:
    """The obstacle of an analysis that cannot work from parcel series."""
    if run.parcels:
        return (
            "It needs voxels, and the input is parcel series. Give fMRIPrep's output with "
            "--derivatives."
        )
    return run.absent


def require_confounds(runs: Sequence[Run], strategy: Strategy, settings: Settings) -> None:
    """Refuse denoising or censoring that no run has columns for. Other faults are a run's own."""
    lacks = []
    for run in runs:
        try:
            confounds = Confounds(run.confounds) if run.bold else None
        except InputError:
            return
        if confounds is None:
            return
        try:
            confounds.require(
                strategy.columns, f"--denoise {strategy.name}", "Choose another --denoise strategy."
            )
            censor(len(confounds), confounds, settings, optional=False)
            return
        except InputError as error:
            lacks.append(error)
    if lacks:
        raise lacks[0]
