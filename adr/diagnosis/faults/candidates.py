"""Every quantity of a robot that a log could show to be off, whatever the config lets vary."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from adr.core.parameters import Parameter
from adr.diagnosis.case import LoggedRobot, Suspect, space_of
from adr.diagnosis.checks.actuator import demand
from adr.diagnosis.findings import Cause
from adr.sim.model import catalogue
from adr.sim.model.catalogue import Quantity
from adr.sim.model.kinematics import joint_inertias
from adr.sim.model.names import gains_of
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Joint, Link

_LIGHT = 0.02
"""A link with less than this share of what its joint carries is not suspected."""
_CAUSES: dict[Quantity, Cause] = {
    catalogue.DELAY: "delay",
    **dict.fromkeys((catalogue.FRICTION, catalogue.LOAD_FRICTION, catalogue.DAMPING), "friction"),
    **dict.fromkeys((catalogue.BACKLASH, catalogue.COMPLIANCE), "backlash"),
}
_RARITIES = {
    **dict.fromkeys((*catalogue.CENTER, catalogue.INERTIA_SCALE, catalogue.LAG), 1.1),
    **dict.fromkeys((catalogue.GAIN, catalogue.TORQUE_LIMIT, catalogue.DEADBAND), 1.15),
    **dict.fromkeys((catalogue.KP, catalogue.KD, catalogue.BIAS, catalogue.BACKLASH), 1.2),
    **dict.fromkeys((catalogue.LOAD_FRICTION, catalogue.COMPLIANCE), 1.4),
}
_UNITS = {
    catalogue.MASS: "kg",
    catalogue.PAYLOAD: "kg",
    **dict.fromkeys(catalogue.CENTER, "m"),
    **dict.fromkeys((catalogue.DELAY, catalogue.LAG), "s"),
    **dict.fromkeys((catalogue.BACKLASH, catalogue.BIAS), "{place}"),
    **dict.fromkeys((catalogue.FRICTION, catalogue.DEADBAND, catalogue.TORQUE_LIMIT), "{torque}"),
    **dict.fromkeys((catalogue.DAMPING, catalogue.KD), "{torque} s/{place}"),
    catalogue.KP: "{torque}/{place}",
    catalogue.COMPLIANCE: "{place}/({torque})",
    catalogue.ARMATURE: "{inertia}",
}


def suspects_of(model: Model, robot: LoggedRobot, ground: bool) -> list[Suspect]:
    """Return those of the joints and their links, and whatever else the config lets vary."""
    rig, found = model.rig, {}
    for column in range(len(robot.joints)):
        lineup = _Lineup(rig, robot, column)
        for suspect in (*lineup.of_joint(), *lineup.of_links(ground)):
            found[suspect.name] = suspect
    given = robot.logs[0].settings
    for suspect in _varied(model, robot.assumed, ground):
        found.setdefault(suspect.name, suspect)
    return [each for name, each in found.items() if name not in given]


def model_of(model: Model, suspects: Sequence[Suspect], assumed: Mapping[str, float]) -> Model:
    """Return the model in which the suspects vary, and all else is as assumed."""
    held = [*model.fixed, *(name for each in model.space.parameters for name in each.targets)]
    space = space_of(suspects)
    return Model(
        model.rig, space, {name: assumed[name] for name in held if name not in space.names}
    )


class _Lineup:
    """Limits are sized by the joint's own inertia, and by what it did in the logs."""

    def __init__(self, rig: Rig, robot: LoggedRobot, column: int) -> None:
        self._rig, self._assumed = rig, robot.assumed
        self._joint, self._logged = rig.robot.movable_joints[column], robot.joints[column]
        armature = robot.assumed[catalogue.ARMATURE.name(self._joint.name)]
        self._inertia = float(joint_inertias(rig.robot)[column]) + armature
        logs = robot.logs
        self._peak = max(float(np.abs(demand(robot, log, column, log.time)).max()) for log in logs)
        self._travel = max(max(float(np.ptp(log.position[:, column])) for log in logs), 0.01)
        # A joint without a command is sized by a brisk swing.
        self._torque = self._peak or 20 * self._inertia * min(self._travel, 1)

    def of_joint(self) -> Iterator[Suspect]:
        torque, inertia, reach = self._torque, self._inertia, min(self._travel, 1)
        name, limit = self._joint.name, self._assumed[catalogue.TORQUE_LIMIT.name(self._joint.name)]
        torque = min(torque, limit) if self._rig.control != "torque" else torque
        yield self._added(catalogue.FRICTION, name, torque, 0.03)
        yield self._added(catalogue.DAMPING, name, max(torque / reach, 20 * inertia), 0.01)
        yield self._added(catalogue.ARMATURE, name, 4 * inertia, 0.025)
        bias = self._assumed[catalogue.BIAS.name(name)]
        yield self._suspect(
            catalogue.BIAS, name, (bias - reach / 2, bias + reach / 2), bias + reach / 50
        )
        if not self._peak or self._logged.passive:
            return
        yield self._added(catalogue.DELAY, name, 0.15, 0.05)
        yield self._added(catalogue.LAG, name, 0.12, 0.1)
        yield self._scaled(catalogue.GAIN, name, 4)
        yield self._added(catalogue.DEADBAND, name, 0.6 * torque, 0.1)
        yield self._suspect(catalogue.LOAD_FRICTION, name, (0, 1), None)
        yield self._added(catalogue.BACKLASH, name, 0.3 * reach, 0.15)
        yield self._added(catalogue.COMPLIANCE, name, 0.5 * reach / torque, 0.1)
        for gain in gains_of(self._rig):
            if self._assumed[gain.name(name)] > 0:
                yield self._scaled(gain, name, 3)
        # Where there is no limit, one that the logs never reach stands for none.
        applies = self._rig.control != "torque" or limit != self._joint.effort
        nominal = limit if applies and math.isfinite(limit) else 1.5 * self._peak
        reached = min(nominal, self._peak)
        limits = (0.1 * reached, max(nominal, 1.5 * self._peak))
        own = self._suspect(catalogue.TORQUE_LIMIT, name, limits, 0.55 * reached, nominal)
        yield replace(own, parameter=replace(own.parameter, scale="log"))

    def of_links(self, ground: bool) -> Iterator[Suspect]:
        """The heaviest of the links that are fixed to each other stands for them all."""
        robot = self._rig.robot
        rigid = [link for link in robot.moving_links if _last_joint(self._rig, link) == self._joint]
        for link in rigid if ground else ():
            if link in self._rig.colliders:
                yield self._suspect(catalogue.SLIDING, link.name, (0, 10), None, step=0.01)
        link = max(rigid, key=lambda each: self._assumed[catalogue.MASS.name(each.name)])
        mass = self._assumed[catalogue.MASS.name(link.name)]
        if mass <= _LIGHT * sum(each.mass for each in robot.carried_by(self._joint)):
            return
        yield self._scaled(catalogue.MASS, link.name, 5)
        if any(each.kind == "revolute" for each in robot.chain(link.name)):
            scale = self._assumed[catalogue.INERTIA_SCALE.name(link.name)]
            own = float(link.inertia_tensor() @ self._joint.axis @ self._joint.axis)
            probe = scale + min(0.1 * self._inertia / max(own, 1e-12), 9 * scale)
            yield self._suspect(
                catalogue.INERTIA_SCALE, link.name, (0.01 * scale, 10 * scale), probe
            )
            center = [self._assumed[axis.name(link.name)] for axis in catalogue.CENTER]
            across = np.abs(center) * (1.001 - np.abs(self._joint.axis))
            if lever := center[axis := int(np.argmax(across))]:
                limits = (lever - abs(lever), lever + abs(lever))
                yield self._suspect(catalogue.CENTER[axis], link.name, limits, 1.05 * lever)

    def _added(self, quantity: Quantity, part: str, most: float, step: float) -> Suspect:
        """For what is 0 without effect. The probe is `step` of `most` above the assumed value."""
        value = self._assumed[quantity.name(part)]
        return self._suspect(quantity, part, (0, 2 * value + most), value + step * most)

    def _scaled(self, quantity: Quantity, part: str, factor: float) -> Suspect:
        value = self._assumed[quantity.name(part)]
        own = self._suspect(quantity, part, (value / factor, value * factor), 1.05 * value)
        return replace(own, parameter=replace(own.parameter, scale="log"))

    def _suspect(
        self,
        quantity: Quantity,
        part: str,
        limits: tuple[float, float],
        probe: float | None,
        nominal: float | None = None,
        step: float = 0.05,
    ) -> Suspect:
        name, logged = quantity.name(part), self._logged
        nominal = self._assumed[name] if nominal is None else nominal
        parameter = Parameter(name, limits, nominal, targets=(name,))
        unit = _UNITS.get(quantity, "").format(
            place=logged.unit,
            torque=logged.torque_unit,
            inertia="kg m²" if logged.revolute else "kg",
        )
        probe = _beside(parameter, step) if probe is None else probe
        return Suspect(
            parameter, _cause(quantity), logged.name, unit, probe, _RARITIES.get(quantity, 1.0)
        )


def _varied(model: Model, assumed: Mapping[str, float], ground: bool) -> Iterator[Suspect]:
    rig = model.rig
    owners = {name: each for each in model.space.parameters for name in each.targets}
    links = {link.name: _last_joint(rig, link) for link in rig.robot.links}
    joints = {joint.name: joint for joint in rig.robot.movable_joints}
    for quantity in catalogue.quantities(rig).values():
        if not quantity.replayed or quantity is catalogue.SENSOR_DELAY:
            continue
        for part in quantity.defaults(rig) if ground or quantity.parts != "colliders" else ():
            joint = (links if quantity.kind == "link" else joints).get(part)
            if (name := quantity.name(part)) in owners and (joint or quantity.parts == "whole"):
                own = replace(
                    owners[name], name=name, nominal=assumed[name], targets=(name,), prior=None
                )
                unit = "kg" * (quantity in (catalogue.MASS, catalogue.PAYLOAD))
                yield Suspect(
                    own,
                    _cause(quantity),
                    joint.name if joint else None,
                    unit,
                    _beside(own, 0.1),
                    1.2,
                )


def _beside(parameter: Parameter, share: float) -> float:
    low, high = parameter.limits
    toward_the_middle = 1 if parameter.nominal < (low + high) / 2 else -1
    return parameter.nominal + toward_the_middle * share * (high - low)


def _cause(quantity: Quantity) -> Cause:
    if quantity.parts == "colliders":
        return "contact"
    kinds: dict[str, Cause] = {"actuator": "actuator", "sensor": "sensor"}
    return _CAUSES.get(quantity) or kinds.get(quantity.kind, "inertia")


def _last_joint(rig: Rig, link: Link) -> Joint | None:
    return next((each for each in rig.robot.chain(link.name)[::-1] if each.kind != "fixed"), None)
