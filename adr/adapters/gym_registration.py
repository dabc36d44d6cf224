"""Registers the built-in tasks with Gymnasium, whichever of the two packages is imported first.

This takes an import hook, because no public way exists. Gymnasium 1.0 removed its plugin entry
points, and `gymnasium.register` needs Gymnasium imported. `import adr` cannot import it: that would
load NumPy before the `adr` command has limited NumPy's threads, and slow every command's start.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


def register_environments() -> None:
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _GymnasiumFinder())


def _register(gymnasium: ModuleType) -> None:
    for task in ("pendulum", "cartpole", "push", "quadruped", "locomotion", "reach"):
        name = f"adr/{task.capitalize()}-v0"
        gymnasium.register(name, entry_point="adr.rl.gym_env:TaskEnv", kwargs={"config": task})


class _GymnasiumFinder:
    """An import hook that gives Gymnasium the loader below."""

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "gymnasium" else None
        if spec is not None and spec.origin is not None:
            spec.loader = _RegisteringLoader(name, spec.origin)
        return spec


class _RegisteringLoader(SourceFileLoader):
    """A loader that registers the tasks once Gymnasium is imported."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _register(module)
