"""Runs every preflight test of a config, and words what they find."""

from dataclasses import dataclass, field

from adr.config import Config
from adr.core.errors import listed
from adr.preflight.effects import Effect, find_effects, find_unreached_caps
from adr.preflight.stability import CORNERS, Instability, find_instabilities
from adr.sim.model.urdf.inertias import inertia_warnings


@dataclass(frozen=True)
class CheckReport:
    """The findings of `adr check`, named as in its JSON. A config passes if it has no problems."""

    parameters: dict[str, Effect] = field(default_factory=dict)
    unstable: list[Instability] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def check_config(config: Config) -> CheckReport:
    """Test that each parameter has an effect, and that the limits simulate stably."""
    if config.simulation is None:
        warning = "The config is valid, and has no robot to try its parameters on."
        return CheckReport(warnings=[warning])
    rig = config.simulation.model.rig
    effects = find_effects(config)
    unstable = find_instabilities(config)

    warnings = inertia_warnings(rig.robot)
    warnings += [
        f"No effect was seen of {name} above {midpoint:.4g}. Lower its upper limit."
        for name, midpoint in find_unreached_caps(config).items()
        if effects[name].changes
    ]
    if rig.robot.floating and not rig.colliders:
        warnings.append("The base floats, and nothing of the robot collides: it will fall.")

    problems = [_describe(instability) for instability in unstable]
    if no_effect := [name for name, effect in effects.items() if effect.changes is None]:
        problems.append(
            f"No effect was seen of {listed(no_effect, 30)}. Such a range would widen to its "
            "limits and pass for robustness. Remove it, or give it limits that matter."
        )
    assumptions = list(config.simulation.urdf.assumptions)
    return CheckReport(effects, unstable, assumptions, warnings, problems)


def _describe(instability: Instability) -> str:
    where = f"{instability.corners} of {CORNERS} corners"
    if instability.at_nominal:
        where = "the nominal values"
    if values := [f"{name} = {value:.4g}" for name, value in instability.values.items()]:
        where += f", with {', '.join(values)}"
    return (
        f'Joint "{instability.joint}" is unstable at {where}. '
        "Lower its gains, give it armature or damping, or shorten robot.physics_step."
    )
