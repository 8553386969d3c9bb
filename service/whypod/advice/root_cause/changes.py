"""Lists the recorded changes to taints, cordons, labels, node sizes, pools and templates behind a wait."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from whypod.advice.context import AllocatableReduction, LabelChange, NodeRemoval, TaintAddition
from whypod.advice.device_history import PoolChange, pool_changes, with_pools_restored
from whypod.advice.fixes.edit import relabelled
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.root_cause.template_differences import template_differences
from whypod.advice.text.actors import by_whom
from whypod.advice.text.names import name_nodes
from whypod.advice.text.phrases import agree, counted, listed
from whypod.core.caches import cached
from whypod.core.grouping import grouped
from whypod.core.time import HOUR, MINUTE, Millis
from whypod.kube.audit import Actor
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.quantity import describe_amount, format_amount
from whypod.kube.replicas import Replica, next_replica
from whypod.kube.taints import CORDON, Taint, is_tolerated
from whypod.kube.workloads import Workload
from whypod.placement.devices.claims import uses_devices
from whypod.placement.filters import Rule
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.node_table import NodeTable
from whypod.placement.visible_pods import total_requested

# The same change to another node within this time belongs to the same event.
_SAME_EVENT = 10 * MINUTE
# A pool that is merely smaller than it once was says nothing about today.
_SHRINKING_COUNTS_FOR = 24 * HOUR
_MOST_TAINTS = 20


class CausingChangeKind(Enum):
    TAINT_ADDED = "taint added"
    CORDONED = "cordoned"
    LABEL_CHANGED = "label changed"
    ALLOCATABLE_REDUCED = "allocatable reduced"
    NODES_REMOVED = "nodes removed"
    TEMPLATE_CHANGED = "template changed"
    DEVICES_CHANGED = "devices changed"


@dataclass(frozen=True, eq=False, slots=True)
class CausingChange:
    """A recorded change that could have left a pod without a node, and how to undo it on an overlay."""

    kind: CausingChangeKind
    description: str
    """What happened, as a clause without the time."""
    at: Millis
    """When the change was seen. If it touched several nodes, this is the time of the last."""
    undo: Callable[[ClusterState, Pod], tuple[ClusterState, Pod]]
    node_names: tuple[str, ...] = ()
    manager: str | None = None
    not_before: Millis | None = None
    """When that object was last seen without the change, if that is recorded."""
    actors: tuple[Actor | None, ...] = ()
    """Who made it, for each node."""

    @property
    def by_whom(self) -> str:
        return by_whom(self.actors)


T = TypeVar("T", TaintAddition, LabelChange, AllocatableReduction, NodeRemoval, PoolChange)


def candidate_changes(review: PodUnderReview, began: Millis) -> Iterator[CausingChange]:
    yield from _taints(review)
    yield from _cordons(review)
    yield from _labels(review)
    yield from _allocatable_reductions(review, began)
    yield from _node_removals(review, began)
    yield from _templates(review)


def grouped_by_time(changes: Iterable[T]) -> list[list[T]]:
    events: list[list[T]] = []
    for change in sorted(changes, key=lambda each: each.at):
        if events and change.at - events[-1][-1].at <= _SAME_EVENT:
            events[-1].append(change)
        else:
            events.append([change])
    return events


def _on_nodes(
    review: PodUnderReview,
    kind: CausingChangeKind,
    wording: str,
    event: Sequence[TaintAddition | LabelChange | AllocatableReduction],
    revert: Callable[[Node], Node],
) -> CausingChange:
    """Build one change from the same change to several nodes. `wording` ends before the nodes' names."""
    names = tuple(sorted(each.node_name for each in event))
    managers = {each.manager for each in event}

    def undo(state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
        reverted = (revert(node) for name in names if (node := state.nodes.find(name)))
        return _with_nodes(state, (wording, names), reverted), pod

    description = f"{wording} {name_nodes(review, review.state.nodes.named(names))}"
    manager = managers.pop() if len(managers) == 1 else None
    at, not_before = max((each.at, each.not_before) for each in event)
    return CausingChange(kind, description, at, undo, names, manager, not_before, tuple(each.actor for each in event))


def _without(taint: Taint, former: Taint | None, node: Node) -> Node:
    """The node without the taint, and with the one that it replaced, if any."""
    kept = tuple(each for each in node.taints if each not in (taint, former))
    return replace(node, taints=(*kept, former) if former else kept)


def _taints(review: PodUnderReview) -> Iterator[CausingChange]:
    nodes = review.state.nodes
    untolerated = (t for t in nodes.untolerated(review.pod.spec.tolerations) if t != CORDON)
    on_meant = nodes.taints_on(review.evaluation.meant)
    ranked = sorted(untolerated, key=lambda taint: (taint not in on_meant, taint))
    for taint in ranked[:_MOST_TAINTS]:
        for event in grouped_by_time(review.context.history.taint_additions(taint)):
            former = _former_taint(review, taint, event[-1])
            wording = f"taint {former} was changed to {taint} on" if former else f"taint {taint} was added to"
            yield _on_nodes(review, CausingChangeKind.TAINT_ADDED, wording, event, partial(_without, taint, former))


def _former_taint(review: PodUnderReview, taint: Taint, addition: TaintAddition) -> Taint | None:
    """The taint of the same key that this one replaced. It is looked up only for a key that the pod tolerates."""
    if all(each.key != taint.key for each in review.pod.spec.tolerations):
        return None
    versions = review.context.history.earlier("Node", "", addition.node_name, addition.at)
    nodes = [each.fact for each in versions[:2] if isinstance(each.fact, Node)]
    replaced = (each for each in nodes[1].taints if each not in nodes[0].taints) if len(nodes) == 2 else ()
    return next((each for each in replaced if each.key == taint.key), None)


def _cordons(review: PodUnderReview) -> Iterator[CausingChange]:
    def uncordoned(node: Node) -> Node:
        return replace(_without(CORDON, None, node), unschedulable=False)

    if any(rejection.rule is Rule.NODE_UNSCHEDULABLE for rejection in review.evaluation.rejections):
        for event in grouped_by_time(review.context.history.cordons()):
            yield _on_nodes(review, CausingChangeKind.CORDONED, "a cordon was put on", event, uncordoned)


def _keys_that_matter(review: PodUnderReview) -> set[str]:
    spec, profile = review.pod.spec, review.evaluation.filter_input.profile
    affinity = spec.affinity
    selectors = filter(None, (affinity.node_affinity.required, profile.added_affinity.required))
    return {
        *spec.node_selector,
        *(
            each.key
            for selector in selectors
            for term in selector.node_selector_terms
            for each in term.match_expressions
        ),
        *(each.topology_key for each in spec.topology_spread_constraints or profile.default_constraints or ()),
        *(each.topology_key for each in affinity.pod_affinity.required + affinity.pod_anti_affinity.required),
    }


def _labels(review: PodUnderReview) -> Iterator[CausingChange]:
    for key in sorted(_keys_that_matter(review)):
        alike = grouped(review.context.history.label_changes(key), lambda change: (change.before, change.after))
        for (before, after), changes in alike.items():
            if before is None:
                wording = f"label {key}={after} was added to"
            elif after is None:
                wording = f"label {key}={before} was removed from"
            else:
                wording = f"label {key} was changed from {before} to {after} on"
            for event in grouped_by_time(changes):
                revert = partial(relabelled, key, before)
                yield _on_nodes(review, CausingChangeKind.LABEL_CHANGED, wording, event, revert)


def _allocatable_reductions(review: PodUnderReview, began: Millis) -> Iterator[CausingChange]:
    short = {each.cause: each.mask for each in review.evaluation.rejections if each.rule is Rule.NODE_RESOURCES_FIT}
    if not short:
        return
    filter_input = review.evaluation.filter_input

    def took_the_room(each: AllocatableReduction) -> bool:
        row = filter_input.nodes.row_of.get(each.node_name)
        if row is None or each.resource not in short or not short[each.resource][row]:
            return False
        used = total_requested(filter_input.state, each.resource, [row])
        return each.before - used >= filter_input.requests.get(each.resource, 1)

    # In whole hours, so that the pods of one incident share one reading.
    reductions = review.context.history.allocatable_reductions((began - _SHRINKING_COUNTS_FOR) // HOUR * HOUR)
    alike = grouped(filter(took_the_room, reductions), lambda each: (each.resource, each.before, each.after))
    for (resource, before, after), changes in alike.items():
        old, new = (describe_amount(resource, size) for size in (before, after))
        wording, revert = f"allocatable {resource} fell from {old} to {new} on", partial(_resized, resource, before)
        for event in grouped_by_time(changes):
            yield _on_nodes(review, CausingChangeKind.ALLOCATABLE_REDUCED, wording, event, revert)


def _resized(resource: str, size: int, node: Node) -> Node:
    return replace(node, allocatable=node.allocatable | {resource: format_amount(resource, size)})


def _node_removals(review: PodUnderReview, began: Millis) -> Iterator[CausingChange]:
    nodes, history = review.state.nodes, review.context.history
    _, by_pool = _last_removals(nodes, history.node_removals())
    present = nodes.pools(review.context.pool_labels).counts(nodes.everywhere()) if by_pool else {}
    for pool, last in by_pool.items():
        is_gone = pool not in present
        if not is_gone and review.evaluation.meant.any():
            # Nodes that have been replaced took nothing away.
            replaced = sum(at >= last[0].at - _SAME_EVENT for at in history.node_additions(pool))
            if replaced >= len(last) or last[-1].at < began - _SHRINKING_COUNTS_FOR:
                continue
        yield _node_removal(review, pool, last, is_gone)


@cached(key=id, size=4)
def _last_removals(
    nodes: NodeTable, removals: Sequence[NodeRemoval]
) -> tuple[object, dict[str | None, list[NodeRemoval]]]:
    """Each pool's last event of removals, after the list itself, which must stay alive while its id is a key."""
    by_pool = grouped((each for each in removals if nodes.find(each.node_name) is None), lambda each: each.pool)
    return removals, {pool: grouped_by_time(of_pool)[-1] for pool, of_pool in by_pool.items()}


def _node_removal(review: PodUnderReview, pool: str | None, event: list[NodeRemoval], is_gone: bool) -> CausingChange:
    names = tuple(sorted({each.node_name for each in event}))

    def undo(state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
        back = [node for each in event[-3:] if (node := _last_usable_version(review, each))]
        state = _with_nodes(state, (*event[-3:], *(node.taints for node in back)), back)
        pools = pool_changes(review) if uses_devices(state, pod.spec) else ()
        return with_pools_restored(state, (each for each in pools if each.node_name in names)), pod

    who = listed(names) if len(names) <= 3 else counted(len(names), "node")
    of_pool = f", the last of pool {pool}," if pool and is_gone else f" of pool {pool}" if pool else ""
    tainted = f"tainted {taint} and then " if (taint := _evicting_taint(review, event[-1])) else ""
    description = f"{who}{of_pool} {agree(len(names), 'was', 'were')} {tainted}removed"
    kind, last = CausingChangeKind.NODES_REMOVED, event[-1]
    actors = tuple(each.actor for each in event)
    return CausingChange(kind, description, last.at, undo, names, not_before=last.not_before, actors=actors)


def _last_versions(review: PodUnderReview, removal: NodeRemoval) -> Iterator[Node]:
    """The forms that a removed node had in its last day, newest first."""
    for version in review.context.history.earlier("Node", "", removal.node_name, removal.at):
        if isinstance(version.fact, Node):
            yield version.fact
        if version.start < removal.at - _SHRINKING_COUNTS_FOR:
            return


def _last_usable_version(review: PodUnderReview, removal: NodeRemoval) -> Node | None:
    """A removed node as it was before it was cordoned or tainted on its way out."""
    is_forbidden, tolerations = review.context.taints.must_not_be_tolerated, review.pod.spec.tolerations
    healthy = [
        node
        for node in _last_versions(review, removal)
        if not (node.unschedulable or any(map(is_forbidden, node.taints)))
    ]
    usable = (node for node in healthy if all(is_tolerated(each, tolerations) for each in node.taints if each.is_hard))
    return next(usable, healthy[0] if healthy else None)


def _evicting_taint(review: PodUnderReview, removal: NodeRemoval) -> Taint | None:
    """A NoExecute taint that a node got shortly before it was removed."""
    nodes = list(_last_versions(review, removal))
    added = (each for each in nodes[0].taints if each not in nodes[-1].taints) if nodes else ()
    return next((each for each in added if each.effect == "NoExecute"), None)


def _templates(review: PodUnderReview) -> Iterator[CausingChange]:
    versions = review.context.history.earlier(*review.workload_key, review.context.moment)
    # A workload is deleted before its pods, so it is often gone in the last moment of their wait.
    workload = review.workload or (versions[0].fact if versions else None)
    if not isinstance(workload, Workload) or workload.template is None:
        return
    since = None
    for version in versions:
        old = version.fact
        if not isinstance(old, Workload) or old.template is None:
            return
        if (old.template, old.template_labels) == (workload.template, workload.template_labels):
            since = version.start
        elif since is not None:
            break
    else:
        return
    # If the present template fits too, the difference lies in what admission adds.
    fresh, earlier = replica_in_place_of(review, workload), replica_in_place_of(review, old)
    if earlier is None or fresh is None or fresh.evaluation.feasible_count:
        return
    description = f"the {workload.kind}'s template was changed ({listed(template_differences(old, workload))})"
    yield CausingChange(CausingChangeKind.TEMPLATE_CHANGED, description, since, lambda state, _: (state, earlier.pod))


def replica_in_place_of(review: PodUnderReview, workload: Workload) -> PodUnderReview | None:
    """The pod that this template would make in the waiting one's place."""
    if workload.template is None:
        return None
    others = {pod.name for pod in review.state.pods_of(review.workload_key)} - {review.pod.name}
    replica = next_replica(workload, workload.template, others)
    if workload.kind == "DaemonSet":
        replica = Replica(replace(replica.pod, pinned_node=review.pod.pinned_node), replica.claims)
    made = PodUnderReview.of_replica(review.state, review.context, review.workload_key, replica)
    return None if made.refusal else made


@cached(key=lambda change, nodes: change)
def _with_nodes(state: ClusterState, change: Hashable, nodes: Iterable[Node]) -> ClusterState:
    """Return the state with a change to nodes undone. It is cached per state and `change`, for all pods."""
    return state.changed(nodes)
