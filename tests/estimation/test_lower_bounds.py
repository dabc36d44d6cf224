"""Evidence that a value is at least so much: in the estimate, the gate and the ranges."""

import numpy as np
import pytest

from adr.core.estimate import Evidence
from adr.core.parameters import Parameter, Space
from adr.estimation.fleet import estimate_from, fleet_estimate
from adr.estimation.gate import Gate
from adr.estimation.likelihood import Likelihood
from adr.ranges.bounds import RangeBounds

SPACE = Space([Parameter("friction", (0.0, 2.0), 0.5)])


def at_least(bound):
    return Evidence(["friction"], [max(bound, 0.5)], [[0.0]], True, at_least={"friction": bound})


def measured(value):
    return Evidence(["friction"], [value], [[0.02**-2]], True)


def test_the_highest_bound_counts_until_a_log_determines_the_value():
    [estimate] = estimate_from(SPACE, at_least(0.4), at_least(0.8)).estimates(SPACE).values()
    assert (estimate.is_lower_bound, estimate.identified) == (True, False)
    assert (estimate.low, estimate.high) == (0.8, 2)
    [estimate] = estimate_from(SPACE, at_least(0.8), measured(1.1)).estimates(SPACE).values()
    assert (estimate.is_lower_bound, estimate.identified) == (False, True)
    assert estimate.value == pytest.approx(1.1, abs=0.01)


def test_a_range_covers_all_above_the_bound_and_a_margin_below():
    bounds = RangeBounds(SPACE, 0.1, estimate_from(SPACE))
    bounds.set_estimate(estimate := estimate_from(SPACE, at_least(0.8)), at_once=True)
    for edges, expected in (([0.5, 0.5], [0.8, 2]), ([0, 1], [0.6, 2])):
        bounds.move_edges(np.array(edges, float)[:, None])
        assert bounds.edges[:, 0] == pytest.approx(expected)
    assert estimate.constrained_values(SPACE) == {"friction": pytest.approx(0.8)}
    robots = estimate.draw_robots(SPACE, 500, np.random.default_rng(0))
    assert np.percentile(robots, [0, 50, 100]) == pytest.approx([0.8, 1.4, 2], abs=0.08)


def test_a_fleet_covers_the_robot_that_slips_and_the_one_that_does_not():
    robots = [Likelihood.from_evidence(SPACE, each) for each in (measured(0.3), at_least(0.9))]
    low, high = fleet_estimate(SPACE, robots, np.ones(1, bool)).interval(SPACE)[:, 0]
    assert 0.2 < low < 0.3
    assert high == 2


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (at_least(0.8), measured(0.3), "friction is 0.3 and was at least 0.8"),
        (measured(0.3), at_least(0.8), "friction is at least 0.8 and was 0.3"),
    ],
)
def test_a_value_below_a_bound_is_held_until_a_second_log_confirms_it(old, new, change):
    gate, _ = Gate(SPACE).update("old", old, accepted=False)
    gate, decision = gate.update("first", new, accepted=False)
    assert change in decision.held
    gate, decision = gate.update("second", new, accepted=False)
    assert decision.change == change
    assert gate.likelihood.bounded[0] == bool(new.at_least)


def test_a_value_above_a_bound_is_no_contradiction():
    gate, _ = Gate(SPACE).update("old", at_least(0.8), accepted=False)
    assert not gate.update("new", measured(1.5), accepted=False)[1].held
