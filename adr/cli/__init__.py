"""The `adr` command: one module per subcommand.

Each imports what is heavy inside its function, so that `adr --help` answers at once.
"""

import io
import os
import sys

import typer

from adr.cli import (
    calibrate,
    check,
    demo,
    diagnose,
    evaluate,
    excite,
    export,
    finetune,
    history,
    init,
    measurements,
    replay,
    report,
    robot,
    run,
    serve,
    status,
    steer,
    submit,
    ui,
)
from adr.core.errors import AdrError

app = typer.Typer(
    help="Domain randomization ranges that adapt to the policy and recenter on the real robot.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    init.init,
    check.check,
    run.run,
    serve.serve,
    finetune.finetune,
    finetune.restore,
    submit.submit,
    robot.robot,
    measurements.measurements,
    measurements.accept,
    measurements.retract,
    status.status,
    history.history,
    ui.ui,
    evaluate.evaluate,
    export.export,
    calibrate.calibrate,
    replay.replay,
    diagnose.diagnose,
    report.report,
    excite.excite,
    steer.pin,
    steer.unpin,
    steer.freeze,
    steer.unfreeze,
    steer.rollback,
):
    app.command()(command)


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
        print(error, file=sys.stderr)
        sys.exit(2)
