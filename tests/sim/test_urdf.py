"""Reading URDFs: what is refused, what is assumed, and what is pointed out."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import adr
from adr.sim.model.formats import read_model
from adr.sim.model.inertias import inertia_warnings
from adr.sim.model.kinematics import joint_inertias, lowest_points
from adr.sim.model.robot import Pose
from adr.store import RunDirectory

from support.driving import ENGINES, drive
from support.reference import DOUBLE_PENDULUM_URDF

FOREARM = '<link name="forearm">'
FOREARM_INERTIA = 'ixx="0.002" iyy="0.002" izz="0.001"'
ROD = """<collision><origin xyz="0 0 -0.15"/>
  <geometry><box size="0.02 0.02 0.3"/></geometry></collision>"""


@pytest.fixture
def read(tmp_path):
    def read(*changes, path="arm.urdf"):
        text = DOUBLE_PENDULUM_URDF
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
        return read_model(tmp_path / path)

    return read


def test_poses_follow_the_urdf_convention():
    rpy = (0.3, -1.1, 2.0)
    expected = Rotation.from_euler("xyz", rpy).as_matrix()
    assert Pose((1, 2, 3), rpy).matrix()[:3] == pytest.approx(np.c_[expected, [1, 2, 3]])


def test_an_undeclared_world_and_unset_limits(hardware):
    double = read_model(hardware / "double-pendulum/double_pendulum.urdf")
    assert [link.name for link in double.robot.moving_links] == ["Link1", "Link2", "Weight"]
    assert double.robot.links[0].name == "world"
    assert '"world" is never declared' in double.assumptions[0]
    assert "Link1, Link2 looks taken about the joint" in inertia_warnings(double.robot)[0]
    single = read_model(hardware / "pendulum/pendulum.urdf")
    assert single.robot.movable_joints[0].limits is None
    assert single.robot.movable_joints[0].effort == np.inf


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "not well-formed XML: no element found: line 11"),
        ("robot", "sdf", "starts with <sdf>"),
        ('<link name="base"/>', '<xacro:include filename="a"/>', "Expand it first"),
        ('value="0.5"', 'value="${mass}"', "Expand it first"),
        ('value="0.5"', 'value="-0.5"', 'link "forearm" has a negative mass'),
        ('value="0.5"', 'value="nan"', 'value="nan", which is not a number'),
        ('value="0.5"', 'value="0,5"', 'value="0,5", which is not a number'),
        ('xyz="0 0 -0.3"', 'xyz="0 0"', "which is not 3 numbers"),
        ('xyz="0 1 0"', 'xyz="0 0 0"', "axis of length zero"),
        ('type="revolute"', 'type="hinge"', 'has the type "hinge"'),
        ('type="revolute"', 'type="floating"', 'joint "elbow" is floating, which only'),
        ('<child link="forearm"/>', '<child link="forarm"/>', 'Did you mean "forearm"'),
        ('<child link="forearm"/>', "", 'joint "elbow" has no <child link=...>'),
        ('<parent link="base"/>', '<parent link="forearm"/>', "must form one tree"),
        ('name="elbow"', 'name="shoulder"', 'two joints are named "shoulder"'),
    ],
)
def test_a_broken_urdf_is_refused_with_its_cause(read, old, new, message):
    with pytest.raises(adr.InputError) as error:
        read(old, new)
    assert message in str(error.value)
    assert "arm.urdf: " in str(error.value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<robot ", '\ufeff\n<?xml version="1.0"?>\n<!-- a -- b <xacro:old/> -->\n<robot '),
        ("</robot>", "<gazebo><sensor:camera>a</sensor:camera></gazebo></robot>\0"),
        ('xyz="0 0 -0.3"', 'xyz="0, 0, -0.3" rpy=""'),
    ],
)
def test_what_other_tools_let_pass_changes_nothing(read, old, new):
    assert read(old, new).robot == read().robot
    assert read().assumptions == ()


@pytest.mark.parametrize(
    ("changes", "assumption"),
    [
        (('value="0.5"', 'value="0"'), "are all that a joint moves, get 0.008 kg: forearm"),
        ((FOREARM, FOREARM + ROD, FOREARM_INERTIA, ""), "box around their shapes: forearm"),
        ((FOREARM_INERTIA, "", "0 0 -0.15", "0 0.1 0"), "box around their shapes: forearm"),
        (('value="0.8"', 'value="0"'), "are massless: upper_arm"),
        (('lower="-2" upper="2"', 'lower="0" upper="0"'), "equal or crossed have none: elbow"),
        (("<limit ", '<mimic joint="shoulder"/><limit '), "have no motor: elbow"),
        (('upper="2"', 'upper="2.5."'), 'upper="2.5.", which is read as 2.5'),
        (("0 0 -0.3", "$(optenv ELBOW 0 0 -0.3)"), "which is read as 0 0 -0.3"),
        (("0 0 -0.3", "0 0 -0.3 0"), "which is read as 0 0 -0.3"),
        (('type="revolute"', 'type="spherical"'), "become three joints each"),
        (('type="revolute"', 'type="planar"'), "become three joints each"),
    ],
)
def test_what_is_assumed_is_said_and_both_engines_simulate_it_alike(
    read, make_config, changes, assumption
):
    assert assumption in " ".join(read(*changes).assumptions)
    config = make_config(robot={"urdf": "arm.urdf", "physics_step": 0.0005})
    one, other = (drive(config, np.zeros(400), (0.4, 0), engine=name).position for name in ENGINES)
    assert one == pytest.approx(other, abs=0.01)
    assert np.ptp(one) > 0.05


def test_a_floating_joint_makes_a_floating_base(read):
    robot = read('type="continuous"', 'type="floating"').robot
    assert (robot.floating, robot.links[0].name, len(robot.joints)) == (True, "upper_arm", 1)


@pytest.mark.parametrize("floating", [False, True])
def test_a_joint_s_inertia_is_what_a_torque_finds(read, make_config, floating):
    changes = ('type="continuous"', 'type="floating"') if floating else ()
    read(*changes)
    config = make_config(
        robot={"urdf": "arm.urdf", "ground": False}, parameters={"world.gravity": {"nominal": 0}}
    )
    torque = [1e-3] if floating else [1e-3, 0]
    path = drive(config, [torque] * 2, base=np.zeros((3, 3)) if floating else None)
    inertia = joint_inertias(config.simulation.model.rig.robot)[0]
    assert path.velocity[1, 0] == pytest.approx(
        1e-3 * config.simulation.model.time_step / inertia, rel=2e-3
    )


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("package://arm/meshes/hand.stl", "arm/meshes/hand.stl"),
        ("package://renamed/meshes/hand.STL", "arm/meshes/hand.STL"),
        ("../meshes/hand.obj", "arm/meshes/hand.obj"),
        ("meshes\\hand.obj", "arm/urdf/meshes/hand.obj"),
    ],
)
def test_a_mesh_is_found_and_travels_with_a_run(read, make_config, tmp_path, name, file):
    mesh = f'<collision><geometry><mesh filename="{name}" scale="1 1 0.1"/></geometry></collision>'
    assert name in read(FOREARM, FOREARM + mesh, path="arm/urdf/arm.urdf").assumptions[0]
    (tmp_path / file).parent.mkdir(exist_ok=True)
    trimesh.creation.icosphere(radius=2).export(tmp_path / file, file.rpartition(".")[2].lower())
    config = make_config(robot={"urdf": "arm/urdf/arm.urdf"})
    robot = config.simulation.file.robot
    assert lowest_points(robot, np.zeros(2)) == pytest.approx({"forearm": -0.5}, abs=1e-3)
    adr.Controller(config, directory=tmp_path / "run").close()
    (tmp_path / file).unlink()
    assert adr.load_config(RunDirectory(tmp_path / "run").config).simulation.file.robot == robot


@pytest.mark.parametrize(
    ("inertia", "flaw"),
    [
        (FOREARM_INERTIA, None),
        ('ixx="0.004" iyy="0.001" izz="0.001"', "fits no solid"),
        ('ixx="1" iyy="1" izz="1"', "more than its mass could have"),
        ('ixx="1e-9" iyy="1e-9" izz="1e-9"', "that of a point"),
    ],
)
def test_an_implausible_inertia_is_pointed_out(read, inertia, flaw):
    warnings = inertia_warnings(read(FOREARM, FOREARM + ROD, FOREARM_INERTIA, inertia).robot)
    matches = [f"forearm {flaw}" in line.replace(" is ", " ") for line in warnings]
    assert matches == ([True] if flaw else [])
