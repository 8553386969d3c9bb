"""API tokens. Only their digests are kept."""

import json
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from whypod.errors import ConflictError
from whypod.kube.base import Millis
from whypod.store.database import Database
from whypod.store.tables import api_tokens


@dataclass(frozen=True, slots=True)
class TokenRecord:
    name: str
    digest: bytes
    scopes: list[str]
    created_at: Millis
    expires_at: Millis | None

    def has_expired(self, now: Millis) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[TokenRecord]:
        """By name."""
        with self._database.read() as connection:
            rows = connection.execute(sa.select(api_tokens).order_by(api_tokens.c.name))
            return [TokenRecord(**{**row, "scopes": json.loads(row["scopes"])}) for row in rows.mappings()]

    def add(self, token: TokenRecord) -> None:
        with self._database.write() as connection:
            try:
                connection.execute(api_tokens.insert(), asdict(token) | {"scopes": json.dumps(token.scopes)})
            except sa.exc.IntegrityError:
                raise ConflictError(f"There is a token {token.name!r}. Revoke it, or choose another name.") from None

    def remove(self, name: str) -> bool:
        """Whether there was one."""
        with self._database.write() as connection:
            return connection.execute(api_tokens.delete().where(api_tokens.c.name == name)).rowcount > 0
