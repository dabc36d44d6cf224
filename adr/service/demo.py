"""The whole loop: train, try a stand-in robot, measure it, train on, try again."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from adr.config import Config, parse_config, with_fixed_values
from adr.core.errors import AdrError, InputError, suggest
from adr.core.files import write_output
from adr.core.process import run_in_process
from adr.core.status import Status
from adr.policy.network import PolicyNetwork
from adr.robot.stand_in import hidden_model
from adr.robot.visit import VisitReport, visit
from adr.service.demo_scenarios import SCENARIOS, Scenario
from adr.service.jobs.forecast import ForecastJob
from adr.service.service import Display, Service, ServiceSetup, open_service
from adr.service.training import train
from adr.store import RunDirectory

_FIRST_TARGET = 0.8  # The success rate at the centers that ends the first training
_CENTER_TOLERANCE = 0.01  # From the estimate, as a share of the limits.


@dataclass(frozen=True)
class DemoReport:
    """The result of the demo: the robot's two visits, and the run's status at the end."""

    hidden_values: Mapping[str, float]
    before: VisitReport
    after: VisitReport
    status: Status
    picture: Path
    film: Path | None  # The robot's episode before and after, if it walks


def run_demo(
    path: Path, task: str, values: Mapping[str, float], display: Display, started: float
) -> DemoReport | None:
    """Run it on a robot with these values, or the example's. Return None if it is stopped."""
    if task not in SCENARIOS:
        raise InputError(f'--task: no demo is called "{task}". {suggest(task, SCENARIOS, "Demos")}')
    os.environ.setdefault("NPROC", "1")  # XLA's threads would only fight the sampler.
    scenario = replace(SCENARIOS[task], values=values or SCENARIOS[task].values)
    config = parse_config(scenario.config, Path(task))
    model, values = config.require_model("the demo"), scenario.values
    fixed = with_fixed_values(model, values).fixed
    hidden = {name: value for name, value in fixed.items() if value != model.fixed.get(name)}
    for parameter in model.space.parameters:  # A shared draw has one value.
        if len(own := {fixed[name] / parameter.unit(name) for name in parameter.targets}) == 1:
            hidden = {name: hidden[name] for name in hidden if name not in parameter.targets}
            hidden[parameter.name] = own.pop()
    directory = RunDirectory(path)
    if directory.database.exists():
        raise InputError(f"{path}: holds a run, and the demo starts anew. Name another.")
    with open_service(ServiceSetup(config, directory, display)) as service:
        with display.live_status(service.controller.status, total_steps=None):
            visits, policies = _run_phases(service, scenario, started)
        if len(visits) < 2:
            display.announce(f"Stopped. What was trained is saved in {path}.")
            return None
        before, after = visits
        film = path / "walk.png" if model.rig.robot.floating else None
        status = service.controller.status()
        report = DemoReport(hidden, before, after, status, path / "demo.png", film)
        _save_pictures(directory, report, config, scenario, policies)
    return report


def _run_phases(
    service: Service, scenario: Scenario, started: float
) -> tuple[list[VisitReport], list[PolicyNetwork]]:
    """Return the robot's two visits, or fewer if stopped, and the policies that it tried."""
    setup, display = service.setup, service.setup.display
    status = service.controller.status
    stand_in = partial(
        visit,
        str(setup.directory.config),
        service.address,
        hidden_values=scenario.values,
        episodes=scenario.episodes,
        engine=scenario.engine,
    )
    visits: list[VisitReport] = []
    policies: list[PolicyNetwork] = []

    def is_before(deadline: float) -> bool:
        return time.monotonic() - started < deadline

    def check_stopped() -> None:
        if display.stop_requested:
            raise InterruptedError

    def try_robot(log_seconds: float | None) -> None:
        policies.append(PolicyNetwork.from_checkpoint(setup.directory.trained_checkpoint()))
        call = partial(stand_in, seconds=log_seconds, seed=len(visits), wait=True)
        try:
            report = run_in_process(call, while_waiting=check_stopped)
        except InterruptedError:
            return
        except AdrError as error:
            raise AdrError(f"the stand-in robot failed: {error}") from None
        visits.append(report)
        display.announce(f"   It succeeded in {report.successes} of {report.episodes} episodes.")
        if report.log and report.log.state == "held":
            display.announce(f"   Its log is held, and moves no range: {report.log.reason}")

    def training_phases() -> Iterator[bool]:
        """Yield once for each update of the policy."""
        display.announce("1. Training on the URDF's values.")
        while not setup.directory.checkpoint.exists():
            yield True
        while (status().center_success_rate or 0) < _FIRST_TARGET and is_before(
            scenario.deadlines[0]
        ):
            yield True
        display.announce("2. The robot tries the policy, and sends a log, which is fitted.")
        setup.directory.archive_policy()
        first_visit = background.submit(try_robot, log_seconds=None)
        while not first_visit.done():
            yield True
        first_visit.result()
        display.announce("3. The ranges travel to the estimate, and training goes on.")
        min_steps = status().steps + scenario.second_steps
        while is_before(scenario.deadlines[1]) and not _has_converged(
            status(), min_steps, scenario.target
        ):
            yield True

    for name in [name for name in os.environ if name.startswith("ADR_")]:
        del os.environ[name]  # Credentials in the environment are for another service.
    with ThreadPoolExecutor() as background:
        steps = training_phases()
        train(service, None, None, lambda: not display.stop_requested and next(steps, False))
        if not display.stop_requested:
            display.announce("4. The robot tries the new policy.")
            second_visit = background.submit(try_robot, log_seconds=0)
            ForecastJob(setup.config, setup.directory, service.controller).run_now()
            second_visit.result()
    return visits, policies


def _has_converged(status: Status, min_steps: int, target: float) -> bool:
    """Tell whether the centers have reached the estimate, and the policy succeeds there."""
    if status.steps < min_steps or (status.center_success_rate or 0) < target:
        return False
    for parameter in status.parameters.values():
        if parameter.estimate and parameter.estimate.identified:
            low, high = parameter.limits
            if abs(parameter.center - parameter.estimate.value) > _CENTER_TOLERANCE * (high - low):
                return False
    return True


def _save_pictures(
    directory: RunDirectory,
    report: DemoReport,
    config: Config,
    scenario: Scenario,
    policies: Sequence[PolicyNetwork],
) -> None:
    from adr.report.film_strips import plot_film_strips  # Slow to import.
    from adr.report.range_plots import SAMPLES_DRAWN, plot_ranges

    caption = (
        f"Success on the stand-in robot: {report.before.success_rate:.0%} before it was measured, "
        f"and {report.after.success_rate:.0%} at the end"
    )
    with directory.open_store() as store:
        samples = store.overview(SAMPLES_DRAWN)
        content = plot_ranges(samples, store.measurements(), report.hidden_values, caption)
    write_output(report.picture, content)
    if report.film:
        task, _ = config.require_task("the demo")
        model = hidden_model(config, scenario.values).with_engine(scenario.engine)
        visits = {"Before its log": report.before, "After it": report.after}
        titles = [
            f"{when}, the simulated robot succeeds in {each.successes} of {each.episodes} episodes."
            for when, each in visits.items()
        ]
        write_output(
            report.film, plot_film_strips(task, model, dict(zip(titles, policies, strict=True)))
        )
