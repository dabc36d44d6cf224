"""How close a worker comes to its engine's own speed, and whether its memory stays flat.

python benchmarks/worker.py

The row of the Go2 needs ADR_HARDWARE_LOGS.
"""

import itertools
import os
import statistics
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # As in a worker on Ray.

import mujoco
import numpy as np
import psutil
from learning import TASKS
from mujoco.batch import Batch

import adr
from adr.config import parse_config
from adr.policy.network import PolicyNetwork
from adr.rl.environments import ROBOTS_PER_WORKER, make_sampler
from adr.rl.learner_config import RolloutPolicies
from adr.rl.rollout import Shapes
from adr.rl.sampler import ROLLOUT_STEPS
from adr.sim.engines.bullet import pybullet
from adr.tasks.registry import BUILT_INS
from adr.tasks.task import Senses

TURNS = 15
EPISODES = 100_000


def untrained_policy(shapes: Shapes) -> PolicyNetwork:
    """Return a policy of the learner's size, with its least exploration."""
    sizes, rng = (shapes.features, 64, 64, shapes.actions), np.random.default_rng(0)
    layers = tuple(
        (rng.normal(0, 0.02, (rows, columns)).astype(np.float32), np.zeros(columns, np.float32))
        for rows, columns in itertools.pairwise(sizes)
    )
    ones = np.ones(shapes.features, np.float32)
    return PolicyNetwork(0 * ones, ones, layers, np.log(np.full(shapes.actions, 0.12, np.float32)))


def worker(config) -> Callable[[], int]:
    """Return a function that collects one rollout over the full limits, and counts its episodes."""
    sampler, rng = make_sampler(config, [0]), np.random.default_rng(0)
    policies = RolloutPolicies(untrained_policy(sampler.shapes))

    def collect() -> int:
        needed = sampler.assignments_needed()
        draws = config.space.from_unit(rng.random((needed, len(config.space))))
        seeds = rng.integers(2**32, size=needed).tolist()
        assignments = map(adr.Assignment, seeds, map(config.space.named, draws), seeds, seeds)
        return len(sampler.collect(policies, assignments).results)

    return collect


class PlainPyBullet:
    """The task's plain URDF in PyBullet, spread out, with no motors, parameters or policy.

    Only `stepSimulation` is timed. Between steps the robots get the task's command for an action
    of zero, so that a quadruped treads as a worker's does.
    """

    def __init__(self, config) -> None:
        self._task, self._model, self._steps = config.task, config.simulation.model, 0
        self._client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
        client, floating = self._client, self._model.rig.robot.floating
        pybullet.setTimeStep(self._model.time_step, **client)
        pybullet.setGravity(0, 0, -9.81, **client)
        pybullet.setPhysicsEngineParameter(numSolverIterations=10, **client)
        if floating:
            plane = pybullet.createCollisionShape(pybullet.GEOM_PLANE, **client)
            pybullet.createMultiBody(0, plane, **client)
        start = config.task.start(np.random.default_rng(0))
        self._bodies = [
            pybullet.loadURDF(
                str(BUILT_INS[config.task_name].URDF),
                (3 * (index % 8), 3 * (index // 8), start.base[2] if floating else 0),
                useFixedBase=not floating,
                flags=pybullet.URDF_USE_INERTIA_FROM_FILE,
                **client,
            )
            for index in range(ROBOTS_PER_WORKER)
        ]
        for body, (joint, angle) in itertools.product(self._bodies, enumerate(start.position)):
            pybullet.resetJointState(body, joint, angle, **client)
            pybullet.setJointMotorControl2(
                body, joint, pybullet.VELOCITY_CONTROL, force=0, **client
            )

    def seconds(self, steps: int) -> float:
        total = 0.0
        for _ in range(steps):
            if self._model.rig.control == "position":
                self._tread()
            start = time.perf_counter()
            pybullet.stepSimulation(**self._client)
            total += time.perf_counter() - start
        return total

    def _tread(self) -> None:
        self._steps += 1
        senses = Senses(None, None, {}, np.array([self._steps * self._model.time_step]), None)
        targets, setup = self._task.command(0, senses)[0], self._task.setup
        joints = range(len(targets))
        for body in self._bodies:
            states = pybullet.getJointStates(body, joints, **self._client)
            position, velocity = np.transpose([state[:2] for state in states])
            torque = setup.kp * (targets - position) - setup.kd * velocity
            pybullet.setJointMotorControlArray(
                body, joints, pybullet.TORQUE_CONTROL, forces=torque, **self._client
            )


class PlainMujoco:
    """The robot's own MJCF on a floor in `mujoco.batch`, with no parameters, sensors or policy.

    Only the steps are timed, and each call takes those of a whole control period. Servos with the
    task's gains hold targets that are as noisy as a worker's.
    """

    def __init__(self, config) -> None:
        model, setup = config.simulation.model, config.task.setup
        spec = mujoco.MjSpec.from_string(model.rig.robot.mjcf.text)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        spec.option.timestep = model.time_step
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR.value
        for actuator, kp, kd in zip(spec.actuators, setup.kp, setup.kd, strict=True):
            actuator.set_to_position(kp, kd)
        self._batch, self._substeps = Batch(spec.compile(), ROBOTS_PER_WORKER, 1), model.substeps
        self._batch.reset(keyframe=0)
        self._stance, self._rng = self._batch.qpos[:, 7:].copy(), np.random.default_rng(0)
        self._noise = 0.12 * config.task.settings.action_scale

    def seconds(self, steps: int) -> float:
        total = 0.0
        for _ in range(steps // self._substeps):
            self._batch.ctrl = self._rng.normal(self._stance, self._noise)
            start = time.perf_counter()
            self._batch.step(nstep=self._substeps)
            total += time.perf_counter() - start
        return total


def go2_config():
    model = Path(os.environ["ADR_HARDWARE_LOGS"], "go2/go2.xml")
    return parse_config(f"{{task: locomotion, robot: {{mjcf: {model}}}}}", Path("go2"))


def speed_row(task: str) -> str:
    config = go2_config() if task == "go2" else adr.load_config(task)
    steps = ROLLOUT_STEPS * config.simulation.model.substeps
    collect, plain = worker(config), (PlainMujoco if task == "go2" else PlainPyBullet)(config)
    turns = [
        (timeit.timeit(collect, "gc.enable()", number=1), plain.seconds(steps))
        for _ in range(TURNS)
    ]
    ours, theirs = 1e6 * np.median(turns, axis=0) / steps / ROBOTS_PER_WORKER
    share = statistics.median(theirs / ours for ours, theirs in turns)
    return f"| `{task}` | {theirs:.1f} µs | {ours:.1f} µs | {share:.0%} |"


def memory_row(task: str) -> str:
    """Episodes are cut to a tenth of a second, since it is their number that could leak."""
    config = adr.load_config(task)
    config.task.duration = 0.1
    collect, episodes, megabytes = worker(config), 0, []
    for mark in (EPISODES // 10, EPISODES):
        while episodes < mark:
            episodes += collect()
        megabytes.append(f"{psutil.Process().memory_info().rss / 1e6:.0f} MB")
    return f"| `{task}` | {' | '.join(megabytes)} |"


if __name__ == "__main__":
    print("| Task | The bare engine | A worker | Share of the rate |\n|---|---|---|---|")
    for task in ("cartpole", "quadruped", *["go2"] * ("ADR_HARDWARE_LOGS" in os.environ)):
        print(speed_row(task), flush=True)
    print("\n| Task | After 10,000 episodes | After 100,000 |\n|---|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        print(*pool.map(memory_row, reversed(TASKS)), sep="\n")
