"""Print each test's false-positive rate and power. Exit 1 if a leading test rejects too often."""

import argparse
import sys
from importlib import import_module

from joblib import Parallel, delayed

from affectdyn import analyses
from calibration import Scenario, highest_rate


def measure(analysis: str, scenario: Scenario, repeats: int) -> tuple[list[str], bool]:
    false, power = scenario.rates(repeats), scenario.rates(max(repeats // 5, 10), planted=True)
    excess = false.drop(list(scenario.papers), errors="ignore") > highest_rate(repeats)
    rows = [
        f"| {analysis} | `{test}`{' †' * (test in scenario.papers)} | {scenario.name} | {repeats} "
        f"| {rate:.1%}{' (too high)' * bool(excess.get(test))} | "
        f"{power.get(test, float('nan')):.0%} |"
        for test, rate in false.items()
    ]
    return rows, bool(excess.any())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration", description=__doc__)
    parser.add_argument("analyses", nargs="*", default=analyses.NAMES)
    parser.add_argument("--only", default="", help="scenarios whose name contains this")
    parser.add_argument("--repeats", type=int, help="in place of each scenario's own number")
    parser.add_argument("--nprocs", type=int, default=1)
    options = parser.parse_args()
    jobs = (
        delayed(measure)(analysis, scenario, options.repeats or scenario.repeats)
        for analysis in options.analyses
        for scenario in import_module(f"calibration.{analysis}").SCENARIOS
        if options.only in scenario.name
    )
    print(
        "| Analysis | Test († the paper's) | Simulated null | Studies | False positives | Power |"
    )
    print("|---|---|---|---|---|---|")
    failed = False
    for rows, too_high in Parallel(options.nprocs, return_as="generator")(jobs):
        print("\n".join(rows), flush=True)
        failed |= too_high
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
