"""Real and simulated motion, as charts and as two stick figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.diagnosis.checks.divergence import Parting
from adr.diagnosis.diagnose import Diagnosis
from adr.report.chart import Chart, Line
from adr.sim.model.kinematics import frames, tips
from adr.sim.model.robot import Robot

_FRAME_SECONDS = 1 / 30
_MAX_JOINTS = 12
_LEVEL = 0.2
"""A robot that is this much flatter than wide is seen from above."""


def trace_charts(diagnosis: Diagnosis, parting: Parting) -> Iterator[Chart]:
    changed = not np.array_equal(parting.simulated, parting.mended)
    for column, joint in enumerate(diagnosis.robot.joints[:_MAX_JOINTS]):
        real, simulated = parting.real[:, column], parting.simulated[:, column]
        lines = [
            Line("real", "real", parting.time, real),
            Line("simulated", "simulated", parting.time, simulated),
        ]
        lines += [Line("mended", "mended", parting.time, parting.mended[:, column])] * changed
        # A simulation that runs away must not flatten the rest.
        room = np.ptp(real) / 2
        low, high = np.clip(
            [simulated.min(), simulated.max()], real.min() - room, real.max() + room
        )
        mark = None if parting.moment is None else (parting.moment, "they part")
        span = (min(low, real.min()), max(high, real.max()))
        yield Chart(f"{joint.name}, {joint.unit}", "seconds", lines, span, mark)


def error_chart(diagnosis: Diagnosis, log: str) -> Chart:
    start, before, after = diagnosis.errors[log]
    lines = [Line("simulated", "simulated", start, before)]
    lines += [Line("mended", "mended", start, after)] * (not np.array_equal(before, after))
    title = "The error of each half second, restarted from the real state"
    # A push must not flatten the rest.
    top = min(max(before.max(), after.max()), 3 * np.percentile(before, 90))
    return Chart(title, "seconds", lines, (0, top))


def animation(robot: Robot, parting: Parting) -> dict[str, Any]:
    """Return each motion's points by frame, in hundredths of the picture, and the rods between."""
    time = np.arange(parting.time[0], parting.time[-1], _FRAME_SECONDS)
    rows = np.searchsorted(parting.time, time)
    poses = np.stack([parting.real[rows], parting.simulated[rows], parting.mended[rows]])
    placed, ends = frames(robot, poses), tips(robot, poses)
    links = [link.name for link in robot.links]
    leaves = [name for name in ends if all(joint.parent != name for joint in robot.joints)]
    points = np.stack(
        [placed[name][..., :3, 3] for name in links] + [ends[n] for n in leaves], axis=-2
    )
    rods = [[links.index(joint.parent), links.index(joint.child)] for joint in robot.joints]
    rods += [[links.index(name), len(links) + index] for index, name in enumerate(leaves)]
    flat = points @ _view(points[0].reshape(-1, 3))
    seen = flat[0].reshape(-1, 2)
    middle, size = (seen.min(axis=0) + seen.max(axis=0)) / 2, np.ptp(seen, axis=0).max() or 1
    real, simulated, mended = (
        np.clip(50 + (flat - middle) * (70, -70) / size, -99, 199).round(1).tolist()
    )
    return {"time": time.round(3).tolist(), "rods": rods, "parting": parting.moment} | {
        "motions": {"real": real, "simulated": simulated, "mended": mended}
    }


def _view(points: Array) -> Array:
    """Return the picture's axes as columns: from the side on which the motion is widest."""
    centered = points - points.mean(axis=0)
    wide = np.linalg.svd(centered[:, :2], full_matrices=False)[2][0]
    x, y = wide * np.sign(wide[np.argmax(np.abs(wide))])
    deep = np.array([-y, x, 0])
    flat = np.ptp(centered[:, 2]) < _LEVEL * np.ptp(centered @ deep)
    return np.transpose([[x, y, 0], deep if flat else [0, 0, 1]])
