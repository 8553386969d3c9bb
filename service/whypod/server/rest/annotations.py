"""The operation that gives the taint history as flat rows, with the columns that Grafana takes for annotations."""

from html import escape
from typing import Annotated

from msgspec import Meta
from starlette.responses import Response

from whypod.advice.text.phrases import counted
from whypod.core.time import Millis, parse_time
from whypod.fleet.questions.taints import answer_taints
from whypod.history.pages import LARGEST_PAGE
from whypod.questions.base import First, PageInfo, Result
from whypod.questions.taints import Gap, TaintSpan, TaintsQuery
from whypod.server.rest.operation import Call, Format, Operation, json_response

_EpochMillis = Annotated[int, Meta(description="In milliseconds since 1970.")]


class AnnotationsQuery(TaintsQuery, frozen=True, kw_only=True):
    path = "/annotations"
    first: First = LARGEST_PAGE


class Annotation(Result, frozen=True):
    """A taint's stay on a node, a gap in the history, or a note that there are more rows."""

    time: _EpochMillis
    time_end: _EpochMillis
    title: str
    text: Annotated[str, Meta(description="Escaped as HTML, like `title`, since that is how Grafana shows it.")]
    tags: Annotated[str, Meta(description="Separated by commas. The first is `taint`, `gap` or `more`.")]


class Annotations(Result, frozen=True):
    """A page of annotations."""

    items: list[Annotation]
    page_info: PageInfo


def _annotations(call: Call[AnnotationsQuery]) -> Response:
    page, now = answer_taints(call.request_context, call.query), call.request_context.present
    rows = [*map(_of_span, page.items), *(_of_gap(gap, now) for gap in page.gaps.items)]
    # A dashboard reads only one page, and would otherwise show the older time as free of taints.
    if page.page_info.has_next_page and page.items:
        oldest = parse_time(page.items[-1].first_seen_at)
        text = f"The window has {counted(page.total_count, 'taint')}. Narrow it, or filter by key or pool."
        rows.append(_annotation(oldest, oldest, "Earlier taints are not shown", text, "more"))
    return json_response(Annotations(rows, page.page_info))


def _of_span(span: TaintSpan) -> Annotation:
    holder = span.device or span.node_name
    sentences = [f"{span.taint.text} on {holder} in {span.cluster_name}."]
    if span.last_seen_absent_at is None:
        sentences.append("It was there when first seen.")
    if span.added_by:
        sentences.append(f"Added by {span.added_by}.")
    elif span.added_by_manager:
        sentences.append(f"Added with {span.added_by_manager}.")
    if span.removed_by:
        sentences.append(f"Removed by {span.removed_by}.")
    if span.ended_at is None:
        sentences.append("It was still there when last seen.")
    start, end = parse_time(span.first_seen_at), parse_time(span.ended_at or span.last_seen_at)
    tags = span.cluster_name, span.pool or "", span.taint.key, span.taint.effect.spelling
    return _annotation(start, end, span.taint.text, " ".join(sentences), "taint", *tags)


def _of_gap(gap: Gap, now: Millis) -> Annotation:
    start, end = parse_time(gap.started_at), parse_time(gap.ended_at) if gap.ended_at else now
    text = f"Taints that came and went meanwhile are not known. The reason: {gap.reason}"
    return _annotation(start, end, f"{gap.cluster_name} was not watched", text, "gap", gap.cluster_name)


def _annotation(start: Millis, end: Millis, title: str, text: str, *tags: str) -> Annotation:
    return Annotation(start, end, escape(title), escape(text), ",".join(tag.replace(",", " ") for tag in tags if tag))


OPERATIONS = [
    Operation(
        name="annotations",
        path=AnnotationsQuery.path,
        summary="The taints and gaps of `taints` as flat rows, for Grafana's annotations.",
        parameters=AnnotationsQuery,
        json_type=Annotations,
        formats=(Format.JSON,),
        handle=_annotations,
    )
]
