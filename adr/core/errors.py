"""The errors that a user can fix. Each message says where, what and how."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

_MAX_NAMES_LISTED = 30


class AdrError(Exception):
    """The base of every error that `adr` raises on purpose."""


class InputError(AdrError, ValueError):
    """A config, log, value or request is wrong. Sending it again unchanged cannot help."""


class UnavailableError(AdrError):
    """A service, port, directory or cluster is not available now. Trying later may help."""


class AccessError(AdrError):
    """The service knows no such token, or the token's role does not allow the call."""


class TooLargeError(InputError):
    """A request exceeds a stated size limit."""


class BusyError(UnavailableError):
    """A stated limit is reached for now. Try again after `seconds`."""

    def __init__(self, message: str, seconds: float = 60.0) -> None:
        super().__init__(message)
        self.seconds = seconds


class DiskFullError(BusyError):
    """The disk is full. Nothing was written, and nothing was damaged."""

    def __init__(self, place: object, cause: str = "the disk is full") -> None:
        super().__init__(f"{place}: {cause}. Free some space there.")


class ProcessDiedError(AdrError):
    """A process ended in the middle of its work, which may be done again."""


@contextmanager
def error_prefix(where: str) -> Iterator[None]:
    """Start every line of an input's error with `where`."""
    try:
        yield
    except InputError as error:
        lines = (f"{where}: {line}" for line in str(error).splitlines())
        raise type(error)("\n".join(lines)) from error.__cause__


def suggest(unknown: str, known: Iterable[str], plural: str) -> str:
    """Return the tail of an unknown name's error: the closest name, then those that exist."""
    names = list(known)
    by_lowercase = {name.lower(): name for name in names}
    closest = difflib.get_close_matches(unknown.lower(), by_lowercase, n=1)
    guess = f'Did you mean "{by_lowercase[closest[0]]}"? ' if closest else ""
    return f"{guess}{plural}: {join_names(names, _MAX_NAMES_LISTED)}."


def join_names(names: Sequence[str], limit: int = 6) -> str:
    """Join names for a message, as in "a, b and 3 more"."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return f"{', '.join(names[:limit]) or 'none'}{more}"
