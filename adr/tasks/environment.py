"""The vectorized environment: one task, run by a batch of simulated robots."""

from collections.abc import Callable, Sequence

import numpy as np

from adr.core.arrays import Array, Images, Indices, read_only
from adr.core.episodes import Transition
from adr.core.errors import InputError
from adr.sim.actuators.pipeline import idle_command
from adr.sim.camera.vision import SimulatedCamera, visual_poses
from adr.sim.disturbances import CommandTiming, Pushes
from adr.sim.model import catalogue
from adr.sim.model.physics import Model
from adr.sim.model.rig import EngineName
from adr.sim.sensors import Sensors
from adr.sim.state import BodyState, JointState
from adr.sim.world import RUNAWAY_SPEED, World
from adr.tasks.checked import CheckedTask
from adr.tasks.starts import stack_starts
from adr.tasks.task import Senses, Task, Truth, setup_of

_ALL = slice(None)


class Environment:
    """A batch of simulated robots that run one task, each with its own parameter values.

    Episodes never restart by themselves: reset each robot that is done.
    """

    def __init__(
        self,
        task: Task,
        model: Model,
        robots: int,
        engine: EngineName | None = None,
        renderer: EngineName = "pybullet",
        success_return: float | None = None,
    ) -> None:
        """With a `success_return`, the return decides on success in place of the task."""
        self.robots = robots
        self.action_size = setup_of(task).actions or model.rig.joint_count
        self.episode_steps = max(round(task.duration / model.rig.control_period), 1)
        """The length of an episode at the nominal control period."""
        self.can_terminate = hasattr(task, "lost")
        self.image_size = model.rig.camera.size if model.rig.camera else (0, 0)
        self._camera = SimulatedCamera(model, robots, renderer) if model.rig.camera else None
        self.world = World(model, robots, engine)
        self.on_physics_step: Callable[[], None] | None = None
        """Called after every physics step. With it, a robot that diverges raises nothing."""
        self._task = task
        self._checked_task = CheckedTask(task)
        self._model = model
        self._sensors = Sensors(model, robots)
        has_timing_faults = model.uses(catalogue.JITTER, catalogue.MISSED).any()
        self._timing = CommandTiming(model, robots) if has_timing_faults else None
        self._pushes = Pushes(robots) if model.uses(catalogue.PUSH).any() else None
        self._values = np.zeros((robots, len(model.space)))
        self._steps = np.zeros(robots)
        self._last_step = np.zeros(robots)
        self._period = np.zeros(robots)
        self._on_track = np.ones(robots, dtype=bool)
        self._base_velocity = np.zeros((robots, 3))
        self._success_return = success_return
        self._returns = np.zeros(robots)
        self._last_action = np.zeros((robots, self.action_size))
        self._readings: Array = np.zeros((robots, len(model.rig.channels) + model.rig.joint_count))
        example = stack_starts([task.start(np.random.default_rng(0))], model.rig)
        self._goal = example.goals.repeat(robots, axis=0)

    def reset(self, robots: Indices, values: Array, seeds: Sequence[int]) -> tuple[Array, Array]:
        """Start episodes. Return their first observations and states, as in a `Transition`."""
        starts = [self._task.start(np.random.default_rng(seed)) for seed in seeds]
        joints, bodies, self._goal[robots] = stack_starts(starts, self._model.rig)
        physics = self._model.physics(values)
        self.world.reset(robots, physics, joints, bodies)
        if self._timing is not None:
            self._timing.reset(robots, physics, seeds, idle_command(physics, joints))
        if self._pushes is not None:
            self._pushes.reset(robots, physics, seeds)
        self._values[robots] = values
        self._period[robots] = physics[catalogue.PERIOD][:, 0]
        self._last_step[robots] = np.rint(self._task.duration / self._period[robots])
        self._steps[robots] = self._returns[robots] = 0
        self._last_action[robots] = 0
        self._on_track[robots] = True
        self._readings[robots], ideal = self._sensors.reset(robots, physics, seeds, joints, bodies)
        if self._camera is not None:
            self._camera.reset(robots, physics, seeds, self._scene_poses()[robots])
        return self._observe(robots, ideal, bodies)

    def step(self, action: Array) -> Transition:
        """Advance one control period. Actions have a row for each robot."""
        action = read_only(action)
        return self.drive(self._checked_task.command(action, self.senses()), action)

    def drive(self, command: Array, action: Array | None = None) -> Transition:
        """Advance one control period under commands that the task need not have made."""
        if action is None:
            action = np.zeros_like(self._last_action)
        self._step_physics(command)
        joints, bodies = self.world.joints(), self.world.bodies()
        self._steps += 1
        self._readings, ideal = self._sensors.read(joints, bodies)
        if (
            self.on_physics_step is None
            and not np.abs(joints.velocity).max(initial=0) < RUNAWAY_SPEED
        ):
            raise self._divergence_error(joints.velocity)
        truth = self._truth(joints, bodies)
        reward, on_track, terminated = self._checked_task.reward_and_termination(truth, action)
        self._last_action[:] = action
        if self._camera is not None:
            self._camera.advance(self._scene_poses())
        self._on_track &= on_track & ~terminated
        self._returns += reward
        if self._success_return is not None:
            self._on_track = self._returns >= self._success_return
        done = terminated | (self._steps >= self._last_step)
        observation, state = self._observe(_ALL, ideal, bodies)
        return Transition(observation, state, reward, done, terminated, done & self._on_track)

    def render(self, robots: Indices) -> Images:
        """Return these robots' latest frames. Without a camera they have no pixels."""
        if self._camera is None:
            return np.empty((len(robots), 0, 0, 3), np.uint8)
        return self._camera.render(robots)

    def senses(self) -> Senses:
        return self._senses(self._readings, _ALL)

    def truth(self) -> Truth:
        return self._truth(self.world.joints(), self.world.bodies())

    def close(self) -> None:
        self.world.close()
        if self._camera is not None:
            self._camera.close()

    def _scene_poses(self) -> Array:
        joints, bodies = self.world.joints(), self.world.bodies()
        target = self._checked_task.target(self._truth(joints, bodies))
        return visual_poses(self._model, joints, bodies, target)

    def _step_physics(self, command: Array) -> None:
        push = None if self._pushes is None else self._pushes.force()
        on_time = [command] * self._model.substeps
        commands = on_time if self._timing is None else self._timing.commands(command)
        for substep_command in commands:
            self.world.step(substep_command, push)
            if self.on_physics_step is not None:
                self.on_physics_step()

    def _senses(self, readings: Array, robots: Indices | slice) -> Senses:
        time = self._steps[robots] * self._period[robots]
        position, velocity, sensors = self._sensors.split(read_only(readings))
        goal, base_velocity = read_only(self._goal[robots]), self._base_velocity[robots].copy()
        return Senses(position, velocity, sensors, time, goal, base_velocity)

    def _truth(self, joints: JointState, bodies: BodyState) -> Truth:
        rig = self._model.rig
        objects = {body.name: bodies[:, index] for index, body in enumerate(rig.free_bodies)}
        base = objects.pop(rig.robot.links[0].name, None)
        return Truth(
            position=read_only(joints.position),
            velocity=read_only(joints.velocity),
            base=base,
            objects=objects,
            time=self._steps * self._period,
            goal=read_only(self._goal),
            last_action=read_only(self._last_action),
        )

    def _observe(
        self, robots: Indices | slice, ideal: Array, bodies: BodyState
    ) -> tuple[Array, Array]:
        """Return the observation, and the privileged state, made from the `ideal` readings."""
        if self._model.rig.robot.floating:
            self._base_velocity[robots] = bodies[:, 0].local(bodies.velocity[:, 0])
        observation = self._checked_task.observe(self._senses(self._readings[robots], robots))
        state = self._checked_task.observe(self._senses(ideal, robots))
        if bodies.position.size:
            height = bodies.position[..., 2:]
            motion = np.concatenate([bodies.velocity, bodies.spin, height], axis=-1)
            state = np.hstack([state, motion.reshape(len(state), -1)])
        if self._camera is not None:  # The task may leave its goal for the camera to show.
            state = np.hstack([state, self._goal[robots]])
        return observation, state

    def _divergence_error(self, velocity: Array) -> InputError:
        robot = np.argmin((np.abs(velocity) < RUNAWAY_SPEED).all(axis=1))
        values = self._model.space.named(self._values[robot])
        where = ", ".join(f"{name} = {value:.4g}" for name, value in values.items())
        return InputError(f"the simulation diverged at {where or 'its values'}. Try adr check.")
