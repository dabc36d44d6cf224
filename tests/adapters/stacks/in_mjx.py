"""Runs in MuJoCo Playground's environment: the bench moves as drawn, and Brax's PPO reports."""

import sys
from functools import partial

import jax
import mujoco
import numpy as np
from ml_collections import ConfigDict
from mujoco import mjx
from mujoco_playground import MjxEnv, State

import adr

from support import bench

ENVIRONMENTS = 4


class Bench(MjxEnv):
    xml_path, action_size = "", 4

    def __init__(self):
        period = bench.STEP * bench.STEPS_PER_CONTROL
        super().__init__(ConfigDict({"ctrl_dt": period, "sim_dt": bench.STEP}))
        self._mj_model = mujoco.MjModel.from_xml_string(bench.xml())
        self._mjx_model = mjx.put_model(self._mj_model, impl="jax")

    mj_model = property(lambda self: self._mj_model)
    mjx_model = property(lambda self: self._mjx_model)

    def reset(self, rng):
        data = mjx.make_data(self.mj_model, impl="jax")
        return State(data, data.qpos, *jax.numpy.zeros(2), {}, {})

    def step(self, state, action):
        def advance(_, data):
            return mjx.step(self.mjx_model, data.replace(ctrl=action))

        data = jax.lax.fori_loop(0, bench.STEPS_PER_CONTROL, advance, state.data)
        return state.replace(data=data, obs=data.qpos, reward=jax.numpy.ones(()))


def remember(model, in_axes, values):
    draws[:] = [
        {name: column[row] for name, column in values.items()} for row in range(ENVIRONMENTS)
    ]
    return model, in_axes


controller, draws, keys = (
    adr.connect(sys.argv[1]),
    [],
    jax.random.split(jax.random.key(0), ENVIRONMENTS),
)
env = Bench()
with adr.randomize_mjx(env, controller, remember) as options:
    options["randomization_fn"](env.mjx_model, keys)  # The next draws must not build on these.
    randomize = partial(options["randomization_fn"], rng=keys)
    wrapped = options["wrap_env_fn"](
        env, episode_length=bench.CONTROLS + 1, randomization_fn=randomize
    )
    state, step = jax.jit(wrapped.reset)(jax.random.key_data(keys)), jax.jit(wrapped.step)
    for _ in range(3):
        motion = []
        for index in range(bench.CONTROLS + 1):
            state = step(state, np.tile(bench.control(index), (ENVIRONMENTS, 1)).astype(np.float32))
            motion.append(state.obs)
        for index, draw in enumerate(draws):
            np.testing.assert_allclose(
                np.array(motion)[:-1, index], bench.reference(draw), atol=0.004
            )
status = controller.status()
assert (status.episodes, status.steps) == (
    3 * ENVIRONMENTS,
    3 * ENVIRONMENTS * (bench.CONTROLS + 1),
)
assert status.mean_return == bench.CONTROLS + 1
