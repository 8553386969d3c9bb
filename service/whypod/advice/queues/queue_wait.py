"""A workload's wait in a queue: the reason, who holds the quota, and whether it would fit on nodes once admitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec

from whypod.advice.findings import Finding, Severity
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.queues.gang_queues import kai_status, volcano_holders, volcano_status
from whypod.advice.queues.gangs import why_left_out
from whypod.advice.queues.kueue import KueueWait
from whypod.advice.queues.status import ObjectLookup, QueueReason, QueueStatus, QuotaHolder
from whypod.advice.refusals import refusal
from whypod.advice.text.phrases import counted, excerpt, listed, quoted, sentence
from whypod.core.lazy import lazy
from whypod.kube.gangs import KaiPodGroup, VolcanoPodGroup
from whypod.kube.queues import KueueWorkload
from whypod.placement.filters import Unchecked
from whypod.placement.queues.gang_fit import GangFit, emptied, fit_copies
from whypod.placement.queues.holds import QueueHold, queue_hold, queue_on_creation
from whypod.placement.queues.kueue_quota import admitted_spec

_LONGEST_QUOTE = 400
_HOLDERS_NAMED = 3


@dataclass(frozen=True, eq=False)
class AdmittedFit:
    """How a workload's pods would fit on the nodes with one choice of flavors."""

    review: PodUnderReview
    """The pod as it would be after admission."""
    flavors: list[str]
    wanted: int

    @lazy
    def now(self) -> GangFit:
        return fit_copies(self.review.state, self.review.pod, self.wanted)

    @lazy
    def at_best(self) -> GangFit:
        """The fit once all other pods have gone, as those that hold the quota will have by the time it is admitted."""
        needs_other_pods = bool(self.review.pod.spec.affinity.pod_affinity.required)
        if self.now.fitting == self.wanted:
            return self.now
        if needs_other_pods:
            return replace(self.now, is_exact=False)
        return fit_copies(emptied(self.review.state), self.review.pod, self.wanted)

    @property
    def can_fit(self) -> bool | None:
        """Whether the present nodes can take all the pods, at the latest when they are empty. None if not known."""
        return True if self.at_best.fitting == self.wanted else False if self.at_best.is_exact else None


class QueueWait:
    """Why a queue holds a pod or a workload. Each part is worked out when it is first asked for."""

    def __init__(self, review: PodUnderReview, hold: QueueHold) -> None:
        self.review, self.hold = review, hold
        self.objects = ObjectLookup(review, "Its queue")

    @classmethod
    def of(cls, review: PodUnderReview) -> "QueueWait | None":
        if review.replaces:
            return None
        if review.from_manifest:
            hold = None if refusal(review) else queue_on_creation(review.state, review.from_manifest)
            wait = cls(review, hold) if hold else None
            return wait if wait and wait._kueue and wait._kueue.flavors_at_once is None else None
        subject = review.workload if review.hypothetical else review.pod
        hold = queue_hold(review.state, subject) if subject else None
        return cls(review, hold) if hold else None

    @lazy
    def _kueue(self) -> KueueWait | None:
        is_gang = isinstance(self.hold.record, VolcanoPodGroup | KaiPodGroup)
        return None if is_gang else KueueWait(self.review, self.hold, self.objects)

    @lazy
    def status(self) -> QueueStatus:
        group = self.hold.record
        if isinstance(group, VolcanoPodGroup):
            return volcano_status(group, self.objects)
        if isinstance(group, KaiPodGroup):
            return kai_status(group)
        assert self._kueue
        return self._kueue.status

    @property
    def cluster_queue(self) -> str | None:
        return (self._kueue.cluster_queue_name or None) if self._kueue else None

    @property
    def reported_message(self) -> str | None:
        return (self.hold.record.message or None) if self.hold.record else None

    @lazy
    def holders(self) -> list[QuotaHolder]:
        """Who holds the first of the resources that it waits for, largest first."""
        if self.status.reason is not QueueReason.WAITING_FOR_QUOTA:
            return []
        shortage = self.status.shortages[0]
        if self._kueue:
            return self._kueue.holders(shortage)
        return volcano_holders(self.review.state, self.hold.queue, shortage.resource)

    @lazy
    def admitted_fit(self) -> AdmittedFit | None:
        """How it would fit with the first flavors that suit the nodes. None if Kueue's flavors are not known.

        In a gang scheduler's queue it is about the one pod, and `Gang` has the fit of them all.
        """
        review, first = self.review, None
        if review.lacks_node_import or review.refusal or not review.pod.spec.containers:
            return None
        if self._kueue is None:
            return AdmittedFit(review, [], 1)
        for flavors in self._kueue.flavor_choices():
            pod = msgspec.structs.replace(review.pod, spec=admitted_spec(review.pod.spec, flavors))
            fit = AdmittedFit(replace(review, pod=pod), [flavor.name for flavor in flavors], self._kueue.pod_count)
            if fit.can_fit is not False:
                return fit
            first = first or fit
        return first

    @property
    def fits_once_admitted(self) -> bool | None:
        can_fit = self.admitted_fit.can_fit if self.admitted_fit else None
        return None if can_fit and (self._kueue is None or self._has_several_pod_sets) else can_fit

    @property
    def _has_several_pod_sets(self) -> bool:
        return isinstance(self.hold.record, KueueWorkload) and len(self.hold.record.pod_sets) > 1

    @property
    def unchecked(self) -> list[Unchecked]:
        # Working out the status is what looks the objects up.
        _ = self.status
        if not self.review.pod.spec.containers:
            message = "Only its PodGroup is known, so its pods were not tried on the nodes."
            return [*self.objects.unchecked, Unchecked("GANG_NOT_EVALUATED", message)]
        return self.objects.unchecked

    @property
    def cause(self) -> str:
        """The reason in one or two sentences."""
        return f"{self.status.message}{' Waiting will not help.' if self.status.reason.waiting_helps is False else ''}"

    def findings(self) -> Iterator[Finding]:
        status, holders = self.status, self.holders
        severity = Severity.ERROR if status.reason.waiting_helps is False else Severity.WARNING
        # There may be thousands, so only those that are named are put into words.
        others = [f"{len(holders) - _HOLDERS_NAMED:,} more"] if len(holders) > _HOLDERS_NAMED else []
        named = listed([*holders[:_HOLDERS_NAMED], *others], _HOLDERS_NAMED + 1)
        held = f" That {holders[0].resource} is held by {named}." if holders else ""
        misfit = self._misfit()
        # Advice to wait for quota would mislead someone whose pods then find no node.
        step = "" if misfit and misfit.next_step and status.reason.waiting_helps else status.next_step
        yield Finding(
            "HELD_BY_QUEUE", severity, f"{self.cause}{held}", is_cause=True, next_step=step and sentence(step)
        )
        if misfit:
            yield misfit
        if said := self.reported_message:
            message = f"{self.hold.system.value} says: {quoted(excerpt(said, _LONGEST_QUOTE))}."
            yield Finding("QUEUE_MESSAGE", Severity.INFO, message, is_cause=True)

    def _misfit(self) -> Finding | None:
        fit = self.admitted_fit
        if fit is None or fit.can_fit is not False:
            return None
        best = fit.at_best
        pods = counted(fit.wanted, "pod")
        pods = f"the {pods} in one of its pod sets" if self._has_several_pod_sets else f"its {pods}"
        who = f"only {best.fitting:,} of {pods}" if best.fitting else f"none of {pods}" if fit.wanted > 1 else "no pod"
        flavors = f" with flavor {listed(fit.flavors)}" if fit.flavors else ""
        return Finding(
            "NO_FIT_ONCE_ADMITTED",
            Severity.WARNING,
            f"It would not fit on the present nodes even once admitted{flavors}: if they were empty, {who} would find "
            f"one. {why_left_out(best, self.review.context.taints)}",
            is_cause=True,
            next_step="Unless an autoscaler adds nodes that suit it, change what its pods ask for, or add such nodes.",
        )
