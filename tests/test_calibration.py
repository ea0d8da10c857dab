"""The calibration table in the docs, and the check that no p-value is missing from it."""

from importlib import import_module

import pytest

from affectdyn import analyses
from calibration import STUDIES_IF_COSTLY, highest_rate
from commands import CALIBRATION, uncalibrated


@pytest.mark.parametrize("name", analyses.NAMES)
def test_the_table_holds_each_scenario_in_full_and_no_leading_test_rejects_too_often(name):
    lines = CALIBRATION.read_text().splitlines()
    rows = [line.split(" | ")[1:5] for line in lines if line.startswith(f"| {name} |")]
    repeats = {one.name: one.repeats for one in import_module(f"calibration.{name}").SCENARIOS}
    assert {scenario for _, scenario, _, _ in rows} == set(repeats), "Run `make calibrate`."
    for scenario, wanted in repeats.items():
        assert max(int(row[2]) for row in rows if row[1] == scenario) == wanted, scenario
    for test, scenario, studies, rate in rows:
        if "†" not in test:
            assert int(studies) >= STUDIES_IF_COSTLY, (test, scenario)
            assert float(rate.rstrip("%")) <= round(100 * highest_rate(int(studies)), 1)


def test_a_p_value_without_a_simulation_is_noticed(tmp_path):
    (file := tmp_path / "results.tsv").write_text(
        "analysis\tmeasure\tterm\tp\tp_corrected\n"
        "emotion\tinertia\tmean\t0.5\tn/a\n"
        "emotion\tuntested\tmean\tn/a\tn/a\n"
        "emotion\tnovel\tmean\tn/a\t0.5\n"
        "networks\tinertia\tmean\t0.5\t0.5\n"
        "networks\tswitching_rate\tage\t0.5\t0.5\n"
        "networks\toccupancy_state1\tmean\t0.5\t0.5\n"
    )
    expected = {("emotion", "novel"), ("networks", "inertia"), ("networks", "occupancy_state1")}
    assert uncalibrated(file) == expected
