"""Limits how often something may happen."""


class RateLimiter:
    """A token bucket: a steady rate, with room for bursts."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._tokens = self._burst = burst
        self._time = 0.0

    def try_acquire(self, now: float) -> bool:
        earned = max(now - self._time, 0) * self._per_second
        self._tokens = min(self._tokens + earned, self._burst)
        self._time = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True
