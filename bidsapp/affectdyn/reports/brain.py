"""Brain maps as slices over the template."""

import warnings
from collections.abc import Mapping
from functools import cache

import nibabel as nib
import numpy as np

from affectdyn.reports.parts import Figure
from affectdyn.reports.plotting import canvas, finish
from affectdyn.resources.resampling import load_template

SLICES = (-30, -18, -6, 6, 18, 30, 44, 58)


@cache
def _template() -> nib.Nifti1Image:
    return load_template().slicer[22:176:2, 22:214:2, ::2]


def brain_maps(
    maps: Mapping[str, nib.Nifti1Image],
    title: str,
    caption: str,
    *,
    units: str,
    threshold: float = 0.0,
    slices: tuple[float, ...] = SLICES,
    shared_scale: bool = False,
) -> Figure:
    """One row of axial slices a map, in MNI millimetres, with the left of the brain on the left.

    Values whose size is at most `threshold` are see-through. The scale is symmetric about 0.
    """
    template = _template()
    anatomy = template.get_fdata(dtype=np.float32)
    to_world = template.affine
    planes = [round((z - to_world[2, 3]) / to_world[2, 2]) for z in slices]
    voxels = np.stack(
        np.meshgrid(*map(np.arange, anatomy.shape[:2]), planes, indexing="ij"), axis=-1
    )
    world = nib.affines.apply_affine(to_world, voxels)

    def strip(values: np.ndarray) -> np.ndarray:
        return np.concatenate(list(np.moveaxis(values, -1, 0)), axis=0).T

    volumes = {
        name: np.nan_to_num(image.get_fdata(dtype=np.float32)) for name, image in maps.items()
    }
    peaks = {
        name: float(np.percentile(np.abs(v[v != 0]), 99.5)) if v.any() else 1.0
        for name, v in volumes.items()
    }
    figure, rows = canvas(
        0.25 + 1.7 * len(maps), len(maps), squeeze=False, gridspec_kw={"hspace": 0.1}
    )
    for (name, image), (axes,) in zip(maps.items(), rows, strict=True):
        nearest = nib.affines.apply_affine(np.linalg.inv(image.affine), world).round().astype(int)
        inside = ((nearest >= 0) & (nearest < image.shape[:3])).all(axis=-1)
        values = np.zeros(inside.shape)
        values[inside] = volumes[name][tuple(nearest[inside].T)]
        peak = max(peaks.values()) if shared_scale else peaks[name]
        axes.imshow(
            np.ma.masked_equal(strip(anatomy[:, :, planes]), 0),
            cmap="gray",
            origin="lower",
            alpha=0.55,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # An empty map is a result, not a fault.
            shown = axes.imshow(
                np.ma.masked_inside(strip(values), -threshold, threshold),
                cmap="RdBu_r",
                vmin=-peak,
                vmax=peak,
                origin="lower",
                interpolation="nearest",
            )
        figure.colorbar(shown, ax=axes, label=units, shrink=0.85, pad=0.01, aspect=10)
        axes.set_title(name, loc="left")
        axes.set_xticks(
            anatomy.shape[0] * (np.arange(len(slices)) + 0.5), [f"z = {z:g}" for z in slices]
        )
        axes.set_yticks([])
        axes.tick_params(length=0, labelsize=8)
        axes.spines[:].set_visible(False)
    return finish(figure, title, f"{caption} Left is on the left; z is in MNI millimetres.")
