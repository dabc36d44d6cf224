"""All seven checks, for a config or for a run as it is today."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from adr.config import Config, load_config
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.core.measurements import LogFiles
from adr.core.parameters import Range
from adr.diagnosis.checks.policy import check_policy
from adr.diagnosis.checks.width import NOT_ASKED, WidthRequest, check_width
from adr.diagnosis.diagnose import Diagnosis, diagnose
from adr.estimation.ledger import Ledger
from adr.policy.network import PolicyNetwork
from adr.ranges.bounds import RangeBounds
from adr.store import RunDirectory
from adr.sysid.fit.stages import Progress


@dataclass(frozen=True)
class Subject:
    """The simulation that is in question."""

    config: Config
    ranges: Mapping[str, Range]
    checkpoint: Mapping[str, Array]
    """Empty without a trained policy."""

    @classmethod
    def named(cls, source: str) -> "Subject":
        """`source` is a run directory, a config file or a built-in task."""
        if (directory := RunDirectory(Path(source))).database.exists():
            return cls.of_run(load_config(directory.config), directory)
        config = load_config(source)
        unmeasured = Ledger(config.space, []).belief
        bounds = RangeBounds(config.space, config.adaptation.max_margin, unmeasured)
        return cls(config, bounds.ranges(), {})

    @classmethod
    def of_run(cls, config: Config, directory: RunDirectory) -> "Subject":
        parameters, checkpoint = directory.read_status().parameters, {}
        with contextlib.suppress(InputError):
            checkpoint = directory.trained_checkpoint()
        ranges = {name: Range(p.low, p.high, p.center) for name, p in parameters.items()}
        return cls(directory.config_with_actuator(config), ranges, checkpoint)


def examine(
    subject: Subject,
    logs: LogFiles,
    progress: Progress = lambda _: None,
    cores: int = 1,
    width_request: WidthRequest | None = None,
) -> Diagnosis:
    config, ranges, checkpoint = subject.config, subject.ranges, subject.checkpoint
    if width_request:
        config.require_task("--width")
    part = 0.2 if width_request else 1
    found = diagnose(config, logs, ranges, lambda done: progress(part * done), cores)
    sensed = check_policy(
        config, found, PolicyNetwork.from_checkpoint(checkpoint) if checkpoint else None
    )
    width = NOT_ASKED
    if width_request:
        width = check_width(
            config,
            found,
            ranges,
            checkpoint,
            width_request,
            lambda d: progress(part + (1 - part) * d),
        )
    return replace(found, checks=[*found.checks[:3], sensed, *found.checks[3:], width])
