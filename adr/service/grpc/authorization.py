"""Who may reach a service, and what each token may do."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from adr.client.credentials import Identity, check_token, read_authority, read_identity
from adr.core.errors import InputError
from adr.core.files import decode_text, read_file

Role = Literal["read", "submit", "train", "administer"]
ROLES: frozenset[Role] = frozenset(get_args(Role))

_TOKENS_VARIABLE = "ADR_TOKENS"


@dataclass(frozen=True)
class AccessPolicy:
    identity: Identity | None = None
    """The service's own. Without it there is no TLS."""
    client_authority: bytes | None = None
    """Who signs the clients' certificates, for mutual TLS."""
    roles: Mapping[bytes, frozenset[Role]] = field(default_factory=dict, repr=False)
    """By the digest of each token. Without any, whoever connects may do everything."""

    @classmethod
    def read(
        cls, cert: Path | None, key: Path | None, client_ca: Path | None, tokens: Path | None
    ) -> "AccessPolicy":
        if bool(cert) != bool(key) or (client_ca and not cert):
            raise InputError("TLS needs both --tls-cert and --tls-key, and --client-ca needs TLS.")
        roles = _parse_tokens(decode_text(read_file(tokens)), str(tokens)) if tokens else {}
        # Taken out of the environment, which Ray and the other processes would inherit.
        if (text := os.environ.pop(_TOKENS_VARIABLE, None)) is not None:
            roles |= _parse_tokens(text.replace(";", "\n"), _TOKENS_VARIABLE)
        identity = read_identity(cert, key) if cert and key else None
        return cls(identity, read_authority(client_ca) if client_ca else None, roles)

    def roles_of(self, token: str) -> frozenset[Role]:
        """Looking a digest up tells nothing of a token by the time that it takes."""
        return self.roles.get(_digest(token), frozenset()) if self.roles else ROLES

    @property
    def lacks(self) -> str:
        """What keeps it from being safe on a network, if anything does."""
        tls = [] if self.identity else ["TLS (--tls-cert and --tls-key)"]
        known = self.roles or self.client_authority
        return " and ".join(tls + ([] if known else ["credentials (--tokens or --client-ca)"]))


def _parse_tokens(text: str, source: str) -> dict[bytes, frozenset[Role]]:
    """No message quotes a line, since any word of it may be a token."""
    tokens: dict[bytes, frozenset[Role]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := re.sub(r"(^|\s)#.*", "", line).replace(", ", ",").split()):
            continue
        where, named = f"{source}: line {number}", words[0].split(",")
        if len(words) != 2 or not ROLES.issuperset(named):
            raise InputError(
                f"{where}: write ROLE TOKEN, or ROLE,ROLE TOKEN. "
                f"Roles: {', '.join(get_args(Role))}."
            )
        check_token(words[1], where)
        if (digest := _digest(words[1])) in tokens:
            raise InputError(f"{where}: an earlier line has this token. Write ROLE,ROLE TOKEN.")
        all_roles = "administer" in named
        tokens[digest] = frozenset(role for role in ROLES if all_roles or role in (*named, "read"))
    if not tokens:
        raise InputError(f"{source}: holds no token. Write a line ROLE TOKEN for each.")
    return tokens


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
