"""The inputs that narrow a fleet-wide list."""

from whypod.fleet import Inquiry
from whypod.graphql.declare import DateTime, attribute, input_type
from whypod.graphql.types.common import TaintEffect
from whypod.kube.selectors import parse_selector
from whypod.store import SpanFilter, WaitFilter


@input_type
class FleetFilter:
    """What every filter that can span clusters has."""

    clusters: list[str] | None = attribute("Only these clusters. A name that does not exist is an error.", default=None)
    cluster_selector: str | None = attribute(
        "Only the clusters whose labels match, such as `env=prod`. It is an error if none does.", default=None
    )

    def cluster_names(self, inquiry: Inquiry) -> list[str] | None:
        return inquiry.select_clusters(self.clusters, self.cluster_selector)


@input_type
class PodFilter(FleetFilter):
    """Which waiting pods count."""

    namespaces: list[str] | None = attribute("Only these namespaces.", default=None)
    selector: str | None = attribute("A label selector, as kubectl takes it.", default=None)
    placed: bool | None = attribute(
        "True: only pods on a node that have not started. False: only pods without a node. Unset: both.", default=None
    )

    def read(self, inquiry: Inquiry) -> WaitFilter:
        selector = parse_selector(self.selector) if self.selector else None
        return WaitFilter(self.cluster_names(inquiry), self.namespaces, selector, self.placed)


@input_type
class LabelFilter(FleetFilter):
    """`since` and `until` select the spans that overlap that window."""

    node_name: str | None = attribute("Only the nodes that had this name.", default=None)
    key: str | None = attribute("Only this key.", default=None)
    value: str | None = attribute("Only this value. An empty one is a value too.", default=None)
    since: DateTime | None = attribute("The start of the window.", default=None)
    until: DateTime | None = attribute("The end of the window.", default=None)

    def read(self, inquiry: Inquiry) -> SpanFilter:
        return self._read(inquiry, effect=None)

    def _read(self, inquiry: Inquiry, effect: str | None) -> SpanFilter:
        return SpanFilter(
            clusters=self.cluster_names(inquiry),
            node_name=self.node_name,
            key=self.key,
            value=self.value,
            effect=effect,
            since=self.since,
            until=self.until,
        )


@input_type
class TaintFilter(LabelFilter):
    """`since` and `until` select the spans that overlap that window."""

    effect: TaintEffect | None = attribute("Only this effect.", default=None)

    def read(self, inquiry: Inquiry) -> SpanFilter:
        return self._read(inquiry, self.effect.value if self.effect else None)
