"""The whole loop on the pendulum: train, try a stand-in robot, measure it, train on, try again."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from adr.core.process import run_in_process
from adr.core.status import Status
from adr.rl.training import TrainingOptions
from adr.robot.visit import VisitReport, visit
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
        self.visits: list[VisitReport] = []

    def run(self) -> None:
        """Afterwards there are two visits, unless it was stopped."""
        service = self._service
        for name in [name for name in os.environ if name.startswith("ADR_")]:
            del os.environ[name]  # Credentials in the environment are for another service.
        with ThreadPoolExecutor() as robot:
            story = self._story(robot)
            train(service, TrainingOptions(), lambda: not self._stopped() and next(story, False))
            if not self._stopped():
                self._say("4. The robot tries the new policy.")
                second_visit = robot.submit(self._visit, 0)
                ForecastJob(service.config, service.directory, service.controller).run_now()
                second_visit.result()

    def _story(self, robot: ThreadPoolExecutor) -> Iterator[bool]:
        """Yield once for each update of the policy."""
        status = self._service.controller.status
        self._say("1. Training on the URDF's values.")
        while not self._service.directory.checkpoint.exists() or (
            (status().success_rate or 0) < _COMPETENT and self._seconds < _FIRST_ENDS
        ):
            yield True
        self._say("2. The robot tries the policy, and sends a log, which is fitted.")
        first_visit = robot.submit(self._visit, None)
        while not first_visit.done():
            yield True
        first_visit.result()
        self._say("3. The ranges travel to the estimate, and training goes on.")
        least = status().steps + _MIN_STEPS_AFTER
        while self._seconds < _SECOND_ENDS:
            if (now := status()).steps >= least and _is_mastered(now):
                return
            yield True

    def _visit(self, log_seconds: float | None) -> None:
        """Let the stand-in robot visit, from a process of its own while training goes on."""
        call = partial(
            visit,
            hidden_values=self._real,
            episodes=_EPISODES,
            seconds=log_seconds,
            seed=len(self.visits),
            wait=True,
        )
        with contextlib.suppress(InterruptedError):
            report = run_in_process(
                call, TASK, self._service.address, while_waiting=self._check_stopped
            )
            self.visits.append(report)
            self._say(f"   It succeeded in {report.successes} of {report.episodes} episodes.")
            if report.log and report.log.state == "held":
                self._say(f"   Its log is held, and moves no range: {report.log.reason}")

    def _check_stopped(self) -> None:
        if self._stopped():
            raise InterruptedError

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started


def _is_mastered(status: Status) -> bool:
    return (status.center_success_rate or 0) >= _MASTERED and all(
        abs(each.center - each.estimate.value) <= _ARRIVED * (each.limits[1] - each.limits[0])
        for each in status.parameters.values()
        if each.estimate and each.estimate.identified
    )
