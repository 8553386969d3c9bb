"""The explanation of one pod: its verdict, what blocks it, findings, fixes, and what began and ended its wait."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum

from whypod.advice import findings
from whypod.advice.autoscaling import Outlook
from whypod.advice.binding import Binding
from whypod.advice.context import AdviceContext
from whypod.advice.findings import Finding, Severity
from whypod.advice.fixes.fix import Fix
from whypod.advice.fixes.search import find_fixes
from whypod.advice.imported_data import absent_kinds_note
from whypod.advice.node_choice import NodeChoice
from whypod.advice.node_sets import NodeSet, find_node_sets
from whypod.advice.pod_under_review import PodUnderReview, longest_wait_first
from whypod.advice.queues.gangs import Gang
from whypod.advice.queues.queue_wait import QueueWait
from whypod.advice.refusals import doubtful_refusals, refusal
from whypod.advice.root_cause import WaitEnding, WaitOrigin, find_ending, find_origin
from whypod.advice.scheduler_answer import AnswerKind, scheduler_answer
from whypod.advice.text.phrases import sentence
from whypod.advice.unknown_release import release_caveats
from whypod.core.lazy import lazy
from whypod.kube.pods import Pod
from whypod.kube.workloads import WorkloadKey
from whypod.placement.evaluation import Evaluation
from whypod.placement.filters import FilterInput
from whypod.placement.message import predicted_message
from whypod.placement.preemption import Preemption, preempt
from whypod.placement.state.cluster_state import ClusterState

_MOST_NODE_SETS_INSPECTED = 5


class Verdict(Enum):
    PLACED = "placed"
    SCHEDULABLE = "schedulable"
    UNSCHEDULABLE = "unschedulable"
    AWAITING_CAPACITY = "awaiting capacity"
    PREEMPTING = "preempting"
    GATED = "gated"
    QUEUED = "queued"
    REFUSED = "refused"
    UNKNOWN = "unknown"


class Explanation:
    """Why a pod is or is not running. Each part is worked out when it is first asked for."""

    def __init__(self, review: PodUnderReview, *, whole_workload: bool = False) -> None:
        self.review = review
        self._whole_workload = whole_workload

    @classmethod
    def of_pod(cls, state: ClusterState, context: AdviceContext, pod: Pod) -> "Explanation":
        return cls(PodUnderReview.of_pod(state, context, pod))

    @classmethod
    def of_workload(
        cls, state: ClusterState, context: AdviceContext, key: WorkloadKey, placed: bool | None = None
    ) -> "Explanation | None":
        """Explain a workload's longest-waiting pod, preferring one without a node, or else its next replica."""
        pods = state.pods_of(key)
        candidates = pods if key.kind == "Pod" else waiting_pods(pods, placed)
        if candidates:
            pod = min(candidates, key=lambda pod: (bool(pod.node_name), longest_wait_first(pod)))
            return cls(PodUnderReview(state, context, pod, key), whole_workload=True)
        review = PodUnderReview.of_next_replica(state, context, key)
        return cls(review) if review else None

    @lazy
    def queue(self) -> QueueWait | None:
        """Why a queue holds the pod or its workload. None when no queue does."""
        return QueueWait.of(self.review)

    @lazy
    def gang(self) -> Gang | None:
        """The pods that this one must start with. None when it has a node, or is in no gang."""
        return Gang.of(self.review)

    @lazy
    def _admitted(self) -> PodUnderReview:
        """The pod as the scheduler will get it, after its queue has added a flavor's labels and tolerations."""
        return self.queue.admitted_fit.review if self.queue and self.queue.admitted_fit else self.review

    @property
    def _lacks_a_node(self) -> bool:
        """Whether the pod waits because no node fits it, and not for a queue."""
        return not (self.review.pod.node_name or self.queue or self.review.evaluation.feasible_count)

    @lazy
    def overview(self) -> Evaluation:
        """The verdicts per node. For a DaemonSet they cover every node, not just the one that its pod is pinned to."""
        review = self._admitted
        if self._whole_workload and review.workload_key.kind == "DaemonSet":
            review = PodUnderReview.of_next_replica(review.state, review.context, review.workload_key) or review
        return review.evaluation

    @lazy
    def verdict(self) -> Verdict:
        review = self.review
        if review.pod.node_name:
            return Verdict.PLACED
        if self.queue:
            return Verdict.QUEUED
        if review.hypothetical and refusal(review):
            return Verdict.REFUSED
        if review.pod.spec.scheduling_gates:
            return Verdict.GATED
        answer = scheduler_answer(review)
        if answer and answer.kind is AnswerKind.NO_SCHEDULER:
            return Verdict.UNSCHEDULABLE
        if review.lacks_node_import:
            return Verdict.UNKNOWN
        if review.evaluation.feasible_count:
            if self.gang and self.gang.cannot_start:
                return Verdict.AWAITING_CAPACITY if self.outlook and self.outlook.coming else Verdict.UNSCHEDULABLE
            is_doubted = answer is not None and answer.kind is not AnswerKind.BINDING
            return Verdict.UNKNOWN if self.unchecked or is_doubted else Verdict.SCHEDULABLE
        if self.preemption and self.preemption.makes_room:
            return Verdict.PREEMPTING
        return Verdict.AWAITING_CAPACITY if self.outlook and self.outlook.coming else Verdict.UNSCHEDULABLE

    @lazy
    def outlook(self) -> Outlook | None:
        """What new nodes could do for the pod, or for the rest of its gang. None when they have nodes, or fit."""
        if self.queue and self.queue.fits_once_admitted is False and not self._admitted.evaluation.feasible_count:
            return Outlook(self._admitted)
        if self._lacks_a_node:
            return Outlook(self.review)
        left_out = self.gang.left_out if self.gang and not self.queue else None
        return Outlook(left_out) if left_out else None

    @lazy
    def origin(self) -> WaitOrigin | None:
        """The recorded change that began the wait. None when the pod has a node, one fits, or nothing is recorded."""
        return find_origin(self.review) if self._lacks_a_node else None

    @lazy
    def ending(self) -> WaitEnding | None:
        return find_ending(self.review)

    @lazy
    def preemption(self) -> Preemption | None:
        """Whether evicting other pods would make room. None when the pod has or names a node, or one fits."""
        review = self.review
        if review.pod.spec.node_name or not self._lacks_a_node:
            return None
        return preempt(review.evaluation, review.pod)

    @lazy
    def binding(self) -> Binding | None:
        """The cluster as it was when the pod's node was chosen. None if it has no node, or that was not observed."""
        return Binding.of(self.review)

    @lazy
    def choice(self) -> NodeChoice | None:
        return NodeChoice.of(self._admitted, self.binding)

    @lazy
    def findings(self) -> list[Finding]:
        """All the findings about the pod, the most severe first."""
        notes = (note for node_set in self.node_sets[:_MOST_NODE_SETS_INSPECTED] for note in node_set.notes)
        sentences = (replace(note, message=sentence(note.message)) for note in notes)
        return _most_severe_first([*sentences, *self.general_findings])

    @lazy
    def general_findings(self) -> list[Finding]:
        """The findings without the notes on blockers, which take longer and of which a summary needs only a few."""
        return _most_severe_first([*self._inspected(), *self._absent_kinds()])

    @lazy
    def node_sets(self) -> list[NodeSet]:
        """The node sets that a pod which fits nowhere was meant for, or all node sets if no node is meant."""
        return find_node_sets(self.review) if self._lacks_a_node else []

    @lazy
    def fixes(self) -> list[Fix]:
        return [] if self.queue else find_fixes(self.review, self.origin)

    @lazy
    def unchecked(self) -> list[Finding]:
        review = self._admitted
        limits = [*(self.queue.unchecked if self.queue else ()), *(self.gang.unchecked if self.gang else ())]
        limits += [*review.caveats, *doubtful_refusals(review), *review.evaluation.unchecked]
        if self.preemption and self.preemption.candidates:
            limits += FilterInput.of(review.state, review.pod).unknown(["PodDisruptionBudget"], "The choice of victims")
        found = [Finding(each.code, Severity.WARNING, each.message, each.path) for each in limits]
        return found + release_caveats(review.state.release)

    def _inspected(self) -> list[Finding]:
        found = findings.inspect(self._admitted)
        if self.queue is None and self.gang is None:
            return found
        own = [*(self.queue.findings() if self.queue else ())]
        own += self.gang.findings(with_quote=self.queue is None) if self.gang else ()
        # These would only say again, and less exactly, what the queue or the gang explains.
        repeated = (
            ("SCHEDULER_DISAGREES", "SCHEDULING_GATED", "NO_SCHEDULER") if self.queue else ("SCHEDULER_DISAGREES",)
        )
        return own + [each for each in found if not own or each.code not in repeated]

    def _absent_kinds(self) -> Iterator[Finding]:
        review, info = self.review, self.review.state.info
        if not info.imported_at or info.handwritten or review.pod.handwritten or review.pod.node_name:
            return
        evicts = self.preemption is not None and bool(self.preemption.candidates)
        kinds = review.kinds_read | ({"PodDisruptionBudget"} if evicts else set())
        kinds |= self.queue.objects.kinds_read if self.queue else set()
        if review.from_manifest:  # A manifest's own findings name these, once for all its workloads.
            kinds -= review.admission_kinds
        if note := absent_kinds_note(info, kinds, review.pod.namespace):
            yield Finding("KIND_NOT_IMPORTED", Severity.INFO, note)

    @property
    def reported_message(self) -> str | None:
        status = self.review.pod.status
        return (status.message or None) if status else None

    @property
    def predicted_message(self) -> str | None:
        return None if self.review.pod.node_name else predicted_message(self._admitted.evaluation)


def _most_severe_first(found: list[Finding]) -> list[Finding]:
    distinct = {finding.message: finding for finding in found}
    return sorted(distinct.values(), key=lambda finding: finding.severity.value)


def waiting_pods(pods: list[Pod], placed: bool | None = None) -> list[Pod]:
    """The pods that have not started and are not being deleted. `placed` keeps those with a node, or without."""
    waiting = (pod for pod in pods if not pod.running and pod.deletion_time is None)
    return [pod for pod in waiting if placed in (None, bool(pod.node_name))]
