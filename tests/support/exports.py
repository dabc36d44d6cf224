"""Runs with made-up policies, and episodes as training has them, for their exports to follow."""

import re
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import adr
from adr.config import load_config
from adr.export.onnx import onnx_model
from adr.policy.network import HISTORY_LENGTH, PolicyNetwork
from adr.policy.robot_policy import pack_policy, unpack_policy
from adr.policy.runner import PolicyRunner
from adr.rl.environments import make_environment
from adr.rl.packaging import package_policy
from adr.store import RunDirectory

USER_TASK = """
import math
import numpy as np
import adr

class Own:
    duration = 1.0
    def __init__(self, robot): self.calls = 0
    def start(self, rng): return adr.Start(rng.uniform(-1, 1, 2), goal=[0.3])
    def command(self, action, senses): return action * [3, 0.1]
    def reward(self, truth, action): return np.zeros(len(action))
    def on_track(self, truth): return truth.time > 0
    def observe(self, senses):
        q, v, goal, time = senses.position, senses.velocity, senses.goal, senses.time
        {}
"""


def episode(directory):
    """Yield the readings of each step as training has them, with its action and its command."""
    config = adr.load_config(directory.config)
    network = PolicyNetwork.from_checkpoint(directory.load_checkpoint())
    with closing(make_environment(config, 1)) as environment:
        observation, _ = environment.reset(np.arange(1), config.space.nominal[None], [3])
        runner = PolicyRunner(environment.action_size)
        runner.observe(observation)
        for _ in range(environment.episode_steps):
            image, senses = environment.render(np.arange(1)), environment.senses()
            action = runner.act(network, image)
            readings = {name: getattr(senses, name) for name in ("position", "velocity", "goal")}
            readings |= {f"sensor_{name}": value for name, value in senses.sensors.items()}
            readings = {name: value[0].copy() for name, value in readings.items()}
            command = config.task.command(action.astype(float), senses)[0]
            yield readings | {"observation": observation[0], "image": image[0]}, action[0], command
            observation = environment.step(action).observation
            runner.observe(observation)


class OnnxPolicy:
    """An ONNX export, stepped as a `RobotPolicy` is. It runs two robots, to test batches."""

    def __init__(self, content):
        onnx.checker.check_model(content, full_check=True)
        self._session = onnxruntime.InferenceSession(content)
        self.ports = {port.name: port.shape[1] for port in self._session.get_inputs()}
        self._memory = np.zeros((2, self.ports["memory"]))

    def act(self, **readings):
        inputs = {name: np.array([readings[name]] * 2) for name in self.ports.keys() - {"memory"}}
        commands, self._memory, actions = self._session.run(None, inputs | {"memory": self._memory})
        self.action = actions[1]
        return commands[1]


def both_exports(directory, joints=None):
    policy = packaged(directory)
    manifest = policy.manifest.for_joints(joints)
    slim = unpack_policy(pack_policy(manifest, policy.network), "policy.npz", None)
    return slim, OnnxPolicy(onnx_model(manifest, policy.network))


def packaged(directory):
    return package_policy(directory.trained_checkpoint(), load_config(directory.config))


def with_random_policy(config, path):
    """Return a run directory whose network has weights of a trained one's size."""
    adr.Controller(config, directory=path).close()
    with closing(make_environment(config, 1)) as environment:
        observation, _ = environment.reset(np.arange(1), config.space.nominal[None], [0])
    actions, rng = environment.action_size, np.random.default_rng(0)
    sizes = [HISTORY_LENGTH * (observation.shape[1] + actions), 32, 32, actions]
    arrays = {
        "features/mean": 0.1 * rng.normal(size=sizes[0]),
        "features/variance": rng.uniform(0.5, 2, sizes[0]),
        "features/count": np.array(3200),
        "log_std": np.zeros(actions),
    }
    for layer, shape in enumerate(pairwise(sizes)):
        arrays[f"actor/{layer}/weight"] = rng.normal(size=shape) / np.sqrt(shape[0])
        arrays[f"actor/{layer}/bias"] = 0.1 * rng.normal(size=shape[1])
    checkpoint = {name: array.astype(np.float32) for name, array in arrays.items()}
    RunDirectory(path).save_checkpoint(checkpoint)
    return RunDirectory(path)


def assert_they_follow(exports, directory, order=slice(None)):
    steps = list(episode(directory))
    assert np.ptp([action for _, action, _ in steps], axis=0).min() > 0.01
    for policy in exports:
        for readings, action, expected in steps:
            readings = readings | {name: readings[name][order] for name in ("position", "velocity")}
            given = policy.act(**readings)
            assert policy.action == pytest.approx(action, abs=1e-5)
            assert given == pytest.approx(expected[order], abs=1e-4)


def run_of_user_task(body, tmp_path, make_config):
    module = re.sub(r"\W", "_", tmp_path.name)
    (tmp_path / f"{module}.py").write_text(USER_TASK.replace("{}", body))
    urdf = Path(adr.__file__).parent / "tasks/cartpole.urdf"
    config = make_config(task=f"{module}:Own", robot={"urdf": str(urdf)})
    return with_random_policy(config, tmp_path / "run")
