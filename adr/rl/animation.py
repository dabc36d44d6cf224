"""Renders an evaluation's first episode as a GIF, in real time."""

import io
from contextlib import closing

import numpy as np
from PIL import Image

from adr.rl.evaluation import Evaluation, episode_seeds
from adr.rl.sampler import run_episodes
from adr.sim.engines.bullet.animation import Snapshot, render_animation
from adr.tasks.environment import Environment

_MIN_FRAME_SECONDS = 0.04


def render_gif(evaluation: Evaluation) -> bytes:
    task, model = evaluation.task, evaluation.model
    snapshots: list[Snapshot] = []
    times: list[float] = []

    def record() -> None:
        truth = environment.truth()
        target = task.target(truth)[0] if hasattr(task, "target") else None
        snapshots.append(Snapshot(truth.position[0], environment.world.bodies()[0], target))
        times.append(truth.time[0])

    seeds = episode_seeds(evaluation.config.seed, 1).tolist()
    environment = Environment(task, model, 1, evaluation.engine, evaluation.renderer)
    with closing(environment):
        run_episodes(environment, evaluation.policy, np.empty((1, 0)), seeds, record)
    period = max(_MIN_FRAME_SECONDS, round(times[0], 2))
    steps = np.searchsorted(times, np.arange(times[0], times[-1] + 1e-9, period) - 2e-9)
    frames = render_animation(model.rig, [snapshots[step] for step in steps])
    first, *rest = map(Image.fromarray, frames)
    content = io.BytesIO()
    first.save(content, "GIF", append_images=rest, save_all=True, duration=1000 * period, loop=0)
    return content.getvalue()
