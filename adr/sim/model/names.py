"""Finds what a parameter's name refers to, and refuses a name that would do nothing."""

from fnmatch import fnmatchcase

import numpy as np

from adr.core.errors import InputError, suggest
from adr.core.randomization import CUSTOM
from adr.sim.model import catalogue
from adr.sim.model.catalogue import (
    CAMERA_QUANTITIES,
    KD,
    KP,
    LEARNED,
    RESTITUTION,
    Quantity,
    quantities,
)
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig

_GAINS = {"torque": (), "position": (KP, KD), "velocity": (KD,)}  # A mode's first is required.
_OWN = "Name your own as custom.NAME."


def quantity_of(name: str, rig: Rig) -> Quantity:
    """Return the quantity that a parameter's name or pattern refers to."""
    if name.startswith(CUSTOM):
        return catalogue.OWN
    kind, attribute = name.partition(".")[0], name.rpartition(".")[2]
    known = quantities(rig).values()
    of_kind = {quantity.attribute: quantity for quantity in known if quantity.kind == kind}
    if rig.camera is None and any(
        visual.key == f"{kind}.{attribute}" for visual in CAMERA_QUANTITIES
    ):
        raise InputError("the task has no camera, so this would have no effect.")
    if not of_kind:
        if name.count(".") < 2:
            raise InputError(
                "a name has the form kind.part.attribute, as in link.arm.mass. " + _OWN
            )
        kinds = suggest(kind, dict.fromkeys(quantity.kind for quantity in known), "Kinds")
        raise InputError(f'no kind of parameter is called "{kind}". {kinds} {_OWN}')
    if attribute not in of_kind:
        raise InputError(
            f'"{attribute}" is no attribute of {kind} parameters. '
            + suggest(attribute, of_kind, "Attributes")
        )
    quantity = of_kind[attribute]
    if (quantity.parts == "whole") != (name.count(".") == 1):
        raise InputError(f"this name has the form {quantity.name('PART')}.")
    return quantity


def expand(pattern: str, rig: Rig) -> dict[str, float]:
    """Return the names that `pattern` matches on this rig, each with its default value."""
    quantity = quantity_of(pattern, rig)
    if quantity in (KP, KD) and rig.actuator is not None:
        raise InputError("your actuator model replaces the PD loop, so this would have no effect.")
    if quantity in (KP, KD) and quantity not in _GAINS[rig.control]:
        raise InputError(f"{rig.control} control has no {quantity.attribute}. Set robot.control.")
    wanted = pattern.partition(".")[2].rpartition(".")[0]
    stars_only = wanted.replace("[", "[[]").replace("?", "[?]")
    matches = {
        quantity.name(part): default
        for part, default in quantity.defaults(rig).items()
        if fnmatchcase(part, stars_only)
    }
    if not matches:
        raise InputError(_why_no_match(wanted, quantity, rig))
    return matches


def gains_of(rig: Rig) -> tuple[Quantity, ...]:
    """Return the gains of the servo loop, which a user's actuator replaces."""
    return _GAINS[rig.control] if rig.actuator is None else ()


def ineffective_names(model: Model) -> dict[str, str]:
    """Map each name that has no effect to the missing parameter that it depends on."""
    ineffective: dict[str, str] = {}
    for quantity in quantities(model.rig).values():
        if (needed := quantity.needs) is not None:
            unmet = np.isin(model.maximum(needed), (0, np.inf)) & model.uses(quantity)
            parts = np.compress(unmet, list(quantity.defaults(model.rig)))
            ineffective |= {quantity.name(part): needed.name(part) for part in parts}
    return ineffective


def unmet_needs(model: Model) -> list[str]:
    """Return an error message for each parameter that is missing, or conflicts with another."""
    rig = model.rig
    errors = []
    if gains := gains_of(rig):
        gain = gains[0]
        for joint, largest in zip(gain.defaults(rig), model.maximum(gain), strict=True):
            if largest == 0 and joint not in rig.passive:
                errors.append(
                    f"parameters: {rig.control} control needs {gain.name(joint)}. "
                    f"Add it, as in {gain.name('*')}: {{nominal: 10}}."
                )
    errors += (
        f"parameters.{name}: has no effect without {needed}. Add that, with limits or a nominal."
        for name, needed in ineffective_names(model).items()
    )
    if rig.network is None and model.uses(LEARNED).any():
        errors.append(
            f"parameters.{LEARNED.name('*')}: has no effect without robot.network, which "
            "adr calibrate --learn-actuator writes."
        )
    lightest = model.minimum(catalogue.MASS) + model.minimum(catalogue.PAYLOAD)
    too_light = (lightest <= 0) & (model.minimum(catalogue.PAYLOAD) < 0)
    errors += (
        f"parameters.{catalogue.PAYLOAD.name(body.name)}: can leave the link {mass:g} kg. "
        "Raise its lower limit."
        for body, mass, is_wrong in zip(rig.bodies, lightest, too_light, strict=True)
        if is_wrong
    )
    soft_and_bouncy = model.uses(RESTITUTION) & model.uses(catalogue.CONTACT_STIFFNESS)
    errors += (
        f"parameters.{RESTITUTION.name(part)}: a soft contact bounces by its own stiffness and "
        f"damping. Use {catalogue.CONTACT_DAMPING.name(part)} instead."
        for part in np.compress(soft_and_bouncy, list(RESTITUTION.defaults(rig)))
    )
    return errors


def _why_no_match(wanted: str, quantity: Quantity, rig: Rig) -> str:
    parts = quantity.defaults(rig)
    if quantity.parts == "colliders" and not rig.ground:
        return "nothing collides, so this would have no effect. Set robot.ground: true for a floor."
    if quantity.parts == "colliders" and wanted in (body.name for body in rig.bodies):
        choices = suggest("", parts, "Links that collide")
        return f'link "{wanted}" has no collision shape, so this would have no effect. {choices}'
    if quantity.parts == "visual_bodies":
        return f'the camera sees no "{wanted}". {suggest(wanted, parts, "It sees")}'
    if quantity.parts == "channels" and rig.sensors:
        return f'the robot has no sensor "{wanted}". {suggest(wanted, parts, "Sensors")}'
    noun = "link" if quantity.kind == "link" else "joint"
    if wanted in dict(rig.robot.locked) and noun == "joint":
        return f'joint "{wanted}" is locked, so this would have no effect. Remove the entry.'
    declared = rig.robot.links if noun == "link" else rig.robot.joints
    choices = suggest(wanted, parts, f"Moving {noun}s")
    if any(part.name == wanted for part in declared):
        return f'{noun} "{wanted}" never moves, so this would have no effect. {choices}'
    return f'the robot has no {noun} "{wanted}". {choices}'
