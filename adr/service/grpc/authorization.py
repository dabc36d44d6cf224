"""Authorizes gRPC calls: the role that each call needs, and the roles that each token has."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from adr.client.credentials import Identity, check_token, read_authority, read_identity
from adr.core.errors import AccessError, InputError
from adr.core.files import decode_text, read_file

Role = Literal["read", "submit", "train", "administer"]
_ROLES: tuple[Role, ...] = get_args(Role)
# Every other call needs "administer".
_CALLS_BY_ROLE: list[tuple[Role | None, set[str]]] = [
    (None, {"Check", "Watch"}),  # Health checks carry no token.
    ("read", {"GetStatus", "GetRanges", "WatchRanges", "GetHistory", "GetPolicy"}),
    ("read", {"ListMeasurements", "GetReceipt", "GetRandomization", "ServerReflectionInfo"}),
    ("submit", {"SubmitValue", "SubmitValues", "SubmitLogs", "SubmitOutcomes"}),
    ("train", {"Assign", "Report", "Abandon"}),
]
_REQUIRED_ROLES = {method: role for role, methods in _CALLS_BY_ROLE for method in methods}
_TOKENS_VARIABLE = "ADR_TOKENS"


class UnknownTokenError(AccessError):
    """The refusal of a call that has no token, or one that the service does not know."""


@dataclass(frozen=True)
class AccessPolicy:
    """The TLS and the tokens of a service. Without tokens, whoever connects may do everything."""

    identity: Identity | None = None  # The service's certificate and key, for TLS.
    client_authority: bytes | None = None  # Who signs the clients' certificates, for mutual TLS.
    roles_by_digest: Mapping[bytes, frozenset[Role]] = field(default_factory=dict, repr=False)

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

    def authorize(self, method: str, header: str) -> str:
        """Refuse a call unless its `authorization` header allows it. Return the token, if known."""
        scheme, _, token = header.partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        roles = self.roles_of(token)
        required = _REQUIRED_ROLES.get(method, "administer")
        if required is not None and not roles:
            problem = "does not know this token" if token else "needs a token"
            raise UnknownTokenError(f"the service {problem}. Set ADR_TOKEN or ADR_TOKEN_FILE.")
        if required is not None and required not in roles:
            raise AccessError(f'{method} needs a token with the role "{required}".')
        return token if self.roles_by_digest and roles else ""

    def roles_of(self, token: str) -> frozenset[Role]:
        if not self.roles_by_digest:
            return frozenset(_ROLES)
        # The time that it takes to look up a digest tells nothing of a token.
        return self.roles_by_digest.get(_digest(token), frozenset())

    @property
    def missing_protection(self) -> str:
        """What keeps it from being safe on a network, if anything does."""
        missing = [] if self.identity else ["TLS (--tls-cert and --tls-key)"]
        if not (self.roles_by_digest or self.client_authority):
            missing.append("credentials (--tokens or --client-ca)")
        return " and ".join(missing)


def _parse_tokens(text: str, source: str) -> dict[bytes, frozenset[Role]]:
    """Return the roles by digest. No message quotes a line, since any word may be a token."""
    tokens: dict[bytes, frozenset[Role]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := re.sub(r"(^|\s)#.*", "", line).replace(", ", ",").split()):
            continue
        where = f"{source}: line {number}"
        roles = {"read", *words[0].split(",")}
        if len(words) != 2 or not roles.issubset(_ROLES):
            known = ", ".join(_ROLES)
            raise InputError(f"{where}: write ROLE TOKEN, or ROLE,ROLE TOKEN. Roles: {known}.")
        check_token(words[1], where)
        if (digest := _digest(words[1])) in tokens:
            raise InputError(f"{where}: an earlier line has this token. Write ROLE,ROLE TOKEN.")
        tokens[digest] = frozenset(role for role in _ROLES if roles & {role, "administer"})
    if not tokens:
        raise InputError(f"{source}: holds no token. Write a line ROLE TOKEN for each.")
    return tokens


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
