from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectdyn.models import markov

sequences = st.lists(st.integers(-1, 3), min_size=1, max_size=40)


@given(sequences, st.integers(1, 5))
def test_counts_equal_brute_force(labels, steps):
    expected = np.zeros((4, 4), int)
    for start in range(len(labels) - steps):
        if -1 not in labels[start : start + steps + 1]:
            expected[labels[start], labels[start + steps]] += 1
    assert (markov.count_transitions(np.array(labels), 4, steps=steps) == expected).all()


def test_worked_example():
    counts = markov.count_transitions(np.array([0, 0, 0, 1, 0, -1, 1, 1, 0, 2]), 3)
    np.testing.assert_allclose(
        markov.transition_matrix(counts), [[2 / 4, 1 / 4, 1 / 4], [2 / 3, 1 / 3, 0], [np.nan] * 3]
    )
    assert markov.inertia(counts) == pytest.approx((1 / 2 + 1 / 3) / 2)
    np.testing.assert_allclose(markov.hubness(counts), [2 / 4, 1 / 2, 1])
    np.testing.assert_allclose(markov.dwell_volumes(counts), [2, 1.5, np.nan])
    assert markov.entry_probability(counts, 0) == pytest.approx(2 / 3)


def test_a_censored_volume_has_no_label():
    scores = np.array([[1.0, 2.0], [np.nan, np.nan], [3.0, np.nan], [0.0, -1.0]])
    assert list(markov.label_volumes(scores)) == [1, -1, -1, 0]


def test_mean_matrix_averages_each_row_over_those_who_have_it():
    matrices = np.array([[[0.5, 0.5], [np.nan, np.nan]], [[0.7, 0.3], [0.1, 0.9]]])
    np.testing.assert_allclose(markov.mean_matrix(matrices), [[0.6, 0.4], [0.1, 0.9]])


def test_planted_matrix_and_dwell_are_recovered_through_gaps():
    rng = np.random.default_rng(0)
    planted = np.array([[0.8, 0.15, 0.05], [0.3, 0.5, 0.2], [0.1, 0.3, 0.6]])
    labels = markov.sample_chain(planted, 60_000, rng)
    labels[rng.random(len(labels)) < 0.2] = markov.CENSORED
    counts = markov.count_transitions(labels, 3)
    np.testing.assert_allclose(markov.transition_matrix(counts), planted, atol=0.015)
    np.testing.assert_allclose(markov.dwell_volumes(counts), [5, 2, 2.5], rtol=0.04)


def test_likelihood_and_bic_equal_a_sum_over_steps():
    rng = np.random.default_rng(1)
    matrix = rng.dirichlet(np.ones(7), 7)
    labels = markov.sample_chain(matrix, 200, rng)
    counts, logs = markov.count_transitions(labels, 7), markov.log_probabilities(matrix, np.ones(7))
    expected = sum(np.log(matrix[a, b]) for a, b in pairwise(labels))
    assert markov.log_likelihood(counts, logs) == pytest.approx(expected)
    assert markov.bic(counts, logs) == pytest.approx(-2 * expected + 42 * np.log(199))


def test_unseen_transitions_are_unlikely_but_possible():
    logs = markov.log_probabilities(np.array([[1, 0], [np.nan, np.nan]]), np.array([99, 0]))
    np.testing.assert_allclose(np.exp(logs), [[1 / 1.005, 0.005 / 1.005], [0.5, 0.5]])


def test_rescaling_time_inverts_squaring_and_reports_an_impossible_root():
    matrix = np.array([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]])
    root, moved = markov.rescale_time(matrix @ matrix, 0.5)
    np.testing.assert_allclose(root, matrix)
    assert moved < 1e-9
    assert markov.rescale_time(np.array([[0.1, 0.9], [0.9, 0.1]]), 0.5)[1] > 0.01
