"""Checks an address before a server listens on it."""

import ipaddress
import socket

from adr.client.wire import split_address
from adr.core.errors import InputError, UnavailableError


def socket_address(address: str) -> tuple[str, int]:
    """Return the host and the port as sockets take them: without the brackets of IPv6."""
    host, port = split_address(address)
    return host.strip("[]"), port


def check_address(address: str, option: str = "--listen") -> int:
    """Return the port, or a free one for 0. Unlike gRPC and MLflow, say why it cannot be had."""
    try:
        family, *_, target = socket.getaddrinfo(*socket_address(address), 0, socket.SOCK_STREAM)[0]
        with socket.create_server(target, family=family) as trial:
            return int(trial.getsockname()[1])
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0].lower()
        raise UnavailableError(
            f"cannot listen on {address}: {reason}. Choose another with {option}; "
            "port 0 picks a free one."
        ) from None


def is_loopback(address: str) -> bool:
    host, _ = socket_address(address)
    try:
        resolved = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UnavailableError(f"cannot listen on {address}: no such host.") from None
    return all(ipaddress.ip_address(target[0]).is_loopback for *_, target in resolved)


def check_exposure(address: str, missing_protection: str, insecure: bool) -> None:
    """Refuse to listen beyond loopback without protection, unless `--insecure` allows it."""
    if not is_loopback(address) and missing_protection and not insecure:
        raise InputError(
            f"other machines can reach {address}, and it lacks {missing_protection}. "
            "If all who can reach it may use it, pass --insecure."
        )
