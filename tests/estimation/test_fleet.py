"""Many measurements of many robots. Direct values stand in for fits: both end as evidence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import adr
from adr.core.estimate import Evidence
from adr.estimation.fleet import estimate_from
from adr.ranges.bounds import RangeBounds
from adr.ranges.curriculum import Curriculum
from adr.ranges.episodes import OTHER

from support.processes import command, json_of

MASS, FRICTION = "link.arm.mass", "joint.hinge.friction"
CONFIG = adr.load_config("pendulum")


def test_after_ten_robots_the_ranges_cover_nineteen_of_twenty_new_ones():
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        masses = rng.normal(0.7, 0.04, 30)
        with adr.Controller(CONFIG) as controller:
            for robot, mass in enumerate(masses[:10]):
                controller.submit_value(MASS, rng.normal(mass, 0.01), 0.01, robot=str(robot))
            low, high, _ = vars(controller.ranges()[MASS]).values()
        covered.append(np.sum((low <= masses[10:]) & (masses[10:] <= high)))
        assert high - low < 0.55
    assert np.mean(np.array(covered) >= 19) >= 0.9


def test_a_steady_robot_raises_no_alarm_and_a_single_outlier_is_no_change():
    readings = np.random.default_rng(0).normal(0.7, 0.01, 100)
    readings[[30, 60]] = 0.9
    with adr.Controller(CONFIG) as controller:
        for reading in readings:
            controller.submit_value(MASS, reading, 0.01)
        status = controller.status()
    assert (status.robots["default"].changes, status.held_measurements) == ([], 2)
    assert status.parameters[MASS].estimate.value == pytest.approx(0.7, abs=0.003)


def test_slow_wear_is_followed():
    rng = np.random.default_rng(0)
    with adr.Controller(CONFIG) as controller:
        for friction in np.linspace(0.05, 0.2, 100):
            controller.submit_value(FRICTION, rng.normal(friction, 0.003), 0.003)
        robot = controller.status().robots["default"]
    assert robot.changes
    assert robot.estimates[FRICTION].value == pytest.approx(0.2, abs=0.015)


READINGS = st.lists(
    st.tuples(st.sampled_from([0.5, 0.51, 0.7, 0.9]), st.sampled_from("ab")), min_size=1, max_size=8
)


@given(READINGS, st.randoms(use_true_random=False))
def test_neither_a_retracted_measurement_nor_the_order_of_arrival_leaves_a_trace(readings, random):
    def outcome(order, retract=None):
        with adr.Controller(CONFIG) as controller:
            for time in order:
                value, robot = readings[time]
                controller.submit_value(
                    MASS, value, 0.01, robot=robot, id=str(time), time=1e9 + time
                )
            if retract is not None:
                controller.retract(str(retract))
            states = {
                entry.id: entry.state
                for entry in controller.measurements()
                if entry.state != "retracted"
            }
            estimate = controller.status().parameters[MASS].estimate
            return states, estimate and vars(estimate)

    times = range(len(readings))
    gone = random.choice(times)
    states, estimate = outcome(random.sample(times, len(times)), retract=gone)
    expected = outcome([time for time in times if time != gone])
    assert (states, estimate) == (expected[0], expected[1] and pytest.approx(expected[1]))


def test_a_value_of_one_part_counts_for_the_draw_that_it_shares(make_config):
    shared = {"joint.*.friction": {"limits": [0, 1], "shared": True, "nominal": 0.1}}
    with adr.Controller(make_config(task="cartpole", parameters=shared)) as controller:
        controller.submit_value("joint.slider.friction", 0.4, 0.01)
        assert controller.ranges()["joint.*.friction"].center == pytest.approx(0.4)


def test_a_combination_moves_the_centers_tightens_nothing_and_holds_in_the_draws(make_config):
    wide = {"limits": [0, 2], "range": [0.4, 1.6], "nominal": 1}
    config = make_config(parameters={"a": wide, "b": wide}, adaptation={"strategy": "fixed"})
    estimate = estimate_from(
        config.space, Evidence(["a", "b"], [1.2, 1.2], [[1e4, 1e4], [1e4, 1e4]])
    )
    bounds = RangeBounds(config.space, 0.1, estimate_from(config.space))
    bounds.set_estimate(estimate, at_once=True)
    assert vars(bounds.ranges()["a"]) == pytest.approx({"low": 0.4, "high": 1.6, "center": 1.2})
    draws = Curriculum(bounds, config.adaptation).draw(1, 4000, np.random.default_rng(0))
    from_estimate = bounds.values_at(draws.points)[draws.roles == OTHER]
    from_estimate = from_estimate[((from_estimate > 0.4) & (from_estimate < 1.6)).all(axis=1)]
    assert np.mean(np.abs(from_estimate.sum(axis=1) - 2.4) < 0.03) > 0.95
    assert from_estimate[:, 0].std() > 0.15


@pytest.mark.slow
def test_the_commands_list_overrule_and_explain(start, write_config, tmp_path):
    config = write_config(parameters={"wind": {"limits": [0, 10]}})
    server = ("--server", start("serve", config, "--dir", "run", "--listen", "127.0.0.1:0").address)

    def submit(value, id):
        return command("submit", *server, "--wait", "--value", value, "--stderr", 0.1, "--id", id)

    assert submit("wind=3", "calm").returncode == 0
    held = submit("wind=8", "gust")
    assert (held.returncode, "wind is 8 and was 3" in held.stdout) == (3, True)
    assert "contradicts" in command("measurements", *server).stdout
    assert "gust is applied" in command("accept", "gust", *server).stdout
    assert "wind is 8 and was 3" in command("status", *server, "--robot", "default").stdout
    assert "calm is retracted" in command("retract", "calm", *server).stdout
    assert "2 of 9 real" in command("submit", *server, "--successes", 2, "--episodes", 9).stdout
    listed = json_of("measurements", "--dir", tmp_path / "run")["measurements"]
    assert [entry["state"] for entry in listed] == ["retracted", "applied", "applied"]
