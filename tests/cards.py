"""Whatever has happened to a model's card, the user gets a plan or a clear error."""

import json
import shutil

from affectdyn.cli.configure import configure
from affectdyn.errors import InputError, Problems, Refusal
from affectdyn.steps.participant import plan_participants

VALUES = [None, -1, 2, 1e308, "x", "gsr", [], [1], {}, {"a": 1}]


def places(model):
    """Every key of the card, its settings and its details, and some that it should not have."""
    card = json.loads((model / "model.json").read_text())
    own = card["settings"].get(card["analysis"], {})
    return [
        *((key,) for key in card),
        *(("settings", key) for key in sorted({*card["settings"], "atlas", "output_dir"})),
        *(("settings", card["analysis"], key) for key in own),
        *(("details", key) for key in card["details"]),
        ("files", "../README"),
    ]


def check_damaged(model, place, value, folder, **options):
    copy = shutil.copytree(model, folder / "model", dirs_exist_ok=True)
    inner = card = json.loads((model / "model.json").read_text())
    for key in place[:-1]:
        inner = inner[key]
    inner[place[-1]] = value
    (copy / "model.json").write_text(json.dumps(card))
    options |= {"output_dir": folder / "out", "model": [copy]}
    try:
        assert plan_participants(configure(options, Problems())).steps
    except (Refusal, InputError) as error:
        # A card may name any column of the events. It is then the events that lack it.
        assert "model" in str(error) or f"_events.tsv has no column '{value}'" in str(error)
