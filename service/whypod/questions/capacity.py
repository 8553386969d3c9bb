"""The `capacity` question: how many more replicas of a workload would run, and what limits that."""

from typing import Annotated

from msgspec import Meta

from whypod.questions.base import PAGE_SIZE, After, At, Connection, First, Query, Result, value_of
from whypod.questions.explanation import Finding, SummaryLines

_NAME = "One workload, by part of its name, `namespace/name` or `deploy/name`. Unset lists all that can be scaled."


class CapacityQuery(Query, frozen=True, kw_only=True):
    path = "/capacity"
    name: Annotated[str | None, Meta(description=_NAME, examples=["payments/api"])] = None
    namespace: Annotated[str | None, Meta(description="Only this namespace.")] = None
    default_namespace: Annotated[
        str | None, Meta(description="A name in this namespace goes before an equally close one elsewhere.")
    ] = None
    selector: Annotated[str | None, Meta(description="In place of a name: the workloads with these labels.")] = None
    at: At = None
    first: First = PAGE_SIZE
    after: After = None


class HeadroomLimit(Result, frozen=True):
    """One thing that keeps a workload from running another replica."""

    kind: Annotated[str, value_of("HeadroomLimitKind")]
    name: Annotated[str | None, Meta(description="The name of the quota or the pool.")]
    rule: Annotated[str | None, value_of("Rule")]
    node_count: Annotated[int | None, Meta(description="On how many of the present nodes a rule holds.")]
    message: str


class ReplicaRoom(Result, frozen=True, kw_only=True):
    """How many more replicas would run than have a node now."""

    replicas: int
    exact: Annotated[bool, Meta(description="False if more may run than were counted.")]
    depends_on_order: Annotated[bool, Meta(description="The scheduler's choice of nodes may change the number.")]
    limited_by: HeadroomLimit | None
    limits: list[HeadroomLimit]


class PoolGrowth(Result, frozen=True):
    """How far a pool whose new nodes would take the workload's pods may still grow."""

    name: str
    new_nodes: Annotated[int | None, Meta(description="Null if no maximum is known.")]
    message: str


class GrowthHeadroom(ReplicaRoom, frozen=True, kw_only=True):
    """The room once the autoscalers have added all the nodes that they may."""

    pools: list[PoolGrowth]


class AutoscalerReach(Result, frozen=True):
    """Whether the most replicas that a HorizontalPodAutoscaler may ask for would run. Null means not known."""

    name: str
    min_replicas: int
    max_replicas: int
    reaches_maximum: bool | None
    reaches_maximum_with_growth: bool | None


class RolloutRoom(Result, frozen=True):
    """Whether the next rolling update could start its extra pods."""

    max_surge: int
    max_unavailable: int
    surge_replicas: Annotated[int, Meta(description="How many of the extra pods would run on the present nodes.")]
    has_room: bool
    stalls: Annotated[bool, Meta(description="It would get stuck on the present nodes, at its start or later.")]
    stalls_with_growth: bool
    depends_on_order: Annotated[bool, Meta(description="The order of events may decide whether it gets stuck.")]


class Headroom(ReplicaRoom, frozen=True, kw_only=True):
    """A workload's room on the present nodes, with growth, for its autoscaler and for its next rollout."""

    placed_replicas: int
    with_growth: Annotated[GrowthHeadroom | None, Meta(description="Null if the cluster has no autoscaled pool.")]
    autoscaler: AutoscalerReach | None
    rollout: Annotated[RolloutRoom | None, Meta(description="Null unless it starts new pods beside old ones.")]
    unchecked: Annotated[list[Finding], Meta(description="What could not be evaluated.")]
    summary: str
    summary_lines: SummaryLines


class WorkloadCapacity(Result, frozen=True):
    """A workload with its headroom."""

    cluster_name: str
    kind: str
    namespace: str
    name: str
    path: Annotated[str, Meta(description="A name that means only this, such as `prod/shop/deployment/web`.")]
    headroom: Annotated[Headroom | None, Meta(description="Null if only its pods are known.")]


class CapacityConnection(Connection, frozen=True, kw_only=True):
    """A page of workloads with their headroom, by cluster, namespace and name. For a name, it has that one."""

    items: list[WorkloadCapacity]
    correction: Annotated[str | None, Meta(description="What the name was taken for, unless it matched exactly.")] = (
        None
    )
