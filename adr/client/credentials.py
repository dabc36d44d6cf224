"""Reads a client's token and certificates, and says what is wrong with them. gRPC would not."""

import json
import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from adr.core.errors import InputError
from adr.core.files import read_file
from adr.core.measurements import PathLike

_SHORTEST_TOKEN, _LONGEST_TOKEN = 16, 1024  # characters


@dataclass(frozen=True)
class Identity:
    """A certificate with its chain, and its private key, as PEM."""

    certificate: bytes
    key: bytes = field(repr=False)


@dataclass(frozen=True)
class Credentials:
    """A client's token and TLS settings."""

    token: str | None = field(default=None, repr=False)
    authority: bytes | None = None  # the certificates to trust; without them there is no TLS
    identity: Identity | None = None


def client_credentials(
    token: str | None, ca: PathLike | None, cert: PathLike | None, key: PathLike | None
) -> Credentials:
    """Read and check the credentials. What is not given comes from the environment."""
    if token := token or os.environ.get("ADR_TOKEN"):
        token = token.strip()
        check_token(token, "the token")
    elif file := os.environ.get("ADR_TOKEN_FILE"):
        content = read_file(Path(file))
        # Not `decode_text`, whose library the slim distribution lacks. A token is ASCII.
        token = content.decode(json.detect_encoding(content), errors="replace").strip()
        check_token(token, file)
    ca = ca or os.environ.get("ADR_CA")
    cert = cert or os.environ.get("ADR_CERT")
    key = key or os.environ.get("ADR_KEY")
    if bool(cert) != bool(key) or (cert and not ca):
        raise InputError(
            "a client's certificate (ADR_CERT) goes with its key (ADR_KEY), and with the "
            "authority that signed the service's (ADR_CA)."
        )
    identity = read_identity(Path(cert), Path(key)) if cert and key else None
    return Credentials(token or None, read_authority(Path(ca)) if ca else None, identity)


def check_token(token: str, where: str) -> None:
    """Refuse a malformed token, without showing it."""
    fits = _SHORTEST_TOKEN <= len(token) <= _LONGEST_TOKEN
    if not (fits and token.isascii() and token.isprintable() and " " not in token):
        raise InputError(
            f"{where}: a token has {_SHORTEST_TOKEN} to {_LONGEST_TOKEN} ASCII characters, and no "
            "spaces. Make one with: openssl rand -hex 32"
        )


def read_authority(path: Path) -> bytes:
    content = read_file(path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise InputError(f"{path}: holds no certificate in PEM format.") from None
    return content


def read_identity(certificate: Path, key: Path) -> Identity:
    identity = Identity(read_authority(certificate), read_file(key))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"{key}: not the private key of {certificate}, in PEM format without a passphrase."
        ) from None
    return identity
