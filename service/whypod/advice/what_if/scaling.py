"""What comes of scaling workloads in a what-if: which pods a scale-down removes, and how many new ones would run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from whypod.advice.context import AdviceContext
from whypod.advice.headroom.headroom import MOST_REPLICAS, SCALABLE_KINDS, Headroom
from whypod.advice.headroom.room import Limit
from whypod.advice.text.phrases import excerpt, listed
from whypod.advice.what_if.changes import Scale
from whypod.core.deadlines import check_deadline
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.kube.pods import Pod
from whypod.kube.workloads import WorkloadKey
from whypod.placement.devices.claims import uses_devices
from whypod.placement.headroom.count import next_replicas
from whypod.placement.hypothetical_volumes import with_new_claims, with_pod_placed
from whypod.placement.state.cluster_state import ClusterState


@dataclass(frozen=True, slots=True)
class Scaling:
    """How far one workload gets once it is scaled."""

    key: WorkloadKey
    from_replicas: int
    to_replicas: int
    placed_replicas: int
    """How many of the `to_replicas` would have a node."""
    placed_with_growth: int
    exact: bool = True
    """False if counting stopped early, so that more may have a node."""
    limited_by: Limit | None = None
    depends_on_order: bool = False
    """Whether the scheduler's choice of nodes may lead to other numbers."""


def scaled_workload(state: ClusterState, scale: Scale) -> WorkloadKey:
    """The one workload in the caller's scope that a change means."""
    if not 0 <= scale.replicas <= MOST_REPLICAS:
        raise InvalidInputError(f"a workload can be scaled to between 0 and {MOST_REPLICAS:,} replicas.")
    kinds = [kind for kind in sorted(SCALABLE_KINDS) if (scale.kind or kind).lower() == kind.lower()]
    if not kinds:
        raise InvalidInputError(f"only these kinds can be scaled: {listed(sorted(SCALABLE_KINDS), 10)}.")
    keys = [
        key
        for kind in kinds
        for namespace, names in (state.catalog.section(kind) or {}).items()
        if scale.name in names and scale.namespace in (None, namespace) and state.visible.includes(namespace)
        if (workload := state.catalog.workload(key := WorkloadKey(kind, namespace, scale.name))) and workload.template
    ]
    if not keys:
        place = f" in the namespace {excerpt(scale.namespace, 100)!r}" if scale.namespace else ""
        raise NotFoundError(
            f"there is no {kinds[0] if scale.kind else 'workload'} {excerpt(scale.name, 100)!r}{place}."
        )
    if len(keys) > 1:
        choices = listed((f"{key.namespace}/{key.kind.lower()}/{key.name}" for key in sorted(keys)), 10, "or")
        raise InvalidInputError(f"{scale.name!r} can mean several workloads. Name one of them: {choices}.")
    workload = state.catalog.workload(keys[0])
    if workload and (owner := workload.owner) and owner.kind in SCALABLE_KINDS:
        raise InvalidInputError(
            f"{workload.kind} {scale.name} belongs to {owner.kind} {owner.name}. Scale that instead."
        )
    return keys[0]


def surplus_pods(state: ClusterState, key: WorkloadKey, replicas: int) -> list[Pod]:
    """The pods that the workload's controller deletes to get down to that many."""
    pods = [pod for pod in state.pods_of(key) if pod.deletion_time is None]
    per_node = Counter(pod.node_name for pod in pods)
    if key.kind == "StatefulSet":
        pods.sort(key=lambda pod: (len(pod.name), pod.name))
    else:
        pods.sort(key=lambda pod: (not pod.node_name, not pod.running, per_node[pod.node_name], pod.created_at or 0))
    return pods[replicas:]


def scalings(state: ClusterState, context: AdviceContext, scaled: Mapping[WorkloadKey, int]) -> Iterator[Scaling]:
    """Add the replicas that these workloads lack, one workload after another."""
    for number, (key, wanted) in enumerate(scaled.items(), start=1):
        headroom = Headroom.of(state, context, key, wanted)
        assert headroom
        former, placed = headroom.workload.replicas or 0, headroom.placed_replicas
        if placed >= wanted:
            yield Scaling(key, former, wanted, wanted, wanted)
            continue
        room = headroom.present
        if room.holds(wanted - placed):
            yield Scaling(key, former, wanted, wanted, wanted, depends_on_order=room.is_unsure_of(wanted - placed))
        else:
            grown = headroom.growth.room if headroom.growth else room
            counts = placed + room.replicas, min(placed + grown.replicas, wanted)
            depends_on_order = room.depends_on_order or grown.depends_on_order
            yield Scaling(key, former, wanted, *counts, room.is_exact, room.limited_by, depends_on_order)
        if number < len(scaled) and room.replicas:
            state = _with_replicas(headroom, min(wanted - placed, room.replicas))


def _with_replicas(headroom: Headroom, count: int) -> ClusterState:
    """The state with that many more replicas on nodes."""
    state, first, node_names = headroom.state, headroom.first, headroom.count.node_names(count)
    if not (first.claims or headroom.workload.claim_templates or uses_devices(state, first.pod.spec)):
        names = (f"{first.pod.name}-(new {number})" for number in range(count))
        pairs = zip(names, node_names, strict=True)
        return state.changed(replace(first.pod, uid=name, name=name, node_name=node) for name, node in pairs)
    for node_name, replica in zip(node_names, next_replicas(state, first, headroom.workload), strict=False):
        check_deadline()
        state = with_pod_placed(with_new_claims(state, replica.claims), replica.pod, node_name)
    return state
