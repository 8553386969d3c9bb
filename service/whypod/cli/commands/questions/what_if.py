"""`whypod what-if`: says what a change to nodes would do."""

from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.phrases import listed
from whypod.cli.commands.options import combined
from whypod.cli.commands.questions.options import (
    ExitCode,
    QuestionCommand,
    at_option,
    cluster_option,
    context_options,
    direct_option,
    open_session,
    output_option,
    source_options,
)
from whypod.cli.screen import Screen, Styled, Text, age
from whypod.core.errors import InvalidInputError

if TYPE_CHECKING:
    from whypod.questions.what_if import Eviction, Impact


@click.command("what-if", cls=QuestionCommand, context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED, metavar="CHANGE...")
@combined(output_option("wide", "json", "yaml"), at_option, cluster_option, context_options, direct_option)
@source_options
def what_if(words: tuple[str, ...], **flags: Any) -> ExitCode:
    """Say what a change to nodes, or scaling, would do. Nothing is changed.

    \b
    A CHANGE is written as for kubectl, and `then` joins several:
      taint pool=gpu dedicated=ml:NoExecute
      label node-1 disk=ssd
      drain -l topology.kubernetes.io/zone=eu-west-1a
      scale deploy/api --replicas=20 -n shop
      add 3 nodes to pool gpu then remove node-1
    """
    from whypod.advice.what_if.commands import as_phrase, parse_changes
    from whypod.questions.what_if import Impact, WhatIfQuery

    phrase = as_phrase(words)
    parse_changes(phrase)  # A mistyped change is refused before the source is opened.
    with open_session(flags) as session:
        if len(session.clusters) > 1:
            raise InvalidInputError(f"Name one cluster with --cluster: {listed(session.clusters, 20, 'or')}.")
        impact = session.ask(WhatIfQuery(text=phrase, at=session.at), Impact)
        stale = session.warn_if_stale()
        if session.screen.wants_data:
            session.screen.data(impact, staleClusters=stale)
        else:
            _show(session.screen, impact)
    return ExitCode.OK


def _show(screen: Screen, impact: "Impact") -> None:
    screen.lines(impact.summary_lines)
    if screen.is_wide and (evictions := impact.evictions.items):
        screen.line()
        screen.table([_eviction_row(each) for each in evictions])
        if more := impact.evictions.total_count - len(evictions):
            screen.line(f"and {more:,} more")


def _eviction_row(eviction: "Eviction") -> dict[str, Text]:
    return {
        "NAMESPACE": eviction.pod.namespace,
        "POD": eviction.pod.name,
        "NODE": eviction.pod.node_name or "<none>",
        "AFTER": age(eviction.after_seconds),
        "REPLACEMENT": eviction.replacement_node_name or Styled("<none>", "bad"),
    }
