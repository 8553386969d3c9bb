"""`whypod taints`: a table of the taints on nodes or devices, or of their changes."""

from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.phrases import listed
from whypod.cli.commands.questions.options import ExitCode, QuestionCommand, open_session, question_options
from whypod.cli.screen import Styled, Text, age, note, short_time
from whypod.core.errors import NotFoundError
from whypod.core.grouping import grouped
from whypod.core.time import SECOND, Millis, format_time, parse_time
from whypod.kube.moments import parse_moment

if TYPE_CHECKING:
    from whypod.cli.client.session import Session
    from whypod.questions.taints import TaintSpan, TimelineEvent

_EFFECT_STYLES = {"NO_EXECUTE": "bad", "NO_SCHEDULE": "doubt"}
_EVENT_STYLES = {"TAINT_ADDED": "doubt", "TAINT_REMOVED": "good", "GAP": "aside"}
_FILTER_FIELDS = {"Node": "node_name", "Pool": "pool"}


@click.command(cls=QuestionCommand)
@click.argument("words", nargs=-1, metavar="[NODE|POOL]")
@click.option("--since", metavar="TIME", help="List the changes since then, such as 2h, 7d or 2026-03-01.")
@click.option("--key", metavar="KEY", help="Only taints with this key.")
@click.option("--selector", "-l", metavar="LABELS", help="Only nodes with these labels.")
@click.option("--devices", is_flag=True, help="The taints of devices, in place of those of nodes.")
@click.option("--all-namespaces", "-A", is_flag=True, expose_value=False, hidden=True)  # As `kubectl get nodes` does.
@question_options
def taints(
    words: tuple[str, ...], since: str | None, key: str | None, selector: str | None, devices: bool, **flags: Any
) -> ExitCode:
    """List the taints that stand, or their changes."""
    with open_session(flags, needs_history=since is not None) as session:
        name = "/".join(words)
        wanted: dict[str, Any] = {"key": key, "node_selector": selector, "until": session.at, "devices": devices}
        wanted |= _node_or_pool(session, name)
        if since is None:
            found, rows = _standing(session, wanted)
            nothing = "stands" if session.moment is None else "stood"
        else:
            start = parse_moment(since, session.now)
            found, rows = _changes(session, wanted, start)
            nothing = f"was seen to change since {short_time(start)}"
        stale = session.warn_if_stale(only_nodes=True)
        if session.screen.wants_data:
            session.screen.data({"items": found, "staleClusters": stale})
        elif rows:
            session.screen.table(rows)
        else:
            which = f"No {'known device ' if devices else ''}taint{' that matches' if key or selector else ''}"
            note(f"{which} {nothing} {f'on {name} ' if name else ''}in {listed(session.clusters)}.")
    return ExitCode.OK


def _node_or_pool(session: "Session", text: str) -> dict[str, str]:
    """Turns a name into a query's field. An unknown name is an error, or it would read as a node without taints."""
    from whypod.questions.explain import ExplainQuery, ExplainResult

    if not text:
        return {}
    result = session.ask(ExplainQuery(name=text.replace("=", "/", 1), kind=[*_FILTER_FIELDS]), ExplainResult)
    exact = {each.kind: each.name for each in result.candidates if each.match == "EXACT"}
    for kind, field in _FILTER_FIELDS.items():
        if kind in exact:
            return {field: exact[kind]}
    raise NotFoundError(f"There is no node or pool {text!r} in {listed(session.clusters)}. For labels, use -l.")


def _standing(session: "Session", wanted: dict[str, Any]) -> tuple[list[Any], list[dict[str, Text]]]:
    """Returns the spans of the taints that were on nodes at the session's moment, and a row for each pool's taint."""
    from whypod.questions.taints import TaintSpanConnection, TaintsQuery

    # Each cluster's own clock says when its present is.
    presents = {name: parse_time(each.as_of) for name, each in session.known.items() if each.as_of}
    asked = [presents[name] for name in session.clusters if name in presents]
    moment = session.moment or max(asked, default=session.now)
    query = TaintsQuery(**wanted, since=format_time(min([moment, *asked])), first=500)
    page = session.ask_all_pages(query, TaintSpanConnection)
    for name in page.stale_clusters if query.devices else ():
        note(f"The devices of {name} are not known for that moment, or are out of date.")
    spans = [span for span in page.items if span.ended_at is None or parse_time(span.ended_at) > moment]
    by_name = sorted(spans, key=lambda span: span.node_name)
    groups = grouped(by_name, lambda span: (span.cluster_name, span.pool or "", span.taint.text))
    return spans, [_standing_row(session, groups[key], min(moment, presents[key[0]])) for key in sorted(groups)]


def _changes(session: "Session", wanted: dict[str, Any], since: Millis) -> tuple[list[Any], list[dict[str, Text]]]:
    """Returns the changes to taints, oldest first, and a row for each."""
    from whypod.kube.transitions import Subject
    from whypod.questions.taints import Timeline, TimelineQuery

    subject = Subject.DEVICE_TAINT if wanted["devices"] else Subject.TAINT
    query = TimelineQuery(**wanted, since=format_time(since), subject=[subject], first=200)
    events = sorted(session.ask_all_pages(query, Timeline).items, key=lambda each: parse_time(each.first_seen_at))
    for name in session.clusters:
        if (begins := session.known[name].history_since) and parse_time(begins) > since:
            note(f"The history of {name} begins only at {short_time(begins)}.")
    with_ends = any(map(_lasts, events))
    return events, [_change_row(session, event, with_ends) for event in events]


def _where(session: "Session", item: "TaintSpan | TimelineEvent") -> dict[str, Text]:
    shows_cluster = len(session.clusters) > 1 or session.screen.is_wide
    return {**({"CLUSTER": item.cluster_name} if shows_cluster else {}), "POOL": item.pool or "<none>"}


def _standing_row(session: "Session", spans: list["TaintSpan"], moment: Millis) -> dict[str, Text]:
    oldest = min(spans, key=lambda span: parse_time(span.first_seen_at))
    taint, length = oldest.taint, age((moment - parse_time(oldest.first_seen_at)) / SECOND)
    if not oldest.last_seen_absent_at:
        length = "<unknown>" if length == "0s" else f">{length}"
    sources = {f"rule/{span.rule_name}" if span.rule_name else _writer(span) for span in spans} - {""}
    holders = list(dict.fromkeys(str(span.device or span.node_name) for span in spans))
    row: dict[str, Text] = {
        **_where(session, oldest),
        "TAINT": Styled(taint.text, _EFFECT_STYLES.get(taint.effect, "")),
        "DEVICES" if oldest.device else "NODES": str(len(holders)),
        "AGE": length,
        "ADDED-BY": _names(sorted(sources), len(sources)) if sources else "<unknown>",
    }
    if session.screen.is_wide or oldest.device:
        row["ON"] = _names(holders, len(holders))
    return row | {"MEANING": taint.known.meaning if taint.known else ""}


def _writer(span: "TaintSpan") -> str:
    return span.device.driver if span.device else str(span.added_by or span.added_by_manager or "")


def _lasts(event: "TimelineEvent") -> bool:
    """Whether an event ends in a later second than it begins."""
    return event.last_seen_at is not None and short_time(event.last_seen_at) != short_time(event.first_seen_at)


def _change_row(session: "Session", event: "TimelineEvent", with_ends: bool) -> dict[str, Text]:
    row: dict[str, Text] = {"TIME": short_time(event.first_seen_at)}
    if with_ends:
        row["UNTIL"] = short_time(event.last_seen_at) if event.last_seen_at and _lasts(event) else "-"
    row |= _where(session, event)
    if session.screen.is_wide:
        row["NOT-BEFORE"] = short_time(event.not_before)
        row["ON"] = _names([node.name for node in event.nodes], event.node_count)
    return row | {"CHANGE": Styled(event.description, _EVENT_STYLES.get(event.kind, ""))}


def _names(names: list[str], count: int) -> str:
    return (",".join(names[:3]) + (f",+{count - 3}" if count > 3 else "")) or "<none>"
