"""Decides what a change of config means for a run that is resumed."""

from dataclasses import dataclass
from typing import Any

from adr.config import Config, config_document
from adr.core.errors import InputError
from adr.sim.model.formats import read_model
from adr.sim.model.model_file import ModelFile
from adr.store import RunDirectory

_ACTION_KEYS = ("joints", "pose", "action_scale")


@dataclass(frozen=True)
class ConfigChanges:
    """The differences between a config and the one that the run last had."""

    keys: list[str]  # such as `adaptation.max_margin`
    restarted: frozenset[str] = frozenset()  # the parameters with a new `range` to start from

    @property
    def affect_fits(self) -> bool:
        """Whether fits to the logs would come out differently."""
        return any(key.startswith(("parameters.", "robot.")) for key in self.keys)


def stored_settings(config: Config) -> dict[str, Any]:
    """Return the config in the form that a run stores, to compare it with the next."""
    document = config_document(config, None)
    if config.simulation and (network := config.simulation.model.rig.network):
        del document["robot"]["network"]  # Unlike the rest of that section, it may change.
        document["network"] = network.digest()
    return document | {"order": list(config.space.names)}


def config_changes(
    earlier: dict[str, Any], config: Config, directory: RunDirectory
) -> ConfigChanges:
    """List what changed. Another robot or task is refused: nothing learned would still hold."""
    now = stored_settings(config)
    if earlier.get("task") != now.get("task"):
        mismatch = f"the task {earlier.get('task', '(none)')}, not {now.get('task', '(none)')}"
    elif earlier.get("robot") != now.get("robot"):
        mismatch = f"another robot section: {earlier.get('robot', '(none)')}"
    elif config.simulation and not _is_stored(file := config.simulation.file, directory):
        stored = directory.model_file(file.format)
        mismatch = f"another robot: the {file.format.upper()} differs from {stored}"
    elif keys := _changed_meanings(earlier, now):
        mismatch = f"another {keys[0]}"
    else:
        restarted = frozenset(
            name
            for name, section in now["parameters"].items()
            if section.get("range") not in (None, earlier["parameters"].get(name, {}).get("range"))
        )
        return ConfigChanges(_changed_keys(earlier, now), restarted)
    raise InputError(f"{directory.path}: holds a run of {mismatch}. Choose another directory.")


def _is_stored(file: ModelFile, directory: RunDirectory) -> bool:
    stored = directory.model_file(file.format)
    return stored.exists() and read_model(stored).robot == file.robot


def _changed_meanings(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Return the changed keys that say what the policy's actions or the stored values mean."""
    before, after = earlier.get("locomotion", {}), now.get("locomotion", {})
    keys = [f"locomotion.{key}" for key in _ACTION_KEYS if before.get(key) != after.get(key)]
    return keys + [
        f"parameters.{name}.relative"
        for name, section in now["parameters"].items()
        if earlier["parameters"].get(name, section).get("relative") != section.get("relative")
    ]


def _changed_keys(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    keys = [
        f"{section}.{key}"
        for section in ("parameters", "adaptation", "locomotion")
        for key in earlier.get(section, {}) | now.get(section, {})
        if earlier[section].get(key) != now[section].get(key)
    ]
    if earlier.get("network") != now.get("network"):
        keys.append("robot.network")
    if earlier.get("policy") != now.get("policy"):
        keys.append("policy")
    if not keys and earlier["order"] != now["order"]:
        keys.append("the order of the parameters")
    return keys
