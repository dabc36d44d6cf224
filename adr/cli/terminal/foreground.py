"""The terminal of a command that runs until it is stopped: signals, logging and live status."""

import contextlib
import json
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from rich import get_console
from rich.live import Live

from adr.cli.terminal.status import panel, plain_lines, progress_bar
from adr.core.status import Status
from adr.service.jobs.periodic import periodic

_PRINT_SECONDS = 5.0
_PARAMETERS_PER_SECOND = 200
_LOGGED_FIELDS = ("version", "episodes", "steps", "success_rate", "measurements")

_log = logging.getLogger("adr")


class Terminal(logging.Handler):
    """A service's display and log handler. It writes for people, or one JSON object a line."""

    progress_bar = staticmethod(progress_bar)

    def __init__(self, as_json: bool = False) -> None:
        super().__init__()
        self.stop_requested = False
        self._as_json = as_json
        _log.addHandler(self)
        _log.setLevel(logging.INFO)
        _log.propagate = False
        if as_json:
            logging.getLogger().addHandler(self)
            logging.captureWarnings(True)
            os.environ.setdefault("RAY_LOG_TO_DRIVER", "0")  # Workers print to Ray's own logs.

    def emit(self, record: logging.LogRecord) -> None:
        line = self.format(record)
        if self._as_json:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            document = {"time": time, "level": record.levelname.lower(), "message": line}
            line = json.dumps(document | getattr(record, "fields", {}))
        with contextlib.suppress(OSError):
            sys.stderr.write(f"{line}\n")  # Looked up each time: the live panel replaces it.
            sys.stderr.flush()

    def catch_stop_signals(self) -> None:
        """From now on, a signal sets `stop_requested`. A second Ctrl-C ends the process at once."""

        def request_stop(*_: object) -> None:
            self.stop_requested = True
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        on_stop_signals(request_stop)

    def announce(self, text: str, **fields: object) -> None:
        if self._as_json:
            _log.info("%s", text, extra={"fields": fields})
        else:
            print(text, flush=True)

    @contextlib.contextmanager
    def live_status(self, fetch: Callable[[], Status], total_steps: int | None) -> Iterator[None]:
        """Show the status until the context ends: as a panel on a terminal, otherwise as lines."""
        if get_console().is_terminal and not self._as_json:
            # A large status takes a while to make, and training waits meanwhile.
            rate = min(2, _PARAMETERS_PER_SECOND / max(len(fetch().parameters), 1))
            with Live(get_renderable=lambda: panel(fetch(), total_steps), refresh_per_second=rate):
                yield
            return
        printed_episodes = printed_ranges = None

        def print_changes(_: object = None) -> None:
            nonlocal printed_episodes, printed_ranges
            status = fetch()
            progress, *ranges = plain_lines(status, total_steps)
            fields = {name: getattr(status, name) for name in _LOGGED_FIELDS}
            with contextlib.suppress(BrokenPipeError):  # The reader has gone, and the run goes on.
                if ranges != printed_ranges:
                    self.announce("\n".join([progress, *ranges]), **fields)
                elif status.episodes != printed_episodes:
                    self.announce(progress, **fields)
            printed_episodes, printed_ranges = status.episodes, ranges

        try:
            with periodic(_PRINT_SECONDS, print_changes):
                yield
        finally:
            print_changes()


def on_stop_signals(handler: Callable[..., object]) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup has it ignored.
        signal.signal(signal.SIGHUP, handler)
