"""Designs that are unbalanced, nested or nearly constant, on tables of runs with known answers."""

import numpy as np
import pandas as pd
import pytest

from affectdyn.errors import InputError
from affectdyn.inference.columns import NamedColumns
from affectdyn.inference.compared import compare_measures
from affectdyn.inference.confounding import confounded_terms
from affectdyn.inference.design import Design
from affectdyn.inputs.phenotype import Phenotype
from affectdyn.measures.table import Measure
from affectdyn.settings import GroupSettings
from affectdyn.steps.inference import named_columns
from calibration.scans import compared, study_of

Y = [Measure("y", "y")]


def scans_of(n, **levels):
    """Everyone has every combination of the levels. Odd participants are patients."""
    cells = pd.MultiIndex.from_product([range(n), *levels.values()], names=["who", *levels])
    scans, rng = cells.to_frame(index=False), np.random.default_rng(0)
    return scans.assign(
        subject=scans["who"].map("{:02d}".format),
        dx=np.where(scans["who"] % 2, "patient", "control"),
        y=rng.normal(size=n)[scans["who"]] + 0.1 * rng.normal(size=len(scans)),
    )


def test_a_groups_course_over_time_is_not_taken_for_its_response_to_a_drug():
    scans = scans_of(24, session=["1", "2"])
    second, placebo_first = scans["session"] == "2", scans["who"] < 18
    scans["drug"] = np.where(second == placebo_first, "ketamine", "placebo")
    scans["y"] += 2 * (second & (scans["dx"] == "patient"))
    table = compared(scans, Y, compare=["dx*drug", "dx*session"]).loc["y"]
    assert table.at["dx:drug", "estimate"] == pytest.approx(0, abs=0.2)
    assert table.at["dx:session", "estimate"] == pytest.approx(2, abs=0.2)


def test_a_change_over_runs_is_compared_between_sessions():
    scans = scans_of(10, session=["pre", "post"], run=["1", "2"])
    scans["y"] += (scans["session"] == "post") & (scans["run"] == "2")
    row = compared(scans, Y, compare=["session*run"]).loc["y", "session:run"]
    means = scans.pivot_table("y", "session", "run")
    over_runs = means["2"] - means["1"]
    assert row["estimate"] == pytest.approx(over_runs["post"] - over_runs["pre"])
    assert row["p"] < 0.01 and row["n"] == 10


def test_a_yes_or_no_that_changes_in_one_participant_is_still_compared_between_them():
    scans = scans_of(16, session=["1", "2"]).query("session == '1' or who == 0").copy()
    scans["medicated"] = (scans["who"] % 2 == 1) | (scans["session"] == "2")
    scans = scans.astype({"medicated": float})
    people = scans.groupby("subject")[["medicated", "y"]].mean()
    row = compared(scans, Y, compare=["medicated"]).loc["y", "medicated"]
    assert row["estimate"] == pytest.approx(np.polyfit(people["medicated"], people["y"], 1)[0])


def test_a_score_that_rises_with_age_is_refused_only_if_nothing_can_be_told_from_age():
    scans, rng = scans_of(12, session=["1", "2"]), np.random.default_rng(1)
    years = (scans["session"] == "2") * rng.uniform(1, 2, 12)[scans["who"]]
    scans["age"] = rng.uniform(20, 60, 12)[scans["who"]] + years
    scans["years_ill"] = rng.uniform(1, 9, 12)[scans["who"]] + years
    group = {"compare": ["years_ill"], "covariates": ["age"]}
    assert not confounded_terms(Design.of(study_of(scans, Y, **group)[0]))
    table = compared(scans, Y, **group).loc["y"]
    assert table["p"].notna().tolist() == [True, False]
    assert "determined by the covariates" in table.at["years_ill[within]", "note"]
    scans["years_ill"] = scans["age"] - 18
    assert confounded_terms(Design.of(study_of(scans, Y, **group)[0]))


def test_a_site_is_left_out_even_if_someone_moved_from_it():
    scans = scans_of(24, session=["1", "2"])
    scans["site"] = np.array(["a", "b", "c"])[scans["who"] // 8]
    scans.loc[1, "site"] = "b"
    scans["age"] = np.random.default_rng(1).uniform(20, 60, 24)[scans["who"]]
    cohort, measures = study_of(scans, Y, compare=["dx:age"], site="site")
    found = compare_measures(cohort, [measures], NamedColumns.of(cohort), {})
    table = pd.concat(found.tables["comparisons_by_site"]).set_index("left_out")
    assert table["n"].to_dict() == {"a": 16, "b": 15, "c": 16}


def test_named_columns_reach_the_scans_with_a_session_and_those_without(tmp_path):
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-00\t30\n")
    cohort, _ = study_of(scans_of(1, session=["", "02"]), Y, compare=["age"])
    phenotype = Phenotype(tmp_path, ["00"], cohort.settings.group)
    named = named_columns(phenotype, cohort.records, cohort.settings)
    assert named["age"].to_dict() == {("00", ""): 30, ("00", "02"): 30}


@pytest.mark.parametrize(("visits", "refused"), [("12", False), ("01", True), ("13", True)])
def test_a_crossover_whose_visits_miss_its_scans_is_not_taken_for_groups(tmp_path, visits, refused):
    rows = "".join(f"sub-00\t{one}\t{drug}\n" for one, drug in zip(visits, "ab", strict=True))
    (tmp_path / "phenotype").mkdir()
    (tmp_path / "phenotype/visits.tsv").write_text(f"participant_id\tsession_id\tdrug\n{rows}")
    phenotype = Phenotype(tmp_path, ["00"], GroupSettings())
    if refused:
        with pytest.raises(InputError, match="matches none of sub-00's scans"):
            phenotype.by_session("drug", {"00": ["1", "2"]})
    else:
        assert phenotype.by_session("drug", {"00": ["1", "2"]}).tolist() == ["a", "b"]
