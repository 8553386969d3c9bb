"""The API tokens that `whypod token create` has issued."""

from dataclasses import dataclass
from typing import Protocol

from whypod.core.time import Millis

AUDIT_SCOPE = "audit:"
"""With a cluster's name after it, this is the only scope of a token that posts the cluster's audit events."""


@dataclass(frozen=True, slots=True)
class TokenRecord:
    """An API token. Only its digest is kept."""

    name: str
    digest: bytes
    scopes: list[str]
    created_at: Millis
    expires_at: Millis | None

    @property
    def audited_cluster(self) -> str | None:
        """The cluster whose audit events it posts. None for a token that reads."""
        return next((each.removeprefix(AUDIT_SCOPE) for each in self.scopes if each.startswith(AUDIT_SCOPE)), None)

    def has_expired(self, now: Millis) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class Tokens(Protocol):
    """The stored tokens."""

    def all(self) -> list[TokenRecord]:
        """The tokens that have not been revoked, by name."""

    def add(self, token: TokenRecord) -> None:
        """Store a token. Raises `ConflictError` if its name is taken."""

    def remove(self, name: str) -> bool:
        """Revoke the token of that name. Returns whether there was one."""
