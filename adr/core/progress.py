"""The callback by which long-running work reports its progress."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the share of the work that is done. It may raise, to end the work."""
