"""The built-in learner: PPO alone, or PPO as the teacher of a student."""

from collections.abc import Mapping

import numpy as np

from adr.core.arrays import Array
from adr.rl.algorithms import networks
from adr.rl.algorithms.distillation import Distillation
from adr.rl.algorithms.ppo import Ppo
from adr.rl.learner_config import TEACHER, LearnerConfig, RolloutPolicies, teachers_part
from adr.rl.rollout import STUDENTS, Rollout, Shapes


class Learner:
    def __init__(
        self, shapes: Shapes, recipe: LearnerConfig, checkpoint: Mapping[str, Array]
    ) -> None:
        self._names, self._anchor = shapes.parameters, recipe.anchor
        rng, taught = np.random.default_rng(recipe.seed), recipe.method == "student"
        own = teachers_part(checkpoint) if taught else checkpoint
        self._ppo = Ppo(shapes, recipe.control_period, rng, own, privileged=taught)
        self._student = Distillation(shapes, rng, checkpoint) if taught else None

    def policies(self) -> RolloutPolicies:
        return RolloutPolicies.from_checkpoint(self.checkpoint(), self._names)

    def checkpoint(self) -> dict[str, Array]:
        """The policy for the robot is at the top, whoever that is."""
        if self._student is None:
            return networks.flat(self._ppo.tree)
        return networks.flat(self._student.tree | {TEACHER: self._ppo.tree})

    def update(self, rollout: Rollout, success_rate: float = 0.0) -> None:
        if self._student is None:
            self._ppo.update(rollout, success_rate, self._anchored(rollout, slice(None)))
        else:
            self._ppo.update(rollout.of_teachers(), success_rate)
            self._student.update(rollout, self._anchored(rollout, STUDENTS))

    def _anchored(self, rollout: Rollout, robots: slice) -> Array | None:
        if self._anchor is None:
            return None
        return np.array(list(map(self._anchor.mean, rollout.features[:, robots], rollout.image)))
