"""A workload's headroom: how many more replicas would run, and whether that suffices to scale and to surge."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from whypod.advice.autoscaling.pools import pools_of
from whypod.advice.context import AdviceContext
from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.headroom.growth import Growth, grown_room
from whypod.advice.headroom.room import Room, admitted_room
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.refusals.decision import doubtful_refusals
from whypod.advice.unknown_release import release_caveats
from whypod.core.lazy import lazy
from whypod.kube.policies import HorizontalPodAutoscaler
from whypod.kube.replicas import Replica, next_replica
from whypod.kube.storage import PersistentVolumeClaim
from whypod.kube.workloads import WORKLOAD_KINDS, Workload, WorkloadKey
from whypod.placement.filters import Unchecked
from whypod.placement.headroom.allowances import NotCountableError
from whypod.placement.headroom.count import MOST_STEPS, ReplicaCount, can_score, count_replicas
from whypod.placement.headroom.rolling_update import RollingUpdate
from whypod.placement.profiles import profile_of
from whypod.placement.replica_fit import MOST_PLACED_SINGLY
from whypod.placement.rollout import Applied, Rollouts, rolling_bounds, without_pods_and_claims
from whypod.placement.state.cluster_state import ClusterState

SCALABLE_KINDS = WORKLOAD_KINDS - {"DaemonSet"}
MOST_REPLICAS = 10_000
"""The most replicas that are counted one at a time, however many a workload is to be scaled to."""
_SURGING_STRATEGIES = ("RollingUpdate", "Rolling", "Canary", "BlueGreen")
# A rollout is played in several orders, the more the smaller it is, and stalls only if it stops in all.
_FEWEST_PLAYS, _MOST_PLAYS, _REPLICAS_IN_ALL_PLAYS = 3, 12, 100
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


@dataclass(frozen=True, slots=True)
class AutoscalerReach:
    """Whether the most replicas that a HorizontalPodAutoscaler may ask for would run."""

    name: str
    min_replicas: int
    max_replicas: int
    reaches_maximum: bool | None
    reaches_maximum_with_growth: bool | None


@dataclass(frozen=True, slots=True)
class RolloutRoom:
    """Whether the next rolling update could start its extra pods."""

    max_surge: int
    max_unavailable: int
    surge_replicas: int
    """How many of the `max_surge` extra pods would run on the present nodes."""
    stalls: bool
    """Whether it would get stuck on the present nodes, at its start or later."""
    stalls_with_growth: bool
    depends_on_order: bool
    """Whether the choice of nodes, or of the old pods that stop first, may decide if it gets stuck."""

    @property
    def has_room(self) -> bool:
        return self.surge_replicas == self.max_surge


class Headroom:
    """How many more replicas would run than have a node now. Each part is computed on first use."""

    def __init__(self, state: ClusterState, review: PodUnderReview, workload: Workload, wanted: int = 0) -> None:
        """`review` is of the next replica in `state`. Counting does not stop early before `wanted` replicas."""
        self.state, self.review, self.workload, self._wanted = state, review, workload, wanted
        self.key = review.workload_key
        self.placed_replicas = sum(not pod.deletion_time for pod in state.pods_of(self.key))

    @classmethod
    def of(cls, state: ClusterState, context: AdviceContext, key: WorkloadKey, wanted: int = 0) -> "Headroom | None":
        """None for a DaemonSet, a bare pod, and a workload of which only the pods are known."""
        workload = state.catalog.workload(key)
        if workload is None or workload.template is None or workload.kind not in SCALABLE_KINDS:
            return None
        # Its waiting pods are the first of the replicas that are counted, and have been charged to the quotas.
        state = without_pods_and_claims(state, [pod for pod in state.pods_of(key) if not pod.node_name])
        review = PodUnderReview.of_next_replica(state, context, key)
        return cls(state, review, workload, wanted) if review else None

    @lazy
    def first(self) -> Replica:
        """The next replica, with the claims that would be created for it."""
        pod, catalog = self.review.pod, self.review.state.catalog
        names = (
            name for name in pod.claim_names if not self.state.catalog.get(PersistentVolumeClaim, name, pod.namespace)
        )
        return Replica(pod, tuple(filter(None, (catalog.get(PersistentVolumeClaim, n, pod.namespace) for n in names))))

    @lazy
    def count(self) -> ReplicaCount:
        """What the scheduler's rules allow on the present nodes, whatever the quotas."""
        wanted = max(self._wanted, self._autoscaler.max_replicas if self._autoscaler else 0) - self.placed_replicas
        return count_replicas(self.state, self.first, self.workload, min(max(wanted, MOST_STEPS), MOST_REPLICAS))

    @lazy
    def _admitted(self) -> Room | None:
        return admitted_room(self.state, self.review)

    @property
    def _admits_none(self) -> bool:
        return self._admitted is not None and not self._admitted.replicas

    @lazy
    def present(self) -> Room:
        """The room on the present nodes."""
        if self._admitted and self._admits_none:
            return self._admitted
        if self.review.lacks_node_import:
            return Room(0, [], is_exact=False)
        return Room.of_count(self.count).within(self._admitted)

    @lazy
    def growth(self) -> Growth | None:
        """The room once the autoscalers have added all that they may. None if the cluster has no pool that grows."""
        if not (pools := pools_of(self.state, self.review.context)):
            return None
        if self._admits_none or self.review.pod.spec.node_name:
            return Growth(self.present, [])
        grown = grown_room(self.state, self.review, self.first, self.count, pools)
        return Growth(grown.room.within(self._admitted), grown.pools)

    @lazy
    def _autoscaler(self) -> HorizontalPodAutoscaler | None:
        autoscalers = self.state.catalog.all(HorizontalPodAutoscaler, self.key.namespace)
        own = (each for each in autoscalers if (each.target_kind, each.target_name) == (self.key.kind, self.key.name))
        return max(own, key=lambda each: (each.max_replicas, each.name), default=None)

    @lazy
    def autoscaler(self) -> AutoscalerReach | None:
        if (found := self._autoscaler) is None:
            return None
        needed = found.max_replicas - self.placed_replicas
        now = self.present.holds(needed)
        with_growth = now or (self.growth.room.holds(needed) if self.growth else now)
        return AutoscalerReach(found.name, found.min_replicas, found.max_replicas, now, with_growth)

    @lazy
    def rollout(self) -> RolloutRoom | None:
        """The room for an update whose pods are like the present ones. None unless it starts new pods beside old."""
        strategy, replicas = self.workload.strategy, self.workload.replicas
        if self.workload.kind == "StatefulSet" or strategy.type not in _SURGING_STRATEGIES or not replicas:
            return None
        is_blue_green = strategy.type == "BlueGreen"
        surge, unavailable = (replicas, 0) if is_blue_green else rolling_bounds(strategy, replicas)
        surge, new = min(surge, replicas), self._of_new_revision()
        # An old pod may stop once this many new ones are ready.
        needed = replicas if is_blue_green else replicas - unavailable + 1 - self.placed_replicas
        spare = min(max(new.present.replicas - max(replicas - self.placed_replicas, 0), 0), surge)
        return RolloutRoom(surge, unavailable, spare, *new._stall(needed, replicas))

    def _stall(self, needed: int, replicas: int) -> tuple[bool, bool, bool]:
        """Whether a rollout to these pods stalls, whether it does with growth, and whether the order may decide."""
        steps = [(self, needed)]
        if self.present.holds(replicas) is False:
            # The room that the old pods leave may be of no use, as when their nodes have been tainted since.
            steps.append((self._without_pods(), replicas))
        if short := [(each, count) for each, count in steps if each.present.holds(count) is False]:
            with_growth = any(not each.growth or each.growth.room.holds(count) is False for each, count in short)
            return True, with_growth, all(each.present.depends_on_order for each, _ in short)
        pod, freed = self.first.pod, steps[-1][0].present.replicas - self.present.replicas
        spreads = (each for each in pod.spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule")
        # Otherwise the place that an old pod leaves may not be the one that the next new pod needs.
        are_places_alike = not (self.present.depends_on_order or any(each.match_label_keys for each in spreads))
        each_frees_a_place = are_places_alike and freed == self.placed_replicas
        if len(steps) == 1 or each_frees_a_place or pod.spec.scheduling_gates:
            return False, False, False
        # There is room at the start and at the end, but an old pod may hold the only place for the next new one.
        return self._play(steps[-1][0].state, replicas)

    def _play(self, emptied: ClusterState, replicas: int) -> tuple[bool, bool, bool]:
        """The same as `_stall`, from playing the rollout in several orders. `emptied` lacks the old pods."""
        plays = min(max(_REPLICAS_IN_ALL_PLAYS // replicas, _FEWEST_PLAYS), _MOST_PLAYS)
        applied, counted = Applied(self.first, self.workload, self.state.pods_of(self.key)), None
        if not can_score(self.state, replicas * plays):
            with suppress(NotCountableError):
                counted = RollingUpdate(self.state, emptied, applied)
        if not counted and replicas > MOST_PLACED_SINGLY:
            return False, False, True
        ends = set[bool]()
        for seed in range(plays):
            ends.add(counted.ends(seed) if counted else Rollouts(self.state, [applied], seed).all_run)
            if len(ends) > 1:
                break
        if True in ends:
            return False, False, False in ends
        with_growth = not self.growth or self.growth.room.holds(self.present.replicas + 1) is False
        # The scheduler's scores may lead to an order that was not played on the counts.
        return True, with_growth, counted is not None

    def _without_pods(self) -> "Headroom":
        """The headroom once all the workload's present pods have gone."""
        pods = self.state.pods_of(self.key)
        review = replace(self.review, state=without_pods_and_claims(self.review.state, pods))
        return Headroom(without_pods_and_claims(self.state, pods), review, self.workload, self.workload.replicas or 0)

    def _of_new_revision(self) -> "Headroom":
        """The headroom for pods of another revision, which differs if their rules tell the revisions apart."""
        template = self.workload.template
        assert template
        terms = (*template.affinity.pod_affinity.required, *template.affinity.pod_anti_affinity.required)
        if not (
            any(each.match_label_keys or each.mismatch_label_keys for each in terms)
            or any(each.match_label_keys for each in template.topology_spread_constraints)
            or profile_of(self.state, template).default_constraints
        ):
            return self
        replica = next_replica(self.workload, template, {pod.name for pod in self.state.pods_of(self.key)})
        review = PodUnderReview.of_replica(self.state, self.review.context, self.key, replica)
        return Headroom(self.state, review, self.workload)

    @lazy
    def unchecked(self) -> list[Finding]:
        """What bears on the answer and could not be evaluated."""
        found = (*self._doubts, *self._unknown_autoscaler())
        findings = [Finding(each.code, Severity.WARNING, each.message, each.path) for each in dict.fromkeys(found)]
        return findings + release_caveats(self.state.release)

    @property
    def is_in_doubt(self) -> bool:
        """Whether something that could not be evaluated may let fewer replicas run."""
        return bool(self._doubts)

    @lazy
    def _doubts(self) -> list[Unchecked]:
        pod, found = self.review.pod, [*self.review.caveats, *doubtful_refusals(self.review)]
        found += () if self._admits_none else self.count.evaluation.unchecked
        if pod.spec.scheduling_gates or pod.group or _QUEUE_LABEL in pod.labels | self.workload.labels:
            message = "Its pods pass a queue or a scheduling gate first, which may let in fewer."
            found.append(Unchecked("QUEUE_NOT_COUNTED", message))
        return found

    def _unknown_autoscaler(self) -> Iterator[Unchecked]:
        info, kind = self.state.info, HorizontalPodAutoscaler.__name__
        unknown = "Whether a HorizontalPodAutoscaler scales it is not known"
        if kind in info.unreadable:
            yield Unchecked("KIND_UNREADABLE", f"{unknown}: they cannot be read ({info.unreadable[kind]}).")
        elif not (info.handwritten or info.covers(kind, self.key.namespace)):
            yield Unchecked("KIND_NOT_IMPORTED", f"{unknown}: they were not collected or imported.")
