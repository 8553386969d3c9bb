"""Recorded waits, evictions and pool usage, and the filters on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from whypod.core.time import SECOND, Millis
from whypod.history.gaps import Window
from whypod.history.spans import TaintSpan
from whypod.kube.devices import DeviceId, DeviceTaint
from whypod.kube.taints import Taint
from whypod.kube.text_types import Holds, NodeName, Public, SchedulerMessage
from whypod.kube.workloads import WorkloadKey

WAIT_THRESHOLD = 30 * SECOND
"""A pod that the scheduler has not refused counts as waiting once it has had no node for this long."""

ClusterWorkload = tuple[str, WorkloadKey]
"""A workload, with the name of its cluster."""


class CauseCode(StrEnum):
    """Why a pod waited (see docs/using/waits.md). Codes are also stored as bits in this order: a new one goes last."""

    TAINT = "TAINT"
    CORDON = "CORDON"
    NODE_AFFINITY = "NODE_AFFINITY"
    NO_NODES = "NO_NODES"
    RESOURCES = "RESOURCES"
    HOST_PORT = "HOST_PORT"
    VOLUME = "VOLUME"
    TOPOLOGY_SPREAD = "TOPOLOGY_SPREAD"
    POD_AFFINITY = "POD_AFFINITY"
    POD_ANTI_AFFINITY = "POD_ANTI_AFFINITY"
    GATED = "GATED"
    NOT_BLOCKED = "NOT_BLOCKED"
    UNKNOWN = "UNKNOWN"
    NODE_FEATURE = "NODE_FEATURE"
    NO_SCHEDULER = "NO_SCHEDULER"
    DEVICES = "DEVICES"
    DEVICE_TAINT = "DEVICE_TAINT"
    GANG = "GANG"

    @property
    def bit(self) -> int:
        return 1 << list(CauseCode).index(self)


class WaitOutcome(StrEnum):
    PLACED = "PLACED"
    DELETED = "DELETED"


@dataclass(frozen=True, slots=True)
class WaitCause:
    code: CauseCode
    detail: Annotated[str, Holds.CAUSE_DETAIL] | None = None
    pool: Public | None = None
    """The pool of the nodes on which the cause held, if they are all in one."""


@dataclass(frozen=True, slots=True)
class Period:
    """A part of a wait in which its causes stayed the same. It lasts until the next one, or the wait's end."""

    start: Millis
    causes: tuple[WaitCause, ...]
    """The causes, the leading one first."""


@dataclass(frozen=True, slots=True)
class PodIdentity:
    uid: Public
    name: Public
    """The name. It is never a static pod's: those wait for no scheduler, and tolerate every taint that evicts."""
    workload: WorkloadKey

    def columns(self) -> dict[str, Any]:
        kind, namespace, name = self.workload
        pod = {"pod_uid": self.uid, "pod_name": self.name, "namespace": namespace}
        return pod | {"workload_kind": kind, "workload_name": name}


@dataclass(frozen=True, slots=True, kw_only=True)
class Wait:
    cluster: Public
    id: int
    """A number that counts up within the cluster."""
    pod: PodIdentity
    start: Millis
    end: Millis | None = None
    outcome: WaitOutcome | None = None
    node_name: NodeName | None = None
    cause: WaitCause
    """The cause that led for longest. Its pool is that of all the nodes that the pod was meant for."""
    stuck_at: Millis
    """A moment at which that cause is known to have held."""
    message: SchedulerMessage | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Eviction:
    cluster: Public
    id: int
    pod: PodIdentity
    at: Millis
    node_uid: Public
    node_name: NodeName
    pool: Public | None
    taint: Taint | DeviceTaint | None = None
    """The taint that evicted the pod, or None if it was never seen."""
    tainted_at: Millis | None = None
    """The start of the taint's span."""
    by_device: bool = False
    """Whether a taint of one of its devices evicted it, and not one of its node."""
    device: DeviceId | None = None


@dataclass(frozen=True, slots=True)
class Means:
    """The means of some amounts over an interval within one UTC day, such as a pool's requested and allocatable CPU."""

    start: Millis
    end: Millis
    key: tuple[str, ...]
    """What was measured, such as a pool and a resource."""
    amounts: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Steps:
    """All the amounts that held in an interval within one UTC hour, change by change."""

    start: Millis
    end: Millis
    steps: Sequence[Means]
    """Intervals in each of which one key's amounts stayed the same."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordFilter:
    """Chooses records by their workload and time. None restricts nothing, and an empty list matches nothing."""

    clusters: Sequence[Public] | None = None
    namespaces: Sequence[Public] | None = None
    workload_kind: Public | None = None
    workload_name: Public | None = None
    since: Millis | None = None
    until: Millis | None = None

    @property
    def window(self) -> Window:
        return Window(self.clusters, self.since, self.until)


@dataclass(frozen=True, slots=True, kw_only=True)
class EvictionFilter(RecordFilter):
    span: TaintSpan | None = None
    """The taint span that must have caused it. `clusters` must be that span's cluster."""
    devices: bool = False
    """Whether to choose among the evictions by the taints of devices in place of those by the taints of nodes."""

    @property
    def window(self) -> Window:
        return Window(self.clusters, self.since, self.until, self.devices)


@dataclass(frozen=True, slots=True, kw_only=True)
class WaitFilter(EvictionFilter):
    cause: CauseCode | None = None
    """The cause that led for longest. `any_cause` is one that held at any time."""
    any_cause: CauseCode | None = None
    least_duration: Millis | None = None
    outcome: WaitOutcome | None = None
    open: bool | None = None
    wait_id: int | None = None
