"""A six-joint arm with known values, which plain MuJoCo drives along sums of sines."""

from collections import deque
from dataclasses import dataclass

import mujoco
import numpy as np
import yaml

from adr.preflight.starter_config import write_starter_config

NAMES = ["base", "shoulder", "elbow", "wrist_1", "wrist_2", "wrist_3"]
EFFORTS = np.array([150, 150, 150, 28, 28, 28])
_BODIES = [  # The place, the axis, the mass, its center, and the principal moments
    ("0 0 0.16", "0 0 1", 3.7, "0 0.01 -0.02", "0.0103 0.0103 0.0067"),
    ("0 0.14 0", "0 1 0", 8.4, "0 0 0.21", "0.134 0.134 0.015"),
    ("0 -0.13 0.425", "0 1 0", 2.3, "0 0 0.2", "0.031 0.031 0.004"),
    ("0 0 0.39", "0 1 0", 1.2, "0 0.11 0", "0.0026 0.0022 0.0026"),
    ("0 0.13 0", "0 0 1", 1.2, "0 0 0.09", "0.0026 0.0026 0.0022"),
    ("0 0 0.1", "0 1 0", 0.4, "0 0.08 0", "0.0003 0.0004 0.0003"),
]
MJCF = (
    "<mujoco><worldbody>"
    + "".join(
        f'<body name="{name}_link" pos="{place}"><joint name="{name}" axis="{axis}"/>'
        f'<inertial mass="{mass}" pos="{center}" diaginertia="{moments}"/>'
        for name, (place, axis, mass, center, moments) in zip(NAMES, _BODIES, strict=True)
    )
    + "</body>" * len(NAMES)
    + "</worldbody><actuator>"
    + "".join(
        f'<motor joint="{name}" ctrlrange="-{effort} {effort}"/>'
        for name, effort in zip(NAMES, EFFORTS, strict=True)
    )
    + "</actuator></mujoco>"
)
LAST_MASS = _BODIES[-1][2]
TORQUES = {"q": "*.position", "tau": "*.command"}  # The columns of a log in torque control
KP, KD = 8.0 * EFFORTS, 0.5 * EFFORTS
_STEP, _STEPS_PER_SAMPLE = 0.0005, 10
_MIDDLE = np.array([0, 0.6, 1, 0, 0, 0])


@dataclass(frozen=True)
class Arm:
    """The joints' true values, and what the model file lacks."""

    friction: np.ndarray
    damping: np.ndarray
    armature: np.ndarray
    payload: float = 0.0  # On the last link
    tool_length: float = 0.0  # How far the payload is beyond that link's center of mass
    delay: float = 0.0
    compensates_gravity: bool = False
    # Effects that the config of `adr init` lacks, for all joints or for each
    lag: float = 0.0
    load_friction: np.ndarray | float = 0.0
    stiction: np.ndarray | float = 0.0  # The friction at rest is higher by this share.
    ripple: np.ndarray | float = 0.0  # A cogging torque, per unit of effort
    cable: np.ndarray | float = 0.0  # A stiffness, per unit of effort

    @classmethod
    def draw(cls, rng, **effects):
        shares = rng.uniform(0.5, 1.5, (3, len(NAMES))) * [[0.04], [0.04], [0.006]]
        return cls(*(shares * EFFORTS), **effects)

    @classmethod
    def draw_with_effects(cls, rng):
        highest = {"load_friction": 0.06, "stiction": 0.3, "ripple": 0.005, "cable": 0.003}
        effects = {name: rng.uniform(0, high, len(NAMES)) for name, high in highest.items()}
        payload, delay, lag = rng.uniform(0, [1.5, 0.004, 0.004])
        return cls.draw(rng, payload=payload, delay=_STEP * (delay // _STEP), lag=lag, **effects)

    def values(self):
        keys = ("friction", "damping", "armature")
        pairs = ((key, pair) for key in keys for pair in zip(NAMES, vars(self)[key], strict=True))
        return {f"joint.{name}.{key}": float(value) for key, (name, value) in pairs}

    def write_config(self, folder):
        """Write the config of `adr init`, with this arm's friction, damping and armature."""
        model, path = folder / "arm.xml", folder / "arm.yaml"
        model.write_text(MJCF)
        write_starter_config(model, path, None, None)
        document = yaml.safe_load(path.read_text()) | {"columns": TORQUES}
        for name, value in self.values().items():
            document["parameters"][name]["nominal"] = value
        path.write_text(yaml.safe_dump(document))
        return path

    def record(self, rng, seconds, noise=1e-4):
        """Return arrays at 200 Hz. A PD loop sets the torque at each sample, and it is held."""
        model = mujoco.MjModel.from_xml_string(MJCF)
        data = mujoco.MjData(model)
        model.opt.timestep, model.dof_solref = _STEP, (2 * _STEP, 1)
        model.dof_solimp = 0.9999, 0.9999, 0.001, 0.5, 2
        model.dof_damping, model.dof_armature = self.damping, self.armature
        model.body_mass[-1] += self.payload
        model.body_ipos[-1, 1] += self.tool_length * self.payload / model.body_mass[-1]
        reduced_mass = self.payload * LAST_MASS / model.body_mass[-1]
        model.body_inertia[-1, [0, 2]] += reduced_mass * self.tool_length**2
        model.opt.gravity *= not self.compensates_gravity
        mujoco.mj_setConst(model, data)
        time = np.arange(round(seconds / _STEP / _STEPS_PER_SAMPLE)) * _STEP * _STEPS_PER_SAMPLE
        frequency = rng.uniform(0.7, 1.3, (3, 1, 6)) * [[[0.7]], [[2]], [[4.5]]]
        waves = np.sin(frequency * time[:, None] + rng.uniform(0, 7, (3, 1, 6)))
        target = _MIDDLE + (waves * [[[0.7]], [[0.25]], [[0.08]]]).sum(axis=0)
        data.qpos, rows = target[0], []
        on_the_way, motor = deque([np.zeros(6)] * round(self.delay / _STEP)), np.zeros(6)
        follows = -np.expm1(-_STEP / self.lag) if self.lag else 1
        for goal in target:
            command = np.clip(KP * (goal - data.qpos) - KD * data.qvel, -EFFORTS, EFFORTS)
            rows.append((data.qpos.copy(), command))
            cogging = self.ripple * np.sin(9 * data.qpos)
            data.qfrc_applied = EFFORTS * (cogging - self.cable * data.qpos)
            friction = self.friction * (1 + self.stiction * np.exp(-np.abs(data.qvel) / 0.1))
            for _ in range(_STEPS_PER_SAMPLE):
                on_the_way.append(command)
                motor += follows * (on_the_way.popleft() - motor)
                data.ctrl = motor
                model.dof_frictionloss = friction + self.load_friction * np.abs(motor)
                mujoco.mj_step(model, data)
        position, torque = np.swapaxes(rows, 0, 1)
        position += rng.normal(0, noise, position.shape)
        return {"time": time, "q": position, "tau": torque, "target": target}
