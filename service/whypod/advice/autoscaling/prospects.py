"""Predicts whether a pool could add a node that takes a pod, by evaluating the pod on an overlay with that node."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from whypod.advice.autoscaling.candidate_nodes import CandidateNode, candidate_nodes
from whypod.advice.autoscaling.daemons import facts_of_new_node, same_machine
from whypod.advice.autoscaling.implied_labels import implied_requirements
from whypod.advice.autoscaling.labels import selects
from whypod.advice.autoscaling.obstacles import Obstacle, ObstacleKind, obstacles, small_machines
from whypod.advice.autoscaling.pools import PoolSource, ScalablePool
from whypod.advice.autoscaling.shapes import capacity_of, exceeds_any_machine
from whypod.advice.autoscaling.startup_taints import overdue_taint
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import listed
from whypod.core.caches import cached
from whypod.core.deadlines import check_deadline
from whypod.kube.nodes import HOSTNAME_LABEL, Node
from whypod.kube.pods import Pod
from whypod.kube.quantity import amount
from whypod.placement.devices.blockers import DeviceBlocker
from whypod.placement.devices.claims import uses_devices
from whypod.placement.evaluation import evaluate
from whypod.placement.filters import Blocker, Rejection, Rule
from whypod.placement.replica_fit import count_placed, room_per_node
from whypod.placement.requests import host_ports
from whypod.placement.rules.node_resources_fit import ResourceBlocker
from whypod.placement.state.cluster_state import ClusterState

# Results for new nodes are cached on the evaluation, which a workload's replicas share.
MOST_NEW_NODES_CACHED = 4096
_LEAST_PRIORITY_FOR_SCALE_UP = -10
# Candidates change each other's spread, may be larger than they seem, and are screened without their CSI drivers.
_NOT_SCREENED = (Rule.POD_TOPOLOGY_SPREAD, Rule.NODE_RESOURCES_FIT, Rule.NODE_VOLUME_LIMITS, Rule.DYNAMIC_RESOURCES)
_MOST_DEVICE_USERS = 16


@dataclass(frozen=True, slots=True, kw_only=True)
class Prospect:
    of_pool: ScalablePool
    candidate: CandidateNode
    """The new node that comes nearest to fitting."""
    blockers: list[tuple[Rejection, Blocker]]
    obstacles: list[Obstacle]
    """What keeps the pool from adding such a node."""
    proviso: str | None
    """The unknown condition on which the fit depends, worded to follow "if"."""
    is_meant: bool
    """Whether the pod's selectors allow `node`."""
    room: int
    """The most pods like this one that the node could take."""

    @property
    def pool(self) -> str:
        return self.of_pool.name

    @property
    def source(self) -> PoolSource:
        return self.of_pool.source

    @property
    def node(self) -> Node:
        return self.candidate.node

    @property
    def node_count(self) -> int:
        return len(self.of_pool.nodes)

    @property
    def at_limit(self) -> bool:
        return any(each.kind is ObstacleKind.LIMIT for each in self.obstacles)

    @property
    def shortages(self) -> list[ResourceBlocker]:
        """The resources of which the new node has too little."""
        return [blocker for _, blocker in self.blockers if isinstance(blocker, ResourceBlocker)]

    @property
    def impossible_request(self) -> ResourceBlocker | None:
        """A shortage that no larger machine would end."""
        needed = self.candidate.machine.needed
        return next(
            (each for each in self.shortages if exceeds_any_machine(each.resource, needed.get(each.resource, 0))), None
        )

    @property
    def fits(self) -> bool | None:
        """Whether the pod would fit on the new node, or None if that cannot be known."""
        if self.blockers:
            return False
        return None if self.proviso else True

    @property
    def may_help(self) -> bool:
        """Whether nothing is known to keep the pool from adding a node that takes the pod."""
        return not (self.blockers or self.obstacles)


@cached(on=lambda review: review.evaluation, size=MOST_NEW_NODES_CACHED)
def is_meant(review: PodUnderReview, pool: ScalablePool) -> bool:
    """Whether the pod's selectors allow a new node of the pool. This needs no overlay, unlike `prospect`."""
    return selects(review.pod.spec, nearest_candidate(review, pool).node)


def nearest_candidate(review: PodUnderReview, pool: ScalablePool) -> CandidateNode:
    return _candidates(review, pool)[0]


@cached(on=lambda review: review.evaluation, size=MOST_NEW_NODES_CACHED)
def prospect(review: PodUnderReview, pool: ScalablePool) -> Prospect:
    tried = []
    for candidate in _worth_trying(review, _candidates(review, pool)):
        tried.append(_prospect_of(review, pool, candidate))
        if tried[-1].fits and not tried[-1].obstacles:
            break
    return min(tried, key=nearest_first)


def nearest_first(prospect: Prospect) -> tuple[bool, bool, int, bool, int]:
    fits, obstacles, blockers = prospect.fits, len(prospect.obstacles), len(prospect.blockers)
    if prospect.of_pool.node_pool is None and any(each.kind is ObstacleKind.TOO_SMALL for each in prospect.obstacles):
        # That obstacle only restates the blockers, and one change to the group removes them all.
        obstacles, blockers = obstacles - 1, 0
    return not prospect.is_meant, fits is False, obstacles, fits is None, blockers


@cached(on=lambda review: review.evaluation, size=MOST_NEW_NODES_CACHED)
def _candidates(review: PodUnderReview, pool: ScalablePool) -> list[CandidateNode]:
    implied = tuple(implied_requirements(review.evaluation.filter_input, pool))
    return candidate_nodes(review.state, pool, review.pod.spec, implied)


def _worth_trying(review: PodUnderReview, candidates: list[CandidateNode]) -> Iterator[CandidateNode]:
    """The first candidate, and then those of the others that may fit.

    Trying one costs an overlay of the whole cluster, so the others are first screened together on a single overlay.
    """
    yield candidates[0]
    others = {f"candidate {number}": each for number, each in enumerate(candidates[1:]) if not each.unmet}
    if not others:
        return
    overlay = review.state.changed(
        replace(each.node, uid=name, name=name, labels=each.node.labels | {HOSTNAME_LABEL: name})
        for name, each in others.items()
    )
    blocked = overlay.nodes.nowhere()
    for rejection in evaluate(overlay, review.pod).rejections:
        if rejection.rule not in _NOT_SCREENED:
            blocked |= rejection.mask
    spread_keys = [each.topology_key for each in review.pod.spec.topology_spread_constraints]
    tried = set()
    for name, each in others.items():
        variant = (id(each.machine), each.guessed, *map(each.node.labels.get, spread_keys))
        if variant not in tried and not blocked[overlay.nodes.row_of[name]] and not _is_too_small(each):
            check_deadline()
            tried.add(variant)
            yield each


def _is_too_small(candidate: CandidateNode) -> bool:
    return any(
        needed > amount(resource, candidate.node.allocatable.get(resource, 0)) and not candidate.may_have_more(resource)
        for resource, needed in candidate.machine.needed.items()
    )


def ignored_pods(pool: ScalablePool, pod: Pod) -> str | None:
    """The sort of pods, to which this one belongs, that the pool's autoscaler ignores with its default settings."""
    if pool.node_pool:
        return "pods with resource claims" if pod.spec.resource_claims else None
    is_expendable = pool.autoscaler and pod.priority < _LEAST_PRIORITY_FOR_SCALE_UP
    return f"pods with a priority below {_LEAST_PRIORITY_FOR_SCALE_UP}" if is_expendable else None


def _prospect_of(review: PodUnderReview, pool: ScalablePool, candidate: CandidateNode) -> Prospect:
    fit, model = try_on(review, candidate.node), candidate.machine.model
    certain = [
        (rejection, blocker)
        for rejection, blocker in fit.blockers
        if not (rejection.rule is Rule.NODE_RESOURCES_FIT and candidate.may_have_more(rejection.cause))
    ]
    provisos = []
    if len(certain) < len(fit.blockers):
        provisos.append("it is large enough")
    if candidate.guessed:
        provisos.append(f"it has {listed(f'{key}={candidate.node.labels[key]}' for key in candidate.guessed)}")
    if model and candidate.machine.any_size and any(capacity_of(model, r) > left for r, left in pool.headroom.items()):
        provisos.append("it is small enough for the pool's limits")
    if any(overdue_taint(review.context, node) for node in pool.nodes if node.taints != pool.taints):
        provisos.append("it loses its start-up taints")
    if ignored := ignored_pods(pool, review.pod):
        provisos.append(f"{pool.autoscaler} adds nodes for {ignored}, which by default it does not")
    if not fit.is_complete:
        provisos.append("what could not be checked allows it")
    return Prospect(
        of_pool=pool,
        candidate=candidate,
        blockers=certain,
        obstacles=[*small_machines(pool, [blocker for _, blocker in certain]), *obstacles(review, pool, candidate)],
        proviso=None if certain else " and ".join(provisos) or None,
        is_meant=selects(review.pod.spec, candidate.node),
        room=fit.room,
    )


@dataclass(frozen=True, slots=True)
class NewNodeFit:
    blockers: list[tuple[Rejection, Blocker]]
    is_complete: bool
    """Whether everything that bears on the pod could be checked."""
    room: int
    """The most replicas of the pod that the node's resources, its host ports and their anti-affinity allow."""


def try_on(review: PodUnderReview, node: Node) -> NewNodeFit:
    """Evaluate the pod on a new node that has its DaemonSet pods. It replaces any present node of its name."""
    state, pod = review.state, review.pod
    overlay = state.changed(facts_of_new_node(state, node, without=pod.owner))
    evaluation = evaluate(overlay, pod)
    row = overlay.nodes.row_of[node.name]
    most = 1 if needs_a_node_to_itself(state, pod) else int(overlay.nodes.allocatable("pods")[row])
    room = int(room_per_node(overlay, pod, most)[row])
    found, model = evaluation.blockers(row), same_machine(state, node) if uses_devices(state, pod.spec) else None
    # Without a node of the same sort, nobody can tell which devices its drivers would publish.
    certain = [each for each in found if model or not isinstance(each[1], DeviceBlocker)]
    if model and not found and not evaluation.unchecked:
        copies = [
            replace(pod, uid=f"copy {index}", name=f"{pod.name}-{index}")
            for index in range(min(room, _MOST_DEVICE_USERS))
        ]
        room = count_placed(overlay, [replace(each, pinned_node=node.name) for each in copies])
    is_complete = not evaluation.unchecked and len(certain) == len(found)
    return NewNodeFit([_detached(*each, row) for each in certain], is_complete, room)


def needs_a_node_to_itself(state: ClusterState, pod: Pod) -> bool:
    """Whether the pod's host ports or anti-affinity keep its own replicas off its node."""
    selectors = (term.label_selector for term in pod.spec.affinity.pod_anti_affinity.required)
    return any(host_ports(pod.spec, state.release)) or any(each and each.matches(pod.labels) for each in selectors)


def _detached(rejection: Rejection, blocker: Blocker, row: int) -> tuple[Rejection, Blocker]:
    """Copy a rejection for one node, so that caching it does not keep the whole overlay alive."""
    return replace(rejection, mask=rejection.mask[[row]], distance=None, evidence=lambda _: blocker), blocker
