"""The built-in learner, which turns rollouts into checkpoints."""

from collections.abc import Mapping

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.rl.algorithms import networks
from adr.rl.algorithms.distillation import Distillation
from adr.rl.algorithms.ppo import Ppo
from adr.rl.learner_config import EPOCHS, TEACHER, LearnerConfig, teacher_arrays
from adr.rl.rollout import STUDENT_ROBOTS, Rollout, Shapes


def check_gpu() -> None:
    if not networks.has_gpu():
        raise InputError(
            "the learner was given a GPU, but the JAX on its node uses only the CPU. "
            'Install its build for that GPU, as with pip install "jax[cuda13]".'
        )


class Learner:
    """PPO alone, or PPO as the privileged teacher of a student."""

    def __init__(self, shapes: Shapes, config: LearnerConfig, saved: Mapping[str, Array]) -> None:
        self._reference = config.reference_policy
        rng = np.random.default_rng(config.seed)
        distills = config.method == "student"
        self._ppo = Ppo(shapes, config, rng, teacher_arrays(saved) if distills else saved)
        self._student = Distillation(shapes, rng, saved) if distills else None

    def checkpoint(self) -> dict[str, Array]:
        """Return the state. The robot's policy is at the top level, and a teacher's under a key."""
        if self._student is None:
            return networks.to_checkpoint(self._ppo.state)
        return networks.to_checkpoint(self._student.state | {TEACHER: self._ppo.state})

    def update(self, rollout: Rollout, success_rate: float = 0.0, epochs: int = EPOCHS) -> None:
        if self._student is None:
            reference = self._reference_actions(rollout, slice(None))
            self._ppo.update(rollout, success_rate, epochs, reference)
        else:
            self._ppo.update(rollout.teacher_part(), success_rate, epochs)
            self._student.update(rollout, epochs, self._reference_actions(rollout, STUDENT_ROBOTS))

    def _reference_actions(self, rollout: Rollout, robots: slice) -> Array | None:
        if self._reference is None:
            return None
        return np.array(list(map(self._reference.mean, rollout.features[:, robots], rollout.image)))
