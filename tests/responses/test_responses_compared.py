"""Responses compared between sessions, where everyone's simulated series share their errors."""

import numpy as np
import pytest
from made_up import slow

from affectdyn.inference.responses.stimuli import Rater, Stimulus
from affectdyn.stats import synchrony
from calibration.compared_responses import between_sessions


def coupling(seed, *, same_film, planted=0.0):
    """State 1's row. Viewers follow their film closely, and its rating is made up."""
    rng = np.random.default_rng(seed)
    films, ratings = slow(rng, 200, 2, 4), slow(rng, 200, 2)
    seen = (0, 0) if same_film else (0, 1)
    shown = [Stimulus(ratings={"r": [Rater(ratings[:, at], np.arange(201.0))]}) for at in seen]
    people = [[films[:, at] + 0.5 * slow(rng, 200, 4) for at in seen] for _ in range(8)]
    for sessions in people:
        sessions[1][:, 0] += planted * np.roll(ratings[:, seen[1]], 5)
    return between_sessions(people, shown, 1.0, rng)["coupling with ratings"].iloc[0]


def test_two_films_with_made_up_ratings_do_not_make_sessions_differ():
    assert sum(coupling(seed, same_film=False)["p"] <= 0.05 for seed in range(15)) <= 3


def test_a_change_in_following_one_film_keeps_its_narrow_interval():
    same, other = (coupling(0, same_film=one, planted=0.3) for one in (True, False))
    assert same["p"] < 0.01 and same["estimate"] > 0.1
    assert same["ci_high"] - same["ci_low"] < (other["ci_high"] - other["ci_low"]) / 2


def test_the_error_of_a_change_in_synchrony_is_that_of_leaving_out_each_viewer():
    rng, n = np.random.default_rng(0), 16
    film, attention = rng.integers(4, size=600), rng.uniform(0.3, 0.9, (n, 2, 1))
    states = np.where(rng.random((n, 2, 600)) < attention, film, rng.integers(4, size=(n, 2, 600)))

    def change(own):
        pairs = (synchrony.count_pairs(own[:, at], range(len(own))) for at in (0, 1))
        first, second = ((one.same - one.chance).sum() / one.together.sum() for one in pairs)
        return second - first

    jackknife = np.sqrt((n - 1) * np.var([change(np.delete(states, at, 0)) for at in range(n)]))
    people = [list(np.eye(4)[own]) for own in states]
    row = between_sessions(people, [Stimulus()] * 2, 1.0, rng, synchrony=True)["synchrony"].iloc[0]
    assert row["estimate"] == pytest.approx(change(states))
    assert row["estimate"] / row["statistic"] == pytest.approx(jackknife, rel=0.05)
