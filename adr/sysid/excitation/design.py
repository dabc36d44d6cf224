"""Greedy A-optimal design: one window at a time, it takes the most informative safe command.

A window's Fisher information comes from its Jacobian, as a fit would find it. The criterion is the
weighted sum of the parameters' variances, so it turns by itself to whatever is still least known.
"""

from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.core.progress import Progress
from adr.sysid.excitation.safety import Ensemble, SafetyLimits, scale_to_limits, to_physics_steps
from adr.sysid.fit.least_squares import difference_steps
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.replay import Simulator
from adr.sysid.windows import WINDOW

_ASSUMED_ERROR = 0.003  # The replay error that a fit is taken to leave, in rad or m.
_CANDIDATES = 16
_ATTEMPTS = 3
_LEVEL_COUNTS = (1, 1, 2, 2, 3, 5, 8)  # How many levels a candidate holds: drawn from these.
_SQUARE_WAVE_SHARE = 0.5  # Going evenly to and fro moves little, and so may push harder.
_SCREENING_ROBOTS = 32  # Most unsafe commands show on the first few robots.
_DESIGN_ROBOTS = 3  # Commands that suit one robot's resonance would miss another's.
_MAX_PARAMETERS_FOR_SEVERAL_ROBOTS = 10
_SHARE_OF_LIMITS = 0.98
_SHARE_OF_LIMITS_FOR_TARGETS = 0.8
_INITIAL_AMPLITUDE = 0.7
_MAX_AMPLITUDE = 1.5
_BACKOFF = 0.6  # The factor on the amplitude when no candidate is safe.


@dataclass(frozen=True)
class Designer:
    """A search for informative commands, among random ones that are safe on plausible robots."""

    simulator: Simulator
    free_parameters: FreeParameters
    limits: SafetyLimits
    control_period: float
    robots: Array  # Plausible values: the likeliest first, two likely ones, and then extremes.
    weights: Array  # How much each free parameter matters.
    rng: np.random.Generator

    @property
    def _window_periods(self) -> int:
        return max(round(WINDOW / self.control_period), 1)

    def design(self, prior: Array, seconds: float, progress: Progress) -> tuple[Array, Array]:
        """Return a command for each control period, and what they should add to the precision."""
        length = round(seconds / self.control_period)
        at_start = Ensemble.at_start(self.simulator, self.robots, self.limits)
        idle = np.tile(self.limits.idle, (2 * self._window_periods, 1))
        scale_to_limits(
            idle, self.control_period, at_start, self.limits
        )  # Refuses an unsafe start.

        commands = idle[:1]
        ensemble = at_start
        amplitude = _INITIAL_AMPLITUDE
        information = np.zeros_like(prior)[None]
        while len(commands) <= length:
            progress(len(commands) / (length + self._window_periods))
            window, gained, ensemble, amplitude = self._next_window(
                ensemble, commands[-1], amplitude, prior + information
            )
            commands = np.vstack([commands, window])
            information = information + gained
        planned = commands[1 : length + 1]
        safe = scale_to_limits(planned, self.control_period, at_start, self.limits)
        scale = np.ptp(safe) / (np.ptp(planned) + 1e-12)
        return safe, scale**2 * information.mean(axis=0)

    def _next_window(
        self, ensemble: Ensemble, last_command: Array, amplitude: float, precision: Array
    ) -> tuple[Array, Array, Ensemble, float]:
        """Return the best safe window, its information, and the ensemble and amplitude after it.

        A window is safe if the robots also stay within the limits when left alone after it.
        """
        limits = self.limits.tighten(_SHARE_OF_LIMITS)
        for _ in range(_ATTEMPTS):
            windows = [self._draw_window(last_command, amplitude) for _ in range(_CANDIDATES)]
            information = self._fisher_information(ensemble, windows)
            variances = np.linalg.diagonal(np.linalg.inv(precision + information))
            ranking = np.argsort(np.log(variances @ self.weights).mean(axis=1))
            for rank, index in enumerate(ranking):
                steps = self._to_steps(windows[index])
                rest = self._to_steps(self._rest(windows[index][-1], 2 * self._window_periods))
                steps_and_rest = np.vstack([steps, rest])
                if limits.violation(ensemble.run(steps_and_rest, _SCREENING_ROBOTS)):
                    continue
                motion = ensemble.run(steps_and_rest)
                if not limits.violation(motion):
                    growth = 1.2 if rank < _CANDIDATES / 4 else 0.9
                    amplitude = min(amplitude * growth, _MAX_AMPLITUDE)
                    ensemble = ensemble.advance(steps, motion)
                    return windows[index], information[index], ensemble, amplitude
            amplitude *= _BACKOFF
        # Nothing is safe from here, so the robots rest. The next window backs off only once.
        window = self._rest(last_command, self._window_periods)
        steps = self._to_steps(window)
        ensemble = ensemble.advance(steps, ensemble.run(steps))
        return window, 0 * information[0], ensemble, amplitude / _BACKOFF ** (_ATTEMPTS - 1)

    def _draw_window(self, last_command: Array, amplitude: float) -> Array:
        """Return commands that hold a few random levels in turn: of torque, or of speed."""
        limits, length = self.limits, self._window_periods
        count = self.rng.choice(_LEVEL_COUNTS)
        shape = (count, len(last_command))
        levels = self.rng.choice([-1, 1], shape) * self.rng.uniform(0.2, 1.3, shape) * amplitude
        switches = np.sort(self.rng.integers(length, size=count - 1))
        if count > 1 and self.rng.random() < _SQUARE_WAVE_SHARE:
            levels = levels[:1] * np.sqrt(count) * (-1.0) ** np.arange(count)[:, None]
            switches = np.round(length * (np.arange(count - 1) + 0.5) / (count - 1)).astype(int)
        shares: Array = np.clip(levels, -1, 1)[np.searchsorted(switches, range(length), "right")]
        shares *= [not joint.passive for joint in limits.joints]
        if limits.control == "position":
            travel = np.cumsum(shares * limits.speed * self.control_period, axis=0)
            target_limits = limits.tighten(_SHARE_OF_LIMITS_FOR_TARGETS)
            return np.clip(last_command + travel, target_limits.low, target_limits.high)
        return shares * (limits.torque if limits.control == "torque" else limits.speed)

    def _rest(self, last_command: Array, length: int) -> Array:
        """Return commands that hold the last position target, or else are zero."""
        return np.tile(last_command * (self.limits.control == "position"), (length, 1))

    def _to_steps(self, commands: Array) -> Array:
        return to_physics_steps(commands, self.control_period, self.simulator.time_step)

    def _fisher_information(self, ensemble: Ensemble, windows: list[Array]) -> Array:
        """Return a matrix for each window and each of the first few robots."""
        space, free = self.free_parameters.space, self.free_parameters.free
        count = int(free.sum())
        robots = _DESIGN_ROBOTS if count <= _MAX_PARAMETERS_FOR_SEVERAL_ROBOTS else 1
        points = space.to_unit(ensemble.values[:robots])[:, None, free]
        steps = difference_steps(points)
        # Each robot runs as it is, and then with one parameter changed at a time.
        values = self.free_parameters.values(points + steps * np.eye(count + 1, count, -1))
        runs = []
        for window in windows:
            for robot in range(robots):
                runs += [ensemble.window(robot, self._to_steps(window))] * (count + 1)
        rows = np.tile(values.reshape(-1, len(space)), (len(windows), 1))
        positions = np.nan_to_num(self.simulator.simulate(runs, rows).position)
        _, samples, joints = positions.shape
        positions = positions.reshape(len(windows), robots, count + 1, samples, joints)
        jacobians = (positions[:, :, 1:] - positions[:, :, :1]) / steps[:, 0, :, None, None]
        # An offset and a drift could as well come from the window's initial state.
        trends = np.linalg.qr(np.vander(np.arange(samples), 2)).Q
        jacobians = (jacobians - trends @ (trends.T @ jacobians)).reshape(*jacobians.shape[:3], -1)
        return np.asarray(jacobians @ jacobians.mT / samples / _ASSUMED_ERROR**2)
