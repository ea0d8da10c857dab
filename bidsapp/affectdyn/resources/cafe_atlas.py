"""An approximation of the 463 parcels on which Zhou et al. trained their fear signature.

Their atlas was not published. It is rebuilt from the sources they name: Schaefer's 400 cortical
parcels, Tian's 32 subcortical ones, Pauli's extended amygdala and hypothalamus, and the cerebellum,
brainstem and periaqueductal grey of the 279-parcel atlas of Lee et al.
"""

from collections.abc import Sequence

import numpy as np
from nibabel import Nifti1Image
from nibabel.spatialimages import SpatialImage
from numpy.typing import NDArray
from scipy.ndimage import affine_transform

PAULI_VOLUMES = {"EXA": 3, "HTH": 13}
MIN_PROBABILITY = 0.25
LEE_LABELS = {
    **{f"Cerebellum_{label - 246}": label for label in range(247, 274)},
    "Brainstem": 275,
    "PAG": 276,
}


def build_cafe_atlas(
    schaefer_tian: Nifti1Image, names: Sequence[str], pauli: SpatialImage, lee: SpatialImage
) -> tuple[Nifti1Image, list[str]]:
    """Add 31 parcels to the Schaefer–Tian atlas, on its grid, and return it with all its names.

    No parcel takes voxels from one that comes before it, so the first 432 are unchanged.
    """
    labels = np.rint(np.asarray(schaefer_tian.dataobj)).astype(np.int16)
    added = {}
    for name, volume in PAULI_VOLUMES.items():
        probability = np.asarray(pauli.dataobj[..., volume], dtype=float)
        added[name] = _on_grid(probability, pauli, schaefer_tian, order=1) > MIN_PROBABILITY
    lee_labels = _on_grid(np.rint(np.asarray(lee.dataobj)), lee, schaefer_tian, order=0)
    added |= {name: lee_labels == label for name, label in LEE_LABELS.items()}
    for label, voxels in enumerate(added.values(), start=len(names) + 1):
        labels[voxels & (labels == 0)] = label
    return Nifti1Image(labels, schaefer_tian.affine), [*names, *added]


def _on_grid(values: NDArray, source: SpatialImage, target: SpatialImage, order: int) -> NDArray:
    to_source = np.linalg.inv(source.affine) @ target.affine
    return affine_transform(values, to_source, output_shape=target.shape, order=order)
