"""Compares logs with a config's simulated robot: joins the log reader, PyBullet and the fit."""

from adr.calibrate.fit import Progress
from adr.twin.calibration import Assessment, Calibration, assess, calibrate, replay_error
from adr.twin.learning import Learned, learn_actuator
from adr.twin.reading import position_unit, read_logs

__all__ = [
    "Assessment",
    "Calibration",
    "Learned",
    "Progress",
    "assess",
    "calibrate",
    "learn_actuator",
    "position_unit",
    "read_logs",
    "replay_error",
]
