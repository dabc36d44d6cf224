"""One visit of the stand-in robot to a service: it tries the policy, and sends a log."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import adr
from adr.core.measurements import Receipt
from adr.robot import commands, program
from adr.robot.stand_in import StandIn
from adr.sim.model.rig import EngineName

_SWEEP_SECONDS = 30.0


@dataclass(frozen=True)
class VisitReport:
    """The result of a visit, named as in the JSON of `adr robot`. What it skipped is None."""

    robot: str
    episodes: int
    successes: int
    success_rate: float | None
    policy_steps: int | None
    log: Receipt | None


def visit(
    source: str,
    server: str,
    *,
    hidden_values: Mapping[str, float],
    episodes: int,
    robot: str = "stand-in",
    seconds: float | None = None,
    excitation: Path | None = None,
    rollouts: bool = False,
    seed: int | None = None,
    wait: bool = False,
    experiment: str | None = None,
    engine: EngineName = "mujoco",
) -> VisitReport:
    """Try the service's policy on the robot of the config `source`, and send outcomes and a log.

    The log is of the episodes (`rollouts`), of a file's commands (`excitation`), or of a sweep
    (`seconds`, or 0 for no log). Give one at most: by default it is a camera's frames if there is
    a camera, the episodes if the base floats, and otherwise a sweep. With `wait`,
    return once the log is applied or held.
    """
    config = adr.load_config(source)
    hardware = StandIn(config, hidden_values, seed, engine)
    rig = config.require_rig("a stand-in robot")
    if seconds is None and excitation is None and rig.camera is None and episodes:
        rollouts = rollouts or rig.robot.floating
    log_commands = None
    if excitation is not None:
        log_commands = commands.from_file(config, excitation)
    elif seconds:
        log_commands = commands.sweep(config, seconds)
    elif seconds is None and not rollouts and rig.camera is None:
        log_commands = commands.sweep(config, _SWEEP_SECONDS)

    successes = 0
    success_rate = policy_steps = receipt = None
    with (
        adr.connect(server, experiment=experiment, wait=False) as service,
        tempfile.TemporaryDirectory() as folder,
    ):
        outbox = adr.Outbox(folder, robot=robot)
        if episodes:
            policy = service.policy(joints=hardware.joints)
            successes = program.try_policy(hardware, policy, episodes, outbox, logged=rollouts)
            success_rate = successes / episodes
            policy_steps = policy.steps
            receipts = outbox.send(service)
            receipt = receipts[0] if rollouts else None
        if log_commands is not None:
            program.record(hardware, log_commands, outbox)
        elif seconds is None and not rollouts:
            program.photograph(hardware, rig.control_period, outbox)
        if len(outbox):
            receipt = outbox.send(service)[0]
        if receipt and wait:
            receipt = service.wait(receipt.id)
    return VisitReport(robot, episodes, successes, success_rate, policy_steps, receipt)
