"""A fact of any kind but Pod as a row of `facts`, and back. Nothing here depends on a kind's fields."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from whypod.kube.base import Fact, to_plain
from whypod.kube.catalog import Sealed
from whypod.kube.cluster import ClusterInfo
from whypod.kube.kinds import KINDS
from whypod.kube.nodes import Node
from whypod.kube.pods import Owner
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store import encoding
from whypod.store.contents import Contents
from whypod.store.database import Row, getter
from whypod.store.tables import facts

CLUSTER_INFO = ClusterInfo.__name__
_LARGEST_INLINE_FIELD = 80
_NO_PARTS = encoding.encode({})
_stored_values = getter(facts, "kind", "namespace", "name", "uid", "body", "parts")


def fact_columns(fact: Fact, content_id: Callable[[object, bytes], int]) -> dict[str, Any]:
    fields = {name: value for name, value in to_plain(fact).items() if name not in ("uid", "namespace", "name")}
    bodies = {name: encoding.encode_plain(value) for name, value in fields.items()}
    bulky = [name for name, body in bodies.items() if len(body) > _LARGEST_INLINE_FIELD]
    parts = {name: content_id(fields.pop(name), bodies[name]) for name in bulky}
    return {
        "kind": fact.kind,
        "uid": fact.uid,
        "namespace": fact.namespace,
        "name": fact.name,
        "body": encoding.encode_plain(fields),
        "parts": encoding.encode_plain(parts),
    }


def is_readable(kind: str) -> bool:
    """A newer whypod on the same database may store further kinds."""
    return kind in KINDS or kind == CLUSTER_INFO


class FactDecoder:
    """The facts from one decoder share their bulky parts."""

    def __init__(self, contents: Contents, *, brief: bool = False) -> None:
        """`brief` leaves out the bulky fields that no filter reads: a node's images, and a workload's but its owner."""
        self._contents = contents
        self._brief = brief

    def decode(self, connection: sa.Connection, rows: Sequence[Row]) -> list[Fact]:
        return [each.open() for each in self.seal(connection, rows)]

    def seal(self, connection: sa.Connection, rows: Sequence[Row]) -> list[Sealed]:
        """The rows must begin with the columns of `facts`. Opening what it returns needs no database."""
        found = [
            _StoredFact(sys.intern(kind), sys.intern(namespace), name, uid, body, parts, self._contents)
            for kind, namespace, name, uid, body, parts in map(_stored_values, rows)
        ]
        if self._brief:
            found = list(map(_shortened, found))
        ids = (content_id for each in found for content_id in encoding.decode(each.parts).values())
        self._contents.fetch(connection, ids)
        return list(found)


class _StoredFact(Sealed, frozen=True):
    uid: str
    body: bytes
    parts: bytes
    contents: Contents

    def open(self) -> Fact:
        fact_type = ClusterInfo if self.kind == CLUSTER_INFO else KINDS[self.kind].fact_type
        fields = _fields(fact_type)
        small = {
            field.name: self.contents.shared(msgspec.convert(value, field.type))
            for name, value in encoding.decode(self.body).items()
            if (field := fields.get(name))
        }
        bulky = {
            field.name: self.contents.get(content_id, field.type)
            for name, content_id in encoding.decode(self.parts).items()
            if (field := fields.get(name))
        }
        return fact_type(uid=self.uid, name=self.name, namespace=self.namespace, **small, **bulky)

    @property
    def owner(self) -> Owner | None:
        for body in (self.body, self.parts):
            if b'"owner"' in body and (owner := encoding.decode(body, _Owned).owner):
                return owner if isinstance(owner, Owner) else self.contents.get(owner, Owner | None)
        return None


class _Owned(msgspec.Struct):
    owner: Owner | int | None = None
    """Among the parts, it is the id of a content."""


def _shortened(fact: _StoredFact) -> _StoredFact:
    parts = encoding.decode(fact.parts)
    if fact.kind in WORKLOAD_KINDS:
        parts = {name: content_id for name, content_id in parts.items() if name == "owner"}
    elif fact.kind == Node.__name__:
        parts.pop("images", None)
    return replace(fact, parts=encoding.encode_plain(parts) if parts else _NO_PARTS)


@cache
def _fields(fact_type: type[Fact]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(fact_type)}
