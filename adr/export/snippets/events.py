"""Turns ranges into the source of a dict of event terms, in a simulator's dialect."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from adr.config import Config
from adr.config.randomization import randomization_of
from adr.core.status import Status
from adr.sim.model.names import expand


@dataclass(frozen=True)
class Span:
    """The range of one quantity of one part, in SI units. `nominal` is the model file's value."""

    name: str
    low: float
    high: float
    nominal: float = 0.0
    is_log: bool = False

    @property
    def key(self) -> str:
        return f"{self.name.partition('.')[0]}.{self.name.rpartition('.')[2]}"

    @property
    def pattern(self) -> str:
        """The part's name as a regular expression, without the prefix that a scene gave it."""
        return re.escape(self.name.partition(".")[2].rpartition(".")[0].rpartition("/")[2])

    def ends(self, minus: float = 0.0, over: float = 1.0) -> str:
        return f"({(self.low - minus) / over:.6g}, {(self.high - minus) / over:.6g})"

    @property
    def distribution(self) -> str:
        return '"log_uniform"' if self.is_log else '"uniform"'


Event = tuple[str, Mapping[str, str]]  # A function's name, and the source of each parameter


@dataclass(frozen=True)
class Dialect:
    """How one simulator writes events. `event` returns None for what it has no function for."""

    notes: str
    preamble: str
    event: Callable[[Span, Mapping[str, Span]], Event | None]


def spans_of(config: Config, status: Status) -> Iterator[Span]:
    """Yield the ranges, and the config's fixed values as ranges without width."""
    rig, randomization = config.require_rig("a snippet"), randomization_of(config)
    for name, now in status.parameters.items():
        if name in config.custom_names:
            yield Span(name, now.low, now.high)
        for target, unit in randomization.targets[name].items():
            low, high = sorted((unit * now.low, unit * now.high))
            is_log = now.scale == "log" and low > 0
            yield Span(target, low, high, expand(target, rig)[target], is_log)
    for name, value in randomization.fixed.items():
        yield Span(name, value, value, expand(name, rig)[name])


def snippet(dialect: Dialect, spans: Sequence[Span], status: Status) -> str:
    by_name = {span.name: span for span in spans}
    terms, left_out = [], []
    for span in spans:
        if (event := dialect.event(span, by_name)) is None:
            left_out.append(f"#   {span.name}: {span.low:.6g} to {span.high:.6g}")
            continue
        function, parameters = event
        terms += [f'    "{_identifier(span.name)}": EventTermCfg(']
        terms += [f"        func={function},", '        mode="startup",', "        params={"]
        terms += [f'            "{key}": {source},' for key, source in parameters.items()]
        terms += ["        },", "    ),"]
    heading = f"The ranges of {status.experiment!r}, version {status.version}. {dialect.notes}"
    heading += (
        " Each value is drawn by itself, also where adr shares a draw or knows a correlation."
    )
    lines = textwrap.wrap(heading, 100, initial_indent="# ", subsequent_indent="# ")
    if left_out:
        lines += [
            "#",
            "# No event sets these, so add them yourself. They are in SI units:",
            *left_out,
        ]
    return "\n".join([*lines, "", dialect.preamble, "", "EVENTS = {", *terms, "}", ""])


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)
