"""The summary's closing lines: findings, what changed, what is under way, and what is uncertain."""

from collections.abc import Iterator

from whypod.advice.explanation import Explanation, Verdict
from whypod.advice.findings import Severity
from whypod.advice.findings.admission import ADMISSION_REFUSED
from whypod.advice.findings.gaps import WAIT_OVERLAPS_GAP
from whypod.advice.findings.start_comparison import COMPARISON_CODES
from whypod.advice.root_cause import CausingChangeKind, WaitOrigin
from whypod.advice.scheduler_answer import AnswerKind
from whypod.advice.summary.headline import leading_answer
from whypod.advice.summary.phrases import SummaryLine, Weight
from whypod.advice.summary.unchecked import unchecked_lines
from whypod.advice.text.lines import Style
from whypod.advice.text.names import name_pods
from whypod.advice.text.phrases import counted, listed
from whypod.placement.preemption import Preemption, PreemptionOutcome, Victim
from whypod.placement.rules.taint_toleration import TaintBlocker

_MOST_CAUSES = 3


def remarks(explanation: Explanation) -> Iterator[SummaryLine]:
    causes = [finding for finding in explanation.general_findings if finding.is_cause]
    if explanation.verdict is Verdict.PLACED and any(finding.severity is Severity.ERROR for finding in causes):
        causes = [finding for finding in causes if finding.severity is not Severity.INFO]
    answer = leading_answer(explanation)
    if answer and explanation.gang and explanation.gang.reported_message == explanation.reported_message:
        causes = [finding for finding in causes if finding.code != "GANG_MESSAGE"]
    for finding in causes[:_MOST_CAUSES]:
        is_aside = finding.severity is Severity.INFO and explanation.node_sets
        weight = Weight.USEFUL if is_aside else Weight.ESSENTIAL
        # The headline has the scheduler's answer already.
        if message := finding.message.removeprefix(answer.sentence if answer else "").strip():
            yield SummaryLine(message, weight, is_whole=finding.code == ADMISSION_REFUSED)
    yield from (
        SummaryLine(each.message, Weight.ESSENTIAL)
        for each in explanation.general_findings
        if each.code in COMPARISON_CODES
    )
    if (origin := explanation.origin) and origin.changes:
        yield SummaryLine(_origin(explanation, origin), Weight.ESSENTIAL)
    if explanation.ending:
        yield SummaryLine(explanation.ending.summary, Weight.ESSENTIAL)
    gap = next((finding for finding in explanation.general_findings if finding.code == WAIT_OVERLAPS_GAP), None)
    if gap:
        yield SummaryLine(gap.message, Weight.ESSENTIAL)
    if explanation.preemption and explanation.preemption.makes_room:
        yield SummaryLine(_preemption(explanation.preemption), Weight.ESSENTIAL)
    elif explanation.preemption and explanation.preemption.outcome is PreemptionOutcome.NOT_ALLOWED:
        is_policy = explanation.review.pod.spec.preemption_policy == "Never"
        why = "its preemptionPolicy is Never" if is_policy else "its scheduler profile has DefaultPreemption off"
        yield SummaryLine(f"It evicts no pod of lower priority, since {why}.", Weight.USEFUL)
    if explanation.outlook and explanation.outlook.sentences:
        yield SummaryLine(" ".join(explanation.outlook.sentences), Weight.ESSENTIAL)
    # The rules of a scheduler that does not exist are of no interest.
    if explanation.verdict is not Verdict.PLACED and not (answer and answer.kind is AnswerKind.NO_SCHEDULER):
        yield from unchecked_lines(explanation)
    absent = next((finding for finding in explanation.general_findings if finding.code == "KIND_NOT_IMPORTED"), None)
    if absent:
        yield SummaryLine(absent.message, Weight.USEFUL)
    # With nothing in the way, there is room for what may go wrong later.
    if not explanation.node_sets and not causes:
        others = [finding for finding in explanation.general_findings if finding not in (gap, absent)]
        yield from (SummaryLine(finding.message, Weight.USEFUL) for finding in others[:_MOST_CAUSES])


def _origin(explanation: Explanation, origin: WaitOrigin) -> str:
    """Say what began the wait, briefly if it is a single taint whose own line gives the time and the writer."""
    is_one_taint = [change.kind for change in origin.changes] == [CausingChangeKind.TAINT_ADDED]
    node_sets = explanation.node_sets
    has_one_blocker = is_one_taint and len(node_sets) == 1 and len(node_sets[0].blockers) == 1
    if has_one_blocker and explanation.review.evaluation.meant.any():
        blocker = node_sets[0].blockers[0].blocker
        if isinstance(blocker, TaintBlocker) and origin.changes[0].description.startswith(f"taint {blocker.taint} "):
            fitting = counted(origin.feasible_node_count, "node")
            return f"What changed: that taint was added. With that undone, {fitting} would fit."
    return origin.summary


def _preemption(preemption: Preemption) -> str:
    best = preemption.candidates[0]
    victims = name_pods([each.pod if isinstance(each, Victim) else each for each in best.victims])
    if preemption.outcome is PreemptionOutcome.UNDER_WAY:
        return f"The scheduler is making room on {best.node_name}, and waits for {victims} to terminate."
    budgets = sorted({name for victim in best.named_victims for name in victim.violated_budgets})
    breach = f", against the disruption budget {listed(budgets)}" if budgets else ""
    where = f"on {best.node_name}" if preemption.is_certain else f"on a node such as {best.node_name}"
    return f"The scheduler can make room {where} by evicting {victims}, of lower priority{breach}."


def next_step(explanation: Explanation) -> Iterator[SummaryLine]:
    """What to do about a cause for which there is no fix, such as a failed pull."""
    cause = next((each for each in explanation.general_findings if each.is_cause and each.next_step), None)
    if cause and not explanation.fixes:
        yield SummaryLine(f"Next step: {cause.next_step}", Weight.VITAL)
        if cause.command:
            yield SummaryLine(cause.command, Weight.VITAL, Style.COMMAND)
