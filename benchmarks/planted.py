"""Robots with known values, simulated by MuJoCo directly and so apart from the product."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import yaml
from scipy.signal import lfilter

import adr
from adr.config import Config
from adr.core.measurements import LogFile, LogFiles

STEP, RATE = 0.0005, 200
NOISE, CORRELATION = 0.003, 0.9


@dataclass(frozen=True)
class Chain:
    """Links that hang from each other, each with its mass near its end."""

    lengths: tuple[float, ...]
    torque: float
    limits: dict[str, tuple[float, float]]
    """By attribute, the same for every link."""

    @property
    def joints(self) -> list[str]:
        return [f"j{index}" for index in range(len(self.lengths))]

    def config(self, **changes: object) -> Config:
        urdf = '<robot name="chain"><link name="base"/>'
        for index, length in enumerate(self.lengths):
            parent, drop = (f"l{index - 1}", self.lengths[index - 1]) if index else ("base", 0)
            urdf += f"""<link name="l{index}"><inertial><origin xyz="0 0 {-length}"/>
              <mass value="0.6"/><inertia ixx="0.0012" iyy="0.0012" izz="0.0012"/></inertial></link>
              <joint name="j{index}" type="continuous"><origin xyz="0 0 {-drop}"/>
              <axis xyz="0 1 0"/><parent link="{parent}"/><child link="l{index}"/></joint>"""
        kinds = {"mass": "link.l*", "delay": "actuator.*"}
        parameters = {
            f"{kinds.get(attribute, 'joint.*')}.{attribute}": {"limits": list(limits)}
            for attribute, limits in self.limits.items()
        }
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "chain.urdf").write_text(f"{urdf}</robot>")
            document = {"robot": {"urdf": "chain.urdf"}, "parameters": parameters, **changes}
            Path(folder, "chain.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
            return adr.load_config(Path(folder, "chain.yaml"))

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Return values from the middle 80% of the limits."""
        space = self.config().space
        return space.named(space.from_unit(rng.uniform(0.1, 0.9, len(space))))

    def spec(self, values: dict[str, float]) -> mujoco.MjSpec:
        bodies = ""
        for index, length in reversed(list(enumerate(self.lengths))):
            mass, drop = values[f"link.l{index}.mass"], self.lengths[index - 1] if index else 0
            friction, damping, armature = (
                values[f"joint.j{index}.{attribute}"]
                for attribute in ("friction", "damping", "armature")
            )
            bodies = f"""<body name="l{index}" pos="0 0 {-drop}">
              <inertial pos="0 0 {-length}" mass="{mass}" diaginertia="{f"{0.002 * mass} " * 3}"/>
              <joint name="j{index}" axis="0 1 0" frictionloss="{friction}" damping="{damping}"
                armature="{armature}" solreffriction="0.001 1" solimpfriction="0.999 0.999 0.001"/>
              {bodies}</body>"""
        motors = "".join(f'<motor name="{joint}" joint="{joint}"/>' for joint in self.joints)
        sensors = "".join(f'<jointpos name="{joint}" joint="{joint}"/>' for joint in self.joints)
        return mujoco.MjSpec.from_string(f"""<mujoco><option timestep="{STEP}"/>
          <worldbody>{bodies}</worldbody><actuator>{motors}</actuator><sensor>{sensors}</sensor>
        </mujoco>""")

    def commands(self, rng: np.random.Generator, seconds: float) -> np.ndarray:
        """Return random torques that each hold for a quarter of a second, a row a sample."""
        levels = rng.uniform(-self.torque, self.torque, (int(4 * seconds), len(self.lengths)))
        return np.repeat(levels / (1 + np.arange(len(self.lengths))), RATE // 4, axis=0)

    def move(self, values: dict[str, float], commands: np.ndarray) -> np.ndarray:
        """Return the true positions at each sample."""
        model, substeps = self.spec(values).compile(), round(1 / RATE / STEP)
        data, fine = mujoco.MjData(model), np.repeat(commands, substeps, axis=0)
        steps = np.arange(len(fine))
        for column, joint in enumerate(self.joints):
            late = values.get(f"actuator.{joint}.delay", 0) / STEP
            fine[:, column] = np.interp(steps - late, steps, fine[:, column], left=0)
        positions = np.empty_like(fine)
        for step, torque in enumerate(fine):
            positions[step], data.ctrl[:] = data.qpos, torque
            mujoco.mj_step(model, data)
        return positions[::substeps]

    def logs(self, commands: np.ndarray, positions: np.ndarray) -> LogFiles:
        headers = [
            f"{joint}.{signal}" for signal in ("command", "position") for joint in self.joints
        ]
        rows = np.c_[np.arange(len(commands)) / RATE, commands, positions]
        lines = [",".join(["time", *headers]), *(",".join(map("{:.7f}".format, r)) for r in rows)]
        return LogFiles((LogFile("planted.csv", "\n".join(lines).encode()),), {})

    def record(
        self, values: dict[str, float], rng: np.random.Generator, seconds: float
    ) -> LogFiles:
        commands = self.commands(rng, seconds)
        return self.logs(commands, noisy(self.move(values, commands), rng))


def noisy(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add AR(1) noise."""
    shocks = rng.normal(0, NOISE * np.sqrt(1 - CORRELATION**2), positions.shape)
    shocks[0] /= np.sqrt(1 - CORRELATION**2)
    return positions + lfilter([1], [1, -CORRELATION], shocks, axis=0)


_BODY = {"mass": (0.3, 1.2), "friction": (0, 0.3), "damping": (0, 0.15), "armature": (0, 0.06)}
PENDULUM = Chain((0.5,), 1.6, _BODY)
DELAYED_PENDULUM = Chain((0.5,), 1.6, _BODY | {"delay": (0, 0.06)})
DOUBLE_PENDULUM = Chain((0.3, 0.25), 1.6, _BODY | {"delay": (0, 0.03)})
