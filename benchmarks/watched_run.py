"""Runs `adr run` and notes what it does, so that its policies can be scored afterwards.

Scoring during the run would take CPU from it.
"""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

import adr
from adr.core.status import Status

ADR = [sys.executable, "-m", "adr"]


@dataclass(frozen=True)
class Moment:
    """The state of a run at one time."""

    seconds: float  # Since the command was started
    status: Status
    checkpoint: bytes | None


class WatchedRun:
    """An `adr run` in a subprocess, with the moments noted so far."""

    def __init__(self, config: Path, folder: Path, *options: str) -> None:
        self.moments: list[Moment] = []
        self.peak_bytes = 0
        self._directory = folder / "run"
        self._seen: set[psutil.Process] = set()
        self._start = time.monotonic()
        output = folder / "output.txt"
        command = [*ADR, "run", config, "--dir", self._directory, "--listen", "127.0.0.1:0"]
        with output.open("w") as file:
            self._process = subprocess.Popen([*command, *options], stdout=file)
        while "Charts" not in (text := output.read_text()):
            if self._process.poll() is not None:
                sys.exit("adr run did not start")
            time.sleep(0.1)
        self.address = text.partition("Listening on ")[2].split()[0]
        self._service = adr.connect(self.address)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def watch(self, seconds: float = 1) -> Moment:
        """Let some time pass, and note the state."""
        time.sleep(seconds)
        root = psutil.Process(self._process.pid)
        self._seen.update([root, *root.children(recursive=True)])
        resident = 0
        for process in self._seen:
            with contextlib.suppress(psutil.NoSuchProcess):
                resident += process.memory_info().rss
        self.peak_bytes = max(self.peak_bytes, resident)
        file = self._directory / "checkpoint.npz"
        checkpoint = file.read_bytes() if file.exists() else None
        self.moments.append(Moment(self.seconds, self._service.status(), checkpoint))
        return self.moments[-1]

    def watch_until(self, steps: int, every: float) -> None:
        while self.watch(every).status.steps < steps:
            pass

    def stop(self) -> int:
        """Stop the run, and return how many of its processes are left."""
        self._service.close()
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        return len(psutil.wait_procs(self._seen, timeout=2)[1])

    def first_at(self, rate: float) -> Moment | None:
        """Return the first moment whose policy reaches this success."""
        sightings = {moment.checkpoint: moment for moment in reversed(self.moments)}.values()
        in_order = sorted(sightings, key=lambda moment: moment.seconds)
        return next((moment for moment in in_order if self.success(moment) >= rate), None)

    def steps_per_second(self) -> float:
        """Over the second half of the run, by when Ray's workers have taken over."""
        middle, last = self.moments[len(self.moments) // 2], self.moments[-1]
        return (last.status.steps - middle.status.steps) / (last.seconds - middle.seconds)

    def success(self, moment: Moment, *options: str) -> float:
        """Score that moment's policy at the run's final centers."""
        if moment.checkpoint is None:
            return 0.0
        copy = shutil.copytree(
            self._directory, self._directory.with_name("copy"), dirs_exist_ok=True
        )
        (copy / "checkpoint.npz").write_bytes(moment.checkpoint)
        command = [*ADR, "evaluate", copy, "--json", "--no-forecast", *options]
        scored = json.loads(subprocess.check_output(command))
        return float(scored["success_rate"])
