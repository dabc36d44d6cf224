import numpy as np
import pytest

from adr.calibrate.estimate import combine, evidence_of
from adr.measurements import Evidence, Value
from adr.parameters import Parameter, Space

SPACE = Space([Parameter("mass", (0, 2), 0.5), Parameter("gain", (0, 2), 1.0)])


def estimates(**by_robot):
    return combine(SPACE, by_robot).estimates(SPACE)


def reading(value, stderr, name="mass"):
    return evidence_of(Value(name, value, stderr))


def test_nothing_is_estimated_without_measurements():
    assert estimates() == {"mass": None, "gain": None}


def test_one_value_is_the_estimate():
    result = estimates(a=[reading(0.8, 0.05)])
    mass = result["mass"]
    assert (mass.value, mass.low, mass.high) == pytest.approx((0.8, 0.702, 0.898), abs=1e-5)
    assert (mass.spread, mass.identified, result["gain"]) == (0, True, None)


def test_readings_of_one_robot_are_weighted_by_their_precision():
    mass = estimates(a=[reading(0.8, 0.03), reading(0.9, 0.04)])["mass"]
    assert mass.value == pytest.approx((0.8 / 9 + 0.9 / 16) / (1 / 9 + 1 / 16))
    assert mass.high - mass.value == pytest.approx(1.96 * 0.024, rel=1e-3)


def test_a_vague_value_is_not_identified():
    assert not estimates(a=[reading(0.8, 0.4)])["mass"].identified


def test_width_is_judged_in_the_parameter_s_scale():
    space = Space([Parameter("mass", (0.001, 100), 0.01, "log")])
    assert not combine(space, {"a": [reading(5, 10)]}).identified[0]
    assert combine(space, {"a": [reading(5, 1)]}).identified[0]


def test_the_spread_is_the_deviation_between_robots():
    masses = [0.6, 0.75, 0.8, 1.1]
    mass = estimates(**{str(each): [reading(each, 1e-4)] for each in masses})["mass"]
    assert mass.value == pytest.approx(np.mean(masses), abs=1e-4)
    assert mass.spread == pytest.approx(np.std(masses, ddof=1), rel=1e-3)
    assert mass.high - mass.value == pytest.approx(1.96 * mass.spread / 2, rel=1e-3)


def test_robots_that_agree_within_their_errors_have_no_spread():
    assert estimates(a=[reading(0.8, 0.05)], b=[reading(0.82, 0.05)])["mass"].spread == 0


def test_a_bench_value_resolves_a_combination():
    """The log knows mass − gain alone."""
    log = Evidence(["mass", "gain"], [0.8, 1.0], [[1e4, -1e4], [-1e4, 1e4]])
    assert not estimates(a=[log])["mass"].identified
    mass = estimates(a=[log, reading(1.3, 0.01, "gain")])["mass"]
    assert mass.identified
    assert mass.value == pytest.approx(1.1, abs=1e-3)


def test_evidence_about_a_dropped_parameter_is_ignored():
    assert estimates(a=[reading(3, 0.1, "gone")]) == {"mass": None, "gain": None}
