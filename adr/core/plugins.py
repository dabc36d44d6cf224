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
    """Refuse a name that is neither built in nor of the form `module:attribute`."""
    module, _, attribute = name.partition(":")
    if name not in built_ins and not (module and attribute):
        choices = f"{suggest(name, built_ins, 'Built in')} " if built_ins else ""
        raise InputError(
            f'no {noun} is called "{name}". {choices}Name your own as module:attribute.'
        )


def local_modules(names: Iterable[str], folder: Path) -> tuple[Path, ...]:
    """Make modules importable from `folder` or the cwd. Return the files and packages there.

    Those that they import from there are included, so that all of them can travel together.
    """
    pending = [name.partition(":")[0] for name in names if ":" in name]
    folders = (folder.resolve(), Path.cwd()) if pending else ()
    # They stay on the path, which the run's other processes get too.
    sys.path.extend(path for path in map(str, folders) if path not in sys.path)
    sources: dict[str, Path | None] = {"adr": None}
    while pending:
        package = pending.pop().partition(".")[0]
        if package in sources or not package.isidentifier():
            continue
        source = sources[package] = _find_source(package, folders)
        if source is not None:
            pending += [name for file in files_of([source]).values() for name in _imports(file)]
    return tuple(filter(None, sources.values()))


def files_of(modules: Iterable[Path]) -> dict[str, Path]:
    """Return the modules' files by relative name, with the data files of packages."""
    files = {}
    for module in modules:
        for file in sorted(module.rglob("*")) if module.is_dir() else [module]:
            name = file.relative_to(module.parent)
            hidden = any(part.startswith((".", "__pycache__")) for part in name.parts)
            if file.is_file() and not hidden:
                files[name.as_posix()] = file
    return files


def _find_source(module: str, folders: Collection[Path]) -> Path | None:
    for folder in folders:
        if (folder / module / "__init__.py").is_file():
            return folder / module
        if (folder / f"{module}.py").is_file():
            return folder / f"{module}.py"
    # A folder without __init__.py is a package only if nothing installed has its name.
    spec = PathFinder.find_spec(module)
    locations = map(Path, (spec and spec.submodule_search_locations) or ())
    return next((location for location in locations if location.parent in folders), None)


def _imports(file: Path) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes()))) if file.suffix == ".py" else []
    except (OSError, SyntaxError, ValueError):
        return []  # Importing it will say what is wrong.
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    absolute = [node for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return names + [node.module for node in absolute if node.module]


def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f'cannot load "{name}": {type(error).__name__}: {error}.') from error


def build(name: str, protocol: type, *arguments: object, optional: Collection[str] = ()) -> Any:
    """Call the factory `name`, and check that the result has the protocol's members."""
    factory = load(name)
    try:
        built = factory(*arguments)
    except Exception as error:
        raise InputError(f'cannot build "{name}": {type(error).__name__}: {error}.') from error
    members = [*protocol.__annotations__, *(key for key in vars(protocol) if key[0] != "_")]
    if missing := [
        member for member in members if not (member in optional or hasattr(built, member))
    ]:
        noun = protocol.__name__.lower()
        raise InputError(f'"{name}" is not a usable {noun}. It lacks: {", ".join(missing)}.')
    return built
