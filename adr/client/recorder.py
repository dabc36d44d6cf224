"""Writes a log in the product's own layout, from a robot's control loop."""

import time as clock
from collections.abc import Sequence
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike

from adr.core.errors import InputError

_FLUSH_SECONDS = 0.5


class Recorder:
    def __init__(self, file: TextIO, joints: Sequence[str]) -> None:
        self._file = file
        self._joints = [joints] if isinstance(joints, str) else list(joints)
        self._signals: list[str] = []
        self._flushed = clock.monotonic()

    def add(
        self,
        command: ArrayLike,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        *,
        time: float | None = None,
    ) -> None:
        """Add one sample, with a number for each joint in SI units. `time` defaults to now."""
        now = clock.monotonic()
        given = {"command": command, "position": position, "velocity": velocity}
        sample = {name: np.ravel(each) for name, each in given.items() if each is not None}
        for name, values in sample.items():
            if len(values) != len(self._joints) or values.dtype.kind not in "fiu":
                raise InputError(f"{name} needs a number for each of {', '.join(self._joints)}.")
        if not self._signals:
            self._signals = list(sample)
            headers = (f'"{joint}.{name}"' for name in sample for joint in self._joints)
            self._file.write(f"time,{','.join(headers)}\n")
        if list(sample) != self._signals:
            raise InputError("give the velocity with every sample, or with none.")
        cells = (f"{value:.9g}" for values in sample.values() for value in values.tolist())
        self._file.write(f"{now if time is None else time:.6f},{','.join(cells)}\n")
        if now - self._flushed > _FLUSH_SECONDS:
            self._file.flush()
            self._flushed = now
