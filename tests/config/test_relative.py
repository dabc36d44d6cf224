"""Parameters whose values are factors of the model's own, and payloads below zero."""

import numpy as np
import pytest

import adr
from adr.config import config_document, dump_config, parse_config, with_fixed_values
from adr.core.measurements import LogFiles
from adr.sim.model import catalogue
from adr.sysid.identification import calibrate

from support import reference

FACTOR = {"relative": True, "limits": [0.5, 2]}


@pytest.fixture
def double(make_config, tmp_path):
    marker = """<link name="tip"/>
      <joint name="at" type="fixed"><parent link="forearm"/><child link="tip"/></joint>"""
    urdf = reference.DOUBLE_PENDULUM_URDF.replace("</robot>", f"{marker}</robot>")
    (tmp_path / "double.urdf").write_text(urdf)
    return lambda parameters: make_config(robot={"urdf": "double.urdf"}, parameters=parameters)


def masses(model, *values):
    return model.physics(np.array([values])).inertials()[0][0].tolist()


def test_one_line_covers_all_links_that_have_a_mass(double):
    config = double({"link.*.mass": FACTOR})
    assert config.space.named(config.space.nominal) == {
        "link.upper_arm.mass": 1,
        "link.forearm.mass": 1,
    }
    assert masses(config.simulation.model, 2, 0.5) == [1.6, 0.25, 0]


def test_a_shared_factor_and_a_fixed_one_keep_the_proportions(double):
    shared = double({"link.*.mass": FACTOR | {"shared": True}}).simulation.model
    fixed = double({"link.*.mass": {"relative": True, "nominal": 2}}).simulation.model
    overridden = with_fixed_values(shared, {"link.*.mass": 2})
    assert masses(shared, 2) == masses(fixed) == masses(overridden) == [1.6, 1, 0]


def test_a_factor_of_a_negative_value_has_its_extremes_in_order(double):
    model = double({"link.forearm.com_z": FACTOR}).simulation.model
    com_z = catalogue.CENTER_OF_MASS[2]
    assert (model.minimum(com_z)[1], model.maximum(com_z)[1]) == (-0.3, -0.075)


def test_a_saved_config_is_still_relative(double, tmp_path):
    config = double({"link.*.mass": FACTOR})
    again = parse_config(dump_config(config_document(config, "double.urdf")), tmp_path / "b.yaml")
    assert again.space.parameters == config.space.parameters


def test_a_run_does_not_take_its_kilograms_for_factors(double, tmp_path):
    adr.Controller(
        double({"link.forearm.mass": {"limits": [0.5, 2]}}), directory=tmp_path / "run"
    ).close()
    with pytest.raises(adr.InputError, match=r"another parameters\.link\.forearm\.mass\.relative"):
        adr.Controller(double({"link.forearm.mass": FACTOR}), directory=tmp_path / "run")


@pytest.mark.parametrize("engine", ["pybullet", "mujoco"])
def test_a_fit_gives_the_factor(make_config, tmp_path, engine):
    config = make_config(
        task="pendulum", robot={"engine": engine}, parameters={"link.*.mass": FACTOR}
    )
    log = reference.write_log(tmp_path / "log.csv", 3, mass=0.9)
    assert calibrate(config, LogFiles.read(log)).values == pytest.approx(
        {"link.arm.mass": 1.5}, 0.005
    )


def test_a_payload_may_be_negative(double):
    model = double({"link.forearm.payload": {"limits": [-0.2, 1]}}).simulation.model
    assert masses(model, -0.2) == [0.8, 0.3, 0]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"joint.*.friction": FACTOR}, "the model's value, which is 0 here"),
        ({"actuator.*.torque_limit": FACTOR}, "which is unlimited here"),
        ({"link.*.mass": FACTOR | {"limits": [0, 2]}}, "mass must be above 0"),
        (
            {"link.forearm.payload": {"limits": [-0.3, 1]}, "link.*.mass": FACTOR},
            "leave the link -0.05 kg",
        ),
    ],
)
def test_what_cannot_be_scaled_or_taken_away_is_refused(double, parameters, message):
    with pytest.raises(adr.InputError, match=message):
        double(parameters)


def test_without_a_robot_nothing_is_relative(make_config):
    with pytest.raises(adr.InputError, match="relative needs a robot"):
        make_config(parameters={"mass": FACTOR})
