"""Which column of a log holds which channel."""

from collections.abc import Mapping, Sequence

from adr.errors import InputError, suggest

_REQUIRED = ("command", "position")
_OPTIONAL = ("velocity", "torque")


def required_channels(joints: Sequence[str]) -> list[str]:
    """Return `time`, every joint's command, then every joint's position."""
    return ["time", *(f"{joint}.{signal}" for signal in _REQUIRED for joint in joints)]


def check_mapping(mapping: Mapping[str, str], joints: Sequence[str]) -> None:
    """Refuse a mapping of headers to channels that this robot lacks."""
    optional = [f"{joint}.{signal}" for signal in _OPTIONAL for joint in joints]
    channels = required_channels(joints) + optional
    for header, channel in mapping.items():
        if channel not in channels:
            raise InputError(
                f'"{header}" is mapped to "{channel}", which is no channel of this robot. '
                + suggest(channel, channels, "Channels")
            )


def match_columns(
    headers: Sequence[str], channels: Sequence[str], mapping: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return the columns that claim each channel. Letter case and outer spaces do not matter.

    A mapped header wins over one that bears the channel's own name.
    """
    mapped = {_plain(header): channel for header, channel in mapping.items()}
    plain = [_plain(header) for header in headers]
    return {
        channel: [column for column, header in enumerate(plain) if mapped.get(header) == channel]
        or [
            column
            for column, header in enumerate(plain)
            if header == _plain(channel) and header not in mapped
        ]
        for channel in channels
    }


def present(mapping: Mapping[str, str], headers: Sequence[str]) -> dict[str, str]:
    plain = set(map(_plain, headers))
    return {header: channel for header, channel in mapping.items() if _plain(header) in plain}


def _plain(header: str) -> str:
    return header.strip().removeprefix("#").strip().casefold()
