"""The whole loop on the pendulum: train, try a stand-in robot, measure it, train on, try again."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from adr.core.errors import AdrError
from adr.core.status import Status
from adr.rl.training import TrainingOptions
from adr.service.jobs.forecast import ForecastJob
from adr.service.service import Service
from adr.service.training import train

TASK = "pendulum"
EXAMPLE = {
    "link.arm.mass": 0.9,
    "joint.hinge.friction": 0.15,
    "joint.hinge.damping": 0.02,
    "joint.hinge.armature": 0.03,
    "actuator.hinge.delay": 0.07,
    "sensor.hinge.noise": 0.01,
}
_EPISODES = 40
_COMPETENT, _MASTERED = 0.8, 0.97
"""The success that ends the first training, and that at the centers which ends the second."""
_MIN_STEPS_AFTER = 600_000
_FIRST_ENDS, _SECOND_ENDS = 60.0, 135.0
"""In seconds from the start, at the latest."""
_ARRIVED = 0.01
"""As a share of the limits."""


@dataclass(frozen=True)
class Visit:
    success_rate: float
    successes: int
    episodes: int
    policy_steps: int


class Demo:
    def __init__(
        self,
        service: Service,
        real: Mapping[str, float],
        started: float,
        say: Callable[[str], None],
        stopped: Callable[[], bool],
    ) -> None:
        self._service, self._real, self._started = service, real, started
        self._say, self._stopped = say, stopped
        self.visits: list[Visit] = []

    def run(self) -> None:
        """Afterwards there are two visits, unless it was stopped."""
        service = self._service
        with ThreadPoolExecutor() as robot:
            story = self._story(robot)
            train(service, TrainingOptions(), lambda: not self._stopped() and next(story, False))
            if not self._stopped():
                self._say("4. The robot tries the new policy.")
                visit = robot.submit(self._visit, "--seconds", "0")
                ForecastJob(service.config, service.directory, service.controller).run_now()
                visit.result()

    def _story(self, robot: ThreadPoolExecutor) -> Iterator[bool]:
        """Yield once for each update of the policy."""
        status = self._service.controller.status
        self._say("1. Training on the URDF's values.")
        while not self._service.directory.checkpoint.exists() or (
            (status().success_rate or 0) < _COMPETENT and self._seconds < _FIRST_ENDS
        ):
            yield True
        self._say("2. The robot tries the policy, and sends a log, which is fitted.")
        visit = robot.submit(self._visit, "--wait")
        while not visit.done():
            yield True
        visit.result()
        self._say("3. The ranges travel to the estimate, and training goes on.")
        least = status().steps + _MIN_STEPS_AFTER
        while self._seconds < _SECOND_ENDS:
            if (now := status()).steps >= least and _is_mastered(now):
                return
            yield True

    def _visit(self, *options: str) -> None:
        command = [sys.executable, "-P", "-m", "adr", "robot", TASK, "--json", *options]
        command += ["--server", self._service.address, "--episodes", str(_EPISODES)]
        command += ["--seed", str(len(self.visits))]
        command += (f"--real={name}={value!r}" for name, value in self._real.items())
        result = subprocess.run(command, capture_output=True, text=True, env=_without_credentials())
        if self._stopped():
            return
        if not result.stdout:
            raise AdrError(f"the stand-in robot failed: {result.stderr.strip()}")
        report = json.loads(result.stdout)
        self.visits.append(visit := Visit(**{name: report[name] for name in Visit.__annotations__}))
        self._say(f"   It succeeded in {visit.successes} of {visit.episodes} episodes.")
        if (log := report["log"]) and log["state"] == "held":
            self._say(f"   Its log is held, and moves no range: {log['reason']}")

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started


def _is_mastered(status: Status) -> bool:
    return (status.center_success_rate or 0) >= _MASTERED and all(
        abs(each.center - each.estimate.value) <= _ARRIVED * (each.limits[1] - each.limits[0])
        for each in status.parameters.values()
        if each.estimate and each.estimate.identified
    )


def _without_credentials() -> dict[str, str]:
    """Those in the environment are for another service."""
    return {name: value for name, value in os.environ.items() if not name.startswith("ADR_")}
