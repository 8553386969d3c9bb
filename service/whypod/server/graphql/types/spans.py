"""GraphQL types for spans, which are the periods in which a node had a taint or a label."""

from typing import Any

import strawberry

from whypod.core.time import SECOND
from whypod.fleet.questions.waits import find_evictions, find_waits
from whypod.history import spans as stored
from whypod.history.gaps import Window
from whypod.history.spans import EndReason
from whypod.history.waits import EvictionFilter, WaitFilter
from whypod.server.graphql.arguments import PAGE_SIZE, After, First, Info, size
from whypod.server.graphql.declarations import DateTime, attribute, described_enum, object_type, resolver
from whypod.server.graphql.types.actors import UNKNOWN_ACTOR, Actor
from whypod.server.graphql.types.common import DeviceReference, FleetConnection, Label, Taint
from whypod.server.graphql.types.gaps import WithGaps
from whypod.server.graphql.types.waits import RecordedEviction, RecordedEvictionConnection, Wait, WaitConnection

described_enum(
    EndReason,
    "Why the span of a taint or label on a node ended.",
    REMOVED="The taint or label was removed from the node.",
    REPLACED="The taint or label got another value.",
    NODE_DELETED="The node was deleted while it had the taint or label.",
    DEVICE_REMOVED="The driver stopped publishing the device while it had the taint.",
)


@object_type
class Span(WithGaps):
    """The fields that taint spans and label spans share."""

    id: strawberry.ID = attribute("The span's identifier, which is never reused.")
    cluster_name: str = attribute("The name of the node's cluster.")
    node_name: str = attribute("The node's name. A later node may have the same name.")
    node_uid: str = attribute("The node's UID, which tells nodes of the same name apart.")
    pool: str | None = attribute("The node's pool when the span began. Null when it was in no pool.")
    last_seen_absent_at: DateTime | None = attribute(
        "When the node was last seen without the taint or label, before the span. Null if the node had it when first "
        "seen."
    )
    first_seen_at: DateTime = attribute("When the node was first seen with the taint or label.")
    last_seen_at: DateTime = attribute("When the node was last seen with the taint or label.")
    ended_at: DateTime | None = attribute("When the span was first seen to be over. Null while it lasts.")
    duration_seconds: float = attribute("The span's length, from `firstSeenAt` to `endedAt` or else to `lastSeenAt`.")
    end_reason: EndReason | None = attribute("Why the span ended. Null while it lasts.")
    added_by_manager: str | None = attribute(
        "The field manager (a program, not a person) that added the taint or label. Null unless the write was observed."
    )
    added_by: Actor | None = attribute(
        f"Who added the taint or label. For the taint of a cordon, it is whoever cordoned. {UNKNOWN_ACTOR}"
    )
    removed_by: Actor | None = attribute(
        f"Who removed or replaced the taint or label, or deleted the node. Null while the span lasts. {UNKNOWN_ACTOR}"
    )


def _span(span: stored.Span) -> dict[str, Any]:
    # What is first seen by the very snapshot that ends a gap began within that gap.
    since = span.first_seen_at - 1 if span.last_seen_absent_at is None else span.last_seen_absent_at
    return {
        "window": Window([span.cluster], since, span.ended_at),
        "pool": span.pool,
        "duration_seconds": span.duration / SECOND,
        "id": span.id,
        "cluster_name": span.cluster,
        "node_name": span.node_name,
        "node_uid": span.node_uid,
        "last_seen_absent_at": span.last_seen_absent_at,
        "first_seen_at": span.first_seen_at,
        "last_seen_at": span.last_seen_at,
        "ended_at": span.ended_at,
        "end_reason": span.end_reason,
        "added_by_manager": span.added_by_manager,
        "added_by": span.added_by and Actor.of(span.added_by),
        "removed_by": span.removed_by and Actor.of(span.removed_by),
    }


@object_type
class TaintSpan(Span):
    """An unbroken period in which a node had a taint or, if the filter asked for `devices`, a device.

    For a device that belongs to no one node, `nodeName` and `nodeUid` are empty.
    It began in (lastSeenAbsentAt, firstSeenAt] and ended in (lastSeenAt, endedAt].
    """

    source: strawberry.Private[stored.TaintSpan]
    taint: Taint = attribute("The taint that the node or device had.")
    device: DeviceReference | None = attribute("The device that had the taint. Null for the taint of a node.")
    rule_name: str | None = attribute("The DeviceTaintRule that set the taint. Null if a driver did, and for a node.")

    @classmethod
    def of(cls, span: stored.TaintSpan) -> "TaintSpan":
        device = DeviceReference.of(span.device) if span.device else None
        return cls(**_span(span), source=span, taint=Taint.of(span.taint), device=device, rule_name=span.rule_name)

    @resolver
    def blocked_waits(self, info: Info, first: First = PAGE_SIZE, after: After = None) -> WaitConnection:
        """The waits that had this taint as a cause during the span, in the node's pool or across pools."""
        wanted = WaitFilter(clusters=[self.cluster_name], span=self.source)
        found = find_waits(info.context, wanted, size(first), after)
        return WaitConnection.of(found, Wait.of, window=self.window)

    @resolver
    def evictions(self, info: Info, first: First = PAGE_SIZE, after: After = None) -> RecordedEvictionConnection:
        """The pods that the taint evicted from the node or device during the span, newest first."""
        wanted = EvictionFilter(clusters=[self.cluster_name], span=self.source)
        found = find_evictions(info.context, wanted, size(first), after)
        return RecordedEvictionConnection.of(found, RecordedEviction.of, window=self.window)


@object_type
class LabelSpan(Span):
    """An unbroken period in which a node had a label.

    It began in (lastSeenAbsentAt, firstSeenAt] and ended in (lastSeenAt, endedAt].
    """

    label: Label = attribute("The label that the node had.")

    @classmethod
    def of(cls, span: stored.LabelSpan) -> "LabelSpan":
        return cls(**_span(span), label=Label(key=span.key, value=span.value))


@object_type
class TaintSpanConnection(FleetConnection, WithGaps):
    """A page of taint spans."""

    items: list[TaintSpan] = attribute("The taint spans on this page, newest first.")


@object_type
class LabelSpanConnection(FleetConnection, WithGaps):
    """A page of label spans."""

    items: list[LabelSpan] = attribute("The label spans on this page, newest first.")
