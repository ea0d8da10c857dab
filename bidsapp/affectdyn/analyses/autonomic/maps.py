"""Fixed maps: the published pair, the user's own, and those of a saved model."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from affectdyn.analyses.autonomic import files
from affectdyn.analyses.autonomic.features import WeightMap
from affectdyn.analyses.autonomic.options import HEART, MEASURES, SKIN, AutonomicOptions
from affectdyn.analyses.base.jobs import Cohort
from affectdyn.errors import InputError
from affectdyn.inputs.images import read_volume
from affectdyn.outputs.batch import Batch
from affectdyn.outputs.models import Card, SavedModel, save_model
from affectdyn.settings import DENOISING, Settings

COLLECTION = "eisenbarth2016"
MODEL_PARCELS = "weights.tsv"
_PUBLISHED = {
    HEART: f"{COLLECTION}/ANS_Eisenbarth_JN_2016_HR_pattern.img",
    SKIN: f"{COLLECTION}/ANS_Eisenbarth_JN_2016_GSR_pattern.img",
}


def wants_published(options: AutonomicOptions) -> bool:
    return options.published_maps and not options.maps


def fixed_maps(settings: Settings) -> dict[str, WeightMap]:
    options = settings.options(AutonomicOptions)
    if wants_published(options):
        return {name: read_volume(settings.resources / file) for name, file in _PUBLISHED.items()}
    return {name: read_volume(file.verified()) for name, file in options.maps.items()}


def model_name(model: SavedModel) -> str:
    return f"model_{model.label}"


def model_maps(model: SavedModel) -> dict[str, WeightMap]:
    """The model's map for each measure that it has."""
    details, options = model.card.details, model.card.settings.get("autonomic")
    listed, features = details.get("measures"), details.get("features")
    if not (
        _are_texts(listed)
        and _are_texts(details.get("training_runs"))
        and features in ("voxels", "parcels")
        and isinstance(options, dict)
        and options.get("features") == features
        and (measures := [name for name in MEASURES if name in details["measures"]])
    ):
        raise InputError(f"The details of the model in {model.folder} are damaged. Save it again.")
    if features == "voxels":
        return {name: read_volume(model.file(f"{name}.nii.gz")) for name in measures}
    table = model.table(MODEL_PARCELS, "parcel")
    numbers = table.select_dtypes("number")
    if "parcel" not in table or not table["parcel"].is_unique or set(measures) - set(numbers):
        raise InputError(
            f"{model.folder / MODEL_PARCELS} lacks its parcels or weights. Save the model again."
        )
    return {name: table.set_index("parcel")[name] for name in measures}


def _are_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(one, str) for one in value)


def add_parcel_weights(
    out: Batch, path: Path, maps: Mapping[str, WeightMap], networks: pd.Series | None = None
) -> None:
    table = pd.DataFrame(maps).rename_axis("parcel").reset_index()
    if networks is not None:
        table.insert(1, "network", networks.to_numpy())
    out.table(path, table, *files.TABLES[files.PARCEL_WEIGHTS])


def save_maps(cohort: Cohort, maps: Mapping[str, WeightMap], n_participants: int) -> None:
    """Save the group's mean maps as a model for `--model`."""
    folder, out = cohort.folder / "model", Batch(cohort.root, Sources=[])
    recorded, details = cohort.records[0].settings, cohort.records[0].details
    features = details["features"]
    settings = {key: recorded[key] for key in DENOISING} | {"autonomic": {"features": features}}
    if features == "parcels":
        add_parcel_weights(out, folder / MODEL_PARCELS, maps)
        settings["atlas"] = recorded["atlas"] or details["atlas"]
    else:
        settings["autonomic"]["smoothing"] = recorded["autonomic"]["smoothing"]
        for name, image in maps.items():
            about = "The mean of participants' weight maps, each of root mean square 1."
            out.image(folder / f"{name}.nii.gz", image, about)
    card = Card(
        analysis="autonomic",
        task=cohort.task,
        repetition_time=cohort.repetition_time,
        n_participants=n_participants,
        settings=settings,
        details={
            "features": features,
            "measures": list(maps),
            "applied_by": "spatial correlation",
            "training_runs": sorted(
                run.details["digest"] for run in cohort.records if run.details["modelled"]
            ),
        },
    )
    save_model(out, folder, card)
    cohort.out.contents |= out.contents
