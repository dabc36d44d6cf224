"""Designs an experiment one window at a time, taking the safe command that teaches most.

What a window teaches is its Jacobian, as a fit would find it. The aim is the least weighted sum of
the parameters' variances, so it turns by itself to whatever is still least known.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.sysid.excitation.safety import Ensemble, SafetyLimits, in_steps, made_safe
from adr.sysid.fit.least_squares import DIFFERENCE
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import Progress
from adr.sysid.replay import Simulator
from adr.sysid.windows import WINDOW

ASSUMED_ERROR = 0.003
"""In rad or m: the replay error that a fit of the experiment is taken to leave."""
_CANDIDATES, _KNOTS = 16, (1, 1, 2, 2, 3, 5, 8)
_SHAKING = 0.5
"""The share of candidates that go evenly to and fro, which moves little and so may push harder."""
_ROBOTS, _SCOUTS = 128, 32
"""Most unsafe windows show on the first few robots, which spares running the others."""
_JUDGES, _MAX_JUDGED_PARAMETERS = 3, 10
"""An open loop that suits one robot's resonance would miss another's, so a few judge together."""
_ROOM, _ROOM_FOR_TARGETS = 0.98, 0.8
_ROUNDS = 3


@dataclass(frozen=True)
class Aim:
    """In the unit coordinates of the unknowns."""

    precision: Array
    """Of what is known so far."""
    weights: Array

    def cost(self, learned: Array) -> Array:
        variances = np.diagonal(np.linalg.inv(self.precision + learned), axis1=-2, axis2=-1)
        cost: Array = variances @ self.weights
        return cost


@dataclass(frozen=True)
class Designer:
    simulator: Simulator
    unknowns: FreeParameters
    envelope: SafetyLimits
    period: float
    plausible: Callable[[int], Array]
    """Draws values that the robot may have: the likeliest first, two likely, and then extremes."""
    rng: np.random.Generator

    def design(self, aim: Aim, seconds: float, progress: Progress) -> tuple[Array, Array]:
        """Return a command for each control period, and the precision that they should add."""
        size, total = max(round(WINDOW / self.period), 1), round(seconds / self.period)
        checked = Ensemble.at_start(self.simulator, self.plausible(_ROBOTS), self.envelope)
        commands = np.tile(self.envelope.idle, (2 * size, 1))
        made_safe(commands, self.period, checked, self.envelope)
        commands, vigor, ensemble = commands[:1], 0.7, checked
        learned = np.zeros_like(aim.precision)[None]
        while len(commands) <= total:
            progress(len(commands) / (total + size))
            so_far = replace(aim, precision=aim.precision + learned)
            window, lesson, ensemble, vigor = self._next(
                ensemble, commands[-1], size, vigor, so_far
            )
            commands, learned = np.vstack([commands, window]), learned + lesson
        planned = commands[1 : total + 1]
        safe = made_safe(planned, self.period, checked, self.envelope)
        kept = np.ptp(safe) / (np.ptp(planned) + 1e-12)
        return safe, kept**2 * learned.mean(axis=0)

    def _next(
        self,
        ensemble: Ensemble,
        last: Array,
        size: int,
        vigor: float,
        aim: Aim,
    ) -> tuple[Array, Array, Ensemble, float]:
        """A window is safe if the robots also stay within the limits when left alone after it."""
        room = self.envelope.tightened(_ROOM)
        for _ in range(_ROUNDS):
            windows = [self._candidate(last, size, vigor) for _ in range(_CANDIDATES)]
            lessons = self._lessons(ensemble, windows)
            for tried, best in enumerate(np.argsort(np.log(aim.cost(lessons)).mean(axis=1))):
                steps = self._steps(windows[best])
                alone = self._steps(self._resting(windows[best][-1], 2 * size))
                both = np.vstack([steps, alone])
                if room.breach(ensemble.run(both, _SCOUTS)):
                    continue
                if not room.breach(paths := ensemble.run(both)):
                    vigor = min(vigor * (1.2 if tried < _CANDIDATES / 4 else 0.9), 1.5)
                    return windows[best], lessons[best], ensemble.after(steps, paths), vigor
            vigor *= 0.6
        steps = self._steps(window := self._resting(last, size))
        return window, 0 * lessons[0], ensemble.after(steps, ensemble.run(steps)), vigor / 0.6**2

    def _candidate(self, last: Array, size: int, vigor: float) -> Array:
        """Hold a few random levels in turn: of torque, or of speed."""
        envelope, knots = self.envelope, self.rng.choice(_KNOTS)
        shape = (knots, len(last))
        levels = self.rng.choice([-1, 1], shape) * self.rng.uniform(0.2, 1.3, shape) * vigor
        switches = np.sort(self.rng.integers(size, size=knots - 1))
        if knots > 1 and self.rng.random() < _SHAKING:
            levels = levels[:1] * np.sqrt(knots) * (-1.0) ** np.arange(knots)[:, None]
            switches = np.round(size * (np.arange(knots - 1) + 0.5) / (knots - 1)).astype(int)
        held = np.clip(levels, -1, 1)[np.searchsorted(switches, np.arange(size), side="right")]
        held *= [not joint.passive for joint in envelope.joints]
        if envelope.control == "position":
            travel = np.cumsum(held * envelope.speed * self.period, axis=0)
            room = envelope.tightened(_ROOM_FOR_TARGETS)
            path: Array = np.clip(last + travel, room.low, room.high)
            return path
        scaled: Array = held * (envelope.torque if envelope.control == "torque" else envelope.speed)
        return scaled

    def _resting(self, last: Array, size: int) -> Array:
        return np.tile(last * (self.envelope.control == "position"), (size, 1))

    def _steps(self, commands: Array) -> Array:
        return in_steps(commands, self.period, self.simulator.time_step)

    def _lessons(self, ensemble: Ensemble, windows: list[Array]) -> Array:
        """Return the precision that each window adds for each judge, as (windows, judges, p, p)."""
        space, free = self.unknowns.space, self.unknowns.free
        count = int(free.sum())
        judges = _JUDGES if count <= _MAX_JUDGED_PARAMETERS else 1
        points = space.to_unit(ensemble.values[:judges])[:, None, free]
        steps = np.where(points + DIFFERENCE > 1, -DIFFERENCE, DIFFERENCE)
        values = self.unknowns.values(points + steps * np.eye(count + 1, count, -1))
        runs = [
            run
            for window in windows
            for judge in range(judges)
            for run in [ensemble.window(judge, self._steps(window))] * (count + 1)
        ]
        rows = np.tile(values.reshape(-1, len(space)), (len(windows), 1))
        paths = np.nan_to_num(self.simulator.simulate(runs, rows).position)
        paths = paths.reshape(len(windows), judges, count + 1, *paths.shape[1:])
        slopes = (paths[:, :, 1:] - paths[:, :, :1]) / steps[:, 0, :, None, None]
        # An offset and a drift could as well come from the window's start state.
        trends = np.linalg.qr(np.vander(np.arange(paths.shape[3]), 2))[0]
        slopes = (slopes - trends @ (trends.T @ slopes)).reshape(*slopes.shape[:3], -1)
        lessons: Array = slopes @ slopes.mT / paths.shape[3] / ASSUMED_ERROR**2
        return lessons
