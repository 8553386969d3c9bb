"""Predicts the scheduler's preemption: whether evicting pods of lower priority makes room, where, and which ones."""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from whypod.core.caches import cached
from whypod.kube import releases
from whypod.kube.pods import Pod
from whypod.kube.policies import PodDisruptionBudget
from whypod.kube.selectors import LabelSelector
from whypod.kube.visibility import VisibleNamespaces
from whypod.placement.evaluation import Evaluation, competing_nominated_pods, run_checks, run_with_nominated
from whypod.placement.filters import FilterInput, Rule
from whypod.placement.message import reported
from whypod.placement.plugins import checks_of
from whypod.placement.rules.node_resources_fit import too_small
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, has_any, rows
from whypod.placement.state.pod_table import PodSelection, PodTable
from whypod.placement.visible_pods import HiddenPod

_NOT_STARTED = 2**62


class PreemptionOutcome(Enum):
    HELPS = "helps"
    UNDER_WAY = "under way"
    NOT_ALLOWED = "not allowed"
    NO_VICTIMS = "no victims"
    NOT_HELPFUL = "not helpful"


@dataclass(frozen=True, slots=True)
class Victim:
    """A pod that preemption would evict, with the PodDisruptionBudgets that this would break."""

    pod: Pod
    violated_budgets: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Candidate:
    """A node on which evicting some pods would make room."""

    node_name: str
    victims: tuple[Victim | HiddenPod, ...]
    """The pods to evict, most important first. Old releases put those that break a budget first."""
    cost: tuple[int, int, int, int, int]
    """The scheduler's criteria in its order, over all the victims. It takes the candidate with the lowest cost."""

    @classmethod
    def of(cls, node_name: str, victims: list[Victim], visible: VisibleNamespaces) -> "Candidate":
        pods = [victim.pod for victim in victims]
        cost = (
            sum(bool(victim.violated_budgets) for victim in victims),
            pods[0].priority,
            sum(pod.priority + 2**31 for pod in pods),
            len(pods),
            -_started(min(pods, key=_importance)),
        )
        shown = (each if visible.includes(each.pod.namespace) else HiddenPod.of(each.pod) for each in victims)
        return cls(node_name, tuple(shown), cost)

    @property
    def named_victims(self) -> list[Victim]:
        return [victim for victim in self.victims if isinstance(victim, Victim)]


@dataclass(frozen=True, slots=True)
class Preemption:
    """The outcome of preemption for one pod."""

    outcome: PreemptionOutcome
    candidates: tuple[Candidate, ...] = ()
    """The nodes on which it would work, the scheduler's choice first."""
    sampled: bool = False
    """Whether there are more candidates than the scheduler looks at."""

    @property
    def makes_room(self) -> bool:
        return self.outcome in (PreemptionOutcome.HELPS, PreemptionOutcome.UNDER_WAY)

    @property
    def is_certain(self) -> bool:
        """Whether the scheduler is sure to choose the first candidate."""
        tied = len(self.candidates) > 1 and self.candidates[0].cost == self.candidates[1].cost
        return not tied and not self.sampled


_NODE_RULES = (Rule.NODE_UNSCHEDULABLE, Rule.TAINT_TOLERATION, Rule.NODE_AFFINITY)


def preempt(evaluation: Evaluation, pod: Pod) -> Preemption:
    """Predict preemption for a pod that fits on no node."""
    filter_input = evaluation.filter_input
    profile = filter_input.profile
    if filter_input.spec.preemption_policy == "Never" or not profile.runs("DefaultPreemption", "postFilter"):
        return Preemption(PreemptionOutcome.NOT_ALLOWED)
    resolvable = _resolvable(evaluation)
    if not has_any(resolvable):
        return Preemption(PreemptionOutcome.NOT_HELPFUL)
    if under_way := _under_way(filter_input, pod, resolvable):
        return Preemption(PreemptionOutcome.UNDER_WAY, (under_way,))
    lower, rest = _split_by_priority(filter_input.state, pod.priority)
    with_victims = resolvable & (lower.per_node > 0)
    if not has_any(with_victims):
        return Preemption(PreemptionOutcome.NO_VICTIMS)

    nominated = competing_nominated_pods(filter_input.state, pod)
    hopeful = _cured_by_eviction(evaluation, rest, with_victims)
    possible = rows(hopeful & _fits(filter_input, rest, nominated)) if has_any(hopeful) else []
    if not possible:
        return Preemption(PreemptionOutcome.NOT_HELPFUL)
    # The scheduler stops after this many candidates too, and which ones it meets is a matter of chance.
    share = int(np.count_nonzero(resolvable)) * profile.min_candidate_nodes_percentage // 100
    most = max(profile.min_candidate_nodes_absolute, share, 1)
    on_node: dict[str, list[Pod]] = {filter_input.nodes[row].name: [] for row in possible[:most]}
    for other in lower.on(filter_input.nodes.named(on_node)).pods():
        on_node[other.node_name].append(other)
    candidates = _choose_victims(
        filter_input, nominated, {name: _in_reprieve_order(filter_input, pods) for name, pods in on_node.items()}
    )
    if not candidates:
        return Preemption(PreemptionOutcome.NOT_HELPFUL)
    return Preemption(PreemptionOutcome.HELPS, tuple(sorted(candidates, key=lambda c: c.cost)), len(possible) > most)


# Each result copies the state's arrays over all pods, so few are kept.
@cached(size=4)
def _split_by_priority(state: ClusterState, priority: int) -> tuple[PodSelection, PodTable]:
    """Return the placed pods of lower priority, and a table of all the others."""
    lower = state.pods.select(lambda batch: batch.less_important_than(priority))
    return lower, state.pods.without(lower)


def _resolvable(evaluation: Evaluation) -> Mask:
    """Return the nodes on which the scheduler thinks that evictions could cure the first failure."""
    mask, large_enough = evaluation.filter_input.nodes.nowhere(), ~too_small(evaluation.filter_input)
    for rejection, nodes in reported(evaluation):
        if rejection.resolvable:
            mask |= nodes & large_enough if rejection.rule is Rule.NODE_RESOURCES_FIT else nodes
    return mask


def _cured_by_eviction(evaluation: Evaluation, rest: PodTable, nodes: Mask) -> Mask:
    """Rule out nodes cheaply: no eviction changes taints or labels, and often not even all would make the room."""
    filter_input, fit = evaluation.filter_input, Rule.NODE_RESOURCES_FIT
    nodes = nodes & ~evaluation.blocked_by(each for each in evaluation.rejections if each.rule in _NODE_RULES)
    lacking_room = evaluation.blocked_by(each for each in evaluation.rejections if each.rule is fit)
    if has_any(nodes & ~lacking_room) or not has_any(nodes):
        return nodes
    check = {fit: checks_of(filter_input.profile)[fit]}
    return nodes & run_checks(replace(filter_input, pods_on_nodes=rest), check).feasible


def _under_way(filter_input: FilterInput, pod: Pod, resolvable: Mask) -> Candidate | None:
    """Return the nominated node while its victims still terminate, since the scheduler then evicts nothing more."""
    name = pod.nominated_node
    if not (resolvable & filter_input.nodes.named([name])).any():
        return None
    state = filter_input.state
    leaving = [other for other in state.pods.on_nodes([name]) if other.preempted and other.priority < pod.priority]
    victims = [Victim(other) for other in sorted(leaving, key=_importance)]
    return Candidate.of(name, victims, state.visible) if victims else None


def _fits(filter_input: FilterInput, pods_on_nodes: PodTable, nominated: list[Pod]) -> Mask:
    return run_with_nominated(replace(filter_input, pods_on_nodes=pods_on_nodes), nominated).feasible


def _choose_victims(
    filter_input: FilterInput, nominated: list[Pod], queues: dict[str, list[Victim]]
) -> list[Candidate]:
    """Remove all possible victims, then put back each one that leaves room. Each round tries one pod on every node."""
    victims: dict[str, list[Victim]] = {name: [] for name in queues}
    pods_on_nodes = filter_input.state.pods.changed(
        removals=[each.pod.key for queue in queues.values() for each in queue]
    )
    for turn in range(max(map(len, queues.values()))):
        tried = {name: queue[turn] for name, queue in queues.items() if turn < len(queue)}
        pods_on_nodes = pods_on_nodes.changed([each.pod for each in tried.values()])
        fits = _fits(filter_input, pods_on_nodes, nominated)
        evicted = {name: each for name, each in tried.items() if not fits[filter_input.nodes.row_of[name]]}
        pods_on_nodes = pods_on_nodes.changed(removals=[each.pod.key for each in evicted.values()])
        for name, victim in evicted.items():
            victims[name].append(victim)
    if filter_input.release in releases.VICTIMS_SORTED:
        for chosen in victims.values():
            chosen.sort(key=lambda victim: _importance(victim.pod))
    return [Candidate.of(name, chosen, filter_input.state.visible) for name, chosen in victims.items() if chosen]


def _in_reprieve_order(filter_input: FilterInput, pods: list[Pod]) -> list[Victim]:
    """Order a node's pods by who is spared first: those that a disruption budget protects, then the most important."""
    allowed: dict[str, int] = {}
    victims = []
    for pod in sorted(pods, key=_importance):
        violated = []
        for budget in filter_input.catalog.all(PodDisruptionBudget, pod.namespace):
            if _protects(budget, pod):
                allowed[budget.uid] = allowed.get(budget.uid, budget.disruptions_allowed) - 1
                if allowed[budget.uid] < 0:
                    violated.append(budget.name)
        victims.append(Victim(pod, tuple(violated)))
    return sorted(victims, key=lambda victim: not victim.violated_budgets)


def _protects(budget: PodDisruptionBudget, pod: Pod) -> bool:
    """For preemption, unlike for a drain, an empty selector protects nothing."""
    selector = budget.selector
    if selector is None or selector == LabelSelector() or not pod.labels or pod.name in budget.disrupted_pods:
        return False
    return selector.matches(pod.labels)


def _started(pod: Pod) -> int:
    return _NOT_STARTED if pod.start_time is None else pod.start_time


def _importance(pod: Pod) -> tuple[int, int]:
    return -pod.priority, _started(pod)
