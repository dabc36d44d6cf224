"""Rewrites a model so that its elements say what its flags and shorthands make of them.

`adr` sets a joint's damping, friction and limits itself. A flag or a `springdamper` that stayed
would overrule those values, or add to them.
"""

import itertools

import mujoco

from adr.core.errors import InputError
from adr.sim.model.mjcf.specs import Spec, compiled

_OFF = mujoco.mjtDisableBit
_UNLIMITED = mujoco.mjtLimited.mjLIMITED_FALSE


def make_explicit(spec: Spec) -> None:
    _name_all(spec)
    spec.compiler.fusestatic = spec.compiler.discardvisual = False
    model = compiled(spec)
    for joint in spec.joints:
        if joint.type == mujoco.mjtJoint.mjJNT_FREE:
            if spec.compiler.alignfree or joint.align == 1:  # It would move the body's frame.
                joint.align = 0
        elif joint.springdamper.any():
            derived = model.joint(joint.name)
            joint.stiffness[0], joint.damping[0] = derived.stiffness[0], derived.damping[0]
            joint.springdamper = 0, 0
    _apply_flags(spec)


def _name_all(spec: Spec) -> None:
    """Name the bodies and joints by their numbers, or by the next that is free."""
    for kind, parts in (("body", spec.bodies), ("joint", spec.joints)):
        taken = {part.name for part in parts}
        for index, part in enumerate(parts):
            names = (f"{kind}{number}" for number in itertools.count(index))
            part.name = part.name or next(name for name in names if name not in taken)
            taken.add(part.name)


def _apply_flags(spec: Spec) -> None:
    option = spec.option

    def take(flag: mujoco.mjtDisableBit) -> bool:
        was_set = bool(option.disableflags & flag.value)
        option.disableflags &= ~flag.value
        return was_set

    if take(_OFF.mjDSBL_ACTUATION):
        raise InputError('<flag actuation="disable"> leaves adr nothing to command. Take it out.')
    if option.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE.value:
        raise InputError(
            '<flag override="enable"> would overrule the friction of every link. '
            "Take it out, and give its values to the default <geom>."
        )
    if take(_OFF.mjDSBL_CONSTRAINT):
        for kind in ("CONTACT", "EQUALITY", "LIMIT", "FRICTIONLOSS"):
            option.disableflags |= getattr(_OFF, f"mjDSBL_{kind}").value
    parts = [*spec.joints, *spec.tendons]
    if take(_OFF.mjDSBL_LIMIT):
        for part in parts:
            part.limited = _UNLIMITED
    if take(_OFF.mjDSBL_FRICTIONLOSS):
        for part in parts:
            part.frictionloss = 0
    if take(_OFF.mjDSBL_DAMPER):
        for part in (*parts, *spec.actuators):
            part.damping[:] = 0
    if take(_OFF.mjDSBL_CLAMPCTRL):
        for actuator in spec.actuators:
            actuator.ctrllimited = _UNLIMITED
