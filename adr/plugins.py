"""Finds a user's own task, strategy or actuator, named as `module:attribute`."""

import importlib
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from adr.errors import InputError, suggest


def check_name(name: str, built_ins: Collection[str], noun: str) -> None:
    module, _, attribute = name.partition(":")
    if name not in built_ins and not (module and attribute):
        choices = f"{suggest(name, built_ins, 'Built in')} " if built_ins else ""
        raise InputError(
            f'no {noun} is called "{name}". {choices}Name your own as module:attribute.'
        )


def local_module(name: str, folder: Path) -> Path | None:
    """Make the module importable from `folder` or from here, and return its file if it is there."""
    module, colon, _ = name.partition(":")
    if not colon:
        return None
    places = (folder.resolve(), Path.cwd())
    # They stay on the path, which an embedded Ray's workers get too.
    sys.path.extend(str(place) for place in places if str(place) not in sys.path)
    return next((file for place in places if (file := place / f"{module}.py").is_file()), None)


def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f'cannot load "{name}": {type(error).__name__}: {error}.') from error


def build(name: str, protocol: type, *arguments: object) -> Any:
    """Call what `name` names, and check that the result has the protocol's members."""
    factory, noun = load(name), protocol.__name__.lower()
    try:
        built = factory(*arguments)
    except Exception as error:
        raise InputError(f'cannot build "{name}": {type(error).__name__}: {error}.') from error
    members = [*protocol.__annotations__, *(key for key in vars(protocol) if key[0] != "_")]
    if missing := [member for member in members if not hasattr(built, member)]:
        raise InputError(f'"{name}" is not a usable {noun}. It lacks: {", ".join(missing)}.')
    return built
