"""A fact of any kind but Pod as a row of `facts`, and back. Nothing here depends on a kind's fields."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa

from whypod.kube.base import Fact, to_plain
from whypod.kube.cluster import ClusterInfo
from whypod.kube.kinds import KINDS
from whypod.store import encoding
from whypod.store.contents import Contents
from whypod.store.database import Row

CLUSTER_INFO = ClusterInfo.__name__
_LARGEST_INLINE_FIELD = 80


def fact_columns(fact: Fact, content_id: Callable[[object], int]) -> dict[str, Any]:
    fields = {name: value for name, value in to_plain(fact).items() if name not in ("uid", "namespace", "name")}
    bulky = [name for name, value in fields.items() if len(encoding.encode(value)) > _LARGEST_INLINE_FIELD]
    parts = {name: content_id(fields.pop(name)) for name in bulky}
    return {
        "kind": fact.kind,
        "uid": fact.uid,
        "namespace": fact.namespace,
        "name": fact.name,
        "body": encoding.encode(fields),
        "parts": encoding.encode(parts),
    }


def is_readable(kind: str) -> bool:
    """A newer whypod on the same database may store further kinds."""
    return kind in KINDS or kind == CLUSTER_INFO


class FactDecoder:
    """The facts from one decoder share their equal parts."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._bodies: dict[tuple[str, bytes], dict[str, Any]] = {}

    def decode(self, connection: sa.Connection, rows: Sequence[Row]) -> list[Fact]:
        parts = [encoding.decode(row.parts) for row in rows]
        self._contents.fetch(connection, (content_id for each in parts for content_id in each.values()))
        return list(map(self._fact, rows, parts))

    def _fact(self, row: Row, parts: dict[str, int]) -> Fact:
        fact_type = ClusterInfo if row.kind == CLUSTER_INFO else KINDS[row.kind].fact_type
        fields = _fields(fact_type)
        small = self._bodies.get((row.kind, row.body))
        if small is None:
            small = self._bodies[row.kind, row.body] = {
                field.name: msgspec.convert(value, field.type)
                for name, value in encoding.decode(row.body).items()
                if (field := fields.get(name))
            }
        bulky = {
            field.name: self._contents.get(content_id, field.type)
            for name, content_id in parts.items()
            if (field := fields.get(name))
        }
        return fact_type(uid=row.uid, name=row.name, namespace=sys.intern(row.namespace), **small, **bulky)


@cache
def _fields(fact_type: type[Fact]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(fact_type)}
