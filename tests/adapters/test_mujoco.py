"""The catalogue's quantities in Gymnasium's MuJoCo environments, and in any other `MjModel`."""

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TransformObservation

import adr

from support import bench

ALL = bench.FIELDS | bench.WORLD | bench.DELAYS
JUDGED = {"strategy": "fixed", "success_return": 0}


class Bench(MujocoEnv):
    metadata = {"render_modes": ["human", "rgb_array", "depth_array", "rgbd_tuple"]}  # noqa: RUF012

    def __init__(self, path):
        space = gymnasium.spaces.Box(-np.inf, np.inf, (14,), np.float64)
        super().__init__(str(path), bench.STEPS_PER_CONTROL, space)

    def reset_model(self):
        self.set_state(self.init_qpos, self.init_qvel)
        return self._get_obs()

    def step(self, action):
        self.do_simulation(action, self.frame_skip)
        return self._get_obs(), 0.0, False, False, {}

    def _get_obs(self):
        return np.r_[self.data.qpos, self.data.qvel]


class OwnLoop(gymnasium.Env):
    """It steps MuJoCo by itself, and builds its model anew at each reset."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (7,), np.float64)
    action_space = gymnasium.spaces.Box(-10, 10, (4,), np.float64)
    dt = bench.STEP * bench.STEPS_PER_CONTROL

    def __init__(self):
        self.reset()

    def reset(self, *, seed=None, options=None):
        self.model = mujoco.MjModel.from_xml_string(bench.xml())
        self.data = mujoco.MjData(self.model)
        return self.data.qpos.copy(), {}

    def step(self, action):
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, bench.STEPS_PER_CONTROL)
        return self.data.qpos.copy(), 0.0, False, False, {}


@pytest.fixture
def model_file(tmp_path):
    (tmp_path / "bench.xml").write_text(bench.xml())
    return tmp_path / "bench.xml"


def without_robot(make_config, parameters):
    return adr.Controller(make_config(parameters=parameters, adaptation=JUDGED))


def at(**values):
    return {name: {"limits": [v, v + 1], "range": [v, v]} for name, v in values.items()}


def run(env, **options):
    """Return an episode's values, and its observations after each step."""
    _, info = env.reset(**options)
    steps = [env.step(bench.control(index))[0] for index in range(bench.CONTROLS)]
    return info["adr_values"], np.array(steps)


@pytest.mark.parametrize("name", ALL)
def test_each_quantity_moves_the_robot_as_if_the_file_had_it(name, make_config, model_file):
    nominal, *limits = ALL[name]
    value = max(limits, key=lambda limit: abs(limit - nominal))
    with adr.Randomize(Bench(model_file), without_robot(make_config, at(**{name: value}))) as env:
        _, motion = run(env)
    expected = bench.reference({name: value})
    assert np.abs(expected - bench.reference({})).max() > 0.02
    assert motion[:, :7] == pytest.approx(expected, abs=1e-6)


def test_draws_do_not_compound_and_closing_leaves_the_model_as_it_was(make_config, model_file):
    bare = Bench(model_file)
    with adr.Randomize(bare, without_robot(make_config, bench.parameters(ALL))) as env:
        for _ in range(12):
            values, motion = run(env)
            assert motion[:, :7] == pytest.approx(bench.reference(values), abs=1e-5)
    bare.reset()
    after = [bare.step(bench.control(index))[0][:7] for index in range(bench.CONTROLS)]
    assert after == pytest.approx(bench.reference({}), abs=1e-9)


def test_an_environment_with_its_own_loop_that_rebuilds_its_model(make_config):
    parameters = bench.parameters(bench.FIELDS) | at(**{"actuator.hinge.delay": 0.02})
    with adr.Randomize(OwnLoop(), without_robot(make_config, parameters)) as env:
        for _ in range(3):
            values, motion = run(env)
            assert motion == pytest.approx(bench.reference(values), abs=1e-5)


def test_a_bare_model_takes_the_draws_of_a_batch(make_config):
    controller = without_robot(make_config, bench.parameters(bench.FIELDS))
    env = OwnLoop()
    writer = adr.mujoco_writer(env.model, controller)
    with adr.RandomizeBatch(controller, 3) as batch:
        for row in batch.draw():
            writer.write(row)
            mujoco.mj_resetData(env.model, env.data)
            motion = [env.step(bench.control(index))[0] for index in range(bench.CONTROLS)]
            expected = bench.reference(dict(zip(batch.names, row, strict=True)))
            assert motion == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('type="plane"', 'type="plane" priority="1" friction="0.9"'),
        (
            "</worldbody>",
            '</worldbody><contact><pair geom1="floor" geom2="runner" solref="0.1 1"/></contact>',
        ),
    ],
    ids=["the ground outranks it", "a pair"],
)
def test_friction_is_the_effective_one(old, new, make_config, model_file):
    text = (
        bench.xml()
        .replace(old, new)
        .replace('<geom type="plane"', '<geom name="floor" type="plane"')
    )
    model_file.write_text(text.replace('mass="1" friction', 'name="runner" mass="1" friction'))
    values = {"link.sled.friction": 0.3}
    with adr.Randomize(Bench(model_file), without_robot(make_config, at(**values))) as env:
        assert run(env)[1][:, 1] == pytest.approx(bench.reference(values)[:, 1], abs=1e-5)


def test_sensor_faults_reach_the_observation_and_not_the_motion(make_config, model_file):
    faults = {
        "sensor.slide.noise": 0.1,
        "sensor.slide.velocity_noise": 0.5,
        "sensor.spin.bias": 0.2,
        "sensor.roll.delay": 0.025,
        "sensor.ball_x.quantization": 0.01,
    }
    doubled = TransformObservation(Bench(model_file), lambda observation: 2 * observation, None)
    with adr.Randomize(doubled, without_robot(make_config, at(**faults))) as env:
        sensed = np.array([run(env)[1] for _ in range(20)]) / 2
        assert env.reset()[0][5] == pytest.approx(2 * 0.2)
    with adr.Randomize(
        Bench(model_file), without_robot(make_config, at(**{"world.slope": 0}))
    ) as env:
        true = run(env)[1]
    error = sensed - true
    assert error[..., [1, 8]].std(axis=(0, 1)) == pytest.approx([0.1, 0.5], rel=0.1)
    assert error[..., 5] == pytest.approx(0.2)
    assert sensed[0, 3:][:, [6, 13]] == pytest.approx((true[1:-2] + true[:-3])[:, [6, 13]] / 2)
    assert sensed[0, :, 3] == pytest.approx(true[:, 3].round(2))
    assert not error[..., [0, 2, 4]].any()


def test_a_servo_follows_its_biased_encoder(make_config, model_file):
    weightless = {"world.gravity": 0, "joint.hinge.friction": 0, "sensor.hinge.bias": 0.1}
    with adr.Randomize(Bench(model_file), without_robot(make_config, at(**weightless))) as env:
        env.reset()
        sensed = [env.step(np.array([0.3, 0, 0, 0]))[0] for _ in range(400)][-1]
        assert (sensed[0], env.unwrapped.data.qpos[0]) == pytest.approx((0.3, 0.2), abs=1e-3)


def gymnasium_config(make_config, name, parameters):
    robot = {"mjcf": gymnasium.make(name).unwrapped.fullpath}
    return make_config(robot=robot, parameters=parameters, adaptation=JUDGED)


@pytest.mark.parametrize(
    "name", ["Hopper-v5", "Walker2d-v5", "HalfCheetah-v5", "Ant-v5", "Humanoid-v5"]
)
def test_ranges_without_width_change_nothing(name, make_config):
    one = {"relative": True, "limits": [0.5, 2], "range": [1, 1]}
    parameters = dict.fromkeys(("link.*.mass", "link.*.friction", "joint.*.damping"), one)
    parameters |= {"actuator.*.gain": one}
    parameters |= {
        key: {"limits": [0, 0.1], "range": [0, 0]}
        for key in ("actuator.*.delay", "sensor.*.velocity_noise")
    }
    parameters = {key: {**section} for key, section in parameters.items()}
    controller = adr.Controller(gymnasium_config(make_config, name, parameters))
    with adr.Randomize(gymnasium.make(name), controller) as env, gymnasium.make(name) as bare:
        for seed in (1, None):
            assert env.reset(seed=seed)[0] == pytest.approx(bare.reset(seed=seed)[0])
            for action in np.random.default_rng(0).uniform(
                -0.4, 0.4, (25, *bare.action_space.shape)
            ):
                assert env.step(action)[0] == pytest.approx(bare.step(action)[0], abs=1e-5)


def test_the_gyroscope_is_a_free_base_s_angular_velocity(make_config):
    controller = without_robot(make_config, at(**{"sensor.gyro_y.bias": 0.3}))
    with adr.Randomize(gymnasium.make("Ant-v5"), controller) as env:
        error = env.reset(seed=0)[0] - gymnasium.make("Ant-v5").reset(seed=0)[0]
    assert error == pytest.approx(0.3 * (np.arange(len(error)) == 17))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_hopper_passes_gymnasium_s_checker_and_takes_custom_values_too(make_config):
    parameters = {
        "link.torso.mass": {"limits": [2, 6], "range": [2, 6]},
        "sensor.*.noise": {"limits": [0, 0.1], "range": [0, 0.1], "shared": True},
        "custom.wind": {"limits": [0, 5], "range": [0, 5]},
    }
    controller = adr.Controller(gymnasium_config(make_config, "Hopper-v5", parameters))

    def blow(env, values):
        env.model.opt.wind[0] = values["custom.wind"]

    with pytest.raises(adr.InputError, match=r"nothing applies custom\.wind"):
        adr.Randomize(gymnasium.make("Hopper-v5"), controller)
    with adr.Randomize(gymnasium.make("Hopper-v5"), controller, blow) as env:
        check_env(env, skip_render_check=True)
        values, model = env.reset()[1]["adr_values"], env.unwrapped.model
        assert model.body("torso").mass == values["link.torso.mass"]
        assert model.opt.wind[0] == values["custom.wind"]


def test_with_apply_and_no_custom_parameter_all_is_left_to_it(make_config, model_file):
    controller = without_robot(make_config, at(**{"link.arm.mass": 2, "wind": 1}))
    with adr.Randomize(Bench(model_file), controller, lambda env, values: None) as env:
        assert run(env)[1][:, :7] == pytest.approx(bench.reference({}), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("joint.hinge.backlash", r"cannot take joint\.hinge\.backlash\. .* It takes: link\.mass"),
        ("wind", "cannot take wind"),
        ("link.arn.mass", 'no link "arn". Did you mean "arm"'),
        ("link.*.mass", "a pattern needs a robot"),
        ("actuator.slide.kp", "no such servo"),
        ("actuator.sled_z.delay", '"sled_z" has no actuator'),
        ("link.arm.friction", "never touches the ground"),
        ("link.sled.rolling_friction", "needs a condim of 6"),
        (
            "sensor.attitude_yaw.noise",
            r"cannot take sensor\.attitude_yaw.* the encoders and the gyroscope",
        ),
        ("sensor.hinge.noise", "Pass it as observe"),
    ],
)
def test_what_cannot_be_applied_is_refused_at_the_start(name, message, make_config):
    with pytest.raises(adr.InputError, match=message):
        adr.Randomize(OwnLoop(), without_robot(make_config, at(**{name: 1})))


def test_impossible_limits_are_refused_without_a_robot_too(make_config):
    for name, message in (("link.arm.mass", "above 0"), ("actuator.hinge.delay", "negative")):
        with pytest.raises(adr.InputError, match=message):
            adr.Randomize(OwnLoop(), without_robot(make_config, {name: {"limits": [-1, 1]}}))


def test_an_observation_that_the_step_goes_on_to_change_is_not_replaced(make_config, model_file):
    class Scaled(Bench):
        def step(self, action):
            observation, *rest = super().step(action)
            return 10 * observation, *rest

    controller = without_robot(make_config, at(**{"sensor.hinge.noise": 0}))
    with (
        adr.Randomize(Scaled(model_file), controller) as env,
        pytest.raises(adr.InputError, match="observe="),
    ):
        run(env)


def test_wrapping_an_environment_again_leaves_nothing_of_the_first_time(make_config, model_file):
    inner = TransformObservation(Bench(model_file), lambda observation: observation, None)
    controller = without_robot(make_config, bench.parameters(ALL))
    run(adr.Randomize(inner, controller))
    with adr.Randomize(inner, controller) as env:
        for _ in range(2):
            values, motion = run(env)
            assert motion[:, :7] == pytest.approx(bench.reference(values), abs=1e-5)
