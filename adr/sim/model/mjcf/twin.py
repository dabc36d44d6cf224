"""Writes a calibrated robot as MJCF: the user's own file, if any, with the fitted values."""

import itertools
from collections.abc import Mapping

import mujoco
import numpy as np

from adr.core.arrays import Array
from adr.sim.model import catalogue
from adr.sim.model.mjcf import contacts, write
from adr.sim.model.mjcf.conversion import converted_spec
from adr.sim.model.mjcf.ground import add_floor, ground_geoms
from adr.sim.model.mjcf.specs import Spec, compiled, spec_of, text_of
from adr.sim.model.mjcf.twin_actuators import set_actuators
from adr.sim.model.model_file import ModelFile
from adr.sim.model.physics import Physics
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Mjcf, Robot

_SURFACE = (catalogue.SLIDING_FRICTION, catalogue.SPINNING_FRICTION, catalogue.ROLLING_FRICTION)


def twin_mjcf(file: ModelFile, fitted: Robot, physics: Physics) -> tuple[bytes, dict[str, bytes]]:
    """Return the model, and the files that it needs."""
    if file.format == "mjcf":
        spec = spec_of(Mjcf(file.content.decode(), file.asset_files()))
        _set_links(spec, fitted, physics)
        write.fix_base_if_asked(spec, fitted)
        _set_integration(spec, physics.model.rig)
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
    changed = {
        body.name for body in itertools.compress(rig.bodies, model.uses(*catalogue.INERTIAL))
    }
    for link in (*fitted.links, *dict(fitted.objects)):
        if link.name in changed:
            center = np.array(link.center_of_mass.xyz)
            write.set_inertial(spec.body(link.name), link.mass, center, link.inertia_tensor())
    names = (link.name for link in rig.colliders)
    surfaces = zip(names, physics.stack(_SURFACE)[0], strict=True)
    if frictions := dict(itertools.compress(surfaces, model.uses(*_SURFACE))):
        _set_frictions(spec, frictions, fitted.has_ground)


def _set_frictions(spec: Spec, frictions: Mapping[str, Array], has_ground: bool) -> None:
    """Give each geom the values of its contact with the ground, and the priority to keep them."""
    stand_in = None if has_ground else add_floor(spec)
    model = compiled(spec)
    ground, listed = ground_geoms(model), contacts.listed_pairs(model)
    geoms, pairs = ({each.id: each for each in parts} for parts in (spec.geoms, spec.pairs))
    touching = set(contacts.touching_geoms(model))
    # The main ground goes last, so that a geom ends with the values of that contact.
    for below, (index, geom) in itertools.product(reversed(ground), geoms.items()):
        pair, friction = (min(below, index), max(below, index)), frictions.get(geom.parent.name)
        if friction is None or pair not in touching:
            continue
        values = contacts.contact_values(model, pair)
        condim = max(values["condim"], 6 if friction[1:].any() else 3)
        if pair in listed:
            element = pairs[listed[pair]]
            element.friction, element.condim = friction[[0, 0, 1, 2, 2]], condim
        else:
            geom.friction, geom.condim = friction, condim
            geom.solref, geom.solimp = values["solref"], values["solimp"]
            geom.priority = max(geom.priority, model.geom_priority[below] + 1)
    if stand_in:
        spec.delete(stand_in)


def _set_integration(spec: Spec, rig: Rig) -> None:
    """Take no longer steps than the fit did, and solve a servo's loop implicitly as it did."""
    option, integrators = spec.option, mujoco.mjtIntegrator
    option.timestep = min(option.timestep, rig.physics_step)
    is_explicit = option.integrator in (integrators.mjINT_EULER, integrators.mjINT_RK4)
    if is_explicit and rig.control != "torque":
        option.integrator = integrators.mjINT_IMPLICITFAST


def _set_joints(spec: Spec, fitted: Robot) -> None:
    for joint in fitted.movable_joints:
        element = spec.joint(joint.name)
        element.frictionloss, element.armature = joint.friction, joint.armature
        element.damping[0] = joint.damping
        if not element.actgravcomp:  # The actuator has the limit, unless gravcomp shares it.
            element.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if joint.friction:
            write.make_friction_stick(element, spec.option.timestep)
