"""Where `adaptive` trains once a robot is measured."""

import numpy as np
import pytest

import adr

from support.made_up import train, unit_parameters


def test_most_draws_take_the_measured_value_and_still_vary_the_rest(make_config):
    config = make_config(parameters=unit_parameters(2))
    measured, other = config.space.names
    with adr.Controller(config) as controller:
        controller.submit_value(measured, 0.7, stderr=0.002)
        train(controller, lambda values: np.ones(len(values)), batches=20)
        draws = [assignment.values for assignment in controller.assign(1000)]
    values, others = (np.array([each[name] for each in draws]) for name in (measured, other))
    on_robot = np.abs(values - 0.7) < 0.006
    assert 0.65 < on_robot.mean() < 0.9
    assert np.ptp(values) == pytest.approx(0.2, abs=0.02)
    assert others[on_robot].std() > 0.2
