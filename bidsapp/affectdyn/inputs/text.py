"""Read text and JSON files, with errors that name the file."""

import json
from pathlib import Path
from typing import Any

from affectdyn.errors import InputError

MAX_BYTES = 500_000_000


def require_content(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise InputError(
            f"{path} is a link whose content is absent. In a DataLad dataset, `datalad get` it."
        )
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")


def read_text(path: Path) -> str:
    require_content(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a text file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend it there.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold one JSON object, in curly brackets.")
    return content
