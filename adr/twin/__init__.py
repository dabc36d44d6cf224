"""Compares logs with a config's simulated robot: joins the log reader, PyBullet and the fit."""

from adr.twin.calibration import Calibration, Finding, calibrate, examine, replay_error
from adr.twin.reading import position_unit, read_logs

__all__ = [
    "Calibration",
    "Finding",
    "calibrate",
    "examine",
    "position_unit",
    "read_logs",
    "replay_error",
]
