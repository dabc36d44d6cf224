"""A quadruped with known values that trots in MuJoCo itself, and logs its encoders and its IMU."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

LEGS = {"FL": (1, 1), "FR": (1, -1), "RL": (-1, 1), "RR": (-1, -1)}
JOINTS = [f"{leg}_{part}" for leg in LEGS for part in ("hip", "thigh", "calf")]
STANCE = np.tile([0, 0.85, -1.55], 4)
KP, KD, STEP, PERIOD = 70, 1.5, 0.001, 0.02

_LEG = """
<body name="{0}_hip" pos="{1} {2} 0">
  <joint name="{0}_hip" axis="1 0 0"/>
  <geom type="sphere" size="0.04" mass="0.6" contype="0"/>
  <body name="{0}_thigh" pos="0 {3} 0">
    <joint name="{0}_thigh"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.1" mass="1" contype="0"/>
    <body name="{0}_calf" pos="0 0 -0.21">
      <joint name="{0}_calf"/>
      <geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.19" mass="0.15" contype="0"/>
      <geom name="{0}" type="sphere" size="0.022" pos="0 0 -0.21" mass="0.05" priority="1"/>
    </body>
  </body>
</body>"""
MJCF = f"""<mujoco>
<option timestep="0.005" cone="elliptic" impratio="10"/>
<default>
  <joint axis="0 1 0" damping="0.2" armature="0.01" frictionloss="0.2"/>
  <geom friction="0.8" conaffinity="0"/>
  <position kp="{KP}" kv="{KD}" forcerange="-30 30"/>
</default>
<worldbody>
  <geom name="floor" type="plane" size="0 0 1" conaffinity="1"/>
  <body name="trunk" pos="0 0 0.32">
    <freejoint/>
    <geom type="box" size="0.18 0.05 0.05" mass="5.5"/>
    {"".join(_LEG.format(leg, 0.19 * x, 0.047 * y, 0.08 * y) for leg, (x, y) in LEGS.items())}
  </body>
</worldbody>
<actuator>{"".join(f'<position joint="{joint}"/>' for joint in JOINTS)}</actuator>
<keyframe><key qpos="0 0 0.32 1 0 0 0 {" ".join(map(str, STANCE))}"/></keyframe>
</mujoco>"""
PARAMETERS = {
    "link.trunk.payload": {"limits": [-1, 6]},
    "link.*_calf.friction": {"limits": [0.1, 1.5], "shared": True},
    "actuator.*.delay": {"limits": [0, 0.04], "shared": True},
}


@dataclass(frozen=True)
class Walker:
    """Its contacts are not the model file's: they have another cone, stiffness and time step."""

    payload: float
    friction: float
    delay: float
    stride: float = 0.25  # The most, in rad at the hips. With none, it only sways on its feet.
    cone: str = "pyramidal"
    contact_time: float = 0.008

    @classmethod
    def draw(cls, rng):
        values = rng.uniform([0, 0.15, 0], [5, 1.2, 0.03]).tolist()
        cone = str(rng.choice(["pyramidal", "elliptic"]))
        return cls(*values, rng.uniform(0.1, 0.3), cone, rng.choice([0.006, 0.012, 0.03]))

    def values(self):
        return dict(zip(PARAMETERS, (self.payload, self.friction, self.delay), strict=True))

    def record(self, rng, seconds, rate=200, tracked=False, held=False):
        """Return the columns of a log, and the share of the load that sliding feet carried."""
        model = self._model(held)
        data, commands = mujoco.MjData(model), self.commands(rng, seconds)
        data.qpos[-12:] = STANCE
        rows, loads = [], np.zeros(2)
        for step in range(round(seconds / STEP)):
            sent = (step * STEP - self.delay + np.array([0, STEP])) / PERIOD
            later = np.clip((sent[1] - np.floor(sent[1])) * PERIOD / STEP, 0, 1)
            old, new = commands[np.maximum(np.floor(sent), 0).astype(int)]
            data.ctrl = old + later * (new - old)
            mujoco.mj_step(model, data)  # Its sensors show the state before the step.
            if step % round(1 / rate / STEP) == 0:
                command = commands[int(step * STEP / PERIOD + 1e-9)]
                rows.append(np.r_[step * STEP, command, data.sensordata])
                loads += _loads(model, data)
        return _columns(np.array(rows), rng, tracked), loads[1] / max(loads[0], 1e-9)

    def commands(self, rng, seconds):
        """Return a trot for each control period. Its speed and its heading wander."""
        time = np.arange(0, seconds + 2 * PERIOD, PERIOD)[:, None]
        forward, sideways, turn, sway, nod = (
            np.sin(rng.uniform(0.5, 1.5) * fast * time + rng.uniform(0, 6))
            for fast in (1, 1, 1, 5, 7)
        )
        front, left = np.transpose(list(LEGS.values()))
        phase = 2 * np.pi * rng.uniform(2, 3) * time + np.pi * (front * left > 0)
        swing = self.stride * np.cos(phase)
        bend = 0.3 * np.maximum(np.sin(phase), 0) * bool(self.stride)
        bend += (0.08 * sway + 0.06 * nod * front) * (not self.stride)
        hips = swing * (0.3 * sideways + 0.3 * turn * front)
        legs = np.stack([hips, swing * forward + bend, -2 * bend], axis=-1)
        return STANCE + np.minimum(time / 0.5, 1) * legs.reshape(len(time), -1)

    def _model(self, held):
        spec = mujoco.MjSpec.from_string(MJCF)
        spec.option.timestep, spec.option.impratio = STEP, 1 if self.cone == "pyramidal" else 3
        spec.option.cone = getattr(mujoco.mjtCone, f"mjCONE_{self.cone.upper()}")
        trunk = spec.body("trunk")
        trunk.add_geom(size=[1e-3, 0, 0], mass=max(self.payload, 1e-9), contype=0, conaffinity=0)
        trunk.add_site(name="imu")
        for leg in LEGS:
            spec.geom(leg).friction[0], spec.geom(leg).solref[0] = self.friction, self.contact_time
        if held:
            trunk.pos[2] = 1
            spec.delete(spec.keys[0])
            spec.delete(trunk.joints[0])
        kinds, objects = mujoco.mjtSensor, mujoco.mjtObj
        for joint in JOINTS:
            spec.add_sensor(type=kinds.mjSENS_JOINTPOS, objtype=objects.mjOBJ_JOINT, objname=joint)
        for kind in ("FRAMEQUAT", "GYRO", "ACCELEROMETER", "FRAMEPOS"):
            sensor = getattr(kinds, f"mjSENS_{kind}")
            spec.add_sensor(type=sensor, objtype=objects.mjOBJ_SITE, objname="imu")
        return spec.compile()


def write_csv(path, columns):
    np.savetxt(path, np.transpose([*columns.values()]), "%.7g", ",", header=",".join(columns))
    return path


def _loads(model, data):
    """Return the normal force on all feet, and on those at the edge of their cone."""
    loads, force = np.zeros(2), np.zeros(6)
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, index, force)
        tangential = np.linalg.norm(force[1:3], 2 if model.opt.cone else 1)
        loads += force[0] * np.array([1, tangential > 0.97 * contact.friction[0] * force[0]])
    return loads


def _columns(rows, rng, tracked):
    """The attitude's error wanders, as a filter's does, and the IMU has biases."""
    time, command, position, attitude, gyro, force, place = np.split(
        rows, np.cumsum([1, 12, 12, 4, 3, 3]), axis=1
    )
    memory = np.exp(-np.diff(time[:2, 0])[0] / 0.5)
    wander = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=gyro.shape), axis=0)
    error = Rotation.from_rotvec(0.005 * wander + 0.01 * time * [0, 0, 1])
    attitude = error * Rotation.from_quat(attitude, scalar_first=True)
    vectors = {
        "{}.command": (JOINTS, command),
        "{}.position": (JOINTS, rng.normal(position, 0.002)),
        "base.q{}": ("wxyz", attitude.as_quat(canonical=True, scalar_first=True)),
        "gyro_{}": ("xyz", rng.normal(gyro + rng.normal(0, 0.005, 3), 0.02)),
        "accelerometer_{}": ("xyz", rng.normal(force + rng.normal(0, 0.05, 3), 0.2)),
        "base.{}": ("xyz" * tracked, rng.normal(place, 0.0005)),
    }
    return {"time": time[:, 0]} | {
        pattern.format(part): column
        for pattern, (parts, values) in vectors.items()
        for part, column in zip(parts, values.T, strict=False)
    }
