"""Measures sensors while the robot is at rest: their noise, bias, drift and quantization."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.fft import dst

from adr.core.arrays import Array, Mask
from adr.logs.log import Signal
from adr.sysid.smoothing import sample_noise

_BLOCK_SECONDS = 0.5
"""The length of the blocks of samples that are judged, and averaged, as one."""
_MIN_BLOCKS = 4
_MIN_BLOCK_SAMPLES = 4

# What a block at rest may show.
_MAX_STD = {"position": 0.02, "velocity": 0.5, "gyro": 0.05, "accelerometer": 0.5}
_MAX_MEAN = {"velocity": 0.1, "gyro": 0.1}
_MAX_STD_OVER_QUIETEST = 2.0
_MAX_STD_OVER_NOISE = 6.0
_WHITE_STD_OVER_NOISE = 1.3
_MAX_WHITE_STD = 0.1

_MIN_RELATIVE_ERROR = 0.05
"""A floor, since a sensor is no more like itself than this from one day to the next."""
_GRAVITY = 9.81
_GRAVITY_STD = 0.02


@dataclass(frozen=True)
class SensorStatistic:
    """One measured property of a sensor, with its standard error."""

    value: float
    stderr: float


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
    steady = [_is_steady(command, edges) for command in commands]
    rests = list(_rest_periods(np.all(quiet + steady, axis=0)))
    if not rests:
        return {}

    statistics, means = {}, {}
    for name, signal in sensors.items():
        periods = [blocks[name][rest] for rest in rests]
        resting_blocks = [block for period in periods for block in period]
        if _kind(name) == "velocity":
            joint = name.removesuffix(".velocity")
            statistics[f"{joint}.velocity_noise"] = _noise(resting_blocks, step=0)
            continue
        sensor = name.removesuffix(".position")
        if (step := quantization_step(signal.values)) is not None:
            statistics[f"{sensor}.quantization"] = step
        statistics[f"{sensor}.noise"] = _noise(resting_blocks, step.value if step else 0)
        levels = [np.array([block.mean() for block in period]) for period in periods]
        if any(np.ptp(level) > 0 for level in levels):
            statistics[f"{sensor}.drift"] = _drift(levels)
        means[name] = _mean(np.concatenate(levels) if _kind(name) == "gyro" else levels[0])
    statistics |= _biases(means)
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


def _is_steady(command: Signal, edges: Array) -> Mask:
    """Tell in which blocks a command does not change."""
    changes = command.time[1:][np.diff(command.values) != 0]
    steady: Mask = np.diff(np.searchsorted(changes, edges)) == 0
    return steady


def _rest_periods(quiet: Mask) -> Iterator[slice]:
    """Yield the long runs of quiet blocks, without the block next to any motion."""
    runs = np.flatnonzero(np.diff(np.r_[False, quiet, False])).reshape(-1, 2)
    for first, end in runs.tolist():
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


def _drift(levels: list[Array]) -> SensorStatistic:
    """Fit a random walk under white noise to each period's block means, by maximum likelihood.

    The sine transform makes their differences independent, each with a variance that is the walk's
    and a known share of the noise's.
    """
    power = np.concatenate([dst(np.diff(level), 1, norm="ortho") for level in levels]) ** 2
    angles = np.concatenate([np.pi * np.arange(1, len(level)) / len(level) for level in levels])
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


def _mean(levels: Array) -> SensorStatistic:
    """Return the mean, with the error of only a few blocks, since a bias wanders."""
    return SensorStatistic(float(levels.mean()), float(levels.std(ddof=1)) / math.sqrt(_MIN_BLOCKS))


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
