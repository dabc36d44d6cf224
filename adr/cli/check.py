"""`adr check`: tests a config before anything trains on it."""

from dataclasses import asdict

import typer

from adr.cli.options import ConfigSource, Json, print_json

_FAILED = 3


def check(source: ConfigSource, as_json: Json = False) -> None:
    """Show that each parameter has an effect, and that the limits simulate stably."""
    from adr.config import load_config
    from adr.preflight.check import CORNERS, check_config

    config = load_config(source)
    report = check_config(config)
    if as_json:
        print_json({"ok": not report.problems, **asdict(report)})
    else:
        width = max(map(len, report.parameters), default=0)
        for name, effect in report.parameters.items():
            change = f"changes the {effect.changes} by {effect.size:.2g}"
            print(f"  {name:<{width}}  {change if effect.changes else 'NO EFFECT'}")
        for assumption in report.assumptions:
            print(f"Assumed: {assumption}")
        for warning in report.warnings:
            print(f"Warning: {warning}")
        for problem in report.problems:
            print(f"Problem: {problem}")
        if config.simulation and not report.problems:
            print(f"Passed: every parameter has an effect, and {CORNERS} corners are stable.")
    if report.problems:
        raise typer.Exit(_FAILED)
