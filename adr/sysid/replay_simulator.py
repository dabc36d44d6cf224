"""The simulator that plays recorded commands open loop, for a batch of robots at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.measurements import SERVO_TERMS
from adr.core.parameters import Parameter, Space
from adr.sim.actuators.pipeline import Actuators
from adr.sim.actuators.servo import encoder_bias, idle_servo_terms
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import FILTER_TIME_CONSTANT
from adr.sim.model.names import quantity_of
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState
from adr.sim.world import World
from adr.sysid import branches
from adr.sysid.replay import Trajectories
from adr.sysid.windows import Window

BATCH_SIZE = 32
_POSE_COLUMNS = 12
_LAGS_TO_SETTLE = 5
_THERMAL_TIMES_TO_SETTLE = 3
_MAX_WARMING_SECONDS = 20.0
_GEAR_SETTLING_SECONDS = 0.3  # For a rotor to cross its backlash, or a user's actuator to forget.

Settings = Sequence[Mapping[str, float]]  # The `Log.settings` of each log to replay.


class ReplaySimulator:
    """A `Simulator` of the robot alone, without objects, and held at its base unless `floating`.

    The URDF's limits are ignored, since the log shows what the robot did. A servo loop keeps its
    torque limit, which no command reveals, and so does a motor whose curve, sag or derating is
    measured from that limit.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings = (),
        ground: bool = False,
        robots: int = BATCH_SIZE,
        learning: bool = False,
        floating: bool = False,
    ) -> None:
        """With `learning`, leads are as long as a learned actuator will need them."""
        self.settings = settings
        self._setting_names = list(settings[0]) if settings else []
        self._model = (
            floating_model(model, settings)
            if floating
            else fixed_base_model(model, settings, ground)
        )
        self._floats = floating
        self._robots = robots
        self.time_step = model.rig.physics_step
        self.holds_position = model.rig.control == "position"
        self.lead_steps = math.ceil(memory_seconds(self._model, learning) / self.time_step)
        affects_replay = [
            bool(parameter.targets) and quantity_of(parameter.name, model.rig).replayed
            for parameter in self._model.space.parameters[: len(model.space)]
        ]
        self.affects_replay: Mask = np.array(affects_replay, dtype=bool)
        self.influence = branches.influence(self._model)[: len(model.space)]
        self.same_branch = branches.same_branch(self._model)
        self.steps_taken = 0
        self._world = World(self._model, robots, time_step=self.time_step, has_servo_terms=True)

    def simulate(self, windows: Sequence[Window], values: Array) -> Trajectories:
        """Run windows of one length, each with its row of `values`. Positions include the bias."""
        runs = len(windows)
        steps = len(windows[0].command) - self.lead_steps
        joints = windows[0].command.shape[1]
        self.steps_taken += runs * steps
        forces = 0 if self._floats else len(self._model.rig.colliders)
        widths = [joints, joints, joints, forces, _POSE_COLUMNS * self._floats]
        columns = np.empty((runs, steps + 1, sum(widths)))
        for first in range(0, runs, self._robots):
            # Spare robots in the last batch repeat its last run.
            batch = np.minimum(first + np.arange(self._robots), runs - 1)
            columns[batch] = self._run([windows[run] for run in batch], values[batch])
        return Trajectories(*np.split(columns, np.cumsum(widths)[:-1], axis=2))

    def analytic_torques(self, windows: Sequence[Window], values: Array) -> Array:
        """Return the analytic motors' torques, (runs, steps, joints), along the windows' leads."""
        physics, states, command = self._prepare(windows, np.tile(values, (len(windows), 1)))
        motors = Actuators(self._model.with_network(None), len(windows), self.time_step, True)
        motors.reset(np.arange(len(windows)), physics, states[0])
        terms = _servo_terms(windows, physics)
        return np.stack(list(map(motors.torque, command, states, terms)), axis=1)

    def close(self) -> None:
        self._world.close()

    @np.errstate(invalid="ignore", over="ignore")  # A run that diverges is scored as such.
    def _run(self, windows: Sequence[Window], values: Array) -> Array:
        """Return the fields of `Trajectories` side by side, shaped (robots, steps + 1, columns)."""
        world = self._world
        lead = self.lead_steps
        physics, states, command = self._prepare(windows, values)
        powered = _by_step(windows, "powered")
        terms = _servo_terms(windows, physics)
        start = states[-1]
        world.reset(np.arange(self._robots), physics, start, self._bases(windows))
        world.warm_up(physics, states, command[:lead], powered[:lead], terms[:lead])

        forced_velocity = _by_step(windows, "forced_velocity")
        extra_torque = _by_step(windows, "extra_torque")
        bias = encoder_bias(physics, start)
        around = self._base_pose if self._floats else world.contact_forces
        rows = [(start.position + bias, start.velocity, 0 * bias, around() * self._floats)]
        for step in range(len(command) - lead):
            torque = world.step(
                command[lead + step],
                powered=powered[lead + step],
                servo_terms=terms[lead + step],
                forced_velocity=None if forced_velocity is None else forced_velocity[step],
                extra_torque=None if extra_torque is None else extra_torque[step],
            )
            joints = world.joints()
            rows.append((joints.position + bias, joints.velocity, torque, around()))
        return np.dstack([np.stack(field, axis=1) for field in zip(*rows, strict=True)])

    def _bases(self, windows: Sequence[Window]) -> BodyState:
        """An engine's positions run half a step ahead of its velocities."""
        if not self._floats:
            return BodyState.at_rest(np.empty((len(windows), 0, 4, 4)))
        starts = [vars(window.base).values() for window in windows]
        bases = BodyState(*(np.array(field)[:, None] for field in zip(*starts, strict=True)))
        return bases.after(self.time_step / 2)

    def _base_pose(self) -> Array:
        base = self._world.bodies()[:, 0].after(-self.time_step / 2)
        return np.hstack([base.position, base.rotation.reshape(-1, 9)])

    def _prepare(
        self, windows: Sequence[Window], values: Array
    ) -> tuple[Physics, list[JointState], Array]:
        """Return the physics, the true states along the leads, and each step's commands."""
        settings = [[window.settings[name] for name in self._setting_names] for window in windows]
        physics = self._model.physics(np.hstack([values, settings]), self.time_step)
        joints = self._model.rig.joint_count
        position = _by_step(windows, "lead_position") - physics[catalogue.BIAS][:, :joints]
        states = list(map(JointState, position, _by_step(windows, "lead_velocity")))
        # A late reading of the motion looks like the prompt reading of a late command.
        delay_steps = physics[catalogue.SENSOR_DELAY][:, :joints] / self.time_step
        return physics, states, delayed(_by_step(windows, "command"), delay_steps)


def _by_step(windows: Sequence[Window], field: str) -> Any:
    """Stack a field of the windows, shaped (steps, windows, joints). None if it is not set."""
    arrays = [getattr(window, field) for window in windows]
    return None if arrays[0] is None else np.stack(arrays, axis=1)


def _servo_terms(windows: Sequence[Window], physics: Physics) -> list[Array | None]:
    """Return each step's, as late as the commands. They are None if no window has any."""
    steps, joints = windows[0].command.shape
    if all(window.servo_terms is None for window in windows):
        return [None] * steps
    idle = np.tile(idle_servo_terms(joints), (steps, 1))
    terms = np.stack([idle if w.servo_terms is None else w.servo_terms for w in windows], axis=1)
    delay_steps = physics[catalogue.SENSOR_DELAY][:, :joints] / physics.time_step
    return list(delayed(terms, np.tile(delay_steps, len(SERVO_TERMS))))


def fixed_base_model(model: Model, settings: Settings, ground: bool = False) -> Model:
    return _replay_model(model, settings, ground, floating=False)


def floating_model(model: Model, settings: Settings) -> Model:
    return _replay_model(model, settings, model.rig.ground, floating=True)


def _replay_model(model: Model, settings: Settings, ground: bool, floating: bool) -> Model:
    """Return the model to replay. Its parameters are the config's, and then the settings."""
    rig = model.rig
    relative_to_limit = (catalogue.NO_LOAD_SPEED, catalogue.SUPPLY_SAG, catalogue.DERATING)
    keep_efforts = rig.control != "torque" or bool(model.uses(*relative_to_limit).any())
    robot = replace(rig.robot.without_limits(keep_efforts=keep_efforts), floating=floating)
    rig = replace(rig, robot=robot, ground=ground, objects=(), camera=None)
    setting_names = list(settings[0]) if settings else []
    remaining = {
        quantity.name(part)
        for quantity in catalogue.quantities(rig).values()
        for part in quantity.defaults(rig)
        if part in rig.robot.joint_names or quantity.kind != "sensor"
    }.difference(setting_names)
    if floating:  # A log's attitude is taken against gravity, on a level floor.
        remaining.remove(catalogue.SLOPE.key)
    parameters = [
        replace(parameter, targets=tuple(name for name in parameter.targets if name in remaining))
        for parameter in model.space.parameters
    ]
    for name in setting_names:
        values = [logged[name] for logged in settings]
        parameters.append(Parameter(name, (min(values), max(values)), values[0], targets=(name,)))
    fixed = {name: value for name, value in model.fixed.items() if name in remaining}
    return Model(rig, Space(parameters), fixed)


def memory_seconds(model: Model, learning: bool) -> float:
    """Return how much of the past shapes what the motors do."""
    reading_delay = model.maximum(catalogue.SENSOR_DELAY)[: model.rig.joint_count]
    delay = model.maximum(catalogue.DELAY) + reading_delay
    geared = model.uses(catalogue.BACKLASH, catalogue.COMPLIANCE) | (model.rig.actuator is not None)
    warming = _THERMAL_TIMES_TO_SETTLE * model.maximum(catalogue.THERMAL_TIME)
    settling = [
        _LAGS_TO_SETTLE * model.maximum(catalogue.LAG),
        _GEAR_SETTLING_SECONDS * geared,
        np.minimum(warming, _MAX_WARMING_SECONDS) * model.uses(catalogue.DERATING),
    ]
    network_memory = (
        _LAGS_TO_SETTLE * FILTER_TIME_CONSTANT * (learning or model.rig.network is not None)
    )
    return float(np.max(delay + np.max(settling, axis=0, initial=network_memory), initial=0))


def delayed(signal: Array, steps: Array) -> Array:
    """Shift a signal shaped (steps, robots, joints) by a number of steps for each column."""
    if not steps.any():
        return signal
    source = np.maximum(np.arange(len(signal))[:, None, None] - steps, 0)
    earlier = np.take_along_axis(signal, np.floor(source).astype(int), axis=0)
    later = np.take_along_axis(signal, np.ceil(source).astype(int), axis=0)
    return np.asarray(earlier + source % 1 * (later - earlier))
