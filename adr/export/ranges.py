"""The ranges as a plain document, for other simulators."""

from dataclasses import asdict
from typing import Any

from adr.config import Config
from adr.core.status import Status


def ranges_document(config: Config, status: Status) -> dict[str, Any]:
    targets = {each.name: list(each.targets or [each.name]) for each in config.space.parameters}
    return {
        "experiment": status.experiment,
        "version": status.version,
        "parameters": {
            name: {
                "low": each.low,
                "high": each.high,
                "center": each.center,
                "scale": each.scale,
                "limits": list(each.limits),
                "applies_to": targets[name],
                "estimate": each.estimate and asdict(each.estimate),
            }
            for name, each in status.parameters.items()
        },
        "fixed": dict(config.simulation.model.fixed) if config.simulation else {},
        "combinations": [asdict(each) for each in status.combinations],
    }
