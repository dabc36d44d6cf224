"""What workers collect and the learner consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array, Images, Mask

TEACHERS, STUDENTS = slice(0, None, 2), slice(1, None, 2)
"""The robots that each drives, where there is a teacher."""


@dataclass(frozen=True)
class Rollout:
    """A stretch of experience. Every array starts with the axes (steps, robots)."""

    features: Array
    """What the actor saw."""
    state: Array
    """The observation without faults, and more, for the critic alone."""
    parameters: Array
    """The episode's true values in unit coordinates, for the critic alone."""
    action: Array
    """As sampled, before clipping."""
    log_probability: Array
    reward: Array
    done: Mask
    terminated: Mask
    next_features: Array
    next_state: Array
    """Both from before any reset: a time limit is no terminal state, and still has a value."""
    advice: Array
    """What the teacher would do, if there is one."""
    image: Images
    """For the student's robots alone."""

    @classmethod
    def blank(cls, shapes: "Shapes", steps: int, robots: int) -> "Rollout":
        def zeros(*width: int) -> Array:
            return np.zeros((steps, robots, *width), np.float32)

        return cls(
            features=zeros(shapes.features),
            state=zeros(shapes.state),
            parameters=zeros(len(shapes.parameters)),
            action=zeros(shapes.actions),
            log_probability=zeros(),
            reward=zeros(),
            done=zeros() > 0,
            terminated=zeros() > 0,
            next_features=zeros(shapes.features),
            next_state=zeros(shapes.state),
            advice=zeros(shapes.actions),
            image=np.zeros((steps, robots // 2, *shapes.image, 3), np.uint8),
        )

    def of_teachers(self) -> "Rollout":
        own = Rollout(*(array[:, TEACHERS] for array in vars(self).values()))
        return replace(own, image=self.image[:, :, :0])

    @classmethod
    def join(cls, parts: Sequence["Rollout"]) -> "Rollout":
        """Put several workers' robots side by side."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(arrays, axis=1) for arrays in fields))


@dataclass(frozen=True)
class Shapes:
    """What the networks must fit."""

    features: int
    state: int
    actions: int
    parameters: tuple[str, ...]
    image: tuple[int, int]
    """Its height and width, which are 0 without a camera."""
