"""A robot's program: it tries the latest policy, records an excitation, and reports both.

This is the file to copy for a real robot. It needs the slim distribution alone, and a `Hardware`
around your driver.
"""

import contextlib
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

import adr

LOG_PERIOD = 0.005
FRAMES = 16
IMU = ("attitude", "gyro", "accelerometer")


class Hardware(Protocol):
    """The driver of a robot. Arrays have a number for each joint, in SI units."""

    joints: Sequence[str]
    """The joints' names as in the URDF, in any order."""
    control: str
    """What a command is: `torque`, `position` or `velocity`."""

    def begin_episode(self, period: float) -> None:
        """Put the robot at a start of the task, and tick every `period` seconds from now."""

    def come_to_rest(self, period: float) -> None:
        """Leave the robot still and clear of all contact, and tick every `period` seconds."""

    def sense(self) -> Mapping[str, ArrayLike]:
        """Return `position`, `velocity`, the rest of the policy's `inputs`, and any `image`.

        A robot that walks adds `sensor_attitude`, `sensor_gyro` and `sensor_accelerometer`.
        """

    def drive(self, command: ArrayLike) -> None:
        """Send the command, and wait for the next tick."""

    def time(self) -> float:
        """Return the time in seconds, from any start."""

    def outcome(self) -> bool | None:
        """Tell whether the episode has succeeded, or None while it goes on."""


def try_policy(
    hardware: Hardware,
    policy: adr.RobotPolicy,
    episodes: int,
    outbox: adr.Outbox,
    logged: bool = False,
) -> int:
    """Queue how often the policy succeeded, and return that. If `logged`, queue its motion too."""
    if policy.control != hardware.control:
        raise adr.InputError(
            f"the policy gives {policy.control} commands, and the robot takes {hardware.control}."
        )
    successes = 0
    with outbox.record(hardware.joints) if logged else contextlib.nullcontext() as log:
        for _ in range(episodes):
            hardware.begin_episode(policy.control_period)
            policy.reset()
            while (success := hardware.outcome()) is None:
                readings = hardware.sense()
                command = policy.act(**readings)
                if log is not None:
                    imu = {name: readings.get(f"sensor_{name}") for name in IMU}
                    log.add(command, readings["position"], time=hardware.time(), **imu)
                hardware.drive(command)
            successes += success
    outbox.submit_outcomes(successes, episodes, policy_steps=policy.steps)
    return successes


def record(hardware: Hardware, commands: Iterable[ArrayLike], outbox: adr.Outbox) -> None:
    """Queue a log of these commands, which are `LOG_PERIOD` apart."""
    hardware.come_to_rest(LOG_PERIOD)
    with outbox.record(hardware.joints) as log:
        for command in commands:
            readings = hardware.sense()
            log.add(command, readings["position"], readings["velocity"], time=hardware.time())
            hardware.drive(command)


def photograph(hardware: Hardware, period: float, outbox: adr.Outbox) -> None:
    """Queue the camera's first frame of some episodes."""
    frames = []
    for _ in range(FRAMES):
        hardware.begin_episode(period)
        frames.append(hardware.sense()["image"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.npy")
        np.save(path, np.array(frames))
        outbox.submit_logs(path)
