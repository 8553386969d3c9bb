"""Assesses each workload of a cluster for the ways in which it could fail to come back.

Nearly all workloads are cleared by the nodes that have room for one more of their pods, which needs no overlay. Only
for the others is the loss played. A risk is reported if the pod then fits nowhere although it is first in the queue,
and neither preemption nor an autoscaler would help.
"""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from whypod.advice.autoscaling.obstacles import ObstacleKind
from whypod.advice.autoscaling.pools import ScalablePool, pools_of
from whypod.advice.autoscaling.prospects import ignored_pods, is_meant, prospect
from whypod.advice.context import AdviceContext, ClusterPast
from whypod.advice.manifests.stalls import with_one_unavailable
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.risks.cron_jobs import run_without_a_node
from whypod.advice.risks.risk import Deadlock, Loss, Stranded, StuckRun, WorkloadRisk
from whypod.advice.what_if.batch_scheduler import BatchScheduler, node_constraints_key
from whypod.advice.what_if.outages import SERVICE_KINDS
from whypod.advice.what_if.rescheduling import new_claims, replacement_pod
from whypod.core.caches import CacheOwner, cached
from whypod.core.deadlines import check_deadline, in_steps
from whypod.core.grouping import grouped
from whypod.core.lazy import lazy
from whypod.history.risks import RiskKind
from whypod.kube.nodes import ZONE_LABEL
from whypod.kube.pods import NODE_NAME_FIELD, Pod, with_required_nodes
from whypod.kube.replicas import Replica, next_replica
from whypod.kube.selectors import NodeSelector, NodeSelectorTerm, Requirement
from whypod.kube.storage import PersistentVolume, PersistentVolumeClaim
from whypod.kube.virtual_nodes import FARGATE_SCHEDULER
from whypod.kube.workloads import Workload, WorkloadKey
from whypod.placement.evaluation import evaluate
from whypod.placement.preemption import preempt
from whypod.placement.quotas import quota_room
from whypod.placement.replica_fit import wanted_count
from whypod.placement.requests import pod_requests
from whypod.placement.rollout import Applied, Rollouts, surge_needed, with_node_emptied, without_pods_and_claims
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, has_any, rows
from whypod.placement.visible_pods import has_pods_with_claims, owned_pods, without_terminating_pods

_NEEDED_KINDS, _VOLUME_KINDS = ("Node", "Pod", "Deployment"), ("PersistentVolume", "PersistentVolumeClaim")
_USED_KINDS = (*_NEEDED_KINDS, *_VOLUME_KINDS, "StatefulSet", "DaemonSet", "Job", "CronJob", "ResourceQuota")
# A rollout is played in this many orders, and is a deadlock only if it stops in all.
_PLAYS = 3


def missing_kinds(state: ClusterState) -> tuple[str, ...]:
    """The kinds for lack of which an assessment may miss risks. A dump without a rarer kind is taken to have none."""
    info = state.info
    has_claims = has_pods_with_claims(state)
    needed = () if info.handwritten else (*_NEEDED_KINDS, *(_VOLUME_KINDS if has_claims else ()))
    return tuple(kind for kind in _USED_KINDS if kind in info.unreadable or (kind in needed and not info.covers(kind)))


class Assessor(CacheOwner):
    """Finds the risks in one state. It does not read the history, so the background and a request find the same."""

    def __init__(self, state: ClusterState, context: AdviceContext) -> None:
        # The room of terminating pods is about to be free, and would make risks come and go.
        self._state = without_terminating_pods(state)
        self._context = dataclasses.replace(context, history=ClusterPast())
        self._scheduler = BatchScheduler(self._state, [])
        self._gets_new_node: dict[Hashable, bool] = {}

    def assess_all(self) -> Iterator[list[tuple[WorkloadKey, RiskKind]]]:
        """Yield the risks of each workload in turn, which mostly are none, so that the caller can pause in between."""
        state = self._state
        owned = grouped(owned_pods(state), lambda pod: (pod.namespace, pod.owner))
        by_workload = grouped(in_steps(owned.values(), 100), lambda pods: state.workload_of(pods[0]))
        for each in state.visible.seen(state.catalog.of_kind("CronJob")):
            by_workload.setdefault(WorkloadKey(each.kind, each.namespace, each.name), [])
        for key, groups in by_workload.items():
            check_deadline()
            yield [(key, risk.kind) for risk in self._risks(key, [pod for pods in groups for pod in pods])]

    def risks_of(self, key: WorkloadKey) -> Iterator[WorkloadRisk]:
        return self._risks(key, self._state.pods_of(key))

    def _risks(self, key: WorkloadKey, all_pods: Sequence[Pod]) -> Iterator[WorkloadRisk]:
        """The risks of one workload. One that is stranded has no others, and the loss of a node stands for its zone."""
        workload = self._state.catalog.workload(key)
        if workload and _is_going(workload):
            return
        if workload and key.kind == "CronJob":
            # A run that waits already shows among the pending workloads.
            if all(pod.node_name for pod in all_pods) and (run := self._stuck_run(workload)):
                yield run
            return
        replaces_pods = key.kind in SERVICE_KINDS or key.kind == "Job"
        if not (replaces_pods or (workload and key.kind == "DaemonSet" and surge_needed(workload, 1))):
            return
        row_of = self._state.nodes.row_of
        # By length first, so that a StatefulSet's pods are in the order of their ordinals.
        pods = sorted((pod for pod in all_pods if pod.node_name in row_of), key=lambda pod: (len(pod.name), pod.name))
        # Fargate makes a node for each pod.
        if not any(pod.running for pod in pods) or pods[0].spec.scheduler_name == FARGATE_SCHEDULER:
            return
        service = _Service(self._state, self._scheduler, key, workload, pods)
        if replaces_pods and (stranded := self._stranded(service)):
            yield stranded
            return
        if key.kind != "Job" and len(pods) == len(all_pods) and (deadlock := self._deadlock(service)):
            yield deadlock
        if key.kind in SERVICE_KINDS and (loss := self._node_loss(service) or self._zone_loss(service)):
            yield loss

    def _stuck_run(self, cron_job: Workload) -> StuckRun | None:
        review = run_without_a_node(self._state, self._context, self._scheduler, cron_job)
        if review is None or any(_pool_helps(review, "", (), pool) for pool in self._pools):
            return None
        return StuckRun(review)

    def _stranded(self, service: "_Service") -> Stranded | None:
        doubtful = service.displaced
        if not doubtful and not service.needs_only_room:
            # The pods that it must be near may have gone, which would strand any of its pods.
            first = service.pods[0]
            doubtful = [] if has_any(service.spare_nodes(first)) or not self._stuck(service, first) else service.pods
        groups = grouped(doubtful, lambda pod: (_replacement_key(pod), self._zone_of(pod))).values()
        found = [(review, alike) for alike in groups if (review := self._stuck(service, alike[0]))]
        return Stranded(found[0][0], service.pods, [pod for _, pods in found for pod in pods]) if found else None

    def _stuck(self, service: "_Service", pod: Pod) -> PodUnderReview | None:
        """The replacement of a pod, if it would get no node."""
        # Under other rules, room for a copy proves nothing: the pod's going can break a topology spread.
        if service.needs_only_room and has_any(service.spare_nodes(pod)):
            return None
        review = self._replacement(service, pod, [pod])
        return None if self._finds_a_place(review) or self._may_get_node(service, review) else review

    def _zone_of(self, pod: Pod) -> str | None:
        nodes = self._state.nodes
        return nodes[nodes.row_of[pod.node_name]].labels.get(ZONE_LABEL)

    def _node_loss(self, service: "_Service") -> Loss | None:
        nodes, name = self._state.nodes, service.pods[0].node_name
        if len(nodes) < 2 or any(pod.node_name != name for pod in service.pods):
            return None
        return self._loss(service, RiskKind.NODE_LOSS, name, nodes.named([name]))

    def _zone_loss(self, service: "_Service") -> Loss | None:
        zones = set(map(self._zone_of, service.pods))
        # In a cluster of one zone, every workload would be listed for what its owners know.
        if len(zones) > 1 or not (zone := zones.pop()) or self._zone_count < 2:
            return None
        return self._loss(service, RiskKind.ZONE_LOSS, zone, self._state.nodes.labels[ZONE_LABEL].among([zone]))

    @lazy
    def _zone_count(self) -> int:
        return len({node.labels.get(ZONE_LABEL) for node in self._state.nodes.nodes} - {None, ""})

    def _loss(self, service: "_Service", kind: RiskKind, name: str, lost: Mask) -> Loss | None:
        pods, workload = service.pods, service.workload
        # A StatefulSet creates no further pod while its first one waits.
        is_ordered = workload is not None and workload.kind == "StatefulSet" and not workload.starts_in_parallel
        models = pods[:1] if is_ordered else [alike[0] for alike in grouped(pods, _replacement_key).values()]
        if any(has_any(service.spare_nodes(pod) & ~lost) for pod in models):
            return None
        is_node = kind is RiskKind.NODE_LOSS
        state = with_node_emptied(self._state, name) if is_node else without_pods_and_claims(self._state, pods)
        reviews = [_without_pod_affinity(self._replacement(service, pod, (), state)) for pod in models]
        for review in reviews:
            elsewhere = _kept_off(review, kind, name)
            # A new node is never the lost one, but could be in the lost zone.
            for_new_node, lost_zone = (elsewhere, name) if kind is RiskKind.ZONE_LOSS else (review, "")
            if self._finds_a_place(elsewhere) or self._may_get_node(service, for_new_node, lost_zone, lost):
                return None
        # Other workloads' pods are lost too, and may have been what kept it out.
        remaining = self._without_nodes(kind, name, lost)
        after = [_without_pod_affinity(self._replacement(service, pod, pods, remaining)) for pod in models]
        return None if any(map(self._finds_a_place, after)) else Loss(after[0], pods, kind, name, lost, reviews[0])

    @cached(key=lambda kind, name, lost: (kind, name), size=8)
    def _without_nodes(self, kind: RiskKind, name: str, lost: Mask) -> ClusterState:
        return self._state.changed(removals=[self._state.nodes[row].key for row in rows(lost)])

    def _deadlock(self, service: "_Service") -> Deadlock | None:
        """Play the next rollout of a workload whose pods all have nodes, if it may lack room."""
        state, workload, pods = self._state, service.workload, service.pods
        if workload is None or workload.template is None or workload.strategy.type == "Custom":
            return None
        if len(pods) != wanted_count(state, workload) or len({pod.owner for pod in pods}) > 1:
            return None  # It is being scaled or rolled out, and shows among the pending workloads if that sticks.
        surge, room = surge_needed(workload, len(pods)), quota_room(state, pods[0])
        if (room is None or room >= max(surge, 1)) and self._has_room_to_roll(service, surge):
            return None
        applied = Applied(self._first_of_next_revision(service, workload), workload, pods)
        if (rollouts := self._stopped(applied)) is None:
            return None
        waiting = rollouts.controllers[0].first_waiting()
        review = PodUnderReview(rollouts.state, self._context, waiting or applied.first.pod, service.key, not waiting)
        if waiting and (self._finds_a_place(review) or self._may_get_node(service, review)):
            return None
        return Deadlock(review, pods, rollouts, Rollouts(state, [with_one_unavailable(applied)]).all_run)

    def _has_room_to_roll(self, service: "_Service", surge: int) -> bool:
        """Whether there surely is room for the surge, and for the pods that cannot go back to their nodes."""
        first = service.pods[0]
        if service.key.kind == "DaemonSet":
            own = self._state.nodes.named(pod.node_name for pod in service.pods)
            return not has_any(own & ~service.spare_nodes(first))
        if service.holds_a_full_domain:
            return False
        needed = surge + len(service.displaced)
        if not needed or np.count_nonzero(service.spare_nodes(first)) >= needed:
            return True
        return self._may_get_node(service, self._replacement(service, first, []))

    def _first_of_next_revision(self, service: "_Service", workload: Workload) -> Replica:
        """A running pod shows what webhooks add. What refers to its revision or its name is from the template."""
        assert workload.template
        replica, model = next_replica(workload, workload.template, ()), service.pods[0]
        fresh = PodUnderReview.of_replica(self._state, self._context, service.key, replica).pod
        affinity = replace(fresh.spec.affinity, node_affinity=model.spec.affinity.node_affinity)
        spec = replace(
            model.spec if workload.kind == "DaemonSet" else model.own_spec,
            affinity=affinity,
            topology_spread_constraints=fresh.spec.topology_spread_constraints,
            volumes=fresh.spec.volumes,
            node_name=fresh.spec.node_name,
        )
        pinned_node = "" if workload.kind == "DaemonSet" else model.pinned_node
        pod = replace(fresh, spec=spec, labels=model.labels | fresh.labels, pinned_node=pinned_node)
        return Replica(pod, replica.claims)

    def _stopped(self, applied: Applied) -> Rollouts | None:
        """The rollout at the point where it stops. None if it ends in any of the plays, or is too large to play."""
        plays = []
        for seed in range(_PLAYS):
            plays.append(Rollouts(self._state, [applied], seed))
            if not plays[-1].is_complete or plays[-1].all_run:
                return None
            if not plays[-1].controllers[0].placed and len(plays[-1].controllers[0].old) == len(applied.old_pods):
                break  # Nothing has happened that could have gone another way.
        return plays[0]

    def _replacement(
        self, service: "_Service", pod: Pod, gone: Sequence[Pod], state: ClusterState | None = None
    ) -> PodUnderReview:
        replacement = replacement_pod(self._state, pod)
        state = without_pods_and_claims(state or self._state, gone).changed(new_claims(self._state, replacement))
        return PodUnderReview(state, self._context, replacement, service.key, hypothetical=True, replaces=pod.name)

    @staticmethod
    def _finds_a_place(review: PodUnderReview) -> bool:
        """Whether the pod fits on a present node, if need be by preemption."""
        if review.evaluation.feasible_count:
            return True
        return not review.pod.spec.node_name and preempt(review.evaluation, review.pod).makes_room

    def _may_get_node(
        self, service: "_Service", review: PodUnderReview, lost_zone: str = "", lost: Mask | None = None
    ) -> bool:
        """Whether some pool would add a node that takes the pod."""
        pod = review.pod
        if pod.pinned_node or pod.spec.node_name or not self._pools:
            return False
        shrunk = () if lost is None else [name for name, own in self._nodes_of_pools.items() if has_any(own & lost)]
        helps = partial(_pool_helps, review, lost_zone, shrunk)
        if not service.needs_only_room:
            return any(map(helps, self._pools))
        requests = pod_requests(pod.spec, self._state.release)
        key = node_constraints_key(pod.spec), *requests.items(), pod.priority, lost_zone, *shrunk
        if key not in self._gets_new_node:
            self._gets_new_node[key] = any(map(helps, self._pools))
        return self._gets_new_node[key]

    @lazy
    def _pools(self) -> list[ScalablePool]:
        return pools_of(self._state, self._context)

    @lazy
    def _nodes_of_pools(self) -> dict[str, Mask]:
        return {pool.name: self._state.nodes.named(node.name for node in pool.nodes) for pool in self._pools}


@dataclasses.dataclass(frozen=True, eq=False)
class _Service:
    """A workload that is being assessed, with those of its pods that have a node."""

    state: ClusterState
    scheduler: BatchScheduler
    key: WorkloadKey
    workload: Workload | None
    pods: list[Pod]

    @lazy
    def needs_only_room(self) -> bool:
        """Whether only the nodes' taints, labels and free resources decide where its pods fit."""
        names_node = self.workload and self.workload.template and self.workload.template.node_name
        models = {id(pod.spec): pod for pod in self.pods}.values()
        return not names_node and all(map(self.scheduler.needs_only_room, models))

    @lazy
    def displaced(self) -> list[Pod]:
        """The pods that their own node would not take again, for its taints, its cordon or its labels."""
        row_of = self.state.nodes.row_of
        allowed = {code: self.scheduler.allowed(pod) for code, pod in {id(pod.spec): pod for pod in self.pods}.items()}
        return [
            pod
            for pod in self.pods
            if not (allowed[id(pod.spec)][row_of[pod.node_name]] and self._reaches_volumes(pod))
        ]

    @lazy
    def holds_a_full_domain(self) -> bool:
        """Whether each revision is spread by itself, and some domain takes a new pod only in place of an old one."""
        template, nodes = self.workload and self.workload.template, self.state.nodes
        for each in template.topology_spread_constraints if template else ():
            if each.match_label_keys and each.when_unsatisfiable == "DoNotSchedule":
                room = nodes.labels[each.topology_key].domain_totals(self.scheduler.nodes_with_room(self.pods[0]) * 1)
                if has_any(nodes.named(pod.node_name for pod in self.pods) & (room == 0)):
                    return True
        return False

    def _reaches_volumes(self, pod: Pod) -> bool:
        catalog, nodes = self.state.catalog, self.state.nodes
        claims = (catalog.get(PersistentVolumeClaim, name, pod.namespace) for name in pod.claim_names)
        volumes = (catalog.get(PersistentVolume, claim.spec.volume_name) for claim in claims if claim)
        row = nodes.row_of[pod.node_name]
        return all(nodes.matching(volume.node_affinity, by_name_too=False)[row] for volume in volumes if volume)

    def spare_nodes(self, pod: Pod) -> Mask:
        """The nodes that would take a copy of one of its pods, beside all that run now."""
        pinned_node = "" if self.key.kind == "DaemonSet" else pod.pinned_node
        if self.needs_only_room:
            return self.scheduler.nodes_with_room(replace(pod, pinned_node=pinned_node))
        copy = replace(replacement_pod(self.state, pod), pinned_node=pinned_node)
        claims = new_claims(self.state, copy)
        return evaluate(self.state.changed(claims) if claims else self.state, copy).feasible


def _is_going(workload: Workload) -> bool:
    return workload.deleting or workload.finished or workload.replicas == 0


def _replacement_key(pod: Pod) -> Hashable:
    """A key that is equal for pods whose replacements fit on the same nodes."""
    return id(pod.spec), pod.pinned_node, *pod.claim_names


def _without_pod_affinity(review: PodUnderReview) -> PodUnderReview:
    """The pods that it must be near are lost with it. They come back elsewhere, or are at risk themselves."""
    spec = review.pod.spec
    affinity = replace(spec.affinity, pod_affinity=replace(spec.affinity.pod_affinity, required=()))
    return dataclasses.replace(review, pod=replace(review.pod, spec=replace(spec, affinity=affinity)))


def _kept_off(review: PodUnderReview, kind: RiskKind, name: str) -> PodUnderReview:
    """The pod with a node affinity that rules out a node or a zone. That is cheaper than removing the nodes."""
    spec = review.pod.own_spec
    fields = (Requirement(NODE_NAME_FIELD, "NotIn", (name,)),) if kind is RiskKind.NODE_LOSS else ()
    labels = (Requirement(ZONE_LABEL, "NotIn", (name,)),) if kind is RiskKind.ZONE_LOSS else ()
    required = spec.affinity.node_affinity.required
    # An empty term matches no node, and must not begin to.
    terms = [NodeSelectorTerm()] if required is None else set(required.node_selector_terms) - {NodeSelectorTerm()}
    narrowed = tuple(
        replace(term, match_expressions=term.match_expressions + labels, match_fields=term.match_fields + fields)
        for term in terms
    )
    pod = replace(review.pod, spec=with_required_nodes(spec, NodeSelector(narrowed)), pinned_node="")
    return dataclasses.replace(review, pod=pod)


def _pool_helps(review: PodUnderReview, lost_zone: str, shrunk: Sequence[str], pool: ScalablePool) -> bool:
    """Whether a pool would add a node for the pod. Those in `shrunk` replace a lost node even if they cannot grow."""
    if not is_meant(review, pool) or (ignored_pods(pool, review.pod) and pool.name not in shrunk):
        return False
    found = prospect(review, pool)
    # A node group stays in the zones that it has. Karpenter may use any that its requirements allow.
    if lost_zone and not pool.node_pool and pool.label_values(ZONE_LABEL) == {lost_zone}:
        return False
    waived = (ObstacleKind.LIMIT, ObstacleKind.STATIC) if pool.name in shrunk else ()
    return not found.blockers and all(each.kind in waived for each in found.obstacles)
