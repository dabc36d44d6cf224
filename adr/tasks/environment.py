"""A task played by many simulated robots at once."""

from collections.abc import Callable, Sequence

import numpy as np

from adr.core.arrays import Array, Images, Indices, read_only
from adr.core.episodes import Transition
from adr.core.errors import InputError
from adr.sim.actuators.pipeline import idle_command
from adr.sim.camera.vision import Vision, poses_of
from adr.sim.disturbances import Pushes, Timing
from adr.sim.engines.protocol import EngineName
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sim.sensors import Sensors
from adr.sim.state import BodyState, JointState
from adr.sim.world import RUNAWAY_SPEED, World
from adr.tasks.checked import CheckedTask
from adr.tasks.starts import stack_starts
from adr.tasks.task import Senses, Setup, Task, Truth


class Environment:
    """Episodes never restart by themselves: reset each robot whose episode is over."""

    def __init__(
        self,
        task: Task,
        model: Model,
        robots: int,
        engine: EngineName,
        renderer: EngineName = "pybullet",
    ) -> None:
        joints = len(model.rig.robot.movable_joints)
        self.robots = robots
        self.action_size = getattr(task, "setup", Setup()).actions or joints
        self.episode_steps = max(round(task.duration / model.rig.control_period), 1)
        """At the nominal control period."""
        self.can_terminate = hasattr(task, "lost")
        self.image_size = model.rig.camera.size if model.rig.camera else (0, 0)
        self._vision = Vision(model, robots, renderer) if model.rig.camera else None
        self.world = World(model, robots, engine)
        self.watch: Callable[[], None] | None = None
        """Called after every physics step. With it, a robot that diverges raises nothing."""
        self._task = task
        self._rules = CheckedTask(task)
        self._model = model
        self._sensors = Sensors(model, robots)
        uneven = model.uses(catalogue.JITTER, catalogue.MISSED).any()
        self._timing = Timing(model, robots) if uneven else None
        self._pushes = Pushes(robots) if model.uses(catalogue.PUSH).any() else None
        self._values = np.zeros((robots, len(model.space)))
        self._steps, self._last_step, self._period = np.zeros((3, robots))
        self._on_track = np.ones(robots, dtype=bool)
        self._action = np.zeros((robots, self.action_size))
        self._sensed: Array = np.zeros((robots, len(model.rig.channels) + joints))
        goal = stack_starts([task.start(np.random.default_rng(0))], model.rig)[2]
        self._goal = goal.repeat(robots, axis=0)

    def reset(self, robots: Indices, values: Array, seeds: Sequence[int]) -> tuple[Array, Array]:
        """Start episodes. Return their first observations and states, as in a `Transition`."""
        starts = [self._task.start(np.random.default_rng(seed)) for seed in seeds]
        joints, bodies, self._goal[robots] = stack_starts(starts, self._model.rig)
        physics = self._model.physics(values)
        self.world.reset(robots, physics, joints, bodies)
        if self._timing is not None:
            self._timing.reset(robots, physics, seeds, idle_command(self._model, joints))
        if self._pushes is not None:
            self._pushes.reset(robots, physics, seeds)
        self._values[robots] = values
        self._period[robots] = period = physics[catalogue.PERIOD][:, 0]
        self._last_step[robots] = np.rint(self._task.duration / period)
        self._steps[robots] = self._action[robots] = 0
        self._on_track[robots] = True
        self._sensed[robots], perfect = self._sensors.reset(robots, physics, seeds, joints, bodies)
        if self._vision is not None:
            self._vision.reset(robots, physics, seeds, self._poses()[robots])
        return self._observe(robots, perfect, bodies)

    def step(self, action: Array) -> Transition:
        """Advance one control period. Actions have a row for each robot, and are clipped to ±1."""
        action = read_only(np.clip(action, -1, 1))
        return self.drive(self._rules.command(action, self.senses()), action)

    def drive(self, command: Array, action: Array | None = None) -> Transition:
        """Advance one control period under commands that the task need not have made."""
        action, everyone = np.zeros_like(self._action) if action is None else action, slice(None)
        self._advance(command)
        joints, bodies = self.world.joints(), self.world.bodies()
        self._steps += 1
        self._sensed, perfect = self._sensors.read(joints, bodies)
        if self.watch is None and not np.abs(joints.velocity).max() < RUNAWAY_SPEED:
            raise self._divergence(joints.velocity)
        reward, on_track, lost = self._rules.reward_and_termination(
            self._truth(joints, bodies), action
        )
        self._action[:] = action
        if self._vision is not None:
            self._vision.advance(self._poses())
        self._on_track &= on_track & ~lost
        over = lost | (self._steps >= self._last_step)
        observation, state = self._observe(everyone, perfect, bodies)
        return Transition(observation, state, reward, over, lost, success=over & self._on_track)

    def render(self, robots: Indices) -> Images:
        """Return these robots' latest frames. Without a camera they have no pixels."""
        if self._vision is None:
            return np.empty((len(robots), 0, 0, 3), np.uint8)
        return self._vision.render(robots)

    def senses(self) -> Senses:
        return self._senses(self._sensed, slice(None))

    def truth(self) -> Truth:
        return self._truth(self.world.joints(), self.world.bodies())

    def close(self) -> None:
        self.world.close()
        if self._vision is not None:
            self._vision.close()

    def _poses(self) -> Array:
        joints, bodies = self.world.joints(), self.world.bodies()
        target = self._rules.target(self._truth(joints, bodies))
        return poses_of(self._model, joints, bodies, target)

    def _advance(self, command: Array) -> None:
        push = None if self._pushes is None else self._pushes.force()
        on_time = [command] * self._model.substeps
        for each in on_time if self._timing is None else self._timing.commands(command):
            self.world.step(each, push)
            if self.watch is not None:
                self.watch()

    def _senses(self, readings: Array, robots: Indices | slice) -> Senses:
        time = self._steps[robots] * self._period[robots]
        return Senses(
            *self._sensors.split(read_only(readings)), time, read_only(self._goal[robots])
        )

    def _truth(self, joints: JointState, bodies: BodyState) -> Truth:
        rig = self._model.rig
        free = {body.name: bodies[:, index] for index, body in enumerate(rig.free_bodies)}
        base = free.pop(rig.robot.links[0].name, None)
        time = self._steps * self._period
        position, velocity, goal, action = map(
            read_only, (joints.position, joints.velocity, self._goal, self._action)
        )
        return Truth(position, velocity, base, free, time, goal, action)

    def _observe(
        self, robots: Indices | slice, perfect: Array, bodies: BodyState
    ) -> tuple[Array, Array]:
        observation = self._rules.observe(self._senses(self._sensed[robots], robots))
        state = self._rules.observe(self._senses(perfect, robots))
        if bodies.position.size:
            motion = np.concatenate(
                [bodies.velocity, bodies.spin, bodies.position[..., 2:]], axis=-1
            )
            state = np.hstack([state, motion.reshape(len(state), -1)])
        if self._vision is not None:  # The task may leave its goal for the camera to show.
            state = np.hstack([state, self._goal[robots]])
        return observation, state

    def _divergence(self, velocity: Array) -> InputError:
        robot = np.argmin((np.abs(velocity) < RUNAWAY_SPEED).all(axis=1))
        values = self._model.space.named(self._values[robot])
        at = ", ".join(f"{name} = {value:.4g}" for name, value in values.items())
        return InputError(f"the simulation diverged at {at or 'its values'}. Try adr check.")
