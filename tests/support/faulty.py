"""Logs with planted faults, simulated by MuJoCo directly and so apart from the product."""

import math
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import yaml
from scipy.signal import lfilter

STEP = 0.0005  # The seconds between physics steps,
ROW = 0.005  # between rows of a log,
PERIOD = 0.02  # and between commands.
NOISE = 0.001


@dataclass(frozen=True)
class Part:
    """A joint and the link that hangs from it, with its mass near its end."""

    joint: str
    length: float
    mass: float
    amplitude: float  # Of its commands. 0 for a joint without a motor.
    friction: float
    damping: float
    armature: float
    slides: bool = False
    kp: float = 0.0
    kd: float = 0.0


ROBOTS = {
    "pendulum": [Part("hinge", 0.5, 0.6, 1.2, 0.04, 0.03, 0.02)],
    "double pendulum": [
        Part("shoulder", 0.3, 0.7, 1.6, 0.05, 0.04, 0.01),
        Part("elbow", 0.25, 0.5, 0.5, 0.02, 0.02, 0.008),
    ],
    "servo": [Part("horn", 0.15, 0.4, 0.8, 0.02, 0.01, 0.004, kp=3.0, kd=0.08)],
    "cart and pole": [
        Part("rail", 0.0, 1.0, 5.0, 0.2, 0.5, 0.2, slides=True),
        Part("pivot", 0.4, 0.25, 0.0, 0.002, 0.004, 0.0),
    ],
}
KINDS = {
    "control_rate": ("period", "jitter", "missed"),
    "delay": ("delay",),
    "actuator": ("gain", "deadband", "saturation", "lag"),
    "friction": ("friction", "damping"),
    "inertia": ("mass", "armature", "lever"),
    "backlash": ("backlash",),
    "sensor": ("noise", "quantization", "bias", "dropout"),
    "contact": ("stop",),
    "unexplained": ("pushes",),
}


def draw(robot, cause, rng):
    """Return a fault of this cause, by kind and joint, of a size that an engineer would mind."""
    parts = ROBOTS[robot]
    kind = rng.choice(KINDS[cause])
    turning = kind in ("lever", "bias")
    eligible = [part for part in parts if (not part.slides if turning else part.amplitude)]
    part = eligible[rng.integers(len(eligible))]
    torque = part.amplitude * (part.kp / 3 or 1)
    size = rng.uniform()
    inertia = part.mass * (1 if part.slides else part.length**2) + part.armature
    low, high = {
        "period": (0.03, 0.05) if rng.uniform() < 0.7 else (0.005, 0.01),
        "jitter": (0.01, 0.018),
        "missed": (0.1, 0.3),
        "delay": (0.02, 0.06),
        "gain": (0.55, 0.8),
        "deadband": (0.15 * torque, 0.3 * torque),
        "saturation": (0.45 * torque, 0.65 * torque),
        "lag": (0.012, 0.022) if part.kp else (0.04, 0.08),  # More would make a servo ring up.
        "friction": (0.1 * torque, 0.2 * torque),
        "damping": (1.5 * inertia + 2 * part.damping, 3 * inertia + 4 * part.damping),
        "mass": (1.25, 1.6),
        "armature": (0.3 * inertia, 0.8 * inertia),
        "lever": (1.15, 1.35),
        "backlash": (0.01, 0.03) if part.slides else (0.05, 0.12),
        "noise": (0.01, 0.03),
        "quantization": (0.02, 0.06),
        "bias": (0.06, 0.15),
        "dropout": (0.15, 0.4),
        "stop": (0.5, 0.7),
        "pushes": (1.5 * torque, 3 * torque),
    }[kind]
    return {(str(kind), part.joint): low + size * (high - low)}


def write_config(robot, folder, **changes):
    """Write the robot's URDF and config, both without any fault."""
    parts = ROBOTS[robot]
    urdf = '<robot name="planted"><link name="base"/>'
    parameters = {}
    for index, part in enumerate(parts):
        parent, drop = (f"l{index - 1}", parts[index - 1].length) if index else ("base", 0)
        kind, axis = ("prismatic", "1 0 0") if part.slides else ("continuous", "0 1 0")
        inertia = 0.002 * part.mass
        urdf += f"""<link name="l{index}"><inertial><origin xyz="0 0 {-part.length}"/>
          <mass value="{part.mass}"/><inertia ixx="{inertia}" iyy="{inertia}" izz="{inertia}"/>
          </inertial></link>
          <joint name="{part.joint}" type="{kind}"><origin xyz="0 0 {-drop}"/><axis xyz="{axis}"/>
          <dynamics friction="{part.friction}" damping="{part.damping}"/>
          <parent link="{parent}"/><child link="l{index}"/></joint>"""
        parameters[f"link.l{index}.mass"] = {"limits": [part.mass / 2, 2 * part.mass]}
        parameters[f"joint.{part.joint}.armature"] = {"nominal": part.armature}
        for gain in ("kp", "kd") if part.kp else ():
            parameters[f"actuator.{part.joint}.{gain}"] = {"nominal": getattr(part, gain)}
    section = {
        "urdf": "planted.urdf",
        "control": "position" if parts[0].kp else "torque",
        "control_period": PERIOD,
        "passive": [part.joint for part in parts if not part.amplitude],
    }
    Path(folder, "planted.urdf").write_text(f"{urdf}</robot>")
    path = Path(folder, "planted.yaml")
    path.write_text(yaml.safe_dump({"robot": section, "parameters": parameters} | changes))
    return path


def write_log(robot, faults, path, seed, seconds=12.0, torque=False, force=False):
    """Write a log with `faults`, which are sizes by kind and joint, and return its path."""
    parts = ROBOTS[robot]
    stops = {}
    for (kind, joint), share in faults.items():
        if kind == "stop":  # At a share of the way that the joint would go without it.
            column = [part.joint for part in parts].index(joint)
            free = _simulate(parts, faults, {}, seed, seconds)["position"][:, column]
            stops[joint] = max(share * np.percentile(free, 97), 0.02)
    signals = _simulate(parts, faults, stops, seed, seconds)
    rng = np.random.default_rng([seed, 1])
    columns = {"time": signals["time"]}
    for column, part in enumerate(parts):
        fault = {kind: size for (kind, joint), size in faults.items() if joint == part.joint}
        true = signals["position"][:, column]
        read = true + fault.get("bias", 0) + rng.normal(0, fault.get("noise", NOISE), len(true))
        if step := fault.get("quantization"):
            read = step * np.rint(read / step)
        fresh = rng.uniform(size=len(read)) >= fault.get("dropout", 0)
        last_fresh = np.maximum.accumulate(fresh * np.arange(len(read)))
        columns[f"{part.joint}.position"] = read[last_fresh]
        if part.amplitude:
            columns[f"{part.joint}.command"] = signals["command"][:, column]
        if part.amplitude and torque:
            noise = rng.normal(0, 0.01 * part.amplitude, len(true))
            columns[f"{part.joint}.torque"] = signals["torque"][:, column] + noise
        if part.joint in stops and force:
            columns[f"l{column}.force"] = signals["force"][:, 0] / (part.length or 1)
    table = np.transpose(list(columns.values()))
    np.savetxt(path, table, "%.6f", ",", header=",".join(columns), comments="")
    return path


def _model(parts, faults, stops):
    bodies = ""
    for index, part in reversed(list(enumerate(parts))):
        fault = {kind: size for (kind, joint), size in faults.items() if joint == part.joint}
        mass = part.mass * fault.get("mass", 1)
        drop = parts[index - 1].length if index else 0
        kind = 'type="slide" axis="1 0 0"' if part.slides else 'axis="0 1 0"'
        stop = f'range="-99 {stops[part.joint]}"' if part.joint in stops else ""
        half = fault.get("backlash", 0) / 2
        play = f'<joint name="{part.joint} play" {kind} range="{-half} {half}" armature="1e-5"/>'
        bodies = f"""<body pos="0 0 {-drop}">
          <inertial pos="0 0 {-part.length * fault.get("lever", 1)}" mass="{mass}"
            diaginertia="{f"{0.002 * mass} " * 3}"/>
          <joint name="{part.joint}" {kind} {stop}
            frictionloss="{part.friction + fault.get("friction", 0)}"
            damping="{part.damping + fault.get("damping", 0)}"
            armature="{part.armature + fault.get("armature", 0)}"/>
          {play if half else ""}{bodies}</body>"""
    return mujoco.MjModel.from_xml_string(f"""<mujoco><compiler angle="radian"/>
      <option timestep="{STEP}"/><default><joint solreffriction="0.001 1"
        solimpfriction="0.999 0.999 0.001" solreflimit="0.004 1"/></default>
      <worldbody>{bodies}</worldbody></mujoco>""")


def _simulate(parts, faults, stops, seed, seconds):
    """Drive the robot with smooth noise. A slide is also kept near the middle of its rail."""
    rng = np.random.default_rng(seed)
    model = _model(parts, faults, stops)
    data = mujoco.MjData(model)
    steps = round(seconds / STEP)

    def sizes(kind, default):
        return np.array([faults.get((kind, part.joint), default) for part in parts], dtype=float)

    drives = [(part.amplitude, part.kp, part.kd, part.slides) for part in parts]
    amplitude, kp, kd, slides = np.array(drives).T
    motors = [model.joint(part.joint).dofadr[0] for part in parts]
    link = np.array([model.dof_bodyid == index + 1 for index in range(len(parts))], dtype=float)
    waves = rng.normal(size=(steps, len(parts)))
    for _ in range(2):
        waves = lfilter([1], [1, -math.exp(-STEP / 0.08)], waves, axis=0)
    waves = amplitude * np.tanh(waves / waves.std(axis=0))

    period = ROW * round(sizes("period", 0).max() / ROW) or PERIOD
    due = np.arange(0, seconds, period)
    sent = due + rng.uniform(0, sizes("jitter", 0).max(), len(due))
    on_time = rng.uniform(size=len(due)) >= sizes("missed", 0).max()
    sent = set(np.rint(sent[on_time] / STEP).astype(int))
    pushes = np.zeros((steps, len(parts)))
    slots = rng.choice(np.arange(1, seconds - 1, 1.5), 2, replace=False)
    for start in slots + rng.uniform(0, 1, 2):
        pushes[round(start / STEP) :][:300] = rng.choice([-1, 1]) * sizes("pushes", 0)

    delay = np.rint(sizes("delay", 0) / STEP).astype(int)
    decay = np.exp(-STEP / sizes("lag", 1e-9))
    gain, deadband, limit = sizes("gain", 1), sizes("deadband", 0), sizes("saturation", np.inf)
    commands = np.zeros((steps, len(parts)))
    torque = np.zeros(len(parts))
    rows = []
    joints = np.arange(len(parts))
    for step in range(steps):
        position, velocity = link @ data.qpos, link @ data.qvel
        fresh = waves[step] - slides * (8 * position + 2 * velocity)
        commands[step] = fresh if step in sent else commands[step - 1]
        demand = commands[step - delay, joints] * (step >= delay)
        demand = kp * (demand - position) - kd * velocity if kp.any() else demand
        demand = np.sign(demand) * np.minimum(np.maximum(np.abs(demand) - deadband, 0), limit)
        torque = gain * demand + decay * (torque - gain * demand)
        if step % round(ROW / STEP) == 0 or step in sent:
            limits = data.efc_type == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT
            force = data.efc_force[limits].sum(keepdims=True)
            rows.append((step * STEP, position, commands[step], torque, force))
        data.qfrc_applied[:] = pushes[step] @ link
        data.qfrc_applied[motors] += torque
        mujoco.mj_step(model, data)
    names = ("time", "position", "command", "torque", "force")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
