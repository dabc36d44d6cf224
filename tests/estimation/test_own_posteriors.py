"""A fleet whose logs determine only a ratio: what is claimed of it, and what is trained on."""

import numpy as np
import pytest

from adr.core.estimate import Evidence
from adr.core.parameters import Parameter, Space
from adr.estimation.fleet import fleet_estimate
from adr.estimation.likelihood import Likelihood

SPACE = Space([Parameter("mass", (0.1, 3.0), 0.6), Parameter("gain", (0.3, 3.0), 1.0)])
FITS = [(0.5, 0.5), (1.1, 1.0), (1.8, 2.0), (1.4, 1.4)]  # Each has slid elsewhere along its ratio.


@pytest.fixture(scope="module")
def estimate():
    robots = []
    for mass, gain in FITS:
        across = np.array([1 / mass, -1 / gain]) / 0.01
        evidence = Evidence(["mass", "gain"], [mass, gain], np.outer(across, across).tolist(), True)
        robots.append(Likelihood.from_evidence(SPACE, evidence))
    return fleet_estimate(SPACE, robots, np.ones(2, bool))


def test_the_crossing_of_its_robots_ratios_determines_neither_part(estimate):
    assert not estimate.identified.any()
    assert estimate.mean == pytest.approx(np.mean(FITS, axis=0), abs=0.01)


def test_draws_keep_the_ratios_of_its_robots(estimate):
    mass, gain = estimate.draw_robots(SPACE, 400, np.random.default_rng(0)).T
    assert np.percentile(mass / gain, [5, 95]) == pytest.approx([0.9, 1.1], abs=0.03)
    assert np.ptp(gain) > 2
