"""The `affectdyn` command."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from affectdyn.cli import console
from affectdyn.cli.parser import LEVELS, build_parser
from affectdyn.errors import InputError, Problems, Refusal, suggestion

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    parsed, unknown = parser.parse_known_args(arguments)
    options, problems = vars(parsed), Problems()
    flags = [flag for action in parser._actions for flag in action.option_strings]
    for word in [word for word in unknown if word.startswith("-")] or unknown:
        problems.add(
            f"{word} is not an option. "
            f"{suggestion(word, flags) if word.startswith('-') else 'See --help.'}"
        )
    if (level := options["analysis_level"]) not in LEVELS:
        problems.add(f"{level!r} is not a level. {suggestion(level, LEVELS)}")
    try:
        with console.to_terminal(options.get("verbose", 0)), prepared_process():
            return _run(options, problems)
    except InputError as error:
        return console.refuse(Refusal(str(error)))
    except Refusal as refusal:
        return console.refuse(refusal)
    except KeyboardInterrupt:
        print("\nStopped. The same command will go on from here.", file=sys.stderr)
        return 130


@contextmanager
def prepared_process() -> Iterator[None]:
    """Set what libraries read when they are imported, and make a scheduler's SIGTERM a Ctrl-C."""
    for name in _THREAD_LIMITS:
        os.environ.setdefault(name, "1")  # Each step then raises it to --omp-nthreads.
    os.environ["MPLBACKEND"] = "agg"
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _run(options: dict[str, Any], problems: Problems) -> int:
    from affectdyn.cli.configure import configure
    from affectdyn.cli.levels import rebuild_reports, run_level
    from affectdyn.cli.preview import preview

    settings, level = configure(options, problems), options["analysis_level"]
    if options.get("dry_run"):
        return preview(settings, level)
    act = rebuild_reports if options.get("reports_only") else run_level
    return act(settings, level, options.get("verbose", 0))
