"""Pooling of evidence, within one robot and over a fleet."""

import numpy as np
import pytest

from adr.core.estimate import Evidence
from adr.core.measurements import Value
from adr.core.parameters import Parameter, Space
from adr.estimation.fleet import estimate_from, evidence_of, fleet_estimate
from adr.estimation.gate import Gate
from adr.estimation.likelihood import Likelihood, pool_one_robot

SPACE = Space([Parameter("mass", (0, 2), 0.5), Parameter("gain", (0, 2), 1.0)])


def estimates(**by_robot):
    robots = [
        pool_one_robot(SPACE, [Likelihood.from_evidence(SPACE, part) for part in evidence])
        for evidence in by_robot.values()
    ]
    named = [name for evidence in by_robot.values() for part in evidence for name in part.names]
    return fleet_estimate(SPACE, robots, np.isin(SPACE.names, named)).estimates(SPACE)


def product(mass, gain, stderr=0.004):
    """A fit that knows mass × gain alone, and ended at these values."""
    slope = np.array([gain, mass]) / stderr
    return Evidence(["mass", "gain"], [mass, gain], np.outer(slope, slope).tolist(), fitted=True)


def reading(value, stderr, name="mass"):
    return evidence_of(Value(name, value, stderr))


def test_nothing_is_estimated_without_measurements():
    assert estimates() == {"mass": None, "gain": None}


def test_one_value_is_the_estimate():
    result = estimates(a=[reading(0.8, 0.05)])
    mass = result["mass"]
    assert (mass.value, mass.low, mass.high) == pytest.approx((0.8, 0.702, 0.898), abs=1e-5)
    assert (mass.spread, mass.identified, result["gain"]) == (0, True, None)


def test_readings_pool_one_robot_are_weighted_by_their_precision():
    mass = estimates(a=[reading(0.8, 0.03), reading(0.9, 0.04)])["mass"]
    assert mass.value == pytest.approx((0.8 / 9 + 0.9 / 16) / (1 / 9 + 1 / 16))
    assert mass.high - mass.value == pytest.approx(1.96 * 0.024, rel=1e-3)


def test_a_vague_value_is_not_identified():
    assert not estimates(a=[reading(0.8, 0.4)])["mass"].identified


def test_width_is_judged_in_the_parameter_s_scale():
    space = Space([Parameter("mass", (0.001, 100), 0.01, "log")])
    assert not estimate_from(space, reading(5, 10)).identified[0]
    assert estimate_from(space, reading(5, 1)).identified[0]


def test_the_spread_is_the_deviation_between_robots():
    masses = [0.6, 0.75, 0.8, 1.1]
    mass = estimates(**{str(value): [reading(value, 1e-4)] for value in masses})["mass"]
    assert mass.value == pytest.approx(np.mean(masses), abs=1e-4)
    assert mass.spread == pytest.approx(np.std(masses, ddof=1), rel=1e-3)
    assert mass.high - mass.value == pytest.approx(1.96 * mass.spread / 2, rel=1e-3)


def test_robots_that_agree_within_their_errors_have_no_spread():
    assert estimates(a=[reading(0.8, 0.05)], b=[reading(0.82, 0.05)])["mass"].spread == 0


def test_a_direct_value_resolves_a_combination():
    """The log knows mass − gain alone."""
    log = Evidence(["mass", "gain"], [0.8, 1.0], [[1e4, -1e4], [-1e4, 1e4]])
    assert not estimates(a=[log])["mass"].identified
    mass = estimates(a=[log, reading(1.3, 0.01, "gain")])["mass"]
    assert mass.identified
    assert mass.value == pytest.approx(1.1, abs=1e-3)


def test_evidence_about_a_dropped_parameter_is_ignored():
    assert estimates(a=[reading(3, 0.1, "gone")]) == {"mass": None, "gain": None}


def test_a_combination_is_named_with_its_interval():
    [combination] = estimate_from(SPACE, product(0.8, 1.1)).combinations
    assert (combination.formula, combination.value) == ("mass × gain", pytest.approx(0.88))
    assert combination.high - combination.value == pytest.approx(1.96 * 0.004, rel=0.01)
    slope = np.array([1, -0.3]) / 0.01
    evidence = Evidence(["mass", "gain"], [0.8, 1.0], np.outer(slope, slope).tolist())
    [combination] = estimate_from(SPACE, evidence).combinations
    assert (combination.formula, combination.value) == ("mass − 0.3 × gain", pytest.approx(0.5))


def test_many_fits_of_one_combination_do_not_pass_for_knowing_its_parts():
    masses = np.random.default_rng(0).uniform(0.77, 0.83, 100)
    estimate = estimate_from(SPACE, *(product(mass, 0.88 / mass) for mass in masses))
    assert not estimate.identified.any()
    assert estimate.combinations[0].value == pytest.approx(0.88, abs=0.002)


def test_a_direct_value_far_along_a_curved_combination_stays_honest():
    gain = estimates(a=[product(0.8, 1.1, 0.001), reading(0.65, 0.001)])["gain"]
    assert gain.identified
    assert gain.low < 0.88 / 0.65 < gain.high


def test_more_logs_do_not_average_away_the_model_s_own_error():
    log = Evidence(["mass"], [0.8], [[1e4]], fitted=True)
    one, many = (estimate_from(SPACE, *[log] * count).stderr[0] for count in (1, 200))
    assert (one, many) == pytest.approx((0.01, 0.01 * 0.2**0.5), rel=0.02)


def test_a_prior_settles_a_combination_counts_once_and_identifies_nothing_itself():
    space = Space([Parameter("mass", (0, 2), 0.5), Parameter("gain", (0, 2), 1.0, prior=0.02)])
    estimate = estimate_from(space, *[product(0.88, 1.0)] * 50)
    assert estimate.identified.tolist() == [True, False]
    assert estimate.stderr == pytest.approx([0.88 * 0.02, 0.02], rel=0.02)


def test_an_estimate_at_a_limit_is_flagged():
    assert estimates(a=[reading(2, 0.01)])["mass"].at_limit
    assert not estimates(a=[reading(1.99, 0.01)])["mass"].at_limit


def biased(mass):
    """A fit that repeats to 0.001, and that an unmodeled effect may have shifted by 0.02."""
    return Evidence(["mass"], [mass], [[1e6]], fitted=True, bias={"hinge.drag": [0.02]})


def test_a_bias_does_not_shrink_with_more_logs_or_robots_and_yields_to_a_scale():
    logs = [biased(0.8)] * 10
    for by_robot in ({"a": logs[:1]}, {"a": logs}, dict.fromkeys("abcd", logs)):
        mass = estimates(**by_robot)["mass"]
        assert mass.high - mass.value == pytest.approx(1.96 * 0.02, rel=0.01)
    weighed = estimates(a=[*logs, reading(0.77, 0.002)])["mass"]
    assert weighed.value == pytest.approx(0.77, abs=0.001)


def test_a_shared_bias_hides_no_change_and_contradicts_no_scale():
    gate, _ = Gate(SPACE).update("first", biased(0.8), accepted=False)
    assert gate.update("heavier", biased(0.83), accepted=False)[1].held
    assert not gate.update("weighed", reading(0.83, 0.001), accepted=False)[1].held


def test_fits_that_know_only_ratios_do_not_pool_to_a_smaller_robot():
    names = [f"value {index}" for index in range(12)]
    space = Space([Parameter(name, (1, 2), 1.5) for name in names])

    def fit(seed):
        mean = np.random.default_rng(seed).normal(1.5, 0.03, len(names))
        across = np.eye(len(names)) - np.outer(mean, mean) / (mean @ mean)
        precision = across / 0.02**2 + 1e-3 * np.eye(len(names))
        return Evidence(names, mean.tolist(), precision.tolist(), fitted=True)

    assert estimate_from(space, fit(0), fit(1)).mean == pytest.approx(1.5, abs=0.1)


def test_where_a_limit_stops_a_fitted_value_its_combination_holds():
    total = Evidence(["mass", "gain"], [2.2, 0.8], np.full((2, 2), 1e6).tolist(), fitted=True)
    estimate = estimate_from(SPACE, total)
    assert estimate.mean == pytest.approx([2, 1], abs=1e-3)
    at_limit = estimate_from(SPACE, Evidence(["mass"], [2.0], [[1e6]], fitted=True))
    assert (at_limit.identified[0], at_limit.constrained[0]) == (False, True)


def test_a_loosely_known_value_moves_the_center_only_if_it_excludes_the_nominal_one():
    for value, moves in ((0.9, False), (1.6, True)):
        estimate = estimate_from(SPACE, reading(value, 0.35))
        assert (estimate.identified[0], estimate.constrained[0]) == (False, moves)
