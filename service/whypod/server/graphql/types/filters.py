"""GraphQL types for the `filter` arguments of fleet-wide lists. `read` converts a filter to its internal form."""

from dataclasses import replace

from whypod.advice.taint_catalogue import TaintCategory
from whypod.core.errors import InvalidInputError
from whypod.core.time import SECOND, Millis
from whypod.fleet.questions import comparisons, timelines, workloads
from whypod.fleet.questions.spans import Categories
from whypod.fleet.request_context import RequestContext
from whypod.history.gaps import Window
from whypod.history.pending import PendingFilter
from whypod.history.spans import SpanFilter
from whypod.kube.selectors import parse_selector
from whypod.kube.transitions import Subject
from whypod.server.graphql.declarations import DateTime, input_type, optional
from whypod.server.graphql.types.common import TaintEffect
from whypod.server.graphql.types.stage_enums import Stage

_MOST_SECONDS = 10**10


def least_duration(seconds: float | None) -> Millis:
    seconds = seconds or 0
    if not 0 <= seconds <= _MOST_SECONDS:
        raise InvalidInputError(f"minDurationSeconds must be between 0 and {_MOST_SECONDS}, not {seconds:g}.")
    return round(seconds * SECOND)


@input_type
class FleetFilter:
    """The fields of every filter that can select several clusters."""

    clusters: list[str] | None = optional("The names of the clusters to include. An unknown name is an error.")
    cluster_selector: str | None = optional("A label selector for clusters. It is an error if none matches.")

    def cluster_names(self, request_context: RequestContext) -> list[str] | None:
        return request_context.select_clusters(self.clusters, self.cluster_selector)


@input_type
class PodFilter(FleetFilter):
    """Selects the pending pods to include."""

    namespaces: list[str] | None = optional("The namespaces to include.")
    selector: str | None = optional("A label selector for the pods, in kubectl's syntax.")
    placed: bool | None = optional("Whether the pods must have a node (true) or lack one (false). Unset means both.")
    stage: Stage | None = optional("A stage in which the pods' workload must be recorded as held.")

    def read(self, request_context: RequestContext) -> PendingFilter:
        selector = parse_selector(self.selector) if self.selector else None
        return PendingFilter(self.cluster_names(request_context), self.namespaces, selector, self.placed, self.stage)


@input_type
class WorkloadFilter(FleetFilter):
    """Selects the workloads to list."""

    namespaces: list[str] | None = optional("The namespaces to include.")
    selector: str | None = optional("A label selector in kubectl's syntax, for a workload's labels or its pods'.")

    def read(self, request_context: RequestContext) -> workloads.WorkloadFilter:
        return workloads.WorkloadFilter(
            self.cluster_names(request_context), self.namespaces, parse_selector(self.selector or "")
        )


@input_type
class GapFilter(FleetFilter):
    """Selects the collection gaps that overlap the window from `since` to `until`."""

    since: DateTime | None = optional("The start of the time window. Unset means no lower limit.")
    until: DateTime | None = optional("The end of the time window. Unset means no upper limit.")

    def window(self, request_context: RequestContext) -> Window:
        return Window(self.cluster_names(request_context), self.since, self.until)


@input_type
class NodeHistoryFilter(GapFilter):
    """The fields that the filters of spans and of timeline events share."""

    pool: str | None = optional("The pool that the node must have been in. An empty name means no pool.")
    node_name: str | None = optional("The node name to include. Several nodes may have had it over time.")
    node_uid: str | None = optional("The UID of the one node to include.")
    node_selector: str | None = optional("A label selector for the node's labels when the span began.")
    key: str | None = optional("The taint or label key to include.")
    value: str | None = optional("The taint or label value to include. An empty string selects the empty value.")
    manager: str | None = optional("The field manager seen to add the taint or label, such as `kubectl-taint`.")
    min_duration_seconds: float | None = optional("The shortest time that a taint or label must have lasted.")

    def read(self, request_context: RequestContext) -> SpanFilter:
        return SpanFilter(
            clusters=self.cluster_names(request_context),
            pool=self.pool,
            node_name=self.node_name,
            node_uids=None if self.node_uid is None else [self.node_uid],
            node_selector=parse_selector(self.node_selector or ""),
            key=self.key,
            value=self.value,
            manager=self.manager,
            least_duration=least_duration(self.min_duration_seconds),
            since=self.since,
            until=self.until,
        )


@input_type
class LabelFilter(NodeHistoryFilter):
    """Selects the label spans that overlap the window from `since` to `until`."""

    changes_only: bool | None = optional("Whether to leave out what a node already had when it was first seen.")

    def read(self, request_context: RequestContext) -> SpanFilter:
        return replace(super().read(request_context), changed_only=bool(self.changes_only))


@input_type
class TaintKindFilter(NodeHistoryFilter):
    """The filter fields that apply only to taints."""

    effect: TaintEffect | None = optional("The taint effect to include.")
    categories: list[TaintCategory] | None = optional("The taint categories to include. Unknown taints have none.")
    exclude_categories: list[TaintCategory] | None = optional("The taint categories to leave out, such as `[DRAIN]`.")
    devices: bool | None = optional("Whether to select the taints of devices in place of those of nodes.")
    driver: str | None = optional("The driver whose devices to include. It needs `devices`.")
    device_name: str | None = optional("The name of the devices to include, such as `gpu-0`. It needs `devices`.")

    def read(self, request_context: RequestContext) -> SpanFilter:
        return replace(
            super().read(request_context),
            effect=self.effect.value if self.effect else None,
            devices=bool(self.devices),
            driver=self.driver,
            device_name=self.device_name,
        )

    def read_categories(self) -> Categories:
        return Categories(None if self.categories is None else set(self.categories), set(self.exclude_categories or ()))


@input_type
class TaintFilter(TaintKindFilter, LabelFilter):
    """Selects the taint spans that overlap the window from `since` to `until`."""


@input_type
class TimelineFilter(TaintKindFilter):
    """Selects the node changes that were seen in the window from `since` to `until`."""

    subjects: list[Subject] | None = optional(
        "The aspects of nodes whose changes to include. Unset means all but DEVICE_TAINT."
    )

    def read_timeline(self, request_context: RequestContext) -> timelines.TimelineFilter:
        subjects = None if self.subjects is None else set(self.subjects)
        return timelines.TimelineFilter(self.read(request_context), self.read_categories(), subjects)


@input_type
class DriftFilter(FleetFilter):
    """Selects the clusters, pools and labels to compare for drift."""

    pool: str | None = optional("The name of the one pool to compare.")
    ignore_labels: list[str] | None = optional("Label keys to ignore besides the built-in ones. `*` is a wildcard.")

    def read(self, request_context: RequestContext) -> comparisons.DriftFilter:
        return comparisons.DriftFilter(self.cluster_names(request_context), self.pool, self.ignore_labels or ())
