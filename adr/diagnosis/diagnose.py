"""The entry point of a diagnosis: searches a robot's logs for faults, and runs all seven checks."""

import itertools
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from adr.config import Config, load_config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.core.measurements import LogFiles
from adr.core.parameters import Range
from adr.core.progress import Progress
from adr.diagnosis.advice import with_advice
from adr.diagnosis.case import MIN_WINDOWS, Case, Diagnosis, LoggedRobot
from adr.diagnosis.checks import actuator, contact, residual, sensors, width
from adr.diagnosis.checks.divergence import check_divergence
from adr.diagnosis.checks.isolation import check_isolation
from adr.diagnosis.checks.policy import check_policy
from adr.diagnosis.checks.timing import check_timing
from adr.diagnosis.faults.attribution import fault_findings
from adr.diagnosis.faults.candidates import assumed_values, candidate_model, list_candidates
from adr.diagnosis.faults.comparisons import ByReplay
from adr.diagnosis.faults.encoders import EncoderSimulator, encoder_candidates
from adr.diagnosis.faults.search import ROUNDS, correct_faults
from adr.diagnosis.faults.torques import diagnose_by_torque
from adr.diagnosis.findings import Finding, rank_by_cause
from adr.diagnosis.floating import diagnose_floating
from adr.estimation.ledger import Ledger
from adr.policy.network import Network, PolicyNetwork
from adr.ranges.bounds import RangeBounds
from adr.sim.model.physics import Model
from adr.store import RunDirectory
from adr.sysid.floating.mounting import base_floats
from adr.sysid.parallel_replay import ParallelReplay
from adr.sysid.reading import read_motion_logs
from adr.sysid.replay import Simulator
from adr.sysid.replay_simulator import ReplaySimulator


@dataclass(frozen=True)
class Subject:
    """The simulation under diagnosis: a config, its current ranges, and any trained policy."""

    config: Config
    ranges: Mapping[str, Range]
    checkpoint: Mapping[str, Array]  # Empty without a trained policy.

    @classmethod
    def load(cls, source: str) -> "Subject":
        """Read a run directory, a config file or a built-in task."""
        if (directory := RunDirectory(Path(source))).database.exists():
            return cls.of_run(load_config(directory.config), directory)
        config = load_config(source)
        prior = Ledger(config.space, []).estimate
        bounds = RangeBounds(config.space, config.adaptation.max_margin, prior)
        return cls(config, bounds.ranges(), {})

    @classmethod
    def of_run(cls, config: Config, directory: RunDirectory) -> "Subject":
        statuses = directory.read_status().parameters
        ranges = {name: Range(now.low, now.high, now.center) for name, now in statuses.items()}
        checkpoint = {}
        with suppress(InputError):
            checkpoint = directory.trained_checkpoint()
        return cls(directory.config_with_actuator(config), ranges, checkpoint)

    def policy(self) -> Network | None:
        if (own := self.config.policy) is not None:
            return None if own.stamp() is None else own.load()
        return PolicyNetwork.from_checkpoint(self.checkpoint) if self.checkpoint else None


def diagnose_logs(
    subject: Subject,
    files: LogFiles,
    progress: Progress = lambda _: None,
    cores: int = 1,
    width_request: width.WidthRequest | None = None,
) -> Diagnosis:
    """Compare logs with the simulation at the centers of its ranges."""
    config, ranges, checkpoint = subject.config, subject.ranges, subject.checkpoint
    if width_request:
        config.require_built_in_training("--width")
    model = config.require_model("a diagnosis")
    logs = read_motion_logs(config, files)
    robot = LoggedRobot(model.rig, logged_joints(model.rig), logs, assumed_values(model, ranges))

    steps = itertools.count(1)
    logs_part = 0.2 if width_request else 1  # The logs' share of the progress bar.

    def tick() -> None:
        progress(logs_part * min(next(steps) / (ROUNDS + 2), 0.95))

    if base_floats(model, logs):
        diagnosis = diagnose_floating(model, robot, ranges, cores, tick)
    else:
        diagnosis = _diagnose_held(model, robot, cores, tick)
    robot = diagnosis.case.robot
    policy_check = check_policy(
        config, subject.policy(), robot, diagnosis.real, diagnosis.divergences
    )
    width_check = width.NOT_REQUESTED
    if width_request:
        real = {**robot.assumed, **diagnosis.real}
        width_check = width.check_width(
            config, ranges, checkpoint, real, width_request, lambda done: progress(0.2 + 0.8 * done)
        )
    checks = [*diagnosis.checks[:3], policy_check, *diagnosis.checks[3:], width_check]
    findings = [with_advice(finding, config, ranges, logs[0]) for finding in diagnosis.findings]
    return replace(diagnosis, findings=findings, checks=checks)


def _diagnose_held(
    model: Model, robot: LoggedRobot, cores: int, tick: Callable[[], None]
) -> Diagnosis:
    candidates = list_candidates(model, robot)
    replay_model = candidate_model(model, candidates, robot)
    candidates += encoder_candidates(robot)
    settings = [log.settings for log in robot.logs]
    robot = replace(robot, logs=[sensors.interpolate_dropouts(log) for log in robot.logs])
    with (
        closing(ParallelReplay(replay_model, settings, cores, robot.ground)) as parallel,
        closing(ReplaySimulator(replay_model, settings, robot.ground, robots=2)) as pair,
    ):
        motors = actuator.measure_motors(robot)
        candidates = actuator.weigh_by_torque(candidates, motors)
        case = Case.of(robot, EncoderSimulator(parallel, robot), candidates)
        return _check_logs(case, replay_model, motors, EncoderSimulator(pair, robot), tick)


def _check_logs(
    case: Case,
    model: Model,
    motors: actuator.Motors,
    long_simulator: Simulator,
    tick: Callable[[], None],
) -> Diagnosis:
    """Search for faults, and run the five checks that need no policy."""
    torque_findings = None
    if by_torque := diagnose_by_torque(case, model, tick):
        case, torque_findings = by_torque
        contacts = contact.logged_contacts(case)
    else:
        case, contacts = _correct_by_replay(case, motors, tick)
    tick()

    free = ~contacts.touching if np.any(~contacts.touching & case.moving) else case.moving
    disturbed = residual.find_disturbed(case, free)
    undisturbed = free & ~disturbed
    sensor_figures = sensors.measure_sensors(case, undisturbed)
    timing_check, findings = check_timing(case)
    contact_check, contact_findings = contact.check_contact(case, contacts)
    findings += contact_findings + sensors.sensor_findings(case, sensor_figures, undisturbed)
    if torque_findings is not None:
        findings += torque_findings
    elif message := residual.find_mapping_error(case, undisturbed):
        case = case.uncorrected()  # Whatever else seems wrong may follow from this alone.
        findings = [Finding("sensor", case.worst_joint(case.moving).name, message, 1.0)]
    else:
        if case.robot.has_many_joints and residual.fits_poorly(case, undisturbed):
            case = case.uncorrected()  # Of so many candidates, some would lessen any error.
        findings += fault_findings(case, ByReplay(case), ~contacts.unmodeled & ~disturbed)
        findings += residual.residual_findings(case, disturbed, undisturbed)
    findings = rank_by_cause(findings)
    tick()

    events = {"a contact": contacts.touching, "a push": disturbed}
    divergence_check, divergences = check_divergence(case, long_simulator, events)
    actuator_check = actuator.check_actuators(case, motors)
    checks = [timing_check, actuator_check, check_isolation(case), contact_check, divergence_check]
    sizes = itertools.chain(sensor_figures, *(finding.sizes for finding in findings))
    real = {size.name: size.found for size in sizes if size.name in case.robot.assumed}
    return Diagnosis(case, findings, checks, divergences, real)


def _correct_by_replay(
    case: Case, motors: actuator.Motors, tick: Callable[[], None]
) -> tuple[Case, contact.Contacts]:
    """Search all motion, and again without any contact that the replay lacks."""
    case = correct_faults(case, ByReplay(case), case.moving, tick)
    contacts = contact.find_contacts(case)
    modeled = ~contacts.unmodeled
    if np.sum(modeled & case.moving) < MIN_WINDOWS:  # No other fault can be told from the contact.
        case = case.uncorrected()
    elif case.causes and not modeled.all():
        case = correct_faults(case, ByReplay(case), modeled, tick)
    return actuator.suggest_encoder_delay(case, motors), contacts
