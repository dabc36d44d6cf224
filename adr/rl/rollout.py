"""Rollout storage: what workers collect and the learner consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adr.core.arrays import Array, Images, Mask

# In distillation, the teacher and the student drive alternate robots.
TEACHER_ROBOTS = slice(0, None, 2)
STUDENT_ROBOTS = slice(1, None, 2)


@dataclass(frozen=True)
class Shapes:
    """The sizes of a rollout's arrays, which the networks must fit."""

    features: int
    state: int
    actions: int
    parameters: tuple[str, ...]
    image: tuple[int, int]  # Height and width, which are 0 without a camera


@dataclass(frozen=True)
class Rollout:
    """A stretch of experience. Every array starts with the axes (steps, robots)."""

    features: Array  # The actor's input: recent observations and actions
    state: Array  # Privileged: the observation of perfect sensors, and more
    parameters: Array  # Privileged: the episode's values, in unit coordinates
    action: Array  # As sampled, before clipping
    log_probability: Array
    explored: Mask  # The action had exploration noise. An evaluation's has none.
    reward: Array
    done: Mask
    terminated: Mask
    next_features: Array  # From before any reset, since a truncated episode still has a value
    next_state: Array  # Also from before any reset
    teacher_action: Array
    image: Images  # For the student's robots alone

    @classmethod
    def zeros(cls, shapes: Shapes, steps: int, robots: int) -> Self:
        def floats(*width: int) -> Array:
            return np.zeros((steps, robots, *width), np.float32)

        return cls(
            features=floats(shapes.features),
            state=floats(shapes.state),
            parameters=floats(len(shapes.parameters)),
            action=floats(shapes.actions),
            log_probability=floats(),
            explored=np.zeros((steps, robots), bool),
            reward=floats(),
            done=np.zeros((steps, robots), bool),
            terminated=np.zeros((steps, robots), bool),
            next_features=floats(shapes.features),
            next_state=floats(shapes.state),
            teacher_action=floats(shapes.actions),
            image=np.zeros((steps, robots // 2, *shapes.image, 3), np.uint8),
        )

    @classmethod
    def concatenate(cls, rollouts: Sequence[Self]) -> Self:
        """Put several workers' robots side by side."""
        fields = zip(*(vars(rollout).values() for rollout in rollouts), strict=True)
        return cls(*(np.concatenate(arrays, axis=1) for arrays in fields))

    def teacher_part(self) -> "Rollout":
        """Return the experience of the teacher's robots, which have no images."""
        part = Rollout(*(array[:, TEACHER_ROBOTS] for array in vars(self).values()))
        return replace(part, image=self.image[:, :, :0])
