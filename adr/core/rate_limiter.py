"""A rate with room for bursts: a token bucket."""


class RateLimiter:
    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._left, self._time = burst, 0.0

    def try_acquire(self, now: float) -> bool:
        """Take one if there is one left."""
        earned = max(now - self._time, 0) * self._per_second
        self._left, self._time = min(self._left + earned, self._burst), now
        if self._left < 1:
            return False
        self._left -= 1
        return True
