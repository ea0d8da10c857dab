"""Read and check a network that is declared in TOML. docs/conflict.md describes the format."""

import graphlib
import re
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

from affectdyn.models.trial_networks.network import RESPONSE, Network, NetworkError, Node, Sign
from affectdyn.models.trial_networks.trials import INPUTS, PRIME

MODELS = ("cohen", "modified_cohen", "mathews", "modified_mathews", "wyble")
BASELINES = ("stimulus_table", "drift")

MAX_HIDDEN = 10
MAX_CARRIED = 4
MAX_PARENTS = 6
MAX_STATES = 2**17
"""Joint settings of a trial's inputs, the previous trial's carried nodes and the hidden nodes."""

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_DIRECTIONS = {"rises_with": 1, "falls_with": -1}


def shipped(name: str) -> Network:
    """One of `MODELS` or `BASELINES`."""
    if name not in MODELS + BASELINES:
        raise NetworkError(
            f"No network is named {name!r}: choose from {_list(MODELS + BASELINES)}."
        )
    file = resources.files(__package__) / "declared" / f"{name}.toml"
    return from_toml(file.read_text(encoding="utf-8"), name)


def from_toml(text: str, name: str) -> Network:
    """The network in a TOML document. `name` is used unless the document gives one."""
    try:
        return from_dict({"name": name, **tomllib.loads(text)})
    except tomllib.TOMLDecodeError as error:
        raise NetworkError(f"It is not valid TOML: {error}.") from None


def from_dict(declared: Mapping[str, Any]) -> Network:
    """Check a declaration and put its nodes in order."""
    _check_keys(declared, ("name", "description", "optional", "nodes"), "The network")
    name, tables = declared.get("name"), declared.get("nodes")
    _check_name(name, "The network's name")
    if not isinstance(tables, Mapping) or RESPONSE not in tables:
        raise NetworkError("It needs a [nodes.response] table that lists the response's parents.")
    if len(tables) - 1 > MAX_HIDDEN:
        raise NetworkError(f"It has {len(tables) - 1} hidden nodes; the limit is {MAX_HIDDEN}.")
    known = [*INPUTS, *(node for node in tables if node != RESPONSE)]
    nodes = {node: _node(node, table, known) for node, table in tables.items()}
    network = Network(
        str(name),
        str(declared.get("description", "")),
        tuple(nodes[node] for node in _parents_first(nodes) if node != RESPONSE),
        nodes[RESPONSE],
        _words(declared, "optional", "The network"),
    )
    if not set(network.optional) <= set(network.inputs):
        raise NetworkError(f"optional may name only inputs in use: {_list(network.inputs)}.")
    _check_connected(nodes)
    _check_size(network)
    return network


def to_dict(network: Network) -> dict[str, Any]:
    """The declaration from which `from_dict` builds this network again."""
    nodes: dict[str, dict[str, list[str]]] = {}
    for node in network.nodes:
        nodes[node.name] = {"parents": list(node.parents)}
        for sign in node.signs:
            term = " if ".join(" * ".join(part) for part in (sign.factors, sign.given) if part)
            key = "rises_with" if sign.direction > 0 else "falls_with"
            nodes[node.name].setdefault(key, []).append(term)
    return {
        "name": network.name,
        "description": network.description,
        "optional": list(network.optional),
        "nodes": nodes,
    }


def _node(name: str, table: Any, known: list[str]) -> Node:
    where = f"[nodes.{name}]"
    _check_name(name, "A node's name")
    if name in INPUTS:
        raise NetworkError(f"{name} is an input, read from the events. Remove {where}.")
    if not isinstance(table, Mapping):
        raise NetworkError(f'Write {name} as a table: {where}, then parents = ["..."].')
    _check_keys(table, ("parents",) if name == RESPONSE else ("parents", *_DIRECTIONS), where)
    parents = _words(table, "parents", where)
    for parent in parents:
        if parent.removesuffix(PRIME) not in known:
            raise NetworkError(
                f"{where} has the unknown parent {parent!r}. A parent is one of {_list(known)}, "
                f"with a final {PRIME} for the previous trial."
            )
    if len(set(parents)) < len(parents):
        raise NetworkError(f"{where} lists a parent twice.")
    if len(parents) > MAX_PARENTS:
        raise NetworkError(f"{where} has {len(parents)} parents; the limit is {MAX_PARENTS}.")
    signs = tuple(
        _sign(term, direction, parents, where)
        for key, direction in _DIRECTIONS.items()
        for term in _words(table, key, where)
    )
    if len({(frozenset(sign.factors), frozenset(sign.given)) for sign in signs}) < len(signs):
        raise NetworkError(f"{where} has the same term twice in rises_with and falls_with.")
    return Node(name, parents, signs)


def _sign(term: str, direction: int, parents: tuple[str, ...], where: str) -> Sign:
    factors, _, given = term.partition(" if ")
    sign = Sign(
        direction,
        tuple(word.strip() for word in factors.split("*")),
        tuple(word.strip() for word in given.split("*")) if given else (),
    )
    named = sign.factors + sign.given
    if not set(named) <= set(parents) or len(set(named)) < len(named):
        raise NetworkError(
            f'{where} has the term {term!r}. Write "a", "a * b" or "a if b", where a and b are '
            f"different parents of that node ({_list(parents)})."
        )
    return sign


def _parents_first(nodes: Mapping[str, Node]) -> list[str]:
    """The nodes in the declared order, except that none comes before a parent."""
    needs = {name: [p for p in node.parents if p in nodes] for name, node in nodes.items()}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise NetworkError(
            f"It has a cycle within a trial: {' → '.join(error.args[1])}. Remove one of these "
            f"edges, or take it from the previous trial with a final {PRIME}."
        ) from None
    order: list[str] = []
    while len(order) < len(nodes):
        order.append(next(n for n in nodes if n not in order and set(needs[n]) <= set(order)))
    return order


def _check_connected(nodes: Mapping[str, Node]) -> None:
    reached = {RESPONSE}
    for _ in nodes:
        reached |= {p.removesuffix(PRIME) for n in reached & set(nodes) for p in nodes[n].parents}
    if idle := [name for name in nodes if name not in reached]:
        raise NetworkError(
            f"No path leads from {_list(idle)} to the response, so the data say nothing of it. "
            "Make it a parent of another node, or remove it."
        )


def _check_size(network: Network) -> None:
    if len(network.carried) > MAX_CARRIED:
        raise NetworkError(
            f"{len(network.carried)} hidden nodes reach the next trial; the limit is {MAX_CARRIED}."
        )
    earlier = sum(name.endswith(PRIME) for name in network.inputs)
    # A trial's five inputs follow from three.
    observed = min(earlier, 3) + min(len(network.inputs) - earlier, 3)
    states = 2 ** (observed + len(network.carried) + len(network.hidden))
    if states > MAX_STATES:
        raise NetworkError(
            f"A trial has {states:,} joint states; the limit is {MAX_STATES:,}. Each hidden node "
            "and each parent from the previous trial doubles the number."
        )


def _check_name(name: Any, what: str) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise NetworkError(
            f"{what}, {name!r}, must be up to 40 lower-case letters, digits and underscores, "
            "starting with a letter."
        )


def _check_keys(table: Mapping[str, Any], allowed: tuple[str, ...], where: str) -> None:
    if unknown := [key for key in table if key not in allowed]:
        raise NetworkError(f"{where} has the unknown key {unknown[0]!r}; use {_list(allowed)}.")


def _words(table: Mapping[str, Any], key: str, where: str) -> tuple[str, ...]:
    words = table.get(key, [])
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise NetworkError(f'{where}: {key} must be a list of names, such as ["target"].')
    # Word processors and papers turn the apostrophe into a curly quote or a true prime.
    return tuple(re.sub("[’′]", PRIME, word.strip()) for word in words)


def _list(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"
