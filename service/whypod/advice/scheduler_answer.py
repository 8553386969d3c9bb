"""What the cluster's own scheduler has said about a pod, where that matters more than whypod's evaluation."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.lookalikes import lookalike
from whypod.advice.text.phrases import excerpt, quoted
from whypod.core.time import MINUTE, SECOND
from whypod.kube.pods import WaitStatus
from whypod.placement.devices.claims import unready_devices
from whypod.placement.message import predicted_message
from whypod.placement.profiles import (
    REFUSAL_REASONS,
    answering_schedulers,
    has_unknown_scheduler,
    is_unanswered,
    known_profiles,
)

# A scheduler that runs has tried a new pod by then.
_TIME_TO_ANSWER = 30 * SECOND
# Long enough for the scheduler's back-off of 10 s, and for a snapshot to follow.
_TIME_TO_RETRY = MINUTE
_LONGEST_QUOTE = 400
_ABOUT_PREEMPTION = re.compile(r" (?:no new claims to deallocate, |still not schedulable, )?preemption: .*", re.DOTALL)


class AnswerKind(Enum):
    NO_SCHEDULER = auto()
    """Nothing has answered for its scheduler name."""
    REFUSED = auto()
    """The scheduler has refused it, although it fits by the rules that whypod knows."""
    FAILED = auto()
    """The scheduler's attempt ended in an error."""
    BINDING = auto()
    """The scheduler has allocated its devices, and does not bind it until they are ready."""
    REPORTED = auto()
    """A scheduler with unknown rules has refused it in its own words, and it does not fit by the default rules."""
    SILENT = auto()
    """A scheduler with unknown rules has said nothing about it."""


@dataclass(frozen=True, slots=True)
class SchedulerAnswer:
    kind: AnswerKind
    sentence: str
    """What the scheduler did, worded to follow the pod's name in a headline."""


def scheduler_answer(review: PodUnderReview) -> SchedulerAnswer | None:
    """Return the scheduler's answer, or None if it adds nothing to the evaluation or the pod has not reached it."""
    pod, name = review.pod, review.pod.spec.scheduler_name
    if review.hypothetical or pod.node_name or pod.spec.node_name or pod.spec.scheduling_gates:
        return None
    # The condition stays that of the last attempt that failed, so it is older than this.
    if review.evaluation.feasible_count and (unready := unready_devices(review.state, pod)):
        fails = any(device.failure for _, device in unready)
        state = "their driver could not make them ready" if fails else "they are not ready yet"
        return SchedulerAnswer(AnswerKind.BINDING, f"The scheduler has allocated its devices, but {state}.")
    if pod.status and pod.status.reason in REFUSAL_REASONS:
        return _of_refusal(review, pod.status)
    if pod.handwritten or not has_unknown_scheduler(review.state, pod.spec):
        return None
    if (
        is_unanswered(review.state, pod)
        and review.context.moment - (pod.created_at or review.context.moment) >= _TIME_TO_ANSWER
    ):
        meant = similar_scheduler(review)
        hint = f" Did you mean {meant}?" if meant else ""
        return SchedulerAnswer(AnswerKind.NO_SCHEDULER, f"No scheduler has answered for the name {name}.{hint}")
    if review.evaluation.feasible_count:
        return SchedulerAnswer(AnswerKind.SILENT, f"Its scheduler {name} has reported nothing about it.")
    return None


def _of_refusal(review: PodUnderReview, status: WaitStatus) -> SchedulerAnswer | None:
    pod, fits = review.pod, review.evaluation.feasible_count > 0
    is_unknown = has_unknown_scheduler(review.state, pod.spec)
    if not is_unknown and (not fits or _has_changed_since(review)):
        return None
    words = _ABOUT_PREEMPTION.sub("", status.message)
    said = f": {quoted(excerpt(words.rstrip('.'), _LONGEST_QUOTE))}." if words else ", and gives no reason."
    if is_unknown:
        sentence = f"Its scheduler {pod.spec.scheduler_name} has refused it{said}"
        if fits:
            return SchedulerAnswer(AnswerKind.REFUSED, sentence)
        is_as_predicted = words == predicted_message(review.evaluation)
        return None if is_as_predicted or not words else SchedulerAnswer(AnswerKind.REPORTED, sentence)
    if status.reason == "SchedulerError":
        return SchedulerAnswer(AnswerKind.FAILED, f"The scheduler failed while placing it{said}")
    return SchedulerAnswer(AnswerKind.REFUSED, f"The scheduler has refused it{said}")


def _has_changed_since(review: PodUnderReview) -> bool:
    """Whether the pod came to fit so lately that the scheduler may not have tried it again.

    The condition's own time is no help, since it stays that of the first refusal. An import does not tell when
    something changed.
    """
    context = review.context
    is_watched = context.asked_about is None
    since = context.moment - _TIME_TO_RETRY
    return is_watched and context.history.was_blocked(review.pod, review.workload_key, since, context.moment)


def similar_scheduler(review: PodUnderReview) -> str | None:
    """The scheduler name that was probably meant, among the known profiles and the schedulers that answer."""
    names = {*known_profiles(review.state), *answering_schedulers(review.state)}
    written = review.pod.spec.scheduler_name
    found = lookalike(written, names)
    # People often leave off, or add, the last word of a name such as default-scheduler.
    variants = names & {f"{written}-scheduler", written.removesuffix("-scheduler")}
    return found[0] if found else min(variants, default=None)
