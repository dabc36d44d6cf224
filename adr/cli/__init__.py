"""The `adr` command: one module per subcommand.

Each imports what is heavy inside its function, so that `adr --help` answers at once.
"""

import importlib
import io
import logging
import os
import sys

import typer

from adr.cli.attach import attach
from adr.core.errors import AdrError

# In the order of `adr --help`. A command is MODULE.FUNCTION, or one name for both.
_COMMANDS = """
    demo init check run run.serve finetune finetune.restore
    submit robot measurements measurements.accept measurements.retract
    status history ui evaluate export
    calibrate replay diagnose report excite
    steer.pin steer.unpin steer.freeze steer.unfreeze steer.rollback
"""

app = typer.Typer(
    help="Domain randomization ranges that adapt to the policy and recenter on the real robot.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in _COMMANDS.split():
    module, _, function = command.partition(".")
    app.command()(getattr(importlib.import_module(f"adr.cli.{module}"), function or module))
app.command(hidden=True)(attach)


def main() -> None:
    # gRPC's fork handlers would print a line for every process that Ray starts.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its failures are reported as errors.
    # The matrices are small, and threads of their own would only fight the workers for cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may hold what the locale cannot print.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="adr")
    except AdrError as error:
        if (log := logging.getLogger("adr")).handlers:  # A service's log, which may be JSON.
            log.error("%s", error)
        else:
            print(error, file=sys.stderr)
        sys.exit(2)
