"""The tables of both reports."""

import pandas as pd

from affectdyn.reports.parts import Table, fixed, interval_column, p_columns, p_text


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
                # Where a confound is regressed out, only rounding error sets one map ahead.
                which = f" ({strongest['state']})" if round(strongest[column], 2) else ""
                row[name] = fixed(strongest[column]) + which
        rows.append(row)
    full = sensitivity[["strategy", "state"]].join(
        sensitivity[["r_motion", "r_global_signal"]].map(fixed)
    )
    caption = (
        "The same volumes decoded under each strategy that the confounds allow; the first is the "
        "one used. A score that follows motion or the global signal may reflect those and not "
        "emotion."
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


def results_table(
    rows: pd.DataFrame, names: pd.Series, title: str, caption: str, *, folded: bool = False
) -> Table:
    shown = pd.DataFrame({"": names, "Estimate": interval_column(rows)})
    if (tested := rows["p"].notna()).any():
        shown = shown.assign(**{name: p.where(tested, "") for name, p in p_columns(rows).items()})
    return Table(title, caption, shown.assign(n=rows["n"]), folded)


def strategies_table(strategies: pd.DataFrame) -> Table:
    tested = strategies.dropna(subset="p").sort_values(["term", "measure"], kind="stable")
    shown = pd.DataFrame(
        {
            "Measure": tested["measure"],
            "Term": tested["term"],
            "Strategy": tested["strategy"],
            "Estimate": interval_column(tested),
            "Corrected p": tested["p_corrected"].map(p_text),
            "n": tested["n"],
            "Same verdict": tested["holds"],
        }
    )
    return Table(
        "The adjusted tests under each denoising strategy",
        "The verdict is at a corrected p of 0.05.",
        shown,
        folded=True,
    )


def paper_table(tests: pd.DataFrame) -> Table:
    shown = pd.DataFrame(
        {
            "Measure": tests["measure"].str.partition("_")[0],
            "Column": tests["term"],
            "Test": tests["test"],
            "Statistic": tests["statistic"],
            **p_columns(tests),
            "n": tests["n"],
            "Note": tests["note"].fillna(""),
        }
    )
    caption = (
        "These adjust for neither motion nor other covariates, so they reject more than 5% of the "
        "time when the groups differ only in motion. The logistic models control for the baseline "
        "state's frequency and the variance of its score."
    )
    return Table("The paper's own tests of the compared columns", caption, shown, folded=True)
