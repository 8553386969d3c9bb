"""Reading the values that are stored once by content."""

from collections.abc import Iterable
from typing import Any

import msgspec
import sqlalchemy as sa

from whypod.store import encoding
from whypod.store.database import chunks
from whypod.store.tables import contents


class Contents:
    """One cluster's values. Each is decoded once, so whatever is built from them shares them."""

    def __init__(self, cluster_id: int) -> None:
        self.cluster_id = cluster_id
        self._bodies: dict[int, bytes] = {}
        self._values: dict[tuple[int, Any], Any] = {}

    def fetch(self, connection: sa.Connection, ids: Iterable[int | None]) -> None:
        missing = sorted(each for each in set(ids) if each is not None and each not in self._bodies)
        query = sa.select(contents.c.id, contents.c.body).where(contents.c.cluster_id == self.cluster_id)
        for chunk in chunks(missing):
            for content_id, body in connection.execute(query.where(contents.c.id.in_(chunk))):
                self._bodies[content_id] = body

    def get(self, content_id: int, value_type: Any) -> Any:
        """A value that has been fetched."""
        try:
            return self._values[content_id, value_type]
        except KeyError:
            value = msgspec.convert(encoding.decode(self._bodies[content_id]), value_type)
            self._values[content_id, value_type] = value
            return value
