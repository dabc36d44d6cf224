"""How a run learns, and who acts in its rollouts. Needs NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.policy.network import PolicyNetwork

if TYPE_CHECKING:  # The learner's process starts faster without it.
    from adr.config import Config

Method = Literal["ppo", "student"]
TEACHER = "teacher"
"""The part of a checkpoint that is the teacher's."""


@dataclass(frozen=True)
class LearnerConfig:
    control_period: float
    seed: int
    method: Method = "ppo"
    anchor: PolicyNetwork | None = None
    """A policy to stay close to."""


@dataclass(frozen=True)
class RolloutPolicies:
    policy: PolicyNetwork
    teacher: PolicyNetwork | None = None
    """Its features are the policy's, then the state, then the parameters in unit coordinates."""

    @classmethod
    def from_checkpoint(
        cls, arrays: Mapping[str, Array], names: Sequence[str]
    ) -> "RolloutPolicies":
        policy = PolicyNetwork.from_checkpoint(arrays)
        if not (own := teachers_part(arrays)):
            return cls(policy)
        teacher, ones = PolicyNetwork.from_checkpoint(own), np.ones(len(names), np.float32)
        (weight, bias), *later = teacher.layers
        weight = np.vstack([weight, *(own[f"actor_parameters/{name}"] for name in names)])
        teacher = replace(
            teacher,
            feature_mean=np.r_[teacher.feature_mean, own["state/mean"], ones / 2],
            feature_std=np.r_[teacher.feature_std, np.sqrt(own["state/variance"]), ones / 4],
            layers=((weight, bias), *later),
        )
        return cls(policy, teacher)


def learner_config_for(
    config: "Config", checkpoint: Mapping[str, Array], asked: Method | None = None
) -> LearnerConfig:
    """A run goes on as it began."""
    rig = config.require_task("training")[1].model.rig
    taught = teachers_part(checkpoint) if checkpoint else rig.camera
    usual: Method = "student" if taught else "ppo"
    if asked == "ppo" and rig.camera:
        raise InputError("a task with a camera is learned from a teacher. Pass --learner student.")
    if checkpoint and asked not in (None, usual):
        raise InputError(
            f"this run began with --learner {usual}. Leave --learner out, or choose another --dir."
        )
    return LearnerConfig(rig.control_period, config.seed, asked or usual)


def teachers_part(arrays: Mapping[str, Array]) -> dict[str, Array]:
    parts = ((name.partition("/"), array) for name, array in arrays.items())
    return {rest: array for (first, _, rest), array in parts if first == TEACHER}
