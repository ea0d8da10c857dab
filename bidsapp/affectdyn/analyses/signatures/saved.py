"""A signature as a folder to share: writing it, reading it, and checking that it fits the data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError

from affectdyn.analyses.base.saved import new_model
from affectdyn.analyses.signatures.columns import TABLES
from affectdyn.analyses.signatures.signature import Blocks, Signature
from affectdyn.errors import InputError, listing
from affectdyn.models.connectivity import to_matrix
from affectdyn.outputs.models import SavedModel
from affectdyn.resources import schaefer
from affectdyn.resources.atlases import Atlas
from affectdyn.settings import DENOISING, UserFile
from affectdyn.spaces import Image, read_image
from affectdyn.stages.cohort import Cohort

PARCELS, ATLAS = "parcels.tsv", "atlas_dseg"
EDGE_WEIGHTS, EDGE_MEANS = "connectivity_weights.npy", "connectivity_means.npy"
_INPUTS = {
    "voxels": "voxels",
    "grayordinates": "grayordinates",
    "parcels": "denoised parcel series",
}


class Details(BaseModel):
    """The `details` of a signature's card."""

    model_config = ConfigDict(frozen=True)

    rating: str
    features: str
    intercept: float
    input: Literal["voxels", "grayordinates", "parcels"]
    atlas: str
    mix: float | None = None
    cost: float | None = None
    samples: int | None = None
    accuracy: dict[str, float | None] = {}
    training_runs: tuple[str, ...]
    """Digests of all the training participants' runs, for `SavedModel.was_trained_on`."""
    training_names: tuple[str, ...] = ()
    training_families: tuple[str, ...] = ()
    """With `training_names`, the other digests of `trainees.Traces`."""
    salt: str | None = None
    """What `trainees.sealed` has hashed those with."""
    family_column: str | None = None
    training_stimuli: dict[str, float] = {}
    training_courses: tuple[tuple[float, ...], ...] = ()
    """With `training_stimuli`, what it was trained on, as `same_stimuli.Shown` has it."""


@dataclass(frozen=True, eq=False)
class SavedSignature:
    """A saved signature, read back."""

    model: SavedModel
    details: Details
    parcels: pd.DataFrame
    signature: Signature

    @property
    def name(self) -> str:
        return self.model.name

    @classmethod
    def load(cls, model: SavedModel) -> Self:
        try:
            details, parcels = (
                Details.model_validate(model.card.details),
                model.table(PARCELS, "label", "network"),
            )
            used = parcels.dropna(subset="weight")
            matrices = [model.array(name).astype(np.float32) for name in (EDGE_WEIGHTS, EDGE_MEANS)]
            columns = [used[name].to_numpy(float) for name in ("weight", "training_mean")]
            whole = (
                all(matrix.shape == (len(used),) * 2 for matrix in matrices)
                and all(np.isfinite(one).all() for one in (*matrices, *columns, details.intercept))
                and len(used) > 0
                and bool(model.card.settings.get("atlas"))
                and (details.input == "parcels" or "denoise" in model.card.settings)
                and parcels["label"].is_unique
                and parcels["index"].dtype.kind == "i"
            )
        except (ValidationError, KeyError, ValueError, TypeError):
            whole = False
        if not whole:
            raise InputError(f"{model.folder} is not a whole signature. Save it again.")
        upper = np.triu_indices(len(used), 1)
        weights, means = (Blocks(c, m[upper]) for c, m in zip(columns, matrices, strict=True))
        return cls(
            model,
            details,
            parcels,
            Signature(list(used["label"]), weights, means, details.intercept),
        )

    def own_atlas(self, resources: Path) -> Atlas | None:
        """The copy of a user's atlas, which lets the model work where the original is not."""
        file = self.model.image_file(ATLAS)
        if file is None:
            return None
        table = self.parcels[["index", "label"]].assign(network_label=self.parcels.get("network"))
        return Atlas(self.details.atlas, table, read_image(file, resources))

    def require_input(self, kind: str) -> None:
        if {kind, self.details.input} == {"voxels", "grayordinates"}:
            mend = "Give CIFTI runs, with" if kind == "voxels" else "Give volumes, without"
            raise InputError(
                f"The model in {self.model.folder} was trained on {self.details.input}, and "
                f"applies only to them. {mend} --space fsLR."
            )
        if kind != self.details.input:
            raise InputError(
                f"The model in {self.model.folder} was trained on {_INPUTS[self.details.input]} "
                f"(atlas {self.details.atlas}), and this input would be {_INPUTS[kind]}, so its "
                "denoising cannot be reproduced. Give the same kind of input with --derivatives."
            )

    def on_parcels(self, atlas: str, labels: list[str]) -> Self:
        """The model with its parcels named as the data's are. Another atlas is refused."""
        if names := schaefer.renamed(self.parcels["label"], labels):
            used = [names[label] for label in self.signature.labels]
            parcels = self.parcels.assign(label=labels)
            return replace(self, parcels=parcels, signature=replace(self.signature, labels=used))
        if odd := sorted(set(labels) ^ set(self.parcels["label"])):
            raise InputError(
                f"The atlas of the data ({atlas}, {len(labels)} parcels) differs from that of the "
                f"model in {self.model.folder} ({self.details.atlas}, {len(self.parcels)} "
                f"parcels), in {listing(odd, most=4)}. Use the model's atlas."
            )
        return self


def save(
    cohort: Cohort,
    signature: Signature,
    details: Details,
    parcels: pd.DataFrame,
    atlas: Image | None,
    n_participants: int,
    description: str,
) -> None:
    """`parcels` lists the whole atlas."""
    weights, means, n = signature.weights, signature.means, len(signature.labels)
    values = {"weight": weights.activation, "training_mean": means.activation}
    table = parcels.join(pd.DataFrame(values, signature.labels), on="label")
    keys = {"atlas", *(DENOISING if cohort.records[0].has_places else ())}
    settings = cohort.settings.model_dump(mode="json", include=keys)
    with new_model(cohort, settings, details.model_dump(mode="json"), n_participants) as out:
        out.table(Path(PARCELS), table, *TABLES["model_parcels"])
        out.array(Path(EDGE_WEIGHTS), to_matrix(weights.connectivity, n))
        out.array(Path(EDGE_MEANS), to_matrix(means.connectivity.astype(np.float32), n))
        if atlas is not None and isinstance(cohort.settings.atlas, UserFile):
            out.image(Path(ATLAS), atlas, "The atlas that the model was trained on.")
        out.raw("README.md", description.encode())
