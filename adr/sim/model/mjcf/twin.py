"""Writes a calibrated robot as MJCF: the user's own file, if any, with the fitted values."""

from collections.abc import Mapping
from itertools import compress

import mujoco
import numpy as np

from adr.core.arrays import Array
from adr.sim.model import catalogue
from adr.sim.model.mjcf import contacts, write
from adr.sim.model.mjcf.conversion import converted_spec
from adr.sim.model.mjcf.specs import Spec, compiled, spec_of, text_of
from adr.sim.model.mjcf.twin_actuators import set_actuators
from adr.sim.model.model_file import ModelFile
from adr.sim.model.physics import Physics
from adr.sim.model.robot import Mjcf, Robot

_SURFACE = (catalogue.SLIDING_FRICTION, catalogue.SPINNING_FRICTION, catalogue.ROLLING_FRICTION)


def twin_mjcf(file: ModelFile, fitted: Robot, physics: Physics) -> tuple[bytes, dict[str, bytes]]:
    """Return the model, and the files that it needs."""
    if file.format == "mjcf":
        spec = spec_of(Mjcf(file.content.decode(), file.asset_files()))
        write.fix_base_if_asked(spec, fitted)
        _set_links(spec, fitted, physics)
    else:
        spec = converted_spec(fitted, physics.model.rig, file.asset_files())
    _set_joints(spec, fitted)
    set_actuators(spec, physics)
    if physics.model.uses(catalogue.GRAVITY, catalogue.SLOPE).any():
        spec.option.gravity = physics.gravity()[0] + 0.0
    assets = {name: bytes(content) for name, content in spec.assets.items()}
    return f"{text_of(spec).rstrip()}\n".encode(), assets


def _set_links(spec: Spec, fitted: Robot, physics: Physics) -> None:
    model, rig = physics.model, physics.model.rig
    write.freeze_inertials(spec, compiled(spec))
    changed = {body.name for body in compress(rig.bodies, model.uses(*catalogue.INERTIAL))}
    for link in (*fitted.links, *dict(fitted.objects)):
        if link.name in changed:
            center = np.array(link.center_of_mass.xyz)
            write.set_inertial(spec.body(link.name), link.mass, center, link.inertia_tensor())
    names = (link.name for link in rig.colliders)
    surfaces = zip(names, physics.stack(_SURFACE)[0], strict=True)
    if frictions := dict(compress(surfaces, model.uses(*_SURFACE))):
        _set_frictions(spec, frictions, fitted.has_floor)


def _set_frictions(spec: Spec, frictions: Mapping[str, Array], has_floor: bool) -> None:
    """Give each geom the values of its contact with the floor, and the priority to keep them."""
    stand_in = None if has_floor else contacts.add_floor(spec)
    model = compiled(spec)
    floor, listed = contacts.find_floor(model), contacts.listed_pairs(model)
    geoms, pairs = ({each.id: each for each in parts} for parts in (spec.geoms, spec.pairs))
    for pair in (pair for pair in contacts.touching_geoms(model) if floor in pair):
        geom = geoms[next(side for side in pair if side != floor)]
        if (friction := frictions.get(geom.parent.name)) is None:
            continue
        values = contacts.contact_values(model, pair)
        condim = max(values["condim"], 6 if friction[1:].any() else 3)
        if pair in listed:
            element = pairs[listed[pair]]
            element.friction, element.condim = friction[[0, 0, 1, 2, 2]], condim
        else:
            geom.friction, geom.condim = friction, condim
            geom.solref, geom.solimp = values["solref"], values["solimp"]
            geom.priority = max(geom.priority, model.geom_priority[floor] + 1)
    if stand_in:
        spec.delete(stand_in)


def _set_joints(spec: Spec, fitted: Robot) -> None:
    model = compiled(spec)
    for joint in fitted.movable_joints:
        element = spec.joint(joint.name)
        element.frictionloss, element.armature = joint.friction, joint.armature
        element.damping[0] = joint.damping
        # The compiler would work the damping out anew from a springdamper.
        element.springdamper, element.stiffness[0] = (0, 0), model.joint(joint.name).stiffness[0]
        element.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE  # The actuator has the limit.
        if joint.friction:
            write.make_friction_stick(element, spec.option.timestep)
