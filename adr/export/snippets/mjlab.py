"""The events of mjlab 1.6."""

from collections.abc import Mapping

from adr.export.snippets.events import Dialect, Event, Span

_NOTES = (
    "For mjlab 1.6: env_cfg.events.update(EVENTS). A friction below the ground's acts only on a "
    "geom with the higher priority, and a mass leaves the inertia as it is."
)
_PREAMBLE = '''import torch
from mjlab.envs.mdp import dr
from mjlab.managers.event_manager import EventTermCfg, requires_model_fields
from mjlab.managers.scene_entity_config import SceneEntityCfg


@requires_model_fields("geom_friction")
def link_friction(env, env_ids, asset_cfg, **draw):
    """mjlab sets friction by geom. This takes all those of a link."""
    robot = env.scene[asset_cfg.name]
    bodies = env.sim.mj_model.geom_bodyid[robot.indexing.geom_ids.tolist()]
    link = robot.indexing.body_ids[asset_cfg.body_ids].item()
    geoms = SceneEntityCfg(asset_cfg.name, geom_ids=(bodies == link).nonzero()[0].tolist())
    dr.geom_friction(env, env_ids, asset_cfg=geoms, axes=[0], shared_random=True, **draw)


@requires_model_fields("actuator_gainprm", "actuator_biasprm")
def servo_gain(env, env_ids, asset_cfg, ranges, column, distribution):
    """mjlab sets gains by group. This takes one joint's position actuator: 1 is kp, 2 is kd."""
    joint = env.scene[asset_cfg.name].indexing.joint_ids[asset_cfg.joint_ids].item()
    actuator = env.sim.mj_model.actuator_trnid[:, 0].tolist().index(joint)
    assert env.sim.mj_model.actuator_biasprm[actuator, 1] < 0, "It is no position actuator."
    share, (low, high) = torch.rand(env.num_envs, device=env.device), ranges
    gain = low + (high - low) * share if distribution == "uniform" else low * (high / low) ** share
    env.sim.model.actuator_biasprm[:, actuator, column] = -gain
    if column == 1:
        env.sim.model.actuator_gainprm[:, actuator, 0] = gain
'''
_ABSOLUTE = {
    "link.mass": "dr.body_mass",
    "link.friction": "link_friction",
    "joint.friction": "dr.joint_friction",
    "joint.damping": "dr.joint_damping",
    "joint.armature": "dr.joint_armature",
}
_GAIN_COLUMNS = {"actuator.kp": "1", "actuator.kd": "2"}


def _event(span: Span, spans: Mapping[str, Span]) -> Event | None:
    names = "body_names" if span.key.startswith("link.") else "joint_names"
    asset = {"asset_cfg": f'SceneEntityCfg("robot", {names}=({span.pattern!r},))'}
    draw = asset | {"ranges": span.ends(), "operation": '"abs"', "distribution": span.distribution}
    if span.key in _ABSOLUTE:
        return _ABSOLUTE[span.key], draw
    # Each event on a mass starts from the model's, and so would undo another.
    if span.key == "link.payload" and span.name.replace(".payload", ".mass") not in spans:
        return "dr.body_mass", draw | {"operation": '"add"'}
    if span.key.startswith("link.com_"):
        return "dr.body_com_offset", draw | {"axes": f"[{'xyz'.index(span.key[-1])}]"}
    if span.key in _GAIN_COLUMNS:
        del draw["operation"]
        return "servo_gain", draw | {"column": _GAIN_COLUMNS[span.key]}
    if span.key == "sensor.bias" and not span.pattern.startswith(
        ("gyro_", "accelerometer_", "attitude_")
    ):
        return "dr.encoder_bias", asset | {"bias_range": span.ends()}
    return None


DIALECT = Dialect(_NOTES, _PREAMBLE, _event)
