"""Print each test's false-positive rate and power. Exit 1 if a leading test rejects too often."""

import argparse
import sys
from importlib import import_module

from affectdyn import analyses
from calibration import Scenario, highest_rate, rates

HEADER = "| Analysis | Test († the paper's) | Simulated null | Studies | False positives | Power |"


def report(analysis: str, scenario: Scenario, repeats: int, nprocs: int) -> bool:
    """Print a row for each test, and tell whether a leading one rejects too often."""
    null = scenario.p_values(repeats, nprocs=nprocs)
    power = rates(scenario.p_values(max(repeats // 5, 10), planted=True, nprocs=nprocs))
    false, failed = rates(null), False
    for test, studies in null.count().items():
        papers = test in scenario.papers
        too_high = not papers and not false[test] <= highest_rate(studies)
        print(
            f"| {analysis} | `{test}`{' †' * papers} | {scenario.name} | {studies} "
            f"| {false[test]:.1%}{' (too high)' * too_high} | "
            f"{power.get(test, float('nan')):.0%} |",
            flush=True,
        )
        failed |= too_high
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration", description=__doc__)
    parser.add_argument("analyses", nargs="*", default=analyses.NAMES)
    parser.add_argument("--only", default="", help="scenarios whose name contains this")
    parser.add_argument("--repeats", type=int, help="in place of each scenario's own number")
    parser.add_argument("--nprocs", type=int, default=1)
    options = parser.parse_args()
    print(f"{HEADER}\n|---|---|---|---|---|---|")
    failures = [
        report(analysis, scenario, options.repeats or scenario.repeats, options.nprocs)
        for analysis in options.analyses
        for scenario in import_module(f"calibration.{analysis}").SCENARIOS
        if options.only in scenario.name
    ]
    return int(any(failures))


if __name__ == "__main__":
    sys.exit(main())
