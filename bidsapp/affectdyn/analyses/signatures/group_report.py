"""The signatures chapter of the group report."""

from functools import partial
from itertools import combinations

from affectdyn.analyses.signatures import figures
from affectdyn.analyses.signatures.anatomy_report import add_anatomy
from affectdyn.analyses.signatures.facts import Facts
from affectdyn.analyses.signatures.prediction_report import (
    Results,
    add_prediction,
    check_familiar,
    check_power,
    marked,
    marked_table,
    ranked,
    side_by_side,
)
from affectdyn.analyses.signatures.report import start_chapter
from affectdyn.analyses.signatures.same_stimuli import NEW, SAME
from affectdyn.analyses.signatures.specificity import MATCHED_COLUMN, accuracy_matrices
from affectdyn.reports.parts import Chapter
from affectdyn.reports.plotting import WIDTH, panels
from affectdyn.reports.writer import Writer
from affectdyn.stats.prediction import CROSS_VALIDATED_VARIANCE
from affectdyn.stats.pvalues import ALPHA

MAX_COURSES = 4


def group_chapter(files: Results) -> Chapter:
    """From the results of one cohort."""
    facts = files.facts_as(Facts)
    report = start_chapter(files, facts)
    for name, model in facts.models.items():
        report.methods("saved_model", name=name, model=model)
    if facts.samples and len(files.rows("cv_r", "applied_r")):
        add_prediction(report, files, facts, facts.samples)
    if len(files.rows("tracking_r")):
        _tracking(report, files)
    if files.has("condition_scores"):
        _conditions(report, files, facts)
    if files.has("parcels"):
        add_anatomy(report, files)
    if files.has("coverage"):
        _coverage(report, files)
    return report.chapter


def _tracking(report: Writer, files: Results) -> None:
    rows = side_by_side(files, "tracking_r", group=("tracking_group_r",))
    rows, table = marked(rows), files.table("tracking")
    section = report.section("tracking")
    section.methods("windows")
    section.methods("tracking")
    names, mean = list(rows.index), files.table("tracking_mean")
    course = mean[mean["stimulus"] == mean["stimulus"].iloc[0]]
    about = {"stimuli": mean["stimulus"].unique()}
    plot = partial(figures.plot_tracking, course=course, name=names[0])
    figure = section.figure("tracking", panels(plot), course, names=names[:1], **about)
    section.answer("tracking", rows.iloc[0], figure=figure, asked=True, name=names[0])
    check_power(section, rows.iloc[0])
    if not len(files.rows(NEW, SAME)):
        check_familiar(section, files, names)
    others = names[1 : 1 + MAX_COURSES]
    if others:
        plots = [partial(figures.plot_tracking, course=course, name=name) for name in others]
        draw = panels(*plots, columns=2, height=2.2)
        section.figure("tracking", draw, course, suffix="others", names=others, **about)
    marked_table(section, "tracking", rows)
    shown = ranked(table["signature"], files)[: figures.MAX_LINES]
    section.figure("window_lengths", partial(figures.windows_figure, table, shown), table)


def _conditions(report: Writer, files: Results, facts: Facts) -> None:
    section, scores = report.section("conditions"), files.table("condition_scores")
    names = ranked(scores["signature"], files)
    conditions = list(scores["condition"].unique())
    if len(conditions) < 2 or not names:
        return
    plots = [partial(figures.plot_conditions, scores=scores, name=name) for name in names]
    height = 0.85 + max(0.9, 0.3 * len(conditions))
    draw = panels(*plots[: figures.MAX_PANELS], height=height, sharey=True)
    if len(names) > 1 or not facts.specificity:
        section.figure("conditions", draw, scores, more=max(len(names) - figures.MAX_PANELS, 0))
    if len(facts.maps) > figures.MAX_PANELS:
        profile = figures.profiles(scores[scores["signature"].isin(facts.maps)])
        plot = partial(figures.plot_profiles, profile=profile)
        draw = panels(plot, height=1.2 + 0.22 * len(profile), width=WIDTH)
        section.figure("profiles", draw, profile.reset_index())
    if not facts.specificity:
        return
    section.methods("conditions", inflation=CROSS_VALIDATED_VARIANCE)
    table, options = files.table("specificity"), files.options
    rank = {name: at for at, name in enumerate([*names, MATCHED_COLUMN])}
    table = table.sort_values("signature", key=lambda own: own.map(rank), kind="stable")
    plain = table[table["matched"] == 0]
    tested = plain[plain["signature"] != MATCHED_COLUMN].rename(columns={"difference": "estimate"})
    if len(tested):
        best = tested.loc[tested["p"].fillna(1).idxmin()]
        plot = partial(figures.plot_conditions, scores=scores, name=best["signature"])
        section.answer(
            "conditions",
            best,
            figure=section.figure("conditions", panels(plot), scores, suffix="strongest", more=0),
            asked=bool(options.condition or options.conditions or facts.input == "maps")
            and not (options.rating or options.continuous),
            differing=int((tested["p_corrected"] <= ALPHA).sum()),
            total=len(tested),
        )
        wide = scores[scores["signature"] == names[0]].pivot(
            index="participant_id", columns="condition", values="score"
        )
        falling = wide.mean().sort_values(ascending=False).index
        pairs = list(combinations(falling, 2))[: figures.MAX_PANELS]
        curves = panels(partial(figures.plot_roc, scores=wide, pairs=pairs), height=3.4)
        section.figure("conditions_roc", curves, wide.reset_index(), name=names[0])
    shown = table.assign(
        signature=table["signature"].replace(MATCHED_COLUMN, f"({options.match})"),
        pair=table["first"] + " vs " + table["second"],
    )
    for matched, rows in shown.groupby("matched"):
        section.table("conditions", rows, matched=matched)

    compared = facts.specificity.conditions
    matrices = accuracy_matrices(plain, compared)
    drawn = {name: matrices[name] for name in names[:1] if name in matrices}
    if MATCHED_COLUMN in matrices:
        drawn[str(options.match)] = matrices[MATCHED_COLUMN]
    if drawn and len(compared) > 2:
        section.figure("matrices", partial(figures.matrices_figure, drawn, compared), plain)
    if len(files.rows("mantel_r")):
        section.methods("mantel")
        section.results("mantel", files.results)


def _coverage(report: Writer, files: Results) -> None:
    section, table = report.section("coverage"), files.table("coverage")
    short = (table["coverage"] < files.settings.min_coverage) | (table["coverage"] == 0)
    summary = (
        table.assign(short=short)
        .groupby("signature", sort=False)
        .agg(median=("coverage", "median"), lowest=("coverage", "min"), short=("short", "sum"))
    )
    section.table("coverage", summary.reset_index())
    runs = table.loc[short, "source"].nunique()
    if runs:
        section.check("coverage", False, runs=runs)
    if not report.chapter.answers:
        report.say("only_scored", names=summary.index)
