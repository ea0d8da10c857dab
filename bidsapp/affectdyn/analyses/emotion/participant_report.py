"""The emotion chapter of a participant's report."""

import pandas as pd

from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.emotion import chain, figures
from affectdyn.analyses.emotion.dynamics import Dynamics
from affectdyn.analyses.emotion.methods import decoding_methods
from affectdyn.analyses.emotion.options import EmotionOptions
from affectdyn.analyses.emotion.participant import SENSITIVITY_FILE
from affectdyn.extraction.strategies import Strategy
from affectdyn.inputs.names import RESAMPLING
from affectdyn.models import markov
from affectdyn.outputs.records import CENSORING
from affectdyn.reports.parts import Chapter, Table, number, plural

CAVEAT = "A label says which map a volume resembles most, not what the person felt."


def participant_chapter(cohort: Cohort, strategy: Strategy) -> Chapter:
    settings, options = cohort.settings, cohort.settings.options(EmotionOptions)
    (records,) = cohort.runs.values()
    person = Dynamics.load(cohort.root, records, options)
    measures, by_state = person.measures(), person.state_measures()
    commonest = by_state.loc[by_state["occupancy"].idxmax()]
    sensitivity = pd.concat(record.table(cohort.root, SENSITIVITY_FILE) for record in records)
    sensitivity = sensitivity.groupby(["strategy", "state"], sort=False).mean().reset_index()
    coverage = min(min(record.details["coverage"].values()) for record in records)

    chapter = decoding_methods(settings, strategy)
    chapter.findings = [
        f"Of {measures['volumes']:,} volumes in {plural(len(records), 'run')}, most often the "
        "state was "
        f"{commonest['state']} ({commonest['occupancy']:.0%}). {CAVEAT}",
        "Inertia, the mean chance that a state lasts another volume, was "
        f"{number(measures['inertia'], 2)}. "
        f"Resetting, the share of steps into {options.baseline} that came from another state, was "
        f"{number(measures['resetting'], 2)}.",
        *denoising_sentences(sensitivity),
        f"The data cover at least {coverage:.0%} of each map.",
    ]
    unavailable = {
        name: why
        for record in records
        for name, why in record.details["strategies_unavailable"].items()
    }
    chapter.omissions = [
        f"The labels were not checked under {name} denoising, as {why}."
        for name, why in unavailable.items()
    ]
    for _, fit in chain.score_models(cohort.models, person).iterrows():
        if pd.notna(fit["note"]):
            chapter.omissions.append(fit["note"])
            continue
        chapter.findings.append(
            f"Under the saved chain {fit['model']}, the log-likelihood of {fit['transitions']:,} "
            f"transitions was {number(fit['log_likelihood'], 4)} (BIC {number(fit['bic'], 4)})."
            + " This is approximate: the chain was converted from another TR." * fit["approximate"]
            + " The chain was fitted to these runs, so they are not held out." * fit["in_training"]
        )

    for record, scores in zip(records, person.scores, strict=True):
        name = str(record.name.without("sub", *RESAMPLING))
        chapter.blocks.append(
            figures.run_figure(
                name, scores, record.table(cohort.root, CENSORING), options, settings.fd_thresh
            )
        )
    headers = ["State", "Occupancy", "Dwell time (s)", "Mean visit (s)", "P(stay)", "Hubness"]
    caption = (
        "Dwell time is estimated from observed exits, so censoring does not shorten it as it does "
        "the mean visit. The highest score led the second by a mean margin of "
        f"{number(measures['margin'])}."
    )
    chapter.blocks += [
        figures.transitions_figure(
            markov.transition_matrix(person.counts), options, "Counts are pooled over runs."
        ),
        Table("The states", caption, by_state.set_axis(headers, axis=1)),
        *denoising_tables(sensitivity),
    ]
    return chapter


def denoising_sentences(sensitivity: pd.DataFrame) -> list[str]:
    agreement = sensitivity.groupby("strategy", sort=False)["agreement"].first()
    if len(agreement) < 2:
        return []
    others = ", ".join(f"{share:.0%} under {name}" for name, share in agreement.iloc[1:].items())
    return [
        f"Labels depend on denoising. Of those given under {agreement.index[0]}, the same were "
        f"{others}."
    ]


def denoising_tables(sensitivity: pd.DataFrame) -> list[Table]:
    """A row for each strategy, and the full table folded beneath it."""
    rows = []
    for strategy, own in sensitivity.groupby("strategy", sort=False):
        row = {"Strategy": strategy, "Same label": f"{own['agreement'].iloc[0]:.0%}"}
        row |= {
            name.capitalize(): own[name].iloc[0] for name in ("inertia", "resetting") if name in own
        }
        for column, name in (
            ("r_motion", "Strongest r with motion"),
            ("r_global_signal", "Strongest r with global signal"),
        ):
            if own[column].notna().any():
                strongest = own.loc[own[column].abs().idxmax()]
                r = round(strongest[column], 2)
                row[name] = f"{r:.2f} ({strongest['state']})".replace("-", "−") if r else "0.00"
        rows.append(row)
    full = sensitivity[["strategy", "state", "r_motion", "r_global_signal"]].round(2)
    caption = (
        "The same volumes decoded under each strategy that the confounds allow; the first is "
        "the one "
        "used. A score that follows motion or the global signal may reflect those and not emotion."
    )
    return [
        Table("Dependence on denoising", caption, pd.DataFrame(rows)),
        Table(
            "Each score against motion and the global signal",
            "Pearson's r.",
            full.set_axis(["Strategy", "Map", "Motion", "Global signal"], axis=1),
            folded=True,
        ),
    ]
