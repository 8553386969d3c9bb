"""The names of a cluster's workloads, nodes and pools, in a form that is quick to search for a part of one."""

import sys
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import msgspec
import sqlalchemy as sa

from whypod.history.search import NODE, POOL
from whypod.history.spans import NodeState
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.codec import encoding
from whypod.store.codec.contents import read_contents
from whypod.store.db.database import Row, using
from whypod.store.db.tables import node_spans

WORKLOAD_COLUMNS = ("cluster_id", "id", "kind", "namespace", "name", "body", "parts")
OWNER_FIELD = "owner"
LABEL_FIELDS = ("labels", "templateLabels")
BACKSTAGE_LABEL = "backstage.io/kubernetes-id"

_span = node_spans.table.c
_NODES = using(node_spans.by_end, sa.select(_span.node_name, _span.value)).where(
    _span.cluster_id == sa.bindparam("cluster"),
    _span.end_at.is_(None),
    _span.key == NodeState.PRESENT.value,
    _span.id < sa.bindparam("staged_from", type_=sa.BigInteger),
)


class Named(msgspec.Struct, frozen=True, gc=False):
    """A workload, a node or a pool."""

    cluster_id: int
    kind: str
    name: str
    namespace: str = ""
    row_id: int = 0
    owner: tuple[str, str] | None = None
    """The kind and name of the workload that owns it."""
    backstage_id: str = ""
    """The id of its entity in Backstage, if it has that label and its labels were read."""


class NameIndex:
    """Finds objects by a part of their name. The names are one string, which Python searches without a loop."""

    def __init__(self, objects: Iterable[Named]) -> None:
        self.objects = tuple(objects)
        lines = [f"{each.name.lower()}\n" for each in self.objects]
        self._text = "".join(lines)
        self._ends = array("I", accumulate(map(len, lines)))

    def containing(self, text: str) -> Iterator[Named]:
        """The objects whose name contains a text, which is in lower case and has no line break."""
        start = 0
        while 0 <= (found := self._text.find(text, start)) < len(self._text):
            line = bisect_right(self._ends, found)
            yield self.objects[line]
            start = self._ends[line]


def nodes_and_pools_now(connection: sa.Connection, head: Row) -> NameIndex:
    rows = connection.execute(_NODES, {"cluster": head.id, "staged_from": head.next_id}).all()
    names = {(kind, name) for row in rows for kind, name in zip((NODE, POOL), row, strict=True) if name}
    return NameIndex(Named(head.id, kind, name) for kind, name in names)


def workload_fields(
    connection: sa.Connection, heads: Mapping[int, Row], rows: Iterable[Row], fields: Sequence[str]
) -> Iterator[tuple[Named, dict[str, Any]]]:
    """Decode rows that begin with the `WORKLOAD_COLUMNS`, with those of the fields that are set, as plain values."""
    by_cluster = defaultdict(list)
    ids: defaultdict[int, set[int]] = defaultdict(set)
    for cluster_id, *columns, body, parts in (row[: len(WORKLOAD_COLUMNS)] for row in rows):
        with encoding.decoding(heads[cluster_id].name):
            small, bulky = encoding.decode(body), encoding.decode(parts)
            values = {field: small[field] for field in fields if field in small}
            places = {field: bulky[field] for field in fields if field in bulky}
        by_cluster[cluster_id].append((columns, values, places))
        ids[cluster_id].update(places.values())
    for cluster_id, stored in read_contents(connection, ids).items():
        owners: dict[tuple[str, str], tuple[str, str]] = {}
        with encoding.decoding(heads[cluster_id].name):
            for (row_id, kind, namespace, name), values, places in by_cluster[cluster_id]:
                values |= {field: stored.get(content_id, Any) for field, content_id in places.items()}
                owner = values.pop(OWNER_FIELD, None)
                key = (owner["kind"], owner["name"]) if owner and owner["kind"] in WORKLOAD_KINDS else None
                shared_key = key and owners.setdefault(key, key)
                ids_in_labels = (labels[BACKSTAGE_LABEL] for labels in values.values() if BACKSTAGE_LABEL in labels)
                identity = cluster_id, sys.intern(kind), name, sys.intern(namespace), row_id
                yield Named(*identity, shared_key, sys.intern(next(ids_in_labels, ""))), values
