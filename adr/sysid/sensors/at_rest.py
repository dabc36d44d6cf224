"""What a log shows of its sensors while the robot is at rest: noise, bias, drift and step."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.fft import dst

from adr.core.arrays import Array, Mask
from adr.logs.log import Signal
from adr.sysid.smoothing import sample_noise

_BLOCK = 0.5
"""Seconds that are judged, and averaged, as one."""
_MIN_BLOCKS, _MIN_SAMPLES = 4, 4
_MAX_SPREAD = {"position": 0.02, "velocity": 0.5, "gyro": 0.05, "accelerometer": 0.5}
_MAX_MEAN = {"velocity": 0.1, "gyro": 0.1}
_QUIET, _NOISE_LIKE = 2.0, 6.0
_WHITE, _MAX_WHITE_SPREAD = 1.3, 0.1
_MIN_SHARE = 0.05
"""Of a figure: a sensor is no more like itself than this from one day to the next."""
_GRAVITY, _GRAVITY_DOUBT = 9.81, 0.02


@dataclass(frozen=True)
class SensorStatistic:
    value: float
    stderr: float


def sensor_statistics(signals: Mapping[str, Signal]) -> dict[str, SensorStatistic]:
    """Return figures by the name of their parameter. None, if the robot is never at rest."""
    sensed = {name: signal for name, signal in signals.items() if _kind(name) in _MAX_SPREAD}
    if not sensed:
        return {}
    first = max(signal.time[0] for signal in sensed.values())
    last = min(signal.time[-1] for signal in sensed.values())
    edges = np.arange(first, last + 0.1 * _BLOCK, _BLOCK)
    blocks = {
        name: np.split(signal.values, np.searchsorted(signal.time, edges))[1:-1]
        for name, signal in sensed.items()
    }
    quiet = [_quiet(name, each) for name, each in blocks.items()]
    quiet += (_steady(each, edges) for name, each in signals.items() if name.endswith(".command"))
    if not (rests := list(_stretches(np.all(quiet, axis=0)))):
        return {}

    figures, means = {}, {}
    for name, each in blocks.items():
        sensor, stretches = name.removesuffix(".position"), [each[rest] for rest in rests]
        samples = [block for stretch in stretches for block in stretch]
        if _kind(name) == "velocity":
            figures[f"{name.removesuffix('.velocity')}.velocity_noise"] = _noise(samples, 0)
            continue
        if (step := quantization_step(sensed[name].values)) is not None:
            figures[f"{sensor}.quantization"] = step
        figures[f"{sensor}.noise"] = _noise(samples, step.value if step else 0)
        levels = [np.array([block.mean() for block in stretch]) for stretch in stretches]
        if any(np.ptp(level) > 0 for level in levels):
            figures[f"{sensor}.drift"] = _drift(levels)
        means[name] = _mean(np.concatenate(levels) if _kind(name) == "gyro" else levels[0])
    return {f"sensor.{name}": each for name, each in (figures | _biases(means)).items()}


def _kind(channel: str) -> str:
    return channel.rpartition(".")[2] if "." in channel else channel.partition("_")[0]


def _quiet(channel: str, blocks: list[Array]) -> Mask:
    """Tell which blocks hold nothing but noise, about as little as the quietest do."""
    full = np.array([len(block) >= _MIN_SAMPLES for block in blocks], dtype=bool)
    if not full.any():
        return full
    mean, spread, noise = np.array(
        [(b.mean(), b.std(), sample_noise(b)) if len(b) else (0, np.inf, 0) for b in blocks]
    ).T
    kind = _kind(channel)
    still = full & (spread <= np.minimum(_NOISE_LIKE * noise + 1e-12, _MAX_SPREAD[kind]))
    if kind == "position":  # A poor encoder shows more than that, and all of it is white.
        still |= full & (spread <= np.minimum(_WHITE * noise, _MAX_WHITE_SPREAD))
    still &= np.abs(mean) <= _MAX_MEAN.get(kind, np.inf)
    if kind != "position" and still.any():  # An encoder flickers between steps, or does not.
        still &= spread <= _QUIET * np.percentile(spread[still], 25)
    return np.asarray(still, dtype=bool)


def _steady(command: Signal, edges: Array) -> Mask:
    changes = command.time[1:][np.diff(command.values) != 0]
    steady: Mask = np.diff(np.searchsorted(changes, edges)) == 0
    return steady


def _stretches(quiet: Mask) -> Iterator[slice]:
    """Yield the long runs of quiet blocks, without the block next to any motion."""
    ends = np.flatnonzero(np.diff(np.r_[False, quiet, False])).reshape(-1, 2)
    for first, end in ends.tolist():
        inner = slice(first + (first > 0), end - (end < len(quiet)))
        if inner.stop - inner.start >= _MIN_BLOCKS:
            yield inner


def _noise(blocks: list[Array], step: float) -> SensorStatistic:
    """Rounding adds step²/12 to the variance, and hides what is much smaller than a step."""
    variances = np.array([block.var(ddof=1) for block in blocks])
    noise = math.sqrt(max(variances.mean() - step**2 / 12, 0))
    scatter = np.sqrt(variances).std(ddof=1) / math.sqrt(len(blocks))
    hidden = 0.15 * step * (noise < step / 2)
    return SensorStatistic(noise, math.hypot(scatter, _MIN_SHARE * noise, hidden))


def quantization_step(values: Array) -> SensorStatistic | None:
    """Return the step of the grid that all readings lie on, or 0 with a bound if there is none."""
    if not len(gaps := np.diff(np.unique(values))):
        return None
    smallest = gaps[gaps < 1.5 * gaps.min()].mean()
    near = gaps[gaps < 8 * smallest] / smallest
    on_a_grid = np.mean(np.abs(near - np.rint(near)) < 0.1) > 0.95 and len(near) > len(gaps) / 10
    if on_a_grid and len(gaps) < 0.9 * len(values):
        return SensorStatistic(float(smallest), 0.01 * float(smallest))
    return SensorStatistic(0.0, float(np.median(gaps)))


def _drift(levels: list[Array]) -> SensorStatistic:
    """Fit a random walk under white noise to the blocks' means, by its exact likelihood.

    The sine transform makes their differences independent, each with a variance that is the walk's
    and a known share of the noise's.
    """
    squares = np.concatenate([dst(np.diff(level), 1, norm="ortho") for level in levels]) ** 2
    share = np.concatenate([2 - 2 * np.cos(np.pi * np.arange(1, len(x)) / len(x)) for x in levels])
    # Each ratio of the walk's variance to the noise's has its best overall size in closed form.
    ratios = np.r_[0, np.geomspace(1e-8, 1e3, 200)]
    shapes = share + ratios[:, None] * (1 - share / 6)
    sizes = np.mean(squares / shapes, axis=1)
    fit = -0.5 * (np.log(shapes).sum(axis=1) + len(squares) * np.log(sizes))
    drifts = np.sqrt(ratios * sizes / _BLOCK)
    best, likely = drifts[np.argmax(fit)], drifts[fit > fit.max() - 2]
    return SensorStatistic(float(best), max(np.abs(likely - best).max() / 2, _MIN_SHARE * best))


def _mean(levels: Array) -> SensorStatistic:
    """The error is that of a few blocks, since a bias wanders."""
    return SensorStatistic(float(levels.mean()), float(levels.std(ddof=1)) / math.sqrt(_MIN_BLOCKS))


def _biases(means: Mapping[str, SensorStatistic]) -> dict[str, SensorStatistic]:
    """A gyroscope should read 0. Of an accelerometer, only a vertical axis has a known truth."""
    biases = {f"{name}.bias": mean for name, mean in means.items() if _kind(name) == "gyro"}
    felt = {name: mean for name, mean in means.items() if _kind(name) == "accelerometer"}
    size = math.hypot(*(mean.value for mean in felt.values()))
    for name, mean in felt.items() if len(felt) == 3 else ():
        if abs(mean.value) > 0.99 * size:
            bias = math.copysign(1, mean.value) * (size - _GRAVITY)
            biases[f"{name}.bias"] = SensorStatistic(bias, math.hypot(mean.stderr, _GRAVITY_DOUBT))
    return biases
