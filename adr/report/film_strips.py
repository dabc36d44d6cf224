"""A PNG of one episode under several policies, with a row of frames and the path for each."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from adr.core.arrays import Array
from adr.policy.network import PolicyNetwork
from adr.report.plotting import BLUE, GRAY, Figure, png
from adr.rl.animation import record_episode
from adr.sim.engines.bullet.animation import Snapshot, render_animation
from adr.sim.model.physics import Model
from adr.tasks.environment import Environment
from adr.tasks.task import Task

_FRAMES, _SEEDS = 4, 20


def plot_film_strips(task: Task, model: Model, policies: Mapping[str, PolicyNetwork]) -> bytes:
    """`policies` are by title. Of some episodes, it shows the first policy's worst."""
    with closing(Environment(task, model, 1)) as environment:

        def merit(seed: int) -> tuple[float, float]:
            times, snapshots = record_episode(
                task, environment, next(iter(policies.values())), seed
            )
            path, commanded = _paths(snapshots)
            return times[-1], -float(np.linalg.norm(path[:, -1] - commanded[:, -1]))

        seed = min(range(_SEEDS), key=merit)
        episodes = [record_episode(task, environment, each, seed) for each in policies.values()]
    _, commanded = _paths(max((snapshots for _, snapshots in episodes), key=len))
    seen = np.hstack([commanded, *(_paths(snapshots)[0] for _, snapshots in episodes)])
    middle, reach = (seen.min(axis=1) + seen.max(axis=1)) / 2, 0.6 * np.ptp(seen, axis=1).max()

    figure = Figure(figsize=(2.7 * (_FRAMES + 1), 2.7 * len(policies)), layout="constrained")
    rows = figure.subfigures(len(policies), squeeze=False)[:, 0]
    for row, title, (times, snapshots) in zip(rows, policies, episodes, strict=True):
        row.suptitle(title, fontweight="bold")
        *panels, from_above = row.subplots(1, _FRAMES + 1)
        steps = np.linspace(0, len(times) - 1, _FRAMES).astype(int).tolist()
        frames = render_animation(model.rig, [snapshots[step] for step in steps])
        for axes, step, frame in zip(panels, steps, frames, strict=True):
            axes.imshow(frame)
            axes.set(xticks=[], yticks=[], xlabel=f"{times[step]:.1f} s")
        from_above.plot(*commanded, "--", color=GRAY, label="commanded path")
        from_above.plot(*_paths(snapshots)[0], color=BLUE, label="the robot's")
        xlim, ylim = np.transpose([middle - reach, middle + reach])
        from_above.set(xlim=xlim, ylim=ylim, aspect="equal", xlabel="from above, m")
    return png(figure)


def _paths(snapshots: Sequence[Snapshot]) -> Array:
    """Return the base's and the target's, each as a row of x and a row of y."""
    places = np.array([[each.bodies.position[0], each.target] for each in snapshots], float)
    return places[..., :2].transpose(1, 2, 0)
