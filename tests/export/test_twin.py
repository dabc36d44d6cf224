"""The twin moves as the fit did, in the engines themselves, and keeps the rest of its file."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pybullet
import pybullet_data
import pytest

import adr
from adr.export.files import export_config
from adr.tasks import pendulum

from support import mjcf, reference
from support.processes import json_of, refusal
from support.sample_log import chain_urdf

SAMPLES = Path(pybullet_data.getDataPath())
PLANTED = {"mass": 0.8, "friction": 0.15, "damping": 0.04, "armature": 0.03, "gain": 1.2}
KINDS = {"mass": "link.arm", **dict.fromkeys(("friction", "damping", "armature"), "joint.hinge")}


def fixed(values):
    names = (f"{KINDS.get(key, 'actuator.hinge')}.{key}" for key in values)
    return {name: {"nominal": value} for name, value in zip(names, values.values(), strict=True)}


def twin_of(config, folder):
    export_config(config, folder / "twin")
    return mujoco.MjModel.from_xml_path(str(folder / "twin/twin.xml"))


@pytest.mark.parametrize("source", ["urdf", "mjcf"])
@pytest.mark.parametrize(
    "servo", [{}, {"kp": 6, "kd": 0.4, "torque_limit": 3}], ids=["torque", "position"]
)
def test_plain_mujoco_replays_a_log_as_well_as_adr_does(write_config, tmp_path, source, servo):
    motor = '<option timestep="0.0005"/><actuator><motor joint="hinge" gear="9"/></actuator>'
    (tmp_path / "arm.xml").write_text(mjcf.pendulum(motor))
    control = "position" if servo else "torque"
    robot = {source: {"urdf": str(pendulum.URDF), "mjcf": "arm.xml"}[source], "control": control}
    config = write_config(robot=robot | {"physics_step": 0.001}, parameters=fixed(PLANTED | servo))
    times, rng = np.arange(600) / 200, np.random.default_rng(0)
    commands = rng.uniform(-1.5, 1.5, 12).repeat(50)
    angles = reference.swing(times, commands, control=control, **PLANTED, **servo)
    measured = angles + rng.normal(0, 1e-3, len(times))
    header = "time hinge.command hinge.position"
    np.savetxt(tmp_path / "log.csv", np.c_[times, commands, measured], header=header)

    assert (
        "twin.xml" in json_of("export", config, "--only", "twin", "-o", tmp_path / "twin")["files"]
    )
    twin = mujoco.MjModel.from_xml_path(str(tmp_path / "twin/twin.xml"))
    error = mjcf.plain_motion(twin, 0, commands, 1 / 200)[:, 0] - measured
    ours = json_of("replay", tmp_path / "twin/twin.yaml", tmp_path / "log.csv")["position_rmse"]
    assert np.sqrt(np.mean(error**2)) < min(1.5 * ours, 0.003)


@pytest.mark.parametrize("name", ["kuka_iiwa/model.urdf", "xarm/xarm6_robot.urdf"])
def test_every_joint_of_an_arm_moves_in_both_formats(make_config, tmp_path, name):
    config = make_config(robot={"urdf": str(SAMPLES / name)})
    robot = config.simulation.file.robot
    models = (
        twin_of(config, tmp_path),
        mujoco.MjModel.from_xml_path(str(tmp_path / "twin/twin.urdf")),
    )
    for model in models:
        data = mujoco.MjData(model)
        model.opt.gravity, data.qpos = 0, model.jnt_range.mean(axis=1)
        data.qfrc_applied = 5 + model.dof_frictionloss
        mujoco.mj_step(model, data, round(0.05 / model.opt.timestep))
        assert (data.ncon, np.abs(data.qvel).min() > 0.02) == (0, True)
        for link in (link for link in robot.moving_links if link.mass):
            moments = np.linalg.eigvalsh(link.inertia_tensor())
            assert sorted(model.body(link.name).inertia)[1:] == pytest.approx(moments[1:], rel=1e-3)
    client = pybullet.connect(pybullet.DIRECT)
    body = pybullet.loadURDF(str(tmp_path / "twin/twin.urdf"), physicsClientId=client)
    assert len(pybullet.getVisualShapeData(body, physicsClientId=client)) >= len(robot.joint_names)
    pybullet.disconnect(client)
    assert models[0].nmesh > len(robot.joint_names)


def test_a_urdf_keeps_all_else_that_it_has(make_config, tmp_path):
    (tmp_path / "shape.obj").write_text(mjcf.TETRAHEDRON)
    visuals = "".join(
        f'<visual><geometry><mesh filename="{name}"/></geometry></visual>'
        for name in (f"file://{tmp_path}/shape.obj", "package://gone/lost.stl")
    )
    gazebo = '<gazebo><sensor:camera name="eye"/></gazebo><!-- by -- hand -->'
    text = reference.DOUBLE_PENDULUM_URDF.replace("</robot>", f"{gazebo}</robot>")
    text = text.replace('<link name="forearm">', f'<link name="forearm">{visuals}')
    text = text.replace(
        "<limit", '<origin xyz="9 9 9"/><mimic joint="shoulder" multiplier="-1"/><limit'
    )
    (tmp_path / "a.urdf").write_text(text)
    config = make_config(
        robot={"urdf": "a.urdf"}, parameters={"link.forearm.mass": {"nominal": 0.7}}
    )
    model = twin_of(config, tmp_path)
    assert (model.nmesh, model.eq_data[0, 1], model.body("forearm").mass) == (1, -1, 0.7)

    twin = (tmp_path / "twin/twin.urdf").read_text()
    for kept in ("<mimic", '<sensor:camera name="eye"', "hand", '<link name="base" />', "lost.stl"):
        assert kept in twin
    root = ElementTree.fromstring(twin.replace("sensor:", ""))
    [mesh] = root.iter("mesh")
    assert (tmp_path / "twin" / mesh.get("filename")).read_text() == mjcf.TETRAHEDRON
    loaded = mujoco.MjModel.from_xml_path(str(tmp_path / "twin/twin.urdf"))
    assert loaded.body("forearm").pos.tolist() == [0, 0, -0.3]


def test_an_mjcf_keeps_all_else_and_lists_what_it_cannot_hold(hardware, make_config, tmp_path):
    values = {"link.base.payload": 2, "link.*_calf.friction": 0.3, "actuator.*.kp": 20}
    values |= {"actuator.*.kd": 1.5, "actuator.FL_hip_joint.delay": 0.01}
    robot = {"mjcf": str(hardware / "go2/go2.xml"), "control": "position"}
    parameters = {name: {"nominal": value} for name, value in values.items()}
    model = twin_of(make_config(robot=robot, parameters=parameters), tmp_path)
    assert (model.nsensor, model.opt.impratio, model.body("base").mass) == (4, 100, 8.921)
    assert model.geom("FL").friction.tolist() == [0.3, 0.02, 0.01]
    assert model.actuator("FL_calf").biasprm[:3].tolist() == [0, -20, -1.5]
    assert model.actuator("FL_calf").forcerange.tolist() == [-45.43, 45.43]
    assert model.key("home").ctrl.tolist() == model.key("home").qpos[7:].tolist()
    side = tmp_path / "twin/twin.yaml"
    assert "# Not in twin.xml: actuator.FL_hip_joint.delay=0.01, the floor.\n" in side.read_text()
    assert adr.load_config(side).simulation.model.fixed["actuator.FL_hip_joint.delay"] == 0.01


def test_a_stiff_servo_is_as_stable_in_the_twin_and_keeps_its_sensors(make_config, tmp_path):
    text = mjcf.pendulum("""<actuator><position joint="hinge"/><velocity name="v" joint="hinge"/>
      </actuator><sensor><actuatorfrc actuator="v"/></sensor>""")
    (tmp_path / "arm.xml").write_text(text)
    config = make_config(robot={"mjcf": "arm.xml"}, parameters=fixed({"kp": 4000, "kd": 400}))
    twin = twin_of(config, tmp_path)
    assert (twin.nu, twin.nsensor) == (1, 1)
    assert mjcf.plain_motion(twin, 0, [0.5] * 100, 0.01)[-1] == pytest.approx(0.5, abs=1e-3)


def test_a_keyframe_keeps_what_its_controls_meant(make_config, tmp_path):
    text = mjcf.double_pendulum("""<actuator><motor joint="elbow" gear="4"/>
      <motor joint="shoulder" gear="-2"/></actuator><keyframe><key ctrl="0.5 1"/></keyframe>""")
    (tmp_path / "arm.xml").write_text(text)
    assert twin_of(make_config(robot={"mjcf": "arm.xml"}), tmp_path).key_ctrl.tolist() == [[2, -2]]


def test_what_a_planar_joint_has_no_place_for_is_listed(make_config, tmp_path):
    (tmp_path / "a.urdf").write_text(chain_urdf(["j"]).replace('"continuous"', '"planar"'))
    parameters = {"joint.j_2.damping": {"nominal": 3}}
    twin_of(make_config(robot={"urdf": "a.urdf"}, parameters=parameters), tmp_path)
    assert "Not in twin.urdf: joint.j_2.damping=3." in (tmp_path / "twin/twin.yaml").read_text()


def test_a_base_that_the_config_holds_is_held_in_the_twin(hardware, make_config, tmp_path):
    robot = {"mjcf": str(hardware / "go2/go2.xml"), "base": "fixed"}
    model = twin_of(make_config(robot=robot), tmp_path)
    assert model.key("home").qpos.tolist() == [0, 0.9, -1.8] * 4


def test_one_link_of_a_file_that_infers_its_inertias_changes_alone(make_config, tmp_path):
    path = mjcf.GYMNASIUM / "half_cheetah.xml"
    parameters = {"link.torso.mass": {"nominal": 9}, "link.bfoot.friction": {"nominal": 0.1}}
    twin = twin_of(make_config(robot={"mjcf": str(path)}, parameters=parameters), tmp_path)
    original = mujoco.MjModel.from_xml_path(str(path))
    assert twin.body_mass[1:] == pytest.approx([9, *original.body_mass[2:]])
    assert twin.jnt_stiffness.tolist() == original.jnt_stiffness.tolist()
    data = mujoco.MjData(twin)
    mujoco.mj_step(twin, data, 100)
    assert sorted(set(data.contact.friction[:, 0])) == [0.1, 0.4]


def test_a_config_has_only_a_twin_and_is_not_overwritten_by_it(write_config, tmp_path):
    config = write_config("twin.yaml", task="pendulum")
    assert "only a twin" in refusal("export", config, "--only", "npz")
    assert "would replace it" in refusal("export", config, "-o", tmp_path)
