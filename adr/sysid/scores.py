"""How far a model is from some logs, in position and in torque, and why a replay diverged."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.logs.log import Log
from adr.sim.model import catalogue
from adr.sim.model.kinematics import joint_inertias
from adr.sim.model.physics import Model
from adr.sysid.floating.mounting import base_floats
from adr.sysid.floating.windows import (
    JOINTS,
    TRAVEL,
    TURN,
    FloatingWindow,
    cut_floating_windows,
    floating_errors,
)
from adr.sysid.replay import DIVERGED, Simulator, errors_at, rmse
from adr.sysid.replay_simulator import ReplaySimulator, fixed_base_model
from adr.sysid.torque.errors import torque_rmse_by_joint
from adr.sysid.windows import Window, cut_windows

_RUNAWAY = 10.0  # The error in rad or m at which a joint is taken to have begun to diverge


@dataclass(frozen=True)
class JointScores:
    """Errors in rad or m, and in N m or N. Logs without torques have no torque error."""

    position_rmse: float
    torque_rmse: float | None


@dataclass(frozen=True)
class Scores(JointScores):
    """The errors over all joints, and of each."""

    joints: dict[str, JointScores]
    base_position_error: float | None = None
    base_rotation_error: float | None = None  # Means over the samples of a base that floats


def score(model: Model, logs: Sequence[Log], values: Array, errors: Sequence[Array]) -> Scores:
    """`errors` are those of the logs' windows, replayed at the same `values`."""
    positions = np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0)).tolist()
    torques = torque_rmse_by_joint(model, logs, values)
    joints = {
        name: JointScores(position, torques.get(name))
        for name, position in zip(model.rig.robot.joint_names, positions, strict=True)
    }
    return Scores(rmse(errors), rmse([np.array([*torques.values()])]) if torques else None, joints)


def floating_score(
    model: Model, simulator: Simulator, windows: Sequence[FloatingWindow], values: Array
) -> Scores:
    """No torque adds up without the contact forces, which no log has."""
    errors = floating_errors(simulator, windows, values)
    stacked, names = np.vstack(errors), model.rig.robot.joint_names
    by_joint = np.sqrt(np.mean(stacked[:, JOINTS] ** 2, axis=0)).tolist()
    tracked = [error for window, error in zip(windows, errors, strict=True) if window.is_tracked]
    return Scores(
        rmse([stacked[:, JOINTS if names else TRAVEL]]),
        None,
        {name: JointScores(error, None) for name, error in zip(names, by_joint, strict=True)},
        _mean_norm(np.vstack(tracked)[:, TRAVEL]) if tracked else None,
        _mean_norm(stacked[:, TURN]),
    )


def replay_logs(config: Config, logs: Sequence[Log], window: float) -> Scores:
    """Score the nominal values."""
    model, settings = config.require_model("a replay"), [log.settings for log in logs]
    if base_floats(model, logs):
        with closing(ReplaySimulator(model, settings, floating=True)) as simulator:
            floating = cut_floating_windows(model.rig.robot, logs, simulator, window)
            return floating_score(model, simulator, floating, config.space.nominal)
    with closing(ReplaySimulator(model, settings)) as simulator:
        windows = cut_windows(logs, simulator, window)
        errors = errors_at(simulator, windows, config.space.nominal)
    for each, error in zip(windows, errors, strict=True):
        if np.abs(error).max() >= DIVERGED:
            raise InputError(f"{config.source}: {_divergence(model, each, error)}")
    return score(model, logs, config.space.nominal, errors)


def _mean_norm(vectors: Array) -> float:
    return float(np.linalg.norm(vectors, axis=1).mean())


def _divergence(model: Model, window: Window, error: Array) -> str:
    """Name the joint that ran away first, and what drove it."""
    model = fixed_base_model(model, [window.settings])
    rig, size = model.rig, np.abs(error)
    inertias = joint_inertias(rig.robot, model.nominal(catalogue.ARMATURE))
    commands = np.abs(window.command).max(axis=0)
    first = size[(size > _RUNAWAY).any(axis=1).argmax()]
    # If MuJoCo has lost all joints at once, it is the one that is driven hardest.
    column = int(np.argmax(first if first.min() < DIVERGED else commands / inertias))
    joint, inertia = logged_joints(rig)[column], inertias[column]
    moves = f"moves only {inertia:.3g} {'kg m²' if joint.revolute else 'kg'}"
    if rig.actuator is not None:
        cause = f"It {moves}, and your actuator model is unstable on that. Shorten physics_step."
    elif rig.control == "torque":
        cause = (
            f"It {moves}, and is commanded up to {commands[column]:.3g} {joint.torque_unit}. "
            "If that is in the right unit, the model lacks its armature or its friction."
        )
    else:
        cause = (
            f"It {moves}, and its target reaches {commands[column]:.3g}. If that is in the right "
            "unit, its servo is too stiff: give it armature, or shorten robot.physics_step."
        )
    where = f"{window.log.name} at {window.start:.1f} s"
    return f'the simulation of joint "{joint.name}" diverged on {where}. {cause}'
