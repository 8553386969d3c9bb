"""The stays of taints and labels on nodes."""

from enum import Enum
from typing import Any

import strawberry

from whypod import store
from whypod.fleet import FleetPage
from whypod.graphql.declare import DateTime, attribute, enum_type, member, object_type
from whypod.graphql.types.common import FleetConnection, Label, Taint, paging


@enum_type
class EndReason(Enum):
    """Why a span ended."""

    REMOVED = member("REMOVED", "It was taken off the node.")
    REPLACED = member("REPLACED", "It got another value.")
    NODE_DELETED = member("NODE_DELETED", "The node was deleted with it still on.")


@object_type
class Span:
    """What the stays of taints and of labels have in common."""

    id: strawberry.ID = attribute("Never reused.")
    cluster_name: str = attribute("The node's cluster.")
    node_name: str = attribute("A later node may have the same name.")
    node_uid: str = attribute("It tells nodes of the same name apart.")
    last_seen_absent_at: DateTime | None = attribute("Null when it was there at the first sight of the node.")
    first_seen_at: DateTime = attribute("It had begun by then.")
    last_seen_at: DateTime = attribute("It still stood then.")
    ended_at: DateTime | None = attribute("It had ended by then. Null while it stands.")
    end_reason: EndReason | None = attribute("Null while it stands.")
    added_by_manager: str | None = attribute(
        "The client, not the person, that wrote it. Null unless that very write was observed."
    )


def _span(span: store.TaintSpan | store.LabelSpan) -> dict[str, Any]:
    return {
        "id": span.id,
        "cluster_name": span.cluster,
        "node_name": span.node_name,
        "node_uid": span.node_uid,
        "last_seen_absent_at": span.last_seen_absent_at,
        "first_seen_at": span.first_seen_at,
        "last_seen_at": span.last_seen_at,
        "ended_at": span.ended_at,
        "end_reason": span.end_reason and EndReason[span.end_reason.name],
        "added_by_manager": span.added_by_manager,
    }


@object_type
class TaintSpan(Span):
    """One unbroken stay of a taint on a node.

    It began in (lastSeenAbsentAt, firstSeenAt] and ended in (lastSeenAt, endedAt].
    """

    taint: Taint = attribute("The taint that stood there.")


@object_type
class LabelSpan(Span):
    """One unbroken stay of a label on a node.

    It began in (lastSeenAbsentAt, firstSeenAt] and ended in (lastSeenAt, endedAt].
    """

    label: Label = attribute("The label that stood there.")


@object_type
class TaintSpanConnection(FleetConnection):
    """A page of taint spans."""

    items: list[TaintSpan] = attribute("Newest first.")

    @classmethod
    def of(cls, found: FleetPage[store.TaintSpan]) -> "TaintSpanConnection":
        items = [TaintSpan(**_span(span), taint=Taint.of(span.taint)) for span in found.page.items]
        return cls(**paging(found.page), items=items, stale_clusters=found.stale_clusters)


@object_type
class LabelSpanConnection(FleetConnection):
    """A page of label spans."""

    items: list[LabelSpan] = attribute("Newest first.")

    @classmethod
    def of(cls, found: FleetPage[store.LabelSpan]) -> "LabelSpanConnection":
        items = [LabelSpan(**_span(span), label=Label(key=span.key, value=span.value)) for span in found.page.items]
        return cls(**paging(found.page), items=items, stale_clusters=found.stale_clusters)
