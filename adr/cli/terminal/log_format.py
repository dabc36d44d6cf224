"""How a service speaks: to people, or as one JSON object a line."""

import contextlib
import datetime
import json
import logging
import os
import sys
from collections.abc import Iterator

import typer

from adr.cli.options import LogFormat
from adr.core.errors import AdrError


@contextlib.contextmanager
def logging_as(format: LogFormat) -> Iterator[None]:
    logger, printer = logging.getLogger("adr"), _Printer()
    logger.addHandler(printer)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if format is LogFormat.text:
        yield
        return
    printer.setFormatter(_Json())
    logging.getLogger().addHandler(printer)
    logging.captureWarnings(True)
    os.environ.setdefault("RAY_LOG_TO_DRIVER", "0")  # What workers print stays in Ray's own logs.
    try:
        yield
    except AdrError as error:
        logger.error("%s", error)
        raise typer.Exit(2) from None


class _Printer(logging.Handler):
    """Looks the stream up for each message, because the live view replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.write(f"{self.format(record)}\n")
            sys.stderr.flush()


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.datetime.fromtimestamp(record.created, datetime.UTC)
        line = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": super().format(record),
        }
        return json.dumps(line | getattr(record, "fields", {}))
