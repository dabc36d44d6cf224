"""Inverse dynamics, inertia tensors, offsets, gravity compensation, and locked or mimic joints."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

import adr
from adr.export.files import export_config
from adr.sim.model.dynamics import RigidBodies
from adr.sim.model.formats import read_model
from adr.sim.model.kinematics import link_transforms

from support import mjcf, planted_arm, reference
from support.driving import ENGINES, drive

STEP = 0.002
MIMIC = '<mimic joint="shoulder" multiplier="-0.5" offset="0.1"/>'
COUPLING = (
    '<equality><joint joint1="elbow" joint2="shoulder" polycoef="0.1 -0.5 0 0 0" '
    'solref="0.001 1" solimp="0.9999 0.9999"/></equality>'
)


@pytest.fixture
def load(make_config, tmp_path):
    def load(text, parameters=None, **robot):
        kind = "mjcf" if text.startswith("<mujoco") else "urdf"
        (tmp_path / "model.xml").write_text(text)
        fixed = {name: {"nominal": value} for name, value in (parameters or {}).items()}
        return make_config(robot={kind: "model.xml", **robot}, parameters=fixed)

    return load


def exact(text):
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.integrator, model.opt.timestep = mujoco.mjtIntegrator.mjINT_RK4, 1e-4
    return model


@pytest.mark.parametrize("name", ["hopper", "pusher_v5", "humanoid"])
def test_inverse_dynamics_is_mujoco_s(name):
    path, rng = mjcf.GYMNASIUM / f"{name}.xml", np.random.default_rng(0)
    robot = replace(read_model(path).robot, floating=False)
    model, count = mujoco.MjModel.from_xml_path(str(path)), len(robot.joint_names)
    model.dof_armature, model.opt.gravity = 0, (1, -2, -9)
    data, state = mujoco.MjData(model), rng.uniform(-1, 1, (3, 1, count))
    data.qpos[-count:], data.qvel[-count:], data.qacc[-count:] = state[:, 0]
    mujoco.mj_inverse(model, data)
    expected = np.zeros(model.nv)
    mujoco.mj_rne(model, data, 1, expected)

    bodies, links = RigidBodies(robot), robot.moving_links
    inertials = [(link.mass, link.center_of_mass.xyz, link.inertia_tensor()) for link in links]
    values = bodies.inertial_values(*map(np.array, zip(*inertials, strict=True)))
    torque = np.tensordot(bodies.regressor(*state, model.opt.gravity), values)
    assert torque[0] == pytest.approx(expected[-count:], abs=1e-5)
    at_rest = np.tensordot(bodies.regressor(state[0], *0 * state[1:], model.opt.gravity), values)
    assert bodies.gravity_torque(state[0], values, model.opt.gravity) == pytest.approx(at_rest)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_entry_of_an_inertia_tensor_acts(load, engine):
    text = """<mujoco><worldbody><body><joint axis="0 0 1"/>
      <inertial pos="0 0 0" mass="1" diaginertia=".01 .01 .01"/>
      <body name="top"><joint axis="0 1 0"/><inertial pos="0 0 0" mass="2" {}/>
    </body></body></worldbody></mujoco>"""
    entries = {"ixx": 0.03, "iyy": 0.04, "izz": 0.05, "ixy": 0.008, "ixz": -0.01, "iyz": 0.006}
    parameters = {f"link.top.{name}": value for name, value in entries.items()}
    config = load(text.format('diaginertia=".02 .02 .02"'), parameters)
    truth = exact(text.format(f'fullinertia="{" ".join(map(str, entries.values()))}"'))
    expected = mjcf.plain_motion(truth, [0, 0.4], [[]] * 250, STEP, [3, 1])
    path = drive(config, np.zeros(250), ([0, 0.4], [3, 1]), engine=engine)
    assert path.position == pytest.approx(expected, abs=5e-3)


def test_entries_that_no_solid_has_give_the_nearest_that_one_does(load):
    config = load(mjcf.pendulum(), {"link.arm.ixx": 1, "link.arm.iyy": 0.1, "link.arm.izz": 0.1})
    moments = np.linalg.eigvalsh(config.simulation.model.nominal_physics(1).inertials()[2][0, 0])
    assert moments == pytest.approx([0.5, 0.5, 1], abs=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_torque_offset_holds_a_pendulum_aside(load, engine):
    config = load(mjcf.pendulum(), {"actuator.hinge.torque_offset": float(2.943 * np.sin(0.3))})
    assert drive(config, np.zeros(200), (0.3, 0), engine=engine).position == pytest.approx(0.3)


@pytest.mark.parametrize("engine", ENGINES)
def test_gravity_compensation_holds_the_file_s_arm_and_no_payload(load, engine):
    pose, idle = np.array([0.2, 0.6, 1, -0.4, 0.5, 0.3]), np.zeros(100)
    options = {"gravity_compensation": True, "engine": engine}
    path = drive(load(planted_arm.MJCF, **options), idle, (pose, 0), engine=engine)
    assert path.position[-1] == pytest.approx(pose, abs=1e-5)
    loaded = load(planted_arm.MJCF, {"link.wrist_3_link.payload": 1}, **options)
    assert np.abs(drive(loaded, idle, (pose, 0), engine=engine).position[-1] - pose).max() > 0.05


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("source", ["urdf", "mjcf"])
def test_a_mimic_joint_follows_its_leader_and_loads_it(load, engine, source):
    urdf = reference.DOUBLE_PENDULUM_URDF.replace("<limit", f"{MIMIC}<limit")
    config = load(urdf if source == "urdf" else mjcf.double_pendulum(COUPLING), engine=engine)
    expected = mjcf.plain_motion(
        exact(mjcf.double_pendulum(COUPLING)), [0.8, -0.3], [[]] * 250, STEP
    )
    path, rig = drive(config, np.zeros(250), (0.8, 0), engine=engine), config.simulation.model.rig
    columns = [rig.robot.joint_names.index(name) for name in ("shoulder", "elbow")]
    assert rig.passive == ("elbow",)
    assert path.position[:, columns] == pytest.approx(expected, abs=0.01)


def test_a_urdf_s_mimic_joint_with_a_motor_moves_by_itself(load):
    urdf = reference.DOUBLE_PENDULUM_URDF
    paths = [
        drive(load(text, passive=[]), np.ones(50)).position
        for text in (urdf, urdf.replace("<limit", f"{MIMIC}<limit"))
    ]
    assert (paths[0] == paths[1]).all()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("source", ["urdf", "mjcf"])
def test_a_locked_joint_stays_where_it_is_told_to(load, tmp_path, engine, source):
    keyed = mjcf.double_pendulum('<keyframe><key qpos="0.1 0.2"/></keyframe>')
    text = reference.DOUBLE_PENDULUM_URDF if source == "urdf" else keyed
    config = load(text, locked={"elbow": 0.7}, engine=engine, physics_step=STEP)
    held = '<equality><joint joint1="elbow" polycoef="0.7 0 0 0 0" solref="0.001 1"/></equality>'
    expected = mjcf.plain_motion(exact(mjcf.double_pendulum(held)), [0.5, 0.7], [[]] * 250, STEP)
    path = drive(config, np.zeros(250), (0.5, 0), engine=engine)
    assert path.position[:, 0] == pytest.approx(expected[:, 0], abs=3e-3)

    export_config(config, tmp_path / "twin")
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "twin/twin.xml")).njnt == 2
    again = adr.load_config(tmp_path / "twin/twin.yaml").simulation.model.rig.robot
    assert again.locked == (("elbow", 0.7),)


def test_a_gripper_on_a_tendon_is_locked_whole(load):
    finger = (
        '<frame pos="0 {1} -.5"><body name="{0}"><joint name="{0}" type="slide" axis="0 1 0" '
        'range="0 .04"/><geom size=".01" contype="0" conaffinity="0"/></body></frame>'
    )
    text = mjcf.pendulum(
        """<tendon><fixed name="grip"><joint joint="left" coef="1"/><joint joint="right" coef="1"/>
        </fixed></tendon><equality><joint joint1="right" joint2="left"/></equality>
        <actuator><motor joint="hinge"/><position tendon="grip"/></actuator>""",
        geoms=finger.format("left", 0.1) + finger.format("right", -0.1),
    )
    robot = load(text, locked=["left"], engine="pybullet").simulation.model.rig.robot
    assert (robot.joint_names, dict(robot.locked)) == (["hinge"], {"left": 0.02, "right": 0.02})
    assert link_transforms(robot, np.zeros(1))["right"][:3, 3] == pytest.approx([0, -0.08, 0.5])
    with pytest.raises(adr.InputError, match=r'robot.locked: "right" mimics "left"'):
        load(text, locked=["right"])


@pytest.mark.parametrize(
    ("message", "parameters", "robot"),
    [
        ('no joint "elbw". Did you mean', {}, {"locked": ["elbw"]}),
        ("leaves no joint", {}, {"locked": ["elbow", "shoulder"]}),
        ('"elbow" is locked', {"joint.elbow.friction": 1}, {"locked": ["elbow"]}),
        ("needs a fixed base", {}, {"gravity_compensation": True, "base": "floating"}),
    ],
)
def test_mistakes_are_named(load, message, parameters, robot):
    with pytest.raises(adr.InputError, match=message):
        load(reference.DOUBLE_PENDULUM_URDF, parameters, **robot)
