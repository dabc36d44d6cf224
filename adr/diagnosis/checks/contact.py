"""Compares the error in contact with that in free motion, and logged with simulated forces."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case, window_rmse
from adr.diagnosis.findings import Check, Discrepancy, Finding, Row
from adr.sim.model.kinematics import link_tips

_NAME = "Contact"
_MIN_FORCE = 0.1  # In N.
_MIN_FORCE_FRACTION = 0.1  # Relative to the link's largest force.
_MAX_FORCE_RATIO = 1.4
_MAX_ERROR_RATIO = 3.0  # The error in contact over that in free motion.
_MIN_ERROR = 0.03  # As a fraction of the typical motion.
_MIN_HITS = 2
_MIN_FREE_WINDOWS = 4
_MIN_STOPPED = 0.75  # As a fraction of the windows that reach an obstacle.
_LIMIT_TOLERANCE = 0.05  # In rad or m.
_SAME_PLACE, _NEAR_OBSTACLE = 0.02, 0.08  # As fractions of the travel.
_NO_FORCE = (
    "No force was logged. If the robot touches anything, add a column LINK.force with the "
    "normal force on that link."
)
_ADVICE = (
    "Give the simulation what the robot touches: a joint's limit in the URDF, or the floor "
    "with robot.ground and a collision shape. To fit the rest, record without contact."
)


@dataclass(frozen=True)
class Obstacle:
    """A position beyond which the robot did not go, although the simulation does."""

    coordinate: str
    unit: str
    position: float
    hits: Mask  # The windows that reach it.
    score: float


@dataclass(frozen=True)
class Contacts:
    """The windows in which the robot touches something, and each link's mean force in each."""

    touching: Mask
    unmodeled: Mask  # The windows in which it touches something that the replay lacks.
    obstacle: Obstacle | None
    logged: Mapping[str, Array]
    simulated: Mapping[str, Array]


def find_contacts(case: Case) -> Contacts:
    """Return the contacts that forces show, and those with an obstacle that replays overshoot."""
    obstacle = max(_obstacles(case), key=lambda obstacle: obstacle.score, default=None)
    return logged_contacts(case, obstacle)


def logged_contacts(case: Case, obstacle: Obstacle | None = None) -> Contacts:
    logged, simulated = _logged_forces(case), _simulated_forces(case)
    real, expected = _touching(case, logged), _touching(case, simulated)
    if obstacle:
        real |= obstacle.hits
    return Contacts(real | expected, real & ~expected, obstacle, logged, simulated)


def check_contact(case: Case, contacts: Contacts) -> tuple[Check, list[Finding]]:
    touching, obstacle = contacts.touching, contacts.obstacle
    lacks = "" if contacts.logged else _NO_FORCE
    if not touching.any():
        return Check(_NAME, "Nothing shows a contact.", lacks=lacks), []
    free = case.moving & ~touching
    squares = window_rmse(case.after) ** 2
    contact_error = float(np.sqrt(squares[touching].mean()))
    free_error = float(np.sqrt(squares[free].mean())) if free.any() else 0.0
    rows = [_row("windows", int(touching.sum()), int(free.sum()))]
    rows.append(_row("RMS error, mended", contact_error, free_error))
    wrong_forces = []
    for link in {**contacts.logged, **contacts.simulated}:
        real = _mean_force(contacts.logged, link, touching)
        simulated = _mean_force(contacts.simulated, link, touching) or 0.0
        rows.append(_row(f"{link}: mean logged force, N", real))
        rows.append(_row(f"{link}: mean simulated force, N", simulated))
        if real is not None:
            smaller, larger = sorted([real, simulated])
            if larger > _MAX_FORCE_RATIO * smaller + _MIN_FORCE:
                wrong_forces.append(Discrepancy(f"{link}.force", simulated, real, "N"))

    if obstacle and _is_joint_limit(case, obstacle):
        verdict = f"{obstacle.coordinate} reaches its limit, which training has too."
        return Check(_NAME, verdict, rows, lacks), []
    tolerance = max(_MAX_ERROR_RATIO * free_error, _MIN_ERROR * case.typical_motion)
    if obstacle:
        position = f"{obstacle.position:.3g} {obstacle.unit}"
        verdict = f"Something stops the robot where {obstacle.coordinate} is {position}."
    elif wrong_forces or contact_error > tolerance:
        verdict = "In contact, the robot does not do what the simulation does."
    else:
        verdict = "The simulation is as close in contact as in free motion."
        return Check(_NAME, verdict, rows, lacks), []
    joint = case.worst_joint(touching)
    share = case.remaining_share(touching)
    error = Discrepancy("The error in contact", free_error, contact_error, joint.unit)
    finding = Finding("contact", joint.name, verdict, share, [error, *wrong_forces], advice=_ADVICE)
    return Check(_NAME, verdict, rows, lacks), [finding]


def _row(quantity: str, in_contact: float | None, otherwise: float | None = None) -> Row:
    return {"Quantity": quantity, "In contact": in_contact, "Otherwise": otherwise}


def _mean_force(forces: Mapping[str, Array], link: str, selected: Mask) -> float | None:
    return float(forces[link][selected].mean()) if link in forces else None


def _touching(case: Case, forces: Mapping[str, Array]) -> Mask:
    touching = np.zeros(len(case.windows), dtype=bool)
    for force in forces.values():
        touching |= force > max(_MIN_FORCE_FRACTION * force.max(), _MIN_FORCE)
    return touching


def _logged_forces(case: Case) -> dict[str, Array]:
    channels = (name for log in case.robot.logs for name in log.signals if name.endswith(".force"))
    forces = {}
    for channel in dict.fromkeys(channels):
        means = []
        for window in case.windows:
            force = window.log.channel_at(channel, window.sample_times(case.simulator.time_step))
            means.append(0.0 if force is None else abs(force.mean()))
        forces[channel.removesuffix(".force")] = np.array(means)
    return forces


def _simulated_forces(case: Case) -> dict[str, Array]:
    rig = case.robot.rig
    links = [link.name for link in rig.colliders if link in rig.robot.links]
    if not (links and case.robot.ground):
        return {}
    values = np.tile(case.corrected, (len(case.windows), 1))
    force = case.simulator.simulate(case.windows, values).force
    return dict(zip(links, force.mean(axis=1).T, strict=True))


def _is_joint_limit(case: Case, obstacle: Obstacle) -> bool:
    """Tell whether an obstacle is a limit in the URDF, which training has and a replay ignores."""
    limits = {joint.name: joint.limits for joint in case.robot.rig.robot.movable_joints}
    distances = (abs(obstacle.position - limit) for limit in limits.get(obstacle.coordinate) or ())
    return any(distance < _LIMIT_TOLERANCE for distance in distances)


def _obstacles(case: Case) -> Iterator[Obstacle]:
    """Look both ways along each joint, and along each axis for each link's end."""
    real = np.vstack([window.measured for window in case.windows])
    poses = np.stack([real, real + np.vstack(case.after)])
    coordinates = {}
    for column, joint in enumerate(case.robot.joints):
        coordinates[joint.name] = poses[..., column], joint.unit, 1.1  # The simpler one wins a tie.
    for link, tip in link_tips(case.robot.rig.robot, poses).items():
        for index, axis in enumerate("xyz"):
            coordinates[f"{axis} of {link}'s end"] = tip[..., index], "m", 1.0
    window_ends = np.cumsum([len(window.measured) for window in case.windows])[:-1]
    for coordinate, (paths, unit, weight) in coordinates.items():
        for side in (1, -1) if np.ptp(paths[0]) > 1e-3 else ():
            for position, hits, score in _stops(case, np.split(side * paths, window_ends, axis=1)):
                yield Obstacle(coordinate, unit, side * position, hits, weight * score)


def _stops(case: Case, paths: Sequence[Array]) -> Iterator[tuple[float, Mask, float]]:
    """Yield the position, hits and score of each upper bound that the simulation overshoots.

    `paths` has each window's real and simulated coordinate. A push spoils windows too, but there it
    is the real robot that goes further.
    """
    peaks = np.array([real.max() for real, _ in paths])
    travel = peaks.max() - min(real.min() for real, _ in paths)
    overshoots = np.array([_starts_positive(simulated - real) for real, simulated in paths])
    log_errors = np.log(window_rmse(case.after) + 1e-6)
    cutoff = np.log(_MIN_ERROR * case.typical_motion)
    order = [index for index in np.argsort(-peaks) if case.moving[index] or overshoots[index]]
    for count in range(_MIN_HITS, len(order) - _MIN_FREE_WINDOWS + 1):
        near, far = order[:count], order[count:]
        large = log_errors > max(np.median(log_errors[far]) + np.log(_MAX_ERROR_RATIO), cutoff)
        stopped = large[near] & overshoots[near]
        position = float(np.median(peaks[near]))
        # One visit gives its place, and it is real if it stops another there too.
        visits = np.compress(stopped & (abs(peaks[near] - position) < _SAME_PLACE * travel), near)
        is_repeated = len(visits) >= _MIN_HITS
        if is_repeated and stopped.mean() >= _MIN_STOPPED and large[far].sum() <= count / 2:
            # A window that begins just after a bounce has a wrong start, so it counts as a hit.
            hits = peaks >= min(peaks[near].min(), position - _NEAR_OBSTACLE * travel)
            contrast = log_errors[near].mean() - log_errors[far].mean()
            yield position, hits, float(contrast * np.sqrt(count * len(far)))


def _starts_positive(error: Array) -> bool:
    """Tell whether an error is positive where it first becomes large."""
    return bool(error[np.argmax(np.abs(error) >= 0.3 * np.abs(error).max())] > 0)
