"""GraphQL types for the recorded waits of pods, and for their recorded evictions by taints."""

from dataclasses import asdict
from itertools import zip_longest
from typing import Annotated, Any

import strawberry

from whypod.core.time import SECOND
from whypod.fleet.questions.waits import WaitView
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import kind_named
from whypod.history import waits as stored
from whypod.history.gaps import Window
from whypod.history.waits import CauseCode, WaitOutcome
from whypod.history.waits import EvictionFilter as EvictionQuery
from whypod.history.waits import WaitFilter as WaitQuery
from whypod.server.graphql.arguments import argument
from whypod.server.graphql.declarations import (
    DateTime,
    attribute,
    described_enum,
    input_type,
    object_type,
    optional,
    resolver,
)
from whypod.server.graphql.types.common import DeviceReference, FleetConnection, Taint
from whypod.server.graphql.types.explanation import Explanation
from whypod.server.graphql.types.filters import FleetFilter, least_duration
from whypod.server.graphql.types.gaps import WithGaps

described_enum(
    CauseCode,
    "The kind of cause that kept a pod from getting a node. The codes are stable.",
    name="WaitCauseCode",
    TAINT="The pod does not tolerate a taint. The detail is the taint.",
    CORDON="The nodes are cordoned. The detail is the taint that stands for that.",
    NODE_AFFINITY="No node meets the pod's selectors. The detail is the required label.",
    NO_NODES="The cluster has no nodes, or lacks the one that the pod names.",
    RESOURCES="The nodes have too little of a resource free. The detail is the resource.",
    HOST_PORT="A host port is taken. The detail is the port.",
    DEVICE_TAINT="A resource claim does not tolerate a taint of the devices that it asks for. The detail is the taint.",
    DEVICES="A resource claim gets no devices. The detail is the claim or its template, and the step that fails.",
    NODE_FEATURE="The nodes do not declare a feature that the pod needs. The detail is the feature.",
    VOLUME="A volume is missing, elsewhere, in use or over the attach limit. The detail names it.",
    TOPOLOGY_SPREAD="A spread constraint cannot be met. The detail has its topology key.",
    POD_AFFINITY="The pods that the pod must be near are not on suitable nodes.",
    POD_ANTI_AFFINITY="An anti-affinity keeps the pod and other pods apart.",
    GANG="A node fits the pod, but its gang is missing, incomplete or too large. The detail is the group's name.",
    GATED="The pod has a scheduling gate. The detail is the gate's name.",
    NO_SCHEDULER="No scheduler had answered for the pod's `schedulerName`, which is the detail.",
    NOT_BLOCKED="A node would fit the pod, but no scheduler had placed it yet.",
    UNKNOWN="Something could not be evaluated. The detail is its code in `unchecked`.",
)


described_enum(
    WaitOutcome,
    "How a pod's wait for a node ended.",
    PLACED="The pod was bound to a node.",
    DELETED="The pod was deleted before it had a node.",
)


@object_type
class WaitCause:
    """One thing that kept a pod off the nodes that its selectors allow."""

    code: CauseCode = attribute("The kind of cause.")
    detail: str | None = attribute("The taint, resource or other object concerned, as each code says. Null if none.")

    @classmethod
    def of(cls, cause: stored.WaitCause) -> "WaitCause":
        return cls(code=cause.code, detail=cause.detail)


@object_type
class WaitPeriod:
    """A part of a wait in which its causes stayed the same."""

    started_at: DateTime = attribute("When this set of causes began to hold.")
    ended_at: DateTime | None = attribute("When the causes changed or the wait ended. Null while they hold.")
    causes: list[WaitCause] = attribute("The causes during this period, the leading one first.")


@input_type
class EvictionFilter(FleetFilter):
    """Selects the recorded evictions that happened in the window from `since` to `until`."""

    namespaces: list[str] | None = optional("The namespaces to include.")
    workload_kind: str | None = optional("The kind of workload to include, such as `Deployment`.")
    workload_name: str | None = optional("The exact name of the workloads to include.")
    since: DateTime | None = optional("The start of the time window. Unset means no lower limit.")
    until: DateTime | None = optional("The end of the time window. Unset means no upper limit.")

    def read(self, request_context: RequestContext) -> EvictionQuery:
        return EvictionQuery(
            clusters=self.cluster_names(request_context),
            namespaces=self.namespaces,
            workload_kind=self.workload_kind and kind_named(self.workload_kind),
            workload_name=self.workload_name,
            since=self.since,
            until=self.until,
        )


@input_type
class WaitFilter(EvictionFilter):
    """Selects the recorded waits that overlap the window from `since` to `until`."""

    cause: CauseCode | None = optional("The main cause that a wait must have.")
    any_cause: CauseCode | None = optional("A cause that a wait must have had at some time.")
    min_duration_seconds: float | None = optional("The length of the shortest wait to include.")
    outcome: WaitOutcome | None = optional("The way in which a wait must have ended.")
    open: bool | None = optional("Whether the waits must still last (true) or have ended (false). Unset means both.")

    def read(self, request_context: RequestContext) -> WaitQuery:
        return WaitQuery(
            **asdict(super().read(request_context)),
            cause=self.cause,
            any_cause=self.any_cause,
            least_duration=least_duration(self.min_duration_seconds) or None,
            outcome=self.outcome,
            open=self.open,
        )


@object_type
class PodRecord:
    """The fields of every record about a pod. A record outlasts the pod and its workload."""

    id: strawberry.ID = attribute("The record's identifier, which is never reused.")
    cluster_name: str = attribute("The name of the pod's cluster.")
    namespace: str = attribute("The pod's namespace.")
    pod_name: str = attribute("The pod's name. A later pod may have the same name.")
    pod_uid: str = attribute("The pod's UID, which tells pods of the same name apart.")
    workload_kind: str = attribute("The kind of the pod's top-level owner, or `Pod` if it has no owner.")
    workload_name: str = attribute("The name of the pod's top-level owner, or its own name if it has no owner.")


def _pod_record(record: stored.Wait | stored.Eviction) -> dict[str, Any]:
    kind, namespace, name = record.pod.workload
    pod = {"namespace": namespace, "pod_name": record.pod.name, "pod_uid": record.pod.uid}
    ids = {"id": f"{record.cluster}/{record.id}", "cluster_name": record.cluster}
    return ids | pod | {"workload_kind": kind, "workload_name": name}


@object_type
class Wait(PodRecord, WithGaps):
    """A recorded period in which a pod had no node.

    No wait is recorded for a pod that got a node within 30 s and was never rejected.
    """

    view: strawberry.Private[WaitView]
    started_at: DateTime = attribute("When the wait began, which is when the pod was created.")
    ended_at: DateTime | None = attribute("When the pod was seen to be bound or deleted. Null while it waits.")
    duration_seconds: float = attribute("The wait's length, up to its end or else to the cluster's newest snapshot.")
    outcome: WaitOutcome | None = attribute("How the wait ended. Null while it lasts.")
    node_name: str | None = attribute("The node that the pod was bound to. Null unless `outcome` is PLACED.")
    pool: str | None = attribute("The pool of the nodes on which the main cause held. Null unless all were in one.")
    cause: WaitCause = attribute("The wait's main cause, which is the one that led for the longest time.")
    reported_message: str | None = attribute("The scheduler's last message about the pod. Null when none was seen.")

    @classmethod
    def of(cls, view: WaitView) -> "Wait":
        wait = view.wait
        return cls(
            **_pod_record(wait),
            view=view,
            window=Window([wait.cluster], wait.start, wait.end),
            started_at=wait.start,
            ended_at=wait.end,
            duration_seconds=view.duration / SECOND,
            outcome=wait.outcome,
            node_name=wait.node_name,
            pool=wait.cause.pool,
            cause=WaitCause.of(wait.cause),
            reported_message=wait.message,
        )

    @resolver
    def periods(self) -> list[WaitPeriod]:
        """The wait's causes over time, oldest first. They begin late if the pod was first seen late."""
        periods = self.view.periods
        ends = zip_longest(periods, (each.start for each in periods[1:]))
        return [
            WaitPeriod(
                started_at=each.start, ended_at=end or self.ended_at, causes=list(map(WaitCause.of, each.causes))
            )
            for each, end in ends
        ]

    @resolver
    def overlaps_gap(self) -> bool:
        """Whether the cluster was unwatched for part of the wait, which may hide an earlier end or other causes."""
        return self.view.overlaps_gap

    @resolver
    def explanation(
        self, at: Annotated[DateTime | None, argument("A time within the wait to explain.")] = None
    ) -> Explanation | None:
        """The explanation for the pod as it was during the wait.

        Without `at`, it is for the last time at which the main cause is known to have held, or for now while the wait
        lasts. The start of any of its periods has an explanation. Null for a time before the first period.
        """
        explanation = self.view.explanation(at)
        return Explanation(source=explanation) if explanation else None


@object_type
class WaitConnection(FleetConnection, WithGaps):
    """A page of recorded waits."""

    items: list[Wait] = attribute("The waits on this page, the most recently started first.")


@object_type
class RecordedEviction(PodRecord):
    """The record of a pod that was deleted for a taint of its node, or of one of its devices."""

    at: DateTime = attribute("When the pod's deletion was seen to begin.")
    node_name: str = attribute("The name of the node that the pod was evicted from.")
    node_uid: str = attribute("The UID of the node that the pod was evicted from. Empty if the node was never seen.")
    pool: str | None = attribute("The node's pool. Null when it was in no pool.")
    taint: Taint | None = attribute("The taint that evicted the pod. Null if it came and went unobserved.")
    tainted_at: DateTime | None = attribute("When the evicting taint was first seen on the node. Null if unobserved.")
    device: DeviceReference | None = attribute(
        "The device whose taint evicted the pod. Null for a node's, or if unobserved."
    )

    @classmethod
    def of(cls, eviction: stored.Eviction) -> "RecordedEviction":
        return cls(
            **_pod_record(eviction),
            at=eviction.at,
            node_name=eviction.node_name,
            node_uid=eviction.node_uid,
            pool=eviction.pool,
            taint=Taint.of(eviction.taint) if eviction.taint else None,
            tainted_at=eviction.tainted_at,
            device=DeviceReference.of(eviction.device) if eviction.device else None,
        )


@object_type
class RecordedEvictionConnection(FleetConnection, WithGaps):
    """A page of recorded evictions."""

    items: list[RecordedEviction] = attribute("The evictions on this page, newest first.")
