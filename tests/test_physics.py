"""Every parameter changes the motion as the physics says, and no episode touches another."""

from contextlib import closing

import numpy as np
import pytest

import adr
from adr.runtime.workers import make_environment
from adr.sim.catalogue import CATALOGUE
from adr.sim.robot import JointState
from adr.sim.world import World

import reference

STEP = 0.005
LIMITS = {
    "link.arm.mass": [0.1, 2],
    "joint.hinge.friction": [0, 1],
    "joint.hinge.damping": [0, 500],
    "joint.hinge.armature": [0, 20],
    "actuator.hinge.gain": [0.5, 2],
    "actuator.hinge.delay": [0, 0.1],
    "actuator.hinge.lag": [0, 0.1],
    "sensor.hinge.noise": [0, 0.1],
    "sensor.hinge.velocity_noise": [0, 1],
}
MOTION = {
    "mass": 0.95,
    "friction": 0.2,
    "damping": 0.15,
    "armature": 0.06,
    "gain": 1.3,
    "delay": 0.0325,
    "lag": 0.04,
}
NOISE = {"noise": 0.03, "velocity_noise": 0.4}
TIMES = np.arange(201) * STEP
COMMANDS = np.where(TIMES < 0.3, 1.5, np.where(TIMES < 0.6, -1.2, 0.4))


@pytest.fixture
def config(make_config):
    return make_config(
        task="pendulum", parameters={name: {"limits": ends} for name, ends in LIMITS.items()}
    )


def values_of(config, **attributes):
    by_attribute = {name.rpartition(".")[2]: name for name in LIMITS}
    return config.space.vector({by_attribute[key]: value for key, value in attributes.items()})


def simulate(model, values, commands, position, velocity=0.0, step=STEP):
    """Return the positions of one robot, shaped (commands, joints), from its start on."""
    with closing(World(model, 1, step)) as world:
        position = np.atleast_2d(position).astype(float)
        start = JointState(position, np.full_like(position, velocity))
        world.reset(np.arange(1), model.physics(values[None]), start)
        path = []
        for command in commands:
            path.append(world.state().position[0])
            world.step(np.atleast_2d(command))
    return np.array(path)


def swing(config, commands=COMMANDS, start=(0.5, 1.0), **attributes):
    model = config.simulation.model
    return simulate(model, values_of(config, **attributes), commands, *start)[:, 0]


def episode(environment, robot, values, seed, steps=40):
    first, _ = environment.reset(np.array([robot]), values[None], [seed])
    actions = np.sin(np.arange(steps) / 3)[:, None, None] * np.ones((environment.robots, 1))
    return np.array([first[0], *(environment.step(each).observation[robot] for each in actions)])


def test_these_tests_cover_the_catalogue():
    assert {quantity.attribute for quantity in CATALOGUE} == MOTION.keys() | NOISE.keys()


@pytest.mark.parametrize(
    "attributes", [{}, *({key: MOTION[key]} for key in MOTION), MOTION], ids=str
)
def test_motion_matches_an_independent_integrator(config, attributes):
    expected = reference.swing(TIMES, COMMANDS, (0.5, 1.0), **attributes)
    assert swing(config, **attributes) == pytest.approx(expected, abs=3e-3)
    if attributes:
        assert np.abs(expected - reference.swing(TIMES, COMMANDS, (0.5, 1.0))).max() > 0.05


@pytest.mark.parametrize("step", [0.001, 0.005])
def test_friction_holds_below_its_level_and_slips_above(config, step):
    def travel(torque):
        values = values_of(config, friction=0.3)
        return simulate(config.simulation.model, values, [torque] * 20, 0.0, step=step)[-1, 0]

    assert travel(0.29) == pytest.approx(0, abs=1e-7)
    assert travel(0.4) == pytest.approx(
        0.1 / reference.inertia(0.6) * (19 * step) ** 2 / 2, rel=0.03
    )


def test_damping_too_stiff_for_an_explicit_step_creeps_at_torque_over_damping(config):
    assert 500 * STEP / reference.inertia(0.1) > 2
    angles = swing(config, [2.0] * 201, (0, 0), mass=0.1, damping=500)
    assert angles[-1] == pytest.approx(2 / 500, rel=0.01)


def test_armature_may_dwarf_the_link(config):
    angles = swing(config, [2.0] * 41, (0, 0), armature=15)
    assert angles[-1] == pytest.approx(2 / reference.inertia(0.6, 15) * 0.2**2 / 2, rel=0.005)


def test_a_delay_of_a_fraction_of_a_step_shifts_the_motion_by_just_that(config):
    whole, fraction, next_whole = (swing(config, delay=delay) for delay in (0.01, 0.011, 0.015))
    assert fraction - whole == pytest.approx(0.2 * (next_whole - whole), abs=1e-4)
    assert np.abs(fraction - whole).max() > 2e-3


def test_a_free_pendulum_keeps_its_energy_and_its_speed(config):
    angles = swing(config, np.zeros(2000), (2.0, 0))
    assert angles[-400:].max() == pytest.approx(2.0, abs=2e-3)
    assert swing(config, np.zeros(201), (0, 150))[-1] == pytest.approx(150, rel=0.002)


@pytest.mark.parametrize("armature", [(0, 0), (0.05, 0), (0, 0.03), (0.2, 0.03)])
def test_armature_acts_on_its_own_joint_of_a_double_pendulum(make_config, tmp_path, armature):
    (tmp_path / "double.urdf").write_text(reference.DOUBLE_PENDULUM_URDF)
    config = make_config(
        robot={"urdf": "double.urdf"}, parameters={"joint.*.armature": {"limits": [0, 1]}}
    )
    # The URDF lists the elbow first, and arrays follow the URDF.
    model, values = config.simulation.model, np.array(armature[::-1], dtype=float)
    path = simulate(model, values, [[-0.2, 0.5]] * 101, [-0.4, 0.9])
    expected = reference.double_swing(0.5, (0.9, -0.4), (0.5, -0.2), armature)
    assert path[-1, ::-1] == pytest.approx(expected, abs=5e-3)


def test_joint_limits_stop_a_joint(make_config, tmp_path):
    (tmp_path / "double.urdf").write_text(reference.DOUBLE_PENDULUM_URDF)
    model = make_config(robot={"urdf": "double.urdf"}).simulation.model
    path = simulate(model, np.zeros(0), [[1.5, 0]] * 300, [0, 0])
    assert path[:, 0].max() == pytest.approx(2, abs=0.1)


def test_a_prismatic_joint_falls_against_its_friction(make_config, tmp_path):
    (tmp_path / "lift.urdf").write_text("""<robot name="lift"><link name="rail"/><link name="hook"/>
      <link name="car"><inertial><mass value="2"/></inertial></link>
      <joint name="slide" type="prismatic"><parent link="rail"/><child link="car"/>
        <axis xyz="0 0 1"/><dynamics friction="4"/></joint>
      <joint name="weld" type="fixed"><parent link="car"/><child link="hook"/></joint></robot>""")
    model = make_config(robot={"urdf": "lift.urdf"}).simulation.model
    path = simulate(model, np.zeros(0), np.zeros(101), 0.0)
    assert path[-1, 0] == pytest.approx(-(9.81 - 4 / 2) * 0.5**2 / 2, rel=1e-3)


@pytest.mark.parametrize("attribute", NOISE)
def test_noise_has_its_deviation_in_its_own_channel_and_leaves_the_motion(config, attribute):
    def run(**attributes):
        with closing(make_environment(config, 16)) as environment:
            environment.reset(
                np.arange(16), np.tile(values_of(config, **attributes), (16, 1)), range(16)
            )
            steps = [environment.step(np.ones((16, 1))) for _ in range(150)]
        return np.array([each.observation for each in steps]), np.array(
            [each.state for each in steps]
        )

    sensed, truth = run(**{attribute: NOISE[attribute]})
    assert np.array_equal(truth, run()[0])
    turn = (sensed[..., 0] + 1j * sensed[..., 1]) / (truth[..., 0] + 1j * truth[..., 1])
    errors = {"noise": np.angle(turn), "velocity_noise": sensed[..., 2] - truth[..., 2]}
    noise = errors.pop(attribute)
    assert noise.std() == pytest.approx(NOISE[attribute], rel=0.05)
    assert errors.popitem()[1] == pytest.approx(0, abs=1e-12)
    for one, other in (
        (noise[1:], noise[:-1]),
        (noise[64:], noise[:-64]),
        (noise[:, 1:], noise[:, :-1]),
    ):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize(("attribute", "value"), (MOTION | NOISE).items())
def test_draws_neither_compound_nor_leak_nor_arrive_late(config, attribute, value):
    nominal, drawn = values_of(config), values_of(config, **{attribute: value})
    fresh = []
    for values in (nominal, drawn):
        with closing(make_environment(config, 1)) as environment:
            fresh.append(episode(environment, 0, values, seed=7))
    assert np.abs(fresh[0] - fresh[1]).max() > 0.01

    with closing(make_environment(config, 1)) as environment:
        episode(environment, 0, values_of(config, **MOTION | NOISE), seed=1, steps=13)
        for _ in range(3):
            assert episode(environment, 0, drawn, seed=7) == pytest.approx(fresh[1], abs=1e-9)
        assert episode(environment, 0, nominal, seed=7) == pytest.approx(fresh[0], abs=1e-9)


def test_robots_of_one_world_have_their_own_values_and_ignore_each_other_s_resets(config):
    values = values_of(config, **MOTION | NOISE)
    with closing(make_environment(config, 1)) as alone:
        expected = episode(alone, 0, values, seed=3)
    rng = np.random.default_rng(0)
    others = np.array([0, 1, 3])
    with closing(make_environment(config, 4)) as crowd:
        path = [crowd.reset(np.array([2]), values[None], [3])[0][0]]
        for step in range(40):
            if step % 7 == 0:
                crowd.reset(others, config.space.from_unit(rng.random((3, len(LIMITS)))), [4, 5, 6])
            path.append(crowd.step(np.full((4, 1), np.sin(step / 3))).observation[2])
    assert np.array(path) == pytest.approx(expected, abs=1e-9)


def test_a_range_of_zero_width_leaves_the_robot_as_its_urdf_says(config, make_config):
    plain = make_config(task="pendulum", parameters={}).simulation.model
    assert swing(config) == pytest.approx(
        simulate(plain, np.zeros(0), COMMANDS, 0.5, 1.0)[:, 0], abs=1e-7
    )


def test_a_fixed_value_acts_like_a_drawn_one(config, make_config):
    fixed = make_config(task="pendulum", parameters={"actuator.hinge.delay": {"nominal": 0.04}})
    path = simulate(fixed.simulation.model, np.zeros(0), COMMANDS, 0.5, 1.0)[:, 0]
    assert path == pytest.approx(swing(config, delay=0.04), abs=1e-7)


def test_the_published_urdf_loads_as_it_is_and_swings_at_its_own_period(real_pendulum):
    config = adr.load_config(real_pendulum)
    angles = simulate(config.simulation.model, config.space.nominal, np.zeros(800), 0.05)[:, 0]
    frequency = np.sqrt(0.67531 * 9.81 * 0.4338 / (0.0033459 + 0.67531 * 0.4338**2))
    assert angles == pytest.approx(0.05 * np.cos(frequency * np.arange(800) * STEP), abs=5e-4)
