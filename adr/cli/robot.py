"""`adr robot`: a stand-in for hardware, which visits a service as a real robot would."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from adr.cli.options import (
    DEFAULT_ADDRESS,
    HELD,
    ConfigSource,
    Experiment,
    Json,
    Real,
    Server,
    parse_value,
    print_json,
)
from adr.core.errors import InputError

_SECONDS = 30.0


def robot(
    source: ConfigSource,
    server: Server = DEFAULT_ADDRESS,
    real: Real = None,
    name: Annotated[
        str, typer.Option("--robot", metavar="ID", help="The name that it reports under.")
    ] = "stand-in",
    episodes: Annotated[
        int, typer.Option(min=0, metavar="N", help="How often it tries the policy.")
    ] = 20,
    seconds: Annotated[
        float | None,
        typer.Option(metavar="S", help=f"Of its log; 0 for none. [default: {_SECONDS:g}]"),
    ] = None,
    excitation: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Log these commands of adr excite, not a sweep."),
    ] = None,
    rollouts: Annotated[
        bool, typer.Option("--rollouts", help="Log its episodes, not a sweep, for adr finetune.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="For its starts and its noise.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once the log is applied (0) or held (3).")
    ] = False,
    experiment: Experiment = None,
    as_json: Json = False,
) -> None:
    """Stand in for hardware: try the policy in MuJoCo, record a log, and report both."""
    import adr
    from adr.robot import commands, program
    from adr.robot.stand_in import StandIn

    if excitation is not None and seconds is not None:
        raise InputError("--excitation has its own length, so it cannot go with --seconds.")
    if rollouts and (excitation is not None or seconds is not None or not episodes):
        raise InputError(
            "--rollouts needs --episodes, and takes neither --seconds nor --excitation."
        )
    if episodes == 0 and seconds == 0:
        raise InputError("--episodes 0 with --seconds 0 leaves the robot nothing to do.")
    config = adr.load_config(source)
    hardware = StandIn(config, dict(parse_value(text, "--real") for text in real or ()), seed)
    to_log = commands.from_file(config, excitation) if excitation else None
    rig = config.require_simulation("a stand-in robot").model.rig
    usual_log = excitation is None and not rollouts and seconds != 0
    photographs = usual_log and seconds is None and rig.camera is not None
    if usual_log and not photographs:
        to_log = commands.sweep(config, _SECONDS if seconds is None else seconds)

    report: dict[str, Any] = {"robot": name, "episodes": episodes, "successes": 0}
    report |= dict.fromkeys(("success_rate", "policy_steps", "log"))
    with adr.connect(server, experiment=experiment) as service, tempfile.TemporaryDirectory() as at:
        outbox = adr.Outbox(at, robot=name)
        if episodes:
            policy = service.policy(joints=hardware.joints)
            report["successes"] = wins = program.try_policy(
                hardware, policy, episodes, outbox, rollouts
            )
            report |= {"success_rate": wins / episodes, "policy_steps": policy.steps}
            receipts = outbox.send(service)
        if to_log is not None:
            program.record(hardware, to_log, outbox)
        if photographs:
            program.photograph(hardware, rig.control_period, outbox)
        if rollouts or len(outbox):
            receipt = receipts[0] if rollouts else outbox.send(service)[0]
            report["log"] = asdict(service.wait(receipt.id) if wait else receipt)
    print_json(report) if as_json else _tell(report)
    if report["log"] and report["log"]["state"] == "held":
        raise typer.Exit(HELD)


def _tell(report: dict[str, Any]) -> None:
    if report["episodes"]:
        print(
            f"The policy, which has learned from {report['policy_steps']:,} steps, succeeded in "
            f"{report['successes']} of {report['episodes']} episodes."
        )
    if log := report["log"]:
        print(
            f"Its log {log['id']} is {log['state']}{log['reason'] and ': '}{log['reason'] or '.'}"
        )
