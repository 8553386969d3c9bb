"""GraphQL types for a workload's headroom: how many more replicas would run, and what limits that."""

import strawberry

from whypod.advice.headroom import growth, headroom, room
from whypod.advice.headroom.summary import headroom_lines
from whypod.advice.text.lines import TextFormat, render
from whypod.placement.filters import Rule
from whypod.server.graphql.declarations import described_enum, from_source, object_type, resolver
from whypod.server.graphql.types.common import Finding
from whypod.server.graphql.types.explanation import Format, text_format

described_enum(
    room.LimitKind,
    "The sort of thing that limits a workload's replicas.",
    name="HeadroomLimitKind",
    RULE="One of the scheduler's rules keeps the next replica off the nodes.",
    QUOTA="A ResourceQuota does not admit the next replica, or its claims.",
    POOL="An autoscaled pool has reached its maximum, or cannot grow.",
    ADMISSION="The API server refuses the workload's pods for another reason, such as Pod Security.",
)


@object_type
class HeadroomLimit:
    """One thing that keeps a workload from running another replica."""

    source: strawberry.Private[room.Limit]
    kind: room.LimitKind = from_source("What sort of limit this is.")
    rule: Rule | None = from_source("The scheduler's rule. Null unless the kind is `RULE`.")
    name: str | None = from_source("The name of the ResourceQuota or of the pool. Null for other kinds.")
    node_count: int | None = from_source("How many nodes the rule closes. Null for other kinds, and with new nodes.")
    message: str = from_source("The limit as a clause of plain text, ready to show to a person.")


@object_type
class ReplicaRoom:
    """A number of replicas that would run, with what limits it."""

    def room(self) -> room.Room:
        raise NotImplementedError

    @resolver
    def replicas(self) -> int:
        """How many more replicas would run than have a node now, without preempting a pod. Waiting ones count too."""
        return self.room().replicas

    @resolver
    def exact(self) -> bool:
        """Whether all replicas were counted. If false, at least `replicas` would run, and no limit is known."""
        return self.room().is_exact

    @resolver
    def depends_on_order(self) -> bool:
        """Whether the scheduler's choice among the nodes may lead to another number than `replicas`."""
        return self.room().depends_on_order

    @resolver
    def limited_by(self) -> HeadroomLimit | None:
        """The limit that matters most, which is the first of `limits`. Null if none is known."""
        return HeadroomLimit(source=limit) if (limit := self.room().limited_by) else None

    @resolver
    def limits(self) -> list[HeadroomLimit]:
        """All that would keep one more replica from running, the most important first."""
        return [HeadroomLimit(source=each) for each in self.room().limits]


@object_type
class PoolGrowth:
    """How far a pool whose new nodes would take a workload's pods may still grow."""

    source: strawberry.Private[growth.PoolGrowth]
    name: str = from_source("The pool's name.")
    new_nodes: int | None = from_source("How many more nodes the pool may add. Null if no maximum is known.")
    message: str = from_source("What bounds the pool, as a clause of plain text.")


@object_type
class GrowthHeadroom(ReplicaRoom):
    """A workload's room on the present nodes together with all those that the autoscalers may add."""

    source: strawberry.Private[growth.Growth]

    def room(self) -> room.Room:
        return self.source.room

    @resolver
    def pools(self) -> list[PoolGrowth]:
        """The pools whose new nodes would take the workload's pods."""
        return [PoolGrowth(source=each) for each in self.source.pools]


@object_type
class AutoscalerReach:
    """Whether the most replicas that a workload's HorizontalPodAutoscaler may ask for would run."""

    source: strawberry.Private[headroom.AutoscalerReach]
    name: str = from_source("The HorizontalPodAutoscaler's name.")
    min_replicas: int = from_source("The fewest replicas that the autoscaler scales the workload to.")
    max_replicas: int = from_source("The most replicas that the autoscaler scales the workload to.")
    reaches_maximum: bool | None = from_source(
        "Whether `maxReplicas` would run on the present nodes. Null if that is more than were counted."
    )
    reaches_maximum_with_growth: bool | None = from_source(
        "Whether `maxReplicas` would run once the pools have grown. Null if that is more than were counted."
    )


@object_type
class RolloutRoom:
    """Whether a workload's next rolling update, with pods like the present ones, could start its extra pods."""

    source: strawberry.Private[headroom.RolloutRoom]
    max_surge: int = from_source("How many extra pods the workload's strategy starts, as a number of pods.")
    max_unavailable: int = from_source("How many pods the workload's strategy lets be missing, as a number of pods.")
    surge_replicas: int = from_source("How many of the `maxSurge` extra pods would run on the present nodes.")
    has_room: bool = from_source("Whether all the `maxSurge` extra pods would run on the present nodes.")
    stalls: bool = from_source(
        "Whether the rollout would get stuck on the present nodes, at its start or before its last pod is replaced."
    )
    stalls_with_growth: bool = from_source("Whether the rollout would get stuck even with the autoscalers' new nodes.")
    depends_on_order: bool = from_source(
        "Whether the choice of nodes, or of the old pods that stop first, may decide if the rollout gets stuck."
    )


@object_type
class Headroom(ReplicaRoom):
    """How many more replicas of a workload would run on the present nodes, and whether that is enough."""

    source: strawberry.Private[headroom.Headroom]
    placed_replicas: int = from_source("How many of the workload's pods have a node, and are not being deleted.")

    def room(self) -> room.Room:
        return self.source.present

    @resolver
    def with_growth(self) -> GrowthHeadroom | None:
        """The room once the autoscalers have added all the nodes that they may. Null if no pool is autoscaled."""
        return GrowthHeadroom(source=self.source.growth) if self.source.growth else None

    @resolver
    def autoscaler(self) -> AutoscalerReach | None:
        """The room against the maximum of the workload's HorizontalPodAutoscaler. Null if none is known."""
        return AutoscalerReach(source=self.source.autoscaler) if self.source.autoscaler else None

    @resolver
    def rollout(self) -> RolloutRoom | None:
        """The room for the next rollout to surge. Null unless the workload starts new pods beside its old ones."""
        return RolloutRoom(source=self.source.rollout) if self.source.rollout else None

    @resolver
    def unchecked(self) -> list[Finding]:
        """What bears on the headroom and could not be evaluated."""
        return [Finding.of(each) for each in self.source.unchecked]

    @resolver
    def summary(self, format: Format = TextFormat.PLAIN) -> str:
        """The whole headroom in a few lines, ready to show to a person."""
        return render(headroom_lines(self.source), text_format(format))
