"""The `what-if` question: what a change to nodes, or scaling a workload, would do."""

from typing import Annotated

from msgspec import Meta

from whypod.questions.base import At, FirstItems, Result, StaleClusters, TextQuery, value_of
from whypod.questions.capacity import HeadroomLimit
from whypod.questions.explanation import Finding, SummaryLines


class WhatIfQuery(TextQuery, frozen=True, kw_only=True):
    path = "/what-if"
    at: At = None


class PodName(Result, frozen=True):
    namespace: str
    name: str


class EvictedPod(PodName, frozen=True):
    node_name: str


class WorkloadName(Result, frozen=True):
    kind: str
    namespace: str
    name: str


class Eviction(Result, frozen=True):
    """A pod that would have to leave its node."""

    pod: EvictedPod
    after_seconds: int
    cause: Annotated[str, value_of("EvictionCause")]
    replacement_node_name: Annotated[str | None, Meta(description="Null if its replacement would get no node.")]


class BudgetConflict(Result, frozen=True):
    """A PodDisruptionBudget that would slow or block a drain."""

    namespace: str
    name: str
    blocks: bool
    message: str


class StrandedWorkload(Result, frozen=True):
    """A workload whose pods would keep running, but could not be scheduled again."""

    workload: WorkloadName
    pod_count: int


class Outage(Result, frozen=True):
    """A service that would be left without any running replica."""

    workload: WorkloadName
    pod_count: int
    comes_back: Annotated[bool, Meta(description="Whether a replacement would get one of the present nodes.")]


class PlacedPod(Result, frozen=True):
    """A waiting pod that would get a node."""

    pod: PodName
    node_name: str | None


class Scaling(Result, frozen=True):
    """How far a workload would get once it is scaled."""

    workload: WorkloadName
    from_replicas: int
    to_replicas: int
    placed_replicas: Annotated[int, Meta(description="How many of `toReplicas` would have a node.")]
    placed_with_growth: Annotated[int, Meta(description="The same, once the autoscalers have added nodes.")]
    exact: Annotated[bool, Meta(description="False if more may get a node than were counted.")]
    limited_by: HeadroomLimit | None
    depends_on_order: Annotated[bool, Meta(description="The scheduler's choice of nodes may change the numbers.")]


class Impact(Result, frozen=True):
    """The simulated effect of changes to one cluster's nodes."""

    cluster_name: str
    summary: str
    summary_lines: SummaryLines
    evictions: FirstItems[Eviction]
    budgets: FirstItems[BudgetConflict]
    stranded_workloads: FirstItems[StrandedWorkload]
    placed_pods: FirstItems[PlacedPod]
    findings: list[Finding]
    stale_clusters: StaleClusters
    outages: FirstItems[Outage]
    scalings: list[Scaling] = []
