"""How `[group] compare` is understood, on tables of runs with known answers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from affectdyn.errors import InputError
from affectdyn.inference.columns import NamedColumns
from affectdyn.inference.compared import compare_measures
from affectdyn.inference.confounding import confounded_terms
from affectdyn.inference.design import Design
from affectdyn.inference.retest import assess_retest
from affectdyn.measures.table import Measure, Pooled
from affectdyn.stats.reliability import icc_2_1
from calibration.scans import compared, study_of

Y = [Measure("y", "y")]
DYNAMIC = [Measure("y", "y", depends_on_length=True), Measure("z", "z")]


def scans_of(n=12, sessions=("pre", "post"), seed=0):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n), len(sessions))
    return pd.DataFrame(
        {
            "subject": [f"{number:02d}" for number in who],
            "session": np.tile(sessions, n),
            "dx": np.where(who % 3, "patient", "control"),
            "age": rng.uniform(20, 60, n)[who],
            "bdi": rng.normal(size=n)[who] + rng.normal(size=len(who)),
            "y": 2 * rng.normal(size=n)[who] + rng.normal(size=len(who)),
            "z": rng.normal(size=len(who)),
        }
    )


def changes(scans, column="y"):
    wide = scans.pivot(index="subject", columns="session", values=column)
    return wide["post"] - wide["pre"]


def findings_of(scans, definitions=Y, **group):
    cohort, measures = study_of(scans, definitions, **group)
    return compare_measures(cohort, [measures], NamedColumns.of(cohort), {})


def test_estimates_are_the_paired_difference_and_the_difference_of_differences():
    scans = scans_of()
    table = compared(scans, Y, compare=["dx*session"]).loc["y"]
    people = (
        scans.groupby("subject").agg({"dx": "first", "y": "mean"}).assign(change=changes(scans))
    )
    by_group = people.groupby("dx").mean().diff().iloc[-1]
    expected = [by_group["y"], people["change"].mean(), by_group["change"]]
    assert table["estimate"].tolist() == pytest.approx(expected)
    assert table.index.tolist() == ["dx", "session", "dx:session"]
    assert table.at["dx:session", "contrast"] == "(patient − control) × (post − pre)"
    assert table["n"].tolist() == [12] * 3


def test_a_score_of_each_session_gives_its_mean_as_before_and_change_against_change():
    scans = scans_of()
    table = compared(scans, Y, compare=["bdi"]).loc["y"]
    means = scans.groupby("subject", as_index=False)[["bdi", "y"]].mean()
    before = compared(means, Y, compare=["bdi"]).loc["y", "bdi"]
    numbers = ["estimate", "ci_low", "p", "p_corrected"]
    assert table.loc["bdi", numbers].tolist() == pytest.approx(before[numbers].tolist())
    slope = np.polyfit(changes(scans, "bdi"), changes(scans), 1)[0]
    assert table.at["bdi[within]", "estimate"] == pytest.approx(slope)
    facts = findings_of(scans, compare=["bdi"]).facts["comparisons"]
    assert facts["sessions_pooled_for"] == ["bdi"]


def test_a_zero_or_one_that_changes_for_a_few_is_still_compared_between_participants():
    scans = scans_of().assign(dosed=np.arange(24) % 2, medicated=np.arange(24) >= 11)
    scans["medicated"] = scans["medicated"].astype(int)
    assert compared(scans, Y, compare=["dosed"]).at[("y", "dosed"), "contrast"] == "1 − 0"
    table = compared(scans, Y, compare=["medicated"]).loc["y"]
    assert table["p"].notna().to_dict() == {"medicated": True, "medicated[within]": False}


def test_three_levels_with_gaps_and_a_changing_covariate_equal_least_squares():
    scans = scans_of(18, ("1", "2", "10")).drop([2, 4, 5, 19, 30])
    table = compared(scans, Y, compare=["session", "dx:session"], covariates=["bdi"]).loc["y"]
    main = smf.ols("y ~ C(subject) + bdi + C(session)", scans).fit().params
    scans["second"], scans["third"] = (
        (scans["dx"] == "patient") & (scans["session"] == session) for session in ("2", "10")
    )
    both = smf.ols("y ~ C(subject) + bdi + C(session) + second + third", scans).fit().params
    assert table.index[:3].tolist() == ["session", "session[2]", "session[10]"]
    assert table.at["session[10]", "estimate"] == pytest.approx(main["C(session)[T.10]"])
    expected = both["second[T.True]"]
    assert table.at["dx:session[2]", "estimate"] == pytest.approx(expected)
    assert table.at["session", "n"] == 17 and "sub-01" in table.at["session", "note"]


def test_dropout_in_one_group_is_not_taken_for_a_difference_between_groups():
    scans = scans_of(30)
    scans["y"] = 0.1 * scans["z"] + 5 * (scans["session"] == "post")
    scans = scans[(scans["session"] == "pre") | (scans["dx"] == "control") | (scans.index < 20)]
    assert compared(scans, Y, compare=["dx"]).at[("y", "dx"), "estimate"] < -1
    assert abs(compared(scans, Y, compare=["dx", "session"]).at[("y", "dx"), "estimate"]) < 0.1


def test_nor_is_it_where_time_is_compared_as_a_number():
    scans = scans_of(30, ("1", "2", "3"))
    scans["weeks"] = 6.0 * scans["session"].astype(int)
    scans["y"] = 0.1 * scans["z"] + scans["weeks"]
    scans = scans[(scans["session"] == "1") | (scans["dx"] == "control") | (scans.index < 30)]
    table = compared(scans, Y, compare=["dx", "weeks"]).loc["y"]
    assert abs(table.at["dx", "estimate"]) < 0.1
    assert table.at["weeks[within]", "estimate"] == pytest.approx(1, abs=0.01)
    once = scans[(scans["session"] == "1") | (scans["dx"] == "control")]
    once = once.assign(y=once["y"] + 2 * (once["dx"] == "patient"))
    found = compared(once, Y, compare=["dx", "weeks"]).at[("y", "dx"), "estimate"]
    at_first = once[once["session"] == "1"].groupby("dx")["y"].mean()
    assert found == pytest.approx(at_first["patient"] - at_first["control"])


def test_runs_are_compared_within_their_session():
    scans = pd.concat([scans_of().assign(run="1"), scans_of(seed=1).assign(run="02")])
    row = compared(scans, Y, compare=["run"]).loc["y", "run"]
    assert row["estimate"] == pytest.approx(-scans.groupby("run")["y"].mean().diff().iloc[-1])
    assert row["contrast"] == "02 − 1"


def test_tasks_of_different_lengths_are_compared_only_on_what_length_leaves_alone():
    scans = scans_of(sessions=("rest", "film")).rename(columns={"session": "task"})
    scans["volumes"] = np.where(scans["task"] == "film", 240, 120)
    scans.loc[1, "volumes"] = 60  # One aborted run is no basis for adjusting.
    table = compared(scans, DYNAMIC, compare=["task"])
    assert "differ in run length" in table.at[("y", "task"), "note"]
    assert table["p"].notna().tolist() == [False, True]
    assert compared(scans, DYNAMIC, compare=["task"], length_covariate=False)["p"].notna().all()
    scans["volumes"] = np.where(scans["task"] == "film", 124, 120)
    scans.loc[1, "volumes"] = 60
    table = compared(scans, DYNAMIC, compare=["task"])
    assert table["p"].notna().all() and set(table["adjusted_for"]) == {"inverse_run_length"}


@pytest.mark.parametrize(
    ("group", "named"),
    [
        ({"compare": ["drug"], "covariates": ["age", "site"]}, "'drug' is confounded with 'site'"),
        ({"compare": ["drug", "session"]}, "placebo goes with pre; ketamine goes with post"),
        ({"compare": ["dx"], "covariates": ["clinic", "age"]}, "'dx' is confounded with 'clinic',"),
        ({"compare": ["dx:session"], "covariates": ["clinic"]}, "confounded with 'clinic'"),
        ({"compare": ["dx:clinic"]}, "no participant has control with b"),
    ],
)
def test_confounded_terms_are_named(group, named):
    scans = scans_of()
    scans["drug"] = scans["session"].map({"pre": "placebo", "post": "ketamine"})
    scans["site"] = scans["session"].map({"pre": "york", "post": "leeds"})
    scans["clinic"] = scans["dx"].map({"control": "a", "patient": "b"})
    (message,) = confounded_terms(Design.of(study_of(scans, Y, **group)[0]))
    assert named in message


def test_too_few_participants_are_a_note_and_no_refusal():
    scans = scans_of(5)
    assert not confounded_terms(Design.of(study_of(scans, Y, compare=["dx*session"])[0]))
    table = compared(scans, Y, compare=["dx*session"])
    assert table["p"].isna().all() and table["note"].str.startswith("Not tested").all()


@pytest.mark.parametrize("entry", ["dx:", "dx:DX", "dx:age:bdi:session"])
def test_a_malformed_term_is_refused(entry):
    with pytest.raises(InputError, match="is no term"):
        compared(scans_of(), Y, compare=[entry])


def test_an_effect_of_one_site_does_not_hold_without_it():
    scans = scans_of(36)
    scans["site"] = np.repeat(["a", "b", "c"], 24)
    scans["y"] += 8 * ((scans["site"] == "b") & (scans["session"] == "post"))
    tables = findings_of(scans, compare=["session"], covariates=["site"]).tables
    table = pd.concat(tables["comparisons_by_site"]).set_index("left_out")
    assert table["holds"].to_dict() == {"a": True, "b": False, "c": True}
    assert table.at["b", "estimate"] == pytest.approx(changes(scans[scans["site"] != "b"]).mean())


def test_no_measure_of_one_fit_is_clearer_than_all_fits_together():
    scans, rng = scans_of(), np.random.default_rng(0)
    scans["y"] += 3 * (scans["session"] == "post")
    cohort, measures = study_of(
        scans, [Measure("y", "y", depends_on_fit=True)], compare=["session"]
    )
    others = {level: rng.normal(size=(len(own), 9, 1)) for level, own in measures.values.items()}
    pooled = replace(measures, pooled=Pooled("states_overall", ("y",), others))
    overall, single = compare_measures(cohort, [pooled], NamedColumns.of(cohort), {}).rows
    assert overall.measure == "states_overall"
    assert single.p < 0.05 < overall.p_corrected == single.p_corrected


def test_the_test_over_all_fits_leaves_out_what_length_may_decide():
    scans = scans_of(sessions=("rest", "film")).rename(columns={"session": "task"})
    scans["volumes"] = np.where(scans["task"] == "film", 240, 120)
    scans["y"] += 9 * (scans["task"] == "film")
    cohort, measures = study_of(scans, DYNAMIC, compare=["task"])
    fits = {
        level: own[["z", "y", "y"]].to_numpy()[:, None] for level, own in measures.values.items()
    }
    pooled = replace(measures, pooled=Pooled("overall", ("z", "y", "of a dead state"), fits))
    overall, _, single = compare_measures(cohort, [pooled], NamedColumns.of(cohort), {}).rows
    assert overall.p == single.p > 0.05


def test_reliability_is_given_between_sessions():
    scans = scans_of()
    cohort, measures = study_of(scans, Y)
    (row,) = assess_retest(cohort, [measures]).rows
    assert (row.measure, row.term, row.n) == ("icc_between_sessions", "y", 12)
    assert row.estimate == pytest.approx(icc_2_1(scans["y"].to_numpy().reshape(12, 2)))


@pytest.mark.parametrize(
    ("entry", "shape"),
    [
        ("dx", "levels"),
        ("dx:session", "paired"),
        ("age:dx", "score_value"),
        ("age:session", "score_change"),
        ("dx:bdi", "change_change"),
    ],
)
def test_each_kind_of_term_has_the_participants_own_points(entry, shape):
    scans = scans_of()
    points = findings_of(scans, compare=[entry]).tables["compared_points"][-1]
    assert set(points["shape"]) == {shape} and points["participant_id"].nunique() == 12
    expected = changes(scans).mean() if shape.endswith("change") else scans["y"].mean()
    assert points["value"].mean() == pytest.approx(expected)
