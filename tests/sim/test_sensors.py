"""Sensors' faults, timing and pushes, against their definitions."""

from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from adr.rl.environments import make_environment
from adr.tasks import quadruped
from adr.tasks.environment import Environment
from adr.tasks.probe import ProbeTask

from support import reference

ROBOTS = 32
STEPS = 200
PERIOD = 0.02
WHEEL = """<robot name="wheel"><link name="stand"/>
  <link name="wheel"><inertial><mass value="1"/><inertia ixx="0.1" iyy="0.1" izz="0.1"/></inertial>
  </link><joint name="axle" type="continuous"><parent link="stand"/><child link="wheel"/></joint>
</robot>"""
WAVE = np.sin(np.arange(STEPS) / 8)


def record(config, actions, robots=ROBOTS, engine="pybullet"):
    """Return what was sensed and what was true, shaped (steps, robots, channels)."""
    model = config.simulation.model
    with closing(Environment(ProbeTask(model, 1, 100), model, robots, engine)) as environment:
        environment.reset(np.arange(robots), np.zeros((robots, 0)), range(robots))
        steps = [
            environment.step(np.full((robots, environment.action_size), action))
            for action in actions
        ]
    return np.array([step.observation for step in steps]), np.array([step.state for step in steps])


def fixed(values):
    return {name: {"nominal": value} for name, value in values.items()}


@pytest.fixture
def turn_wheel(make_config, tmp_path):
    """An action of 1 accelerates this wheel by 10 rad/s². The channels are angle and speed."""
    (tmp_path / "wheel.urdf").write_text(WHEEL)
    return lambda values, actions=WAVE: record(
        make_config(robot={"urdf": "wheel.urdf"}, parameters=fixed(values)), actions
    )


@pytest.fixture
def sense(turn_wheel):
    def sense(**faults):
        sensed, truth = turn_wheel({f"sensor.axle.{key}": value for key, value in faults.items()})
        assert np.array_equal(truth, turn_wheel({})[1])
        return sensed, truth

    return sense


@pytest.mark.parametrize(("fault", "channel"), [("noise", 0), ("velocity_noise", 1)])
def test_noise_is_white_with_its_std_in_its_own_channel(sense, fault, channel):
    errors = np.subtract(*sense(**{fault: 0.03}))
    noise = errors[..., channel]
    assert noise.std() == pytest.approx(0.03, rel=0.03)
    assert not errors[..., 1 - channel].any()
    for one, other in (
        (noise[1:], noise[:-1]),
        (noise[64:], noise[:-64]),
        (noise[:, 1:], noise[:, :-1]),
    ):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.05


def test_a_bias_is_added(sense):
    errors = np.subtract(*sense(bias=-0.2))
    assert errors == pytest.approx(np.broadcast_to([-0.2, 0], errors.shape))


def test_drift_is_a_random_walk(sense):
    drift = np.subtract(*sense(drift=0.1))[..., 0]
    for steps in (1, 10):
        assert np.diff(drift[::steps], axis=0).std() == pytest.approx(
            0.1 * np.sqrt(steps * PERIOD), rel=0.08
        )


def test_quantization_rounds_and_saturation_clips(sense):
    sensed, truth = sense(quantization=0.05, saturation=1.5)
    assert truth[..., 0].max() > 2
    assert sensed[..., 0] == pytest.approx(
        np.clip(np.round(truth[..., 0] / 0.05) * 0.05, -1.5, 1.5)
    )
    assert np.array_equal(sensed[..., 1], truth[..., 1])


def test_a_delay_may_be_a_fraction_of_a_period(sense):
    sensed, truth = sense(delay=2.25 * PERIOD)
    assert sensed[3:] == pytest.approx(0.75 * truth[1:-2] + 0.25 * truth[:-3])


def test_a_dropped_sample_repeats_the_last(sense):
    sensed, truth = sense(dropout=0.3)
    dropped = (sensed != truth).any(axis=-1)[1:]
    assert dropped.mean() == pytest.approx(0.3, abs=0.02)
    assert np.array_equal(sensed[1:][dropped], sensed[:-1][dropped])


def test_jitter_makes_each_command_late_by_a_uniform_fraction_of_it(turn_wheel):
    actions = np.resize([1, -1], STEPS)
    gained = np.diff(turn_wheel({"control.jitter": 0.012}, actions)[1][..., 1], axis=0) / 10
    lateness = (PERIOD - gained * actions[1:, None]) / 2
    assert np.quantile(lateness, [0, 0.25, 0.5, 1]) == pytest.approx(
        [0, 0.003, 0.006, 0.012], abs=3e-4
    )


def test_a_missed_deadline_keeps_the_last_command(turn_wheel):
    actions = np.linspace(0.1, 1, STEPS)
    applied = np.diff(turn_wheel({"control.missed": 0.2}, actions)[1][..., 1], axis=0) / (
        10 * PERIOD
    )
    missed = ~np.isclose(applied, actions[1:, None])[1:]
    assert missed.mean() == pytest.approx(0.2, abs=0.02)
    assert applied[1:][missed] == pytest.approx(applied[:-1][missed])


def test_a_control_period_changes_the_steps_of_an_episode_and_not_its_seconds(make_config):
    config = make_config(task="pendulum", parameters={"control.period": {"limits": [0.01, 0.04]}})
    with closing(make_environment(config, 2)) as environment:
        first, _ = environment.reset(np.arange(2), np.array([[0.0125], [0.04]]), [0, 0])
        steps = [environment.step(np.ones((2, 1))) for _ in range(400)]
    assert np.argmax([step.done for step in steps], axis=0).tolist() == [399, 124]
    start = np.arctan2(first[0, 1], first[0, 0]) + np.pi
    expected = reference.swing(np.array([0, 0.6]), [2, 2], (start, 0))[1]
    heights = [steps[47].state[0, 0], steps[14].state[1, 0]]
    assert heights == pytest.approx([-np.cos(expected)] * 2, abs=5e-3)


def test_pushes_have_their_force_rate_and_duration(make_config, tmp_path):
    (tmp_path / "sled.urdf").write_text(WHEEL.replace("continuous", "prismatic"))
    values = {"world.push": 4, "world.push_interval": 1.5, "world.push_duration": 0.05}
    config = make_config(robot={"urdf": "sled.urdf"}, parameters=fixed(values))
    force = np.abs(np.diff(record(config, np.zeros(600))[1][..., 1], axis=0)) / PERIOD
    pushes = ((force[1:] > 0) & (force[:-1] == 0)).sum()
    assert pushes == pytest.approx(ROBOTS * 12 / 1.5, rel=0.15)
    assert force.max() == pytest.approx(4, rel=0.01)
    # Only the part along the rail counts, which is 2/π on average.
    assert force.sum() * PERIOD / pushes == pytest.approx(4 * 0.05 * 2 / np.pi, rel=0.1)


@pytest.mark.parametrize("engine", ["pybullet", "mujoco"])
def test_an_imu_feels_gravity_at_rest_and_nothing_in_free_fall(make_config, engine):
    values = {
        "actuator.*.kp": 150,
        "actuator.*.kd": 1,
        "world.slope": 0.1,
        "sensor.gyro_y.bias": 0.3,
    }
    robot = {"urdf": str(quadruped.URDF), "base": "floating", "control": "position"}
    sensed, truth = record(
        make_config(robot=robot, parameters=fixed(values)), np.zeros(400), 1, engine
    )
    gyro, accelerometer, attitude = np.split(truth[:, 0, 24:33], 3, axis=1)
    falling = make_config(robot=robot | {"control": "torque", "ground": False})
    assert record(falling, np.zeros(5), 1, engine)[1][:, 0, 27:30] == pytest.approx(0, abs=1e-6)
    rotations = Rotation.from_euler("xyz", attitude)  # It tips over, and ends on its back.
    upward = rotations[-1].inv().apply(9.81 * np.array([np.sin(0.1), 0, np.cos(0.1)]))
    assert accelerometer[-30:].mean(axis=0) == pytest.approx(upward, abs=0.2)
    rates = (rotations[:-1].inv() * rotations[1:]).as_rotvec() / PERIOD
    assert np.abs(rates).max() > 2
    assert np.quantile(np.abs((gyro[1:] + gyro[:-1]) / 2 - rates), 0.9) < 0.1
    assert (sensed - truth[..., :33])[-1, 0].round(9).tolist() == [0] * 25 + [0.3] + [0] * 7
