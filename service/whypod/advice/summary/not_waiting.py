"""The summary of a workload for which nothing waits: its state first, and then a note on the room for another pod."""

from collections.abc import Iterator

from whypod.advice.explanation import Explanation, Verdict
from whypod.advice.fixes.kubectl import Kubectl
from whypod.advice.likely_nodes import likeliest_group
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.summary.phrases import SummaryLine, Weight
from whypod.advice.summary.unchecked import unchecked_lines
from whypod.advice.text.lines import Style
from whypod.advice.text.names import name_workload
from whypod.advice.text.phrases import agree, counted, excerpt, sentence
from whypod.advice.workload_status import WorkloadState, WorkloadStatus
from whypod.core.caches import cached

_MOST_FINDINGS, _LONGEST_CAUSE = 3, 200
_WORDS = {
    WorkloadState.SUSPENDED: "suspended",
    WorkloadState.PAUSED: "paused",
    WorkloadState.SCALED_TO_ZERO: "scaled to zero",
    WorkloadState.IDLE: "no pod wanted now",
    WorkloadState.RETRYING: "backing off after a failed pod",
    WorkloadState.FINISHED: "finished",
}


@cached(size=1)
def status_without_waiting_pod(review: PodUnderReview) -> WorkloadStatus | None:
    """The status of the workload, if the pod under review is its next one, because none of its pods waits."""
    if not review.hypothetical or review.replaces or review.from_manifest:
        return None
    state = review.state.changed(review.excluded_pods) if review.excluded_pods else review.state
    return WorkloadStatus(state, review.context, review.workload_key)


def status_if_not_waiting(explanation: Explanation) -> WorkloadStatus | None:
    """The status of the explained workload, if none of its pods is held in a stage."""
    status = status_without_waiting_pod(explanation.review)
    return status if status and status.state in (WorkloadState.RUNNING, WorkloadState.NOT_READY, *_WORDS) else None


def describe_status(status: WorkloadStatus) -> str:
    """A workload's state in a few words, such as "2 of 2 running" or "suspended"."""
    if status.state is WorkloadState.UNKNOWN and not status.existing:
        return "no pod of it is known"
    if status.wanted and status.running <= status.wanted:
        running = f"{status.running:,} of {status.wanted:,} running"
    else:
        running = f"{counted(status.running, 'pod')} running"
    if status.not_ready:
        running += f", {status.not_ready:,} not ready"
    elif status.ready is None:
        running += ", readiness unknown"
    if word := _WORDS.get(status.state):
        return f"{word}, {running}" if status.running else word
    return running


def headline(explanation: Explanation, status: WorkloadStatus) -> Iterator[SummaryLine]:
    review = explanation.review
    text = f"{name_workload(status.key)} in {review.context.cluster_name}: {describe_status(status)}."
    yield SummaryLine(text, Weight.VITAL, Style.HEADLINE)
    if reason := review.stale_reason:
        yield SummaryLine(review.context.stale_notice(reason), Weight.ESSENTIAL)


def notes(explanation: Explanation, status: WorkloadStatus) -> Iterator[SummaryLine]:
    """The room for another pod, what could not be checked about that, and the settings that may cause trouble."""
    if status.state is WorkloadState.FINISHED:
        return
    yield SummaryLine(_room(explanation, status), Weight.ESSENTIAL)
    yield from unchecked_lines(explanation)
    others = [finding for finding in explanation.findings if not finding.is_cause]
    if explanation.node_sets:  # Most findings are then details of why the next pod does not fit.
        others = [finding for finding in others if finding.code == "KIND_NOT_IMPORTED"]
    yield from (SummaryLine(finding.message, Weight.USEFUL) for finding in others[:_MOST_FINDINGS])


def readiness(review: PodUnderReview) -> Iterator[SummaryLine]:
    """What to do about pods that have started and are not ready, unless the answer is about a pod that waits."""
    status = (
        WorkloadStatus(review.state, review.context, review.workload_key)
        if review.pod.running
        else status_without_waiting_pod(review)
    )
    if status is None or not status.not_ready:
        return
    count = status.not_ready
    text = (
        f"{counted(count, 'pod')} of {status.key.name} {agree(count, 'has started and is', 'have started and are')} "
        "not ready. Such a pod is warming up, fails its readiness probe or keeps crashing. Its restarts and its log "
        "say which."
    )
    yield SummaryLine(text, Weight.ESSENTIAL)
    selector = [f"--selector={status.workload.selector}"] if status.workload and status.workload.selector else []
    command = Kubectl(review.context.kube_context, status.key.namespace)("get", "pods", *selector)
    yield SummaryLine(command, Weight.ESSENTIAL, Style.COMMAND)


def _room(explanation: Explanation, status: WorkloadStatus) -> str:
    verdict, evaluation = explanation.verdict, explanation.review.evaluation
    is_replica = status.running and status.key.kind not in ("Job", "CronJob", "DaemonSet")
    pod = "one more replica" if is_replica else "a new pod"
    if verdict in (Verdict.SCHEDULABLE, Verdict.UNKNOWN):
        if not evaluation.feasible_count:
            return f"No nodes have been imported, so the room for {pod} is not known."
        nodes = f"{evaluation.feasible_count:,} of {counted(len(evaluation.filter_input.nodes), 'node')}"
        if status.key.kind == "DaemonSet":
            return f"Its pods fit on {nodes}.{_nearest_blocker(explanation)}"
        doubt = ", as far as could be checked" if verdict is Verdict.UNKNOWN else ""
        return f"There is room for {pod} on {nodes}{doubt}."
    if verdict is Verdict.PREEMPTING:
        return sentence(f"{pod} would get room by evicting pods of lower priority")
    if verdict in (Verdict.UNSCHEDULABLE, Verdict.AWAITING_CAPACITY):
        outlook = " ".join(["", *explanation.outlook.sentences]) if explanation.outlook else ""
        return f"There is no room for {pod} at present.{_nearest_blocker(explanation)}{outlook}"
    cause = next((finding.message for finding in explanation.findings if finding.is_cause), "")
    if verdict is Verdict.REFUSED and cause:
        return cause
    return f"{sentence(f'{pod} would be {verdict.value}')} {cause}".rstrip()


def _nearest_blocker(explanation: Explanation) -> str:
    """A sentence, after a space, with the first thing that keeps the pod off the nodes that come nearest to fitting."""
    review = explanation.review
    if not review.evaluation.groups:
        return ""
    nearest = likeliest_group(review.evaluation, review.context.taints)
    message = next((blocker.message for each, blocker in nearest.evidence if not each.is_duplicate), "")
    return f" It is kept off {counted(nearest.count, 'node')}: {excerpt(message, _LONGEST_CAUSE)}." if message else ""
