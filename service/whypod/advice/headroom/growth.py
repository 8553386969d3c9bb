"""Counts the replicas that would run once the autoscalers had grown their pools as far as they may.

One node of each pool and zone is added to the state, with its DaemonSet pods, and stands for all the new nodes there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from whypod.advice.autoscaling.candidate_nodes import CandidateNode, candidate_nodes
from whypod.advice.autoscaling.daemons import facts_of_new_node
from whypod.advice.autoscaling.labels import admits
from whypod.advice.autoscaling.obstacles import ObstacleKind, obstacles
from whypod.advice.autoscaling.pools import ScalablePool
from whypod.advice.autoscaling.prospects import ignored_pods
from whypod.advice.autoscaling.shapes import capacity_of
from whypod.advice.headroom.room import Limit, LimitKind, Room
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import counted, listed
from whypod.kube.base import Fact
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.quantity import amount, describe_amount
from whypod.kube.replicas import Replica
from whypod.kube.storage import CSINode
from whypod.kube.workloads import Workload
from whypod.placement.headroom.count import ReplicaCount, count_replicas
from whypod.placement.state.cluster_state import ClusterState

# A pool that may add more nodes than Kubernetes supports counts as unbounded, and gets the second number.
_MOST_NEW_NODES, _NEW_NODES_IF_UNBOUNDED = 5000, 1000


@dataclass(frozen=True, slots=True)
class PoolGrowth:
    """How far one pool whose new nodes would take the workload's pods may still grow."""

    name: str
    new_nodes: int | None
    """None if no maximum is known."""
    message: str
    """What bounds it, as a clause."""


@dataclass(frozen=True, slots=True)
class Growth:
    """The room with the new nodes, and the pools that would add them."""

    room: Room
    pools: Sequence[PoolGrowth]


@dataclass(frozen=True, eq=False)
class _NewNodes:
    """The nodes that one pool would add: a candidate for each zone, under a name of its own."""

    growth: PoolGrowth
    candidates: dict[str, CandidateNode]

    @property
    def is_unbounded(self) -> bool:
        return self.growth.new_nodes is None or self.growth.new_nodes > _MOST_NEW_NODES

    def copies(self, names: list[str]) -> dict[str, int]:
        """The pool's new nodes, shared out evenly among these candidates. The other candidates get none."""
        count = _NEW_NODES_IF_UNBOUNDED if self.is_unbounded else self.growth.new_nodes or 0
        shares = {name: (count + len(names) - 1 - index) // len(names) for index, name in enumerate(names)}
        return dict.fromkeys(self.candidates, 0) | shares


def grown_room(
    state: ClusterState, review: PodUnderReview, first: Replica, present: ReplicaCount, pools: Sequence[ScalablePool]
) -> Growth:
    """The room on the present nodes and the new ones together, whatever the quotas."""
    assert review.workload
    added = [each for pool in pools if (each := _new_nodes(review, pool))]
    unsized = [each for each in added if not all("cpu" in one.node.allocatable for one in each.candidates.values())]
    added = [each for each in added if each not in unsized]
    room, helping = Room.of_count(present), list[PoolGrowth]()
    if added:
        room, helping = _count_with(state, first, present, added, review.workload)
    unknown = [replace(e.growth, message=f"the size of a node of {e.growth.name} is not known") for e in unsized]
    if any(each.new_nodes != 0 for each in unknown):
        room = replace(room, limits=[], is_exact=False)
    return Growth(room, [*helping, *unknown])


def _count_with(
    state: ClusterState, first: Replica, present: ReplicaCount, added: list[_NewNodes], workload: Workload
) -> tuple[Room, list[PoolGrowth]]:
    candidates = {name: candidate for each in added for name, candidate in each.candidates.items()}
    overlay = state.changed(fact for name, each in candidates.items() for fact in _facts(state, name, each))
    bare = count_replicas(overlay, first, workload, present.most_steps, dict.fromkeys(candidates, 0))
    usable = {each: names for each in added if (names := list(filter(bare.can_use, each.candidates)))}
    if not usable:
        return Room.of_count(present), []
    copies = dict(bare.copies) | {name: n for each, names in usable.items() for name, n in each.copies(names).items()}
    grown, helping = replace(bare, copies=copies), [each.growth for each in usable]

    def would_gain(pools: Sequence[_NewNodes]) -> bool:
        more = {name: 2 * copies[name] + 1 for each in pools for name in usable[each]}
        return bool(more) and replace(bare, copies=copies | more).replicas > grown.replicas

    # A node of the overlay may stand for many, so the limits have no number of nodes.
    room = replace(Room.of_count(grown), replicas=max(grown.replicas, present.replicas))
    room = replace(room, limits=[replace(each, node_count=None) for each in room.limits])
    if not grown.is_exact or would_gain([each for each in usable if each.is_unbounded]):
        return replace(room, limits=[], is_exact=False), helping
    if would_gain(list(usable)):
        return replace(room, limits=[Limit(LimitKind.POOL, each.name, each.message) for each in helping]), helping
    return Room.of_count(present) if grown.replicas <= present.replicas else room, helping


def _new_nodes(review: PodUnderReview, pool: ScalablePool) -> _NewNodes | None:
    """What a pool would add for the pod. None if its nodes are not for the pod."""
    spec = review.pod.spec
    suitable = [each for each in candidate_nodes(review.state, pool, spec) if admits(each.node, spec)]
    certain = [each for each in suitable if ZONE_LABEL not in each.guessed] or suitable
    if not certain:
        return None
    by_zone = {each.node.labels.get(ZONE_LABEL): each for each in reversed(certain)}
    candidates = {f"new node {number} of {pool.name}": each for number, each in enumerate(by_zone.values(), start=1)}
    return _NewNodes(_growth(review, pool, certain[0]), candidates)


def _growth(review: PodUnderReview, pool: ScalablePool, candidate: CandidateNode) -> PoolGrowth:
    found = obstacles(review, pool, candidate)
    # A pool at its maximum may still be waiting for some of its nodes.
    stopping = [each.message for each in found if each.kind is not ObstacleKind.LIMIT or pool.node_pool]
    if ignored := ignored_pods(pool, review.pod):
        stopping.append(f"by default {pool.autoscaler} adds no nodes for {ignored}")
    if stopping:
        return PoolGrowth(pool.name, 0, f"{pool} does not grow: {listed(stopping)}")
    if (bound := min(_bounds(pool, candidate), default=None)) is None:
        return PoolGrowth(pool.name, None, f"{pool} has no maximum")
    count, maximum = max(bound[0], 0), bound[1]
    state = f"may add {counted(count, 'node')} before it reaches" if count else "is at"
    return PoolGrowth(pool.name, count, f"{pool} {state} {maximum}")


def _bounds(pool: ScalablePool, candidate: CandidateNode) -> Iterator[tuple[int, str]]:
    """Yield how many more nodes each of the pool's bounds allows, with that bound in words."""
    for resource, limit in pool.node_pool.limits.items() if pool.node_pool else ():
        if size := capacity_of(candidate.machine.model or candidate.node, resource):
            most = describe_amount(resource, amount(resource, limit))
            yield pool.headroom[resource] // size, f"its limit of {most} {resource}"
    maxima = [group.max_size for group in pool.node_groups]
    most_nodes = pool.max_size
    if most_nodes is None and maxima and None not in maxima:
        most_nodes = sum(filter(None, maxima))
    if most_nodes is not None:
        yield most_nodes - len(pool.nodes), f"its maximum of {counted(most_nodes, 'node')}"


def _facts(state: ClusterState, name: str, candidate: CandidateNode) -> list[Fact]:
    """A new node under this name, with what comes with it and the volume limits of its machine type."""
    labels, model = candidate.node.labels | {HOSTNAME_LABEL: name}, candidate.machine.model
    facts = facts_of_new_node(state, msgspec.structs.replace(candidate.node, uid=name, name=name, labels=labels))
    if model and (limits := state.catalog.get(CSINode, model.name)):
        facts.append(msgspec.structs.replace(limits, uid=name, name=name))
    # The DaemonSet pods of different nodes would otherwise take each other's place.
    return [
        msgspec.structs.replace(each, name=f"{each.name} on {name}") if each.kind == "Pod" else each for each in facts
    ]
