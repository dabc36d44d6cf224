"""Checks an address before a server listens on it."""

import ipaddress
import socket

from adr.client.wire import split_address
from adr.core.errors import InputError, UnavailableError


def check_address(address: str, option: str = "--listen") -> int:
    """Return the port, or a free one for 0. Unlike gRPC and MLflow, say why it cannot be had."""
    host, port = split_address(address)
    try:
        family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(place, family=family) as trial:
            return int(trial.getsockname()[1])
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0].lower()
        raise UnavailableError(
            f"cannot listen on {address}: {reason}. Choose another with {option}; "
            "port 0 picks a free one."
        ) from None


def check_exposure(address: str, lacks: str, insecure: bool) -> None:
    host = split_address(address)[0].strip("[]")
    try:
        places = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UnavailableError(f"cannot listen on {address}: no such host.") from None
    local = all(ipaddress.ip_address(place[0]).is_loopback for *_, place in places)
    if lacks and not (local or insecure):
        raise InputError(
            f"other machines can reach {address}, and it lacks {lacks}. "
            "If all who can reach it may use it, pass --insecure."
        )
