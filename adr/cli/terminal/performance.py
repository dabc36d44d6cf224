"""Says in words why the ranges are where they are, and how the policy does along them."""

from adr.cli.terminal.status import format_value
from adr.core.status import ParameterStatus, Performance, Reason, Status

_REASONS: dict[Reason, str] = {
    "pinned": "pinned",
    "frozen": "frozen",
    "measurement": "held by a measurement",
    "center": "the policy fails even at the center",
    "limit": "at its limit",
    "joint": "held in by the success of all ranges together",
    "settled": "settled",
    "evidence": "too little evidence",
}
_BLOCKS = "▁▂▃▄▅▆▇█"


def overview_lines(status: Status) -> list[str]:
    """Return three lines a parameter: success from low to high, then each edge with its reason."""
    lines = []
    for name, parameter in status.parameters.items():
        rates = [interval.success_rate for interval in parameter.bins]
        top = len(_BLOCKS) - 1
        profile = "".join("·" if rate is None else _BLOCKS[round(rate * top)] for rate in rates)
        note = "  seems to have no effect" if parameter.no_effect else ""
        lines.append(f"{name}  {profile}{note}".rstrip())
        for side, edge in parameter.sides.items():
            value = format_value(edge.performance.low, parameter.limits)
            tried = f"; success {_success(edge.performance)}" if edge.performance.episodes else ""
            lines.append(f"  {side:<4} {value:>8}  {_REASONS[edge.reason]}{tried}")
    return lines


def table_lines(name: str, parameter: ParameterStatus) -> list[str]:
    """Return a table of success and return, at both edges and in every bin between them."""
    low_edge, high_edge = (edge.performance for edge in parameter.sides.values())
    lines = [f"{name:<24}{'success (95% interval)':<32}return (95% interval)"]
    for row in (low_edge, *parameter.bins, high_edge):
        low, high = (format_value(end, parameter.limits) for end in (row.low, row.high))
        span = low if low == high else f"{low} to {high}"
        label = f"at {low}" if row.low == row.high else span
        returned = ""
        if row.mean_return is not None:
            returned = f"{row.mean_return:.4g} ({row.return_low:.4g} to {row.return_high:.4g})"
        lines.append(f"  {label:<22}{_success(row):<32}{returned}".rstrip())
    return lines


def _success(performance: Performance) -> str:
    if not performance.episodes:
        return "no episodes"
    interval = f"{performance.success_low:.0%} to {performance.success_high:.0%}"
    return f"{performance.success_rate:.0%} of {performance.episodes} ({interval})"
