"""`adr check`: tries a config out before anything trains on it."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from adr.cli.options import ConfigSource, Json, print_json
from adr.core.errors import listed

if TYPE_CHECKING:
    from adr.preflight.stability import Instability

_FAILED = 3


def check(source: ConfigSource, as_json: Json = False) -> None:
    """Show that each parameter has an effect, and that the limits simulate stably."""
    from adr.config import load_config
    from adr.preflight.effects import dead_halves, effects
    from adr.preflight.stability import CORNERS, instabilities
    from adr.sim.model.urdf.inertias import inertia_warnings

    config = load_config(source)
    if (simulation := config.simulation) is None:
        found, unstable, assumptions = {}, [], []
        warnings = ["The config is valid, and has no robot to try its parameters on."]
    else:
        found, unstable = effects(config), instabilities(config)
        assumptions, warnings = (
            [*simulation.urdf.assumptions],
            inertia_warnings(simulation.model.rig.robot),
        )
        warnings += (
            f"No effect was seen of {name} above {middle:.4g}. Lower its upper limit."
            for name, middle in dead_halves(config).items()
            if found[name].changes
        )
        if simulation.model.rig.robot.floating and not simulation.model.rig.colliders:
            warnings.append("The base floats, and nothing of the robot collides: it will fall.")
    problems = [_describe(each, CORNERS) for each in unstable]
    if idle := [name for name, effect in found.items() if effect.changes is None]:
        problems.append(
            f"No effect was seen of {listed(idle, 30)}. Such a range would widen to its limits and "
            "pass for robustness. Remove it, or give it limits that matter."
        )
    if as_json:
        print_json(
            {
                "ok": not problems,
                "parameters": {name: asdict(effect) for name, effect in found.items()},
                "unstable": [asdict(each) for each in unstable],
                "assumptions": assumptions,
                "warnings": warnings,
                "problems": problems,
            }
        )
    else:
        for name, effect in found.items():
            seen = (
                f"changes the {effect.changes} by {effect.size:.2g}"
                if effect.changes
                else "NO EFFECT"
            )
            print(f"  {name:<{max(map(len, found))}}  {seen}")
        for label, lines in (
            ("Assumed", assumptions),
            ("Warning", warnings),
            ("Problem", problems),
        ):
            for line in lines:
                print(f"{label}: {line}")
        if simulation and not problems:
            print(f"Passed: every parameter has an effect, and {CORNERS} corners are stable.")
    if problems:
        raise typer.Exit(_FAILED)


def _describe(fault: "Instability", corners: int) -> str:
    where = "the nominal values" if fault.at_nominal else f"{fault.corners} of {corners} corners"
    values = ", ".join(f"{name} = {value:.4g}" for name, value in fault.values.items())
    return (
        f'Joint "{fault.joint}" is unstable at {where}{values and f", with {values}"}. '
        "Lower its gains, give it armature or damping, or shorten robot.physics_step."
    )
