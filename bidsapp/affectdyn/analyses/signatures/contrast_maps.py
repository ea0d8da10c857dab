"""Score a run's first-level maps, each of which stands for a condition."""

from math import prod

import numpy as np
import pandas as pd

from affectdyn.analyses.base.jobs import RunJob, RunSteps
from affectdyn.analyses.signatures.columns import TABLES
from affectdyn.analyses.signatures.derivatives import CONDITIONS
from affectdyn.analyses.signatures.facts import RunDetails
from affectdyn.analyses.signatures.maps import chosen_maps
from affectdyn.errors import InputError, LeftOut, listing
from affectdyn.inputs.images import open_image, read_volume
from affectdyn.spaces import space_of
from affectdyn.stats.prediction import pearson


def score_contrasts(job: RunJob) -> RunSteps:
    """The maps are taken as they are: neither smoothed nor scaled."""
    yield []
    usable, unusable = [], []
    for name, file in job.run.contrasts:
        # An F contrast has a map for each of its rows, and a condition that a run lacks has zeros.
        is_single = prod(open_image(file).shape[3:]) == 1
        image = read_volume(file, missing=np.nan) if is_single else None
        if image is not None and np.nan_to_num(image.get_fdata(dtype=np.float32)).any():
            usable.append((name, file, image))
        else:
            unusable.append(name)
    if not usable:
        raise LeftOut("Each of its first-level maps is empty, or is that of an F contrast.")
    names, files, images = zip(*usable, strict=True)
    space = space_of(images[0])
    for file, image in zip(files, images, strict=True):
        if not space_of(image).matches(space):
            raise InputError(f"{file} and {files[0]} are on different grids. Resample them to one.")
    effects = np.array([image.get_fdata(dtype=np.float32) for image in images])
    # A voxel that one map lacks would pass for a difference between conditions.
    covered = np.isfinite(effects).all(axis=0) & effects.any(axis=0)

    maps, least = chosen_maps(job.settings), job.settings.min_coverage
    details, columns = RunDetails(maps=[one.name for one in maps]), {}
    if unusable:
        details.notes.append(f"Empty maps and F contrasts are not scored: {listing(unusable)}.")
    for one in maps:
        source = one.load(job.settings.resources)
        coverage = details.coverage[one.name] = space.weight_coverage(source, covered)
        weights = space.sample_weights(source)
        inside = covered & (weights != 0)
        scores = np.full((3, len(effects)), np.nan)
        if coverage >= least and inside.any():
            values, weights = effects[:, inside].astype(float), weights[inside].astype(float)
            lengths = np.linalg.norm(values, axis=1) * np.linalg.norm(weights)
            dots = values @ weights
            scores[:] = (
                dots,
                dots / np.where(lengths > 0, lengths, np.nan),
                pearson(values, weights),
            )
        for metric, column in zip(("dot", "cosine", "correlation"), scores, strict=True):
            columns[f"{one.name}_{metric}"] = column
    table = pd.DataFrame(columns)
    if table.isna().all(axis=None):
        raise LeftOut(
            f"Its maps cover at most {max(details.coverage.values()):.0%} of any signature, and "
            f"--min-coverage is {least:.0%}."
        )
    table.insert(0, "condition", names)
    job.out.table(job.path(CONDITIONS), table, *TABLES["contrasts"], MapCoverage=details.coverage)
    return details.model_dump()
