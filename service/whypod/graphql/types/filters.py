"""The inputs that narrow a fleet-wide list."""

from whypod.graphql.declare import DateTime, attribute, input_type
from whypod.graphql.types.common import TaintEffect
from whypod.kube.selectors import parse_selector
from whypod.store import SpanFilter, WaitFilter

_CLUSTERS = "Only these clusters. A name that does not exist is an error."


@input_type
class PodFilter:
    """Which waiting pods count."""

    clusters: list[str] | None = attribute(_CLUSTERS, default=None)
    namespaces: list[str] | None = attribute("Only these namespaces.", default=None)
    selector: str | None = attribute("A label selector, as kubectl takes it.", default=None)
    placed: bool | None = attribute(
        "True: only pods on a node that have not started. False: only pods without a node. Unset: both.", default=None
    )

    def read(self) -> WaitFilter:
        selector = parse_selector(self.selector) if self.selector else None
        return WaitFilter(self.clusters, self.namespaces, selector, self.placed)


@input_type
class LabelFilter:
    """`since` and `until` select the spans that overlap that window."""

    clusters: list[str] | None = attribute(_CLUSTERS, default=None)
    node_name: str | None = attribute("Only the nodes that had this name.", default=None)
    key: str | None = attribute("Only this key.", default=None)
    value: str | None = attribute("Only this value. An empty one is a value too.", default=None)
    since: DateTime | None = attribute("The start of the window.", default=None)
    until: DateTime | None = attribute("The end of the window.", default=None)

    def read(self) -> SpanFilter:
        return self._read(effect=None)

    def _read(self, effect: str | None) -> SpanFilter:
        return SpanFilter(
            clusters=self.clusters,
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

    def read(self) -> SpanFilter:
        return self._read(self.effect.value if self.effect else None)
