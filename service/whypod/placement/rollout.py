"""Plays what the controllers and the scheduler do when several workloads are applied together.

It goes in rounds. In each, every controller removes the old pods that it may, and creates the new ones that its
strategy and the quotas allow. The scheduler then tries all waiting pods, by priority and then by age. A pod that gets
a node counts as ready in the next round. It ends with the first round that changes nothing.

In a cluster the controllers race each other and the scheduler, and ties are broken at random. A play with a seed other
than 0 therefore gives each of them a speed of its own, and lets the scheduler take the waiting pods in any order.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby, islice
from random import Random

import numpy as np
from msgspec.structs import replace

from whypod.core.deadlines import check_deadline
from whypod.kube.admission import AdmissionRefusedError
from whypod.kube.pods import Pod
from whypod.kube.replicas import Replica, ephemeral_claims
from whypod.kube.storage import PersistentVolumeClaim
from whypod.kube.workloads import Strategy, Workload
from whypod.placement.daemon_sets import daemon_set_nodes
from whypod.placement.evaluation import evaluate
from whypod.placement.hypothetical_volumes import with_new_claims, with_pod_placed
from whypod.placement.quotas import quota_room
from whypod.placement.replica_fit import compete_only_for_resources, replicas_of, room_per_node, wanted_count
from whypod.placement.scores import rank
from whypod.placement.state.cluster_state import ClusterState

MOST_PODS = 50_000
MOST_EVALUATIONS = 10_000
# More pods than this that are alike are dealt out over the ranked nodes, without scoring again after each.
_MOST_SCORED_SINGLY = 10
_MOST_MIXED = 30
# Far apart, so that one controller often does all that it can before another has begun.
_SPEEDS = (1, 10, 100)


@dataclass(frozen=True, eq=False)
class Applied:
    """A workload, or a bare pod, that is being applied."""

    first: Replica
    """Its first pod, which has been through admission."""
    workload: Workload | None
    old_pods: Sequence[Pod] = ()


class Controller:
    """The progress of one applied workload. This base class removes all old pods first, as Recreate does."""

    def __init__(self, applied: Applied, state: ClusterState, numbers: Iterator[int]) -> None:
        self.applied = applied
        self.wanted = wanted_count(state, applied.workload)
        self.old = {pod.name: pod for pod in applied.old_pods}
        self.new: dict[str, Pod] = {}
        self.placed = 0
        self.asked = 0
        """How many new pods it has asked for. The quotas refuse those that are not in `new`."""
        self.kept: list[Pod] = []
        """The old pods that its strategy leaves alone until a person steps in. They are not in `old` or `wanted`."""
        self._numbers = numbers

    @property
    def is_done(self) -> bool:
        return self.placed == self.wanted and not self.old

    def first_waiting(self) -> Pod | None:
        return next((pod for pod in self.new.values() if not pod.node_name), None)

    def extra_old_pods(self, state: ClusterState) -> list[Pod]:
        """The pods that it creates from the old template, before it starts on the new one."""
        return []

    def sync(self) -> list[Pod]:
        """Raise `asked` as far as the strategy allows, and return the old pods to remove."""
        self.asked = self.wanted
        return list(self.old.values())

    def next_replica(self) -> Replica:
        if self.applied.workload is None:
            return self.applied.first
        return self._renamed(self.applied.first.pod)

    def _renamed(self, model: Pod) -> Replica:
        # The numbers are shared, since workloads of different kinds may have one name.
        name = f"{self.applied.first.pod.name.rpartition('-')[0]}-new-{next(self._numbers)}"
        pod = replace(model, name=name, uid=f"replica {model.namespace}/{name}", node_name="", running=False)
        return Replica(pod, tuple(ephemeral_claims(pod)))


def rolling_bounds(strategy: Strategy, replicas: int) -> tuple[int, int]:
    """How many pods a Deployment's rolling update may have too many, and how many too few."""

    def resolve(bound: int | str | None, rounding: int) -> int:
        if not isinstance(bound, str):
            return max(bound or 0, 0)
        digits = bound.removesuffix("%")
        return (int(digits[:10]) * replicas + rounding) // 100 if digits.isdecimal() else 0

    surge = resolve("25%" if strategy.max_surge is None else strategy.max_surge, 99)
    unavailable = resolve(strategy.max_unavailable, 0)
    # With neither bound above zero, the controller allows one pod to be missing.
    return surge, unavailable or int(not surge)


class _RollingDeployment(Controller):
    def __init__(self, applied: Applied, state: ClusterState, numbers: Iterator[int]) -> None:
        super().__init__(applied, state, numbers)
        assert applied.workload
        self._surge, self._unavailable = rolling_bounds(applied.workload.strategy, self.wanted)

    def extra_old_pods(self, state: ClusterState) -> list[Pod]:
        # A change of replicas is first made to the old ReplicaSet.
        model = max(self.old.values(), key=lambda pod: pod.created_at or 0)
        room, missing = quota_room(state, model), self.wanted - len(self.old)
        return [self._renamed(model).pod for _ in range(missing if room is None else min(missing, room))]

    def sync(self) -> list[Pod]:
        fewest_available = self.wanted - self._unavailable
        kept = min(len(self.old), self.wanted, max(fewest_available - self.placed, 0))
        self.asked = max(self.asked, min(self.wanted, self.wanted + self._surge - kept))
        if kept == len(self.old):
            return []
        # The controller counts the pods of all the Deployment's ReplicaSets.
        per_node = Counter(pod.node_name for pod in (*self.old.values(), *self.new.values()))

        # The controller then prefers young pods, but takes those of a similar age in the random order of their uids.
        def removal_order(pod: Pod) -> tuple[bool, bool, int]:
            return bool(pod.node_name), pod.running, -per_node[pod.node_name]

        return sorted(self.old.values(), key=removal_order)[: len(self.old) - kept]


class _BlueGreen(Controller):
    """Keeps all the old pods until all the new ones are ready."""

    def sync(self) -> list[Pod]:
        self.asked = self.wanted
        return list(self.old.values()) if self.placed == self.wanted else []


class _Paused(Controller):
    """Replaces no pod: a paused Deployment or Rollout, or a DaemonSet with the strategy OnDelete."""

    def __init__(self, applied: Applied, state: ClusterState, numbers: Iterator[int]) -> None:
        super().__init__(applied, state, numbers)
        self.kept, self.old, self.wanted = list(self.old.values()), {}, 0


class _StatefulSet(Controller):
    """Creates the missing ordinals, and then replaces one pod at a time from the highest down to its partition."""

    def __init__(self, applied: Applied, state: ClusterState, numbers: Iterator[int]) -> None:
        super().__init__(applied, state, numbers)
        others = islice(replicas_of(applied.first.pod, applied.workload), 1, max(self.wanted, 1))
        replicas = [applied.first, *others][: self.wanted]
        assert applied.workload
        strategy = applied.workload.strategy
        below_partition = replicas if strategy.type == "OnDelete" else replicas[: strategy.partition or 0]
        self.kept = [self.old.pop(each.pod.name) for each in below_partition if each.pod.name in self.old]
        kept_names = {pod.name for pod in self.kept}
        replicas = [each for each in replicas if each.pod.name not in kept_names]
        self.wanted = len(replicas)
        missing = [each for each in replicas if each.pod.name not in self.old]
        self._order = [*missing, *(each for each in reversed(replicas) if each.pod.name in self.old)]
        self._names = {each.pod.name for each in replicas}
        self.asked = len(missing)

    def sync(self) -> list[Pod]:
        removed = [pod for name, pod in self.old.items() if name not in self._names]
        if self.placed == self.asked < self.wanted:
            removed.append(self.old[self._order[self.asked].pod.name])
            self.asked += 1
        return removed

    def next_replica(self) -> Replica:
        return self._order[len(self.new)]


class _DaemonSet(Controller):
    """Works on all nodes at once. With maxSurge, a node's old pod stays until the new one is ready beside it."""

    def __init__(self, applied: Applied, state: ClusterState, numbers: Iterator[int]) -> None:
        super().__init__(applied, state, numbers)
        workload = applied.workload
        assert workload
        assert workload.template
        self._surges = surge_needed(workload, 1) > 0
        rows = np.flatnonzero(daemon_set_nodes(state.nodes, workload.template).wanted).tolist()
        served = {pod.node_name for pod in self.old.values()}
        self._nodes = sorted((state.nodes[row].name for row in rows), key=served.__contains__)

    def sync(self) -> list[Pod]:
        self.asked = self.wanted
        unserved = set(self._nodes) - {pod.node_name for pod in self.new.values()} if self._surges else set()
        return [pod for pod in self.old.values() if not (pod.running and pod.node_name in unserved)]

    def next_replica(self) -> Replica:
        return self._renamed(replace(self.applied.first.pod, pinned_node=self._nodes[len(self.new)]))


_CONTROLLERS_BY_STRATEGY: dict[str, type[Controller]] = {
    "BlueGreen": _BlueGreen,
    **dict.fromkeys(("RollingUpdate", "Rolling", "Canary"), _RollingDeployment),
}


def _controller_type(applied: Applied) -> type[Controller]:
    workload = applied.workload
    if workload is None:
        return Controller
    if workload.kind == "StatefulSet":
        return _StatefulSet
    if applied.old_pods and (workload.suspended or workload.strategy.type == "OnDelete"):
        return _Paused
    if workload.kind == "DaemonSet":
        return _DaemonSet
    return _CONTROLLERS_BY_STRATEGY.get(workload.strategy.type, Controller) if applied.old_pods else Controller


def surge_needed(workload: Workload, replicas: int) -> int:
    """How many new pods must run beside all the old ones before a rollout removes any. A DaemonSet's are per node."""
    strategy = workload.strategy
    if workload.kind == "DaemonSet":
        return int(strategy.type != "OnDelete" and strategy.max_surge not in (None, 0, "0%"))
    if workload.kind == "StatefulSet" or strategy.type not in _CONTROLLERS_BY_STRATEGY:
        return 0
    return replicas if strategy.type == "BlueGreen" else int(not rolling_bounds(strategy, replicas)[1])


class Rollouts:
    """The result of applying workloads together: the cluster's `state` at the end, and how far each one got."""

    def __init__(self, state: ClusterState, workloads: Sequence[Applied], seed: int = 0) -> None:
        self._random, self._is_racing = Random(seed), seed != 0
        self.state = state.changed(each.workload for each in workloads if each.workload)
        self.controllers: list[Controller] = []
        self.is_complete = False
        """False if it stopped at `MOST_PODS` or `MOST_EVALUATIONS`, so that it shows nothing."""
        self._queue: list[tuple[Controller, Pod]] = []
        self._started: set[Controller] = set()
        self.evaluations = 0
        wanted = [(_controller_type(each), wanted_count(state, each.workload)) for each in workloads]
        one_by_one = sum(pods for controller_type, pods in wanted if controller_type is _StatefulSet)
        if sum(pods for _, pods in wanted) > MOST_PODS or one_by_one > MOST_EVALUATIONS:
            return
        numbers = count(1)
        for each in workloads:
            self.state = without_pods_and_claims(self.state, [pod for pod in each.old_pods if pod.deletion_time])
            old_pods = [pod for pod in each.old_pods if not pod.deletion_time]
            self._random.shuffle(old_pods)
            staying = Applied(each.first, each.workload, old_pods)
            self.controllers.append(_controller_type(staying)(staying, state, numbers))
        actors: list[Callable[[], bool]] = [*(partial(self._sync, each) for each in self.controllers), self._schedule]
        speeds = {actor: self._random.choice(_SPEEDS) for actor in actors}
        while actors and self.evaluations <= MOST_EVALUATIONS:
            if self._is_racing:
                [actor] = self._random.choices(actors, [speeds[each] for each in actors])
                # One that has nothing to do gets another turn only after something has changed.
                actors = list(speeds) if actor() else [each for each in actors if each is not actor]
            elif not any([each() for each in actors]):  # noqa: C419  Each must have its turn.
                actors = []
        self.is_complete = self.evaluations <= MOST_EVALUATIONS

    @property
    def all_run(self) -> bool:
        return all(each.is_done for each in self.controllers)

    def _sync(self, controller: Controller) -> bool:
        """Let one controller remove and create pods, and say whether it did."""
        check_deadline()
        if controller.is_done:
            return False
        if controller not in self._started:
            self._started.add(controller)
            extra = controller.extra_old_pods(self.state)
            controller.old |= {pod.name: pod for pod in extra}
            self._enqueue(controller, [Replica(pod, tuple(ephemeral_claims(pod))) for pod in extra])
            if extra and self._is_racing:
                return True
        removed = controller.sync()
        for pod in removed:
            del controller.old[pod.name]
        self.state = without_pods_and_claims(self.state, removed)
        if leaving := {pod.uid for pod in removed if not pod.node_name}:
            self._queue = [entry for entry in self._queue if entry[1].uid not in leaving]
        missing = controller.asked - len(controller.new)
        if missing and (room := quota_room(self.state, controller.applied.first.pod)) is not None:
            missing = min(missing, room)
        created = []
        for _ in range(missing):
            created.append(replica := controller.next_replica())
            controller.new[replica.pod.name] = replica.pod
        self._enqueue(controller, created)
        return bool(removed or created)

    def _enqueue(self, controller: Controller, replicas: Sequence[Replica]) -> None:
        if replicas:
            with suppress(AdmissionRefusedError):  # A pod whose claim is refused waits.
                self.state = with_new_claims(self.state, (claim for each in replicas for claim in each.claims))
            self.state = self.state.changed(each.pod for each in replicas)
            self._queue += [(controller, each.pod) for each in replicas]

    def _schedule(self) -> bool:
        """Try every waiting pod, and say whether any got a node."""
        if self._is_racing:
            # The pods of one controller stay together in half the rounds, and are mixed in the others.
            turn = {each: self._random.random() for each in self.controllers}
            is_mixed = len(self._queue) <= _MOST_MIXED and self._random.random() < 0.5
            self._queue.sort(key=lambda entry: self._random.random() if is_mixed else turn[entry[0]])
        queue, self._queue = sorted(self._queue, key=lambda entry: -entry[1].priority), []
        for (controller, is_old), entries in groupby(queue, lambda entry: (entry[0], entry[1].name in entry[0].old)):
            pods = [pod for _, pod in entries]
            placed = {pod.name: pod for pod in self._place(pods)}
            (controller.old if is_old else controller.new).update(placed)
            controller.placed += 0 if is_old else len(placed)
            self._queue += [(controller, pod) for pod in pods if pod.name not in placed]
        return len(self._queue) < len(queue)

    def _place(self, pods: list[Pod]) -> list[Pod]:
        """Place pods of one template, and return those that got a node."""
        first = pods[0]
        if first.spec.scheduling_gates:
            return []
        if first.owner and first.owner.kind == "DaemonSet":
            self.evaluations += 1
            feasible, row_of = evaluate(self.state, replace(first, pinned_node="")).feasible, self.state.nodes.row_of
            return self._bind([(pod, pod.pinned_node) for pod in pods if feasible[row_of[pod.pinned_node]]])
        if len(pods) > _MOST_SCORED_SINGLY and compete_only_for_resources(self.state, [first]):
            return self._bind(list(zip(pods, self._nodes_in_turn(first, len(pods)), strict=False)))
        placed = []
        for pod in pods:
            check_deadline()
            self.evaluations += 1
            ranking = rank(evaluate(self.state, pod)) if self.evaluations <= MOST_EVALUATIONS else None
            if ranking is None:
                break
            row = int(ranking.rows[self._random.randrange(ranking.tied_for_first)])
            placed.append(replace(pod, node_name=self.state.nodes[row].name, running=True))
            self.state = with_pod_placed(self.state, placed[-1], placed[-1].node_name)
        return placed

    def _nodes_in_turn(self, pod: Pod, most: int) -> Iterator[str]:
        """Yield the nodes from the best to the worst, again and again, each for as long as it has room."""
        self.evaluations += 1
        ranking, room = rank(evaluate(self.state, pod)), room_per_node(self.state, pod, most)
        for turn in range(int(room.max()) if ranking else 0):
            assert ranking
            yield from (self.state.nodes[row].name for row in ranking.rows[room[ranking.rows] > turn].tolist())

    def _bind(self, bindings: list[tuple[Pod, str]]) -> list[Pod]:
        placed = [replace(pod, node_name=node_name, running=True) for pod, node_name in bindings]
        self.state = self.state.changed(placed)
        return placed


def with_node_emptied(state: ClusterState, node_name: str) -> ClusterState:
    return without_pods_and_claims(state, state.pods.on_nodes([node_name]))


def without_pods_and_claims(state: ClusterState, pods: Sequence[Pod]) -> ClusterState:
    """The state without these pods and the claims of their ephemeral volumes."""
    claims = (
        claim
        for pod in pods
        for name in pod.claim_names
        if (claim := state.catalog.get(PersistentVolumeClaim, name, pod.namespace)) and claim.owner_uid == pod.uid
    )
    return state.changed(removals=[fact.key for fact in (*pods, *claims)]) if pods else state
