"""The text of the questions about taints: those of one node or pool, a timeline, and a list of spans."""

from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import clock_range, clock_time, counted, duration, excerpt
from whypod.core.time import SECOND, Millis, parse_time
from whypod.questions.taints import NodeTaints, TaintSpanConnection, Timeline
from whypod.render.questions.footers import footer_lines, stale_lines


def node_taint_lines(result: NodeTaints, now: Millis, most: int) -> list[Line]:
    """Lists at most `most` of the taints that stand on a node or a pool, and then their changes."""
    meant, standing, changes = result.meant, result.standing, result.changes
    has = f"had, {clock_time(parse_time(meant.at), now)}," if meant.at else "has"
    what = counted(len(standing), "taint") if standing else "no taint"
    lines = [Line(f"{meant.kind} {meant.name} in {meant.cluster_name} {has} {what}.", Style.HEADLINE)]
    for taint, count in standing[:most]:
        where = "" if meant.kind == "Node" else f" on {count:,} of {counted(result.node_count, 'node')}"
        lines.append(Line(f"{taint.text}{where}{f' ({taint.known.meaning})' if taint.known else ''}", Style.DETAIL))
    if len(standing) > most:
        lines.append(Line(f"and {len(standing) - most:,} more", Style.DETAIL))
    heading = "Since {}, newest first:" if changes.items else "No change was seen since {}."
    return [*lines, Line(heading.format(_time(result.since, now)), Style.PARAGRAPH), *_event_lines(changes, now)]


def timeline_lines(page: Timeline, now: Millis, *, name_clusters: bool) -> list[Line]:
    headline = Line("What happened, newest first." if page.items else "No change was seen.", Style.HEADLINE)
    return [headline, *_event_lines(page, now, name_clusters=name_clusters)]


def _event_lines(page: Timeline, now: Millis, *, name_clusters: bool = False) -> list[Line]:
    """Lists a timeline's events and gaps, newest first, without a headline."""
    lines = []
    for event in page.items:
        first, last = parse_time(event.first_seen_at), parse_time(event.last_seen_at or event.first_seen_at)
        when = _bare(clock_range(first, last, now)) + (f" in {event.cluster_name}" if name_clusters else "")
        lines.append(Line(f"{when}: {excerpt(event.description, 400)}", Style.DETAIL))
    more = [Line("There are older ones.", Style.PARAGRAPH)] if page.page_info.has_next_page else []
    return [*lines, *more, *stale_lines(page.stale_clusters)]


def span_lines(page: TaintSpanConnection, now: Millis) -> list[Line]:
    """Lists taint spans, and says so if their window has gaps."""
    count, gap_count = page.total_count, page.gaps.total_count
    holders = "devices" if any(span.device for span in page.items) else "nodes"
    headline = f"{counted(count, 'taint')} on {holders}, newest first." if count else "No taint that matches was seen."
    lines = [Line(headline, Style.HEADLINE)]
    for span in page.items:
        began = _time(span.first_seen_at, now) + (" or earlier" if span.last_seen_absent_at is None else "")
        length = duration(round(span.duration_seconds * SECOND))
        stay = f"since {began}" if span.ended_at is None else f"from {began}, for {length}"
        source = f"DeviceTaintRule {span.rule_name}" if span.rule_name else span.added_by_manager
        how = (f" by {span.added_by}" if span.added_by else "") + (f" with {source}" if source else "")
        ending = "its node deleted" if span.end_reason == "NODE_DELETED" else "removed"
        who = (f", added{how}" if how else "") + (f", {ending} by {span.removed_by}" if span.removed_by else "")
        holder = span.device or span.node_name
        lines.append(Line(f"{span.taint.text} on {holder} in {span.cluster_name}: {stay}{who}", Style.DETAIL))
    lines += footer_lines(page, len(page.items))
    gaps = f"The window has {counted(gap_count, 'gap')}, in which taints may have come and gone unseen."
    return [*lines, Line(gaps, Style.PARAGRAPH)] if gap_count else lines


def _time(moment: str, now: Millis) -> str:
    return _bare(clock_time(parse_time(moment), now))


def _bare(time: str) -> str:
    """A time without the prepositions that it has in a sentence."""
    return time.removeprefix("from ").replace("on ", "").replace("at ", "")
