"""The arguments and options that several commands share, with their checks."""

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from adr.core.errors import InputError, suggest

DEFAULT_ADDRESS = "127.0.0.1:50051"
HELD = 3  # The exit code for a measurement that must not count.

ConfigSource = Annotated[
    str,
    typer.Argument(
        metavar="CONFIG",
        help="A YAML file, or a built-in task, such as pendulum, cartpole, push or locomotion.",
    ),
]
RunDirectoryArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run directory.")]
Listen = Annotated[
    str, typer.Option(metavar="HOST:PORT", help="Where to listen. Port 0 picks a free one.")
]
Server = Annotated[
    str,
    typer.Option(
        metavar="HOST:PORT",
        help="The service. ADR_TOKEN and ADR_CA say how to reach a secured one.",
    ),
]
ReadServer = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help=f"Ask a service. [default: {DEFAULT_ADDRESS}]"),
]
ReadDirectory = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="Read a run directory instead.")
]
Experiment = Annotated[
    str | None, typer.Option(metavar="NAME", help="Refuse a service that runs another experiment.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="HEADER=CHANNEL", help="Read a column as a channel. Repeatable."
    ),
]
Real = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=V", help="A hidden value; the others are nominal. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def check_name(name: str | None, known: Collection[str], noun: str) -> None:
    if name is not None and name not in known:
        raise InputError(f'no {noun} "{name}". {suggest(name, known, f"{noun.title()}s")}')


def check_output(path: Path | None, option: str, inputs: Iterable[Path | None]) -> None:
    """Refuse a file to write before the work is done, rather than after."""
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{path}: {option} needs the name of a file, in a folder that exists.")
    if path is not None and path.resolve() in [file.resolve() for file in inputs if file]:
        raise InputError(f"{path}: {option} would overwrite one of the inputs. Name a new file.")


def parse_columns(texts: Iterable[str] | None) -> dict[str, str]:
    return dict(_split(text, "--column", "HEADER=CHANNEL") for text in texts or ())


def parse_value(text: str, option: str) -> tuple[str, float]:
    name, value = _split(text, option, "NAME=VALUE")
    try:
        return name, float(value)
    except ValueError:
        raise InputError(f'{option} {text}: "{value}" is not a number.') from None


def print_notes(notes: Sequence[str]) -> None:
    """Say what was left out of logs or repaired in them, apart from a command's output."""
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def _split(text: str, option: str, form: str) -> tuple[str, str]:
    left, _, right = text.rpartition("=")
    if not (left and right):
        raise InputError(f"{option} {text}: write {form}.")
    return left.strip(), right.strip()
