"""`adr replay`: how far the simulation is from a log."""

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
    from adr.config import load_config
    from adr.core.measurements import LogFiles
    from adr.logs.log import notes_of
    from adr.sysid.identification import replay_logs
    from adr.sysid.reading import position_unit, read_motion_logs

    config = load_config(source)
    recordings = read_motion_logs(config, LogFiles.read(logs, parse_columns(columns)))
    error = replay_logs(config, recordings, window)
    print_notes(notes_of(recordings))
    if as_json:
        print_json({"position_rmse": error, "window": window})
    else:
        print(f"Position RMSE over {window:g} s windows: {error:.4g} {position_unit(config)}")
