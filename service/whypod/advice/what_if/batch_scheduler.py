"""Places thousands of pods one after another, which is too many for an evaluation and an overlay each.

Most pods affect others only through resources. For those, a mask shared by all pods with the same selectors and
tolerations, and a running count of what is free, give the same nodes as the rules do.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from whypod.core.deadlines import check_deadline
from whypod.core.lazy import lazy
from whypod.kube.devices import ResourceClaim
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.quantity import amount
from whypod.placement.affinity_terms import TermKind, terms_selecting
from whypod.placement.devices.claims import uses_devices
from whypod.placement.devices.demands import claims_once_placed
from whypod.placement.evaluation import evaluate, run_checks
from whypod.placement.filters import FilterInput, Rule
from whypod.placement.plugins import applying_rules, checks_of
from whypod.placement.requests import ASSUMED_REQUESTS, pod_requests
from whypod.placement.rules.node_resources_fit import checked_requests
from whypod.placement.scores import rank, scorers_of
from whypod.placement.scores.resources import fullness_scores
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, Numbers, has_any
from whypod.placement.state.pod_batch import PodBatch
from whypod.placement.state.pod_table import NOWHERE, Layer

# In a longer queue, a pod's node is chosen by its own preferences and by how full the nodes are, without other scores.
MOST_FULLY_SCORED = 200
_MERGE_RATIO = 2
_NEVER = np.float32("-inf")
_ASSUMED = {name: amount(name, quantity) for name, quantity in ASSUMED_REQUESTS.items()}
_NODE_RULES = frozenset({Rule.NODE_UNSCHEDULABLE, Rule.TAINT_TOLERATION, Rule.NODE_AFFINITY})
_OTHER_RULES = frozenset(Rule) - _NODE_RULES - {Rule.NODE_RESOURCES_FIT}


def _passing(filter_input: FilterInput, rules: frozenset[Rule]) -> Mask:
    """The nodes that pass these rules, as far as the pod's profile runs them."""
    checks = {rule: check for rule, check in checks_of(filter_input.profile).items() if rule in rules}
    return run_checks(filter_input, checks).feasible


def node_constraints_key(spec: PodSpec) -> Hashable:
    """A key that is equal for pods with the same scheduler, selectors and tolerations, which allow the same nodes."""
    return spec.scheduler_name, tuple(spec.node_selector.items()), spec.affinity.node_affinity, spec.tolerations


@dataclass(frozen=True, eq=False)
class _NodeConstraints:
    filter_input: FilterInput

    @lazy
    def allowed(self) -> Mask:
        return _passing(self.filter_input, _NODE_RULES)

    @lazy
    def preference(self) -> NDArray[np.float32]:
        """Each node's score by taints and preferred affinity, or `_NEVER` for a node that is not allowed."""
        total = np.ones(len(self.allowed), np.float32)
        for name, (weight, scorer) in scorers_of(self.filter_input.profile).items():
            if (
                name in ("TaintToleration", "NodeAffinity")
                and (scores := scorer(self.filter_input, self.allowed)) is not None
            ):
                total += weight * scores * self.allowed
        return np.where(self.allowed, total, _NEVER)

    def scores(self, emptiness: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each node's preference plus its score for being that many percent empty."""
        profile, free = self.filter_input.profile, np.maximum(emptiness, 0)
        weight, _ = scorers_of(profile).get("NodeResourcesFit", (0, None))
        if profile.scoring_strategy.type != "LeastAllocated":
            used = np.maximum(100 - free, 0).astype(np.int64)
            free = fullness_scores(profile.scoring_strategy, used, np.full_like(used, 100)).astype(np.float32)
        scores: NDArray[np.float32] = np.add(self.preference, weight * free, dtype=np.float32)
        return scores


@dataclass(frozen=True, eq=False, slots=True)
class _Needs:
    constraints: _NodeConstraints
    requests: dict[str, int]
    checked: dict[str, int]
    """The requests for which a node must have room."""
    only_room: bool
    uses_devices: bool


class BatchScheduler:
    """Places a queue of pods in order. The state must hold no nominations, and no pod named like a queued one."""

    def __init__(self, state: ClusterState, queue: Sequence[Pod]) -> None:
        self._base = state
        self._queue = queue
        self._queued = PodBatch(queue, state.release)
        self._batches = [*(layer.batch for layer in state.pods.layers), self._queued]
        self._rows = np.full(len(queue), NOWHERE, np.intp)
        self._constraints: dict[Hashable, _NodeConstraints] = {}
        self._needs: dict[Hashable, _Needs] = {}
        self._free: dict[str, Numbers] = {}
        self._shares = {name: 50 / np.maximum(state.nodes.allocatable(name), 1) for name in _ASSUMED}
        free_shares = [np.maximum(self._free_of(name), 0) * share for name, share in self._shares.items()]
        self._emptiness = np.array(free_shares, np.float32).sum(axis=0)
        self._placed: list[Pod | None] = []
        self._claims: list[list[ResourceClaim]] = []
        """For each pod so far, the claims that it has had allocated."""
        self._catalog = state.catalog
        self._layers: list[Layer] = []
        self._layered = 0

    def node_of(self, turn: int) -> str | None:
        self._advance(turn + 1)
        placed = self._placed[turn]
        return placed.node_name if placed else None

    def state_before(self, turn: int) -> ClusterState:
        """The state with the pods before that position of the queue on their nodes."""
        self._advance(turn)
        if turn < self._layered:
            self._layers, self._layered = [], 0
        base = self._base
        if new := list(filter(None, self._placed[self._layered : turn])):
            # Layers of very different sizes stay apart, so a pod is indexed only a few times.
            while self._layers and len(self._layers[-1].batch.pods) <= _MERGE_RATIO * len(new):
                new = [*self._layers.pop().batch.pods, *new]
            self._layers.append(Layer.of(PodBatch(new, base.release), base.nodes.row_of))
        self._layered = turn
        is_current = not any(self._claims[turn:])
        catalog = self._catalog if is_current else base.catalog.changed(chain.from_iterable(self._claims[:turn]))
        return base.with_tables(base.nodes, base.pods.with_layers([*base.pods.layers, *self._layers]), catalog)

    def allowed(self, pod: Pod) -> Mask:
        """The nodes whose taints, cordon and labels allow the pod."""
        return self._constraints_of(pod).allowed

    def needs_only_room(self, pod: Pod) -> bool:
        """Whether the pod fits on exactly the `nodes_with_room`, since no other rule applies to it."""
        return self._needs_of(pod).only_room

    def nodes_with_room(self, pod: Pod) -> Mask:
        """The `allowed` nodes whose free resources hold one more such pod."""
        return self._with_room(pod, self._needs_of(pod))

    def surely_fits_again(self, pod: Pod) -> bool:
        """Whether a placed pod would surely find a node after the whole queue. False leaves that open."""
        self._advance(len(self._queue))
        needs = self._needs_of(pod)
        on_own_node = needs.constraints.allowed[self._base.nodes.row_of[pod.node_name]]
        return needs.only_room and bool(on_own_node or self._with_room(pod, needs).any())

    def _advance(self, end: int) -> None:
        for pod in self._queue[len(self._placed) : end]:
            check_deadline()
            needs = self._needs_of(pod)
            row = self._choose(pod, needs)
            if row is None:
                # Its victims are still on their way out.
                row = self._base.nodes.row_of.get(pod.nominated_node)
            if row is not None:
                self._rows[len(self._placed)] = row
                for name, asked in needs.requests.items():
                    self._free_of(name)[row] -= asked
                for name, share in self._shares.items():
                    self._emptiness[row] -= share[row] * needs.requests.get(name, _ASSUMED[name])
            is_served = row is not None and needs.uses_devices
            claims = (
                claims_once_placed(self._state_for_rules(), pod, self._base.nodes[row or 0].name) if is_served else []
            )
            self._claims.append(claims)
            self._catalog = self._catalog.changed(claims) if claims else self._catalog
            self._placed.append(None if row is None else replace(pod, node_name=self._base.nodes[row].name))

    def _choose(self, pod: Pod, needs: _Needs) -> int | None:
        # A pod that names its node is judged by the kubelet, which has other rules.
        if len(self._queue) <= MOST_FULLY_SCORED or pod.spec.node_name or needs.uses_devices:
            ranking = rank(evaluate(self.state_before(len(self._placed)), pod))
            return int(ranking.rows[0]) if ranking else None
        if not has_any(needs.constraints.allowed):
            return None
        score = needs.constraints.scores(self._emptiness)
        if needs.only_room and not pod.pinned_node:
            best = int(score.argmax())
            if all(self._free_of(name)[best] >= asked for name, asked in needs.checked.items()):
                return best
        feasible = self._with_room(pod, needs)
        if not needs.only_room and has_any(feasible):
            feasible = feasible & _passing(FilterInput.of(self._state_for_rules(), pod), _OTHER_RULES)
        return int(np.where(feasible, score, _NEVER).argmax()) if has_any(feasible) else None

    def _state_for_rules(self) -> ClusterState:
        """A cheap state with the pods placed so far. They do not name their nodes, so it is not for wording."""
        base = self._base
        placed = Layer(self._queued, self._rows != NOWHERE, self._rows.copy(), len(base.nodes))
        return base.with_tables(base.nodes, base.pods.with_layers([*base.pods.layers, placed]), self._catalog)

    def _with_room(self, pod: Pod, needs: _Needs) -> Mask:
        allowed = needs.constraints.allowed
        mask = allowed & self._base.nodes.named([pod.pinned_node]) if pod.pinned_node else allowed
        for name, asked in needs.checked.items():
            mask = mask & (self._free_of(name) >= asked)
        return mask

    def _free_of(self, resource: str) -> Numbers:
        if resource not in self._free:
            self._free[resource] = self._base.nodes.allocatable(resource) - self._base.pods.used(resource)
        return self._free[resource]

    def _constraints_of(self, pod: Pod) -> _NodeConstraints:
        key = node_constraints_key(pod.spec)
        if key not in self._constraints:
            self._constraints[key] = _NodeConstraints(FilterInput.of(self._base, replace(pod, pinned_node="")))
        return self._constraints[key]

    def _needs_of(self, pod: Pod) -> _Needs:
        key = id(pod.spec), id(pod.labels), pod.namespace, pod.owner
        if key not in self._needs:
            requests = {name: asked for name, asked in pod_requests(pod.spec, self._base.release).items() if asked}
            checked, only_room = checked_requests(FilterInput.of(self._base, pod)), self._is_free_of_other_rules(pod)
            self._needs[key] = _Needs(
                self._constraints_of(pod),
                {"pods": 1} | requests,
                checked,
                only_room,
                uses_devices(self._base, pod.spec),
            )
        return self._needs[key]

    def _is_free_of_other_rules(self, pod: Pod) -> bool:
        return not (
            applying_rules(self._base, pod) & _OTHER_RULES
            or any(
                held.kind is TermKind.REQUIRED_ANTI_AFFINITY
                for batch in self._batches
                for held in terms_selecting(batch, pod)
            )
        )
