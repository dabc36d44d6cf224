"""Where `adaptive` trains once a robot is measured."""

import numpy as np
import pytest

import adr

from support.made_up import train, unit_parameters


@pytest.fixture
def tolerant(make_config):
    """Return a controller with one measured parameter, once a policy so tolerant has trained."""
    config = make_config(parameters=unit_parameters(2))
    with adr.Controller(config) as controller:

        def trained(tolerance):
            controller.submit_value(config.space.names[0], 0.7, stderr=0.002)
            train(controller, lambda values: np.abs(values[:, 0] - 0.7) < tolerance, batches=60)
            return controller

        yield trained


def test_most_draws_stay_on_a_robot_that_the_policy_fails_on_and_still_vary_the_rest(tolerant):
    measured, other = tolerant(0.001).assign_arrays(1000).values.T
    on_robot = np.abs(measured - 0.7) < 0.006
    assert on_robot.mean() > 0.65
    assert other[on_robot].std() > 0.1


@pytest.mark.parametrize("tolerance", [0.015, 0.05])
def test_the_margin_grows_until_a_fifth_of_the_robots_fail(tolerant, monkeypatch, tolerance):
    controller = tolerant(tolerance)
    for role, share in {"ROBOT": 1, "CENTER": 0, "ESTIMATE": 0}.items():
        monkeypatch.setattr(f"adr.ranges.curriculum._{role}_SHARE", share)
    errors = controller.assign_arrays(1000).values[:, 0] - 0.7
    assert (np.abs(errors) > tolerance).mean() == pytest.approx(0.2, abs=0.08)
