"""Lists the candidate faults: all that a log could show to be wrong, whatever the config varies."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from adr.core.parameters import Range, Space
from adr.diagnosis.case import Candidate, LoggedRobot, owners_of
from adr.diagnosis.findings import Cause
from adr.sim.model import catalogue
from adr.sim.model.catalogue import Quantity
from adr.sim.model.kinematics import joint_inertias
from adr.sim.model.names import gains_of
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig
from adr.sim.model.robot import MIN_JOINTS_OF_AN_ARM, Joint, Link

_Limits = tuple[float, float]
_MIN_MASS_FRACTION = 0.02  # A link with less of the mass that its joint carries is no candidate.
_MIN_SHARE_OF_AN_END = 0.8
_CAUSES: dict[Quantity, Cause] = {
    catalogue.DELAY: "delay",
    **dict.fromkeys((catalogue.FRICTION, catalogue.LOAD_FRICTION, catalogue.DAMPING), "friction"),
    **dict.fromkeys((catalogue.BACKLASH, catalogue.COMPLIANCE), "backlash"),
}
_CAUSES_BY_KIND: dict[str, Cause] = {"actuator": "actuator", "sensor": "sensor"}
_PENALTIES = {
    catalogue.PAYLOAD: 0.8,
    **dict.fromkeys((*catalogue.CENTER_OF_MASS, catalogue.INERTIA_SCALE, catalogue.LAG), 1.1),
    **dict.fromkeys((catalogue.GAIN, catalogue.TORQUE_LIMIT, catalogue.DEADBAND), 1.15),
    **dict.fromkeys((catalogue.KP, catalogue.KD, catalogue.BIAS, catalogue.BACKLASH), 1.2),
    **dict.fromkeys((catalogue.LOAD_FRICTION, catalogue.COMPLIANCE, catalogue.TORQUE_OFFSET), 1.4),
}
_LINK_PENALTY = 2.0  # An arm's links are far off less often than its drives and its tool.
_CONFIG_PENALTY = 1.2  # For a quantity that is a candidate only because the config varies it.
_UNITS = {
    **dict.fromkeys((catalogue.MASS, catalogue.PAYLOAD), "kg"),
    **dict.fromkeys(catalogue.CENTER_OF_MASS, "m"),
    **dict.fromkeys((catalogue.DELAY, catalogue.LAG), "s"),
    **dict.fromkeys((catalogue.BACKLASH, catalogue.BIAS), "{position}"),
    **dict.fromkeys((catalogue.FRICTION, catalogue.DEADBAND, catalogue.TORQUE_LIMIT), "{torque}"),
    catalogue.TORQUE_OFFSET: "{torque}",
    **dict.fromkeys((catalogue.DAMPING, catalogue.KD), "{torque} s/{position}"),
    catalogue.KP: "{torque}/{position}",
    catalogue.COMPLIANCE: "{position}/({torque})",
    catalogue.ARMATURE: "{inertia}",
}


def assumed_values(model: Model, ranges: Mapping[str, Range]) -> dict[str, float]:
    """Return every quantity of the catalogue, with the parameters at their ranges' centers."""
    physics = model.physics(np.array([[ranges[name].center for name in model.space.names]]))
    values: dict[str, float] = {}
    for quantity in catalogue.quantities(model.rig).values():
        names = map(quantity.name, quantity.defaults(model.rig))
        values.update(zip(names, physics[quantity][0].tolist(), strict=True))
    return values


def list_candidates(model: Model, robot: LoggedRobot) -> list[Candidate]:
    """Return the candidates of the joints and their links, and whatever else the config varies."""
    by_name: dict[str, Candidate] = {}
    for column in range(len(robot.joints)):
        joint = _JointCandidates(robot, column)
        for candidate in (*joint.of_joint(), *joint.of_links()):
            by_name.setdefault(candidate.name, candidate)
    if robot.has_many_joints and not robot.rig.gravity_compensation:
        by_name |= {candidate.name: candidate for candidate in _weightlessness(robot)}
    tools = {each.joint: _part(each.name) for each in by_name.values() if each.follows}
    for candidate in _config_candidates(model, robot):
        # A tool stands for all of its body, or a finger would take a part of it.
        part = _part(candidate.name)
        if part.startswith("link.") and tools.get(candidate.joint, part) != part:
            continue
        own = by_name.get(candidate.name, candidate)
        ends = (*own.limits, *(end for end in candidate.limits if end > 0 or own.scale != "log"))
        by_name[candidate.name] = replace(own, limits=(min(ends), max(ends)))
    return [candidate for name, candidate in by_name.items() if name not in robot.logs[0].settings]


def candidate_model(model: Model, candidates: list[Candidate], robot: LoggedRobot) -> Model:
    """Return the model in which the candidates vary, and all else is as assumed."""
    space = Space(map(Candidate.parameter, candidates))
    configured = [*model.fixed, *owners_of(model.space)]
    fixed = {name: robot.assumed[name] for name in configured if name not in space.names}
    return Model(model.rig, space, fixed)


class _JointCandidates:
    """The candidates of one joint, with limits sized by its inertia and its logged motion."""

    def __init__(self, robot: LoggedRobot, column: int) -> None:
        self._robot = robot
        self._joint = robot.rig.robot.movable_joints[column]
        self._logged = robot.joints[column]
        armature = self._assumed(catalogue.ARMATURE, self._joint.name)
        self._inertia = float(joint_inertias(robot.rig.robot)[column]) + armature
        torques = (robot.commanded_torque(log, column, log.time) for log in robot.logs)
        self._peak_torque = max(float(np.abs(torque).max()) for torque in torques)
        travel = max(float(np.ptp(log.position[:, column])) for log in robot.logs)
        self._travel = min(max(travel, 0.01), 1)

    def of_joint(self) -> Iterator[Candidate]:
        name, inertia, travel = self._joint.name, self._inertia, self._travel
        control = self._robot.rig.control
        peak = self._peak_torque
        limit = self._assumed(catalogue.TORQUE_LIMIT, name)
        torque = peak or 20 * inertia * travel  # Without commands, that of a brisk swing.
        if control != "torque":
            torque = min(torque, limit)
        yield self._additive(catalogue.FRICTION, torque, 0.03)
        yield self._additive(catalogue.DAMPING, max(torque / travel, 20 * inertia), 0.01)
        yield self._additive(catalogue.ARMATURE, 4 * inertia, 0.025)
        bias = self._assumed(catalogue.BIAS, name)
        limits = (bias - travel / 2, bias + travel / 2)
        yield self._candidate(catalogue.BIAS, name, limits, bias + travel / 50)
        if not peak or self._logged.passive:
            return
        yield self._additive(catalogue.DELAY, 0.15, 0.05)
        yield self._additive(catalogue.LAG, 0.12, 0.1)
        yield self._multiplicative(catalogue.GAIN, name, 4)
        offset = self._assumed(catalogue.TORQUE_OFFSET, name)
        limits = (offset - torque / 2, offset + torque / 2)
        yield self._candidate(catalogue.TORQUE_OFFSET, name, limits, offset + torque / 50)
        yield self._additive(catalogue.DEADBAND, 0.6 * torque, 0.1)
        yield self._any_possible(catalogue.LOAD_FRICTION, name, 0.05)
        yield self._additive(catalogue.BACKLASH, 0.3 * travel, 0.15)
        yield self._additive(catalogue.COMPLIANCE, 0.5 * travel / torque, 0.1)
        for gain in gains_of(self._robot.rig):
            if self._assumed(gain, name) > 0:
                yield self._multiplicative(gain, name, 3)
        # Where no torque limit applies, one that the logs never reach stands for none.
        if not math.isfinite(limit) or (control == "torque" and limit == self._joint.effort):
            limit = 1.5 * peak
        reached = min(limit, peak)
        limits = (0.1 * reached, max(limit, 1.5 * peak))
        saturation = self._candidate(catalogue.TORQUE_LIMIT, name, limits, 0.55 * reached)
        yield replace(saturation, nominal=limit, scale="log")

    def of_links(self) -> Iterator[Candidate]:
        """Yield the candidates of the joint's rigid body, whose heaviest link stands for all."""
        rig, joint = self._robot.rig, self._joint
        links = [link for link in rig.robot.moving_links if _parent_joint(rig, link) == joint]
        for link in links:
            if self._robot.ground and link in rig.colliders:
                yield self._any_possible(catalogue.SLIDING_FRICTION, link.name, 0.01)
        if not links:  # Another joint of the same body follows.
            return
        link = max(links, key=lambda link: self._assumed(catalogue.MASS, link.name))
        carried_mass = sum(carried.mass for carried in rig.robot.carried_by(joint))
        if self._can_hold_a_tool(links, carried_mass):
            yield from self._of_tool(
                rig.robot.tool_link([each for each in links if each.mass] or links)
            )
        if self._assumed(catalogue.MASS, link.name) <= _MIN_MASS_FRACTION * carried_mass:
            return
        mass = self._multiplicative(catalogue.MASS, link.name, 5)
        # As a share of an arm's load, a mass acts linearly.
        yield (
            replace(mass, scale="linear", penalty=_LINK_PENALTY)
            if self._robot.has_many_joints
            else mass
        )
        if all(ancestor.kind != "revolute" for ancestor in rig.robot.chain(link.name)):
            return
        scale = self._assumed(catalogue.INERTIA_SCALE, link.name)
        link_inertia = float(link.inertia_tensor() @ joint.axis @ joint.axis)
        probe = scale + min(0.1 * self._inertia / max(link_inertia, 1e-12), 9 * scale)
        inertia = self._candidate(
            catalogue.INERTIA_SCALE, link.name, (scale / 100, 10 * scale), probe
        )
        yield replace(inertia, penalty=_LINK_PENALTY) if self._robot.has_many_joints else inertia
        center = [self._assumed(axis, link.name) for axis in catalogue.CENTER_OF_MASS]
        lever_axis = int(np.argmax(np.abs(center) * (1.001 - np.abs(joint.axis))))
        if lever := center[lever_axis]:
            limits = (lever - abs(lever), lever + abs(lever))
            yield self._candidate(
                catalogue.CENTER_OF_MASS[lever_axis], link.name, limits, 1.05 * lever
            )

    def _can_hold_a_tool(self, links: list[Link], carried_mass: float) -> bool:
        """Tell whether these links are an arm's end. It may have fingers, which weigh little."""
        robot = self._robot.rig.robot
        depth = sum(joint.kind == "revolute" for joint in robot.chain(links[0].name))
        own_mass = sum(link.mass for link in links)
        is_arm = depth >= MIN_JOINTS_OF_AN_ARM and not robot.floating
        return is_arm and self._logged.revolute and own_mass >= _MIN_SHARE_OF_AN_END * carried_mass

    def _of_tool(self, link: Link) -> Iterator[Candidate]:
        """Yield a payload, which may well be far heavier than the link, and where it sits."""
        robot, name = self._robot.rig.robot, link.name
        heaviest = sum(each.mass for each in robot.moving_links)
        payload = self._assumed(catalogue.PAYLOAD, name)
        limits = (min(payload, 0), payload + heaviest)
        yield (tool := self._candidate(catalogue.PAYLOAD, name, limits, payload + heaviest / 300))
        reach = float(sum(np.linalg.norm(joint.origin.xyz) for joint in robot.chain(name))) / 4
        for axis in catalogue.CENTER_OF_MASS:
            center = self._assumed(axis, name)
            limits = (center - reach, center + reach)
            candidate = self._candidate(axis, name, limits, center + reach / 50)
            yield replace(
                candidate, penalty=tool.penalty, follows=(tool.name, catalogue.MASS.name(name))
            )

    def _assumed(self, quantity: Quantity, part: str) -> float:
        return self._robot.assumed[quantity.name(part)]

    def _additive(self, quantity: Quantity, span: float, step: float) -> Candidate:
        """Let a quantity of the joint run from 0 up. Its probe is higher by `step` of `span`."""
        part = self._joint.name
        value = self._assumed(quantity, part)
        return self._candidate(quantity, part, (0, 2 * value + span), value + step * span)

    def _multiplicative(self, quantity: Quantity, part: str, factor: float) -> Candidate:
        value = self._assumed(quantity, part)
        limits = (value / factor, value * factor)
        return replace(self._candidate(quantity, part, limits, 1.05 * value), scale="log")

    def _any_possible(self, quantity: Quantity, part: str, step: float) -> Candidate:
        probe = toward_middle(self._assumed(quantity, part), quantity.possible, step)
        return self._candidate(quantity, part, quantity.possible, probe)

    def _candidate(self, quantity: Quantity, part: str, limits: _Limits, probe: float) -> Candidate:
        joint = self._logged
        inertia = "kg m²" if joint.revolute else "kg"
        template = _UNITS.get(quantity, "")
        unit = template.format(position=joint.unit, torque=joint.torque_unit, inertia=inertia)
        name = quantity.name(part)
        penalty = _PENALTIES.get(quantity, 1.0)
        nominal = self._robot.assumed[name]
        return Candidate(
            name, limits, nominal, cause_of(quantity), joint.name, unit, probe, penalty
        )


def _weightlessness(robot: LoggedRobot) -> Iterator[Candidate]:
    """A robot whose controller holds its weight moves as if there were no gravity."""
    name = catalogue.GRAVITY.key
    if gravity := robot.assumed[name]:
        yield Candidate(name, (0, gravity), gravity, "actuator", None, "m/s²", gravity / 2, 3.0)


def _config_candidates(model: Model, robot: LoggedRobot) -> Iterator[Candidate]:
    """Yield the quantities that the config varies and a replay shows, in the config's limits."""
    rig = model.rig
    owners = owners_of(model.space)
    joints = {joint.name: joint for joint in rig.robot.movable_joints}
    parent_joints = {link.name: _parent_joint(rig, link) for link in rig.robot.links}
    for quantity in catalogue.quantities(rig).values():
        lacks_ground = quantity.parts == "colliders" and not robot.ground
        if not quantity.replayed or quantity is catalogue.SENSOR_DELAY or lacks_ground:
            continue
        cause = cause_of(quantity)
        unit = "kg" if quantity in (catalogue.MASS, catalogue.PAYLOAD) else ""
        for part in quantity.defaults(rig):
            name = quantity.name(part)
            joint = (parent_joints if quantity.kind == "link" else joints).get(part)
            if name in owners and (joint or quantity.parts == "whole"):
                limits, scale = owners[name].limits_of(name), owners[name].scale
                nominal = robot.assumed[name]
                probe = toward_middle(nominal, limits, 0.1)
                joint_name = joint.name if joint else None
                yield Candidate(
                    name, limits, nominal, cause, joint_name, unit, probe, _CONFIG_PENALTY, scale
                )


def _part(name: str) -> str:
    return name.rpartition(".")[0]


def toward_middle(value: float, limits: _Limits, fraction: float) -> float:
    low, high = limits
    direction = 1 if value < (low + high) / 2 else -1
    return value + direction * fraction * (high - low)


def cause_of(quantity: Quantity) -> Cause:
    if quantity.parts == "colliders":
        return "contact"
    return _CAUSES.get(quantity) or _CAUSES_BY_KIND.get(quantity.kind, "inertia")


def _parent_joint(rig: Rig, link: Link) -> Joint | None:
    """Return the last movable joint between the base and a link."""
    chain = reversed(rig.robot.chain(link.name))
    return next((joint for joint in chain if joint.kind != "fixed"), None)
