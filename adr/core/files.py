"""Reading a user's files with clear errors, and writing files that survive a power cut."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

from adr.core.errors import DiskFullError, InputError


def read_file(path: Path, max_mebibytes: int | None = None) -> bytes:
    try:
        if max_mebibytes is not None and path.stat().st_size > max_mebibytes * 2**20:
            raise InputError(
                f"{path}: such a file may take {max_mebibytes} MiB, and this is larger."
            )
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def decode_text(content: bytes) -> str:
    """Decode text as editors and spreadsheets save it: UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit  # Here, since the slim distribution parses no text files.

    encodings = ["utf-8", "windows-1252", "latin-1"]  # The last takes any bytes.
    return UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""


def write_output(path: Path, content: bytes) -> None:
    """Write a file that the user asked for."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, so that a reader or a crash finds the old content or the new, whole."""
    partial = path.with_name(f".{path.name}.partial")
    with writing_to(path):
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        sync_folder(path.parent)


def make_folder(path: Path) -> None:
    """Make a folder and its parents, so that a power cut does not take them with their files."""
    new = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    for folder in new:
        sync_folder(folder.parent)


def sync_folder(path: Path) -> None:
    if not hasattr(os, "O_DIRECTORY"):  # Windows opens no folder, and journals its changes.
        return
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the errors of a full disk into `DiskFullError`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFullError(path) from None
        raise


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK)
