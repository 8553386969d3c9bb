"""Commits one cluster's snapshots."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Self, cast

import sqlalchemy as sa

from whypod.core.errors import ConflictError, InvalidInputError, UnavailableError
from whypod.core.time import Millis, format_time
from whypod.kube.cluster import ALL_NAMESPACES, ClusterInfo
from whypod.kube.devices import ResourceSlice
from whypod.kube.kinds import KINDS
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.snapshot import Change, Listing, Snapshot
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.codec.fact_rows import CLUSTER_INFO
from whypod.store.db.database import Database, Row
from whypod.store.db.tables import clusters, gaps, taint_spans
from whypod.store.writing.batch import Batch, discard_staged
from whypod.store.writing.device_taints import DEVICE_TAINT_KINDS, ChangeKeeper, DeviceTaintWriter, FactChange
from whypod.store.writing.facts import FactWriter
from whypod.store.writing.lease import Lease
from whypod.store.writing.nodes import NodePlace, NodeWriter
from whypod.store.writing.observations import Counts, KindObservations, ObjectObservation
from whypod.store.writing.pods import PodWriter
from whypod.store.writing.workloads import Owners, WorkloadWriter

REPLACED = "The cluster was replaced: another one now has this name."
"""The reason of the gap between the last snapshot of one cluster and the first of its replacement."""

_LONGEST_CLUSTER_NAME = 512
_NODE, _POD, _SLICE = Node.__name__, Pod.__name__, ResourceSlice.__name__


class ClusterWriter:
    """A `Sink` that holds the cluster's lease until it is closed. Use it from one thread at a time."""

    def __init__(
        self,
        database: Database,
        clock: Callable[[], Millis],
        cluster: str,
        interval: Millis | None,
        pool_labels: Sequence[str],
    ) -> None:
        if not 0 < len(cluster) <= _LONGEST_CLUSTER_NAME:
            raise InvalidInputError(f"A cluster's name must have between 1 and {_LONGEST_CLUSTER_NAME} characters.")
        self._interval = interval
        self._pool_labels = pool_labels
        self._lease = Lease(database, clock, cluster, interval)
        # What was sent to be published under each sequence, since the last commit that is known to have succeeded.
        self._unconfirmed: dict[int, Sequence[Listing | Change]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            # What cannot be cleaned now is left to the next writer.
            with suppress(ConflictError, UnavailableError):
                self._clean_head()
        finally:
            self._lease.release()

    def report_failure(self, reason: str) -> None:
        self._lease.update_cluster(failure=reason)

    def commit(self, snapshot: Snapshot) -> dict[str, Counts]:
        """Store a snapshot, and count its changes by kind.

        After `UnavailableError`, retry with the same snapshot or a larger one that contains it.
        """
        head = self._clean_head()
        at = self._time_of(snapshot, head)
        earliest = None if head.as_of is None else head.as_of + 1
        by_kind = _by_kind(self._not_yet_stored(snapshot, head))
        if snapshot.replaces_cluster:
            # A kind that the new cluster has not listed must not keep the objects of the old one.
            for kind in KINDS:
                if not any(isinstance(each, Listing) for each in by_kind[kind]):
                    by_kind[kind].append(Listing(kind, (), snapshot.at))
        observed = {
            kind: KindObservations(received, earliest, at, snapshot.clock_skew) for kind, received in by_kind.items()
        }
        first_at = head.first_at
        if first_at is None:
            listed = (each.first_listed_at for each in observed.values())
            first_at = max((moment for moment in listed if moment is not None), default=at)
        devices_since = head.devices_since
        if devices_since is None and _SLICE in observed and (listed_at := observed[_SLICE].first_listed_at) is not None:
            devices_since = max(listed_at, first_at)
        # A collector that cannot read nodes takes no snapshot. At worst it has skipped some.
        saw_nodes = self._interval is not None or _NODE in by_kind

        with Batch(self._lease, head) as batch:
            watched_until = _watched_until(batch, snapshot)
            counts = _record_facts(batch, observed, self._pool_labels, watched_until, snapshot.version)
            info_changed = _record_info(batch, snapshot, at if head.sequence else first_at, self._interval is None)
            changed = info_changed or any(each.has_changes for each in counts.values())
            was_unwatched = self._interval is not None and not snapshot.continuous
            if head.sequence and (was_unwatched or snapshot.replaces_cluster):
                reason = REPLACED if snapshot.replaces_cluster else head.failure or "The cluster was not being watched."
                batch.insert(gaps, {"start_at": watched_until, "end_at": at, "reason": reason})
            self._unconfirmed[batch.sequence] = tuple(snapshot.observations)
            batch.publish(
                revision=batch.sequence if changed else head.revision,
                taints_revision=batch.sequence if taint_spans.table in batch.changed_tables else head.taints_revision,
                first_at=first_at,
                devices_since=devices_since,
                as_of=at,
                nodes_seen_at=at if saw_nodes else head.nodes_seen_at,
                snapshot_interval=self._interval,
                failure=None,
                clock_skew=snapshot.clock_skew,
            )
            self._unconfirmed.clear()
        return counts

    def _clean_head(self) -> Row:
        """The cluster's row, once nothing is left of an earlier attempt, whoever made it."""
        # A write, so that it waits for a commit whose answer was lost and that may yet succeed.
        with self._lease.write() as connection:
            head = connection.execute(sa.select(clusters).where(clusters.c.id == self._lease.cluster_id)).one()
        if head.staging:
            discard_staged(self._lease, head)
        return head

    def _time_of(self, snapshot: Snapshot, head: Row) -> Millis:
        """The snapshot's time by the API server's clock, with which the timestamps in objects are compared."""
        at = snapshot.at - snapshot.clock_skew
        if head.as_of is None or at > head.as_of:
            return at
        if self._interval is None:
            raise ConflictError(
                f"Cannot import a snapshot of {format_time(at)} into cluster {head.name}: its newest"
                f" snapshot is of {format_time(head.as_of)}. Give a later time, or use another name."
            )
        return int(head.as_of) + 1

    def _not_yet_stored(self, snapshot: Snapshot, head: Row) -> Iterable[Listing | Change]:
        """The observations that are not stored yet. An earlier commit may have succeeded and reported a failure."""
        stored = {
            id(each) for sequence, sent in self._unconfirmed.items() if sequence <= head.sequence for each in sent
        }
        return [each for each in snapshot.observations if id(each) not in stored]


def _by_kind(observations: Iterable[Listing | Change]) -> defaultdict[str, list[Listing | Change]]:
    grouped = defaultdict(list)
    for observation in observations:
        grouped[observation.kind].append(observation)
    return grouped


def _watched_until(batch: Batch, snapshot: Snapshot) -> Millis | None:
    """The last moment before this snapshot at which nodes and pods are known to have been as they are stored."""
    head = batch.head
    if snapshot.unwatched_since is None or head.as_of is None:
        return cast("Millis | None", head.as_of)
    last_gap_end = batch.reader.scalar(sa.select(sa.func.max(gaps.c.end_at)).where(gaps.c.cluster_id == head.id))
    since = max(snapshot.unwatched_since - snapshot.clock_skew, last_gap_end or head.first_at)
    return int(min(since, head.as_of))


def _record_facts(
    batch: Batch,
    observed: dict[str, KindObservations],
    pool_labels: Sequence[str],
    watched_until: Millis | None,
    version: str,
) -> dict[str, Counts]:
    owners = Owners(batch)
    counts = {}
    nodes: dict[str, NodePlace] = {}
    device_changes: list[FactChange] = []
    for kind, seen in observed.items():
        if kind == _NODE:
            _, info = _stored_info(batch)
            seen_at = batch.head.nodes_seen_at
            unchanged_at = None if seen_at is None or watched_until is None else min(seen_at, watched_until)
            writer = NodeWriter(batch, pool_labels, unchanged_at, some_were_skipped=_NODE in info.unreadable)
            counts[kind] = seen.record_in(writer, batch)
            nodes = writer.written
        elif kind in DEVICE_TAINT_KINDS:
            counts[kind] = seen.record_in(ChangeKeeper(batch, kind, device_changes), batch)
        elif kind in WORKLOAD_KINDS:
            counts[kind] = seen.record_in(WorkloadWriter(batch, kind, owners), batch)
        elif kind != _POD:
            counts[kind] = seen.record_in(FactWriter(batch, kind), batch)
    if device_changes:
        DeviceTaintWriter(batch, _stored_info(batch)[1], version, watched_until, nodes).write(device_changes)
    # Pods come last, when their owners are known.
    owners.reassign_stored_pods()
    if _POD in observed:
        counts[_POD] = observed[_POD].record_in(PodWriter(batch, owners), batch)
    return {kind: counts[kind] for kind in observed}


def _stored_info(batch: Batch) -> tuple[FactWriter, ClusterInfo]:
    writer, blank = FactWriter(batch, CLUSTER_INFO), ClusterInfo()
    writer.begin_chunk([blank.uid])
    return writer, cast(ClusterInfo, writer.live_fact(blank.uid) or blank)


def _record_info(batch: Batch, snapshot: Snapshot, at: Millis, is_import: bool) -> bool:
    writer, old = _stored_info(batch)
    if snapshot.replaces_cluster:
        old = ClusterInfo(replaced_at=at)
    listings = [each for each in snapshot.observations if isinstance(each, Listing)]
    info = ClusterInfo(
        version=snapshot.version or old.version,
        known_kinds=tuple(sorted({*old.known_kinds, *(listing.kind for listing in listings)})),
        unreadable=dict(snapshot.unreadable),
        imported_at=_import_times(old, batch.head.as_of, listings, at) if is_import else {},
        handwritten=snapshot.handwritten and (old.handwritten or not old.known_kinds),
        cluster_uid=snapshot.cluster_uid or old.cluster_uid,
        replaced_at=old.replaced_at,
    )
    return writer.record(info.uid, ObjectObservation(0, at, info))


def _import_times(
    old: ClusterInfo, previous_at: Millis | None, listings: Iterable[Listing], at: Millis
) -> dict[str, dict[str, Millis]]:
    """`ClusterInfo.imported_at` after an import of these listings."""
    # A kind that has no time of its own is as old as the previous snapshot.
    times = {kind: {ALL_NAMESPACES: previous_at or at} for kind in old.known_kinds} | old.imported_at
    for listing in listings:
        kept = dict(times.get(listing.kind, {})) if listing.namespaces else {}
        if not listing.skipped:  # Nothing is stored of other namespaces, so no import vouches for them any more.
            kept.pop(ALL_NAMESPACES, None)
        times[listing.kind] = kept | dict.fromkeys(listing.namespaces or [ALL_NAMESPACES], at)
    return times
