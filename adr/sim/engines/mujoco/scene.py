"""Compiles a rig for MuJoCo: the user's own MJCF, or one written from a URDF, as the rig has it.

The actuators of the joints are taken out, since `adr` simulates those for any engine. Each contact
with the ground or with an object becomes a <pair>, so that a link's friction is the effective one.
"""

import mujoco
import numpy as np

from adr.sim.model import catalogue
from adr.sim.model.mjcf import contacts, write
from adr.sim.model.mjcf.actuators import is_on_joint
from adr.sim.model.mjcf.ground import add_floor, ground_geoms
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled, delete, spec_of
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Pose

CONTACTS_PER_LINK = 16  # Those that `Engine.contact_forces` adds up
_DISABLED = mujoco.mjtDisableBit
_FORCE_DATA = 1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value


def compile_scene(model: Model, time_step: float) -> Compiled:
    rig = model.rig
    spec = spec_of(rig.robot.mjcf) if rig.robot.mjcf else write.robot_spec(rig.robot)
    delete(spec, spec.keys)
    spec.nkey = 0
    delete(spec, [*spec.sensors, *(each for each in spec.actuators if is_on_joint(each))])
    _set_options(spec, time_step)
    _set_joints(spec, rig, time_step)
    if not rig.robot.mjcf:
        write.add_mimics(spec, rig.followers)
    _set_objects(spec, rig)
    if rig.ground and not rig.robot.has_ground:
        add_floor(spec)
    for index, geom in enumerate(spec.geoms):
        geom.name = geom.name or f"adr_geom_{index}"
    ground = _ground_names(compiled(spec))  # While the base still floats
    write.fix_base_if_asked(spec, rig.robot)
    for body in spec.bodies:
        body.simple = False  # Or a center of mass could not move.
    if rig.ground:
        _list_contacts(spec, model, ground)
    _drop_contacts(spec, rig, ground)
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


def _ground_names(scene: Compiled) -> set[str]:
    return {scene.geom(geom).name for geom in ground_geoms(scene)}


def _list_contacts(spec: Spec, model: Model, ground: set[str]) -> None:
    """Make each contact with the ground or an object a <pair>, with every friction that varies."""
    rig, scene = model.rig, compiled(spec)
    objects = {scene.body(link.name).id for link in rig.objects}
    elements = {frozenset((pair.geomname1, pair.geomname2)): pair for pair in spec.pairs}
    bodies = [scene.body(write.body_name(link)).id for link in rig.colliders]
    rolls = model.uses(catalogue.ROLLING_FRICTION, catalogue.SPINNING_FRICTION)
    slides = model.uses(catalogue.SLIDING_FRICTION)
    condims = dict(zip(bodies, np.select([rolls, slides], [6, 3]), strict=True))
    for pair in contacts.touching_geoms(scene):
        first, second = names = [scene.geom(geom).name for geom in pair]
        sides = scene.geom_bodyid[list(pair)].tolist()
        if ground.intersection(names) or objects.intersection(sides):
            element = elements.get(frozenset(names)) or spec.add_pair(
                geomname1=first, geomname2=second, **contacts.contact_values(scene, pair)
            )
            element.condim = max(element.condim, *(condims.get(side, 0) for side in sides))


def _drop_contacts(spec: Spec, rig: Rig, ground: set[str]) -> None:
    """Let only pairs meet the ground, and links meet each other only if the rig has them do so."""
    for geom in spec.geoms:
        if geom.name in ground or not rig.robot.touching:
            geom.contype = geom.conaffinity = 0
    in_objects = {geom.name for link in rig.objects for geom in spec.body(link.name).geoms}

    def is_wanted(*geoms: str) -> bool:
        if ground.intersection(geoms):
            return rig.ground
        return bool(rig.robot.touching or in_objects.intersection(geoms))

    delete(spec, (pair for pair in spec.pairs if not is_wanted(pair.geomname1, pair.geomname2)))
