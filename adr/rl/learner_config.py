"""How a run learns, and which policies act in its rollouts. Needs NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from adr.core.arrays import Array, part_of
from adr.core.errors import InputError
from adr.policy.network import PolicyNetwork

if TYPE_CHECKING:  # The learner's process starts faster without it.
    from adr.config import Config

Method = Literal["ppo", "student"]
EPOCHS = 4  # How often an update goes through its rollouts, where the learner has the time
TEACHER = "teacher"  # The prefix of the teacher's arrays in a checkpoint


@dataclass(frozen=True)
class LearnerConfig:
    """The settings of the built-in learner."""

    control_period: float
    seed: int
    method: Method = "ppo"
    reference_policy: PolicyNetwork | None = None  # To stay close to, in fine-tuning


@dataclass(frozen=True)
class RolloutPolicies:
    """The policies that act in a rollout: the robot's, and in distillation also its teacher."""

    policy: PolicyNetwork
    teacher: PolicyNetwork | None = None  # Its inputs: features, state, then unit parameters

    @classmethod
    def from_checkpoint(cls, checkpoint: Mapping[str, Array], parameters: Sequence[str]) -> Self:
        policy = PolicyNetwork.from_checkpoint(checkpoint)
        if not (arrays := teacher_arrays(checkpoint)):
            return cls(policy)
        # Fold the state and the parameters into a plain network, scaled as PPO scales them.
        teacher = PolicyNetwork.from_checkpoint(arrays)
        ones = np.ones(len(parameters), np.float32)
        mean = np.r_[teacher.feature_mean, arrays["state/mean"], ones / 2]
        std = np.r_[teacher.feature_std, np.sqrt(arrays["state/variance"]), ones / 4]
        weight, bias = teacher.layers[0]
        weight = np.vstack([weight, *(arrays[f"actor_parameters/{name}"] for name in parameters)])
        layers = ((weight, bias), *teacher.layers[1:])
        return cls(policy, replace(teacher, feature_mean=mean, feature_std=std, layers=layers))


def learner_config_for(
    config: "Config", checkpoint: Mapping[str, Array], method: Method | None = None
) -> LearnerConfig:
    """Choose a run's learner. A resumed run keeps its method, and a camera needs a student."""
    rig = config.require_task("training")[1].model.rig
    has_teacher = teacher_arrays(checkpoint) if checkpoint else rig.camera
    usual: Method = "student" if has_teacher else "ppo"
    if method == "ppo" and rig.camera:
        raise InputError("a task with a camera is learned from a teacher. Pass --learner student.")
    if checkpoint and method not in (None, usual):
        raise InputError(
            f"this run began with --learner {usual}. Leave --learner out, or choose another --dir."
        )
    return LearnerConfig(rig.control_period, config.seed, method or usual)


def teacher_arrays(checkpoint: Mapping[str, Array]) -> dict[str, Array]:
    return part_of(checkpoint, TEACHER)
