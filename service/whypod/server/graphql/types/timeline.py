"""GraphQL types for the timeline, which lists the changes to nodes as events."""

from collections.abc import Sequence
from typing import Annotated, Any

import strawberry

from whypod.advice.node_history.events import NodeEvent
from whypod.advice.node_history.phrases import EventKind, kind_of
from whypod.advice.text.phrases import excerpt
from whypod.fleet.questions.timelines import TimelineEntry, TimelineFilter, timeline
from whypod.history.gaps import ClusterGap
from whypod.kube.devices import DeviceId
from whypod.kube.transitions import NodeAttribute, Subject, Transition
from whypod.server.graphql.arguments import Info, argument
from whypod.server.graphql.declarations import (
    DateTime,
    attribute,
    described_enum,
    object_type,
    resolver,
)
from whypod.server.graphql.types.actors import KNOWN_ACTORS, Actor
from whypod.server.graphql.types.common import STALE_CLUSTERS, DeviceReference, PageInfo, TaintEffect
from whypod.server.graphql.types.gaps import Gap, WithGaps

described_enum(
    EventKind,
    "The kind of a change to nodes, in a timeline or a diff.",
    NODE_ADDED="Nodes were added. The taints and labels they came with are not events.",
    NODE_REMOVED="Nodes were deleted. The taints and labels that they had are not events.",
    NODE_MOVED="Nodes were relabelled into another pool. The event's values are the pools.",
    TAINT_ADDED="A taint was added to nodes or devices.",
    TAINT_REMOVED="A taint was removed from nodes or devices that still exist.",
    TAINT_CHANGED="A taint got another value.",
    LABEL_ADDED="A label was added to nodes.",
    LABEL_REMOVED="A label was removed from nodes that still exist.",
    LABEL_CHANGED="A label got another value.",
    CORDONED="Nodes were cordoned. This also covers the taint that mirrors the cordon.",
    UNCORDONED="Nodes were uncordoned.",
    NOT_READY="Nodes stopped being ready. This also covers the not-ready and unreachable taints.",
    READY="Nodes became ready.",
    FLAPPING="A taint, label or state kept changing. `changeCount` says how often.",
    GAP="The cluster was not watched.",
)


@object_type
class SubjectFields:
    """The fields of every answer about one taint, label or state of nodes."""

    subject: Subject | None = attribute("The aspect of the nodes that is concerned. Null only for a gap in a timeline.")
    key: str | None = attribute("The key of the taint or label. Null for other subjects.")
    effect: TaintEffect | None = attribute("The effect of the taint. Null for other subjects.")
    description: str = attribute("A summary in one line of plain text, without the time.")


def subject_fields(attribute: NodeAttribute | None, description: str) -> dict[str, Any]:
    return {
        "subject": attribute.subject if attribute else None,
        "key": attribute.key if attribute and attribute.key else None,
        "effect": TaintEffect(attribute.effect) if attribute and attribute.effect else None,
        "description": excerpt(description, most=1000),
    }


MostNodes = Annotated[int | None, argument("The most nodes to return. Unset means all.")]
MostDevices = Annotated[int | None, argument("The most devices to return. Unset means all.")]


def at_most(first: int | None) -> slice:
    return slice(None if first is None else max(first, 0))


@object_type
class TimelineNode:
    """A node that a timeline event is about. The node may have been deleted since."""

    name: str = attribute("The node's name. A later node may have the same name.")
    uid: str = attribute("The node's UID, which tells nodes of the same name apart.")
    seen_at: DateTime = attribute("When the node's last change in the event was seen.")


@object_type
class TimelineEvent(SubjectFields):
    """One change to some nodes of one pool, or a collection gap. It all happened in (notBefore, lastSeenAt]."""

    outcomes: strawberry.Private[Sequence[Transition]]
    device_ids: strawberry.Private[Sequence[DeviceId]] = ()
    kind: EventKind = attribute("The kind of change.")
    rule_name: str | None = attribute(
        "The DeviceTaintRule behind all the event's changes. Null if there is no one such."
    )
    cluster_name: str = attribute("The name of the cluster in which the event happened.")
    pool: str | None = attribute("The nodes' pool at the time. Null for nodes in no pool, and for a gap.")
    value: str | None = attribute("The value that was added, or else removed. Null if it differs between the changes.")
    previous_value: str | None = attribute("The value that `value` replaced. Null when it replaced none.")
    not_before: DateTime = attribute("The last time at which none of the event's changes had happened yet.")
    first_seen_at: DateTime = attribute("When the event's first change was seen, or the gap began.")
    last_seen_at: DateTime | None = attribute("When the last change was seen, or the gap ended. Null for an open gap.")
    node_count: int = attribute("How many nodes the event is about.")
    change_count: int = attribute("How many changes the event combines: one for each node, unless it is FLAPPING.")
    manager: str | None = attribute("The field manager that made all the changes. Null unless each write was observed.")
    actors: list[Actor] = attribute(KNOWN_ACTORS)
    overlaps_gap: bool = attribute(
        "Whether the cluster was unwatched for part of the event, so more may have happened."
    )
    gap: Gap | None = attribute("The collection gap that the event stands for. Null unless `kind` is GAP.")

    @resolver
    def nodes(self, first: MostNodes = None) -> list[TimelineNode]:
        """The nodes that the event is about, sorted by name."""
        chosen = self.outcomes[at_most(first)]
        return [TimelineNode(name=each.node_name, uid=each.node_uid, seen_at=each.at) for each in chosen]

    @resolver
    def devices(self, first: MostDevices = None) -> list[DeviceReference]:
        """The devices that the event is about, sorted. Empty unless `subject` is DEVICE_TAINT."""
        return [DeviceReference.of(each) for each in self.device_ids[at_most(first)]]

    @classmethod
    def of(cls, entry: TimelineEntry) -> "TimelineEvent":
        return cls._of_event(entry, entry.what) if isinstance(entry.what, NodeEvent) else cls._of_gap(entry, entry.what)

    @classmethod
    def _of_event(cls, entry: TimelineEntry, event: NodeEvent) -> "TimelineEvent":
        change, outcomes = event.first.change, event.outcomes
        return cls(
            **subject_fields(change.attribute, entry.description),
            outcomes=outcomes,
            device_ids=[each.device for each in event.device_outcomes if each.device],
            rule_name=event.rule_name,
            kind=EventKind.FLAPPING if event.is_flapping else kind_of(change),
            cluster_name=entry.position.cluster,
            pool=event.first.pool,
            value=event.value,
            previous_value=None if event.is_flapping or change.after is None else change.before,
            not_before=event.not_before,
            first_seen_at=event.first.at,
            last_seen_at=event.last_at,
            node_count=len(outcomes),
            change_count=len(event.transitions),
            manager=event.manager,
            actors=Actor.among(event.actors),
            overlaps_gap=entry.overlaps_gap,
            gap=None,
        )

    @classmethod
    def _of_gap(cls, entry: TimelineEntry, gap: ClusterGap) -> "TimelineEvent":
        return cls(
            **subject_fields(None, entry.description),
            outcomes=(),
            rule_name=None,
            kind=EventKind.GAP,
            cluster_name=gap.cluster,
            pool=None,
            value=None,
            previous_value=None,
            not_before=gap.start,
            first_seen_at=gap.start,
            last_seen_at=gap.end,
            node_count=0,
            change_count=0,
            manager=None,
            actors=[],
            overlaps_gap=True,
            gap=Gap.of(gap),
        )


@object_type
class Timeline(WithGaps):
    """A page of changes to nodes. It has no total, since counting them would mean reading the whole history."""

    items: list[TimelineEvent] = attribute("The events, newest `firstSeenAt` first. Gaps appear whatever the filter.")
    page_info: PageInfo = attribute("The cursor for the next page, and whether there is one.")
    stale_clusters: list[str] = attribute(STALE_CLUSTERS)

    @classmethod
    def of(cls, info: Info, wanted: TimelineFilter, first: int, after: str | None) -> "Timeline":
        page = timeline(info.context, wanted, first, after)
        return cls(
            window=wanted.spans.window,
            items=[TimelineEvent.of(entry) for entry in page.entries],
            page_info=PageInfo(has_next_page=page.has_next, end_cursor=page.end_cursor),
            stale_clusters=page.stale_clusters,
        )
