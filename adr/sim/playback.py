"""Plays recorded commands through the simulation, open loop."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from adr.arrays import Array, Mask
from adr.parameters import Parameter, Space
from adr.recordings import Excerpt, Paths
from adr.sim import catalogue
from adr.sim.model import Model
from adr.sim.names import quantity_of
from adr.sim.state import BodyState, JointState
from adr.sim.world import World

ROBOTS = 32
_LAGS_TO_SETTLE = 5
_THERMAL_TIMES_TO_SETTLE, _LONGEST_WARMING = 3, 20.0
_GEARS_SETTLE = 0.3
"""Seconds in which a rotor finds its flank, and which a user's own actuator may remember."""


class Playback:
    """Simulates batches of short runs, of the robot alone and with its base held still.

    The URDF's limits are ignored, since the log shows what the robot did. A servo loop keeps its
    torque limit, which no command reveals, and so does a motor whose curve, sag or derating is
    measured from that limit.
    """

    def __init__(self, model: Model, settings: Sequence[Mapping[str, float]] = ()) -> None:
        """`settings` are those of every excerpt to come. They override the config's values."""
        self._settings = list(settings[0]) if settings else []
        self._model = on_a_stand(model, settings)
        self.time_step = model.rig.physics_step
        self.holds_position = model.rig.control == "position"
        self.lead_steps = math.ceil(_memory(self._model) / self.time_step)
        self.matters: Mask = np.array(
            [
                bool(each.targets) and quantity_of(each.name, model.rig).replayed
                for each in self._model.space.parameters[: len(model.space)]
            ],
            dtype=bool,
        )
        """Which parameters can change a replay."""
        self.steps_taken = 0
        self._world = World(self._model, ROBOTS, time_step=self.time_step)

    def simulate(self, excerpts: Sequence[Excerpt], values: Array) -> Paths:
        """Run excerpts of one length, each with its row of `values`. Positions are as measured."""
        runs, (length, joints) = len(excerpts), excerpts[0].command.shape
        steps = length - self.lead_steps
        self.steps_taken += runs * steps
        paths = np.empty((3, runs, steps + 1, joints))
        for first in range(0, runs, ROBOTS):
            # Robots that the last batch leaves over repeat its last run.
            batch = np.minimum(first + np.arange(ROBOTS), runs - 1)
            paths[:, batch] = self._run([excerpts[run] for run in batch], values[batch])
        return Paths(*paths)

    def close(self) -> None:
        self._world.close()

    def _run(self, excerpts: Sequence[Excerpt], values: Array) -> Array:
        """Return positions, velocities and torques, shaped (3, robots, steps + 1, joints)."""
        world, lead = self._world, self.lead_steps
        settings = [[each.settings[name] for name in self._settings] for each in excerpts]
        physics = self._model.physics(np.hstack([values, settings]), self.time_step)
        position, velocity, command, powered = (
            np.stack([getattr(each, field) for each in excerpts], axis=1)
            for field in ("position", "velocity", "command", "powered")
        )
        bias = physics[catalogue.BIAS]
        # A late reading of the motion looks like the prompt reading of a late command.
        command = _delayed(command, physics[catalogue.SENSOR_DELAY] / self.time_step)
        states = [JointState(*state) for state in zip(position - bias, velocity, strict=True)]
        no_bodies = BodyState.at_rest(np.empty((ROBOTS, 0, 4, 4)))
        world.reset(np.arange(ROBOTS), physics, states[-1], no_bodies)
        world.warm_up(physics, states, command[:lead], powered[:lead])
        rows = [(position[-1], velocity[-1], 0 * bias)]
        for step in range(lead, len(command)):
            torque = world.step(command[step], powered=powered[step])
            rows.append((world.joints().position + bias, world.joints().velocity, torque))
        return np.transpose(rows, (1, 2, 0, 3))


def on_a_stand(model: Model, settings: Sequence[Mapping[str, float]]) -> Model:
    """Return the model to replay. Its parameters are the config's, and then the settings."""
    rig = model.rig
    falling = model.uses(catalogue.NO_LOAD_SPEED, catalogue.SUPPLY_SAG, catalogue.DERATING).any()
    robot = rig.robot.without_limits(keep_efforts=rig.control != "torque" or bool(falling))
    rig = replace(rig, robot=replace(robot, floating=False), ground=False, objects=())
    given = {name: [each[name] for each in settings] for name in (settings[0] if settings else ())}
    left = {
        quantity.name(part)
        for quantity in catalogue.quantities(rig).values()
        for part in quantity.defaults(rig)
    } - given.keys()
    varied = [
        replace(each, targets=tuple(name for name in each.targets if name in left))
        for each in model.space.parameters
    ]
    varied += (
        Parameter(name, (min(values), max(values)), values[0], targets=(name,))
        for name, values in given.items()
    )
    return Model(rig, Space(varied), {name: v for name, v in model.fixed.items() if name in left})


def _memory(model: Model) -> float:
    """Return how many seconds of the past shape what the motors do."""
    delay = model.largest(catalogue.DELAY) + model.largest(catalogue.SENSOR_DELAY)
    geared = model.uses(catalogue.BACKLASH, catalogue.COMPLIANCE) | (model.rig.actuator is not None)
    warming = np.minimum(
        _THERMAL_TIMES_TO_SETTLE * model.largest(catalogue.THERMAL_TIME), _LONGEST_WARMING
    )
    settling = [
        _LAGS_TO_SETTLE * model.largest(catalogue.LAG),
        _GEARS_SETTLE * geared,
        warming * model.uses(catalogue.DERATING),
    ]
    return float(np.max(delay + np.max(settling, axis=0)))


def _delayed(signal: Array, steps: Array) -> Array:
    """Shift a signal shaped (steps, robots, joints) by a number of steps for each column."""
    if not steps.any():
        return signal
    place = np.maximum(np.arange(len(signal))[:, None, None] - steps, 0)
    earlier, later = (
        np.take_along_axis(signal, rounded(place).astype(int), axis=0)
        for rounded in (np.floor, np.ceil)
    )
    delayed: Array = earlier + place % 1 * (later - earlier)
    return delayed
