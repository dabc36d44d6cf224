"""Measures sensors while the robot is at rest: their noise, bias, drift and quantization."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import dst

from adr.core.arrays import Array, Mask, true_runs
from adr.core.estimate import Z_95, Evidence
from adr.core.parameters import Space
from adr.logs.log import Log, Signal
from adr.sysid.fit.limits import MAX_OVERSHOOT
from adr.sysid.smoothing import sample_noise

_BLOCK_SECONDS = 0.5  # Samples are judged, and averaged, in blocks of this length.
_MIN_BLOCKS = 4
_MIN_BLOCK_SAMPLES = 4

# What a block at rest may show.
_MAX_STD = {"position": 0.02, "velocity": 0.5, "gyro": 0.05, "accelerometer": 0.5}
_MAX_MEAN = {"velocity": 0.1, "gyro": 0.1}
_MAX_STD_OVER_QUIETEST = 2.0
_MAX_STD_OVER_NOISE = 6.0
_WHITE_STD_OVER_NOISE = 1.3
_MAX_WHITE_STD = 0.4

_MIN_RELATIVE_ERROR = 0.05  # A sensor changes by this much from one day to the next.
_MIN_STDERR = 1e-4  # As a share of the span of a parameter's limits.
_GRAVITY = 9.81
_GRAVITY_STD = 0.02


@dataclass(frozen=True)
class SensorStatistic:
    """One measured property of a sensor, with its standard error."""

    value: float
    stderr: float


def pooled_statistics(logs: Sequence[Log]) -> dict[str, SensorStatistic]:
    """Measure the sensors wherever the robot is at rest, and average over the files."""
    # The segments of a file share its signals, which must count once.
    by_file = [sensor_statistics(log.signals) for log in logs if log.segment == 0]
    names = dict.fromkeys(name for file in by_file for name in file)
    return {name: _average([file[name] for file in by_file if name in file]) for name in names}


def sensor_evidence(space: Space, statistics: dict[str, SensorStatistic]) -> tuple[Evidence, str]:
    """Return the evidence on the parameters that were measured, and its fault, if it has one."""
    names, means, precisions = [], [], []
    fault = ""
    for parameter, span in zip(space.parameters, space.span, strict=True):
        targets = parameter.targets or [parameter.name]
        if not (measured := [statistics[name] for name in targets if name in statistics]):
            continue
        statistic = _average(measured)
        clipped = float(np.clip(statistic.value, *parameter.limits))
        names.append(parameter.name)
        means.append(clipped)
        precisions.append(max(statistic.stderr, _MIN_STDERR * span) ** -2)
        if abs(statistic.value - clipped) > MAX_OVERSHOOT * span + Z_95 * statistic.stderr:
            fault = fault or (
                f"at rest, {parameter.name} is {statistic.value:.3g}, far beyond its limit of "
                f"{clipped:g}. Check the log's units, or widen the limits."
            )
    return Evidence(names, means, np.diag(precisions).tolist()), fault


def sensor_statistics(signals: Mapping[str, Signal]) -> dict[str, SensorStatistic]:
    """Return statistics by the name of their parameter: none, if the robot is never at rest."""
    sensors = {name: signal for name, signal in signals.items() if _kind(name) in _MAX_STD}
    if not sensors:
        return {}
    start = max(signal.time[0] for signal in sensors.values())
    end = min(signal.time[-1] for signal in sensors.values())
    edges = np.arange(start, end + 0.1 * _BLOCK_SECONDS, _BLOCK_SECONDS)
    blocks = {
        name: np.split(signal.values, np.searchsorted(signal.time, edges))[1:-1]
        for name, signal in sensors.items()
    }
    commands = [signal for name, signal in signals.items() if name.endswith(".command")]
    quiet = [_is_quiet(_kind(name), blocks[name]) for name in sensors]
    changes = [command.time[1:][np.diff(command.values) != 0] for command in commands]
    steady = [np.diff(np.searchsorted(times, edges)) == 0 for times in changes]
    rest_periods = list(_rest_periods(np.all(quiet + steady, axis=0)))
    if not rest_periods:
        return {}

    statistics, mean_readings = {}, {}
    for name, signal in sensors.items():
        periods = [blocks[name][rest] for rest in rest_periods]
        resting_blocks = [block for period in periods for block in period]
        if _kind(name) == "velocity":
            joint = name.removesuffix(".velocity")
            statistics[f"{joint}.velocity_noise"] = _noise(resting_blocks, step=0)
            continue
        sensor = name.removesuffix(".position")
        if (step := quantization_step(signal.values)) is not None:
            statistics[f"{sensor}.quantization"] = step
        statistics[f"{sensor}.noise"] = _noise(resting_blocks, step.value if step else 0)
        block_means = [np.array([block.mean() for block in period]) for period in periods]
        if any(np.ptp(means) > 0 for means in block_means):
            statistics[f"{sensor}.drift"] = _drift(block_means)
        level = np.concatenate(block_means) if _kind(name) == "gyro" else block_means[0]
        # The error is that of only a few blocks, since a bias wanders.
        stderr = float(level.std(ddof=1)) / math.sqrt(_MIN_BLOCKS)
        mean_readings[name] = SensorStatistic(float(level.mean()), stderr)
    statistics |= _biases(mean_readings)
    return {f"sensor.{name}": statistic for name, statistic in statistics.items()}


def quantization_step(values: Array) -> SensorStatistic | None:
    """Return the step of the grid that all readings lie on, or 0 with a bound if there is none."""
    gaps = np.diff(np.unique(values))
    if not len(gaps):
        return None
    step = float(gaps[gaps < 1.5 * gaps.min()].mean())
    multiples = gaps[gaps < 8 * step] / step
    is_whole = np.abs(multiples - np.rint(multiples)) < 0.1
    on_a_grid = np.mean(is_whole) > 0.95 and len(multiples) > len(gaps) / 10
    readings_repeat = len(gaps) < 0.9 * len(values)
    if on_a_grid and readings_repeat:
        return SensorStatistic(step, 0.01 * step)
    return SensorStatistic(0.0, float(np.median(gaps)))


def _kind(channel: str) -> str:
    """Return `position` for `hinge.position`, and `gyro` for `gyro_x`."""
    return channel.rpartition(".")[2] if "." in channel else channel.partition("_")[0]


def _is_quiet(kind: str, blocks: list[Array]) -> Mask:
    """Tell which blocks hold nothing but noise, about as little as the quietest do."""
    full = np.array([len(block) >= _MIN_BLOCK_SAMPLES for block in blocks], dtype=bool)
    if not full.any():
        return full
    moments = [
        (block.mean(), block.std(), sample_noise(block)) if len(block) else (0, np.inf, 0)
        for block in blocks
    ]
    mean, std, noise = np.array(moments).T
    quiet: Mask = full & (std <= np.minimum(_MAX_STD_OVER_NOISE * noise + 1e-12, _MAX_STD[kind]))
    if kind == "position":  # A poor encoder shows more than that, and all of it is white.
        quiet |= full & (std <= np.minimum(_WHITE_STD_OVER_NOISE * noise, _MAX_WHITE_STD))
    quiet &= np.abs(mean) <= _MAX_MEAN.get(kind, np.inf)
    if kind != "position" and quiet.any():  # An encoder flickers between steps, or does not.
        quiet &= std <= _MAX_STD_OVER_QUIETEST * np.percentile(std[quiet], 25)
    return quiet


def _rest_periods(quiet: Mask) -> Iterator[slice]:
    """Yield the long runs of quiet blocks, without the block next to any motion."""
    for first, end in true_runs(quiet).tolist():
        inner = slice(first + (first > 0), end - (end < len(quiet)))
        if inner.stop - inner.start >= _MIN_BLOCKS:
            yield inner


def _noise(blocks: list[Array], step: float) -> SensorStatistic:
    """Return the noise's std. Rounding adds step²/12 to its variance, and hides a small one."""
    variances = np.array([block.var(ddof=1) for block in blocks])
    noise = math.sqrt(max(variances.mean() - step**2 / 12, 0))
    sampling_error = np.sqrt(variances).std(ddof=1) / math.sqrt(len(blocks))
    rounding_error = 0.15 * step if noise < step / 2 else 0
    stderr = math.hypot(sampling_error, _MIN_RELATIVE_ERROR * noise, rounding_error)
    return SensorStatistic(noise, stderr)


def _drift(block_means: list[Array]) -> SensorStatistic:
    """Fit a random walk under white noise to each period's block means, by maximum likelihood.

    The sine transform makes their differences independent, each with a variance that is the walk's
    and a known share of the noise's.
    """
    power = np.hstack([dst(np.diff(means), 1, norm="ortho") for means in block_means]) ** 2
    angles = np.hstack([np.pi * np.arange(1, len(means)) / len(means) for means in block_means])
    noise_share = 2 - 2 * np.cos(angles)
    # Each ratio of the walk's variance to the noise's has its best overall size in closed form.
    ratios = np.r_[0, np.geomspace(1e-8, 1e3, 200)]
    spectra = noise_share + ratios[:, None] * (1 - noise_share / 6)
    variances = np.mean(power / spectra, axis=1)
    log_likelihood = -0.5 * (np.log(spectra).sum(axis=1) + len(power) * np.log(variances))
    drifts = np.sqrt(ratios * variances / _BLOCK_SECONDS)
    best = drifts[np.argmax(log_likelihood)]
    within_two_std = drifts[log_likelihood > log_likelihood.max() - 2]
    stderr = max(np.abs(within_two_std - best).max() / 2, _MIN_RELATIVE_ERROR * best)
    return SensorStatistic(float(best), stderr)


def _biases(means: Mapping[str, SensorStatistic]) -> dict[str, SensorStatistic]:
    """Return the biases where the truth is known: of gyros, and a vertical accelerometer."""
    biases = {f"{name}.bias": mean for name, mean in means.items() if _kind(name) == "gyro"}
    axes = {name: mean for name, mean in means.items() if _kind(name) == "accelerometer"}
    magnitude = math.hypot(*(mean.value for mean in axes.values()))
    for name, mean in axes.items():
        if len(axes) == 3 and abs(mean.value) > 0.99 * magnitude:
            bias = math.copysign(1, mean.value) * (magnitude - _GRAVITY)
            biases[f"{name}.bias"] = SensorStatistic(bias, math.hypot(mean.stderr, _GRAVITY_STD))
    return biases


def _average(statistics: Sequence[SensorStatistic]) -> SensorStatistic:
    """Weigh by precision. The error is never below the best one's, nor below the scatter."""
    values = np.array([statistic.value for statistic in statistics])
    stderrs = np.array([statistic.stderr for statistic in statistics])
    weights = 1 / np.maximum(stderrs, 1e-12) ** 2
    mean = np.average(values, weights=weights)
    scatter = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    return SensorStatistic(float(mean), float(max(stderrs.min(), scatter)))
