"""A simulator that runs thousands of environments at once, with one call each way per batch.

A fixed PD controller brings a mass to rest at zero. `adr` finds the masses and the delays that it
can handle, and notices that `color` does not matter.
"""

from pathlib import Path

import numpy as np

import adr

ENVIRONMENTS, STEPS, PERIOD = 2048, 200, 0.01


def simulate(mass, delay):
    """Return each environment's largest distance from zero in its last half second."""
    forces = np.zeros((STEPS, len(mass)))
    position, velocity, worst = np.ones(len(mass)), np.zeros(len(mass)), np.zeros(len(mass))
    for step in range(STEPS):
        forces[step] = -25 * position - 8 * velocity
        issued = step - np.rint(delay / PERIOD).astype(int)
        velocity += PERIOD * np.where(issued >= 0, forces[issued, np.arange(len(mass))], 0) / mass
        position += PERIOD * velocity
        worst = np.maximum(worst, np.abs(position)) if step >= STEPS - 50 else worst
    return worst


controller = adr.Controller(adr.load_config(Path(__file__).with_name("batched.yaml")))
for _ in range(30):
    batch = controller.assign_arrays(ENVIRONMENTS)
    values = dict(zip(batch.names, batch.values.T, strict=True))
    worst = simulate(values["mass"], values["delay"])
    controller.report_arrays(batch.ids, success=worst < 0.05)

for name, each in controller.status().parameters.items():
    print(f"{name}: {each.low:.3g} to {each.high:.3g}{', no effect' if each.no_effect else ''}")
