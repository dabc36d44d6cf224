"""Plays an episode as training does, for the two exports of its policy to follow."""

from contextlib import closing

import numpy as np
import onnx
import onnxruntime

import adr
from adr.config import load_config
from adr.export.onnx import onnx_model
from adr.policy.network import PolicyNetwork
from adr.policy.robot_policy import pack_policy, unpack_policy
from adr.policy.runner import PolicyRunner
from adr.rl.environments import make_environment
from adr.rl.packaging import package_policy


def episode(directory):
    """Yield the readings of each step as training has them, with its action and its command."""
    config, network = adr.load_config(directory.config), directory.load_checkpoint()
    with closing(make_environment(config, 1)) as environment:
        observation, _ = environment.reset(np.arange(1), config.space.nominal[None], [3])
        runner = PolicyRunner(environment.action_size)
        runner.observe(observation)
        for _ in range(environment.episode_steps):
            image, senses = environment.render(np.arange(1)), environment.senses()
            action = runner.act(PolicyNetwork.from_checkpoint(network), image)
            readings = {name: getattr(senses, name) for name in ("position", "velocity", "goal")}
            readings |= {f"sensor_{name}": each for name, each in senses.sensors.items()}
            readings = {name: each[0].copy() for name, each in readings.items()}
            wanted = config.task.command(action.astype(float), senses)[0]
            yield readings | {"observation": observation[0], "image": image[0]}, action[0], wanted
            observation = environment.step(action).observation
            runner.observe(observation)


class UnderOnnx:
    def __init__(self, content):
        onnx.checker.check_model(content, full_check=True)
        self._session = onnxruntime.InferenceSession(content)
        self.ports = {each.name: each.shape[1] for each in self._session.get_inputs()}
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
    return slim, UnderOnnx(onnx_model(manifest, policy.network))


def packaged(directory):
    return package_policy(directory.trained_checkpoint(), load_config(directory.config))
