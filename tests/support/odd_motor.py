"""A motor that no analytic parameter describes: stronger one way than the other, with ripple."""

from dataclasses import dataclass

import numpy as np

from support.reference import GRAVITY, LEVER, inertia

ROW, SUBSTEPS, NOISE = 0.005, 10, 0.001
MASS, FRICTION, DAMPING = 0.7, 0.05, 0.03


@dataclass(frozen=True)
class Odd:
    forward: float = 1.25
    backward: float = 0.75
    ripple: float = 0.15
    teeth: int = 7

    @classmethod
    def drawn(cls, seed):
        rng = np.random.default_rng(seed)
        lean = rng.choice([-1, 1]) * rng.uniform(0.15, 0.3)
        return cls(1 + lean, 1 - lean, rng.uniform(0.05, 0.25), int(rng.integers(4, 25)))

    def __call__(self, command, angle):
        gain = self.forward if command > 0 else self.backward
        return gain * command + self.ripple * np.sin(self.teeth * angle + 1)


PLAIN = Odd(1, 1, 0)


def write_log(path, motor, seed, seconds=10, torque=False):
    """The built-in pendulum under random waves, integrated apart from the product."""
    rng, time = np.random.default_rng(seed), np.arange(0, seconds, ROW)
    frequency, phase = np.exp(rng.uniform(np.log(0.1), np.log(3), (8, 1))), rng.random((8, 1))
    commands = np.clip(0.4 * np.sin(2 * np.pi * (frequency * time + phase)).sum(axis=0), -2, 2)
    angle = speed = 0.0
    rows, step, own = [], ROW / SUBSTEPS, inertia(MASS)
    for now, command in zip(time.tolist(), commands.tolist(), strict=True):
        rows.append((now, command, angle, motor(command, angle)))
        for _ in range(SUBSTEPS):
            load = MASS * GRAVITY * LEVER * np.sin(angle) + DAMPING * speed
            speed += step * (motor(command, angle) - load) / own
            speed -= np.clip(speed, -step * FRICTION / own, step * FRICTION / own)
            angle += step * speed
    table = np.array(rows) + rng.normal(size=(len(rows), 4)) * (0, 0, NOISE, 0.03)
    headers = ["time", "hinge.command", "hinge.position", "hinge.torque"][: 3 + torque]
    np.savetxt(path, table[:, : len(headers)], "%.6f", ",", header=",".join(headers), comments="")
    return path
