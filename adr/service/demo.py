"""The whole loop on the pendulum: train, try a stand-in robot, measure it, train on, try again."""

import os
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from adr.config import parse_config, with_fixed_values
from adr.core.errors import AdrError, InputError
from adr.core.files import write_output
from adr.core.process import run_in_process
from adr.core.status import Status
from adr.rl.training import TrainingOptions
from adr.robot.visit import VisitReport, visit
from adr.service.jobs.forecast import ForecastJob
from adr.service.service import Display, Service, ServiceSetup, open_service
from adr.service.training import train
from adr.store import RunDirectory

EXAMPLE_VALUES = {
    "link.arm.mass": 0.9,
    "joint.hinge.friction": 0.15,
    "joint.hinge.damping": 0.02,
    "joint.hinge.armature": 0.03,
    "actuator.hinge.delay": 0.07,
    "sensor.hinge.noise": 0.01,
}
_TASK = "pendulum"
_EPISODES = 40
_FIRST_TARGET = 0.8  # The success rate that ends the first training.
_FIRST_DEADLINE = 60.0  # seconds from the start
_SECOND_TARGET = 0.97  # The success rate at the centers that ends the second.
_SECOND_DEADLINE = 135.0
_SECOND_MIN_STEPS = 600_000
_CENTER_TOLERANCE = 0.01  # From the estimate, as a share of the limits.


@dataclass(frozen=True)
class DemoReport:
    """The result of the demo: the robot's two visits, and the run's status at the end."""

    hidden_values: Mapping[str, float]
    before: VisitReport
    after: VisitReport
    status: Status
    picture: Path


def run_demo(
    path: Path, values: Mapping[str, float], display: Display, started: float
) -> DemoReport | None:
    """Run it on a robot with these values, or the example's. Return None if it is stopped."""
    os.environ.setdefault("NPROC", "1")  # XLA's threads would only fight the sampler.
    config = parse_config(f"task: {_TASK}", Path(_TASK))
    model = config.require_model("the demo")
    values = values or EXAMPLE_VALUES
    fixed = with_fixed_values(model, values).fixed
    hidden = {name: value for name, value in fixed.items() if value != model.fixed.get(name)}
    directory = RunDirectory(path)
    if directory.database.exists():
        raise InputError(f"{path}: holds a run, and the demo starts anew. Name another.")
    with open_service(ServiceSetup(config, directory, display)) as service:
        with display.live_status(service.controller.status, total_steps=None):
            visits = _run_phases(service, values, started)
        if len(visits) < 2:
            display.announce(f"Stopped. What was trained is saved in {path}.")
            return None
        before, after = visits
        report = DemoReport(hidden, before, after, service.controller.status(), path / "demo.png")
        _save_picture(directory, report)
    return report


def _run_phases(service: Service, values: Mapping[str, float], started: float) -> list[VisitReport]:
    """Return the robot's two visits, or fewer if stopped. The deadlines count from `started`."""
    setup, display = service.setup, service.setup.display
    status = service.controller.status
    stand_in = partial(visit, _TASK, service.address, hidden_values=values, episodes=_EPISODES)
    visits: list[VisitReport] = []

    def is_before(deadline: float) -> bool:
        return time.monotonic() - started < deadline

    def check_stopped() -> None:
        if display.stop_requested:
            raise InterruptedError

    def try_robot(log_seconds: float | None) -> None:
        call = partial(stand_in, seconds=log_seconds, seed=len(visits), wait=True)
        try:
            report = run_in_process(call, while_waiting=check_stopped)
        except InterruptedError:
            return
        except AdrError as error:
            raise AdrError(f"the stand-in robot failed: {error}") from None
        visits.append(report)
        display.announce(f"   It succeeded in {report.successes} of {_EPISODES} episodes.")
        if report.log and report.log.state == "held":
            display.announce(f"   Its log is held, and moves no range: {report.log.reason}")

    def training_phases() -> Iterator[bool]:
        """Yield once for each update of the policy."""
        display.announce("1. Training on the URDF's values.")
        while not setup.directory.checkpoint.exists():
            yield True
        while (status().center_success_rate or 0) < _FIRST_TARGET and is_before(_FIRST_DEADLINE):
            yield True
        display.announce("2. The robot tries the policy, and sends a log, which is fitted.")
        first_visit = background.submit(try_robot, log_seconds=None)
        while not first_visit.done():
            yield True
        first_visit.result()
        display.announce("3. The ranges travel to the estimate, and training goes on.")
        min_steps = status().steps + _SECOND_MIN_STEPS
        while is_before(_SECOND_DEADLINE) and not _has_converged(status(), min_steps):
            yield True

    for name in [name for name in os.environ if name.startswith("ADR_")]:
        del os.environ[name]  # Credentials in the environment are for another service.
    with ThreadPoolExecutor() as background:
        steps = training_phases()
        train(service, TrainingOptions(), lambda: not display.stop_requested and next(steps, False))
        if not display.stop_requested:
            display.announce("4. The robot tries the new policy.")
            second_visit = background.submit(try_robot, log_seconds=0)
            ForecastJob(setup.config, setup.directory, service.controller).run_now()
            second_visit.result()
    return visits


def _has_converged(status: Status, min_steps: int) -> bool:
    """Tell whether the centers have reached the estimate, and the policy succeeds there."""
    if status.steps < min_steps or (status.center_success_rate or 0) < _SECOND_TARGET:
        return False
    for parameter in status.parameters.values():
        if parameter.estimate and parameter.estimate.identified:
            low, high = parameter.limits
            if abs(parameter.center - parameter.estimate.value) > _CENTER_TOLERANCE * (high - low):
                return False
    return True


def _save_picture(directory: RunDirectory, report: DemoReport) -> None:
    from adr.report.range_plots import SAMPLES_DRAWN, plot_ranges  # Slow to import.

    caption = (
        f"Success on the stand-in robot: {report.before.success_rate:.0%} before it was measured, "
        f"and {report.after.success_rate:.0%} at the end"
    )
    with directory.open_store() as store:
        samples = store.overview(SAMPLES_DRAWN)
        content = plot_ranges(samples, store.measurements(), report.hidden_values, caption)
    write_output(report.picture, content)
