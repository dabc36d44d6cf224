"""What the published ranges and their rates mean, and where training draws beyond them."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import adr
from adr.cli.terminal.performance import overview_lines
from adr.cli.terminal.status import plain_lines

from support.made_up import edges_of, train, true_rate, unit_parameters

LIMITS = np.array([[0.0], [1.0]])


@pytest.fixture
def controller_of(make_config):
    def make(count, section=None, **adaptation):
        parameters = unit_parameters(count, **section or {})
        return adr.Controller(make_config(parameters=parameters, adaptation=adaptation))

    return make


def strong_enough(values):
    """The first parameter is a load, and the second a motor's strength."""
    return expit((values[:, 1] + 0.1 - values[:, 0]) / 0.03) * expit((0.75 - values[:, 2]) / 0.02)


ADDITIVE = {
    "distances": lambda values: expit(6 * (2.5 - np.abs(values - 0.5).sum(axis=1) / 1.5)),
    "squares": lambda values: ((values - 0.5) ** 2).sum(axis=1) < 0.8,
    "one way": lambda values: expit(4 * (-(values - 0.2).sum(axis=1) + 3)),
    "factors": lambda values: np.exp(-0.9 * np.abs(values - 0.5).sum(axis=1)),
}


@pytest.mark.parametrize("effects", ADDITIVE)
def test_with_twenty_effects_that_add_up_the_ranges_succeed_as_often_as_shown(
    controller_of, effects
):
    chance = ADDITIVE[effects]
    controller = controller_of(20, {"nominal": 0.2} if effects == "one way" else None)
    edges = train(controller, chance, 40, size=256)[-1]
    status, truth = controller.status(), true_rate(chance, edges)
    assert 0.5 <= truth < 0.7
    assert status.success_rate == pytest.approx(truth, abs=0.1)
    assert status.success_rate >= 0.5
    assert status.limits_success_rate == pytest.approx(
        true_rate(chance, LIMITS.repeat(20, axis=1)), abs=0.1
    )
    assert not any(parameter.no_effect for parameter in status.parameters.values())
    assert "success of all ranges together" in "".join(overview_lines(status))


def test_ranges_that_fail_are_taken_back_before_the_model_of_a_large_config_is_fitted_again(
    controller_of,
):
    def chance(values):
        return expit(24 * (1 - ((values - 0.5) ** 2).mean(axis=1) / 0.04))

    controller, rng = controller_of(300), np.random.default_rng(0)
    history = train(controller, chance, 24, size=512)
    rates = np.array([chance(rng.uniform(*edges, (300, 300))).mean() for edges in history])
    assert "draws from the ranges succeeded" in "".join(v.cause for v in controller.history())
    assert np.mean(rates > 0.4) > 0.7
    assert np.ptp(history[-1], axis=0).mean() > 0.45


def test_small_effects_are_not_called_none_even_where_the_ranges_fill_their_limits(controller_of):
    controller = controller_of(20)
    edges = train(controller, lambda values: 1 - 0.04 * values.sum(axis=1), 100, size=256)
    status = controller.status()
    assert (np.ptp(edges[-1], axis=0) == 1).sum() >= 10
    assert not any(parameter.no_effect for parameter in status.parameters.values())


def test_a_parameter_that_matters_only_beyond_the_ranges_has_an_effect(controller_of):
    def chance(values):
        too_much = values[:, 0] > 0.6
        return np.where(too_much, 0.5 * (values[:, 0] > 0.8) * values[:, 1], 1)

    controller = controller_of(3)
    train(controller, chance, 40, size=256)
    rows = controller.status().parameters.values()
    assert [(row.high == 1, row.no_effect) for row in rows] == [
        (False, False),
        (True, False),
        (True, True),
    ]


def test_training_draws_follow_the_brink_of_failure_beyond_the_ranges(controller_of):
    controller = controller_of(3)
    low, high = train(controller, strong_enough, 60)[-1]
    values = controller.assign_arrays(4000).values
    outside = values[((values < low) | (values > high)).any(axis=1)]
    assert len(outside) > 1200

    def on_the_brink(values):
        return np.mean(np.abs(strong_enough(values) - 0.5) < 0.45)

    assert on_the_brink(outside) > 2 * on_the_brink(np.random.default_rng(0).random((4000, 3)))
    heavy = outside[outside[:, 0] > 0.8]
    assert np.median(heavy[:, 1]) > 0.7


def test_pins_a_measurement_s_margin_and_a_freeze_bind_every_draw(controller_of):
    controller = controller_of(4)
    train(controller, strong_enough, 30)
    assert controller.status().limits_success_rate is not None
    controller.pin("p0", 0.45, 0.55)
    controller.submit_value("p3", 0.5, 0.01)
    values = controller.assign_arrays(4000).values
    assert 0.45 <= values[:, 0].min() < values[:, 0].max() <= 0.55
    assert np.abs(values[:, 3] - 0.5).max() <= 0.1196 + 1e-6
    assert values[:, 2].max() > edges_of(controller)[1, 2]
    assert controller.status().limits_success_rate is None
    controller.freeze()
    values, (low, high) = controller.assign_arrays(4000).values, edges_of(controller)
    assert ((values >= low) & (values <= high)).all()


@pytest.mark.parametrize("best", [0.75, 0.62])
def test_a_policy_that_is_never_reliable_still_widens_to_where_it_gets_worse(controller_of, best):
    controller = controller_of(3)
    edges = train(controller, lambda values: best * (values[:, 0] < 0.8), 40, size=256)[-1]
    assert edges == pytest.approx(np.array([[0, 0, 0], [0.8, 1, 1]]), abs=0.06)


def test_a_policy_that_fails_too_often_everywhere_says_so(controller_of):
    controller = controller_of(2)
    train(controller, lambda values: 0.25, 30)
    assert "even at the center" in controller.ranges().cause
    assert "".join(overview_lines(controller.status())).count("fails even at the center") == 4


def test_the_interval_is_wilson_s_and_is_shown(controller_of):
    controller = controller_of(2)
    controller.report_arrays(controller.assign_arrays(16).ids, np.arange(16) < 12)
    status = controller.status()
    wilson = stats.binomtest(12, 16).proportion_ci(method="wilson")
    assert (status.success_rate, status.success_low, status.success_high) == pytest.approx(
        (0.75, *wilson), abs=1e-6
    )
    assert plain_lines(status)[0].endswith("success 75% (51% to 90%) in the ranges")


@pytest.mark.parametrize(
    "adaptation",
    [{}, {"strategy": "classic", "buffer": 10}, {"strategy": "entropy", "buffer": 50}],
    ids=["adaptive", "classic", "entropy"],
)
def test_episodes_with_exploration_noise_neither_show_as_success_nor_widen(
    controller_of, adaptation
):
    """With noise the policy succeeds everywhere, and without it only near the center."""

    def without_noise(values):
        return np.abs(values[:, 0] - 0.5) < 0.1

    controller = controller_of(1, **adaptation)
    for _ in range(60):
        batch = controller.assign_arrays(256)
        success = ~batch.evaluation | without_noise(batch.values)
        controller.report_arrays(batch.ids, success, explored=~batch.evaluation)
    edges = edges_of(controller)
    assert np.ptp(edges) < (0.9 if adaptation else 0.45)
    truth = true_rate(without_noise, edges)
    assert controller.status().success_rate == pytest.approx(truth, abs=0.1)
    assert 0.1 < batch.evaluation.mean() < 0.4


def test_a_policy_that_needs_its_noise_shows_as_failing(controller_of):
    controller, rng = controller_of(4), np.random.default_rng(0)
    for _ in range(40):
        batch = controller.assign_arrays(64)
        success = rng.random(64) < np.where(batch.evaluation, 0.08, 0.99)
        controller.report_arrays(batch.ids, success, explored=~batch.evaluation)
    status = controller.status()
    assert max(status.success_rate, status.center_success_rate) < 0.2
    assert np.ptp(edges_of(controller), axis=0).max() < 0.05
