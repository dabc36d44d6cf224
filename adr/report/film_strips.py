"""A PNG of one episode under several policies, with a row of frames for each."""

from collections.abc import Mapping
from contextlib import closing

import numpy as np

from adr.policy.network import PolicyNetwork
from adr.report.plotting import Figure, png
from adr.rl.animation import record_episode
from adr.sim.engines.bullet.animation import render_animation
from adr.sim.model.physics import Model
from adr.tasks.environment import Environment
from adr.tasks.task import Task

_FRAMES, _SEEDS = 5, 12


def plot_film_strips(task: Task, model: Model, policies: Mapping[str, PolicyNetwork]) -> bytes:
    """`policies` are by title. Of a few episodes, it shows the one that the first ends soonest."""
    first = next(iter(policies.values()))
    with closing(Environment(task, model, 1)) as environment:
        seed = min(
            range(_SEEDS), key=lambda at: record_episode(task, environment, first, at)[0][-1]
        )
        episodes = [record_episode(task, environment, each, seed) for each in policies.values()]
    figure = Figure(figsize=(2.6 * _FRAMES, 2.6 * len(policies)), layout="constrained")
    rows = figure.subfigures(len(policies), squeeze=False)[:, 0]
    for row, title, (times, snapshots) in zip(rows, policies, episodes, strict=True):
        row.suptitle(title, fontweight="bold")
        steps = np.linspace(0, len(times) - 1, _FRAMES).astype(int).tolist()
        frames = render_animation(model.rig, [snapshots[step] for step in steps])
        for axes, step, frame in zip(row.subplots(1, _FRAMES), steps, frames, strict=True):
            axes.imshow(frame)
            axes.set(xticks=[], yticks=[], xlabel=f"{times[step]:.1f} s")
    return png(figure)
