"""Retries what can fail for a while, such as a call to a service that is restarting."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Result = TypeVar("Result")
Error = TypeVar("Error", bound=Exception)


def retry(
    attempt: Callable[[], Result],
    on: type[Error],
    pauses: Iterable[float],
    *,
    when: Callable[[Error], bool] = lambda _: True,
    sleep: Callable[[float], object] = time.sleep,
) -> Result:
    """Call `attempt` until it returns, with the next of `pauses` (in seconds) after each failure.

    An error is raised if it is not of the type `on`, if `when` rejects it, or if no pause is left.
    """
    remaining = iter(pauses)
    while True:
        try:
            return attempt()
        except on as error:
            pause = next(remaining, None) if when(error) else None
            if pause is None:
                raise
        sleep(pause)


def backoff(first: float, longest: float, deadline: float) -> Iterator[float]:
    """Yield pauses that double, until one would end after `deadline`, on the monotonic clock."""
    pause = first
    while time.monotonic() + pause < deadline:
        yield pause * random.uniform(0.5, 1)  # Without jitter, all clients would return together.
        pause = min(2 * pause, longest)
