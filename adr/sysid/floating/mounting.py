"""Tells whether a floating base was free in some logs, or held on a stand."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from adr.core.errors import InputError
from adr.logs.log import Log, longest_of_each_file
from adr.sim.model.physics import Model
from adr.sysid.floating.base_motion import BaseMotion
from adr.sysid.floating.windows import windows_to_fit
from adr.sysid.replay import errors_at
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.windows import subsample, with_motion

_WINDOWS = 64
_MAX_SPIN_IF_HELD = 0.5  # The RMS, in rad/s


def base_floats(model: Model, logs: Sequence[Log]) -> bool:
    """Refuses a mix, since the two kinds of fit share no objective."""
    longest = longest_of_each_file(logs)
    free = [log.name for log in longest if log.base_channels and _is_free(model, log)]
    if free and (held := [log for log in logs if log.name not in free or not log.base_channels]):
        raise InputError(
            f"the base is free in {free[0]}, and is held or has no attitude in {held[0].name}. "
            "Send them apart."
        )
    return bool(free)


def _is_free(model: Model, log: Log) -> bool:
    """A robot on a stand has an IMU too, but its legs bear no weight."""
    spin = BaseMotion(log).spin_of_attitude(log.time[:: len(log.time) // 500 + 1])
    if not model.rig.joint_count or (spin**2).sum(axis=1).mean() > _MAX_SPIN_IF_HELD**2:
        return True
    with (
        closing(ReplaySimulator(model, [log.settings], robots=8)) as held,
        closing(ReplaySimulator(model, [log.settings], robots=8, floating=True)) as free,
    ):
        windows = windows_to_fit(model.rig.robot, [log], free)
        windows = subsample(with_motion(windows) or windows, _WINDOWS)
        # A wrong delay or friction errs to either side, and the weight always to one.
        if_held, if_free = (
            np.vstack(errors_at(each, windows, model.space.nominal)).mean(axis=0)
            for each in (held, free)
        )
    return bool(np.linalg.norm(if_free) < np.linalg.norm(if_held))
