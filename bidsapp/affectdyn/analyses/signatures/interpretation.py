"""Which parcels and edges a signature rests on, as tables and maps."""

import nibabel as nib
import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from affectdyn.analyses.signatures.options import FDR
from affectdyn.analyses.signatures.training import Training
from affectdyn.models import svr_bootstrap as bootstrap
from affectdyn.models.connectivity import to_matrix
from affectdyn.models.svr import Balanced, Fit
from affectdyn.models.svr_anatomy import ParcelFeatures, like
from affectdyn.models.svr_validation import Outcomes, cross_validate, forward_p
from affectdyn.progress import progress
from affectdyn.stats.resampling import bootstrap_samples

MAPS = {
    "weight": "The signature's weight on each parcel's activation.",
    "weight_z": "Bootstrap mean over standard error of the weight.",
    "encoding": "Slope of each parcel's activation on the predicted rating.",
    "encoding_z": "Bootstrap mean over standard error of the encoding map.",
    "core_weight": "The weight, where it and the encoding map both pass the FDR with one sign.",
    "degree_positive": "Sum of the positive weights of each parcel's core edges.",
    "degree_negative": "Sum of the negative weights of each parcel's core edges.",
    "cv_r": "Cross-validated r of the rating from one parcel's activation and connections.",
    "predictive_r": "That r, where the parcel's prediction passes the FDR.",
}


def feature_tables(
    fit: Fit,
    features: ParcelFeatures,
    outcomes: Outcomes,
    n_bootstraps: int,
    rng: np.random.Generator,
) -> list[pd.DataFrame]:
    """Weights and encoding map, and their bootstrap tests, for the parcels and for the edges."""
    kernels, blocks = features.kernels, (features.activation, features.connectivity)
    encoding = bootstrap.encoding_coefficients(fit, kernels, np.ones(len(outcomes.values)))
    tables = [
        pd.DataFrame(
            {"weight": fit.weights(at, block), "encoding": np.einsum("s,sf->f", encoding, block)}
        )
        for at, block in enumerate(blocks)
    ]
    if not n_bootstraps:
        return tables
    draws = progress(
        bootstrap_samples(outcomes.units, n_bootstraps, rng), n_bootstraps, "signatures, bootstraps"
    )
    resampled = bootstrap.resample(like(fit), kernels, outcomes.values, draws)
    for table, block, weights in zip(tables, blocks, resampled.weights, strict=True):
        tests = {
            "weight": bootstrap.map_test(weights, block, outcomes.n_units),
            "encoding": bootstrap.map_test(resampled.encoding, block, outcomes.n_units),
        }
        for name, test in tests.items():
            table[f"{name}_z"] = test.z
            for ending, p in (("", test.p), ("_counted", test.p_counted)):
                table[f"{name}_p{ending}"], table[f"{name}_q{ending}"] = (
                    p,
                    scipy.stats.false_discovery_control(p),
                )
        table["core"] = bootstrap.conjunction(tests["weight"], tests["encoding"], FDR)
    return tables


def interpret(training: Training) -> None:
    findings, labels = training.findings, np.array(training.rated.labels)
    options, rng = findings.options, findings.rng("bootstrap")
    fit = training.final[options.features]
    parcels, edges = feature_tables(
        fit, training.features, training.outcomes, options.bootstraps, rng
    )
    atlas = training.first_run.parcels
    index = atlas.set_index("label").loc[labels, "index"].to_numpy()
    first, second = np.triu_indices(len(labels), 1)
    findings.table(
        "edges", pd.DataFrame({"first": index[first], "second": index[second]}).join(edges)
    )

    if "core" in edges:
        core = edges["core"].to_numpy()
        for name, sign in (("positive", 1), ("negative", -1)):
            weights = np.where(core == sign, edges["weight"], 0)
            parcels[f"degree_{name}"] = to_matrix(weights, len(labels)).sum(axis=1)
        ends = pd.DataFrame(
            {"first": labels[first[core != 0]], "second": labels[second[core != 0]]}
        )
        strongest = ends.join(edges[core != 0].reset_index(drop=True))
        findings.table("core_edges", strongest.sort_values("weight", key=np.abs, ascending=False))
        n = len(training.outcomes.participant_units)
        for name, table in (("parcels", parcels), ("edges", edges)):
            findings.add(f"core_{name}", options.features, estimate=table["core"].abs().sum(), n=n)
        for block, scale in zip(("parcel", "edge"), fit.scales, strict=True):
            if not scale and options.features == "combined" and options.mix is None:
                findings.notes.append(
                    f"Tuning gave the {block}s no share of the combined signature, so no {block} "
                    "can be in its conjunction. Their encoding map is still tested; set "
                    "[signatures] mix = 0.5 to keep both kinds of feature."
                )

    parcels = parcels.join(_single_parcels(training))
    table = atlas.join(parcels.set_axis(labels), on="label")
    findings.table("parcels", table)
    if (image := training.first_run.atlas()) is None:
        findings.notes.append(
            "There are no brain maps, as XCP-D's folder has no image of the atlas."
        )
        return
    table["predictive_r"] = table["cv_r"].where(table["q"] < FDR)
    if "core" in table:
        table["core_weight"] = table["weight"].where(table["core"] != 0)
    for name in filter(table.__contains__, MAPS):
        findings.image(
            f"parcels_{name}.nii.gz", _painted(image, table["index"], table[name]), MAPS[name]
        )


def _single_parcels(training: Training) -> pd.DataFrame:
    """Each parcel's own model. Nothing of it is tuned, since a test of it follows."""
    outcomes, folds, findings = training.outcomes, training.folds[0], training.findings
    fit, n = training.final[findings.options.features], len(training.rated.labels)
    recipe = like(fit) if np.isnan(fit.mix) else Balanced()

    def one(parcel: int) -> tuple[float, ...]:
        kernels = training.features.touching(np.arange(n) == parcel)
        accuracy = outcomes.accuracy(cross_validate(recipe, kernels, outcomes.values, folds))
        return (*accuracy, forward_p(recipe, kernels, outcomes, folds))

    rows = list(findings.workers.map(one, range(n), "signatures, single parcels"))
    table = pd.DataFrame(rows, columns=["cv_r", "cv_r2", "cv_within_r", "p"])
    return table.assign(
        q=np.where(
            table["p"].isna(), np.nan, scipy.stats.false_discovery_control(table["p"].fillna(1))
        )
    )


def _painted(atlas: nib.Nifti1Image, index: pd.Series, values: pd.Series) -> nib.Nifti1Image:
    labels: NDArray = np.asarray(atlas.dataobj)
    lookup = np.zeros(max(labels.max(), index.max()) + 1, np.float32)
    lookup[index] = values.fillna(0)
    return nib.Nifti1Image(lookup[labels], atlas.affine)
