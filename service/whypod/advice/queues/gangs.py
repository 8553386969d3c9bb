"""Whether the pods that must start together with a pod exist, and fit on the nodes at the same time."""

import re
from collections.abc import Iterator
from dataclasses import replace

from whypod.advice.events import events_about
from whypod.advice.findings import Finding, Severity
from whypod.advice.likely_nodes import likeliest_group
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.queues.status import ObjectLookup
from whypod.advice.taint_catalogue import TaintCatalogue
from whypod.advice.text.phrases import agree, counted, excerpt, quoted, sentence
from whypod.core.caches import cached
from whypod.core.lazy import lazy
from whypod.core.time import MINUTE
from whypod.kube.events import NOMINATED, TRIGGERED_SCALE_UP
from whypod.kube.gangs import PodGroup
from whypod.kube.kinds import KINDS
from whypod.kube.pods import GroupReference
from whypod.kube.podspec import DEFAULT_SCHEDULER
from whypod.placement.filters import Unchecked
from whypod.placement.queues.gang_fit import GangFit, fit_copies, fit_members, members_of
from whypod.placement.queues.holds import BatchSystem
from whypod.placement.state.cluster_state import ClusterState

_SYSTEMS = {
    "VolcanoPodGroup": BatchSystem.VOLCANO,
    "CoschedulingPodGroup": BatchSystem.COSCHEDULING,
    "KaiPodGroup": BatchSystem.KAI,
    "NativePodGroup": BatchSystem.KUBERNETES,
    "NativeWorkload": BatchSystem.KUBERNETES,
}
# How Volcano and KAI give a gang's size in a pod's condition.
_REPORTED_SIZE = re.compile(r"\b(\d{1,9}) (?:minAvailable|are required for gang scheduling)")
_LONGEST_QUOTE = 400


class Gang:
    """The gang of a pod that has no node. Each part is worked out when it is first asked for."""

    def __init__(self, review: PodUnderReview, reference: GroupReference) -> None:
        self._review, self._reference = review, reference
        self.system, self.name = _SYSTEMS[reference.kind], reference.name
        self._title = f"{KINDS[reference.kind].api_kind} {reference.name}"
        found = review.state.catalog.find(reference.kind, review.pod.namespace, reference.name)
        self._group, self._exists = found if isinstance(found, PodGroup) else None, found is not None
        self._objects = ObjectLookup(review, f"The {self._title}")
        self._objects.note(reference.kind, found=self._exists)

    @classmethod
    def of(cls, review: PodUnderReview) -> "Gang | None":
        pod = review.pod
        if pod.group is None or pod.node_name or review.replaces or not pod.spec.containers:
            return None
        gang = cls(review, pod.group)
        return gang if not review.hypothetical or review.from_manifest or gang._is_made_whole else None

    @property
    def _is_made_whole(self) -> bool:
        """Whether the gang has no pod yet, and the workload under review will make all that it needs."""
        workload = self._review.workload
        wanted = 1 if workload is None else 0 if workload.finished else workload.replicas or 0
        return not self.member_count and 0 < (self.min_member or 0) <= wanted

    @property
    def reported_message(self) -> str | None:
        status = self._review.pod.status
        return (self._group.message if self._group else "") or (status.message if status else "") or None

    @lazy
    def min_member(self) -> int | None:
        """How many pods must start together, from the group or else from its scheduler's message."""
        if self._group:
            return self._group.min_member
        match = _REPORTED_SIZE.search(self.reported_message or "")
        return int(match[1]) if match else None

    @property
    def is_missing(self) -> bool:
        """Whether the group is known not to exist. A scheduler that gives its size has evidently seen it."""
        is_known = self._objects.knows(self._reference.kind) or self._was_never_tried
        return not self._exists and is_known and self.min_member is None and not self._may_be_ignored

    @property
    def _may_be_ignored(self) -> bool:
        """Whether a new pod goes to the default scheduler, which reads another project's group only with a plugin."""
        is_default = self._review.pod.spec.scheduler_name == DEFAULT_SCHEDULER
        return self._review.hypothetical and is_default and self.system is not BatchSystem.KUBERNETES

    @property
    def _was_never_tried(self) -> bool:
        """Whether an import shows that kube-scheduler has long left the pod alone, as it does without its group."""
        pod, info = self._review.pod, self._review.state.info
        seen_at, _ = info.oldest_import(["Pod"], pod.namespace) or (0, "")
        is_unmarked = not (pod.status or pod.spec.scheduling_gates) and pod.spec.scheduler_name == DEFAULT_SCHEDULER
        return self.system is BatchSystem.KUBERNETES and is_unmarked and seen_at - (pod.created_at or seen_at) > MINUTE

    @lazy
    def member_count(self) -> int:
        """How many of its pods exist, or have finished and still count."""
        return len(members_of(self._review.state, self._review.pod.namespace, self._reference)) + self._succeeded

    @property
    def _succeeded(self) -> int:
        return self._group.succeeded if self._group else 0

    @property
    def lacks_members(self) -> bool:
        info = self._review.state.info
        knows_pods = "Pod" not in info.unreadable and info.has_pods_of(self._review.pod.namespace)
        return knows_pods and not self._review.hypothetical and self.member_count < (self.min_member or 0)

    @lazy
    def fit(self) -> GangFit | None:
        """How many of the pods that it still needs would find a node. None if it needs none, or too few exist."""
        if not self.min_member or self._review.lacks_node_import:
            return None
        if self._review.hypothetical:
            return fit_copies(self._review.state, self._review.pod, self.min_member) if self._is_made_whole else None
        if self.member_count < self.min_member:
            return None
        return _fit(self._review.state, self._review.pod.namespace, self._reference, self.min_member - self._succeeded)

    @property
    def fitting_count(self) -> int | None:
        """How many of the `min_member` pods have a node or would find one."""
        return (self.min_member or 0) - self.fit.wanted + self.fit.fitting if self.fit else None

    @property
    def cannot_start(self) -> bool:
        """Whether it is certain that the gang keeps its pods from starting, even one that fits alone."""
        fit = self.fit
        return self.is_missing or self.lacks_members or bool(fit and fit.is_exact and fit.fitting < fit.wanted)

    @lazy
    def left_out(self) -> PodUnderReview | None:
        """A pod that finds no node once the rest of the gang has its nodes. New nodes are for that one."""
        review, fit = self._review, self.fit
        if fit is None or fit.left_out is None or fit.next_evaluation is None:
            return None
        state, spec = fit.next_evaluation.filter_input.state, fit.left_out.spec
        if review.hypothetical:
            return replace(review, state=state)
        # An autoscaler makes its own choice of the pods that are left out, and tells only them.
        waiting = sorted(
            (pod for pod in members_of(review.state, review.pod.namespace, self._reference) if not pod.node_name),
            key=lambda pod: (not events_about(state, pod, (TRIGGERED_SCALE_UP, NOMINATED)), pod.spec != spec),
        )
        others = [pod.key for pod in waiting[fit.wanted - fit.fitting :]]
        return PodUnderReview.of_pod(state.changed(removals=others), review.context, waiting[0])

    @property
    def unchecked(self) -> list[Unchecked]:
        if self.is_missing:
            return []
        if self._objects.unchecked:
            return self._objects.unchecked
        if not self._exists and self._may_be_ignored:
            message = f"{self._title} does not exist, which matters only if the default scheduler has a plugin for it."
            return [Unchecked("GANG_NOT_EVALUATED", message)]
        if self._review.from_manifest and self.min_member and not self._is_made_whole:
            message = f"{self._title} has pods of other workloads too, or needs them. Those were not placed with it."
            return [Unchecked("GANG_NOT_EVALUATED", message)]
        if (fit := self.fit) and not fit.is_exact:
            message = f"It is not certain whether the {self.min_member:,} pods of {self._title} fit together."
            return [Unchecked("GANG_NOT_EVALUATED", message)]
        return []

    def findings(self, *, with_quote: bool) -> Iterator[Finding]:
        if cause := self._cause():
            yield cause
        if with_quote and self.system is not BatchSystem.KUBERNETES and (said := self.reported_message):
            message = f"{self.system.value} says: {quoted(excerpt(said, _LONGEST_QUOTE))}."
            yield Finding("GANG_MESSAGE", Severity.INFO, message, is_cause=True)

    def _cause(self) -> Finding | None:
        title, fit, size = self._title, self.fit, self.min_member or 0
        if self.is_missing:
            code, step = "POD_GROUP_MISSING", "Create it, or correct the name in the pod's template."
            message = f"Its {title} does not exist, and the pod is not scheduled until it does."
            if not self._objects.knows(self._reference.kind):
                message += " That is inferred: the import has none, and the scheduler has never tried the pod."
        elif not self._exists and self.min_member is None and not self._may_be_ignored:
            code, step = "POD_GROUP_MISSING", f"See whether {title} exists in the pod's namespace."
            message = f"It names {title}, which whypod has not seen. The pod is not scheduled unless that exists."
        elif self.lacks_members:
            code, step = "GANG_INCOMPLETE", "See why its other pods are not created, or lower the group's minMember."
            exist = f"{self.member_count:,} {agree(self.member_count, 'exists', 'exist')}"
            message = f"{title} starts {size:,} pods together or none, and only {exist}."
        elif fit and fit.left_out and size > 1 and self.fitting_count:
            code, step = "GANG_DOES_NOT_FIT", "Add or free nodes for the rest, or ask for fewer or smaller pods."
            fitting = self.fitting_count
            message = (
                f"{'Only' if fit.is_exact else 'Placed one after another, only'} {fitting:,} of the {size:,} pods that "
                f"must start together in {title} {agree(fitting, 'fits', 'fit')}. "
                f"{why_left_out(fit, self._review.context.taints)}"
            )
        else:
            return None
        return Finding(
            code, Severity.ERROR if self.is_missing else Severity.WARNING, message, is_cause=True, next_step=step
        )


@cached()
def _fit(state: ClusterState, namespace: str, reference: GroupReference, needed: int) -> GangFit | None:
    members = members_of(state, namespace, reference)
    waiting = [pod for pod in members if not pod.node_name]
    wanted = needed - (len(members) - len(waiting))
    return fit_members(state, waiting, wanted) if wanted > 0 else None


def why_left_out(fit: GangFit, catalogue: TaintCatalogue) -> str:
    """Say what keeps the first pod that does not fit off the nodes that come nearest to taking it."""
    evaluation = fit.next_evaluation
    if evaluation is None or not evaluation.groups:
        return "The cluster has no nodes." if not len(fit.state.nodes) else ""
    nearest = likeliest_group(evaluation, catalogue)
    messages = (blocker.message for rejection, blocker in nearest.evidence if not rejection.is_duplicate)
    nodes = counted(nearest.count, "node")
    return sentence(f"{'for the next: ' if fit.fitting else ''}{next(messages, '')} (on {nodes})")
