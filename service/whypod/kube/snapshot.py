"""Snapshots, in which collectors and imports hand a cluster's facts to the store."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from whypod.core.time import Millis
from whypod.kube.base import Fact


@dataclass(frozen=True, slots=True)
class Listing:
    """All the objects of a kind. A stored object that is not among them was deleted at an unknown time."""

    kind: str
    facts: Collection[Fact]
    at: Millis
    """When the list had been read to its end."""
    part: str = ""
    """The field selector, for a kind with several. Facts that belong to another one are not affected."""
    skipped: frozenset[str] = frozenset()
    """The uids of objects that exist but were not decoded. Their stored facts stay as they are."""
    namespaces: tuple[str, ...] = ()
    """The namespaces covered, or empty for all. The stored objects of other namespaces must be in `skipped`."""


@dataclass(frozen=True, slots=True)
class FieldManagers:
    """The clients that own a node's taint list and each of its labels, by its managedFields."""

    taints: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Change:
    """One write that a watch delivered. No write to that object since its previous change or listing was missed."""

    kind: str
    uid: str
    fact: Fact | None
    """The new version. None when the object was deleted, or is a pod that has finished."""
    at: Millis
    """When the event arrived."""
    writers: FieldManagers | None = None
    resource_version: str | None = None
    """The version that the write gave a node, by which an audit log tells who made it."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What was observed since the previous snapshot. It is stored whole or not at all."""

    at: Millis
    """The moment at which the cluster is known to have been in this state."""
    observations: Sequence[Listing | Change] = ()
    """The listings and changes. Those of one kind are in the order in which they were observed."""
    continuous: bool = False
    """Whether nodes and pods were watched ever since the previous snapshot. Otherwise that time is a gap."""
    unwatched_since: Millis | None = None
    """When the gap really began, if a watch had been dead since before the previous snapshot."""
    version: str = ""
    """The API server's version. Empty keeps the one that is known."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The kinds that cannot be read at present, with the reason. Their facts stay as they were."""
    cluster_uid: str = ""
    """The uid of the namespace kube-system. Empty keeps the one that is known."""
    replaces_cluster: bool = False
    """Whether this is a different cluster than in the previous snapshot, so that all stored objects are gone."""
    handwritten: bool = False
    clock_skew: Millis = 0
    """How far this machine's clock is ahead of the API server's. All times here are by this machine's."""


class SnapshotSink(Protocol):
    """Receives one cluster's snapshots. It is called from one thread at a time."""

    def check_time(self, at: Millis) -> None:
        """Raise `UnavailableError` if the history already reaches beyond that moment of the API server's clock."""

    def commit(self, snapshot: Snapshot) -> object:
        """Store a snapshot. Raises `UnavailableError` if a retry may work, `ConflictError` if the lease is lost."""

    def report_failure(self, reason: str) -> None:
        """Record why no snapshot could be taken. The cluster counts as stale until the next one."""
