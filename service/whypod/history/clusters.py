"""What the database knows of a cluster: how far its history reaches, and whether it is current."""

from dataclasses import dataclass, field
from typing import NamedTuple

from whypod.core.errors import OutOfRangeError, UnavailableError
from whypod.core.time import MINUTE, SECOND, Millis, format_time
from whypod.history.gaps import NO_DEVICES_YET, ClusterGap
from whypod.kube.text_types import FailureText, Public

CLOCK_TOLERANCE: Millis = MINUTE
"""How far ahead of this machine's clock a snapshot or a caller's "now" may be without counting as the future."""

_STALE_AFTER_INTERVALS = 3
_SHORTEST_STALE_AGE = 3 * SECOND  # With a very short interval, one slow commit is no outage.


class UnreadableClusterError(UnavailableError):
    """What is stored of one cluster cannot be decoded. The log has the cause under `reference`."""

    def __init__(self, cluster: str, reference: str) -> None:
        super().__init__(
            f"What is stored of cluster {cluster} cannot be read. Leave it out with `clusters`, and tell whoever runs"
            f" whypod: its log has the details under {reference}."
        )
        self.cluster = cluster


class LeaseEpoch(NamedTuple):
    """The time for which one writer held a cluster's lease.

    Sequence numbers repeat after a database is restored from a backup. Together with its epoch, a sequence number
    identifies a snapshot, so a cache can tell whether what it holds is still part of the history.
    """

    name: Public
    began_at_sequence: int


class Progress(NamedTuple):
    """How far the work that follows a cluster's snapshots has come. It changes whenever that work stores anything."""

    recorded_until: Millis | None
    """The moment up to which its waits, stages and evictions are recorded."""
    stages_since: Millis | None
    """From when its stages are recorded. None if they never were."""
    counters: tuple[int | None, ...]


@dataclass(frozen=True, slots=True)
class ClusterRecord:
    """A cluster's head: `first_at` and `as_of` are the times of its first and newest snapshots."""

    name: Public
    first_at: Millis | None
    as_of: Millis | None
    sequence: int
    revision: int
    """The sequence of the last snapshot that changed any fact."""
    imported: bool
    interval: Millis | None
    failure: FailureText | None = None
    """What its collector has reported since the last snapshot."""
    horizon: Millis | None = None
    """The moment before which the detail has been pruned."""
    spared_until: Millis | None = None
    clock_skew: Millis = 0
    """How far its writer's clock was ahead of the API server's, whose time the history keeps."""
    lease_epochs: tuple[LeaseEpoch, ...] = field(default=(), compare=False, repr=False)
    devices_since: Millis | None = None
    """When its ResourceSlices were first listed or imported."""
    audit_revision: int = 0
    """Rises whenever audit events are stored, which happens apart from snapshots."""

    @property
    def gap_before_devices(self) -> ClusterGap | None:
        """The part of the history of which no devices are known, if there is one."""
        if self.first_at is None or self.devices_since == self.first_at:
            return None
        # Gaps are told apart by their starts, and no other begins before the first snapshot.
        return ClusterGap(self.name, self.first_at - 1, self.devices_since, NO_DEVICES_YET)

    @property
    def lease_epoch(self) -> str:
        """The name of its newest lease epoch, whether or not the lease is still held."""
        return self.lease_epochs[-1].name if self.lease_epochs else ""

    def descends_from(self, lease_epoch: str, sequence: int) -> bool:
        """Whether the snapshot that was written under that lease is known to be part of this history."""
        ends = [*(each.began_at_sequence for each in self.lease_epochs[1:]), self.sequence]
        return any(
            each.name == lease_epoch and sequence <= end for each, end in zip(self.lease_epochs, ends, strict=False)
        )

    @property
    def history_since(self) -> Millis | None:
        """The earliest moment that can be asked about."""
        return self.first_at if self.horizon is None else self.horizon

    def check_known(self, at: Millis) -> None:
        self.check_not_pruned(at)
        if (since := self.history_since) is None or at < since:
            begins = "has not begun" if since is None else f"begins at {format_time(since)}"
            raise OutOfRangeError(f"Nothing is known about {self.name} at {format_time(at)}: its history {begins}.")

    def check_not_pruned(self, at: Millis) -> None:
        if self.first_at is not None and self.horizon is not None and self.first_at <= at < self.horizon:
            raise OutOfRangeError(
                f"The detail of {self.name} at {format_time(at)} is no longer kept: it begins at"
                f" {format_time(self.horizon)}, as the setting detail_days decides. Reports reach further back."
            )

    def cluster_time(self, now: Millis) -> Millis:
        """A time of whypod's clock, as the clock of the cluster's history would read."""
        return now - self.clock_skew

    def clock_fault(self, now: Millis) -> str | None:
        """What is wrong if its newest snapshot lies in the future. Nobody can tell the age of such a snapshot."""
        if self.as_of is None or self.as_of - self.cluster_time(now) <= CLOCK_TOLERANCE:
            return None
        return (
            f"Its newest snapshot is in the future: it was stored at {format_time(self.as_of + self.clock_skew)} by its"
            " writer's clock. That clock or this machine's is wrong."
        )

    def stale_reason(self, now: Millis) -> str | None:
        """Why collection is behind. None while it keeps up, and for an imported cluster."""
        if self.interval is None:
            return None
        if reason := self.failure or self.clock_fault(now):
            return reason
        if self.as_of is None:
            return "No snapshot has been taken yet."
        if self.cluster_time(now) - self.as_of > max(_STALE_AFTER_INTERVALS * self.interval, _SHORTEST_STALE_AGE):
            return f"No snapshot has been taken since {format_time(self.as_of)}."
        return None
