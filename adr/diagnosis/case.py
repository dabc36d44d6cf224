"""What the checks work on: the logs, the suspects, and the replays before and after mending."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.parameters import Parameter, Space
from adr.diagnosis.findings import Cause
from adr.logs.log import Log, LoggedJoint
from adr.sysid.replay import Simulator
from adr.sysid.windows import Window


@dataclass(frozen=True)
class Suspect:
    """A quantity that may be off, within limits that are far wider than a config's."""

    parameter: Parameter
    cause: Cause
    joint: str | None
    unit: str
    probe: float
    """A value that is off by enough to show what being off looks like."""
    rarity: float = 1.0
    """Of two suspects that explain the logs equally, the rarer one is named second."""

    @property
    def name(self) -> str:
        return self.parameter.name


def space_of(suspects: Sequence[Suspect]) -> Space:
    return Space(each.parameter for each in suspects)


@dataclass(frozen=True)
class LoggedRobot:
    """The robot under diagnosis: its logs, and what the config assumes of it."""

    joints: Sequence[LoggedJoint]
    control: str
    logs: Sequence[Log]
    assumed: Mapping[str, float]
    """Every quantity of the catalogue, by name."""

    @property
    def log_names(self) -> list[str]:
        """The names of the logs' files, each once."""
        return list(dict.fromkeys(log.name for log in self.logs))

    def joint(self, name: str) -> LoggedJoint:
        return next(each for each in self.joints if each.name == name)


@dataclass(frozen=True)
class Case:
    robot: LoggedRobot
    simulator: Simulator
    suspects: Sequence[Suspect]
    mended: Array
    """The suspects' values that explain the logs best."""
    windows: Sequence[Window]
    before: Sequence[Array]
    after: Sequence[Array]
    """Each window's errors, at the nominal values and at the mended ones."""

    @cached_property
    def space(self) -> Space:
        return space_of(self.suspects)

    @cached_property
    def moving(self) -> Mask:
        return np.array([window.moves.any() for window in self.windows])

    @cached_property
    def usual_motion(self) -> float:
        """How far the joints move in the median window with motion.

        Holding a pose takes up most of a policy's log, so it is at least a third of a lively one's.
        """
        motions = np.array([np.linalg.norm(window.position_std) for window in self.windows])
        median, lively = np.percentile(motions[self.moving], [50, 90])
        return float(max(median, lively / 3))

    def typical(self) -> tuple[float, float]:
        before, after = np.median(
            [sizes(e)[self.moving] for e in (self.before, self.after)], axis=1
        )
        return float(before), float(after)

    def value(self, name: str) -> float:
        """Return a quantity as it is after mending."""
        index = self.space.names.index(name) if name in self.space.names else None
        if index is None or self.mended[index] == self.space.nominal[index]:
            return self.robot.assumed[name]
        return float(self.mended[index])

    def times(self, window: Window) -> Array:
        return window.sample_times(self.simulator.time_step)

    def share(self, removed: float) -> float:
        """Return a sum of squared errors as a share of that at the nominal values."""
        return float(np.clip(removed / max(squares(self.before).sum(), 1e-30), 0, 1))

    def worst_joint(self, chosen: Mask) -> str:
        """Name the joint with the most error left in these windows."""
        left = sum(
            np.sum(self.after[index] ** 2, axis=0) for index in np.flatnonzero(chosen).tolist()
        )
        return self.robot.joints[int(np.argmax(left))].name


def squares(errors: Sequence[Array]) -> Array:
    """Return each window's sum of squared errors."""
    return np.array([np.sum(error**2) for error in errors])


def sizes(errors: Sequence[Array]) -> Array:
    """Return each window's RMS error."""
    return np.array([np.sqrt(np.mean(error**2)) for error in errors])
