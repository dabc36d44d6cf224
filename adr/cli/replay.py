"""`adr replay`: how far the simulation is from a log."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from adr.cli.options import Columns, ConfigSource, Json, parse_columns, print_json, print_notes


def replay(
    source: ConfigSource,
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs of motion.")],
    window: Annotated[
        float, typer.Option(metavar="S", help="Restart from the measured state every S seconds.")
    ] = 0.5,
    columns: Columns = None,
    as_json: Json = False,
) -> None:
    """Replay a log at the nominal values, and report the error."""
    from adr.cli.terminal.scores import base_lines, joint_lines, torque_line
    from adr.config import load_config
    from adr.core.measurements import LogFiles
    from adr.logs.log import notes_of
    from adr.sysid.reading import position_unit, read_motion_logs
    from adr.sysid.scores import replay_logs

    config = load_config(source)
    recordings = read_motion_logs(config, LogFiles.read(logs, parse_columns(columns)))
    scores = replay_logs(config, recordings, window)
    print_notes(notes_of(recordings))
    if as_json:
        print_json(asdict(scores) | {"window": window})
    else:
        error = f"{scores.position_rmse:.4g} {position_unit(config)}"
        lines = [*torque_line(config, scores), *base_lines(scores), *joint_lines(scores)]
        print(f"Position RMSE over {window:g} s windows: {error}", *lines, sep="\n")
