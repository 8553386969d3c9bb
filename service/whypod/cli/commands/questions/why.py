"""`whypod why`: says why a pod or workload waits, and what fixes it."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import listed
from whypod.cli.commands.questions.options import (
    ExitCode,
    QuestionCommand,
    namespace_options,
    open_session,
    question_options,
)
from whypod.cli.commands.questions.pending import list_pending
from whypod.cli.screen import Screen, Styled, note

if TYPE_CHECKING:
    from whypod.cli.client.session import Session
    from whypod.questions.explain import ExplainResult
    from whypod.questions.explanation import Explanation, NodeGroup

_UNREADABLE = "query ($name: String!) { cluster(name: $name) { unreadableKinds { kind } } }"


@click.command(cls=QuestionCommand)
@click.argument("words", nargs=-1, metavar="NAME")
@click.option("--selector", "-l", metavar="LABELS", help="In place of NAME: all that waits with these labels.")
@click.option("--node", metavar="NODE", help="Say why it is not on this node. Part of a name will do.")
@namespace_options
@question_options
def why(words: tuple[str, ...], selector: str | None, node: str | None, **flags: Any) -> ExitCode:
    """Say why a pod or workload waits, and what fixes it.

    NAME is a name or a part of one, such as api, deploy/api, deploy api or payments/api.
    If nothing of it waits, -o wide says what one more replica would need.
    """
    if bool(words) == bool(selector):
        raise click.UsageError("Give either a NAME or a selector with -l. `pending` lists what waits.")
    if node and selector:
        raise click.UsageError("--node needs a NAME, and not a selector.")

    with open_session(flags) as session:
        return _explain_selected(session, selector) if selector else _explain_named(session, "/".join(words), node)


def _ask(session: "Session", name: str, node: str | None = None) -> "ExplainResult":
    from whypod.questions.explain import ExplainQuery, ExplainResult

    # A name may begin with another cluster than the context's.
    others = [each for each in session.known if name.startswith(f"{each}/") and each not in session.clusters]
    query = ExplainQuery(
        name=name,
        cluster=[*session.clusters, *others] if others and not session.named_clusters else [],
        namespace=session.named_namespace,
        default_namespace=session.namespace,
        at=session.at,
        next_replica=session.screen.is_wide,
        node=node,
    )
    return session.ask(query, ExplainResult)


def _explain_named(session: "Session", name: str, node: str | None) -> ExitCode:
    from whypod.advice.text.phrases import is_ambiguous
    from whypod.render.questions.explain import has_no_pod, is_gone

    result = _ask(session, name, node)
    if not result.candidates:
        return _nothing_named(session, name, result)
    if (meant := result.meant) is None:
        note(f"{is_ambiguous(name)} Name one of them:")
        waiting = {each.path: "gone" if each.gone else str(each.pending_pod_count) for each in result.candidates}
        Screen(stderr=True).table([{"  NAME": f"  {shlex.quote(path)}", "WAITING": waiting[path]} for path in waiting])
        return ExitCode.NO
    if meant.namespace is None:
        note(f"{meant.path} is no pod or workload. Try `taints {meant.name}` or `what-if` for it.")
        return ExitCode.NO
    session.check_context(meant.cluster_name)
    stale = session.warn_if_stale(meant.cluster_name)
    is_elsewhere = session.namespace not in (None, meant.namespace) and f"{meant.namespace}/" not in name
    if result.correction or is_elsewhere:
        note(result.correction or f"Took {name!r} for {meant.path}.")
    if (explained := result.explained) is None:
        note(has_no_pod(meant.path))
        if session.screen.wants_data:
            session.screen.data(meant, explanation=None, staleClusters=stale)
        return ExitCode.UNSURE
    if explained.gone:
        note(is_gone(explained, session.now))
    elif explained.explanation.stale_reason:
        stale = [meant.cluster_name]
    if session.screen.wants_data:
        session.screen.data(explained, staleClusters=stale)
    elif explained.why_not:
        session.screen.lines(explained.why_not.summary_lines)
    else:
        _show(session.screen, explained.explanation)
    return ExitCode.NO if explained.why_not and not explained.why_not.nodes else ExitCode.OK


def _explain_selected(session: "Session", selector: str) -> ExitCode:
    workloads, stale = list_pending(session, selector, None)
    for workload in workloads:
        session.check_context(workload.cluster_name)
    explained = list(filter(None, (_ask(session, workload.path).explained for workload in workloads)))
    if session.screen.wants_data:
        session.screen.data({"items": explained, "staleClusters": stale})
        return ExitCode.OK
    for number, each in enumerate(explained):
        if number:
            session.screen.line()
        _show(session.screen, each.explanation)
    return ExitCode.OK


def _nothing_named(session: "Session", name: str, result: "ExplainResult") -> ExitCode:
    from whypod.cli.client.source import graphql_data
    from whypod.render.questions.explain import nothing_named

    is_unsure = bool(session.warn_if_stale())
    if len(session.clusters) == 1:
        unreadable = graphql_data(session.source, _UNREADABLE, name=session.clusters[0])["cluster"]["unreadableKinds"]
        is_unsure |= any(each["kind"] == "Pod" for each in unreadable)
    what = "workload or pod that could be seen" if is_unsure else "workload or pod"
    place = session.place if session.named_namespace else listed(session.clusters)
    hint = " --all-clusters looks in the others too." if session.is_context_cluster and len(session.known) > 1 else ""
    hint += " `pending -A` lists what waits."
    note(nothing_named(what, name, result, place) + ("" if result.suggestions else hint))
    return ExitCode.UNSURE if is_unsure else ExitCode.NO


def _show(screen: Screen, explanation: "Explanation") -> None:
    screen.lines(explanation.summary_lines)
    if not screen.is_wide:
        return
    if explanation.groups:
        screen.line()
        if explanation.verdict == "PLACED":
            screen.prose("If it were placed again as things stand. --node says how a node fared when it was bound.")
        screen.table([_group_row(group) for group in explanation.groups])
        if more := explanation.group_count - len(explanation.groups):
            screen.line(f"and {more:,} more groups")
    remarks = {
        "Findings:": [each.message for each in explanation.findings],
        "Not checked:": [each.message for each in explanation.unchecked],
        "The scheduler said:": list(filter(None, [explanation.reported_message])),
    }
    for heading, messages in remarks.items():
        if unsaid := [Line(each, Style.DETAIL) for each in messages if each not in explanation.summary]:
            screen.line()
            screen.line(Styled(heading, "heading"))
            screen.lines(unsaid)
    for change in explanation.fixes[0].source_changes if explanation.fixes else ():
        if change.kustomization and change.kustomization != change.yaml:
            screen.line()
            screen.line(Styled("The first fix as a Kustomize patch:", "heading"))
            screen.lines([Line(text, Style.COMMAND) for text in change.kustomization.splitlines()])
    for number, fix in enumerate(explanation.fixes[1:], start=2):
        screen.line()
        screen.prose(
            f"Fix {number} ({fix.risk.lower()} risk{'' if fix.verified else '; not verified'}): {fix.description}"
        )
        to_commit = [line for change in fix.source_changes for line in change.yaml.splitlines()]
        screen.lines([Line(text, Style.COMMAND) for text in (*to_commit, *fix.lasting_commands)])


def _group_row(group: "NodeGroup") -> dict[str, str]:
    return {
        "NODES": f"{group.node_count:,}",
        "SUCH-AS": next((each.node_name for each in group.nodes.items), "<none>"),
        "KEPT-OFF-BY": "; ".join(dict.fromkeys(blocker.message for blocker in group.blockers)),
    }
