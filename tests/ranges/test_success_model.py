"""The joint model of success, against finite differences and known truths."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from adr.ranges.episodes import OTHER, Outcomes
from adr.ranges.strategies.adaptive import fitting
from adr.ranges.strategies.adaptive.posterior import Posterior
from adr.ranges.strategies.adaptive.success_model import SuccessModel
from adr.ranges.strategies.protocol import Box
from adr.ranges.window import episodes_since_change

CENTER = np.array([0.5, 0.3, 0.6])
START = fitting.initial_model(Box(CENTER, *np.tile(CENTER, (3, 2, 1))))


def episodes_of(chance, count, explored_share=0.0):
    rng = np.random.default_rng(0)
    points, explored = rng.random((count, 3)), rng.random(count) < explored_share
    success, ids = rng.random(count) < chance(points, explored), np.arange(count)
    return Outcomes(points, np.full(count, OTHER), ids, success, np.zeros(count), explored)


def shaken(model):
    vector = model.weights.vector()
    noise = np.random.default_rng(1).normal(0, 0.5, len(vector))
    return SuccessModel(model.anchor, model.weights.with_vector(vector + noise))


def test_the_gradient_is_that_of_the_loss():
    model = shaken(START)
    posterior = Posterior(model, episodes_of(lambda *_: 0.5, 100, explored_share=0.5))

    def loss(vector):
        return posterior.loss(SuccessModel(CENTER, model.weights.with_vector(vector)))[0]

    vector = model.weights.vector()
    expected = (approx_fprime(vector, loss, 0.01) + approx_fprime(vector, loss, -0.01)) / 2
    assert posterior.loss(model)[1] == pytest.approx(expected, rel=0.01, abs=0.02)


def test_moving_the_anchor_leaves_walls_and_joint_causes_where_they_are():
    model, points = shaken(START), np.random.default_rng(0).random((200, 3))
    model.weights.typical_log_grade[:] = -15
    moved = model.anchored_at(np.array([0.95, 0.0, 0.6]))
    assert moved.probability(points) == pytest.approx(model.probability(points), abs=1e-4)


@pytest.mark.parametrize(
    "chance",
    [
        lambda x, _: 0.75 * expit((0.8 - x[:, 0]) / 0.03) * expit((x[:, 2] - 0.3) / 0.05),
        lambda x, _: expit(20 * (x[:, 0] - x[:, 1])),
        lambda x, _: expit(20 * (x[:, 0] - x[:, 1])) * expit(20 * (1.4 - x[:, 0] - x[:, 2])),
        lambda x, explored: np.where(explored, 0.95, 0.1),
    ],
    ids=["walls", "a trade-off", "two trade-offs", "relies on noise"],
)
def test_a_fit_finds_the_true_probability(chance):
    episodes, model = episodes_of(chance, 4000, explored_share=0.5), START
    for _ in range(5):
        model, _ = fitting.fit(model, episodes, passes=30, restart=True)
    error = model.probability(episodes.points, episodes.explored)
    error -= chance(episodes.points, episodes.explored)
    assert np.abs(error).mean() < 0.025


def test_a_change_is_found_where_it_is_and_chance_is_none():
    rng, predicted = np.random.default_rng(0), np.full(2000, 0.6)
    found = [episodes_since_change(rng.random(2000) < 0.6, predicted) for _ in range(100)]
    assert found.count(2000) >= 95
    changed = rng.random(2000) < np.repeat([0.55, 0.85], [1700, 300])
    assert episodes_since_change(changed, predicted) == pytest.approx(300, abs=40)
