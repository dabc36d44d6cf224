"""Bodies, joints, actuators and gravity move a robot as the physics says, in both engines."""

import numpy as np
import pytest

import adr
from adr.tasks import pendulum

from support import mjcf, reference
from support.driving import ENGINES, PENDULUM_LIMITS, drive

STEP = 0.005
TIMES = np.arange(201) * STEP
COMMANDS = np.where(TIMES < 0.3, 1.5, np.where(TIMES < 0.6, -1.2, 0.4))
START = (0.5, 1.0)
NAMES = {name.rpartition(".")[2]: name for name in PENDULUM_LIMITS}
# The last attribute of each is the one under test, and the others are what it needs.
CASES = [
    {"mass": 0.95},
    {"inertia_scale": 300},
    {"com_x": 0.07},
    {"com_z": -0.38},
    {"payload": 0.3},
    {"friction": 0.2},
    {"load_friction": 0.25},
    {"damping": 0.15},
    {"armature": 0.06},
    {"armature": 0.3, "backlash": 0.2},
    {"armature": 0.1, "compliance": 0.1},
    {"delay": 0.0325},
    {"deadband": 0.4},
    {"torque_limit": 0.9},
    {"torque_limit": 1.5, "no_load_speed": 4},
    {"torque_limit": 1.5, "no_load_speed": 4, "stall_ratio": 2},
    {"torque_limit": 1.2, "supply_sag": 0.4},
    {"torque_limit": 1.2, "thermal_time": 0.3, "thermal_derating": 0.8},
    {"torque_limit": 1.2, "thermal_derating": 0.8, "thermal_time": 0.3},
    {"gain": 1.3},
    {"lag": 0.04},
    {"gravity": 7},
    {"slope": 0.2},
]
EVERYTHING = {key: value for case in CASES for key, value in case.items()}
FROM_BOTH_SOURCES = pytest.mark.parametrize("source", ["urdf", "mjcf"])


@pytest.fixture
def source():
    return "urdf"


@pytest.fixture
def config(make_config, tmp_path, source):
    (tmp_path / "arm.xml").write_text(mjcf.pendulum(before='<option timestep="0.005"/>'))
    return make_config(
        task="pendulum",
        robot={"mjcf": "arm.xml"} if source == "mjcf" else None,
        parameters={name: {"limits": ends} for name, ends in PENDULUM_LIMITS.items()},
    )


@pytest.fixture
def double(make_config, tmp_path, source):
    text = {"urdf": reference.DOUBLE_PENDULUM_URDF, "mjcf": mjcf.double_pendulum()}[source]
    (tmp_path / "double").write_text(text)
    return lambda parameters=None, **robot: make_config(
        robot={source: "double", **robot}, parameters=parameters
    )


def swing(config, commands=COMMANDS, start=START, engine="pybullet", **attributes):
    values = {NAMES[key]: value for key, value in attributes.items()}
    return drive(config, commands, start, values, engine).position[:, 0]


@FROM_BOTH_SOURCES
@pytest.mark.parametrize("case", [*CASES, EVERYTHING], ids=lambda case: "+".join(case)[-40:])
def test_motion_matches_an_independent_integrator(config, case):
    expected = reference.swing(TIMES, COMMANDS, START, **case)
    for engine in ENGINES:
        assert swing(config, engine=engine, **case) == pytest.approx(expected, abs=8e-3)
    without = dict(list(case.items())[:-1])
    assert np.abs(expected - reference.swing(TIMES, COMMANDS, START, **without)).max() > 0.05


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("control", "gains"), [("position", {"kp": 6, "kd": 0.4}), ("velocity", {"kd": 0.8})]
)
def test_a_servo_loop_closes_behind_the_delay(make_config, engine, control, gains):
    given = gains | {"delay": 0.0325, "torque_limit": 3}
    config = make_config(
        robot={"urdf": str(pendulum.URDF), "control": control, "physics_step": 0.001},
        parameters={f"actuator.hinge.{key}": {"nominal": value} for key, value in given.items()},
    )
    angles = drive(config, COMMANDS.repeat(5), START, engine=engine).position[::5, 0]
    assert angles == pytest.approx(
        reference.swing(TIMES, COMMANDS, START, control, **given), abs=5e-3
    )


@FROM_BOTH_SOURCES
def test_both_engines_agree_with_the_integrator_across_the_limits_of_a_pendulum(config):
    rng = np.random.default_rng(0)
    ends = {
        "mass": (0.3, 1),
        "friction": (0, 0.25),
        "damping": (0, 0.1),
        "armature": (0, 0.5),
        "delay": (0, 0.1),
        "lag": (0, 0.05),
        "gain": (0.7, 1.3),
        "com_z": (-0.6, -0.4),
    }
    for trial in range(12):
        case = {
            key: rng.choice(pair) if trial < 6 else rng.uniform(*pair) for key, pair in ends.items()
        }
        start = rng.uniform((-3, -8), (3, 8))
        commands = rng.uniform(-2, 2, 26).repeat(4)[:101]
        expected = reference.swing(TIMES[:101], commands, start, **case)
        paths = [expected, *(swing(config, commands, start, name, **case) for name in ENGINES)]
        assert np.ptp(paths, axis=0).max() < 0.01


@FROM_BOTH_SOURCES
def test_both_engines_agree_with_the_integrator_across_the_limits_of_a_double_pendulum(double):
    ends = {
        "link.{link}.mass": [(0.5, 1.2), (0.3, 0.8)],
        "joint.{joint}.friction": [(0, 0.2), (0, 0.1)],
        "joint.{joint}.damping": [(0, 0.1), (0, 0.05)],
        "joint.{joint}.armature": [(0, 0.3), (0, 0.04)],  # Over twice the links' own.
        "actuator.{joint}.delay": [(0, 0.03), (0, 0.03)],
        "actuator.{joint}.gain": [(0.8, 1.2), (0.8, 1.2)],
    }
    parts = [{"link": "upper_arm", "joint": "shoulder"}, {"link": "forearm", "joint": "elbow"}]
    limits = {
        form.format(**part): {"limits": list(pair)}
        for form, pairs in ends.items()
        for part, pair in zip(parts, pairs, strict=True)
    }
    config = double(limits)
    # The URDF lists the elbow first, and arrays follow the file.
    order = list(map(config.simulation.file.robot.joint_names.index, ["shoulder", "elbow"]))
    rng = np.random.default_rng(1)
    times = np.arange(251) * 0.002
    for trial in range(12):
        unit = rng.random(len(limits))
        values = config.space.from_unit(unit.round() if trial < 6 else unit)
        start = rng.uniform(-1, 1, 4) * (2, 0.5, 3, 1)
        commands = (rng.uniform(-1, 1, (6, 2)) * (1.5, 0.3)).repeat(50, axis=0)[:251]
        expected = reference.double_swing(times, commands, start, *values.reshape(-1, 2))
        free = np.logical_and.accumulate(np.abs(expected[:, 1]) < 1.95)  # Off the elbow's limits.
        arguments = (commands[:, order], start.reshape(2, 2)[:, order], config.space.named(values))
        paths = [
            expected,
            *(drive(config, *arguments, name).position[:, order] for name in ENGINES),
        ]
        assert free.mean() > 0.5
        assert np.ptp(paths, axis=0)[free].max() < 0.01


def test_a_center_of_mass_moves_along_all_three_axes_of_a_skew_link(make_config, tmp_path):
    """It is compared with the same robot with the values written into its URDF."""

    def urdf(center, mass):
        inertia = np.array([0.02, 0.003, -0.002, 0.03, 0.001, 0.025]) * mass
        entries = zip(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), inertia, strict=True)
        return reference.DOUBLE_PENDULUM_URDF.replace(
            '<origin xyz="0 0 -0.15"/><mass value="0.5"/>',
            f'<origin xyz="{center}" rpy="0.3 0.5 -1"/><mass value="{mass}"/>'
            f"""<inertia {" ".join(f'{key}="{value}"' for key, value in entries)}/>""",
        ).replace('<axis xyz="0 1 0"/><limit', '<axis xyz="1 0.3 0.5"/><limit')

    (tmp_path / "a.urdf").write_text(urdf("0 0 -0.15", 0.5))
    (tmp_path / "b.urdf").write_text(urdf("0.04 -0.07 -0.1", 0.8))
    values = {"com_x": 0.04, "com_y": -0.07, "com_z": -0.1, "mass": 0.8}
    values = {f"link.forearm.{key}": value for key, value in values.items()}
    limits = {name: {"limits": [0.1, 1] if "mass" in name else [-0.2, 0.2]} for name in values}
    moved = make_config(robot={"urdf": "a.urdf"}, parameters=limits)
    motion = (np.zeros(250), ([0.3, 1.0], [1.0, -2.0]))
    expected = drive(make_config(robot={"urdf": "b.urdf"}), *motion).position
    assert drive(moved, *motion, values).position == pytest.approx(expected, abs=1e-6)
    assert drive(moved, *motion, values, "mujoco").position == pytest.approx(expected, abs=5e-3)
    del values["link.forearm.com_y"]
    assert np.abs(drive(moved, *motion, values).position - expected).max() > 0.05


@pytest.mark.parametrize("engine", ENGINES)
def test_the_neutral_values_change_nothing(config, make_config, engine):
    plain = make_config(task="pendulum", parameters={})
    assert swing(config, engine=engine) == pytest.approx(swing(plain, engine=engine), abs=1e-6)


def test_a_little_play_or_compliance_is_a_little_change(config):
    rigid = swing(config, armature=0.3)
    for attribute in ("backlash", "compliance"):
        assert swing(config, armature=0.3, **{attribute: 1e-6}) == pytest.approx(rigid, abs=1e-4)


def test_without_armature_a_light_rotor_still_has_to_cross_the_play(config):
    rotor = 0.01 * reference.inertia(0.6)
    expected = reference.swing(TIMES, COMMANDS, START, backlash=0.4, armature=rotor)
    assert swing(config, backlash=0.4) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("step", [0.001, 0.005])
def test_friction_holds_below_its_level_and_slips_above(make_config, step):
    config = make_config(
        task="pendulum",
        robot={"physics_step": step},
        parameters={"joint.hinge.friction": {"nominal": 0.3}},
    )
    assert swing(config, [0.29] * 20, (0, 0))[-1] == pytest.approx(0, abs=1e-7)
    assert swing(config, [0.4] * 20, (0, 0))[-1] == pytest.approx(
        0.1 / reference.inertia(0.6) * (19 * step) ** 2 / 2, rel=0.03
    )


@FROM_BOTH_SOURCES
@pytest.mark.parametrize("engine", ENGINES)
def test_damping_too_stiff_for_an_explicit_step_creeps_at_torque_over_damping(config, engine):
    assert 500 * STEP / reference.inertia(0.1) > 2
    angles = swing(config, [2.0] * 201, (0, 0), engine, mass=0.1, damping=500)
    assert angles[-1] == pytest.approx(2 / 500, rel=0.01)


@FROM_BOTH_SOURCES
@pytest.mark.parametrize("engine", ENGINES)
def test_a_joint_does_not_creep_under_less_than_its_friction(config, engine):
    assert swing(config, [0.29] * 400, (0, 0), engine, friction=0.3)[-1] == pytest.approx(
        0, abs=1e-4
    )


def test_armature_may_dwarf_the_link(config):
    angles = swing(config, [2.0] * 41, (0, 0), armature=15)
    assert angles[-1] == pytest.approx(2 / reference.inertia(0.6, 15) * 0.2**2 / 2, rel=0.005)


def test_a_delay_of_a_fraction_of_a_step_shifts_the_motion_by_just_that(config):
    whole, fraction, next_whole = (swing(config, delay=delay) for delay in (0.01, 0.011, 0.015))
    assert fraction - whole == pytest.approx(0.2 * (next_whole - whole), abs=1e-4)
    assert np.abs(fraction - whole).max() > 2e-3


@FROM_BOTH_SOURCES
@pytest.mark.parametrize("engine", ENGINES)
def test_a_free_pendulum_keeps_its_energy_and_its_speed(config, engine):
    angles = swing(config, np.zeros(2000), (2.0, 0), engine)
    assert angles[-400:].max() == pytest.approx(2.0, abs=2e-3)
    assert swing(config, np.zeros(201), (0, 150), engine)[-1] == pytest.approx(150, rel=0.002)


def test_motors_share_their_supply(double):
    """At a stall, torque = limit · (1 − sag · mean load). Damping makes the travel show it."""
    values = {"actuator.*.torque_limit": 1, "actuator.*.supply_sag": 0.5, "joint.*.damping": 100}
    config = double(
        {name: {"nominal": value} for name, value in (values | {"world.gravity": 0}).items()}
    )
    alone, together = (drive(config, [[5, other]] * 201).position[-1, 0] for other in (0, 5))
    assert (100 * alone / 0.4, 100 * together / 0.4) == pytest.approx((1 / 1.25, 1 / 1.5), rel=0.01)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_robot_with_its_own_control_period_keeps_true_time(config, make_config, engine):
    parameters = {NAMES[key]: {"nominal": value} for key, value in EVERYTHING.items()}
    period = {"control.period": {"limits": [0.01, 0.04]}}
    timed = make_config(task="pendulum", parameters=parameters | period)
    expected = reference.swing(TIMES, COMMANDS, START, **EVERYTHING)
    for seconds, repeats in ((0.01, 4), (0.04, 1)):  # Eight physics steps to the period.
        path = drive(timed, COMMANDS.repeat(repeats), START, {"control.period": seconds}, engine)
        assert path.position[::repeats, 0] == pytest.approx(expected, abs=8e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_joint_limits_stop_a_joint(double, engine):
    path = drive(double(), [[1.5, 0]] * 750, engine=engine)
    assert path.position[:, 0].max() == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_prismatic_joint_falls_against_its_friction(make_config, tmp_path, engine):
    (tmp_path / "lift.urdf").write_text("""<robot name="lift"><link name="rail"/><link name="hook"/>
      <link name="car"><inertial><mass value="2"/></inertial></link>
      <joint name="slide" type="prismatic"><parent link="rail"/><child link="car"/>
        <axis xyz="0 0 1"/><dynamics friction="4"/><limit effort="1"/></joint>
      <joint name="weld" type="fixed"><parent link="car"/><child link="hook"/></joint></robot>""")
    path = drive(make_config(robot={"urdf": "lift.urdf"}), np.full(101, 50), engine=engine)
    assert path.position[-1, 0] == pytest.approx(-(9.81 - (4 + 1) / 2) * 0.5**2 / 2, rel=2e-3)


def test_a_fixed_value_acts_like_a_drawn_one(config, make_config):
    fixed = make_config(task="pendulum", parameters={"actuator.hinge.delay": {"nominal": 0.04}})
    assert swing(fixed) == pytest.approx(swing(config, delay=0.04), abs=1e-6)


SPRINGY_MOTOR = """
import numpy as np

class Springy:
    parameters = {"spring": 0.0}

    def __init__(self, robots, joints):
        self.spring = np.zeros((robots, joints))

    def reset(self, robots, values):
        self.spring[robots] = values["spring"]

    def torque(self, command, joints):
        return self.spring * (command - joints.position)
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_a_user_s_actuator_takes_its_own_parameters_and_ours(make_config, tmp_path, engine):
    (tmp_path / "springy.py").write_text(SPRINGY_MOTOR)
    robot = {"urdf": str(pendulum.URDF), "control": "position", "physics_step": 0.0002}
    robot["actuator"] = "springy:Springy"
    parameters = {"actuator.*.spring": {"limits": [0, 5]}, "actuator.*.delay": {"nominal": 0.03}}
    config = make_config(robot=robot, parameters=parameters)
    path = drive(config, COMMANDS.repeat(25), START, {"actuator.hinge.spring": 2}, engine)
    expected = reference.swing(TIMES, COMMANDS, START, "position", kp=2, delay=0.03)
    assert path.position[::25, 0] == pytest.approx(expected, abs=5e-3)
    (tmp_path / "twice.py").write_text(SPRINGY_MOTOR.replace('"spring"', '"gain"'))
    with pytest.raises(adr.InputError, match='has a "gain" already'):
        make_config(robot=robot | {"actuator": "twice:Springy"})
    with pytest.raises(adr.InputError, match="replaces the PD loop"):
        make_config(robot=robot, parameters={"actuator.*.kp": {"nominal": 1}})


def test_the_published_urdf_loads_as_it_is_and_swings_at_its_own_period(real_pendulum):
    angles = swing(adr.load_config(real_pendulum), np.zeros(800), (0.05, 0))
    frequency = np.sqrt(0.67531 * 9.81 * 0.4338 / (0.0033459 + 0.67531 * 0.4338**2))
    assert angles == pytest.approx(0.05 * np.cos(frequency * np.arange(800) * STEP), abs=5e-4)
