"""System identification without a service: from logs to an estimate and a fitted config."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from adr.config import Config, write_fitted_config
from adr.core.estimate import HardwareEstimate
from adr.core.files import write_output
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.sysid.actuator.learning import LearnedActuator, learn_actuator_network
from adr.sysid.fit.stages import Progress
from adr.sysid.identification import Calibration, calibrate


@dataclass(frozen=True)
class OfflineResult:
    """A calibration, with the estimate that follows from it and the files that were written."""

    calibration: Calibration
    estimate: HardwareEstimate
    learned: LearnedActuator | None
    written: list[Path]


def calibrate_offline(
    config: Config,
    files: LogFiles,
    output: Path | None,
    learn_actuator: bool,
    progress_bar: Callable[[str], AbstractContextManager[Progress]],
    cores: int,
) -> OfflineResult:
    """Fit the parameters, perhaps learn an actuator, and write the fitted config to `output`."""
    with progress_bar("Fitting") as progress:
        calibration = calibrate(config, files, progress, cores)
    estimate = estimate_from(config.space, calibration.evidence)
    learned = None
    if learn_actuator:
        with progress_bar("Learning") as progress:
            learned = learn_actuator_network(config, [files], calibration.values, progress)
    written = []
    if output is not None:
        if learned and learned.network:
            write_output(network_path(output), learned.network.pack())
            written.append(network_path(output))
            config = config.with_network(learned.network, network_path(output))
        write_fitted_config(config, calibration.values, output)
        written.append(output)
    return OfflineResult(calibration, estimate, learned, written)


def network_path(config_path: Path) -> Path:
    """Return where a learned actuator is written, beside its config."""
    return config_path.with_name(f"{config_path.stem}.actuator.npz")
