"""Diagnoses logs on a config's robot."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.measurements import LogFiles
from adr.core.parameters import Range
from adr.diagnosis.advice import Advised, advised
from adr.diagnosis.case import Case, LoggedRobot, sizes
from adr.diagnosis.checklist import run_checklist
from adr.diagnosis.checks.contact import Scene
from adr.diagnosis.checks.divergence import Parting
from adr.diagnosis.faults.candidates import model_of, suspects_of
from adr.diagnosis.faults.encoders import Encoders, encoder_suspects
from adr.diagnosis.findings import Check
from adr.sim.model.catalogue import quantities
from adr.sim.model.kinematics import tips
from adr.sim.model.physics import Model
from adr.sysid.fit.stages import Progress
from adr.sysid.parallel_replay import ParallelReplay
from adr.sysid.reading import read_motion_logs, used_columns
from adr.sysid.replay import rmse
from adr.sysid.replay_simulator import ReplaySimulator


@dataclass(frozen=True)
class Diagnosis:
    findings: Sequence[Advised]
    checks: Sequence[Check]
    rmse: float
    rmse_mended: float
    typical: tuple[float, float]
    """The RMSE of the median window with motion, before and after: pushes leave it alone."""
    real: Mapping[str, float]
    """The quantities of the catalogue in which the robot differs, and its sensors' figures."""
    robot: LoggedRobot
    partings: Sequence[Parting]
    errors: Mapping[str, Array]
    """For each log, the windows' starts, and their errors before and after mending, as rows."""


def diagnose(
    config: Config,
    files: LogFiles,
    ranges: Mapping[str, Range],
    progress: Progress = lambda _: None,
    cores: int = 1,
) -> Diagnosis:
    """Compare the logs with the simulation at the centers of these ranges."""
    model = config.require_simulation("a diagnosis").model
    logs = read_motion_logs(config, files)
    rig, joints = model.rig, logged_joints(model.rig)
    robot = LoggedRobot(joints, rig.control, logs, assumed_of(model, ranges))
    # A log does not say where a floating base was, so such a robot is taken to be on a stand.
    ground = rig.ground and not rig.robot.floating
    suspects = suspects_of(model, robot, ground)
    suspected, settings = model_of(model, suspects, robot.assumed), [log.settings for log in logs]
    travels = np.maximum(np.ptp(np.vstack([log.position for log in logs]), axis=0), 0.01)
    scene = Scene(
        partial(tips, rig.robot),
        {joint.name: joint.limits for joint in rig.robot.movable_joints if joint.limits},
        [link.name for link in rig.colliders if ground and link in rig.robot.links],
    )
    with (
        closing(ParallelReplay(suspected, settings, cores, ground)) as many,
        closing(ReplaySimulator(suspected, settings, ground, robots=2)) as few,
    ):
        outcome = run_checklist(
            robot,
            Encoders(many, len(joints)),
            Encoders(few, len(joints)),
            [*suspects, *encoder_suspects(joints, travels)],
            scene,
            progress,
        )
    columns = used_columns(config, files, logs)
    found = [*outcome.sensors, *(size for each in outcome.findings for size in each.sizes)]
    return Diagnosis(
        [advised(each, config, ranges, columns) for each in outcome.findings],
        outcome.checks,
        rmse(outcome.case.before),
        rmse(outcome.case.after),
        outcome.case.typical(),
        {size.name: size.found for size in found if size.name in robot.assumed},
        robot,
        outcome.partings,
        _errors(outcome.case),
    )


def assumed_of(model: Model, ranges: Mapping[str, Range]) -> dict[str, float]:
    """Return every quantity of the catalogue, with the parameters at their centers."""
    physics = model.physics(np.array([[ranges[name].center for name in model.space.names]]))
    return {
        quantity.name(part): value
        for quantity in quantities(model.rig).values()
        for part, value in zip(
            quantity.defaults(model.rig), physics[quantity][0].tolist(), strict=True
        )
    }


def _errors(case: Case) -> dict[str, Array]:
    logs = np.array([window.log.name for window in case.windows])
    table = np.array([[w.start for w in case.windows], sizes(case.before), sizes(case.after)])
    return {log: table[:, logs == log] for log in dict.fromkeys(logs.tolist())}
