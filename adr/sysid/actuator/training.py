"""Trains a learned actuator's weights on what logs demand of its torque.

A window is cut into *spells*. Measured torque and measured motion both make a window's error a
quadratic in the network's mean torque over each spell, so one trainer serves both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from adr.core.arrays import Array
from adr.logs.log import LoggedJoint
from adr.sim.model.actuator_network import GATES, HIDDEN, INPUTS, RIPPLES, ActuatorNetwork
from adr.sysid.fit.objective import CAUCHY_TUNING

SEGMENTS = 12
_DECAY = 0.3
"""The cost of a weight of 1, where a typical window's error costs 1."""
_ITERATIONS = 300
_MIN_REACH = 1e-6
_NEVER = 1e9
_SLOWEST_RIPPLE, _FASTEST_RIPPLE, _MAX_RIPPLES_TRIED = 2.0, 64.0, 1000


@dataclass(frozen=True)
class QuadraticLoss:
    """The mean squared error of each window is `mᵀ curvature m − 2 slopeᵀ m + constant`."""

    signals: Array
    """Shaped (joints, windows, steps, SIGNALS)."""
    curvature: Array
    slope: Array
    constant: Array

    @classmethod
    def of(
        cls, signals: Array, effects: Sequence[Array], wanted: Sequence[Array]
    ) -> "QuadraticLoss":
        """Ask of each window that `effects @ m` be `wanted`, with `m` by joint and then spell."""
        pairs = list(zip(effects, wanted, strict=True))
        return cls(
            signals,
            np.array([each.T @ each / len(goal) for each, goal in pairs]),
            np.array([each.T @ goal / len(goal) for each, goal in pairs]),
            np.array([np.mean(goal**2) for goal in wanted]),
        )

    @property
    def samples(self) -> Array:
        return self.signals.reshape(len(self.signals), -1, self.signals.shape[-1])

    def errors(self, torque: Array) -> tuple[Array, Array]:
        """Return each window's error under these torques, and half its gradient by the means."""
        means = segment_means(torque.reshape(self.signals.shape[:3]))
        bent = np.matvec(self.curvature, means)
        error = np.vecdot(means, bent - 2 * self.slope) + self.constant
        return np.maximum(error, 0), bent - self.slope


def segments(steps: int) -> Array:
    """Return 1 where a step is in a spell, shaped (steps, SPELLS)."""
    return np.eye(SEGMENTS)[np.arange(steps) * SEGMENTS // steps]


def segment_means(torque: Array) -> Array:
    """Take (joints, windows, steps) to (windows, joints × spells)."""
    members = segments(torque.shape[-1])
    means: Array = torque @ (members / members.sum(axis=0))
    return np.moveaxis(means, 0, 1).reshape(torque.shape[1], -1)


def blank_network(
    joints: Sequence[LoggedJoint], signals: Array, rng: np.random.Generator
) -> ActuatorNetwork:
    """Return one that gives no torque, and that can act wherever these signals have been."""
    low, high = signals.min(axis=(1, 2)), signals.max(axis=(1, 2))
    reach = np.maximum((high - low) / 2, _MIN_REACH)
    revolute = np.array([joint.revolute for joint in joints])
    frequencies = np.zeros((len(joints), 1 + RIPPLES))
    frequencies[:, 0] = np.where(revolute, 1, 1 / reach[:, 0])
    first = np.zeros((len(joints), INPUTS, HIDDEN + GATES))
    first[..., :HIDDEN] = rng.normal(0, 0.5, (len(joints), INPUTS, HIDDEN))
    return ActuatorNetwork(
        [joint.name for joint in joints],
        (low + high) / 2,
        reach,
        np.where(revolute, 2 * np.pi, _NEVER),
        frequencies,
        np.maximum(high, -low)[:, 1],
        first,
        np.zeros((len(joints), HIDDEN, GATES)),
    )


def trained(
    network: ActuatorNetwork, lesson: QuadraticLoss, caution: float = 0.0
) -> ActuatorNetwork:
    """`caution` holds the torque near the present one, where the lesson is known to be true."""
    inputs, gates, ceiling = network.features(lesson.samples)
    before, shape = network.torque(lesson.samples), lesson.signals.shape[:3]
    members = segments(shape[2])
    knee = CAUCHY_TUNING**2 * max(float(np.median(lesson.errors(before)[0])), 1e-30)
    holding = caution * shape[1] / before.size / np.maximum(network.bound[:, None], 1e-30) ** 2
    # The hidden units decay toward where they began, or all would end alike, at zero.
    rest = (network.first * (np.arange(HIDDEN + GATES) < HIDDEN)).ravel()
    rest = np.r_[rest, np.zeros(network.second.size)]

    def with_weights(weights: Array) -> ActuatorNetwork:
        first, second = np.split(weights, [network.first.size])
        return replace(
            network,
            first=first.reshape(network.first.shape),
            second=second.reshape(network.second.shape),
        )

    def cost(weights: Array) -> tuple[float, Array]:
        tried = with_weights(weights)
        hidden, output = tried.activations(inputs, gates)
        torque = ceiling * output
        error, by_means = lesson.errors(torque)
        total = CAUCHY_TUNING**2 * np.log1p(error / knee).sum()
        total += np.sum(holding * (torque - before) ** 2) + _DECAY * np.sum((weights - rest) ** 2)
        # Backward, through the same steps.
        by_means = 2 * CAUCHY_TUNING**2 * by_means / (knee + error)[:, None]
        by_spell = np.moveaxis(by_means.reshape(shape[1], shape[0], SEGMENTS), 0, 1)
        by_torque = (by_spell @ (members / members.sum(axis=0)).T).reshape(torque.shape)
        by_torque += 2 * holding * (torque - before)
        by_heads = (by_torque * ceiling * (1 - output**2))[..., None] * gates
        by_hidden = by_heads @ tried.second.mT * (1 - hidden**2)
        first = np.concatenate([inputs.mT @ by_hidden, inputs.mT @ by_heads], axis=-1)
        gradient = np.r_[first.ravel(), (hidden.mT @ by_heads).ravel()]
        return float(total), gradient + 2 * _DECAY * (weights - rest)

    start = np.r_[network.first.ravel(), network.second.ravel()]
    options = {"maxiter": _ITERATIONS, "maxcor": 30}
    return with_weights(minimize(cost, start, jac=True, method="L-BFGS-B", options=options).x)


def with_ripples(network: ActuatorNetwork, lesson: QuadraticLoss) -> ActuatorNetwork:
    """Give a blank network the ripples that help most, beside all that is linear in its inputs.

    This comes first, since hidden units would take up a part of a ripple, and leave a false one.
    """
    inputs, gates, _ = network.features(lesson.samples)
    weights = 1 / (CAUCHY_TUNING**2 * np.median(lesson.constant) + lesson.constant + 1e-30)
    frequencies = network.frequencies.copy()
    for joint, signals in enumerate(lesson.signals):
        own, tried = slice(joint * SEGMENTS, (joint + 1) * SEGMENTS), _frequencies(network, joint)
        curvature = weights[:, None, None] * lesson.curvature[:, own, own]
        slope = weights[:, None] * lesson.slope[:, own]
        linear = inputs[joint].T * gates[joint].T[:2, None]
        terms = _by_spell(linear.reshape(-1, *signals.shape[:2]))
        for number in range(1, 1 + RIPPLES):
            gains = [_gain(terms, _ripple(each, signals), curvature, slope) for each in tried]
            frequencies[joint, number] = best = tried[np.argmax(gains)]
            terms = np.hstack([terms, _ripple(best, signals)])
    return replace(network, frequencies=frequencies)


def _frequencies(network: ActuatorNetwork, joint: int) -> Array:
    """In multiples of the slow wave, and close enough that one fits over all of the travel."""
    slow, reach = network.frequencies[joint, 0], network.reach[joint, 0]
    between = min(np.ceil(4 * slow * reach), _MAX_RIPPLES_TRIED // _FASTEST_RIPPLE)
    multiples: Array = np.arange(_SLOWEST_RIPPLE, _FASTEST_RIPPLE, 1 / between)
    return np.asarray(slow * multiples)


def _ripple(frequency: float, signals: Array) -> Array:
    """Return its terms, for one that is steady and one that grows with the torque."""
    waves = np.array([wave(frequency * signals[..., 0]) for wave in (np.sin, np.cos)])
    return _by_spell(np.vstack([waves, waves * signals[..., 1]]))


def _by_spell(terms: Array) -> Array:
    return segment_means(terms).reshape(terms.shape[1], len(terms), SEGMENTS)


def _gain(terms: Array, more: Array, curvature: Array, slope: Array) -> float:
    """Return how much error these terms remove together."""
    means = np.hstack([terms, more])
    pull = np.matvec(means, slope).sum(axis=0)
    return float(pull @ np.linalg.lstsq((means @ curvature @ means.mT).sum(axis=0), pull)[0])
