"""Fills in the inertias that a URDF lacks, and points out those that no solid could have."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import join_names
from adr.sim.model.kinematics import mass_matrix, rest_pose
from adr.sim.model.robot import Link, Pose, Robot

_ASSUMED_FRACTION = 0.01  # The share of the robot's mass for a link that needs some.
_ASSUMED_MASS = 0.1  # kg, if the whole robot has none.
_ASSUMED_SIDE = 0.03  # m, of the box for a link without shapes.
_NO_INERTIA = 1e-12


def complete_inertias(robot: Robot, assumptions: list[str]) -> Robot:
    """Give every joint some inertia to move. A point mass without a shape may be meant as one."""
    links = {link.name: link for link in robot.links}
    mass = _ASSUMED_FRACTION * sum(link.mass for link in robot.links) or _ASSUMED_MASS
    given_mass = []
    for joint in sorted(robot.movable_joints, key=lambda joint: -len(robot.chain(joint.child))):
        if not any(links[link.name].mass for link in robot.carried_by(joint)):
            link = links[joint.child]
            center = Pose(tuple(_bounding_box(link).mean(axis=0).tolist()))
            links[link.name] = _with_box_inertia(replace(link, mass=mass, center_of_mass=center))
            given_mass.append(link.name)

    diagonal = np.diag(mass_matrix(replace(robot, links=tuple(links.values())), rest_pose(robot)))
    without_inertia = {
        link.name
        for joint, inertia in zip(robot.movable_joints, diagonal, strict=True)
        for link in robot.carried_by(joint)
        if inertia < _NO_INERTIA
    }
    boxed = [
        name
        for name, link in links.items()
        if link.mass and (name in without_inertia or (link.collisions and not any(link.inertia)))
    ]
    links |= {name: _with_box_inertia(links[name]) for name in boxed}

    massless = [link.name for link in robot.moving_links if not links[link.name].mass]
    notes = {
        f"Links that have no mass, and are all that a joint moves, get {mass:.3g} kg": given_mass,
        "Links that have no inertia get that of the box around their shapes": boxed,
        "Links that have no <inertial>, or a mass of 0, are massless": massless,
    }
    assumptions += (f"{note}: {join_names(names)}." for note, names in notes.items() if names)
    return replace(robot, links=tuple(links.values()))


def possible_inertia(tensor: Array) -> Array:
    """Raise the smallest principal moment, if need be, to what a solid with the others has."""
    (smallest, middle, largest), axes = np.linalg.eigh(tensor)
    lacking = (1 + 1e-9) * largest - middle - smallest
    return tensor + lacking * np.outer(axes[:, 0], axes[:, 0]) if lacking > 0 else tensor


def inertia_warnings(robot: Robot) -> list[str]:
    """Return a line for each way in which some inertias are implausible."""
    links_by_flaw: dict[str, list[str]] = {}
    for link in robot.moving_links:
        if link.mass and any(link.inertia) and (flaw := _implausibility(link, robot)):
            links_by_flaw.setdefault(flaw, []).append(link.name)
    return [f"The inertia of {join_names(names)} {flaw}." for flaw, names in links_by_flaw.items()]


def _implausibility(link: Link, robot: Robot) -> str | None:
    smallest, middle, largest = np.linalg.eigvalsh(link.inertia_tensor())
    if smallest < -1e-6 * largest or smallest + middle < 0.99 * largest:
        return "fits no solid: its largest principal moment exceeds the sum of the other two"
    center = np.array(link.center_of_mass.xyz)
    shapes = [shape.outline() for shape in (*link.collisions, *link.visuals)]
    points = np.vstack([np.zeros(3), center, *robot.child_origins(link), *shapes]) - center
    radius = np.linalg.norm(points, axis=1).max()
    gyration = np.sqrt(largest / link.mass)
    if (shapes or center.any()) and gyration > (1 if shapes else 3) * radius:
        return "is more than its mass could have within its size. Check the units"
    # The most that mass between the link's ends could spread, given where its center is.
    spread = np.sqrt(-points.min(axis=0) @ points.max(axis=0))
    if center.any() and 0.97 < gyration / np.linalg.norm(center) < 1.3 and gyration > 1.3 * spread:
        return "looks taken about the joint, where a URDF wants it about the center of mass"
    if link.collisions and gyration < 0.01 * np.ptp(_bounding_box(link), axis=0).max():
        return "is that of a point, though it has a size. Check the units"
    return None


def _bounding_box(link: Link) -> Array:
    """Return two opposite corners of the box around the link's shapes."""
    if not link.collisions:
        return np.outer([-0.5, 0.5], np.full(3, _ASSUMED_SIDE))
    points = np.vstack([shape.outline() for shape in link.collisions])
    return np.array([points.min(axis=0), points.max(axis=0)])


def _with_box_inertia(link: Link) -> Link:
    x, y, z = (link.mass * np.ptp(_bounding_box(link), axis=0) ** 2 / 12).tolist()
    center = Pose(link.center_of_mass.xyz)
    return replace(link, center_of_mass=center, inertia=(y + z, 0.0, 0.0, x + z, 0.0, x + y))
