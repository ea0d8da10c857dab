"""The `affectdyn` command."""

import sys
import traceback
from collections.abc import Sequence
from typing import Any

from affectdyn.cli import console, process
from affectdyn.cli.parser import LEVELS, build_parser
from affectdyn.errors import InputError, Problems, Refusal, suggestion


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
        with console.to_terminal(options.get("verbose", 0)), process.prepared():
            return _run(options, problems)
    except InputError as error:
        return console.refuse(Refusal(str(error)))
    except Refusal as refusal:
        return console.refuse(refusal)
    except Exception as error:
        if options.get("verbose"):
            raise
        cause = "".join(traceback.format_exception_only(error)).strip()
        print(
            f"affectdyn: error: {cause}\nRun it again with -v for the traceback.", file=sys.stderr
        )
        return 1
    except KeyboardInterrupt:
        print("\nStopped. The same command will go on from here.", file=sys.stderr)
        return 130


def _run(options: dict[str, Any], problems: Problems) -> int:
    with process.importing():
        from affectdyn.cli.configure import configure

        settings, level = configure(options, problems), options["analysis_level"]

        from affectdyn.cli.levels import rebuild_reports, run_level
        from affectdyn.cli.preview import preview

    process.keep_caches_in(settings.work)
    if options.get("dry_run"):
        return preview(settings, level)
    act = rebuild_reports if options.get("reports_only") else run_level
    return act(settings, level, options.get("verbose", 0))
