"""Summarizes a pasted text in a few lines: who speaks, the cause and the next step.

The scheduler's reasons begin with the nodes that passed most of its rules.
"""

from collections.abc import Iterator

from whypod.advice.findings.start_failures import quoted_error
from whypod.advice.messages import causes
from whypod.advice.messages.explanation import MessageExplanation
from whypod.advice.messages.message import Message
from whypod.advice.messages.reasons import Reason
from whypod.advice.messages.speakers.vocabulary import Speaker
from whypod.advice.messages.statements import Statement
from whypod.advice.summary import summary_lines
from whypod.advice.text.lines import Line, Style, TextFormat, render
from whypod.advice.text.phrases import counted, excerpt, listed, quoted, sentence
from whypod.placement.rules import CHECKS

_MOST_REASONS = 5
_MOST_PARTS = 12
_LONGEST_MEANING = 1200
_ORDER = {rule: position for position, rule in enumerate(CHECKS)}


def summarize_message(explanation: MessageExplanation, text_format: TextFormat = TextFormat.PLAIN) -> str:
    return render(message_lines(explanation), text_format)


def message_lines(explanation: MessageExplanation, *, with_pod: bool = True) -> list[Line]:
    """The summary of the pod, if that was found, since it rests on every rule. Then what the text itself says."""
    notes = [finding.message for finding in explanation.findings]
    lines = summary_lines(explanation.pod_explanation) if with_pod and explanation.pod_explanation else []
    for statement in explanation.paste.current:
        first, *rest = _statement_lines(explanation, statement)
        lines += [Line(first.text, Style.PARAGRAPH if lines else Style.HEADLINE), *rest]
    lines += [Line(note, Style.PARAGRAPH if lines and not index else Style.LINE) for index, note in enumerate(notes)]
    return lines


def _statement_lines(explanation: MessageExplanation, statement: Statement) -> Iterator[Line]:
    """The lines about one statement. The first says who speaks."""
    # The cause comes first, and a reason that a log record repeats is told once.
    distinct = {(part.about, part.reason.phrase): part for part in statement.parts}.values()
    parts = sorted(distinct, key=lambda part: part.reason.cause is causes.UNKNOWN)
    if statement.message and statement.message is explanation.message:
        yield Line(_headline(explanation, statement, statement.message))
        yield from _reasons(explanation)
        opening = ""
    else:
        source = statement.entry.source if statement.speaker is Speaker.OTHER else ""
        opening = f"From {source or statement.speaker.value}: "
        if not parts:
            yield Line(f"{opening}{quoted(excerpt(statement.text))}, which gives no reason.")
    for part in parts[:_MOST_PARTS]:
        reason = explanation.reason_of(part)
        yield Line(f"{opening}{part.about}{': ' if part.about else ''}{_meaning(reason)}")
        yield from (Line(step, Style.DETAIL) for step in reason.steps[:1] if part.reason.cause is not causes.UNKNOWN)
        opening = ""
    if rest := parts[_MOST_PARTS:]:
        yield Line(f"And {counted(len(rest), 'more part')}.")


def _meaning(reason: Reason) -> str:
    if reason.parsed.cause is causes.UNKNOWN:
        return f"{quoted(quoted_error(reason.parsed.phrase))}, which whypod does not know."
    return excerpt(reason.meaning, _LONGEST_MEANING)


def _headline(explanation: MessageExplanation, statement: Statement, message: Message) -> str:
    pod = explanation.pod or explanation.paste.pod
    subject = f"pod {'/'.join(filter(None, (pod.namespace, pod.name)))}" if pod.name else "the pod"
    if not message.node_count:
        return sentence(f"{statement.speaker.value} could not place {subject}")
    nodes = "The only node did not fit" if message.node_count == 1 else f"None of {message.node_count:,} nodes fitted"
    return f"{nodes} {subject}, says {statement.speaker.value}."


def _reasons(explanation: MessageExplanation) -> Iterator[Line]:
    ordered = sorted(explanation.reasons, key=_progress, reverse=True)
    for position, reason in enumerate(ordered[:_MOST_REASONS]):
        parsed = reason.parsed
        opening = "" if parsed.count is None else f"{counted(parsed.count, 'node')}{_names(explanation, reason)}: "
        yield Line(opening + _meaning(reason), Style.LINE if position else Style.PARAGRAPH)
        yield from (Line(step, Style.DETAIL) for step in reason.steps[: 2 if parsed.cause is causes.TAINT else 1])
    if rest := ordered[_MOST_REASONS:]:
        yield Line(f"And {counted(len(rest), 'more reason')}.")
    evicting = (causes.VICTIMS_CHOSEN, causes.VICTIMS_LEAVING)
    if eviction := next((reason for reason in explanation.preemption if reason.parsed.cause in evicting), None):
        yield Line(_meaning(eviction))
    elif explanation.preemption:
        yield Line("The part about preemption only adds that no pods will be evicted to make room.")
    unknown = [reason.parsed.phrase for reason in explanation.preemption if reason.parsed.cause is causes.UNKNOWN]
    if unknown:
        yield Line(f"It also has {listed(quoted(excerpt(each)) for each in unknown)}, which whypod does not know.")


def _progress(reason: Reason) -> tuple[int, int]:
    cause = reason.parsed.cause
    if cause in (causes.NARROWED, causes.CONDITION):
        # These are seldom the nodes that the pod was meant for.
        return -1, reason.parsed.count or 0
    return _ORDER[cause.rule] if cause.rule else len(_ORDER), reason.parsed.count or 0


def _names(explanation: MessageExplanation, reason: Reason) -> str:
    matched_nodes = reason.matched_nodes
    if explanation.cluster is None or matched_nodes is None or not matched_nodes.count:
        return ""
    names = listed(explanation.cluster.state.nodes.names(matched_nodes.mask))
    if matched_nodes.count != reason.parsed.count:
        return f" ({'now' if matched_nodes.is_exact else 'candidates:'} {names})"
    return f" ({names})" if matched_nodes.is_exact else f" (probably {names})"
