"""The values that no field of the model holds: delays, and the faults of sensors."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mjlab.envs import mdp

from adr.adapters.mujoco.model import NamedModel
from adr.adapters.quantities import GYRO, Quantities
from adr.core.arrays import Array
from adr.core.errors import InputError

TERM = "adr"
_POSITION, _VELOCITY, _SPIN = "position noise", "velocity noise", "gyroscope noise"


def event_of(env: Any) -> Any:
    """Return the reset event, which holds what the other terms share."""
    return env.event_manager.get_term_cfg(TERM).func


class Signals:
    """Each environment's levels, with a column for each of the entity's joints or for each axis."""

    def __init__(self, env: Any, entity: Any, named: NamedModel, quantities: Quantities) -> None:
        def by_joint(key: str, parts: list[str]) -> Any:
            named.joints(parts)  # Refuses an unknown one.
            in_config = {part.removeprefix(named.prefix): part for part in parts}
            return quantities.column(key, [in_config.get(name, "") for name in entity.joint_names])

        noisy = [part for part in quantities.channels("sensor.noise") if part not in GYRO]
        named.actuators(delayed := quantities.parts("actuator.delay"))
        self.columns = {
            _POSITION: by_joint("sensor.noise", noisy),
            _VELOCITY: by_joint("sensor.velocity_noise", quantities.parts("sensor.velocity_noise")),
            _SPIN: quantities.column("sensor.noise", GYRO),
            "delay": by_joint("actuator.delay", delayed),
            "bias": by_joint("sensor.bias", biased := quantities.channels("sensor.bias")),
        }
        self.levels = {
            name: torch.zeros((env.num_envs, len(column.highest)), device=env.device)
            for name, column in self.columns.items()
        }
        self._biased = [
            entity.joint_names.index(name.removeprefix(named.prefix)) for name in biased
        ]
        self._entity = entity

    def reset(self, env_ids: Any, values: Array) -> None:
        for name, level in self.levels.items():
            level[env_ids] = level.new_tensor(self.columns[name](values))
        if self._biased:
            entries = env_ids[:, None], self._biased
            self._entity.data.encoder_bias[entries] = self.levels["bias"][entries]


def add_noise(cfg: Any, quantities: Quantities, entity: str) -> None:
    """Put the config's noise in place of the terms' own, in the groups that have corruption on."""
    noisy = quantities.channels("sensor.noise")
    wanted = {
        _POSITION: bool(set(noisy) - set(GYRO)),
        _VELOCITY: bool(quantities.parts("sensor.velocity_noise")),
        _SPIN: bool(np.isin(GYRO, noisy).any()),
    }
    missing = {kind for kind, is_wanted in wanted.items() if is_wanted}
    for group in cfg.observations.values():
        for name, term in group.terms.items():
            if term is not None and wanted.get(kind := _kind_of(name, term, entity)):
                missing.discard(kind)
                if group.enable_corruption:
                    group.terms[name] = replace(term, func=_with_noise(term.func, kind), noise=None)
    if missing:
        raise InputError(
            f"{min(missing)} would do nothing: it needs one of mjlab's observation terms "
            "joint_pos_rel, joint_vel_rel and base_ang_vel."
        )


def _kind_of(name: str, term: Any, entity: str) -> str:
    if getattr(term.params.get("asset_cfg"), "name", entity) != entity:
        return ""
    kinds = {mdp.joint_pos_rel: _POSITION, mdp.joint_vel_rel: _VELOCITY, mdp.base_ang_vel: _SPIN}
    return kinds.get(term.func, _SPIN if name == "base_ang_vel" else "")


def _with_noise(function: Any, kind: str) -> Any:
    def with_noise(env: Any, **params: Any) -> Any:
        std = event_of(env).signals.levels[kind]
        if kind != _SPIN and "asset_cfg" in params:
            std = std[:, params["asset_cfg"].joint_ids]
        return function(env, **params) + std * torch.randn_like(std)

    return with_noise
