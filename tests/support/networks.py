"""Learned actuators that are made up, and not trained."""

import numpy as np

from adr.logs.log import LoggedJoint
from adr.sysid.actuator.training import blank_network

SPAN = np.array([4, 2, 20, 2, 20])


def blank(*joints):
    corners = np.tile([-SPAN, SPAN], (len(joints), 1, 1, 1))
    return blank_network(
        [LoggedJoint(name, True) for name in joints], corners, np.random.default_rng(0)
    )
