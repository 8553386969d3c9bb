"""The questions about pools: what they are like now, what their taints kept idle, and what matches nothing."""

from typing import Annotated

from msgspec import Meta

from whypod.questions.base import (
    PAGE_SIZE,
    TIME_FORMS,
    After,
    At,
    Connection,
    DateTime,
    First,
    FirstItems,
    PageInfo,
    Query,
    Result,
    StaleClusters,
    value_of,
)
from whypod.questions.taints import Taint

MOST_WORKLOADS = 50
"""How many workloads a result names for one pool or mismatch. GraphQL pages through all."""

PoolName = Annotated[str | None, Meta(description="Only the pools with this name.")]


class PoolsQuery(Query, frozen=True, kw_only=True):
    path = "/pools"
    pool: PoolName = None
    workloads: Annotated[bool, Meta(description="Also say which workloads may run in each pool.")] = False
    at: At = None
    first: First = PAGE_SIZE
    after: After = None


class PoolHistoryQuery(Query, frozen=True, kw_only=True):
    path = "/pool-history"
    pool: PoolName = None
    since: Annotated[str | None, Meta(description=f"Unset means 30 days to `until`. {TIME_FORMS}")] = None
    until: Annotated[str | None, Meta(description="The first moment that is left out. Unset means now.")] = None


class TaintMismatchesQuery(Query, frozen=True, kw_only=True):
    path = "/taint-mismatches"
    at: At = None
    first: First = PAGE_SIZE
    after: After = None


class WorkloadReference(Result, frozen=True):
    """A workload's identity within its cluster."""

    kind: str
    namespace: str
    name: str


class Workloads(FirstItems[WorkloadReference], frozen=True):
    """The first workloads, by namespace and name."""


class PoolTaint(Result, frozen=True):
    """A taint, and how many of the pool's nodes have it. That is none if only the pool's template has it."""

    taint: Taint
    node_count: int


class Quantity(Result, frozen=True):
    """An amount as Kubernetes writes it, and as a number of cores, bytes or units."""

    text: str
    value: float


class PoolResource(Result, frozen=True):
    """What a pool's nodes offer of one resource, and what their pods request."""

    resource: str
    requested: Quantity
    allocatable: Quantity


class PoolLimit(Result, frozen=True):
    """The most of a resource that a Karpenter NodePool may provision, and how much it has."""

    resource: str
    limit: Quantity
    provisioned: Quantity


class Pool(Result, frozen=True):
    """A group of nodes that are managed together."""

    cluster_name: str
    name: Annotated[str | None, Meta(description="Null for the nodes that are in no pool.")]
    node_count: int
    not_ready_count: int
    cordoned_count: int
    max_size: Annotated[int | None, Meta(description="The most nodes that it may have, if that is known.")]
    autoscaler: str | None
    limits: list[PoolLimit]
    taints: list[PoolTaint]
    resources: list[PoolResource]
    gpu_count: int
    used_gpu_count: int
    workloads: Annotated[Workloads | None, Meta(description="Those that may run there, if they were asked for.")]


class PoolConnection(Connection, frozen=True):
    """A page of pools, by cluster and name."""

    items: list[Pool]


class IdleRow(Result, frozen=True):
    """What stood idle in a pool while pods waited that only one taint kept out. Memory is in byte-hours."""

    cluster_name: str
    pool: str | None
    taint: str
    cpu_hours: float
    memory_hours: float
    gpu_hours: float
    pod_hours: float


class IdleRows(FirstItems[IdleRow], frozen=True):
    """The rows with the most idle CPU."""


class DailyUsage(Result, frozen=True):
    """What a pool's pods requested of one resource on a UTC day, in core-hours, byte-hours or unit-hours."""

    day: str
    cluster_name: str
    resource: str
    requested_hours: float
    allocatable_hours: float
    requested_share: float | None


class PoolHistory(Result, frozen=True):
    """What taints kept idle in a window and, if one pool was asked for, its usage on each day."""

    since: DateTime
    until: DateTime
    notes: list[str]
    idle: IdleRows
    usage: list[DailyUsage]
    stale_clusters: StaleClusters


class TaintMismatch(Result, frozen=True):
    """A taint that no workload tolerates, or a toleration that matches no taint in the fleet."""

    kind: Annotated[str, value_of("TaintMismatchKind")]
    cluster_name: str
    text: Annotated[str, Meta(description="The taint or the toleration, as `key=value:Effect`.")]
    message: str
    pool: str | None
    node_count: int
    workloads: Annotated[Workloads, Meta(description="Those with the toleration, or one that nearly matches.")]


class TaintMismatchConnection(Result, frozen=True, kw_only=True):
    """A page of mismatches by cluster, each with its taints before its tolerations."""

    items: list[TaintMismatch]
    total_count: Annotated[
        int | None, Meta(description="Null if there are several pages, since counting reads every cluster's pods.")
    ]
    page_info: PageInfo
    stale_clusters: StaleClusters
