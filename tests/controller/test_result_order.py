"""The ranges depend neither on the order in which results come, nor on how many come at once."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import expit

import adr

from support.made_up import edges_of, train, train_in_environments, true_rate, unit_parameters

DURATIONS = {
    "together": lambda success, rng: 1,
    "successes first": lambda success, rng: np.where(success, 1, 10),
    "failures first": lambda success, rng: np.where(success, 10, 1),
    "a long tail": lambda success, rng: 1 + (rng.pareto(1.5, len(success)) * 3).astype(int),
    "slow failures in a long tail": lambda success, rng: (
        1 + (rng.pareto(1.5, len(success)) * np.where(success, 1, 8)).astype(int)
    ),
}


def chance(values):
    return 0.97 * expit((0.2 - np.abs(values - 0.5)) / 0.02).prod(axis=1)


@pytest.fixture
def make_controller(make_config):
    def make(parameters=5, **adaptation):
        config = make_config(parameters=unit_parameters(parameters), adaptation=adaptation)
        return adr.Controller(config)

    return make


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.slow
def test_widths_and_rates_agree_across_orders_and_batch_sizes(make_controller):
    runs = [(size, "together", 0) for size in (1, 64, 4096)]
    runs += [(2048, order, 0) for order in list(DURATIONS)[1:]]
    runs += [(4096, "successes first", 0), (16, "successes first", 0.1), (2048, "together", 0.1)]
    widths = []
    for environments, order, lost in runs:
        rounds = 16 if "tail" in order else 6
        controller, episodes = make_controller(), 3000 + rounds * environments
        train_in_environments(controller, chance, environments, episodes, DURATIONS[order], lost)
        edges = edges_of(controller)
        widths.append(np.ptp(edges, axis=0).mean())
        truth = true_rate(chance, edges)
        assert controller.status().success_rate == pytest.approx(truth, abs=0.1), order
    assert max(widths) < 1.1 * min(widths), dict(zip(runs, widths, strict=True))
    assert np.mean(widths) == pytest.approx(0.375, abs=0.02)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    "adaptation",
    [{}, {"strategy": "classic", "buffer": 20, "step": 0.01}],
    ids=["adaptive", "classic"],
)
def test_a_batch_that_reports_as_its_episodes_end(make_controller, adaptation, first):
    whole, in_parts = make_controller(**adaptation), make_controller(**adaptation)
    batches = 25 if adaptation else 4
    train(whole, chance, batches, size=4096)
    rng = np.random.default_rng(0)
    for _ in range(batches):
        batch = in_parts.assign_arrays(4096)
        success = rng.random(4096) < chance(batch.values)
        order = np.argsort((success != first) + rng.random(4096))
        for part in np.split(order, 32):
            in_parts.report_arrays(batch.ids[part], success[part])
    widths = [np.ptp(edges_of(controller), axis=0).mean() for controller in (whole, in_parts)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_results_wait_for_earlier_ones_until_those_are_abandoned(make_controller):
    controller = make_controller()
    ids = controller.assign_arrays(10).ids
    controller.report_arrays(ids[5:], [True] * 5)
    assert (controller.status().episodes, controller.status().success_rate) == (5, None)
    controller.abandon(ids[:5].tolist())
    assert controller.status().success_rate == 1


def test_a_trainer_that_dies_holds_up_no_other(make_controller):
    controller = make_controller()
    controller.assign(5000)
    assert np.ptp(train(controller, lambda _: 1, 10)[-1]) == 1


def test_a_lost_episode_does_not_keep_its_batch_in_memory(make_controller):
    controller = make_controller(200, strategy="fixed")

    def memory_after(batches):
        for _ in range(batches):
            batch = controller.assign_arrays(512)
            controller.report_arrays(batch.ids[1:], np.ones(511, bool))
        controller.status()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        growth = -memory_after(10) + memory_after(20)
    finally:
        tracemalloc.stop()
    assert growth < 512 * 200 * 8
