"""Error in contact against error in free motion, and logged forces against simulated ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case, sizes, squares
from adr.diagnosis.findings import Cell, Check, Finding, Size

_NAME = "Contact"
_TOUCHING, _MIN_FORCE = 0.1, 0.5
"""As a share of the largest force, and in N."""
_MIN_HITS, _MIN_FREE = 2, 4
_WORSE, _CONSISTENT = 3.0, 0.75
_MIN_SHARE_OF_MOTION = 0.03
_OFF_FORCE = 1.4
_AT_A_LIMIT = 0.05
_CLOSE = 0.08
"""Of the travel."""


@dataclass(frozen=True)
class Scene:
    """What the check needs to know of the robot's shape."""

    tips: Callable[[Array], Mapping[str, Array]]
    """Takes poses to the place of each link's far end."""
    limits: Mapping[str, tuple[float, float]]
    """Of the joints that have some in training."""
    colliders: Sequence[str]
    """The links that a replay lets touch the ground."""


@dataclass(frozen=True)
class Wall:
    """A place beyond which the robot did not go, and the simulation does."""

    coordinate: str
    unit: str
    place: float
    hits: Mask
    strength: float
    modeled: bool
    """Whether it is a joint's limit, which training has and a replay ignores."""


@dataclass(frozen=True)
class Contacts:
    touching: Mask
    """For each window."""
    unmodeled: Mask
    """Those in which the robot touches something that the replay lacks."""
    wall: Wall | None
    forces: dict[str, tuple[float | None, float]]
    """By link, the logged and the simulated mean force over the windows in contact."""


def find_contacts(case: Case, scene: Scene) -> Contacts:
    simulated = _simulated_forces(case, scene)
    logged = _logged_forces(case)
    felt, expected = (_touching(each, len(case.windows)) for each in (logged, simulated))
    walls = _walls(case, scene)
    wall = max(walls, key=lambda each: each.strength, default=None)
    hits = felt if wall is None else felt | wall.hits
    touching = hits | expected
    forces = {
        link: (
            float(logged[link][touching].mean()) if link in logged else None,
            float(simulated[link][touching].mean()) if link in simulated else 0.0,
        )
        for link in ({**logged, **simulated} if touching.any() else ())
    }
    return Contacts(touching, hits & ~expected, wall, forces)


def check_contact(case: Case, contacts: Contacts) -> tuple[Check, list[Finding]]:
    touching, wall, errors = contacts.touching, contacts.wall, sizes(case.after)
    logged = any(real is not None for real, _ in contacts.forces.values()) or _logged_forces(case)
    lacks = (
        ""
        if logged
        else (
            "No force was logged. If the robot touches anything, add a column LINK.force with the "
            "normal force on that link."
        )
    )
    if not touching.any():
        return Check(_NAME, "Nothing shows a contact.", lacks=lacks), []
    free = case.moving & ~touching
    inside, outside = (
        float(np.sqrt(np.mean(errors[each] ** 2))) if each.any() else 0.0
        for each in (touching, free)
    )
    rows: list[dict[str, Cell]] = [
        {"Quantity": "windows", "In contact": int(touching.sum()), "Otherwise": int(free.sum())},
        {"Quantity": "RMS error, mended", "In contact": inside, "Otherwise": outside},
    ]
    off = []
    for link, (real, simulated) in contacts.forces.items():
        for source, force in (("logged", real), ("simulated", simulated)):
            rows.append(
                {
                    "Quantity": f"{link}: mean {source} force, N",
                    "In contact": force,
                    "Otherwise": None,
                }
            )
        if (
            real is not None
            and max(real, simulated) > _OFF_FORCE * min(real, simulated) + _MIN_FORCE / 5
        ):
            off.append(Size(f"{link}.force", simulated, real, "N"))
    if wall is not None and wall.modeled:
        verdict = f"{wall.coordinate} reaches its limit, which training has too."
        return Check(_NAME, verdict, rows, lacks), []
    worse = inside > max(_WORSE * outside, _MIN_SHARE_OF_MOTION * case.usual_motion)
    if not (wall or off or worse):
        return Check(
            _NAME, "The simulation is as close in contact as in free motion.", rows, lacks
        ), []
    summary = "In contact, the robot does not do what the simulation does."
    if wall is not None:
        summary = (
            f"Something stops the robot where {wall.coordinate} is {wall.place:.3g} {wall.unit}."
        )
    advice = (
        "Give the simulation what the robot touches: a joint's limit in the URDF, or the floor "
        "with robot.ground and a collision shape. To fit the rest, record without contact."
    )
    share = case.share(squares(case.after)[touching].sum())
    joint = case.worst_joint(touching)
    size = Size("The error in contact", outside, inside, case.robot.joint(joint).unit)
    finding = Finding("contact", joint, summary, share, [size, *off], advice=advice)
    return Check(_NAME, summary, rows, lacks), [finding]


def _touching(forces: Mapping[str, Array], windows: int) -> Mask:
    some = [each > max(_TOUCHING * each.max(), _MIN_FORCE / 5) for each in forces.values()]
    return np.asarray(np.any([np.zeros(windows, dtype=bool), *some], axis=0))


def _logged_forces(case: Case) -> dict[str, Array]:
    """Return each link's mean force in each window."""
    forces = {}
    channels = (name for log in case.robot.logs for name in log.signals if name.endswith(".force"))
    for channel in dict.fromkeys(channels):
        readings = (window.log.channel_at(channel, case.times(window)) for window in case.windows)
        means = [0.0 if each is None else abs(each.mean()) for each in readings]
        forces[channel.removesuffix(".force")] = np.array(means)
    return forces


def _simulated_forces(case: Case, scene: Scene) -> dict[str, Array]:
    if not scene.colliders:
        return {}
    values = np.tile(case.mended, (len(case.windows), 1))
    force = case.simulator.simulate(case.windows, values).force
    return dict(zip(scene.colliders, force.mean(axis=1).T, strict=True))


def _walls(case: Case, scene: Scene) -> Iterator[Wall]:
    """Look along each joint, and along each axis for each link's end."""
    real = np.vstack([window.measured for window in case.windows])
    both = np.stack([real, real + np.vstack(case.after)])
    paths = {
        joint.name: (both[..., column], joint.unit, 1.1)  # The simpler story wins a close race.
        for column, joint in enumerate(case.robot.joints)
    }
    for link, tip in scene.tips(both).items():
        paths |= {f"{'xyz'[axis]} of {link}'s end": (tip[..., axis], "m", 1.0) for axis in range(3)}
    cuts = np.cumsum([len(window.measured) for window in case.windows])[:-1]
    for coordinate, (path, unit, favor) in paths.items():
        for side in (1, -1) if np.ptp(path[0]) > 1e-3 else ():
            if found := _wall(case, np.split(side * path, cuts, axis=1)):
                hits, reach, strength = found
                limits = scene.limits.get(coordinate, ())
                modeled = any(abs(side * reach - each) < _AT_A_LIMIT for each in limits)
                yield Wall(coordinate, unit, side * reach, hits, favor * strength, modeled)


def _wall(case: Case, paths: Sequence[Array]) -> tuple[Mask, float, float] | None:
    """Tell whether the windows that reach furthest are those in which the simulation goes on.

    A push spoils windows too, but it is the real robot that it sends further.
    """
    reach = np.array([real.max() for real, _ in paths])
    leads = [simulated - real for real, simulated in paths]
    onward = np.array(
        [each[np.argmax(np.abs(each) >= 0.3 * np.abs(each).max())] > 0 for each in leads]
    )
    errors = np.log(sizes(case.after) + 1e-6)
    order = [each for each in np.argsort(-reach) if case.moving[each] or onward[each]]
    best, travel = None, reach.max() - min(real.min() for real, _ in paths)
    for count in range(_MIN_HITS, len(order) - _MIN_FREE + 1):
        near, far = order[:count], order[count:]
        usual = np.median(errors[far])
        bar = max(usual + np.log(_WORSE), np.log(_MIN_SHARE_OF_MOTION * case.usual_motion))
        stopped, strays = (errors[near] > bar) & onward[near], np.sum(errors[far] > bar)
        strength = (errors[near].mean() - errors[far].mean()) * np.sqrt(count * len(far))
        if (
            stopped.mean() >= _CONSISTENT
            and strays <= count / 2
            and (not best or strength > best[2])
        ):
            place = float(np.median(reach[near]))
            # A window that begins just after a bounce has a wrong start.
            best = reach >= min(reach[near].min(), place - _CLOSE * travel), place, float(strength)
    return best
