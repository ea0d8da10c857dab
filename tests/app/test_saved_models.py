"""Whatever has happened to a model's folder, the user gets a result or a clear error."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cards import VALUES, check_damaged, places
from commands import affectdyn
from tiny import Tiny


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    tiny = Tiny(tmp_path_factory.mktemp("model"))
    tiny.add()
    for level in ("participant", "group"):
        affectdyn(*tiny.command(level))
    return tiny, next(tiny.out.glob("group/emotion/*/model"))


@settings(max_examples=40)
@given(st.data(), st.sampled_from(VALUES))
def test_any_card_gives_a_plan_or_a_refusal(trained, tmp_path, data, value):
    tiny, model = trained
    place = data.draw(st.sampled_from(places(model)))
    check_damaged(model, place, value, tmp_path, bids_dir=tiny.root, config_file=tiny.config)


def test_a_later_format_asks_for_an_upgrade(trained, tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 99}')
    assert "Upgrade" in affectdyn(*trained[0].command(), "--model", tmp_path, expect=2).text
