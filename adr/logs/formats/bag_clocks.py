"""Puts the topics of a bag on one clock.

A message has its publisher's stamp, and the time at which it was recorded. Stamps are exact, but
each computer has its own clock, and an offset between two would be fitted as a delay.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import InputError

SAME_CLOCK = 0.0045  # Seconds between two topics' offsets
_LONGEST_LATENCY = 0.25
_MAX_SCATTER = 0.05  # Of the offsets. With more, the bag was not recorded live.
_MIN_DRIFT = 0.002  # Less is noise. A simulation's clock may run at any rate.
_PROMPTEST = 95  # The percentile of the offsets that stands for no latency


@dataclass(frozen=True)
class TopicTimes:
    """The two times of each message on a topic, in seconds. A stamp of 0 is none."""

    stamps: Array
    recorded: Array

    @cached_property
    def is_stamped(self) -> bool:
        """Whether the stamps tell the messages apart. Some publishers set theirs only once."""
        return len(np.unique(self.stamps[self.stamps > 0])) > len(self.stamps) / 2

    @cached_property
    def offset(self) -> Callable[[Array], Array]:
        """How far the publisher's clock is ahead of the recorder's, at times of the latter."""
        if not self.is_stamped:
            return np.zeros_like
        recorded, offsets = self._offsets
        start, drift = recorded[0], 0.0
        if np.ptp(recorded) > 1:
            drift = np.polyfit(recorded - start, offsets - offsets[0], 1)[0]
            drift *= abs(drift) > _MIN_DRIFT
        first = np.percentile(offsets - drift * (recorded - start), _PROMPTEST)
        return lambda time: first + drift * (time - start)

    @property
    def is_live(self) -> bool:
        recorded, offsets = self._offsets
        latencies = self.offset(recorded) - offsets
        return not self.is_stamped or bool(np.median(latencies) < _MAX_SCATTER)

    def own_times(self) -> Array:
        estimated = self.recorded + self.offset(self.recorded)
        return np.where((self.stamps > 0) & self.is_stamped, self.stamps, estimated)

    @property
    def _offsets(self) -> tuple[Array, Array]:
        given = self.stamps > 0
        return self.recorded[given], (self.stamps - self.recorded)[given]


class BagClock:
    """The clock of the first of these topics that has stamps, or else that of the recorder.

    With `trusts_stamps`, a user has said that there is only one.
    """

    def __init__(self, topics: Mapping[str, TopicTimes], trusts_stamps: bool) -> None:
        stamped = (name for name, times in topics.items() if times.is_stamped)
        self._name = None if trusts_stamps else next(stamped, None)
        self._topics = topics
        self.notes: list[str] = []

    def from_recorded(self, recorded: Array) -> Array:
        return recorded + self._topics[self._name].offset(recorded) if self._name else recorded

    def times_of(self, topic: str) -> Array:
        times = self._topics[topic]
        return times.own_times() + self._shift(topic, times)

    def starts_of(self, topic: str, times: TopicTimes) -> Array:
        """Return when trajectories begin. Their stamps may lie ahead on purpose, or be 0."""
        starts, is_stamped = (
            np.where(times.stamps > 0, times.stamps, times.recorded),
            times.stamps > 0,
        )
        recorders = ~is_stamped
        if is_stamped.any():
            lead = np.median((times.stamps - times.recorded)[is_stamped])
            own_lead = np.median((times.stamps - self.from_recorded(times.recorded))[is_stamped])
            recorders |= abs(lead) < abs(own_lead)
        if not recorders.any():
            return starts
        shift = self._shift(topic, TopicTimes(0 * starts, times.recorded))
        return np.where(recorders, starts + shift, starts)

    def _shift(self, topic: str, times: TopicTimes) -> Array | float:
        if self._name is None or topic == self._name:
            return 0.0
        reference = self._topics[self._name]
        shift = reference.offset(times.recorded) - times.offset(times.recorded)
        size = float(np.median(shift))
        is_live = reference.is_live and times.is_live
        if (times.is_stamped and not is_live) or np.abs(shift).max() <= SAME_CLOCK:
            return 0.0
        other = f"those of {topic}" if times.is_stamped else f"the recorder, which times {topic}"
        way = "ahead of" if size > 0 else "behind"
        found = f"two clocks: the stamps of {self._name} are {abs(size):.3g} s {way} {other}"
        # No latency puts a stamp after its recording.
        may_be_latency = np.abs(shift).max() < _LONGEST_LATENCY and (times.is_stamped or size < 0)
        if not is_live or may_be_latency:
            raise InputError(
                f"the bag may have {found}. If the clocks differ, pass --column recorded=time. "
                "If one topic only took longer to reach the recorder, pass --column stamp=time."
            )
        self.notes.append(f"the bag has {found}. They were aligned by the times of recording.")
        return shift
