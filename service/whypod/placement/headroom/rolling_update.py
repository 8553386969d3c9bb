"""Plays a Deployment's rolling update on the allowances, without evaluating or scoring each new pod.

The controller acts as in `placement.rollout`, and a `Placer` stands in for the scheduler.
"""

from collections import Counter
from dataclasses import replace
from heapq import heapify, heappop, heappush
from random import Random

import numpy as np

from whypod.core.deadlines import check_deadline
from whypod.kube.replicas import Replica
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.headroom.allowances import UNLIMITED, Allowance, NotCountableError, allowances, lasting_rejections
from whypod.placement.headroom.count import seeks_itself, with_nominated_pods
from whypod.placement.headroom.placer import Placer, Remainder
from whypod.placement.hypothetical_volumes import with_new_claims
from whypod.placement.quotas import quota_room
from whypod.placement.rollout import Applied, rolling_bounds, without_pods_and_claims
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, Numbers, bits, has_any


class RollingUpdate:
    """A rolling update in which each old pod takes of an allowance what a new one does, or else nothing."""

    def __init__(self, state: ClusterState, emptied: ClusterState, applied: Applied) -> None:
        """`emptied` is the state without the old pods. Raises `NotCountableError` if those are unlike the new ones."""
        first, workload, row_of = applied.first, applied.workload, state.nodes.row_of
        assert workload
        state = without_pods_and_claims(state, [pod for pod in applied.old_pods if pod.deletion_time])
        old_pods = [pod for pod in applied.old_pods if not pod.deletion_time]
        if seeks_itself(state, first) or any(pod.node_name not in row_of for pod in old_pods):
            raise NotCountableError
        self._wanted, self._node_count = workload.replicas or 0, len(row_of)
        self._surge, self._unavailable = rolling_bounds(workload.strategy, self._wanted)
        self._old = Counter((pod.running, row_of[pod.node_name]) for pod in old_pods)
        self._admitted = UNLIMITED if (room := quota_room(emptied, first.pod)) is None else room
        old_per_node = np.bincount([row_of[pod.node_name] for pod in old_pods], minlength=self._node_count)
        (at_start, start), (at_end, end) = _allowances(state, first), _allowances(emptied, first)
        if len(start) != len(end) or any(each.supply for each in (*start, *end)):
            raise NotCountableError
        usable, shared, only_new = _usable(at_end, end), list[Allowance](), list[Allowance]()
        for with_old, without in zip(start, end, strict=True):
            # The allowance for a port or an anti-affinity is always one. Only its rejections show the old pods.
            is_rejected = has_any(_rejected(at_start, with_old) & ~_rejected(at_end, without))
            is_shared = is_rejected or not np.array_equal(with_old.left, without.left)
            supposed = without.after(old_per_node) if is_shared else without
            (shared if is_shared else only_new).append(supposed)
            if supposed.max_skew and not np.array_equal(supposed.left[usable], with_old.left[usable]):
                raise NotCountableError
        # Old pods that are like the new ones leave just the room that there is now.
        if not np.array_equal(_room(usable, [*shared, *only_new]), _room(_usable(at_start, start), start)):
            raise NotCountableError
        self._usable, self._shared, self._only_new = bits(usable), _merged(shared), _merged(only_new)

    def ends(self, seed: int) -> bool:
        """Whether all the new pods get a node, in the order that this seed gives."""
        random, wanted = Random(seed), self._wanted
        placer, shared = Placer(self._node_count, random), list(map(Remainder, self._shared))
        every, old = [*shared, *map(Remainder, self._only_new)], _OldPods(self._old, random)
        # The controller first makes up the old pods' number. Those that get no node are the first to go.
        waiting = max(min(wanted, self._admitted) - old.count, 0)
        placed = 0
        while placed < wanted:
            check_deadline()
            kept = max(wanted - self._unavailable - placed, 0)
            waiting = min(waiting, max(kept - old.count, 0))
            for row in old.remove(old.count - kept):
                for each in shared:
                    each.add(row, -1)
            created = min(wanted, min(wanted + self._surge, self._admitted) - old.count - waiting)
            before = placed
            while placed < created and (new_row := placer.place(self._usable, every)) is not None:
                placed += 1
                old.add_new_pod(new_row)
            if placed == before:
                return False
        return True


class _OldPods:
    """The old pods in the order in which the controller removes them: unready ones, then those on crowded nodes."""

    def __init__(self, counts: Counter[tuple[bool, int]], random: Random) -> None:
        """`counts` has their number by whether they run and by their node's row."""
        self.count, self._counts, self._random = counts.total(), dict(counts), random.random
        self._per_node: dict[int, int] = {}
        for (_, row), count in counts.items():
            self._per_node[row] = self._per_node.get(row, 0) + count
        self._heap = [(is_running, -self._per_node[row], self._random(), row) for is_running, row in counts]
        heapify(self._heap)

    def add_new_pod(self, row: int) -> None:
        if row in self._per_node:
            self._recount(row, 1)

    def remove(self, count: int) -> list[int]:
        """Remove that many, and return their nodes' rows."""
        rows: list[int] = []
        while len(rows) < count:
            is_running, rank, _, row = heappop(self._heap)
            # An entry is outdated once its node's number of pods has changed.
            if rank == -self._per_node[row] and (removed := min(self._counts[is_running, row], count - len(rows))):
                self._counts[is_running, row] -= removed
                self._recount(row, -removed)
                rows += [row] * removed
        self.count -= len(rows)
        return rows

    def _recount(self, row: int, change: int) -> None:
        self._per_node[row] += change
        for is_running in (False, True):
            if self._counts.get((is_running, row)):
                heappush(self._heap, (is_running, -self._per_node[row], self._random(), row))


def _allowances(state: ClusterState, first: Replica) -> tuple[Evaluation, list[Allowance]]:
    evaluation = evaluate(with_new_claims(with_nominated_pods(state, first.pod), first.claims), first.pod)
    return evaluation, allowances(evaluation, {claim.name for claim in first.claims})


def _usable(evaluation: Evaluation, found: list[Allowance]) -> Mask:
    return ~evaluation.blocked_by(lasting_rejections(evaluation, found))


def _rejected(evaluation: Evaluation, allowance: Allowance) -> Mask:
    """The nodes that are rejected for an allowance's cause."""
    own = (each for each in evaluation.rejections if each.rule is allowance.rule)
    return evaluation.blocked_by(each for each in own if allowance.cause in ("", each.cause))


def _room(usable: Mask, found: list[Allowance]) -> Numbers:
    """How many replicas each node could take by itself, whatever the spread."""
    room: Numbers = np.min([usable * UNLIMITED, *(each.left for each in found if not each.max_skew)], axis=0)
    return room.clip(0)


def _merged(found: list[Allowance]) -> list[Allowance]:
    """The same with one allowance in place of all that each node has to itself, so that a step has less to update."""
    per_node = [each for each in found if each.domains is None]
    merged = [replace(per_node[0], left=np.min([each.left for each in per_node], axis=0))] if per_node else []
    return merged + [each for each in found if each.domains is not None]
