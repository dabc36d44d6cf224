"""Plays recorded commands through the simulation, open loop."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.parameters import Parameter, Space
from adr.sim.actuators.pipeline import Actuators
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import MEMORY
from adr.sim.model.names import quantity_of
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState
from adr.sim.world import World
from adr.sysid.replay import Trajectories
from adr.sysid.windows import Window

ROBOTS = 32
_LAGS_TO_SETTLE = 5
_THERMAL_TIMES_TO_SETTLE, _LONGEST_WARMING = 3, 20.0
_GEARS_SETTLE = 0.3
"""Seconds in which a rotor finds its flank, and which a user's own actuator may remember."""


class ReplaySimulator:
    """Simulates batches of short runs, of the robot without objects and with its base held still.

    The URDF's limits are ignored, since the log shows what the robot did. A servo loop keeps its
    torque limit, which no command reveals, and so does a motor whose curve, sag or derating is
    measured from that limit.
    """

    def __init__(
        self,
        model: Model,
        settings: Sequence[Mapping[str, float]] = (),
        ground: bool = False,
        robots: int = ROBOTS,
        learning: bool = False,
    ) -> None:
        """`settings` are those of every window to come. They override the config's values.

        With `learning`, leads are as long as a learned actuator will need them.
        """
        self._settings = list(settings[0]) if settings else []
        self._model, self._robots = fixed_base_model(model, settings, ground), robots
        self.time_step = model.rig.physics_step
        self.holds_position = model.rig.control == "position"
        self.lead_steps = math.ceil(_memory(self._model, learning) / self.time_step)
        self.affects_replay: Mask = np.array(
            [
                bool(each.targets) and quantity_of(each.name, model.rig).replayed
                for each in self._model.space.parameters[: len(model.space)]
            ],
            dtype=bool,
        )
        """Which parameters can change a replay."""
        self.steps_taken = 0
        self._world = World(self._model, robots, time_step=self.time_step)

    def simulate(self, windows: Sequence[Window], values: Array) -> Trajectories:
        """Run windows of one length, each with its row of `values`. Positions are as measured."""
        runs, (length, joints) = len(windows), windows[0].command.shape
        steps = length - self.lead_steps
        self.steps_taken += runs * steps
        paths = np.empty((runs, steps + 1, 3 * joints + len(self._model.rig.colliders)))
        for first in range(0, runs, self._robots):
            # Robots that the last batch leaves over repeat its last run.
            batch = np.minimum(first + np.arange(self._robots), runs - 1)
            paths[batch] = self._run([windows[run] for run in batch], values[batch])
        return Trajectories(*np.split(paths, joints * np.arange(1, 4), axis=2))

    def analytic_torques(self, windows: Sequence[Window], values: Array) -> Array:
        """Return them along windows that are all lead, shaped (runs, steps, joints)."""
        physics, states, command = self._prepare(windows, np.tile(values, (len(windows), 1)))
        motors = Actuators(self._model.with_network(None), len(windows), self.time_step)
        motors.reset(np.arange(len(windows)), physics, states[0])
        return np.stack(list(map(motors.torque, command, states)), axis=1)

    def close(self) -> None:
        self._world.close()

    def _run(self, windows: Sequence[Window], values: Array) -> Array:
        """Return the fields of `Trajectories` side by side, shaped (robots, steps + 1, columns)."""
        world, lead = self._world, self.lead_steps
        physics, states, command = self._prepare(windows, values)
        bias, powered, start = physics[catalogue.BIAS], _by_step(windows, "powered"), states[-1]
        no_bodies = BodyState.at_rest(np.empty((self._robots, 0, 4, 4)))
        world.reset(np.arange(self._robots), physics, start, no_bodies)
        world.warm_up(physics, states, command[:lead], powered[:lead])
        options = {"powered": powered[lead:]}
        if windows[0].forced_velocity is not None:
            options["guide"] = _by_step(windows, "forced_velocity")
        if windows[0].extra_torque is not None:
            options["extra"] = _by_step(windows, "extra_torque")
        rows = [(start.position + bias, start.velocity, 0 * bias, 0 * world.contact_forces())]
        for step, told in enumerate(command[lead:]):
            torque = world.step(told, **{name: each[step] for name, each in options.items()})
            joints = world.joints()
            rows.append((joints.position + bias, joints.velocity, torque, world.contact_forces()))
        return np.concatenate([np.stack(each, axis=1) for each in zip(*rows, strict=True)], axis=2)

    def _prepare(
        self, windows: Sequence[Window], values: Array
    ) -> tuple[Physics, list[JointState], Array]:
        """Return the physics, the true states along the leads, and each step's commands."""
        settings = [[each.settings[name] for name in self._settings] for each in windows]
        physics = self._model.physics(np.hstack([values, settings]), self.time_step)
        position = _by_step(windows, "lead_position") - physics[catalogue.BIAS]
        states = list(map(JointState, position, _by_step(windows, "lead_velocity")))
        # A late reading of the motion looks like the prompt reading of a late command.
        late = physics[catalogue.SENSOR_DELAY] / self.time_step
        return physics, states, _delayed(_by_step(windows, "command"), late)


def _by_step(windows: Sequence[Window], field: str) -> Array:
    return np.stack([getattr(each, field) for each in windows], axis=1)


def fixed_base_model(
    model: Model, settings: Sequence[Mapping[str, float]], ground: bool = False
) -> Model:
    """Return the model to replay. Its parameters are the config's, and then the settings."""
    rig = model.rig
    falling = model.uses(catalogue.NO_LOAD_SPEED, catalogue.SUPPLY_SAG, catalogue.DERATING).any()
    robot = rig.robot.without_limits(keep_efforts=rig.control != "torque" or bool(falling))
    rig = replace(rig, robot=replace(robot, floating=False), ground=ground, objects=(), camera=None)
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


def _memory(model: Model, learning: bool) -> float:
    """Return how many seconds of the past shape what the motors do."""
    delay = model.maximum(catalogue.DELAY) + model.maximum(catalogue.SENSOR_DELAY)
    geared = model.uses(catalogue.BACKLASH, catalogue.COMPLIANCE) | (model.rig.actuator is not None)
    warming = np.minimum(
        _THERMAL_TIMES_TO_SETTLE * model.maximum(catalogue.THERMAL_TIME), _LONGEST_WARMING
    )
    settling = [
        _LAGS_TO_SETTLE * model.maximum(catalogue.LAG),
        _GEARS_SETTLE * geared,
        warming * model.uses(catalogue.DERATING),
    ]
    recalling = _LAGS_TO_SETTLE * MEMORY * (learning or model.rig.network is not None)
    return float(np.max(delay + np.max(settling, axis=0, initial=recalling)))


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
