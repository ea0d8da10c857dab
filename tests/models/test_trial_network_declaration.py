"""Declared networks: the shipped ones, and what a user's own is refused for."""

import json

import pytest

from affectdyn.models.trial_networks.declaration import (
    BASELINES,
    MODELS,
    from_dict,
    from_toml,
    shipped,
    to_dict,
)
from affectdyn.models.trial_networks.network import NetworkError

RESPONSE = '\n[nodes.response]\nparents = ["a"]\n'


@pytest.mark.parametrize(
    ("name", "hidden", "carried"),
    [
        ("cohen", 3, ()),
        ("modified_cohen", 4, ("conflict",)),
        ("mathews", 4, ()),
        ("modified_mathews", 4, ("target_detector", "distractor_detector")),
        ("wyble", 7, ("conflict", "negative_emotion")),
    ],
)
def test_the_models_have_the_papers_nodes(name, hidden, carried):
    assert (len(shipped(name).hidden), shipped(name).carried) == (hidden, carried)


@pytest.mark.parametrize("name", MODELS + BASELINES)
def test_a_network_survives_json(name):
    assert from_dict(json.loads(json.dumps(to_dict(shipped(name))))) == shipped(name)


def test_a_typographic_prime_is_a_prime():
    assert from_toml('[nodes.a]\nparents = ["a′", " target’"]' + RESPONSE, "own").inputs == (
        "target'",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[nodes.a]\nparents = ["b"]\n[nodes.b]\nparents = ["a"]' + RESPONSE, "cycle.*a → b → a"),
        ('[nodes.a]\nparents = ["a"]' + RESPONSE, "cycle"),
        ('[nodes.a]\nparents = ["targt"]' + RESPONSE, "unknown parent 'targt'"),
        ('[nodes.a]\nparents = ["response\'"]' + RESPONSE, "unknown parent"),
        ("[nodes.a]\nparents = [\"a''\"]" + RESPONSE, "unknown parent"),
        ('[nodes.a]\nparents = "target"' + RESPONSE, "must be a list"),
        ('[nodes.a]\nparents = ["target", "target"]' + RESPONSE, "twice"),
        ('[nodes.a]\nparent = ["target"]' + RESPONSE, "unknown key 'parent'"),
        ('[nodes.a]\nrises_with = ["target"]' + RESPONSE, "parents of that node"),
        ("[nodes.a]\n[nodes.spare]" + RESPONSE, "No path leads from spare"),
        ("[nodes.a]\n[nodes.target]" + RESPONSE, "target is an input"),
        ('[nodes."a b"]' + RESPONSE, "lower-case"),
        ("[nodes]\na = 1" + RESPONSE, "as a table"),
        ("[nodes.a]", "nodes.response"),
        ("[nodes.a", "not valid TOML"),
        ('optional = ["instruction"]\n[nodes.a]' + RESPONSE, "only inputs in use"),
    ],
)
def test_a_faulty_network_is_refused_with_the_cause(text, message):
    with pytest.raises(NetworkError, match=message):
        from_toml(text, "own")


@pytest.mark.parametrize(
    ("length", "last", "message"),
    [
        (500, [], "500 hidden nodes; the limit is 10"),
        (6, [f"n{i}'" for i in range(5)], "5 hidden nodes reach the next trial; the limit is 4"),
        (7, [f"n{i}" for i in range(6)], "7 parents; the limit is 6"),
        (10, ["n0'", "n1'", "n2'", "n3'", "target'"], "262,144 joint states"),
    ],
)
def test_a_network_past_a_limit_is_refused(length, last, message):
    nodes = {f"n{i}": {"parents": [f"n{i - 1}"]} for i in range(length)}
    nodes["n0"] = {"parents": ["target", "distractor", "instruction"]}
    nodes["response"] = {"parents": [f"n{length - 1}", *last]}
    with pytest.raises(NetworkError, match=message):
        from_dict({"name": "large", "nodes": nodes})
