"""Finds a time limit outside a wrapper, whose truncations never pass through it."""

import inspect
import logging
from typing import Any

from gymnasium.wrappers import TimeLimit

_CUTS_BEFORE_WARNING = 10

_log = logging.getLogger(__name__)


class TimeLimits:
    """The limits at which an episode is over for the caller."""

    def __init__(self) -> None:
        self._outer: list[TimeLimit[Any, Any]] = []
        self._last_cut = self._equal_cuts = 0

    def is_last_step(self) -> bool:
        """Tell whether the step that is under way reaches a limit. Each counts its own steps."""
        for limit in self._outer:
            if (limit._elapsed_steps or 0) + 1 >= limit._max_episode_steps:
                return True
        return False

    def on_reset(self, wrapper: Any, cut_after: int) -> None:
        """A wrapper has no link to those around it, but their `reset` has called its own."""
        self._outer, frame = [], inspect.currentframe()
        while frame is not None:
            caller = frame.f_locals.get("self") if frame.f_code.co_name == "reset" else None
            if isinstance(caller, TimeLimit) and caller.unwrapped is wrapper.unwrapped:
                self._outer.append(caller)
            frame = frame.f_back
        if cut_after > 1:
            self._equal_cuts = self._equal_cuts + 1 if cut_after == self._last_cut else 1
            self._last_cut = cut_after
            if self._equal_cuts == _CUTS_BEFORE_WARNING:
                _log.warning(
                    "Episodes are reset after %d steps, and count for nothing. If that is their "
                    "time limit, set it with gymnasium.wrappers.TimeLimit.",
                    cut_after,
                )
