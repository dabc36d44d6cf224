"""Renders an evaluation's first episode as a GIF, in real time."""

import io
from contextlib import closing

import numpy as np
from PIL import Image

from adr.policy.network import Network
from adr.rl.evaluation import Evaluation, episode_seeds
from adr.rl.sampler import run_episodes
from adr.sim.engines.bullet.animation import Snapshot, render_animation
from adr.tasks.environment import Environment
from adr.tasks.task import Task

_MIN_FRAME_SECONDS = 0.04


def record_episode(
    task: Task, environment: Environment, policy: Network, seed: int
) -> tuple[list[float], list[Snapshot]]:
    """Run an environment of one robot without parameters, and return each step's time and pose."""
    snapshots: list[Snapshot] = []
    times: list[float] = []

    def record() -> None:
        truth = environment.truth()
        target = task.target(truth)[0] if hasattr(task, "target") else None
        snapshots.append(Snapshot(truth.position[0], environment.world.bodies()[0], target))
        times.append(truth.time[0])

    run_episodes(environment, policy, np.empty((1, 0)), [seed], record)
    return times, snapshots


def render_gif(evaluation: Evaluation) -> bytes:
    task, model = evaluation.task, evaluation.model
    [seed] = episode_seeds(evaluation.config.seed, 1).tolist()
    with closing(
        Environment(task, model, 1, evaluation.engine, evaluation.renderer)
    ) as environment:
        times, snapshots = record_episode(task, environment, evaluation.policy, seed)
    period = max(_MIN_FRAME_SECONDS, round(times[0], 2))
    steps = np.searchsorted(times, np.arange(times[0], times[-1] + 1e-9, period) - 2e-9)
    frames = render_animation(model.rig, [snapshots[step] for step in steps])
    first, *rest = map(Image.fromarray, frames)
    content = io.BytesIO()
    first.save(content, "GIF", append_images=rest, save_all=True, duration=1000 * period, loop=0)
    return content.getvalue()
