"""What commands that run until stopped share: clean stops, and a view of the progress."""

import contextlib
import logging
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live

from adr.cli.options import LogFormat
from adr.cli.terminal.status import panel, plain_lines
from adr.service.jobs.periodic import periodic

if TYPE_CHECKING:
    from adr.service.service import Service

_PLAIN_SECONDS = 5.0
_LOGGED_FIELDS = ("version", "episodes", "steps", "success_rate", "measurements")

_log = logging.getLogger(__name__)


class StopRequest:
    """Set by Ctrl-C, SIGTERM or a closed terminal. A second Ctrl-C ends the process at once."""

    def __init__(self) -> None:
        self.made = False
        _on_stop_signals(self._handle)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.made = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def ended_by_signals() -> Iterator[None]:
    """For a command with nothing to save: leave the context at once on any signal to stop."""
    _on_stop_signals(signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield


def _on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, handler)


def default_directory(name: str) -> Path:
    return Path("runs", name.replace("/", "_"))


def say(text: str, format: LogFormat, **fields: object) -> None:
    if format is LogFormat.json:
        _log.info("%s", text, extra={"fields": fields})
    else:
        print(text, flush=True)


@contextlib.contextmanager
def showing(
    service: "Service", format: LogFormat, total_steps: int | None = None
) -> Iterator[None]:
    """Say where the service is, and follow it."""
    status = service.controller.status()
    verb = "Resuming" if status.episodes or status.measurements else "Starting"
    path = service.directory.path
    hint = "Ctrl-C stops it; the same command resumes it."
    say(f"{verb} {status.experiment} in {path}. {hint}", format)
    say(f"Listening on {service.address}", format, address=service.address)
    if service.monitor_address:
        say(f"Metrics: http://{service.monitor_address}/metrics", format)
    say(f"Charts: {service.mlflow_server or f'adr ui {path}'}", format)
    with following(service, format, total_steps):
        yield


@contextlib.contextmanager
def following(
    service: "Service", format: LogFormat, total_steps: int | None = None
) -> Iterator[None]:
    """Show the status until the context ends: live on a terminal, otherwise as lines."""
    console = Console()
    if console.is_terminal and format is LogFormat.text:
        with Live(
            console=console,
            get_renderable=lambda: panel(service.controller.status(), total_steps),
            refresh_per_second=2,
        ):
            yield
        return
    printed_episodes = printed_ranges = None

    def print_changes(_: object = None) -> None:
        nonlocal printed_episodes, printed_ranges
        status = service.controller.status()
        progress, *ranges = plain_lines(status, total_steps)
        fields = {name: getattr(status, name) for name in _LOGGED_FIELDS}
        with contextlib.suppress(BrokenPipeError):  # The reader has gone, and the run goes on.
            if ranges != printed_ranges:
                say("\n".join([progress, *ranges]), format, **fields)
            elif status.episodes != printed_episodes:
                say(progress, format, **fields)
        printed_episodes, printed_ranges = status.episodes, ranges

    try:
        with periodic(_PLAIN_SECONDS, print_changes):
            yield
    finally:
        print_changes()
