"""Intervals hold the truth although the robot has effects that the config lacks."""

import numpy as np

import adr
from adr.estimation.fleet import estimate_from
from adr.service.demo_scenarios import SCENARIOS
from adr.sysid.fit.unmodeled import UnmodeledEffects
from adr.sysid.identification import calibrate

from support import stand_in


def test_the_demo_s_intervals_hold_every_hidden_value_and_need_the_bias_for_that():
    config = adr.load_config("pendulum")
    evidence = calibrate(
        config, stand_in.sweep_log(config, SCENARIOS["pendulum"].values, seed=0)
    ).evidence

    def errors_in_stderrs():
        estimate = estimate_from(config.space, evidence)
        assert estimate.identified.all()
        return (
            np.abs(estimate.mean - config.space.vector(SCENARIOS["pendulum"].values))
            / estimate.stderr
        )

    assert errors_in_stderrs().max() < 1.96
    evidence.bias.clear()
    assert errors_in_stderrs().max() > 4


def test_an_effect_that_the_config_varies_is_not_unmodeled(make_config):
    def names(*listed):
        parameters = {name: {"limits": [0, 0.1]} for name in listed}
        config = make_config(task="pendulum", parameters=parameters)
        return set(UnmodeledEffects(config.simulation.model).names)

    listed = names("actuator.hinge.delay", "joint.hinge.load_friction")
    assert names("joint.hinge.damping") - listed == {"hinge.lag", "hinge.load_friction"}
