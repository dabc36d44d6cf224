"""Says in words why the ranges are where they are, and how the policy does along them."""

from adr.cli.terminal.status import number
from adr.core.status import ParameterStatus, Performance, Reason, Status

_REASONS: dict[Reason, str] = {
    "pinned": "pinned",
    "frozen": "frozen",
    "measurement": "held by a measurement",
    "center": "the policy fails even at the center",
    "limit": "at its limit",
    "settled": "settled",
    "evidence": "too little evidence",
}
_BLOCKS = "▁▂▃▄▅▆▇█"


def overview_lines(status: Status) -> list[str]:
    """Three lines a parameter: success from low to high, then each edge with its reason."""
    lines = []
    for name, parameter in status.parameters.items():
        profile = "".join(
            "·"
            if each.success_rate is None
            else _BLOCKS[round(each.success_rate * (len(_BLOCKS) - 1))]
            for each in parameter.bins
        )
        note = "  seems to have no effect" if parameter.no_effect else ""
        lines.append(f"{name}  {profile}{note}".rstrip())
        for side, each in parameter.sides.items():
            edge = number(each.performance.low, parameter.limits)
            tried = f"; success {_success(each.performance)}" if each.performance.episodes else ""
            lines.append(f"  {side:<4} {edge:>8}  {_REASONS[each.reason]}{tried}")
    return lines


def table_lines(name: str, parameter: ParameterStatus) -> list[str]:
    """Success and return at both edges and in every bin between them."""
    low, high = (side.performance for side in parameter.sides.values())
    lines = [f"{name:<24}{'success (95% interval)':<32}return (95% interval)"]
    for each in (low, *parameter.bins, high):
        ends = dict.fromkeys(number(end, parameter.limits) for end in (each.low, each.high))
        place = " to ".join(ends) if each.low != each.high else f"at {next(iter(ends))}"
        returned = (
            ""
            if each.mean_return is None
            else f"{each.mean_return:.4g} ({each.return_low:.4g} to {each.return_high:.4g})"
        )
        lines.append(f"  {place:<22}{_success(each):<32}{returned}".rstrip())
    return lines


def _success(each: Performance) -> str:
    if not each.episodes:
        return "no episodes"
    interval = f"{each.success_low:.0%} to {each.success_high:.0%}"
    return f"{each.success_rate:.0%} of {each.episodes} ({interval})"
