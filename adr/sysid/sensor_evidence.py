"""Turns what the sensors showed at rest into evidence on a config's parameters."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from adr.core.estimate import Z_95, Evidence
from adr.core.parameters import Parameter, Space
from adr.logs.log import Log
from adr.sysid.fit.validation import FAR_BEYOND
from adr.sysid.sensors.at_rest import SensorStatistic, sensor_statistics

_MIN_STDERR = 1e-4
"""As a share of the span of the limits."""

Statistics = Mapping[str, SensorStatistic]
"""By the name of the quantity, such as `sensor.hinge.noise`."""


def pooled_statistics(logs: Sequence[Log]) -> dict[str, SensorStatistic]:
    """Measure the sensors wherever the robot is at rest, and average over the files."""
    # The segments of a file share its signals, which must count once.
    by_file = [sensor_statistics(log.signals) for log in logs if log.segment == 0]
    names = dict.fromkeys(name for file in by_file for name in file)
    return {name: _average([file[name] for file in by_file if name in file]) for name in names}


def sensor_evidence(space: Space, statistics: Statistics) -> Evidence:
    names, means, precisions = [], [], []
    for parameter, span, statistic in _by_parameter(space, statistics):
        names.append(parameter.name)
        means.append(float(np.clip(statistic.value, *parameter.limits)))
        precisions.append(max(statistic.stderr, _MIN_STDERR * span) ** -2)
    return Evidence(names, means, np.diag(precisions).tolist())


def sensor_fault(space: Space, statistics: Statistics) -> str:
    """Return a message if a statistic lies far beyond its parameter's limits, or nothing."""
    for parameter, span, statistic in _by_parameter(space, statistics):
        limit = np.clip(statistic.value, *parameter.limits)
        if abs(statistic.value - limit) > FAR_BEYOND * span + Z_95 * statistic.stderr:
            return (
                f"at rest, {parameter.name} is {statistic.value:.3g}, far beyond its limit of "
                f"{limit:g}. Check the log's units, or widen the limits."
            )
    return ""


def _by_parameter(
    space: Space, statistics: Statistics
) -> Iterator[tuple[Parameter, float, SensorStatistic]]:
    """Yield each parameter that was measured, with the span of its limits and its statistic."""
    for parameter, span in zip(space.parameters, space.span, strict=True):
        names = parameter.targets or [parameter.name]
        if measured := [statistics[name] for name in names if name in statistics]:
            yield parameter, span, _average(measured)


def _average(statistics: Sequence[SensorStatistic]) -> SensorStatistic:
    """Weigh by precision. The error is never below the best one's, nor below the scatter."""
    values = np.array([statistic.value for statistic in statistics])
    stderrs = np.array([statistic.stderr for statistic in statistics])
    weights = 1 / np.maximum(stderrs, 1e-12) ** 2
    mean = np.average(values, weights=weights)
    scatter = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    return SensorStatistic(float(mean), float(max(stderrs.min(), scatter)))
