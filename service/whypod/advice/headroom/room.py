"""A number of replicas that would run, with what limits it, and how the rules and the quotas make up that number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.refusals.decision import refusal
from whypod.advice.refusals.quotas import describe_unspecified, quota_refusal
from whypod.advice.text.phrases import counted
from whypod.kube.admission import admit_claim
from whypod.kube.pods import Pod
from whypod.kube.quotas import claim_cost, describe_entry
from whypod.kube.replicas import next_replica
from whypod.kube.workloads import Workload
from whypod.placement.devices.claims import device_charges, pod_device_claims
from whypod.placement.filters import Rule
from whypod.placement.headroom.count import ReplicaCount
from whypod.placement.headroom.upcoming import kept_templates, pod_names, with_kept_claims
from whypod.placement.quotas import QuotaCharge, claim_charges, quota_charges
from whypod.placement.state.cluster_state import ClusterState


class LimitKind(Enum):
    RULE = "rule"
    QUOTA = "quota"
    POOL = "pool"
    ADMISSION = "admission"


@dataclass(frozen=True, slots=True)
class Limit:
    """One thing that keeps a workload from running another replica."""

    kind: LimitKind
    name: str | None
    """The name of the quota or the pool."""
    message: str
    """What it does, as a clause."""
    rule: Rule | None = None
    node_count: int | None = None

    def __str__(self) -> str:
        return self.message + (f" (on {counted(self.node_count, 'node')})" if self.node_count else "")


@dataclass(frozen=True, slots=True)
class Room:
    """How many more replicas would run, and what keeps the next one from running."""

    replicas: int
    limits: Sequence[Limit]
    """The limit that matters most comes first."""
    is_exact: bool = True
    """False if more may run, because counting stopped early or nothing is known to set a limit."""
    depends_on_order: bool = False
    """Whether the scheduler's choice of nodes may lead to another number."""
    is_estimate: bool = False
    """Whether the order matters, and the count did not follow the scheduler's scores."""

    @classmethod
    def of_count(cls, count: ReplicaCount) -> "Room":
        limits = [Limit(LimitKind.RULE, None, each.message, each.rule, each.node_count) for each in count.limits]
        return cls(count.replicas, limits, count.is_exact, count.depends_on_order, count.is_estimate)

    @property
    def limited_by(self) -> Limit | None:
        return next(iter(self.limits), None)

    def within(self, admitted: "Room | None") -> "Room":
        """The room on the nodes, cut down to what admission lets in."""
        if admitted is None or admitted.replicas > self.replicas:
            return self
        limits = [*admitted.limits, *(self.limits if admitted.replicas == self.replicas else ())]
        if not self.is_unsure_of(admitted.replicas):
            return Room(admitted.replicas, limits)
        return replace(self, replicas=admitted.replicas, limits=limits, is_exact=True)

    def is_unsure_of(self, replicas: int) -> bool:
        """Whether the order may decide if that many more would run. The first finds a node, or none, in any order."""
        return self.depends_on_order and replicas > 1

    def holds(self, replicas: int) -> bool | None:
        """Whether that many more would run. None if that is more than were counted."""
        return True if replicas <= self.replicas else False if self.is_exact else None


def admitted_room(state: ClusterState, review: PodUnderReview) -> Room | None:
    """How many more pods like the reviewed one the API server would admit. None if nothing limits that."""
    charges = list(_charges(state, review))
    fewest = min((count for count, _ in charges), default=None)
    if fewest != 0 and (refused := refusal(review)) and not _is_for_later_pods(review, refused.reason):
        return Room(0, [Limit(LimitKind.ADMISSION, None, f"its pods are refused: {refused.reason}")])
    if fewest is None:
        return None
    return Room(fewest, [_quota_limit(charge) for count, charge in charges if count == fewest])


def _charges(state: ClusterState, review: PodUnderReview) -> Iterator[tuple[int, QuotaCharge]]:
    """Yield each entry of a quota that a replica is charged under, after the number of replicas that it admits."""
    pod, workload = review.pod, review.workload
    generated = (each.spec for each in pod_device_claims(state, pod) if each.spec and not each.claim)
    for charge in (*quota_charges(state, pod), *device_charges(state, pod.namespace, generated)):
        yield charge.pods_admitted, charge
    if workload and not review.refusal:
        yield from _claim_charges(state, workload, pod)


def _claim_charges(state: ClusterState, workload: Workload, pod: Pod) -> Iterator[tuple[int, QuotaCharge]]:
    """The same for claims. Replicas come in order, and each is charged only for those that do not exist yet."""
    taken = with_kept_claims(state, workload) | pod_names(state, workload)
    claims = [admit_claim(claim, state.catalog) for claim in next_replica(workload, pod.own_spec, taken).claims]
    for charge in claim_charges(state, pod.namespace, claims):
        # The claims from templates come first, and then those of ephemeral volumes.
        costs = {
            template: claim_cost(claim.spec).get(charge.entry, 0)
            for template, claim in zip(workload.claim_templates, claims, strict=False)
        }
        left, admitted = max(charge.hard - charge.used, 0), 0
        for kept in kept_templates(state, workload):
            if (cost := charge.cost - sum(costs[each] for each in kept)) > left:
                break
            left, admitted = left - cost, admitted + 1
        yield admitted + left // charge.cost, charge


def _is_for_later_pods(review: PodUnderReview, reason: str) -> bool:
    """Whether a refusal is only that the quotas do not admit all the pods that the workload lacks."""
    is_shortage = reason == quota_refusal(review) and not describe_unspecified(review.state, review.pod)
    return is_shortage or "exceeded quota" in reason


def _quota_limit(charge: QuotaCharge) -> Limit:
    used, hard, cost = (describe_entry(charge.entry, each) for each in (charge.used, charge.hard, charge.cost))
    message = f"ResourceQuota {charge.quota.name} has {used} of {hard} {charge.entry} used, and a replica needs {cost}"
    return Limit(LimitKind.QUOTA, charge.quota.name, message)
