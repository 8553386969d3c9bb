"""The history and the cluster states as one scope sees them. A request has no other way to the store."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

import msgspec

from whypod.core import cursors
from whypod.core.errors import ForbiddenError, NotFoundError
from whypod.core.time import Millis
from whypod.fleet.cache.heads import Heads
from whypod.fleet.cache.states import StateCache, WantedMoments
from whypod.fleet.scope.redactor import Redactor
from whypod.fleet.scope.scope import Scope
from whypod.history.clusters import ClusterRecord
from whypod.history.pages import Page
from whypod.history.pending import PendingFilter, WaitingPod, WaitingWorkload
from whypod.history.reports import Figures, ReportQuery
from whypod.history.search import NODE, POD, NameMatch, NameSearch
from whypod.history.spans import SpanFilter
from whypod.history.state_parts import StatePart
from whypod.kube.cluster import ALL_NAMESPACES, ClusterInfo
from whypod.kube.text_types import Holds
from whypod.placement.state.cluster_state import ClusterState
from whypod.settings import Settings
from whypod.store.present.fleet_index import FleetIndex
from whypod.store.reader import PAGE_SIZE, HistoryReader
from whypod.store.store import Store

T = TypeVar("T")

_MOST_INFOS_KEPT = 256
_PODS_AT_ONCE = 1000


class ScopedReader(HistoryReader):
    """Reads only the scope's clusters and namespaces, takes aliases, and redacts each result. It is thread-safe."""

    def __init__(
        self,
        store: Store,
        states: StateCache,
        index: FleetIndex,
        settings: Settings,
        scope: Scope,
        redactor: Redactor | None,
    ) -> None:
        self.visible_in = cache(partial(scope.visible_in, settings))
        scope_filter = None if scope.is_whole_fleet(settings) else self.visible_in
        self.shows_users = scope.shows_users(settings)
        database = store.database if self.shows_users else store.database.without_users()
        super().__init__(database, scope_filter, index)
        self.scope = scope
        self.redactor = redactor
        self.records_in = lru_cache(1)(self._records_in)
        self._unredacted = HistoryReader(database, scope_filter, index)
        self._node_names = store.alias_inputs.node_names
        self._states = states
        self._moments: WantedMoments | None = None
        self._newest_info = lru_cache(_MOST_INFOS_KEPT)(self._read_info)
        self.cached_past_nodes = lru_cache(_MOST_INFOS_KEPT)(lambda cluster, at, _: self.past_nodes(cluster, at))
        """`past_nodes`, which is read again only when a further argument changes."""

    def redact(self, value: T) -> T:
        """Hide what the scope may not see of nodes. Call it for values from the settings; results have had it."""
        return self.redactor.redact(value) if self.redactor else value

    def redact_input(self, value: T, holds: Holds | None = None) -> T:
        """Replace the node labels in a caller's input with their aliases, so that it matches the redacted states."""
        return self.redactor.redact_input(value, holds) if self.redactor else value

    def _unredact(self, value: T, *, is_about_labels: bool = False) -> T:
        if self.redactor is None:
            return value
        stored: Any = value
        if self.redactor.policy.hides_taint_values:
            if isinstance(value, SpanFilter) and value.value and not is_about_labels:
                raise ForbiddenError("Your scope hides the values of taints. Filter by key instead.")
            if isinstance(value, ReportQuery):
                stored = replace(value, hides_taint_values=True)
        result: T = self.redactor.unredact(stored)
        return result

    def _records_in(self, heads: Heads) -> dict[str, ClusterRecord]:
        """The scope's clusters among the heads, by name."""
        return {name: self.redact(each) for name, each in heads.records.items() if self.visible_in(name) is not None}

    def state(self, record: ClusterRecord, at: Millis | None, *, part: StatePart | None = None) -> ClusterState:
        """The cluster's state. It has every namespace's pods, since all take room, and knows which may be named."""
        visible = self.visible_in(record.name)
        if visible is None:
            raise NotFoundError(f"There is no cluster {record.name!r}.")
        state = self._states.state(record, at, self.redactor, part=part, among=self._moments)
        return state.restricted_to(visible)

    def info_of(self, record: ClusterRecord, at: Millis | None) -> ClusterInfo:
        """`cluster_info` as of the record's newest snapshot, or of `at`. The newest is cached."""
        return self._newest_info(record) if at is None else self._read_info(record, at)

    def _read_info(self, record: ClusterRecord, at: Millis | None = None) -> ClusterInfo:
        info = self.cluster_info(record.name, record.as_of if at is None else at)
        # Release 0.1.0 did not record when each kind was imported.
        if record.imported and record.as_of is not None and at is None and not info.imported_at:
            imported_at = {kind: {ALL_NAMESPACES: record.as_of} for kind in info.known_kinds}
            return msgspec.structs.replace(info, imported_at=imported_at)
        return info

    # For the methods below, redacting the result is not enough.

    def report(self, question: ReportQuery, first: int = PAGE_SIZE, after: str | None = None) -> Page[Figures]:
        """A page of a report. Its cursor holds the last row's group, which may be a node, so it is encrypted."""
        read = partial(super().report, question, first)
        return _with_encrypted_cursors(self.redactor, read, after) if self.redactor else read(after)

    def waiting_pods(
        self, filter: PendingFilter, at: Millis | None = None, first: int = PAGE_SIZE, after: str | None = None
    ) -> Page[WaitingPod]:
        """A page of pending pods. Its cursor is encrypted, since a static pod's name ends in its node's."""
        read = partial(super().waiting_pods, filter, at, first)
        if self.redactor and self.redactor.policy.hides_node_names:
            return _with_encrypted_cursors(self.redactor, read, after)
        return read(after)

    def waiting_workloads(
        self, filter: PendingFilter, at: Millis | None = None, first: int = PAGE_SIZE, after: str | None = None
    ) -> Page[WaitingWorkload]:
        """A page of pending workloads.

        A pod without a controller is its own workload, and only the pod tells whether it is named after its node. So
        those pods are redacted first, which makes the redactor remember their aliases.
        """
        if not (self.redactor and self.redactor.policy.hides_node_names):
            return super().waiting_workloads(filter, at, first, after)
        wanted = self._unredact(filter)
        page = self._unredacted.waiting_workloads(wanted, at, first, after)
        unseen = {(each.cluster, each.key) for each in page.items if each.key.kind == POD}
        clusters, namespaces = {cluster for cluster, _ in unseen}, {key.namespace for _, key in unseen}
        narrowed = replace(wanted, clusters=sorted(clusters), namespaces=sorted(namespaces))
        cursor, has_next = None, True
        while unseen and has_next:
            pods = self._unredacted.waiting_pods(narrowed, at, _PODS_AT_ONCE, cursor)
            self.redact([each.pod for each in pods.items if each.pod.is_static])
            unseen -= {(each.cluster, each.workload) for each in pods.items}
            cursor, has_next = pods.end_cursor, pods.has_next
        # What is still unseen has stopped waiting between the two reads.
        return self.redact(page.with_items([each for each in page.items if (each.cluster, each.key) not in unseen]))

    def find_names(self, searches: Sequence[NameSearch], at: Millis | None = None) -> list[NameMatch]:
        """Search by name. Where node names are hidden, a node is found only by its alias, and a static pod never.

        Hits on parts of those names would spell them out letter by letter.
        """
        if not (self.redactor and self.redactor.policy.hides_node_names):
            return super().find_names(searches, at)
        found = self._unredacted.find_names([_by_alias(each, self.redactor) for each in searches], at)
        endings = {each.name: _endings(each.name) for each in found if each.kind == POD}
        nodes = set(self._node_names(set().union(*endings.values()))) if endings else set()
        return self.redact([each for each in found if each.kind != POD or nodes.isdisjoint(endings[each.name])])


def _with_encrypted_cursors(redactor: Redactor, read: Callable[[str | None], Page[T]], after: str | None) -> Page[T]:
    # Importing it takes 8 MB, and few processes need it.
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    cipher = AESSIV(hashlib.sha256(b"cursors" + redactor.aliases.salt).digest())
    if after:
        try:
            after = cipher.decrypt(cursors.to_bytes(after), None).decode()
        except (InvalidTag, ValueError):
            raise cursors.UnknownCursorError from None
    page = read(after)
    return replace(page, end_cursor=page.end_cursor and cursors.to_text(cipher.encrypt(page.end_cursor.encode(), None)))


def _endings(pod_name: str) -> set[str]:
    return {pod_name[dash.end() :] for dash in re.finditer("-", pod_name)}


def _by_alias(wanted: NameSearch, redactor: Redactor) -> NameSearch:
    name = redactor.aliases.original(wanted.text)
    if name == wanted.text or (wanted.kinds is not None and NODE not in wanted.kinds):
        return replace(wanted, without_nodes=True)
    return replace(wanted, text=name, kinds=[NODE])
