"""Each strategy on made-up policies whose edges are known."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit

import adr
from adr.ranges.episodes import UNIFORM, roles_of
from adr.ranges.strategies import entropy

from support.made_up import train, unit_parameters

USER_STRATEGY = """
import adr

class Ratchet:
    def __init__(self, box, settings):
        self.step, self.wins = settings.step, 0

    def draw(self, box, count, rng):
        return 9 * box.uniform(count, rng) - 4

    def learn(self, box, points, success):
        self.wins += int(success.sum())
        return [adr.Verdict(1, 0, box.edges[1, 0] + self.step, f"{self.wins} wins")]

    def state(self):
        return self.wins

    def restore(self, state):
        self.wins = state
"""


@pytest.fixture
def controller_of(make_config):
    def make(count, **adaptation):
        parameters = unit_parameters(count)
        return adr.Controller(make_config(parameters=parameters, adaptation=adaptation))

    return make


def soft_edges(distances):
    def chance(values):
        relative_distance = np.maximum((0.5 - values) / distances[0], (values - 0.5) / distances[1])
        return 0.97 * expit(10 * (1 - relative_distance)).prod(axis=1)

    return chance


def edges_found(history, distances):
    """Tell, for each batch, whether nine in ten edges are within a quarter of the truth."""
    truth = np.minimum(distances, 0.5)
    return np.mean(np.abs(np.abs(history - 0.5) - truth) <= 0.25 * truth, axis=(1, 2)) >= 0.9


@pytest.mark.parametrize("count", [4, 12])
def test_adaptive_finds_the_edges_in_a_fifth_of_classic_s_episodes_and_stays(controller_of, count):
    distances = np.random.default_rng(count).uniform(0.03, 0.45, (2, count))
    distances[:, : count // 4] = np.inf
    thresholds = {"widen_above": 0.7, "narrow_below": 0.4}
    adaptive, classic = (
        edges_found(
            train(controller_of(count, **thresholds, **settings), soft_edges(distances), 300),
            distances,
        )
        for settings in ({}, {"strategy": "classic", "buffer": 10})
    )
    assert classic.any()
    assert 5 * (adaptive.argmax() + 1) <= classic.argmax() + 1
    assert adaptive[adaptive.argmax() :].mean() > 0.95


def test_adaptive_does_not_blame_a_side_for_another_s_failures(make_config):
    """A pinned parameter fails half of all episodes, whatever the other does."""
    parameters = {"guilty": {"limits": [0, 1], "nominal": 0.2}, "innocent": {"limits": [0, 1]}}
    final = {}
    for adaptation in ({"strategy": "adaptive"}, {"strategy": "classic", "buffer": 20}):
        controller = adr.Controller(make_config(parameters=parameters, adaptation=adaptation))
        controller.pin("guilty", 0, 1)
        history = train(controller, lambda values: values[:, 0] < 0.45, 60)
        final[adaptation["strategy"]] = np.ptp(history[-1, :, 1])
    assert final["adaptive"] == 1
    assert final["classic"] < 0.2


@pytest.mark.parametrize(("before", "after"), [(0.1, 0.3), (0.3, 0.1), (np.inf, 0.1)])
def test_adaptive_keeps_testing_after_it_has_settled(controller_of, before, after):
    controller = controller_of(4)
    for distance, batches in ((before, 100), (after, 30)):
        distances = np.full((2, 4), distance)
        assert edges_found(train(controller, soft_edges(distances), batches), distances)[-1]


def test_adaptive_tests_the_edges_that_it_knows_least(controller_of):
    controller, distances = controller_of(6), np.full((2, 6), np.inf)
    distances[1, 0] = 0.2

    def tests_by_parameter():
        batch = controller.assign_arrays(2000)
        controller.abandon(batch.ids.tolist())
        off_center = batch.values != 0.5
        return off_center[~off_center.all(axis=1)].sum(axis=0)

    assert tests_by_parameter().min() > 40
    train(controller, soft_edges(distances), 40)
    assert tests_by_parameter().sum() == 0


def test_fixed_never_moves_and_draws_uniformly(controller_of):
    controller = controller_of(2, strategy="fixed")
    train(controller, lambda _: 1, 20)
    train(controller, lambda _: 0, 20)
    assert controller.ranges().version == 1
    values = controller.assign_arrays(3000).values[:, 0]
    assert stats.kstest(values[values != 0.5], stats.uniform(0.48, 0.04).cdf).pvalue > 0.01


@pytest.mark.parametrize(("wins", "step"), [(8, 0.01), (7, 0), (6, 0), (5, -0.01)])
def test_classic_moves_by_its_step_when_a_buffer_is_full(controller_of, wins, step):
    controller = controller_of(2, strategy="classic", buffer=10, step=0.01)
    batch = controller.assign_arrays(4000)
    at_edge = np.isin(batch.values, [0.48, 0.52])
    assert at_edge.sum(axis=1).max() == 1
    assert at_edge.any(axis=1).mean() == pytest.approx(0.45, abs=0.03)
    probes, success = batch.ids[batch.values[:, 1] == 0.52][:10], np.arange(10) < wins
    controller.abandon(np.setdiff1d(batch.ids, probes).tolist())
    controller.report_arrays(probes[:9], success[:9])
    assert controller.ranges().version == 1
    controller.report_arrays(probes[9:], success[9:])
    assert controller.ranges()["p1"].high == pytest.approx(0.52 + step)
    assert controller.ranges()["p0"] == adr.Range(0.48, 0.52, 0.5)


def test_the_kl_divergence_of_beta_distributions():
    p, q = stats.beta(3, 7), stats.beta(2, 2.5)
    expected, _ = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), 0, 1)
    assert entropy._kl_divergence(np.array([[3], [7]]), np.array([[2], [2.5]])) == pytest.approx(
        expected
    )


def test_entropy_widens_within_its_kl_step_until_success_falls_to_the_threshold(controller_of):
    def chance(values):
        return np.abs(values[:, 0] - 0.5) < 0.1

    controller = controller_of(2, strategy="entropy", kl_step=0.3, narrow_below=0.6)
    widths = np.ptp(train(controller, chance, 200), axis=1)
    # Between Gaussians whose deviations differ by a factor r, KL = (r² − 1) / 2 − ln r.
    ratios = widths[1:20] / widths[:19]
    assert ((ratios**2 - 1) / 2 - np.log(ratios)).sum(axis=1).max() == pytest.approx(0.3, abs=0.03)
    values = controller.assign_arrays(4000).values
    assert chance(values[values[:, 0] != 0.5]).mean() == pytest.approx(0.6, abs=0.08)
    assert widths[-1, 0] < 0.7 < 0.9 < widths[-1, 1]


def test_entropy_retreats_when_the_policy_gets_worse(controller_of):
    controller = controller_of(1, strategy="entropy")
    assert np.ptp(train(controller, lambda _: 1, 80)[-1]) == 1
    assert np.ptp(train(controller, lambda values: np.abs(values[:, 0] - 0.5) < 0.05, 80)[-1]) < 0.6


def test_a_user_s_own_strategy_is_kept_within_the_bounds_and_resumed(make_config, tmp_path):
    (tmp_path / "own_strategy.py").write_text(USER_STRATEGY)
    adaptation = {"strategy": "own_strategy:Ratchet", "step": 0.4}
    config = make_config(parameters={"p": {"limits": [0, 1]}}, adaptation=adaptation)
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        assert np.abs(controller.assign_arrays(99).values - 0.5).max() == pytest.approx(0.02)
        train(controller, lambda _: 1, 1)
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        train(controller, lambda _: 1, 1)
        assert controller.ranges().cause == "widened p high from 0.92 to 1: 128 wins"
    assert (tmp_path / "run/own_strategy.py").read_text() == USER_STRATEGY


def test_something_that_is_no_strategy(controller_of):
    with pytest.raises(
        adr.InputError, match=r"is not a usable strategy\. It lacks: draw, learn, state, restore"
    ):
        controller_of(1, strategy="builtins:slice")


def test_a_range_that_has_closed_up_to_rounding_makes_no_draw_a_probe():
    edges = np.array([[0.2, 0.3, 0.1], [0.8, np.nextafter(0.3, 1), 0.9]])
    points = np.array([[0.5, edges[1, 1], 0.5], [0.5, edges[1, 1], 0.9], [0.8, 0.3, 0.9]])
    assert roles_of(edges, points).tolist() == [UNIFORM, 5, 5]
