"""How far a prediction survives the loss of parts of the brain: lesions, subsets, variance."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.rated import RatedSamples
from affectdyn.analyses.signatures.training import Validation
from affectdyn.models import svr_anatomy as anatomy
from affectdyn.models.svr import SVRFit
from affectdyn.models.svr_anatomy import ParcelFeatures
from affectdyn.models.svr_validation import Accuracy, predict_folds
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stats.prediction import OVERLAP, corrected_resampled_t, partition_variance

MAX_NETWORKS = 30
MAX_NETWORK_COUNTS = 9
SUBSET_SHARES = (0.1, 0.2, 0.35, 0.5, 0.7, 0.85)


def assess(
    cohort: Cohort,
    rated: RatedSamples | None,
    features: ParcelFeatures | None,
    validated: Validation | None,
) -> Findings | None:
    """The stage that trains the leading signature again on parts of the brain."""
    if rated is None or features is None or validated is None:
        return None
    table = rated.first_run.parcels.set_index("label")
    networks = table.loc[rated.labels, "network"].fillna("other").to_numpy(str)
    redundancy = _Redundancy(cohort, features, validated, networks)
    redundancy.run()
    return redundancy.findings


class _Redundancy:
    """Each model keeps the mix and cost that its own training participants gave the whole brain."""

    def __init__(
        self, cohort: Cohort, features: ParcelFeatures, validated: Validation, networks: NDArray
    ) -> None:
        self.findings, self.options = Findings(cohort), cohort.settings.options(SignatureOptions)
        self.features, self.networks, self.outcomes = features, networks, validated.data.outcomes
        self.folds, self.thirds = validated.folds, validated.thirds
        self.whole = validated.models[self.options.features]

    def run(self) -> None:
        names = list(dict.fromkeys(self.networks))
        if 2 <= len(names) <= MAX_NETWORKS:
            lesions, by_split = zip(
                *self.findings.workers.map(self._network, names, "signatures, lesions"), strict=True
            )
            intact = {"parcels": 0, **self.outcomes.accuracy(self.whole.predicted[0])._asdict()}
            rows = [
                {"network": "none", "retrained": 1, **intact},
                *(r for rs in lesions for r in rs),
            ]
            self.findings.table("lesions", pd.DataFrame(rows))
            parts = dict(zip(names, by_split, strict=True))
            means = pd.DataFrame({name: own.mean() for name, own in parts.items()}).T
            self.findings.table("variance", means.reset_index(names="network"))
            self.findings.table("variance_differences", network_differences(parts))
        else:
            self.networks = np.full(len(self.networks), "all")
            self.findings.notes.append(
                f"There are no lesions or variance partitions. They need 2 to {MAX_NETWORKS} "
                "networks, in a network_label column of the atlas's table."
            )
        if self.options.subsets:
            self._subsets()

    def _retrained(self, kernels: NDArray) -> Accuracy:
        fits = anatomy.refit_folds(self.whole.fold_fits, kernels, self.outcomes.values, self.folds)
        return self.outcomes.accuracy(predict_folds(fits, kernels, self.folds))

    def _network(self, name: str) -> tuple[list[dict[str, Any]], pd.DataFrame]:
        """The rows of its lesions, and its variance partition in each split."""
        own, everything = self.networks == name, self.features.kernels
        lost, rest = self.features.touching(own), self.features.among(~own)
        silenced = anatomy.lesion_without_retraining(
            self.whole.fold_fits, everything, lost, self.folds
        )
        lesions = [
            {"network": name, "retrained": retrained, "parcels": own.sum(), **accuracy._asdict()}
            for retrained, accuracy in (
                (1, self._retrained(rest)),
                (0, self.outcomes.accuracy(silenced)),
            )
        ]
        splits = self.whole.split_fits, self.thirds
        return lesions, variance_by_split(*splits, self.outcomes.values, rest, lost)

    def _subsets(self) -> None:
        n_networks, rng = len(set(self.networks)), self.findings.rng("subsets")
        sizes = sorted({max(2, round(share * len(self.networks))) for share in SUBSET_SHARES})
        counts = sorted(set(np.linspace(1, n_networks, MAX_NETWORK_COUNTS).round().astype(int)))
        drawn = []
        for size, count, _ in product(sizes, counts, range(self.options.subsets)):
            chosen = anatomy.random_subset(self.networks, size, count, rng)
            if chosen is not None:
                drawn.append((size, count, chosen))
        scores = self.findings.workers.map(
            lambda one: self._retrained(self.features.among(one[2])),
            drawn,
            "signatures, random subsets",
        )
        table = pd.DataFrame(
            {"parcels": size, "networks": count, **accuracy._asdict()}
            for (size, count, _), accuracy in zip(drawn, scores, strict=True)
        )
        cells = table.groupby(["parcels", "networks"])
        self.findings.table(
            "subsets", cells.mean().assign(r_sd=cells["r"].std(), draws=cells.size()).reset_index()
        )
        if table["networks"].nunique() > 1 and table["parcels"].nunique() > 1:
            self.findings.table("subsets_regression", regress_accuracy(table.dropna(subset="r")))


def variance_by_split(
    fits: Sequence[SVRFit], thirds: NDArray, ratings: NDArray, others: NDArray, network: NDArray
) -> pd.DataFrame:
    """How a network and all the others share the explained variance, in each held-out third.

    Parameters
    ----------
    fits : the whole brain's model in each split
    thirds : (splits, samples) masks of the held-out samples
    ratings : (samples,)
    others, network : the kernels of the other networks, and of this one
    """
    parts = []
    for fit, third in zip(fits, thirds, strict=True):
        both = [
            anatomy.like(fit).fit(kernels, ratings, ~third).predict(kernels)[third]
            for kernels in (others, network)
        ]
        parts.append(partition_variance(ratings[third], *both))
    names = ["total", "others", "network_alone", "shared", "only_others", "only_network"]
    return pd.DataFrame(parts, columns=names)


def network_differences(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Paired tests, over the splits, of the variance that each two networks explain alone."""
    rows = []
    for first, second in combinations(parts, 2):
        differences = parts[first]["network_alone"] - parts[second]["network_alone"]
        test = corrected_resampled_t(differences.to_numpy(float), OVERLAP)
        rows.append({"first": first, "second": second, **test._asdict()})
    table = pd.DataFrame(rows)
    return table.assign(q=scipy.stats.false_discovery_control(table["p"].fillna(1)))


def regress_accuracy(draws: pd.DataFrame) -> pd.DataFrame:
    """The regression of random sets' r on their `parcels`, their `networks` and the interaction."""
    terms = draws[["parcels", "networks"]] - draws[["parcels", "networks"]].mean()
    terms["parcels:networks"] = terms["parcels"] * terms["networks"]
    design = np.column_stack([np.ones(len(terms)), terms])
    inverse, df = np.linalg.pinv(design.T @ design), max(len(design) - design.shape[1], 1)
    slopes = inverse @ design.T @ draws["r"].to_numpy()
    errors = np.sqrt(inverse.diagonal() * np.sum((draws["r"] - design @ slopes) ** 2) / df)
    t = (slopes / np.where(errors > 0, errors, np.nan))[1:]
    return pd.DataFrame(
        {
            "term": terms.columns,
            "slope": slopes[1:],
            "t": t,
            "p": 2 * scipy.stats.t.sf(np.abs(t), df),
            "partial_eta_squared": t**2 / (t**2 + df),
        }
    )
