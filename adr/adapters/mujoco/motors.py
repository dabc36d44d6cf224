"""The fields of actuators. As in `adr`'s own simulation, the limit comes before the gain.

An actuator's force is `gainprm[0] · ctrl + biasprm[0] + biasprm[1] · length + biasprm[2] · speed`,
and its gear turns that into a torque.
"""

from collections.abc import Callable

import mujoco
import numpy as np

from adr.adapters.mujoco.model import Changes, Entries, NamedModel
from adr.adapters.quantities import Quantities
from adr.core.arrays import Array, Indices
from adr.core.errors import InputError

_AFFINE = int(mujoco.mjtBias.mjBIAS_AFFINE)
_PLAIN_BIASES = (int(mujoco.mjtBias.mjBIAS_NONE), _AFFINE)


def change_motors(named: NamedModel, quantities: Quantities, changes: Changes) -> None:
    keys = [f"actuator.{attribute}" for attribute in ("gain", "kp", "kd", "torque_offset")]
    if joints := quantities.parts(*keys):
        _change_laws(named, quantities, joints, changes)
    if joints := quantities.parts("actuator.gain", "actuator.torque_limit"):
        _change_limits(named, quantities, joints, changes)


def law(named: NamedModel, actuators: Indices) -> tuple[Array, Array, Array, Array]:
    """Return the force per unit of input, the constant one, and those against length and speed."""
    model = named.model
    for actuator in actuators:
        is_fixed = model.actuator_gaintype[actuator] == int(mujoco.mjtGain.mjGAIN_FIXED)
        if not is_fixed or model.actuator_biastype[actuator] not in _PLAIN_BIASES:
            raise InputError(
                f'actuator "{model.actuator(actuator).name}" is no plain <motor>, <position> or '
                "<velocity>, so adr cannot set its gains."
            )
    has_bias = model.actuator_biastype[actuators] == _AFFINE
    offset, per_length, per_speed = model.actuator_biasprm[actuators, :3].T * has_bias
    return model.actuator_gainprm[actuators, 0], offset, -per_length, -per_speed


def _change_laws(
    named: NamedModel, quantities: Quantities, joints: list[str], changes: Changes
) -> None:
    actuators, places = named.actuators(joints)
    per_input, offset, stiffness, damping = law(named, actuators)
    gear = named.model.actuator_gear[actuators, 0]
    names = [joints[place] for place in places]

    def totals(forces: Array) -> Array:
        return np.asarray(np.bincount(places, forces * gear**2)[places])

    def shares(forces: Array) -> Array:
        """Several actuators on a joint keep their proportions."""
        return forces / np.where(totals(forces) > 0, totals(forces), 1)

    # A position servo without damping gets it where it has its stiffness.
    dampers = np.where(totals(damping) > 0, damping, stiffness)
    for key, forces in (("actuator.kp", stiffness), ("actuator.kd", dampers)):
        if lacking := set(quantities.parts(key)) - set(np.compress(forces > 0, names)):
            raise InputError(
                f"{key.replace('.', f'.{min(lacking)}.')} would do nothing: the simulator's model "
                "has no such servo on that joint."
            )
    kp = quantities.column("actuator.kp", names, totals(stiffness))
    kd = quantities.column("actuator.kd", names, totals(damping))
    gain = quantities.column("actuator.gain", names, 1)
    torque = quantities.column("actuator.torque_offset", names)
    of_kp, of_kd = shares(stiffness), shares(dampers)
    of_torque = 1 / gear / np.bincount(places)[places]
    # A servo's input is a target, so the force per unit of it follows its gain.
    servo_gain = np.where(stiffness > 0, stiffness, damping)
    per_gain = per_input / np.where(servo_gain > 0, servo_gain, 1)

    def input_gain(x: Array) -> Array:
        own = np.where(stiffness > 0, kp(x) * of_kp, np.where(damping > 0, kd(x) * of_kd, 1))
        return np.asarray(own * per_gain * gain(x))

    def biases(x: Array) -> Array:
        terms = np.broadcast_arrays(offset, -kp(x) * of_kp, -kd(x) * of_kd)
        result: Array = np.stack(terms, axis=-1) * gain(x)[..., None]
        result[..., 0] += torque(x) * of_torque
        return result

    changes.draws.append((Entries.of("actuator_gainprm", actuators, 0), input_gain))
    if servo_gain.any() or offset.any() or quantities.parts("actuator.torque_offset"):
        changes.constants.append((Entries.of("actuator_biastype", actuators), _AFFINE))
        changes.draws.append((Entries.of("actuator_biasprm", actuators[:, None], range(3)), biases))


def _change_limits(
    named: NamedModel, quantities: Quantities, joints: list[str], changes: Changes
) -> None:
    """Write the limit wherever the model has one, and else give the joint one."""
    model, ids = named.model, named.joints(joints)
    actuators, places = named.actuators(joints)
    is_set = np.isin(joints, quantities.parts("actuator.torque_limit"))

    def ranges(rows: Indices, nominal: Array, gear: Array) -> Callable[[Array], Array]:
        names = [joints[row] for row in rows]
        limit = quantities.column("actuator.torque_limit", names)
        gain = quantities.column("actuator.gain", names, 1)
        kept = nominal * ~is_set[rows, None]
        return lambda x: (kept + (limit(x) / gear)[..., None] * (-1, 1)) * gain(x)[..., None]

    limited = model.actuator_forcelimited[actuators] != 0
    if len(own := actuators[limited]):
        gear = np.abs(model.actuator_gear[own, 0])
        force = ranges(places[limited], model.actuator_forcerange[own], gear)
        changes.draws.append((Entries.of("actuator_forcerange", own), force))
    has_its_own = (np.bincount(places) == 1) & (np.bincount(places, limited) == 1)
    if len(rows := np.flatnonzero((model.jnt_actfrclimited[ids] != 0) | (is_set & ~has_its_own))):
        torque = ranges(rows, model.jnt_actfrcrange[ids[rows]], np.ones(len(rows)))
        changes.constants.append((Entries.of("jnt_actfrclimited", ids[rows]), True))
        changes.draws.append((Entries.of("jnt_actfrcrange", ids[rows]), torque))
