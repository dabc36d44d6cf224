"""Real and simulated motion, as HTML charts and as an animation of two stick figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from adr.config.channels import position_columns
from adr.core.arrays import Array
from adr.diagnosis.case import Case, window_rmse
from adr.diagnosis.findings import Divergence
from adr.report.chart import Chart, Line
from adr.sim.model.kinematics import link_tips, link_transforms
from adr.sim.model.robot import Robot

_FRAME_SECONDS = 1 / 30
_MAX_JOINTS = 12
_FLAT = 0.2  # A robot whose height is less than this fraction of its depth is seen from above.


def motion_charts(case: Case, replay: Divergence) -> Iterator[Chart]:
    """Yield a chart of each joint's position, and then one of the windows' errors."""
    mark = None if replay.moment is None else (replay.moment, "they part")
    for column, joint in enumerate(position_columns(case.robot.rig)[:_MAX_JOINTS]):
        real, simulated = replay.real[:, column], replay.simulated[:, column]
        lines = [Line("real", "real", replay.time, real)]
        lines.append(Line("simulated", "simulated", replay.time, simulated))
        if not np.array_equal(replay.simulated, replay.corrected):
            lines.append(Line("corrected", "corrected", replay.time, replay.corrected[:, column]))
        margin = np.ptp(real) / 2  # A simulation that runs away must not flatten the rest.
        low = np.clip(simulated.min(), real.min() - margin, real.min())
        high = np.clip(simulated.max(), real.max(), real.max() + margin)
        yield Chart(f"{joint.name}, {joint.unit}", "seconds", lines, (low, high), mark)

    in_log = np.array([window.log.name == replay.log for window in case.windows])
    if not in_log.any():
        return
    starts = np.array([window.start for window in case.windows])[in_log]
    in_turn = len(starts) > 1 and (np.diff(starts) > 0).all()  # Each episode has its own clock.
    starts, axis = (starts, "seconds") if in_turn else (np.arange(len(starts)) + 1.0, "window")
    before, after = window_rmse(case.before)[in_log], window_rmse(case.after)[in_log]
    lines = [Line("simulated", "simulated", starts, before)]
    if not np.array_equal(before, after):
        lines.append(Line("corrected", "corrected", starts, after))
    title = "The error of each window, restarted from the real state"
    top = min(max(before.max(), after.max()), 3 * np.percentile(before, 90))  # Nor must a push.
    yield Chart(title, axis, lines, (0, top))


def animation(robot: Robot, replay: Divergence) -> dict[str, Any]:
    """Return each motion's points by frame, in hundredths of the picture, and the rods between."""
    time = np.arange(replay.time[0], replay.time[-1], _FRAME_SECONDS)
    rows = np.searchsorted(replay.time, time)
    poses = np.stack([replay.real[rows], replay.simulated[rows], replay.corrected[rows]])
    transforms, ends = link_transforms(robot, poses), link_tips(robot, poses)
    links = [link.name for link in robot.links]
    leaves = [name for name in ends if all(joint.parent != name for joint in robot.joints)]
    origins = [transforms[name][..., :3, 3] for name in links]
    points = np.stack(origins + [ends[name] for name in leaves], axis=-2)
    rods = [[links.index(joint.parent), links.index(joint.child)] for joint in robot.joints]
    rods += [[links.index(name), len(links) + index] for index, name in enumerate(leaves)]
    projected = points @ _view(points[0].reshape(-1, 3))
    low, high = projected[0].min(axis=(0, 1)), projected[0].max(axis=(0, 1))
    size = (high - low).max() or 1
    placed = np.clip(50 + (projected - (low + high) / 2) * (70, -70) / size, -99, 199).round(1)
    motions = dict(zip(("real", "simulated", "corrected"), placed.tolist(), strict=True))
    return {"time": time.round(3).tolist(), "rods": rods, "moment": replay.moment, **motions}


def _view(points: Array) -> Array:
    """Return the picture's axes as columns, seen from the side on which the motion is widest."""
    centered = points - points.mean(axis=0)
    widest = np.linalg.svd(centered[:, :2], full_matrices=False)[2][0]
    x, y = widest * np.sign(widest[np.argmax(np.abs(widest))])
    depth = np.array([-y, x, 0])
    flat = np.ptp(centered[:, 2]) < _FLAT * np.ptp(centered @ depth)
    return np.transpose([[x, y, 0], depth if flat else [0, 0, 1]])
