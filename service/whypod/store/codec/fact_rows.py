"""Converts a fact of any kind but Pod to a row of `facts`, and back. Nothing here depends on a kind's fields."""

import marshal
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from whypod.kube.base import Fact, to_plain
from whypod.kube.catalog import LazyFact
from whypod.kube.cluster import ClusterInfo
from whypod.kube.kinds import KINDS
from whypod.kube.nodes import Node
from whypod.kube.pods import Owner
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.codec import encoding
from whypod.store.codec.contents import Contents
from whypod.store.db.database import Row, chunks

CLUSTER_INFO = ClusterInfo.__name__
_LARGEST_INLINE_FIELD = 80
_FACTS_PER_PACK = 16
STORED_COLUMNS = ("kind", "namespace", "name", "uid", "body", "parts")

_Parts = dict[str, int]
_Stored = tuple[str, str, str, str, bytes, _Parts]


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
    """Whether this release knows the kind. A newer whypod on the same database may store others."""
    return kind in KINDS or kind == CLUSTER_INFO


class FactDecoder:
    """Decodes rows that have the `STORED_COLUMNS`. The facts from one decoder share their large fields."""

    def __init__(self, contents: Contents, *, brief: bool = False) -> None:
        """`brief` leaves out what the recorder does not read: images, and owned ReplicaSets' templates."""
        self._contents = contents
        self._brief = brief

    def decode(self, connection: sa.Connection, rows: Sequence[Row]) -> list[Fact]:
        return [_fact(self._contents, *each) for each in self._fetch(connection, rows)]

    def decode_lazily(self, connection: sa.Connection, cluster: str, rows: Sequence[Row]) -> Iterator[LazyFact]:
        """Make facts that are decoded on first use, without the database. Packed together, they take less memory."""
        for some in chunks(self._fetch(connection, rows), _FACTS_PER_PACK):
            bodies = self._contents.bodies(_content_ids(some))
            packed = marshal.dumps((cluster, self._contents.cluster_id, bodies, some))
            for place, (kind, namespace, name, _, body, parts) in enumerate(some):
                owner = self._owner(body, parts) if kind in WORKLOAD_KINDS else None
                yield _PackedFact(kind, namespace, name, owner, packed, place)

    def _owner(self, body: bytes, parts: _Parts) -> Owner | None:
        if "owner" in parts:
            owner: Owner | None = self._contents.decode(parts["owner"], Owner)
        else:
            owner = encoding.decode(body, _Owned).owner if b'"owner"' in body else None
        return owner and Owner(sys.intern(owner.kind), owner.name, sys.intern(owner.api_version))

    def _fetch(self, connection: sa.Connection, rows: Sequence[Row]) -> list[_Stored]:
        if not rows:
            return []
        stored_values = itemgetter(*map(rows[0]._fields.index, STORED_COLUMNS))
        found = [
            (sys.intern(kind), sys.intern(namespace), name, uid, body, self._wanted(kind, body, encoding.decode(parts)))
            for kind, namespace, name, uid, body, parts in map(stored_values, rows)
        ]
        self._contents.fetch(connection, _content_ids(found))
        return found

    def _wanted(self, kind: str, body: bytes, parts: _Parts) -> _Parts:
        if self._brief and kind == "ReplicaSet" and ("owner" in parts or b'"owner"' in body):
            parts.pop("template", None)
        if self._brief and kind == Node.__name__:
            parts.pop("images", None)
        return parts


class _Owned(msgspec.Struct):
    owner: Owner | None = None


class _PackedFact(LazyFact, frozen=True):
    packed: bytes
    place: int

    def open(self) -> Fact:
        cluster, contents, stored = _unpacked(self.packed)
        with encoding.decoding(cluster):
            return _fact(contents, *stored[self.place])


@lru_cache(maxsize=8)
def _unpacked(packed: bytes) -> tuple[str, Contents, list[_Stored]]:
    cluster, cluster_id, bodies, stored = marshal.loads(packed)
    return cluster, Contents(cluster_id, bodies), stored


def _content_ids(stored: list[_Stored]) -> list[int]:
    return [content_id for each in stored for content_id in each[-1].values()]


def _fact(contents: Contents, kind: str, namespace: str, name: str, uid: str, body: bytes, parts: _Parts) -> Fact:
    fact_type = ClusterInfo if kind == CLUSTER_INFO else KINDS[kind].fact_type
    fields = _fields(fact_type)
    inline = msgspec.structs.asdict(encoding.decode(body, _body_type(fact_type)))
    small = {field: contents.shared(value) for field, value in inline.items() if value is not msgspec.UNSET}
    bulky = {
        field.name: contents.get(content_id, field.type)
        for key, content_id in parts.items()
        if (field := fields.get(key))
    }
    return fact_type(uid=uid, name=name, namespace=namespace, **small, **bulky)


@cache
def _body_type(fact_type: type[Fact]) -> type[msgspec.Struct]:
    """A struct with a fact's fields, of which any may be absent. One call then decodes all that are in a body."""
    fields = [(each.name, each.type, msgspec.UNSET) for each in _fields(fact_type).values()]
    return msgspec.defstruct("Body", fields, rename={each.name: key for key, each in _fields(fact_type).items()})


@cache
def _fields(fact_type: type[Fact]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(fact_type)}
