"""An MJCF means to `adr` what it means to MuJoCo, or what it cannot is named."""

from contextlib import closing

import mujoco
import numpy as np
import pytest

import adr
from adr.export.files import export_config
from adr.rl.environments import make_environment
from adr.sim.model import catalogue
from adr.sim.model.formats import read_model
from adr.sim.model.kinematics import link_transforms, mass_matrix, rest_pose
from adr.store import RunDirectory

from support import mjcf, reference
from support.driving import ENGINES, drive
from support.sample_log import chain_urdf

STEP = 0.002
BALL = '<geom size="0.03" pos="0 0 -0.5"/>'


@pytest.fixture
def load(make_config, tmp_path):
    def load(text, parameters=None, task=None, **robot):
        (tmp_path / "model.xml").write_text(text)
        return make_config(task=task, robot={"mjcf": "model.xml", **robot}, parameters=parameters)

    return load


def actuated(*actuators, **options):
    return mjcf.pendulum(f"<actuator>{''.join(actuators)}</actuator>", **options)


def nominal(config, *quantities):
    return [config.simulation.model.nominal(quantity)[0] for quantity in quantities]


@pytest.mark.parametrize("name", ["hopper", "humanoid", "pusher_v5", "reacher", "ant"])
def test_links_are_where_mujoco_has_them_and_weigh_the_same(name):
    robot = read_model(mjcf.GYMNASIUM / f"{name}.xml").robot
    model = mujoco.MjModel.from_xml_path(str(mjcf.GYMNASIUM / f"{name}.xml"))
    data, count = mujoco.MjData(model), len(robot.joint_names)
    data.qpos[-count:] = pose = np.random.default_rng(0).uniform(-1, 1, count)
    if robot.floating:
        data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
    mujoco.mj_forward(model, data)
    frames = link_transforms(robot, pose)
    bodies = [frames[link.name] for link in robot.moving_links]
    assert np.array(bodies)[:, :3, 3] == pytest.approx(data.xpos[1:], abs=1e-7)
    assert np.array(bodies)[:, :3, :3].reshape(-1, 9) == pytest.approx(data.xmat[1:], abs=1e-7)
    if not robot.floating:
        columns = np.zeros((count, count))
        for column, unit in zip(columns, np.eye(count), strict=True):
            mujoco.mj_mulM(model, data, column, unit)
        expected = columns - np.diag(model.dof_armature)
        assert mass_matrix(robot, pose) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "engine", "height"),
    [
        ("hopper", "pybullet", 3),
        ("hopper", "mujoco", 0),
        ("half_cheetah", "mujoco", 0),  # It has springs, and a total mass to scale to.
        ("swimmer", "mujoco", 0),
        ("inverted_double_pendulum", "pybullet", 0),
    ],
)
def test_gymnasium_s_models_move_as_in_plain_mujoco(make_config, name, engine, height):
    path = mjcf.GYMNASIUM / f"{name}.xml"
    config = make_config(robot={"mjcf": str(path), "engine": engine, "physics_step": 0.0005})
    model = mjcf.exact_model(path)
    start = model.qpos0 + height * (np.arange(model.nq) == 1)
    if name == "hopper":
        start[3:5] = -0.3
    controls = 0.05 * np.random.default_rng(0).uniform(-1, 1, (4, model.nu)).repeat(200, axis=0)
    torques = np.zeros((len(controls), model.nv))
    torques[:, model.actuator_trnid[:, 0]] = controls * model.actuator_gear[:, 0]
    expected = mjcf.plain_motion(model, start, controls, 0.0005)
    assert np.ptp(expected, axis=0).max() > 0.05
    path = drive(config, torques, (start, 0), engine=engine)
    assert path.position == pytest.approx(expected, abs=5e-3)


def test_includes_defaults_degrees_and_keyframes_are_read(load, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/arm.xml").write_text(mjcf.pendulum(joint='class="geared" range="-90 90"'))
    config = load("""<mujoco><include file="parts/arm.xml"/>
      <option timestep="0.001" gravity="0 0 -3.7"/>
      <default><default class="geared">
        <joint armature="0.02" damping="0.1" frictionloss="0.3"/></default></default>
      <keyframe><key name="down" qpos="0"/><key name="home" qpos="0.4"/></keyframe></mujoco>""")
    rig = config.simulation.model.rig
    quantities = catalogue.ARMATURE, catalogue.DAMPING, catalogue.FRICTION, catalogue.GRAVITY
    assert nominal(config, *quantities) == [0.02, 0.1, 0.3, 3.7]
    assert rig.robot.movable_joints[0].limits == pytest.approx((-np.pi / 2, np.pi / 2))
    assert (rig.engine, rig.physics_step, rest_pose(rig.robot)) == ("mujoco", 0.001, [0.4])


@pytest.mark.parametrize(
    ("actuators", "control", "expected"),
    [
        ('<motor joint="hinge" gear="20" ctrlrange="-.1 .1"/>', "torque", [0, 0, 2]),
        ('<position joint="hinge" kp="8" kv=".5" forcerange="-3 3"/>', "position", [8, 0.5, 3]),
        ('<position joint="hinge" kp="8" gear="2" forcerange="-3 3"/>', "position", [32, 0, 6]),
        ('<velocity joint="hinge" kv="2"/>', "velocity", [0, 2, np.inf]),
        ('<position joint="hinge" kp="8"/><velocity joint="hinge"/>', "position", [8, 1, np.inf]),
        (
            '<motor joint="hinge"/><position joint="hinge" forcerange="-3 3"/>',
            "position",
            [1, 0, 3],
        ),
        ('<pid joint="hinge" kp="8" kv="1"/>', "position", [8, 1, np.inf]),
    ],
)
def test_actuators_give_the_mode_the_gains_and_the_limits(load, actuators, control, expected):
    config = load(actuated(actuators))
    assert config.simulation.model.rig.control == control
    assert nominal(config, catalogue.KP, catalogue.KD, catalogue.TORQUE_LIMIT) == expected


MOTOR = '<motor joint="hinge" ctrlrange="-1 1"/>'
RESISTED = 'damping="0.3" frictionloss="0.3" range="20 40"'
SHORTHANDS = {
    **{
        flag: actuated(MOTOR, joint=RESISTED, before=f'<option><flag {flag}="disable"/></option>')
        for flag in ("damper", "frictionloss", "limit", "constraint", "clampctrl")
    },
    "springdamper": actuated(MOTOR, joint='springdamper="0.3 0.5"'),
    "disabled group": actuated(
        '<position joint="hinge" kp="20"/><motor joint="hinge" group="1"/>',
        before='<option actuatorgroupdisable="0"/>',
    ),
    "gravcomp in the motor": actuated(
        MOTOR, joint='actuatorgravcomp="true" actuatorfrcrange="-9 9"'
    ).replace('name="arm"', 'name="arm" gravcomp="1"'),
    "delay and filter": actuated(
        '<general joint="hinge" dyntype="filter" dynprm="0.05" delay="0.05" nsample="600"/>'
    ),
}


@pytest.mark.parametrize("text", SHORTHANDS.values(), ids=list(SHORTHANDS))
def test_flags_and_shorthands_act_as_in_plain_mujoco_and_so_does_the_twin(load, tmp_path, text):
    commands = np.full(100, 1.6)
    config = load(text)
    export_config(config, tmp_path / "twin")
    twin = mujoco.MjModel.from_xml_path(str(tmp_path / "twin/twin.xml"))
    expected = mjcf.plain_motion(mjcf.exact_model(tmp_path / "model.xml"), 0.5, commands, STEP)
    path = drive(config, commands, (0.5, 0), engine="mujoco")
    assert path.position == pytest.approx(expected, abs=5e-3)
    assert mjcf.plain_motion(twin, 0.5, commands, STEP) == pytest.approx(expected, abs=5e-3)


def test_a_part_without_a_name_takes_none_that_another_has(load):
    text = mjcf.double_pendulum().replace('name="upper_arm"', "").replace("forearm", "body1")
    robot = load(text).simulation.file.robot
    assert [link.name for link in robot.moving_links] == ["body2", "body1"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_servo_s_target_stays_within_its_control_range(load, engine):
    config = load(actuated('<position joint="hinge" kp="300" kv="10" ctrlrange="-.5 .5"/>'))
    path = drive(config, [2.0] * 400, engine=engine)
    assert path.position[-1, 0] == pytest.approx(0.5 - 0.6 * 9.81 * 0.5 * 0.48 / 300, abs=1e-3)


@pytest.mark.parametrize(
    "gains",
    [{"kp": 30, "kd": 4}, {"kp": 4000, "kd": 400}, {"kp": 4000, "kd": 400, "torque_limit": 5}],
)
def test_a_stiff_servo_is_stable_and_exact_in_mujoco(load, gains):
    parameters = {f"actuator.hinge.{key}": {"nominal": value} for key, value in gains.items()}
    config = load(mjcf.pendulum(), parameters, control="position")
    times = np.arange(400) * STEP
    targets = np.where(times < 0.4, 0.5, -0.2)
    expected = reference.swing(times, targets, control="position", **gains)
    assert drive(config, targets, engine="mujoco").position[:, 0] == pytest.approx(
        expected, abs=6e-3
    )


def test_a_joint_without_an_actuator_is_passive(load):
    config = load(mjcf.double_pendulum('<actuator><motor joint="elbow"/></actuator>'))
    assert config.simulation.model.rig.passive == ("shoulder",)


ONLY_IN_MUJOCO = {
    "equality constraints gears": '<equality><joint name="gears" joint1="elbow" joint2="shoulder"'
    ' polycoef="0 -0.58 0.1 0 0"/></equality>',
    "tendons cable": '<tendon><fixed name="cable" stiffness="0.5"><joint joint="elbow" coef="1"/>'
    '<joint joint="shoulder" coef="-1"/></fixed></tendon>',
    "fluid": '<option viscosity="2"/>',
}


@pytest.mark.parametrize(("name", "extra"), ONLY_IN_MUJOCO.items(), ids=list(ONLY_IN_MUJOCO))
def test_what_only_mujoco_has_acts_there_and_is_refused_by_pybullet(load, tmp_path, name, extra):
    start, commands = np.array([0.8, -0.4]), np.zeros(250)
    without = drive(load(mjcf.double_pendulum()), commands, (start, 0), engine="mujoco")
    config = load(mjcf.double_pendulum(extra), physics_step=STEP / 4)
    path = drive(config, commands.repeat(4), (start, 0), engine="mujoco")
    expected = mjcf.plain_motion(mjcf.exact_model(tmp_path / "model.xml"), start, [[]] * 250, STEP)
    assert path.position[::4] == pytest.approx(expected, abs=0.01)
    assert np.abs(without.position - expected).max() > 0.05
    with pytest.raises(adr.InputError, match=f"robot.engine: PyBullet cannot model the {name}"):
        load(mjcf.double_pendulum(extra), engine="pybullet")


TENDON_MOTOR = (
    '<tendon><fixed name="t"><joint joint="hinge" coef="1"/></fixed></tendon>'
    '<actuator><motor name="grip" tendon="t"/></actuator>'
)
REFUSED = {
    'actuator "flexor" follows a law': actuated(
        '<muscle name="flexor" joint="hinge" lengthrange="-1 1"/>'
    ),
    'actuator "one way" is limited to 0 to 1': actuated(
        '<motor name="one way" joint="hinge" ctrlrange="0 1"/>'
    ),
    'actuator "bounded" follows a law': actuated(
        '<general name="bounded" joint="hinge" dyntype="filter" actrange="-1 1"/>'
    ),
    "limited after its filter": actuated(
        '<general joint="hinge" dyntype="filter" forcerange="-1 1"/>'
    ),
    "several servos with a forcerange": actuated(
        '<position joint="hinge" forcerange="-1 1"/><velocity joint="hinge"/>'
    ),
    "flag override": mjcf.pendulum('<option><flag override="enable"/></option>'),
    "flag actuation": mjcf.pendulum('<option><flag actuation="disable"/></option>'),
    "the file has it at z = -0.5": mjcf.slab('<geom type="plane" size="0 0 1" pos="0 0 -0.5"/>'),
    "the file has none at the origin": mjcf.slab('<geom size="0.1" pos="2 0 0"/>'),
    "cube would start beneath the floor": mjcf.pendulum(
        '<worldbody><body name="cube" pos="1 0 -1"><freejoint/><geom size=".1"/></body></worldbody>'
    ),
    r"actuators grip act on none.*passive: \[hinge\]": mjcf.pendulum(TENDON_MOTOR),
    '"shoulder" has torque, and "elbow" has position': mjcf.double_pendulum(
        '<actuator><motor joint="shoulder"/><position joint="elbow"/></actuator>'
    ),
    '"hinge" is a ball joint': mjcf.pendulum(joint='type="ball"').replace('axis="0 1 0"', ""),
    "no joint that moves": "<mujoco><worldbody/></mujoco>",
    "MuJoCo refuses it.*dampin": mjcf.pendulum(joint='dampin="1"'),
    "MuJoCo refuses it.*gone.xml": mjcf.pendulum('<include file="gone.xml"/>'),
    "this is URDF. Name it under robot.urdf": reference.DOUBLE_PENDULUM_URDF,
    "may have 256 links": mjcf.pendulum(geoms="<body/>" * 300),
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=list(REFUSED))
def test_what_cannot_be_simulated_is_refused_by_name(load, message, text):
    with pytest.raises(adr.InputError, match=message):
        load(text)


def test_pybullet_s_limit_on_links_is_named_and_mujoco_has_none(make_config, tmp_path):
    parts = "".join(
        f'<link name="bolt{index}"/><joint name="at{index}" type="fixed">'
        f'<parent link="link1"/><child link="bolt{index}"/></joint>'
        for index in range(127)
    )
    (tmp_path / "a.urdf").write_text(chain_urdf(["hinge"]).replace("</robot>", f"{parts}</robot>"))
    with pytest.raises(adr.InputError, match=r"128 links, and this robot has 129.*engine: mujoco"):
        make_config(robot={"urdf": "a.urdf"})
    config = make_config(robot={"urdf": "a.urdf", "engine": "mujoco"})
    assert drive(config, [0.1] * 9, engine=None).position[-1] > 0


@pytest.mark.parametrize("engine", ENGINES)
def test_links_touch_each_other_where_the_file_lets_them(load, engine):
    post = '<worldbody><geom size="0.1" pos="-0.13 0 0.5"/></worldbody>'
    swings = [
        drive(
            load(mjcf.pendulum(post, geoms=ball), engine=engine), [0] * 400, (-0.5, 0), None, engine
        )
        for ball in (BALL, BALL.replace("/>", ' contype="2" conaffinity="2"/>'))
    ]
    assert [path.position.max() for path in swings] == pytest.approx([0.02, 0.47], abs=0.04)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("floor", ['friction="2"', 'friction="0.5" priority="2"'])
def test_a_link_s_friction_is_that_of_its_contacts_with_the_floor(load, engine, floor):
    text = mjcf.slab(f'<geom type="plane" size="0 0 1" {floor}/>')
    config = load(text, {"link.slab.friction": {"limits": [0.1, 3]}})
    assert config.space.nominal == [float(floor.split('"')[1])]
    thrown = ((0, 0, 0.05), (1, 0, 0), (0, 0, 0))
    path = drive(
        config, np.zeros(250), values={"link.slab.friction": 0.25}, engine=engine, base=thrown
    )
    assert path.base.position[-1, 0] == pytest.approx(1 / (2 * 0.25 * 9.81), rel=0.05)


TERRAINS = {
    "box": '<geom type="box" size="5 5 .1" pos="0 0 -.1"/>',
    "plane": '<geom type="plane" size="0 0 1" pos="0 0 -.001"/>',
    "height field": '<geom type="hfield" hfield="flat" pos="1 -2 0"/>',
}


@pytest.mark.parametrize("terrain", TERRAINS.values(), ids=list(TERRAINS))
def test_terrain_is_the_only_ground_and_has_the_links_friction(load, tmp_path, terrain):
    text, friction = mjcf.slab(terrain), {"link.slab.friction": {"nominal": 0.25}}
    config, distance = load(text, friction), 1 / (2 * 0.25 * 9.81)
    path = drive(config, np.zeros(250), engine="mujoco", base=((0, 0, 0.05), (1, 0, 0), (0, 0, 0)))
    assert path.base.position[-1, 0] == pytest.approx(distance, rel=0.1)
    export_config(config, tmp_path / "twin")
    twin = mujoco.MjModel.from_xml_path(str(tmp_path / "twin/twin.xml"))
    slide = mjcf.plain_motion(twin, twin.qpos0, [[0]] * 250, STEP, np.eye(7)[0])
    assert slide[-1, 0] == pytest.approx(distance, rel=0.1)
    with pytest.raises(adr.InputError, match="PyBullet cannot model the geoms world's"):
        load(text, engine="pybullet")


def test_a_base_that_is_held_meets_no_terrain_and_must_be_upright(load):
    text = mjcf.slab(TERRAINS["box"]).replace(' contype="0" conaffinity="0"', ' pos=".1 0 0"')
    torques = np.full(20, 1e-6)
    held, alone = (
        drive(load(each, base="fixed"), torques, engine="mujoco").position
        for each in (text, text.replace(TERRAINS["box"], ""))
    )
    assert held == pytest.approx(alone)
    with pytest.raises(adr.InputError, match=r"robot.base: .* the file has it tilted"):
        load(text.replace('name="slab"', 'name="slab" euler="180 0 0"'), base="fixed")


NOT_IN_PYBULLET = {
    "not with the floor": mjcf.slab(
        '<geom type="plane" size="0 0 1"/><body pos="1 0 1"><freejoint/>'
        '<geom size=".1" contype="2" conaffinity="2"/><geom size=".1"/></body>'
    ).replace('friction="0.1"', 'contype="3"'),
    "of the free joints": mjcf.slab().replace("<freejoint/>", '<joint type="free" damping="1"/>'),
}


@pytest.mark.parametrize(("message", "text"), NOT_IN_PYBULLET.items(), ids=list(NOT_IN_PYBULLET))
def test_pybullet_refuses_what_it_would_drop(load, message, text):
    load(text)
    with pytest.raises(adr.InputError, match=f"PyBullet cannot model .*{message}"):
        load(text, engine="pybullet")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_free_body_is_an_object_that_starts_where_the_file_has_it(load, engine):
    cube = '<body name="cube" pos="1 0 0.3"><freejoint/><geom type="box" size=".1 .1 .1"/></body>'
    config = load(mjcf.pendulum(f"<worldbody>{cube}</worldbody>"), task="pendulum", engine=engine)
    with closing(make_environment(config, 1)) as environment:
        environment.reset(np.arange(1), config.space.nominal[None], [0])
        for _ in range(40):
            environment.step(np.zeros((1, 1)))
        assert environment.senses().sensors["cube"][0] == pytest.approx([1, 0, 0.1, 0], abs=3e-3)


def meshed(tmp_path, absent=""):
    (tmp_path / "shapes").mkdir()
    for name in ("seen", "solid"):
        (tmp_path / f"shapes/{name}.obj").write_text(mjcf.TETRAHEDRON)
    assets = """<compiler meshdir="shapes"/><asset><mesh file="seen.obj"/><mesh file="solid.obj"/>
      <mesh file="lost.stl"/><texture name="t" type="2d" file="lost.png"/>
      <material name="m" texture="t"/></asset>"""
    geoms = f"""<geom type="mesh" mesh="solid" material="m"/>
      <geom type="mesh" mesh="lost" {absent}/>
      <geom type="mesh" mesh="seen" contype="0" conaffinity="0"/>"""
    return mjcf.pendulum(before=assets, geoms=geoms)


@pytest.mark.parametrize(("absent", "notes"), [('contype="0" conaffinity="0"', 0), ("", 1)])
def test_only_an_absent_mesh_that_collides_is_worth_a_word(load, tmp_path, absent, notes):
    file = load(meshed(tmp_path, absent)).simulation.file
    assert [shape.kind for shape in file.robot.moving_links[0].collisions] == ["hull"]
    assert ["left out: lost." in note for note in file.assumptions] == [True] * notes
    assert (list(file.meshes), list(file.visual_files)) == (
        ["meshes/solid.obj"],
        ["meshes/seen.obj"],
    )


def test_a_run_keeps_its_model_whole_and_resumes_only_with_it(load, tmp_path):
    text, run = meshed(tmp_path), RunDirectory(tmp_path / "run")
    config = load(text, task="pendulum")
    adr.Controller(config, directory=run.path).close()
    with pytest.raises(adr.InputError, match="the MJCF differs"):
        adr.Controller(
            load(text.replace("<worldbody>", '<option impratio="3"/><worldbody>'), task="pendulum"),
            directory=run.path,
        )
    adr.Controller(config, directory=run.path).close()
    for name in ("seen", "solid"):
        (tmp_path / f"shapes/{name}.obj").unlink()
    stored = adr.load_config(run.config)
    adr.Controller(stored, directory=run.path).close()
    assert stored.simulation.file.asset_files().keys() == {"meshes/seen.obj", "meshes/solid.obj"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, encoding):
    text = mjcf.pendulum().replace("arm", "Träger")
    (tmp_path / "a.xml").write_text(text)
    (tmp_path / "b.mjcf").write_text(f'<?xml version="1.0"?>\n{text}', encoding, newline="\r\n")
    assert read_model(tmp_path / "a.xml").robot == read_model(tmp_path / "b.mjcf").robot


def test_an_episode_in_mujoco_depends_on_nothing_but_its_seed_and_values(make_config):
    config = make_config(task="locomotion", robot={"engine": "mujoco"})
    values = config.space.from_unit(np.random.default_rng(0).random((3, len(config.space))))
    with closing(make_environment(config, 3)) as environment:
        ends = []
        for order in ([0, 1, 2], [2, 0, 1]):
            environment.reset(np.array(order), values, [5, 6, 7])
            steps = [environment.step(np.full((3, 12), 0.3)) for _ in range(15)]
            ends.append(steps[-1].observation[order])
    assert (ends[0] == ends[1]).all()
