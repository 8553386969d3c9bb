"""From rows of `pods` to the pods as they were at a moment."""

import sys
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from whypod.kube.base import Millis
from whypod.kube.pods import Owner, Pod, WaitStatus
from whypod.kube.podspec import PodSpec
from whypod.store.contents import Contents
from whypod.store.database import Row, chunks
from whypod.store.pod_labels import LabelSet, join_labels
from whypod.store.tables import pod_statuses, pods

_END_OF_TIME = 2**62
_STORED_LABEL_SET = tuple[LabelSet]


def _getter(*columns: str) -> "itemgetter[Any]":
    """Reading a row by position is several times faster than by name."""
    return itemgetter(*map(pods.c.keys().index, columns))


_content_ids = _getter("spec_id", "labels_id", "traits_id", "pinned_node_id", "node_id")
_identity = _getter("id", "uid", "namespace", "name", "created_at")
_own_values = _getter("owner_name_length", "controller_uid", "ordinal")
_progress = _getter("bound_at", "start_time", "accepted_at", "deletion_time", "terminating_at", "running_at")
_running_at = _getter("running_at")


class PodDecoder:
    """The pods from one decoder share their equal parts."""

    def __init__(self, contents: Contents, at: Millis | None = None) -> None:
        self._contents = contents
        self._at = _END_OF_TIME if at is None else at
        self._owners: dict[tuple[int, str], Owner] = {}
        self._has_own_values: dict[int, bool] = {}

    def decode(self, connection: sa.Connection, rows: Sequence[Row]) -> list[Pod]:
        """The rows must have the columns of `pods`, in their order."""
        self._contents.fetch(connection, {content_id for ids in map(_content_ids, rows) for content_id in ids})
        pending = [row.id for row in rows if (since := _running_at(row)) is None or since > self._at]
        statuses = self._statuses(connection, pending)
        return [self._pod(row, statuses) for row in rows]

    def _statuses(self, connection: sa.Connection, pod_ids: list[int]) -> dict[int, WaitStatus]:
        c, other = pod_statuses.c, pod_statuses.alias().c
        newest = sa.select(sa.func.max(other.start_at)).where(
            other.cluster_id == c.cluster_id, other.pod_id == c.pod_id, other.start_at <= self._at
        )
        query = sa.select(c.pod_id, c.status_id, c.since).where(
            c.cluster_id == self._contents.cluster_id, c.start_at == newest.scalar_subquery(), c.status_id.is_not(None)
        )
        rows = [row for chunk in chunks(pod_ids) for row in connection.execute(query.where(c.pod_id.in_(chunk)))]
        self._contents.fetch(connection, (row.status_id for row in rows))
        return {row.pod_id: replace(self._contents.get(row.status_id, WaitStatus), since=row.since) for row in rows}

    def _pod(self, row: Row, statuses: dict[int, WaitStatus]) -> Pod:
        content, at = self._contents.get, self._at
        row_id, uid, namespace, name, created_at = _identity(row)
        spec_id, labels_id, traits_id, pinned_node_id, node_id = _content_ids(row)
        owner_name_length, controller_uid, ordinal = _own_values(row)
        bound_at, start_time, accepted_at, deletion_time, terminating_at, running_at = _progress(row)

        traits: Pod = content(traits_id, Pod)
        owner = traits.owner
        if owner and owner_name_length:
            key = traits_id, name[:owner_name_length]
            owner = self._owners.get(key) or self._owners.setdefault(key, replace(owner, name=key[1]))
        (labels,) = content(labels_id, _STORED_LABEL_SET)
        if labels_id not in self._has_own_values:
            self._has_own_values[labels_id] = not all(isinstance(value, str) for value in labels.values())
        if self._has_own_values[labels_id]:
            labels = join_labels(labels, name, owner.name if owner else "", controller_uid, ordinal)

        return replace(
            traits,
            uid=uid,
            name=name,
            namespace=sys.intern(namespace),
            spec=content(spec_id, PodSpec),
            labels=labels,
            owner=owner,
            pinned_node=content(pinned_node_id, str) if pinned_node_id else "",
            node_name=content(node_id, str) if node_id and (bound_at is None or bound_at <= at) else "",
            running=running_at is not None and running_at <= at,
            created_at=created_at,
            start_time=start_time if accepted_at is not None and accepted_at <= at else None,
            deletion_time=deletion_time if terminating_at is not None and terminating_at <= at else None,
            status=statuses.get(row_id, traits.status),
        )
