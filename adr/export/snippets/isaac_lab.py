"""The events of Isaac Lab 2.3."""

from collections.abc import Mapping

from adr.export.snippets.events import Dialect, Event, Span

_NOTES = (
    "For Isaac Lab 2.3, in an environment config's __post_init__: for name, term in "
    "EVENTS.items(): setattr(self.events, name, term). Remove its own events for the same values. "
    "A friction is the effective one if the ground has 1, and multiplies."
)
_PREAMBLE = """from isaaclab.envs import mdp
from isaaclab.managers import EventTermCfg, SceneEntityCfg"""
# A joint's friction is left out: PhysX's is a coefficient of the load, and adr's is a torque.
_ABSOLUTE = {
    "link.mass": ("randomize_rigid_body_mass", "mass"),
    "joint.armature": ("randomize_joint_parameters", "armature"),
    "actuator.kp": ("randomize_actuator_gains", "stiffness"),
    "actuator.kd": ("randomize_actuator_gains", "damping"),
}


def _event(span: Span, spans: Mapping[str, Span]) -> Event | None:
    names = "body_names" if span.key.startswith("link.") else "joint_names"
    asset = {"asset_cfg": f'SceneEntityCfg("robot", {names}={span.pattern!r})'}
    if span.key in _ABSOLUTE:
        function, quantity = _ABSOLUTE[span.key]
        draw = {"operation": '"abs"', "distribution": span.distribution}
        return f"mdp.{function}", asset | {f"{quantity}_distribution_params": span.ends()} | draw
    # Each event on a mass starts from the model's, and so would undo another.
    if span.key == "link.payload" and span.name.replace(".payload", ".mass") not in spans:
        draw = {"operation": '"add"', "recompute_inertia": "False"}
        return "mdp.randomize_rigid_body_mass", asset | {
            "mass_distribution_params": span.ends()
        } | draw
    if span.key.startswith("link.com_"):
        offsets = f'{{"{span.key[-1]}": {span.ends(minus=span.nominal)}}}'
        return "mdp.randomize_rigid_body_com", asset | {"com_range": offsets}
    if span.key == "link.friction":
        ranges = dict.fromkeys(("static_friction_range", "dynamic_friction_range"), span.ends())
        rest = {"restitution_range": "(0, 0)", "num_buckets": "64", "make_consistent": "True"}
        return "mdp.randomize_rigid_body_material", asset | ranges | rest
    return None


DIALECT = Dialect(_NOTES, _PREAMBLE, _event)
