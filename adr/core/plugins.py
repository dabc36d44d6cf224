"""Finds a user's own task, strategy or actuator, named as `module:attribute`."""

import ast
import importlib
import sys
from collections.abc import Collection, Iterable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from adr.core.errors import InputError, suggest


def check_name(name: str, built_ins: Collection[str], noun: str) -> None:
    module, _, attribute = name.partition(":")
    if name not in built_ins and not (module and attribute):
        choices = f"{suggest(name, built_ins, 'Built in')} " if built_ins else ""
        raise InputError(
            f'no {noun} is called "{name}". {choices}Name your own as module:attribute.'
        )


def local_modules(names: Iterable[str], folder: Path) -> tuple[Path, ...]:
    """Make modules importable from `folder` or from here. Return the files and packages there.

    Those that they import from there are included, so that all of them can travel together.
    """
    wanted = [name.partition(":")[0] for name in names if ":" in name]
    places = (folder.resolve(), Path.cwd()) if wanted else ()
    # They stay on the path, which the run's other processes get too.
    sys.path.extend(str(place) for place in places if str(place) not in sys.path)
    found: dict[str, Path | None] = {"adr": None}
    while wanted:
        if (top := wanted.pop().partition(".")[0]) not in found:
            found[top] = source = _source(top, places)
            for file in files_of([source] if source else []).values():
                wanted += _imports(file) if file.suffix == ".py" else []
    return tuple(filter(None, found.values()))


def files_of(modules: Iterable[Path]) -> dict[str, Path]:
    """Return their files by relative name, with the data in a package."""
    files = {
        file.relative_to(module.parent): file
        for module in modules
        for file in (sorted(module.rglob("*")) if module.is_dir() else [module])
    }
    return {
        name.as_posix(): file
        for name, file in files.items()
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }


def _source(module: str, places: Iterable[Path]) -> Path | None:
    for place in places if module.isidentifier() else ():
        if (place / module / "__init__.py").is_file():
            return place / module
        if (place / f"{module}.py").is_file():
            return place / f"{module}.py"
    # A folder without __init__.py is a package only if nothing installed has its name.
    spec = PathFinder.find_spec(module) if module.isidentifier() else None
    folders = map(Path, (spec and spec.submodule_search_locations) or ())
    return next((each for each in folders if each.parent in places), None)


def _imports(file: Path) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return []  # Importing it will say what is wrong.
    plain = [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    sources = [node for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return plain + [node.module for node in sources if node.module]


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
