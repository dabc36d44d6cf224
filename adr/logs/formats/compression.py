"""Unpacks files that are compressed as a whole, within the limit on a measurement's size."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager

from adr.core.errors import InputError
from adr.core.measurements import MAX_LOG_BYTES, check_log_size

GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_CHUNK = 2**20


class Unpacker:
    """Counts the bytes of one measurement as they are unpacked."""

    def __init__(self) -> None:
        self._size = 0

    def unpacked(self, content: bytes) -> bytes:
        if not content.startswith((GZIP, ZSTD)):
            return content
        with damage_refused("this compressed file"):
            # The first pass only counts, so that a file that is too large takes no memory.
            with _open(content) as stream:
                while chunk := stream.read(_CHUNK):
                    self._size += len(chunk)
                    check_log_size(self._size)
            with _open(content) as stream:
                return stream.read(MAX_LOG_BYTES)


@contextmanager
def damage_refused(what: str, advice: str = "", path: str = "") -> Iterator[None]:
    """Turn whatever a format's library raises into a plain error, without a temporary `path`."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        package = (error.name or "").partition(".")[0].replace("backports", "rosbags")
        raise InputError(f"reading {what} needs {package}: pip install {package}") from None
    except Exception as error:
        cause = (
            " ".join(str(error).replace(path, "").split())[:200].rstrip(".") or type(error).__name__
        )
        raise InputError(f"{what} cannot be read: {cause}. {advice}".strip()) from None


def _open(content: bytes) -> io.BufferedIOBase:
    if content.startswith(GZIP):
        return gzip.GzipFile(fileobj=io.BytesIO(content))
    from rosbags.rosbag2.reader import zstd  # type: ignore[attr-defined]  # Whichever it has.

    return zstd.ZstdFile(io.BytesIO(content))
