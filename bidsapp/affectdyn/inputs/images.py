"""Open NIfTI files, with errors that name the file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np
from isal import isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from affectdyn.errors import InputError
from affectdyn.inputs.text import require_content

MAX_VOXELS = 100_000_000
MAX_VOLUMES = 30_000
MAX_MAP_VALUES = 250_000_000
_ISAL_ERROR = cast(type[Exception], isal_zlib.error)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged image raises into one message."""
    try:
        yield
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None
    except (OSError, EOFError, zlib.error, _ISAL_ERROR, ImageFileError, HeaderDataError):
        raise InputError(
            f"{path} is truncated or damaged, or is not a NIfTI image. Copy or make it again."
        ) from None


def open_image(path: Path) -> nib.Nifti1Pair:
    """The image with its data unread, once its header is known to be within the limits."""
    require_content(path)
    with reading(path):
        image = cast(nib.Nifti1Pair, nib.load(path))
    shape = tuple(map(int, image.shape))
    if len(shape) < 3 or min(shape) < 1 or image.get_data_dtype().kind not in "iuf":
        raise InputError(f"{path} is not a volume of real numbers: its shape is {shape}.")
    if prod(shape[:3]) > MAX_VOXELS or prod(shape[3:]) > MAX_VOLUMES:
        raise InputError(
            f"{path} claims the shape {shape}; the limits are {MAX_VOXELS:,} voxels and "
            f"{MAX_VOLUMES:,} volumes. Check its header."
        )
    if not (np.isfinite(image.affine).all() and np.linalg.det(image.affine[:3, :3])):
        raise InputError(f"{path} has no usable affine. Set its sform.")
    return image


def read_volume(path: Path, *, several: bool = False, missing: float = 0) -> nib.Nifti1Image:
    """A map, mask or atlas, in memory, with `missing` for what is not finite.

    Only with `several` may it have 4 axes.
    """
    image = open_image(path)
    if prod(image.shape[3:]) > 1 and not several:
        raise InputError(f"{path} has the shape {image.shape}. Give one three-dimensional image.")
    if prod(map(int, image.shape)) > MAX_MAP_VALUES:
        raise InputError(f"{path} holds over {MAX_MAP_VALUES:,} values, the limit for a map.")
    with reading(path):
        values = np.nan_to_num(
            image.get_fdata(dtype=np.float32), nan=missing, posinf=missing, neginf=missing
        )
    return nib.Nifti1Image(values if several else values.reshape(image.shape[:3]), image.affine)
