"""The engine against enumeration of every hidden path, and against hmmlearn."""

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from affectdyn.models.trial_networks import inference
from affectdyn.models.trial_networks.declaration import BASELINES, MODELS, from_dict, shipped
from affectdyn.models.trial_networks.expectation import FLOOR, Expectation
from affectdyn.models.trial_networks.layout import Layout
from affectdyn.models.trial_networks.learning import draw_starts
from affectdyn.models.trial_networks.network import NetworkError
from affectdyn.models.trial_networks.sampling import sample
from affectdyn.models.trial_networks.trials import INPUTS, Trials
from affectdyn.simulation.conflict import task_design


def random_trials(lengths, rng):
    n = sum(lengths)
    return Trials(*rng.integers(2, size=(3, n)), rng.integers(3, size=n), lengths)


def random_network(rng):
    names = [f"h{i}" for i in range(rng.integers(1, 5))]
    earlier = [name + "'" for name in [*names[:2], "target", "feature2"]]
    while True:
        nodes = {}
        for i, name in enumerate([*names, "response"]):
            pool = [*names[:i], *names[:i], *earlier, *INPUTS[i % 2 :: 2]]
            nodes[name] = {"parents": list(dict.fromkeys(rng.choice(pool, 3).tolist()))}
        try:
            return from_dict({"name": "random", "nodes": dict(reversed(nodes.items()))})
        except NetworkError:  # a node that does not reach the response
            continue


def enumerate_run(network, tables, target, distractor, instruction, response):
    """Likelihood, posteriors, best path and expected counts, from the definition alone."""
    names, n, carried = network.hidden_names, len(response), network.carried
    width = n * len(names) + len(carried)
    bits = (np.arange(2**width)[:, None] >> np.arange(width)) & 1
    paths = bits[:, len(carried) :].reshape(len(bits), n, len(names))
    before = dict.fromkeys(INPUTS, 0) | dict(zip(carried, bits.T, strict=False))
    uses = [(name + "'", 0, before[name]) for name in carried]
    for t in range(n):
        first, second = (target[t], distractor[t])[:: 1 if instruction[t] else -1]
        now = dict(
            zip(INPUTS, (target[t], distractor[t], instruction[t], first, second), strict=True)
        )
        now |= dict(zip(names, paths[:, t].T, strict=True), response=response[t])
        known = now | {name + "'": value for name, value in before.items()}
        for node in network.nodes:
            row = sum(known[p] * 2**i for i, p in enumerate(reversed(node.parents)))
            uses.append((node.name, row, now[node.name]))
        before = now
    weight = np.ones(len(bits))
    for name, row, value in uses:
        weight = weight * tables[name][row, value]
    share = weight / weight.sum()
    counts = {name: np.zeros_like(table) for name, table in tables.items()}
    for name, row, value in uses:
        np.add.at(counts[name], tuple(np.broadcast_arrays(row, value, share)[:2]), share)
    best = weight.reshape(-1, 2 ** len(carried)).sum(axis=1).argmax() * 2 ** len(carried)
    flat = np.concatenate([counts[name].ravel() for name in tables])
    return np.log(weight.sum()), np.einsum("p,ptn->tn", share, paths), paths[best], flat


@pytest.mark.parametrize("which", [*MODELS, *BASELINES, *range(25)])
def test_everything_equals_enumeration(which):
    rng = np.random.default_rng(which if isinstance(which, int) else len(which))
    network = random_network(rng) if isinstance(which, int) else shipped(which)
    longest = min(6, 14 // max(len(network.hidden), 1))
    trials = random_trials([longest, 1, longest, 2], rng)
    layout = Layout(network, trials)
    starts = draw_starts(layout, 11, rng)
    columns = np.array([trials.target, trials.distractor, trials.instruction, trials.response])
    runs = np.split(columns, trials.bounds[1:-1], axis=1)
    theta = starts[-1]
    likelihood, on, path, counts = zip(
        *(enumerate_run(network, network.tables(theta), *run) for run in runs), strict=True
    )

    batch_likelihood, batch_counts = Expectation(layout)(starts)
    assert batch_likelihood[-1] == pytest.approx(sum(likelihood), abs=1e-10)
    np.testing.assert_allclose(batch_counts[-1], sum(counts), atol=1e-10)
    each = np.add.reduceat(inference.log_likelihoods(layout, theta), trials.bounds[:-1])
    np.testing.assert_allclose(each, likelihood, atol=1e-10)
    np.testing.assert_allclose(inference.posteriors(layout, theta), np.vstack(on), atol=1e-10)
    np.testing.assert_array_equal(inference.viterbi(layout, theta), np.vstack(path))


def test_long_runs_equal_hmmlearn():
    rng = np.random.default_rng(0)
    nodes = {"state": {"parents": ["state'"]}, "response": {"parents": ["state"]}}
    network = from_dict({"name": "chain", "nodes": nodes})
    trials = random_trials([3000, 24, 25, 48, 7], rng)
    layout = Layout(network, trials)
    (theta,) = starts = draw_starts(layout, 1, rng)
    tables = network.tables(theta)
    other = CategoricalHMM(2, init_params="", n_iter=1)
    other.startprob_ = tables["state'"][0] @ tables["state"]
    other.transmat_, other.emissionprob_ = tables["state"], tables["response"]
    data = trials.response[:, None], trials.lengths

    likelihood, counts = Expectation(layout)(starts)
    assert likelihood[0] == pytest.approx(other.score(*data), abs=1e-7)
    np.testing.assert_allclose(
        inference.posteriors(layout, theta)[:, 0], other.predict_proba(*data)[:, 1], atol=1e-8
    )
    np.testing.assert_array_equal(inference.viterbi(layout, theta)[:, 0], other.predict(*data))
    emitted = network.tables(counts[0])["response"]
    np.testing.assert_allclose(
        emitted / emitted.sum(axis=1, keepdims=True), other.fit(*data).emissionprob_, atol=1e-8
    )


def test_a_run_of_all_but_impossible_responses_does_not_underflow():
    network = shipped("modified_mathews")
    trials = Trials(*np.ones((3, 500)), np.full(500, 2), [500])
    layout = Layout(network, trials)
    starts = draw_starts(layout, 1, np.random.default_rng(0))
    network.tables(starts[0])["response"][:] = [0.5, 0.5 - FLOOR, FLOOR]
    likelihood, counts = Expectation(layout)(starts)
    assert likelihood[0] == pytest.approx(500 * np.log(FLOOR))
    assert network.tables(counts[0])["response"].sum() == pytest.approx(500)


def test_samples_visit_each_row_as_its_table_says():
    rng = np.random.default_rng(1)
    network, design = shipped("modified_cohen"), task_design(600, 64, rng)
    (theta,) = draw_starts(Layout(network, design), 1, rng)
    trials, states = sample(network, theta, design, rng)
    attention, first, second, conflict = states.T
    later = np.setdiff1d(np.arange(len(trials)), trials.bounds)
    rows = (2 * trials.instruction + np.roll(conflict, 1))[later]
    tables = network.tables(theta)
    seen = np.bincount(rows, attention[later]) / np.bincount(rows)
    np.testing.assert_allclose(seen, tables["attention"][:, 1], atol=0.025)
    responses = np.bincount(3 * (2 * first + second) + trials.response).reshape(4, 3)
    np.testing.assert_allclose(responses / responses.sum(1)[:, None], tables["response"], atol=0.03)


@pytest.mark.parametrize(
    ("name", "attention_changes", "declared", "identified"),
    [
        ("mathews", True, 18, 8),
        ("mathews", False, 18, 8),
        ("cohen", False, 18, 8),
        ("stimulus_table", True, 16, 16),
        ("stimulus_table", False, 8, 8),
        ("drift", False, 19, 19),
    ],
)
def test_identifiable_parameters(name, attention_changes, declared, identified):
    rng = np.random.default_rng(2)
    trials = random_trials([40] * 20, rng)
    if not attention_changes:
        trials.instruction[:] = 1
    layout = Layout(shipped(name).suited_to(trials), trials)
    assert layout.network.n_parameters == declared
    assert inference.identifiable_parameters(layout, rng) == identified
