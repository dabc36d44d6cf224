"""Trains Stable-Baselines3's PPO on a task for a while, and prints how it went as JSON.

    python benchmarks/rival.py TASK SETUP SEED SECONDS

It trains at the nominal values alone, so its world lacks the parts that randomization needs.
"""

import copy
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecNormalize

import adr
from adr.rl.environments import make_environment
from adr.sim.engines.bullet import pybullet
from adr.tasks import cartpole, pendulum

TUNED = {"gamma": 0.98, "gae_lambda": 0.92, "learning_rate": 1e-3, "n_epochs": 4, "batch_size": 512}
ROLLOUT = 4096
EPISODES = 128
STARTED = psutil.Process().create_time()


def plain_world(urdf: Path) -> int:
    """Return a PyBullet client that holds one robot, without motors or damping."""
    client = pybullet.connect(pybullet.DIRECT)
    pybullet.setTimeStep(0.005, client)
    pybullet.setGravity(0, 0, -9.81, client)
    flags = pybullet.URDF_USE_INERTIA_FROM_FILE
    pybullet.loadURDF(str(urdf), useFixedBase=True, flags=flags, physicsClientId=client)
    pybullet.changeDynamics(0, -1, linearDamping=0, angularDamping=0, physicsClientId=client)
    for joint in range(pybullet.getNumJoints(0, client)):
        pybullet.setJointMotorControl2(
            0, joint, pybullet.VELOCITY_CONTROL, force=0, physicsClientId=client
        )
    return client


def drive(client: int, force: float) -> None:
    """Drive the first joint for one control period."""
    for _ in range(4):
        pybullet.setJointMotorControl2(0, 0, pybullet.TORQUE_CONTROL, 0, 0, force, 0, 1, -1, client)
        pybullet.stepSimulation(client)


class PlainPendulum(gymnasium.Env):
    """The task as one would write it for one robot: far quicker than `adr/Pendulum-v0`."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), np.float32)
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self):
        self._client = plain_world(pendulum.URDF)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps, angle = 0, self.np_random.uniform(-math.pi, math.pi)
        pybullet.resetJointState(0, 0, angle, 0, self._client)
        return np.array([-math.cos(angle), -math.sin(angle), 0], np.float32), {}

    def step(self, action):
        action = float(action[0])
        drive(self._client, 2 * action)
        angle, speed, _, _ = pybullet.getJointState(0, 0, self._client)
        self._steps, tilt = self._steps + 1, angle % (2 * math.pi) - math.pi
        balance = math.exp(-((tilt / 0.3) ** 2) - (speed / 3) ** 2)
        reward = (1 - (tilt / math.pi) ** 2 + balance) / 2 - 0.002 * speed**2 - 0.01 * action**2
        observation = np.array([math.cos(tilt), math.sin(tilt), speed], np.float32)
        return observation, reward, False, self._steps == 250, {}


class PlainCartpole(gymnasium.Env):
    """The same for `adr/Cartpole-v0`."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (5,), np.float32)
    action_space = PlainPendulum.action_space

    def __init__(self):
        self._client = plain_world(cartpole.URDF)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps, (cart, angle) = 0, self.np_random.uniform([-0.2, -0.5], [0.2, 0.5])
        pybullet.resetJointState(0, 0, cart, 0, self._client)
        pybullet.resetJointState(0, 1, angle, 0, self._client)
        return np.array([cart, -math.cos(angle), -math.sin(angle), 0, 0], np.float32), {}

    def step(self, action):
        action = float(action[0])
        drive(self._client, 12 * action)
        states = pybullet.getJointStates(0, (0, 1), self._client)
        (cart, cart_speed, _, _), (angle, speed, _, _) = states
        self._steps, tilt = self._steps + 1, angle % (2 * math.pi) - math.pi
        height = (1 + math.cos(tilt)) / (2 + (speed / 6) ** 2)
        balance = math.exp(-((tilt / 0.4) ** 2) - (speed / 4) ** 2)
        reward = (1 - 0.6 * cart**2) * (0.1 + 0.45 * height + 0.45 * balance) - 0.01 * action**2
        observation = [cart, math.cos(tilt), math.sin(tilt), cart_speed, speed]
        return np.array(observation, np.float32), reward, abs(cart) > 1, self._steps == 300, {}


PLAIN = {"pendulum": PlainPendulum, "cartpole": PlainCartpole}


class BatchedWorld(VecEnv):
    """`adr`'s own batched simulation, under the rival's learner."""

    def __init__(self, config, robots):
        self._world, self._rng = make_environment(config, robots), np.random.default_rng(0)
        plain = PLAIN[config.task_name]
        super().__init__(robots, plain.observation_space, plain.action_space)

    def reset(self):
        return self._reset(np.arange(self.num_envs))

    def _reset(self, robots):
        seeds = self._rng.integers(2**32, size=len(robots)).tolist()
        return self._world.reset(robots, np.zeros((len(robots), 0)), seeds)[0]

    def step_async(self, actions):
        self._actions = actions

    def step_wait(self):
        step = self._world.step(self._actions)
        observation, infos = step.observation.copy(), [{} for _ in step.done]
        if len(ended := np.flatnonzero(step.done)):
            observation[ended] = self._reset(ended)
        for robot in ended:
            infos[robot]["terminal_observation"] = step.observation[robot]
            infos[robot]["TimeLimit.truncated"] = not step.terminated[robot]
        return observation, step.reward, step.done, infos

    def get_attr(self, *_):
        return [None] * self.num_envs

    def close(self, *_):
        pass

    set_attr = env_method = env_is_wrapped = close


def vectorized(kind: str, count: int, config) -> VecEnv:
    if kind == "batched":
        return BatchedWorld(config, count)
    makers = [PLAIN[config.task_name]] * count
    return DummyVecEnv(makers) if kind == "dummy" else SubprocVecEnv(makers, "fork")


def success(config, policy, moments) -> float:
    world = make_environment(config, EPISODES)
    observation, _ = world.reset(np.arange(EPISODES), np.zeros((EPISODES, 0)), range(EPISODES))
    for _ in range(world.episode_steps):
        scaled = np.clip((observation - moments.mean) / np.sqrt(moments.var + 1e-8), -10, 10)
        step = world.step(policy.predict(scaled, deterministic=True)[0])
        observation = step.observation
    world.close()
    return step.success.mean()


def main(task: str, setup: str, seed: int, seconds: float) -> None:
    kind, count, threads = setup.split("-")
    torch.set_num_threads(int(threads))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nominal.yaml").write_text(f"task: {task}\nparameters: {{}}\n")
        config = adr.load_config(Path(folder, "nominal.yaml"))
    env = VecNormalize(vectorized(kind, int(count), config), gamma=TUNED["gamma"])
    model, moments = PPO("MlpPolicy", env, n_steps=ROLLOUT // int(count), seed=seed, **TUNED), []
    began = time.time() - STARTED
    while time.time() - STARTED < seconds:
        model.learn(ROLLOUT, reset_num_timesteps=False)
        weights = copy.deepcopy((model.policy.state_dict(), env.obs_rms))
        moments.append((time.time() - STARTED, model.num_timesteps, weights))
    env.close()
    (first, first_steps, _), (last, last_steps, _) = moments[0], moments[-1]
    report = {
        "steps_per_second": (last_steps - first_steps) / (last - first),
        "seconds": None,
        "began": began,
    }
    scored = 0.0
    for moment, _, (weights, scale) in moments:
        if moment >= scored + 0.9 and report["seconds"] is None:
            model.policy.load_state_dict(weights)
            scored = moment
            if success(config, model.policy, scale) >= 0.9:
                report["seconds"] = moment
    print(f"\n{json.dumps(report)}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
