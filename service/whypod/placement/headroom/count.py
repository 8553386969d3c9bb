"""Counts the replicas that a workload could add before one finds no node, and says what stops that one.

A replica that decides where the later ones must go is placed as the scheduler would place it, and so are a few for
which the order matters. All the others are counted from the rules' allowances.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from whypod.core.lazy import lazy
from whypod.kube.pods import Pod
from whypod.kube.replicas import Replica
from whypod.kube.workloads import Workload
from whypod.placement import reasons
from whypod.placement.affinity_terms import term_matches
from whypod.placement.evaluation import Evaluation, competing_nominated_pods, evaluate
from whypod.placement.filters import Rejection, Rule
from whypod.placement.headroom.allowances import STORAGE_CAPACITY, Allowance, NotCountableError, lasting_rejections
from whypod.placement.headroom.filling import Filling, fill
from whypod.placement.headroom.in_turn import place_in_turn
from whypod.placement.headroom.upcoming import pod_names, with_kept_claims
from whypod.placement.hypothetical_volumes import with_new_claims, with_pod_placed
from whypod.placement.replica_fit import MOST_PLACED_SINGLY, replicas_of
from whypod.placement.scores import rank
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, has_any

# Where several allowances are each shared by many nodes, replicas are counted one at a time, up to this many.
MOST_STEPS = 1000
# Scoring one replica in a cluster with this many more nodes takes about as long as scoring two.
_NODES_PER_SCORING = 200
_RULES_OF_THE_NODE = (Rule.NODE_UNSCHEDULABLE, Rule.TAINT_TOLERATION)
# The rules whose rejections and allowances name their causes alike.
_WITH_CAUSES = (Rule.NODE_RESOURCES_FIT, Rule.POD_TOPOLOGY_SPREAD, Rule.NODE_VOLUME_LIMITS, Rule.INTER_POD_AFFINITY)


class RuleLimit(NamedTuple):
    """One cause for which some nodes take no more replicas."""

    rule: Rule
    message: str
    node_count: int


@dataclass(frozen=True, eq=False)
class ReplicaCount:
    """How many more replicas get a node, without preempting any pod."""

    evaluation: Evaluation
    """That of the first replica that was not placed singly."""
    placed_singly: list[str]
    """The nodes of the replicas before it."""
    scored: int
    """How many of those went to a node with the best score."""
    allowances: list[Allowance]
    can_fill: bool
    """Whether the allowances say how many of the remaining replicas fit, and not only whether the next one does."""
    most_steps: int
    copies: Mapping[str, int]
    """How many equal nodes some of the state's nodes stand for."""

    @lazy
    def _usable(self) -> Mask:
        """The nodes that may take a replica at some point."""
        return ~self.evaluation.blocked_by(lasting_rejections(self.evaluation, self.allowances))

    @lazy
    def _filling(self) -> Filling:
        filling = self._fill(self.most_steps if self.can_fill else 1)
        if self.can_fill:
            return filling
        return filling._replace(placed=filling.placed * 0, is_complete=not has_any(filling.placed > 0))

    def _fill(self, most_steps: int) -> Filling:
        nodes = self.evaluation.filter_input.nodes
        room, found = self._usable * nodes.allocatable("pods"), self.allowances
        if not self.copies:
            return fill(room, found, most_steps)
        repeats = np.ones(len(nodes), np.intp)
        repeats[[nodes.row_of[name] for name in self.copies]] = list(self.copies.values())
        rows = np.arange(len(nodes)).repeat(repeats)
        is_copy = nodes.named(self.copies)[rows]
        filling = fill(room[rows], [each.for_rows(rows, is_copy) for each in found], most_steps)
        used_up = [np.bincount(rows[mask], minlength=len(nodes)) > 0 for mask in filling.used_up]
        placed = np.bincount(rows, filling.placed, len(nodes)).astype(np.int64)
        return filling._replace(placed=placed, used_up=used_up)

    @property
    def replicas(self) -> int:
        return len(self.placed_singly) + int(self._filling.placed.sum())

    @property
    def is_exact(self) -> bool:
        """False if counting stopped early, so that more may fit."""
        return self._filling.is_complete

    @property
    def depends_on_order(self) -> bool:
        """Whether another choice of nodes by the scheduler might lead to another number."""
        return bool(self.placed_singly) or self.is_estimate

    @property
    def is_estimate(self) -> bool:
        """Whether the order matters, and some replicas were placed without regard to the scheduler's scores."""
        is_filled_in_one_order = self._filling.depends_on_order and has_any(self._filling.placed > 0)
        return is_filled_in_one_order or self.scored < len(self.placed_singly)

    def can_use(self, node_name: str) -> bool:
        """Whether nothing but a spread keeps the next replica off a node."""
        return bool(self._usable[self.evaluation.filter_input.nodes.row_of[node_name]])

    def node_names(self, count: int) -> list[str]:
        """The nodes of that many of the replicas, in the same proportions as when all are placed."""
        nodes, rest = self.evaluation.filter_input.nodes, max(min(count, self.replicas) - len(self.placed_singly), 0)
        ends = self._filling.placed.cumsum()
        rows = ends.searchsorted(np.arange(rest) * int(ends[-1]) // rest, "right").tolist() if rest else []
        return [*self.placed_singly[:count], *(nodes[row].name for row in rows)]

    @lazy
    def limits(self) -> list[RuleLimit]:
        """What keeps one more replica off the nodes that it is meant for. The cause that matters most comes first."""
        evaluation, filling = self.evaluation, self._filling
        if not filling.is_complete:
            return []
        meant = evaluation.meant if has_any(evaluation.meant) else evaluation.filter_input.nodes.everywhere()
        barred = evaluation.blocked_by(each for each in evaluation.rejections if each.rule in _RULES_OF_THE_NODE)
        unbarred = meant & ~barred if has_any(meant & ~barred) else meant
        causes = list(self._causes(meant, unbarred))
        alone = np.sum([mask for _, _, mask in causes], axis=0) == 1

        def weight(cause: tuple[Rule, object, Mask]) -> tuple[int, int]:
            return int((cause[2] & alone & unbarred).sum()), int((cause[2] & unbarred).sum())

        return [
            RuleLimit(rule, self._describe(source, mask), count)
            for rule, source, mask in sorted(causes, key=weight, reverse=True)
            if (count := int(mask.sum()))
        ]

    def _describe(self, cause: Allowance | Rejection, nodes: Mask) -> str:
        """Word a cause. For a spread, that includes the domain that holds the others back."""
        if isinstance(cause, Rejection):
            return cause.evidence(nodes).message
        if cause.counted is None or self.copies:
            return cause.message
        column = self.evaluation.filter_input.nodes.labels[cause.cause]
        if np.count_nonzero(column.tally(cause.counted)) < cause.min_domains:
            return f"{cause.message}, since there are fewer domains than minDomains {cause.min_domains}"
        rows = cause.counted.nonzero()[0]
        emptiest = rows[(cause.left - column.domain_totals(self._filling.placed))[rows].argmax()]
        return f"{cause.message}, since {column[int(emptiest)]} takes no more"

    def _causes(self, meant: Mask, unbarred: Mask) -> Iterator[tuple[Rule, Allowance | Rejection, Mask]]:
        """Yield each cause with its nodes. An allowance takes over the nodes that were rejected for the same cause."""
        rejections = [each for each in self.evaluation.rejections if not each.is_duplicate]
        if has_any(self._filling.placed > 0) or self.placed_singly:
            for allowance, used_up in zip(self.allowances, self._filling.used_up, strict=True):
                is_named = allowance.rule in _WITH_CAUSES
                same = [
                    e for e in rejections if e.rule is allowance.rule and (e.cause == allowance.cause or not is_named)
                ]
                rejections = [each for each in rejections if each not in same]
                earlier = self.evaluation.blocked_by(() if allowance.max_skew else same)
                yield allowance.rule, allowance, (used_up | earlier) & unbarred
        for each in rejections:
            # The replicas' own anti-affinity also rejects nodes as that of existing pods.
            if each.reason != reasons.EXISTING_ANTI_AFFINITY or has_any(each.mask & ~self._repelled):
                yield each.rule, each, each.mask & (meant if each.rule in _RULES_OF_THE_NODE else unbarred)

    @lazy
    def _repelled(self) -> Mask:
        """The nodes that the replica's own anti-affinity rules out."""
        rejections = self.evaluation.rejections
        return self.evaluation.blocked_by(each for each in rejections if each.reason == reasons.POD_ANTI_AFFINITY)


def count_replicas(
    state: ClusterState,
    first: Replica,
    workload: Workload,
    most_steps: int = MOST_STEPS,
    copies: Mapping[str, int] | None = None,
) -> ReplicaCount:
    """Count the replicas that fit beside the workload's present pods. `first` must have been through admission.

    `copies` names the nodes that stand for a number of equal ones, which may be zero.
    """
    state = with_nominated_pods(state, first.pod)
    count = _count(state, first, workload, most_steps, copies or {}, scores_all=False)
    # Placing replicas singly would not use up a storage capacity.
    has_capacity = any(each.cause == STORAGE_CAPACITY for each in count.allowances)
    has_unscored = count.depends_on_order and count.replicas > count.scored
    if has_unscored and can_score(state, count.replicas) and not (copies or has_capacity):
        return _count(state, first, workload, most_steps, {}, scores_all=True)
    return count


def with_nominated_pods(state: ClusterState, pod: Pod) -> ClusterState:
    """The state in which the pods whose nominations this one must respect are on their nodes."""
    return state.changed(nominated) if (nominated := competing_nominated_pods(state, pod)) else state


def can_score(state: ClusterState, replicas: int) -> bool:
    """Whether there is time to evaluate and score each of that many replicas."""
    return replicas * (1 + len(state.nodes) / _NODES_PER_SCORING) < MOST_PLACED_SINGLY


def next_replicas(state: ClusterState, first: Replica, workload: Workload) -> Iterator[Replica]:
    """Yield `first` and the replicas that the workload would create after it."""
    return chain([first], islice(replicas_of(first.pod, workload, pod_names(state, workload)), 1, None))


def _count(
    state: ClusterState, first: Replica, workload: Workload, steps: int, copies: Mapping[str, int], *, scores_all: bool
) -> ReplicaCount:
    placed, single_nodes = list[str](), ~state.nodes.named(copies)
    kept = with_kept_claims(state, workload)

    def with_the_rest(state: ClusterState, replica: Replica) -> ReplicaCount | None:
        if not placed and seeks_itself(state, first):
            return None
        try:
            rows, evaluation, found, can_fill = place_in_turn(state, replica, workload, single_nodes, steps)
        except NotCountableError:
            return None
        names = [*placed, *(state.nodes[row].name for row in rows)]
        return ReplicaCount(evaluation, names, len(placed), found, can_fill, steps, copies)

    next_attempt = 0
    for replica in next_replicas(state, first, workload):
        is_scored = scores_all or (bool(kept) and can_score(state, len(placed) + len(kept)))
        if not is_scored and len(placed) >= next_attempt:
            if count := with_the_rest(state, replica):
                return count
            # An attempt may read all the claims, so those that fail must become rarer.
            next_attempt = 2 * len(placed) + 1
        with_claims = with_new_claims(state, replica.claims)
        evaluation = evaluate(with_claims, replica.pod)
        if len(placed) == MOST_PLACED_SINGLY or not has_any(evaluation.feasible & single_nodes):
            break
        ranking = rank(evaluation)
        assert ranking
        placed.append(state.nodes[int(ranking.rows[single_nodes[ranking.rows].argmax()])].name)
        state = with_pod_placed(with_claims, replica.pod, placed[-1])
        kept.discard(replica.pod.name)
    return with_the_rest(state, replica) or ReplicaCount(evaluation, placed, len(placed), [], False, steps, copies)


def seeks_itself(state: ClusterState, first: Replica) -> bool:
    """Whether the replicas have an affinity for each other, so that the first may decide where all of them go."""
    pod, terms = first.pod, first.pod.spec.affinity.pod_affinity.required
    return bool(terms) and all(term_matches(state, term, pod.namespace, pod) for term in terms)
