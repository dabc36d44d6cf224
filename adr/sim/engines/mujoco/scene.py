"""Compiles a rig for MuJoCo: the user's own MJCF, or one written from a URDF, as the rig has it.

The actuators of the joints are taken out, since `adr` simulates those for any engine. Each contact
with the floor or with an object becomes a <pair>, so that a link's friction is the effective one.
"""

import mujoco
import numpy as np

from adr.sim.model import catalogue
from adr.sim.model.mjcf import contacts, write
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled, delete, spec_of
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Pose

CONTACTS_PER_LINK = 16  # Those that `Engine.contact_forces` adds up
_DISABLED = mujoco.mjtDisableBit
_ON_JOINTS = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
_FORCE_DATA = 1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value


def compile_scene(model: Model, time_step: float) -> Compiled:
    rig = model.rig
    spec = spec_of(rig.robot.mjcf) if rig.robot.mjcf else write.robot_spec(rig.robot)
    delete(spec, spec.keys)
    spec.nkey = 0
    delete(spec, [*spec.sensors, *(each for each in spec.actuators if each.trntype in _ON_JOINTS)])
    _set_options(spec, time_step)
    _set_joints(spec, rig, time_step)
    write.fix_base_if_asked(spec, rig.robot)
    _set_objects(spec, rig)
    for body in spec.bodies:
        body.simple = False  # Or a center of mass could not move.
    if rig.ground and not rig.robot.has_floor:
        contacts.add_floor(spec)
    _list_contacts(spec, model)
    for link in rig.colliders:
        sensor = spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT, objname=write.body_name(link)
        )
        sensor.objtype, sensor.intprm = (
            mujoco.mjtObj.mjOBJ_BODY,
            (_FORCE_DATA, 0, CONTACTS_PER_LINK),
        )
    return compiled(spec)


def _set_options(spec: Spec, time_step: float) -> None:
    option = spec.option
    option.timestep = time_step
    if option.integrator == mujoco.mjtIntegrator.mjINT_RK4:  # The engine corrects Euler's steps.
        option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.disableflags |= _DISABLED.mjDSBL_AUTORESET.value | _DISABLED.mjDSBL_SENSOR.value
    option.disableflags &= ~_DISABLED.mjDSBL_GRAVITY.value  # The robot's gravity is 0 then.
    option.enableflags &= ~mujoco.mjtEnableBit.mjENBL_SLEEP.value


def _set_joints(spec: Spec, rig: Rig, time_step: float) -> None:
    for joint in rig.robot.movable_joints:
        element = spec.joint(joint.name)
        element.damping[0] = 0  # The engine applies it.
        write.make_friction_stick(element, time_step)
        if joint.limits is None:
            element.limited = mujoco.mjtLimited.mjLIMITED_FALSE


def _set_objects(spec: Spec, rig: Rig) -> None:
    in_file = {link.name for link, _ in rig.robot.objects}
    delete(spec, map(spec.body, sorted(in_file - {link.name for link in rig.objects})))
    for link in rig.objects:
        if link.name not in in_file:
            body = write.add_body(spec, spec.worldbody, link, Pose())
            body.add_freejoint()
            for geom in body.geoms:
                geom.contype = geom.conaffinity = contacts.ALL_BITS
                geom.condim = 3


def _list_contacts(spec: Spec, model: Model) -> None:
    rig = model.rig
    for index, geom in enumerate(spec.geoms):
        geom.name = geom.name or f"adr_geom_{index}"
    scene = compiled(spec)
    floor, listed = contacts.find_floor(scene), contacts.listed_pairs(scene)
    objects = [scene.body(link.name).id for link in rig.objects]
    elements = {frozenset((pair.geomname1, pair.geomname2)): pair for pair in spec.pairs}
    bodies = [scene.body(write.body_name(link)).id for link in rig.colliders]
    rolls = model.uses(catalogue.ROLLING_FRICTION, catalogue.SPINNING_FRICTION)
    dimensions = dict(
        zip(bodies, np.where(rolls, 6, 3 * model.uses(catalogue.SLIDING_FRICTION)), strict=True)
    )

    for pair in contacts.touching_geoms(scene):
        first, second = names = [scene.geom(geom).name for geom in pair]
        sides = scene.geom_bodyid[list(pair)].tolist()
        is_wanted = rig.ground if floor in pair else bool(rig.robot.touching)
        is_own = rig.ground and (floor in pair or bool(set(sides) & set(objects)))
        element = elements[frozenset(names)] if pair in listed else None
        if is_own:
            values = contacts.contact_values(scene, pair)
            element = element or spec.add_pair(geomname1=first, geomname2=second, **values)
            element.condim = max(element.condim, *(dimensions.get(side, 0) for side in sides))
        elif element and not is_wanted:
            spec.delete(element)
    for geom in spec.geoms:
        if not rig.robot.touching or (floor is not None and geom.name == scene.geom(floor).name):
            geom.contype = geom.conaffinity = 0
