"""The candidates and the comparison for logs of a floating base.

Contact ties all joints together, so what the config does not tell apart is tried in all at once.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.arrays import Array
from adr.core.parameters import Parameter, Range
from adr.diagnosis.case import Candidate, Case, LoggedRobot
from adr.diagnosis.faults.candidates import cause_of, toward_middle
from adr.diagnosis.faults.comparisons import Residuals
from adr.sim.model import catalogue
from adr.sim.model.names import expand, quantity_of
from adr.sim.model.physics import Model
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.floating.objective import FloatingObjective
from adr.sysid.replay import replay
from adr.sysid.windows import Window

_FLOOR = 0.05  # Of a window's typical squared error, which is mostly that of the contact model
_PROBE = 0.15  # Of the limits
_LOW_FRICTION = 0.4  # Of the assumed one. A probe must make the feet slip.
_RARE = 1.3  # The penalty of all but the usual suspects
_USUAL = {catalogue.PAYLOAD: "kg", catalogue.SLIDING_FRICTION: "", catalogue.DELAY: "s"}


class ByFloatingReplay:
    """The errors of the joints and of the base, with the starts of a walk fitted anew each time."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._objectives: dict[tuple[Window, ...], FloatingObjective] = {}
        self.influence = np.ones((len(case.space), len(case.robot.joints) + 6), bool)

    def errors(self, windows: Sequence[Window], values: Array) -> list[Array]:
        return replay(self._case.simulator, windows, values)

    def residuals_near(self, windows: Sequence[Window], point: Array) -> Residuals:
        objective = self.objective_near(windows, point)
        return Residuals(objective.residuals, np.full(len(windows), _FLOOR))

    def objective_near(self, windows: Sequence[Any], point: Array) -> FloatingObjective:
        case, key = self._case, tuple(windows)
        parameters = FreeParameters(case.space, np.ones(len(case.space), bool))
        objective = self._objectives.get(key)
        objective = objective or FloatingObjective.near(point, case.simulator, parameters, windows)
        if case.robot.joints:
            objective = objective.with_fitted_starts(point).with_fitted_starts(point)
        else:
            objective = objective.rescaled(point)
        self._objectives[key] = objective
        return objective


def floating_candidates(
    model: Model, robot: LoggedRobot, ranges: Mapping[str, Range]
) -> list[Candidate]:
    """Return the config's own parameters, and the usual faults that it lacks, in wide limits."""
    rig = model.rig
    own = {
        parameter.name: replace(parameter, nominal=ranges[parameter.name].center, start=None)
        for parameter in model.space.parameters
        if (quantity := quantity_of(parameter.name, rig)).replayed and quantity.kind != "sensor"
    }
    for name, limits in _usual_faults(model):
        targets = tuple(expand(name, rig))
        owners = [each for each in own.values() if set(each.targets) & set(targets)]
        assumed = [robot.assumed[target] for target in targets]
        if not owners and (np.ptp(assumed) == 0 or name.startswith("link.*")):
            owners = [Parameter(name, (max(assumed),) * 2, max(assumed), targets=targets)]
        for owner in (each for each in owners if not each.relative):
            low = owner.limits[0] if owner.scale == "log" else min(owner.limits[0], limits[0])
            own[owner.name] = replace(owner, limits=(low, max(owner.limits[1], limits[1])))
    return [_candidate(model, parameter) for parameter in own.values()]


def _usual_faults(model: Model) -> Iterator[tuple[str, tuple[float, float]]]:
    rig = model.rig
    if rig.colliders:
        yield "link.*.friction", (0.03, 2.0)
    if not rig.joint_count:
        yield "link.*.inertia_scale", (0.5, 2.0)
        if rig.engine == "pybullet" and not model.uses(catalogue.CONTACT_STIFFNESS).any():
            yield "link.*.restitution", (0.0, 0.95)
        return
    trunk, mass = rig.pushed_link, sum(link.mass for link in rig.robot.links)
    yield f"link.{trunk.name}.payload", (-trunk.mass / 2, mass)
    size = np.sqrt(np.trace(trunk.inertia_tensor()) / trunk.mass)
    for axis, center in zip("xy", trunk.center_of_mass.xyz, strict=False):
        yield f"link.{trunk.name}.com_{axis}", (center - size, center + size)
    yield "actuator.*.delay", (0.0, 0.1)
    yield "actuator.*.gain", (0.4, 2.0)
    torque = 9.81 * mass * size / 4  # About what a leg's joints bear
    yield "joint.*.friction", (0.0, torque / 2)
    yield "joint.*.damping", (0.0, torque / 4)


def _candidate(model: Model, parameter: Parameter) -> Candidate:
    quantity, (low, _) = quantity_of(parameter.name, model.rig), parameter.limits
    nominal = parameter.nominal
    probe = toward_middle(nominal, parameter.limits, _PROBE)
    if quantity is catalogue.SLIDING_FRICTION and _LOW_FRICTION * nominal > low:
        probe = _LOW_FRICTION * nominal
    part = parameter.name.partition(".")[2].rpartition(".")[0]
    return Candidate(
        parameter.name,
        parameter.limits,
        nominal,
        cause_of(quantity),
        part if quantity.kind != "link" and part in model.rig.robot.joint_names else None,
        "" if parameter.relative else _USUAL.get(quantity, ""),
        probe,
        1 if quantity in _USUAL else _RARE,
        parameter.scale,
        stands_for=parameter,
    )
