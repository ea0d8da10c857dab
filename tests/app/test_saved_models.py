"""Whatever has happened to a model's folder, the user gets a result or a clear error."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affectdyn.cli.configure import configure
from affectdyn.errors import InputError, Problems, Refusal
from affectdyn.steps.participant import plan_participants
from commands import affectdyn
from tiny import Tiny

PLACES = [
    *(
        "format_version",
        "analysis",
        "repetition_time",
        "n_participants",
        "settings",
        "details",
        "files",
    ),
    *(
        "settings/denoise",
        "settings/confounds",
        "settings/atlas",
        "settings/output_dir",
        "settings/emotion",
    ),
    *(
        "settings/emotion/maps",
        "settings/emotion/baseline",
        "details/nulls",
        "details/training_runs",
        "files/../README",
    ),
]
VALUES = [None, -1, 2, 1e308, "x", "gsr", [], [1], {}, {"a": 1}]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    tiny = Tiny(tmp_path_factory.mktemp("model"))
    tiny.add()
    for level in ("participant", "group"):
        affectdyn(*tiny.command(level))
    return tiny, next(tiny.out.glob("group/emotion/*/model"))


@settings(max_examples=40)
@given(st.sampled_from(PLACES), st.sampled_from(VALUES))
def test_any_card_gives_a_plan_or_a_refusal(trained, tmp_path, place, value):
    tiny, model = trained
    copy = shutil.copytree(model, tmp_path / "model", dirs_exist_ok=True)
    inner = card = json.loads((model / "model.json").read_text())
    *outer, last = place.split("/", 1 if place.startswith("files") else 2)
    for key in outer:
        inner = inner[key]
    inner[last] = value
    (copy / "model.json").write_text(json.dumps(card))
    options = {"bids_dir": tiny.root, "output_dir": tmp_path / "out", "config_file": tiny.config}
    try:
        assert plan_participants(configure(options | {"model": [copy]}, Problems())).steps
    except (Refusal, InputError) as error:
        assert "model" in str(error)


def test_a_later_format_asks_for_an_upgrade(trained, tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 99}')
    assert "Upgrade" in affectdyn(*trained[0].command(), "--model", tmp_path, expect=2).text
