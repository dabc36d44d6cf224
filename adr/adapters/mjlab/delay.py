"""Delays the joints' targets by each environment's own time, ahead of the servo loops.

mjlab's own delay is in whole physics steps, and is the same for all joints of a group.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from mjlab.managers.action_manager import ActionTerm, ActionTermCfg

from adr.adapters.mjlab.signals import event_of


@dataclass(kw_only=True)
class DelayCfg(ActionTermCfg):  # type: ignore[misc]
    """The config of `Delay`."""

    def build(self, env: Any) -> "Delay":
        return Delay(self, env)


class Delay(ActionTerm):  # type: ignore[misc]
    """An action term without actions. It runs in each physics step, after the other terms."""

    action_dim = 0

    def __init__(self, cfg: DelayCfg, env: Any) -> None:
        super().__init__(cfg, env)
        signals = event_of(env).signals
        self._seconds = signals.levels["delay"]
        self._step = env.physics_dt
        length = math.floor(signals.columns["delay"].highest.max() / self._step) + 2
        # A ring of the position, velocity and effort targets: (steps, 3, environments, joints)
        self._past = torch.zeros((length, 3, *self._seconds.shape), device=env.device)
        self._newest = 0

    @property
    def raw_action(self) -> Any:
        return self._seconds[:, :0]

    def process_actions(self, actions: Any) -> None:
        pass

    def apply_actions(self) -> None:
        data, length = self._entity.data, len(self._past)
        targets = data.joint_pos_target, data.joint_vel_target, data.joint_effort_target
        self._newest = (self._newest + 1) % length
        self._past[self._newest] = torch.stack(targets)
        steps = self._seconds / self._step
        index = (self._newest - steps.long()).expand(1, 3, -1, -1)
        newer, older = (self._past.gather(0, (index - back) % length)[0] for back in (0, 1))
        for target, delayed in zip(targets, torch.lerp(newer, older, steps.frac()), strict=True):
            target[:] = delayed

    def reset(self, env_ids: Any = None) -> None:
        """No command outlives its episode: the servos held their places, and the motors idled."""
        self._past[:, 0, env_ids] = self._entity.data.joint_pos[env_ids]
        self._past[:, 1:, env_ids] = 0
