"""A simulator that runs thousands of environments at once, with one call each way per batch.

A fixed PD controller brings a mass to rest at zero. `adr` finds the masses and the delays that it
can handle, and notices that `color` does not matter.
"""

from pathlib import Path

import numpy as np

import adr

ENVIRONMENTS = 2048
STEPS = 200
PERIOD = 0.01


def simulate(mass, delay):
    """Return each environment's largest distance from zero in its last half second."""
    forces = np.zeros((STEPS, len(mass)))
    position = np.ones(len(mass))
    velocity = np.zeros(len(mass))
    worst = np.zeros(len(mass))
    for step in range(STEPS):
        forces[step] = -25 * position - 8 * velocity
        issued = step - np.rint(delay / PERIOD).astype(int)
        delayed_force = np.where(issued >= 0, forces[issued, np.arange(len(mass))], 0)
        velocity += PERIOD * delayed_force / mass
        position += PERIOD * velocity
        if step >= STEPS - 50:
            worst = np.maximum(worst, np.abs(position))
    return worst


controller = adr.Controller(adr.load_config(Path(__file__).with_name("batched.yaml")))
for _ in range(30):
    batch = controller.assign_arrays(ENVIRONMENTS)
    values = dict(zip(batch.names, batch.values.T, strict=True))
    worst = simulate(values["mass"], values["delay"])
    controller.report_arrays(batch.ids, success=worst < 0.05)

for name, parameter in controller.status().parameters.items():
    remark = ", no effect" if parameter.no_effect else ""
    print(f"{name}: {parameter.low:.3g} to {parameter.high:.3g}{remark}")
