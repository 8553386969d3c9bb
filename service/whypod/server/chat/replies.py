"""Answers each chat command: it asks the command's question, and returns a reply that any chat program can show."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import counted
from whypod.core.errors import AmbiguousNameError, InvalidInputError, NotFoundError
from whypod.fleet import links
from whypod.fleet.questions.explain import answer_explain
from whypod.fleet.questions.messages import answer_message
from whypod.fleet.questions.pending import answer_pending
from whypod.fleet.questions.taints import node_taints
from whypod.fleet.questions.what_if import answer_what_if
from whypod.fleet.request_context import RequestContext
from whypod.history.search import NODE, POOL
from whypod.questions.explain import Candidate, ExplainQuery, ExplainResult
from whypod.questions.message import MessageQuery
from whypod.questions.pending import PendingQuery
from whypod.questions.what_if import WhatIfQuery
from whypod.render.questions.explain import explained_lines, has_no_pod, nothing_named
from whypod.render.questions.message import meaning_lines
from whypod.render.questions.pending import pending_lines
from whypod.render.questions.taints import node_taint_lines
from whypod.server.chat.commands import NEXT_REPLICA, SHARE, Command, Verb

_MOST_CHOICES, _MOST_ROWS, _DEFAULT_SINCE = 10, 10, "7d"
HELP = {
    "why payments/api": "why a workload or pod waits, and what fixes it. Part of a name will do.",
    "pending": "the workloads that wait. Add a cluster, or -n and a namespace.",
    "taints gpu 30d": f"the taints of a node or pool, and their changes since then. The default is {_DEFAULT_SINCE}.",
    "whatif drain pool=gpu": "what a taint, label, cordon, drain, remove, add or scale would do. Nothing is changed.",
    "0/3 nodes are available: 3 Insufficient cpu.": "what a pasted event or message means.",
}


@dataclass(frozen=True, slots=True)
class NameButton:
    """One choice in a reply that asks which thing was meant, with the command that choosing it runs."""

    label: str
    command: Command


@dataclass(frozen=True, slots=True)
class Reply:
    lines: Sequence[Line]
    command: Command | None = None
    """The command that it answers. A reply without one is help, a failure or a choice, and is never shared."""
    link: str | None = None
    """The path of the web page that shows more."""
    choices: Sequence[NameButton] = ()

    @property
    def is_shared(self) -> bool:
        return self.command is not None and self.command.shared


def reply_to(command: Command, request: RequestContext, trigger: str) -> Reply:
    """Answers a command. `trigger` is the slash command's name in that chat, such as /whypod."""
    if command.verb is Verb.HELP:
        return _help(trigger)
    if not command.subject and command.verb in (Verb.WHY, Verb.TAINTS):
        example = next(each for each in HELP if each.startswith(command.verb))
        raise InvalidInputError(f"Add a name, as in: {trigger} {example}")
    flag = next((word for word in command.subject.split() if re.match("--?[A-Za-z]", word)), None)
    if flag and command.verb not in (Verb.WHAT_IF, Verb.PASTE):
        raise InvalidInputError(f"There is no flag {flag[:50]!r} here. For what there is, type: {trigger} help")
    return _REPLIES[command.verb](command, request)


def _help(trigger: str) -> Reply:
    lines = [Line("whypod says why pods are pending.", Style.HEADLINE)]
    lines += [Line(f"{trigger} {example} → {meaning}", Style.DETAIL) for example, meaning in HELP.items()]
    more = (
        f'End with "in CLUSTER" or "at 2h ago" to narrow it. Only you see the answer, unless you begin with "{SHARE}".'
    )
    return Reply([*lines, Line(more, Style.PARAGRAPH)])


def _why(command: Command, request: RequestContext) -> Reply:
    if command.cluster and not command.namespace and command.cluster not in _cluster_names(request):
        # "why api in payments"
        in_namespace = replace(command, cluster=None, namespace=command.cluster)
        if (result := _explain(in_namespace, request, command.subject)).candidates:
            return _explained(in_namespace, request, result)
    return _explained(command, request, _explain(command, request, command.subject))


def _explained(command: Command, request: RequestContext, result: ExplainResult) -> Reply:
    if (meant := result.meant) is None:
        return _ask_which(command, result, command.subject, "workload, pod or node")
    command = replace(command, subject=meant.path)
    if meant.kind in (NODE, POOL):
        return _taints_of(meant, result.correction, command, request, _DEFAULT_SINCE)
    if result.explained is None:
        raise NotFoundError(has_no_pod(meant.path))
    lines, explanation = explained_lines(result.explained, request.present), result.explained.explanation
    is_full = explanation.workload_state and explanation.verdict in ("UNSCHEDULABLE", "REFUSED")
    if is_full and not (command.next_replica or command.node):
        lines.append(Line(f"For what would make room, add {NEXT_REPLICA}.", Style.PARAGRAPH))
    return Reply(lines, command, meant.link)


def _pending(command: Command, request: RequestContext) -> Reply:
    clusters, at = [*command.subject.replace(",", " ").split(), *_as_list(command.cluster)], request.moment(command.at)
    query = PendingQuery(
        cluster=clusters, namespace=_as_list(command.namespace), at=command.at, first=_MOST_ROWS, brief=True
    )
    if len(clusters) == 1 and not command.namespace and clusters[0] not in _cluster_names(request):
        # "pending payments". If nothing waits there, it may as well be a misspelt cluster.
        in_namespace = structs.replace(query, cluster=[], namespace=clusters)
        if (page := answer_pending(request, in_namespace)).total_count:
            return Reply(pending_lines(page, in_namespace), command, links.fleet(at))
    link = links.cluster(clusters[0], at) if len(clusters) == 1 else links.fleet(at)
    return Reply(pending_lines(answer_pending(request, query), query), command, link)


def _taints(command: Command, request: RequestContext) -> Reply:
    words = command.subject.split()
    if words[0].lower() in ("node", "pool") and len(words) > 1:
        words[:2] = [f"{words[0]}/{words[1]}"]
    name, since = words[0].replace("pool=", "pool/"), " ".join(words[1:]).removeprefix("since ")
    result = _explain(command, request, name, NODE, POOL)
    if (meant := result.meant) is None:
        return _ask_which(command, result, name, "node or pool", since)
    command = replace(command, subject=f"{meant.path} {since}".strip())
    return _taints_of(meant, result.correction, command, request, since or _DEFAULT_SINCE)


def _taints_of(
    meant: Candidate, correction: str | None, command: Command, request: RequestContext, since: str
) -> Reply:
    result = node_taints(request, meant, since, _MOST_ROWS)
    lines = [*map(Line, _as_list(correction)), *node_taint_lines(result, request.present, _MOST_ROWS)]
    return Reply(lines, command, meant.link)


def _what_if(command: Command, request: RequestContext) -> Reply:
    query = WhatIfQuery(text=command.subject, cluster=_as_list(command.cluster), at=command.at)
    try:
        impact = answer_what_if(request, query)
    except AmbiguousNameError as error:
        choices = [NameButton(name, replace(command, cluster=name)) for name in error.candidates]
        return _choose("In which cluster?", choices, 'End with "in CLUSTER" for another.')
    link = links.cluster(impact.cluster_name, request.moment(command.at))
    return Reply(impact.summary_lines, replace(command, cluster=impact.cluster_name), link)


def _paste(command: Command, request: RequestContext) -> Reply:
    meaning = answer_message(
        request, MessageQuery(text=command.subject, cluster=_as_list(command.cluster), at=command.at)
    )
    pod, cluster = meaning.pod, meaning.cluster_name
    link = links.pod(cluster, pod.namespace, pod.name) if cluster and pod else None
    lines = meaning_lines(meaning, 'put "in CLUSTER" before the message')
    return Reply(lines, command if meaning.is_understood else None, link)


def _cluster_names(request: RequestContext) -> list[str]:
    return [view.name for view in request.clusters()]


def _as_list(name: str | None) -> list[str]:
    return [name] if name else []


def _explain(command: Command, request: RequestContext, name: str, *kinds: str) -> ExplainResult:
    clusters = _as_list(command.cluster)
    query = ExplainQuery(
        name=name,
        cluster=clusters,
        namespace=command.namespace,
        kind=[*kinds],
        node=command.node,
        at=command.at,
        next_replica=command.next_replica,
    )
    return answer_explain(request, query)


def _ask_which(command: Command, result: ExplainResult, name: str, what: str, rest: str = "") -> Reply:
    """Offers what a name can mean as choices. Raises if it means nothing."""
    if not result.candidates:
        raise NotFoundError(f'{nothing_named(what, name, result)} For the commands, ask for "help".')
    bare = replace(command, cluster=None, namespace=None)
    choices = [
        NameButton(_label(one), replace(bare, subject=f"{one.path} {rest}".strip())) for one in result.candidates
    ]
    return _choose(f'Which "{name}" do you mean?', choices, "Type more of the name for another.")


def _label(one: Candidate) -> str:
    name = f"{one.namespace}/{one.name}" if one.namespace else one.name
    waiting = f" ({one.pending_pod_count:,} waiting)" if one.pending_pod_count else " (short of pods)"
    remark = " (gone)" if one.gone else waiting if one.waiting_since else ""
    return f"{one.kind} {name} in {one.cluster_name}{remark}"


def _choose(question: str, choices: Sequence[NameButton], otherwise: str) -> Reply:
    more = Line(f"These are {_MOST_CHOICES} of {counted(len(choices), 'choice')}. {otherwise}")
    lines = [Line(question, Style.HEADLINE), *([more] if len(choices) > _MOST_CHOICES else [])]
    return Reply(lines, choices=choices[:_MOST_CHOICES])


_REPLIES: dict[Verb, Callable[[Command, RequestContext], Reply]] = {
    Verb.WHY: _why,
    Verb.PENDING: _pending,
    Verb.TAINTS: _taints,
    Verb.WHAT_IF: _what_if,
    Verb.PASTE: _paste,
}
