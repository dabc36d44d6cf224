"""Widening, narrowing and recentering, seen through a controller and made-up policies."""

import numpy as np
import pytest

import adr
from adr.core.estimate import Evidence
from adr.estimation.fleet import estimate_from
from adr.ranges.bounds import RangeBounds
from adr.ranges.curriculum import Curriculum


@pytest.fixture
def config(make_config):
    return make_config(parameters={"a": {"limits": [0, 1]}, "b": {"limits": [0, 1]}})


@pytest.fixture
def controller(config):
    with adr.Controller(config) as controller:
        yield controller


def train(controller, succeeds, batches):
    """Return the ranges after each batch."""
    history = []
    for _ in range(batches):
        assignments = controller.assign(64)
        controller.report(
            adr.EpisodeResult(episode.id, succeeds(episode.values)) for episode in assignments
        )
        history.append(controller.ranges())
    return history


def test_success_widens_to_the_limits_and_failure_narrows_to_the_center(controller):
    widest = train(controller, lambda _: True, 40)[-1]
    assert widest["a"] == widest["b"] == adr.Range(0, 1, 0.5)
    assert "widened" in widest.cause
    narrowest = train(controller, lambda _: False, 40)[-1]
    assert narrowest["a"] == narrowest["b"] == adr.Range(0.5, 0.5, 0.5)
    assert "narrowed" in narrowest.cause
    assert train(controller, lambda _: True, 40)[-1]["a"] == adr.Range(0, 1, 0.5)


def test_each_side_finds_its_own_edge(controller):
    history = train(controller, lambda values: 0.4 < values["a"] < 0.8 and values["b"] < 0.6, 200)
    edges = [[a.low, a.high, b.low, b.high] for a, b in map(adr.Ranges.values, history)]
    assert np.array(edges[100:]) == pytest.approx(np.tile([0.4, 0.8, 0, 0.6], (100, 1)), abs=0.03)


def test_an_edge_widens_no_further_than_episodes_have_succeeded(controller):
    batch = controller.assign_arrays(2000)
    near = batch.values[:, 0] < 0.6
    controller.abandon(batch.ids[~near].tolist())
    controller.report_arrays(batch.ids[near], np.ones(near.sum(), bool))
    assert controller.ranges()["a"].high == pytest.approx(0.6, abs=0.01)


def test_versions_count_up_and_never_change(controller):
    first = controller.ranges()
    history = train(controller, lambda _: True, 10) + train(controller, lambda _: False, 10)
    versions = sorted({ranges.version for ranges in [first, *history]})
    assert versions == list(range(1, len(versions) + 1))
    assert len(versions) > 2
    assert (first.cause, first["a"]) == ("started", adr.Range(0.48, 0.52, 0.5))


def test_a_log_scale_draws_uniformly_in_the_logarithm(make_config):
    parameters = {"k": {"limits": [1, 10_000], "scale": "log", "range": [1, 10_000]}}
    config = make_config(parameters=parameters, adaptation={"strategy": "fixed"})
    assignments = adr.Controller(config).assign(8000)
    values = [assignment.values["k"] for assignment in assignments]
    inside = [value for value in values if value not in (1, 100, 10_000)]
    assert np.histogram(np.log10(inside), 4)[0] / len(inside) == pytest.approx([0.25] * 4, abs=0.04)


def test_a_measured_parameter_ends_centered_and_tighter_than_an_unmeasured_one(controller):
    train(controller, lambda _: True, 40)
    controller.submit_value("a", 0.8, 0.01)
    assert "a = 0.8 ± 0.01" in controller.ranges().cause
    final = train(controller, lambda _: True, 60)[-1]
    half_width = 0.0196 + 0.1
    assert vars(final["a"]) == pytest.approx(
        {"low": 0.8 - half_width, "high": 0.8 + half_width, "center": 0.8}, abs=1e-5
    )
    assert final["b"] == adr.Range(0, 1, 0.5)


def test_a_value_measured_at_zero_still_gets_a_margin(controller):
    controller.submit_value("a", 0.0, 1e-6)
    assert train(controller, lambda _: True, 40)[-1]["a"].high == pytest.approx(0.1, abs=1e-4)


def test_the_center_moves_at_a_pace_that_success_sets(config):
    def centers(rate):
        controller, rng = adr.Controller(config), np.random.default_rng(0)
        train(controller, lambda _: True, 1)
        controller.submit_value("a", 0.9, 0.01)
        assert controller.ranges()["a"].center == 0.5
        history = train(controller, lambda _: rng.random() < rate, 100)
        return [0.5, *(ranges["a"].center for ranges in history)]

    quick, slow = centers(1), centers(0.3)
    assert np.diff(quick).max() <= 0.05 + 1e-9
    assert quick[-1] == slow[-1] == 0.9
    assert slow.index(0.9) > 2 * quick.index(0.9)


def test_before_any_episode_the_center_jumps(controller):
    controller.submit_value("a", 0.9, 0.01)
    assert vars(controller.ranges()["a"]) == pytest.approx(
        {"low": 0.8804, "high": 0.9196, "center": 0.9}, abs=1e-5
    )


def test_competence_does_not_slide_along_and_what_was_measured_stays_covered(controller):
    def succeeds(values):
        return 0.3 < values["a"] < 0.7

    train(controller, succeeds, 60)
    controller.submit_value("a", 0.85, 0.01)
    history = train(controller, succeeds, 150)
    assert [ranges["a"].high for ranges in history] == pytest.approx([0.8696] * 150, abs=1e-5)
    waiting = history[-1]["a"]
    assert waiting.low < 0.7 <= waiting.center < 0.76


def test_an_undetermined_parameter_is_neither_moved_nor_tightened(controller):
    before = train(controller, lambda _: True, 40)[-1]
    controller.submit_value("a", 0.9, 0.5)
    assert train(controller, lambda _: True, 10)[-1].version == before.version


def test_the_ranges_cover_the_spread_of_a_fleet(controller):
    for robot, value in enumerate([0.4, 0.5, 0.6]):
        controller.submit_value("a", value, 0.001, robot=str(robot))
    final = train(controller, lambda _: False, 60)[-1]["a"]
    assert final.low < 0.5 - 0.196
    assert final.high > 0.5 + 0.196


def test_a_share_of_the_draws_keeps_the_estimate_s_correlation(config):
    covariance = 0.05**2 * np.array([[1, 0.999], [0.999, 1]])
    evidence = Evidence(["a", "b"], [0.5, 0.5], np.linalg.inv(covariance).tolist())
    estimate = estimate_from(config.space, evidence)
    curriculum = Curriculum(RangeBounds(config.space, 0.1, estimate), config.adaptation)
    values = curriculum.bounds.values_at(curriculum.draw(1, 4000, np.random.default_rng(0)).points)
    ends = [*curriculum.bounds.edges.ravel(), *curriculum.bounds.center]
    a, b = values[~np.isin(values, ends).any(axis=1)].T
    along, across = (np.mean(np.abs(gap) < 0.005) for gap in (a - b, a + b - 1))
    assert along > max(0.15, 4 * across)
