"""The group report's sections on where in the brain a trained signature lies."""

from functools import partial

from affectdyn.analyses.signatures import anatomy_figures as figures
from affectdyn.analyses.signatures.facts import Facts
from affectdyn.analyses.signatures.options import FDR, SignatureOptions
from affectdyn.analyses.signatures.same_stimuli import NEW
from affectdyn.outputs.cohort_results import CohortResults
from affectdyn.reports.formatting import is_found
from affectdyn.reports.plotting import panels
from affectdyn.reports.writer import Writer

MAX_FEATURE_ROWS = 25
_BRAINS = {
    "weights": ("Weight", {"Weights, unthresholded": "weight", "Core parcels": "core_weight"}),
    "encoding": ("Bootstrap z", {"Encoding map, unthresholded": "encoding_z"}),
    "single_parcels": ("Cross-validated r", {"Parcels that suffice": "predictive_r"}),
    "degree": ("Weight", {"Positive": "degree_positive", "Negative": "degree_negative"}),
}
"""For each figure, its units and its maps."""


def add_anatomy(report: Writer, files: CohortResults[SignatureOptions]) -> None:
    """Add the sections on core parcels and edges, and on redundancy."""
    section, parcels = report.section("anatomy"), files.table("parcels")
    section.methods("anatomy")
    core_edges = files.optional("core_edges")
    core = None if core_edges is None else parcels[parcels["core"].abs() == 1]
    leading = files.row(NEW, files.options.features)
    samples = files.facts_as(Facts).samples
    within = samples is not None and samples.within
    section.answer(
        "anatomy",
        unproven=within and (leading is None or not is_found(leading)),
        core=core,
        core_edges=core_edges,
        parcels=parcels["weight"].count(),
        alone=(parcels["q"] < FDR).sum(),
    )
    section.say("saved", cohort=files.path.name)
    available = files.maps
    for key, (units, names) in _BRAINS.items():
        maps = {
            label: files.image(f"parcels_{name}")
            for label, name in names.items()
            if f"parcels_{name}" in available
        }
        maps = {label: image for label, image in maps.items() if image.get_fdata().any()}
        if maps:
            passed = [label for label in maps if not label.endswith("unthresholded")]
            section.brains(key, maps, {"units": units, "thresholded": passed, "shared_scale": True})
    if core is not None and core_edges is not None:
        if len(core_edges):
            ring = partial(figures.edges_figure, parcels, core_edges)
            section.figure("edges", ring, core_edges, most=figures.MAX_EDGES)
        strongest = core.sort_values("weight", key=abs, ascending=False)
        for kind, rows in (("parcels", strongest), ("edges", core_edges)):
            section.table("core", rows.head(MAX_FEATURE_ROWS), kind=kind, total=len(rows))
    if files.has("edge_overlap"):
        section.say("edge_overlap", overlap=files.table("edge_overlap").iloc[0])

    section = report.section("redundancy")
    if files.has("lesions"):
        lesions, variance = files.table("lesions"), files.table("variance")
        draw = panels(
            partial(figures.plot_lesions, table=lesions),
            partial(figures.plot_variance, table=variance),
            height=1.3 + 0.27 * len(variance),
            sharey=True,
        )
        section.figure("lesions", draw, lesions.merge(variance, "left", "network"))
    if files.has("variance_differences"):
        pairs = files.table("variance_differences")
        section.say("network_differences", pairs=pairs[pairs["q"] < FDR], total=len(pairs))
    if files.has("subsets"):
        subsets = files.table("subsets")
        draw = panels(partial(figures.plot_subsets, table=subsets))
        section.figure("subsets", draw, subsets, draws=subsets["draws"].max())
    if files.has("subsets_regression"):
        section.table("subsets_regression", files.table("subsets_regression"))
