"""GET /reports/{report} and /report: one report as rows or CSV, and all of them as a document."""

import json
from collections.abc import Iterator
from io import TextIOWrapper
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from msgspec import UNSET, Meta, UnsetType
from starlette.responses import Response, StreamingResponse

from whypod.advice.text.lines import Line, Style
from whypod.core.time import format_time
from whypod.fleet.questions.report_rows import Row
from whypod.fleet.questions.report_window import DEFAULT_DAYS, ReportWindow, TeamChoice
from whypod.fleet.questions.reports import Reports
from whypod.fleet.request_context import RequestContext
from whypod.history.reports import Dimension, Report
from whypod.questions.base import (
    PAGE_SIZE,
    TIME_FORMS,
    After,
    Connection,
    DateTime,
    First,
    Query,
    Result,
    paging,
    time_or_null,
)
from whypod.render.document_tables import figures_text
from whypod.render.html import to_html
from whypod.render.markdown import to_markdown
from whypod.render.spreadsheet import write_csv
from whypod.server.rest.operation import Call, Format, Operation, text_response

_CHUNK = 1 << 16


class WindowParameters(Query, frozen=True, kw_only=True):
    since: Annotated[str | None, Meta(description=f"Unset means {DEFAULT_DAYS} days to `until`. {TIME_FORMS}")] = None
    until: Annotated[str | None, Meta(description="The first moment that is left out. Unset means now.")] = None
    month: Annotated[str | None, Meta(description="Such as `2026-03`, in place of `since` and `until`.")] = None
    time_zone: Annotated[str | None, Meta(description="An IANA name, for days and dates. Unset means UTC.")] = None
    team_label: Annotated[
        str | None, Meta(description="The namespace label that names a team. Unset means the setting `team_label`.")
    ] = None
    team: Annotated[list[str], Meta(description="Keeps only these teams' waits, stages and evictions.")] = []

    def reports(self, request_context: RequestContext) -> Reports:
        window = ReportWindow.read_relative(request_context, self.since, self.until, self.month, self.time_zone)
        return Reports(
            request_context, window, request_context.clusters_of(self), TeamChoice(self.team_label, self.team or None)
        )


class CsvParameters(WindowParameters, frozen=True, kw_only=True):
    report: Annotated[Report, Meta(description="What is summed.")]
    group_by: Annotated[list[Dimension], Meta(description="Unset means one row for the whole window.")] = []
    compare: Annotated[
        bool,
        Meta(description="Adds each row's figures in the window before, and the groups that only it has. Not by day."),
    ] = False


class RowParameters(CsvParameters, frozen=True, kw_only=True):
    first: First = PAGE_SIZE
    after: After = None


class ReportGroup(Result, frozen=True):
    """What a row is about. A field is null if the report is not grouped by it, or if what was counted has none."""

    day: str | None
    cluster_name: str | None
    pool: str | None
    node_name: str | None
    team: str | None
    namespace: str | None
    workload_kind: str | None
    workload_name: str | None
    stage: str | None
    cause: str | None
    detail: str | None
    taint: str | None
    remedy: str | None
    resource: str | None


Figure = float | UnsetType | None


class ReportFigures(Result, frozen=True, kw_only=True):
    """It has the figures of its report, and no others."""

    count: Figure = UNSET
    total_seconds: Figure = UNSET
    p50_seconds: Figure = UNSET
    p95_seconds: Figure = UNSET
    workload_count: Figure = UNSET
    node_hours: Figure = UNSET
    device_hours: Figure = UNSET
    node_count: Figure = UNSET
    additions: Figure = UNSET
    requested_hours: Figure = UNSET
    allocatable_hours: Figure = UNSET
    requested_share: Figure = UNSET
    cpu_hours: Figure = UNSET
    memory_hours: Figure = UNSET
    gpu_hours: Figure = UNSET
    pod_hours: Figure = UNSET
    observed_hours: Figure = UNSET
    unobserved_hours: Figure = UNSET
    observed_share: Figure = UNSET


class ReportRow(ReportFigures, frozen=True, kw_only=True):
    """A group and its figures. `previous` is there with `compare`, and null if there is nothing to compare with."""

    group: ReportGroup
    previous: ReportFigures | UnsetType | None = UNSET


class ReportConnection(Connection, frozen=True):
    """A page of one report. Pass its `since` and `until` with later pages."""

    since: DateTime
    until: DateTime
    time_zone: str
    rolled_up_until: DateTime | None
    notes: Annotated[list[str], Meta(description="What a reader must know, such as that the window was cut.")]
    items: list[ReportRow]


def _rows(call: Call[RowParameters]) -> Response:
    asked = call.query
    reports = asked.reports(call.request_context)
    page = reports.page(asked.report, asked.group_by, asked.first, asked.after, asked.compare)

    def item(row: Row) -> ReportRow:
        previous = ReportFigures(**row.previous.values) if row.previous else None if asked.compare else UNSET
        return ReportRow(group=ReportGroup(**row.labels), previous=previous, **row.values)

    result = ReportConnection(
        since=format_time(reports.since),
        until=format_time(reports.until),
        time_zone=str(reports.zone),
        rolled_up_until=time_or_null(reports.rolled_up_until),
        notes=reports.notes_on(asked.report, asked.compare),
        items=list(map(item, page.items)),
        stale_clusters=reports.stale_clusters,
        **paging(page),
    )
    window = f"from {reports.time_of(reports.since)} until {reports.time_of(reports.until)}"
    headline = f"{asked.report.capitalize()} {window}{'' if page.total_count else ': none recorded'}."
    notes = (Line(note, Style.PARAGRAPH) for note in result.notes)
    lines = (_line(asked.report, row) for row in page.items)
    return call.answer(result, lambda: [Line(headline, Style.HEADLINE), *lines, *notes], result.page_info)


def _line(report: Report, row: Row) -> Line:
    group = ", ".join(filter(None, row.words.values()))
    return Line(f"{group}{': ' if group else ''}{figures_text(report, row)}", Style.DETAIL)


def _csv(reports: Reports, asked: CsvParameters) -> Response:
    # Through a file, so that a slow reader holds no transaction, and a failure is an error and not half a report.
    text = TextIOWrapper(SpooledTemporaryFile(16 * _CHUNK), "utf-8-sig", "backslashreplace", newline="")  # noqa: SIM115
    try:
        write_csv(reports, asked.report, asked.group_by, text, compare=asked.compare)
    except BaseException:
        text.close()
        raise
    days = f"{reports.date_of(reports.since)}-to-{reports.date_of(reports.until - 1)}"
    headers = {
        "Content-Disposition": f'attachment; filename="{asked.report}-{days}.csv"',
        "Whypod-Since": format_time(reports.since),
        "Whypod-Until": format_time(reports.until),
        "Whypod-Notes": json.dumps(reports.notes_on(asked.report, asked.compare)),
    }
    return StreamingResponse(_chunks(text.detach()), headers=headers, media_type=Format.CSV.media_type)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK):
            yield chunk


def _document(call: Call[WindowParameters]) -> Response:
    reports = call.query.reports(call.request_context)
    return text_response(to_html(reports) if call.format is Format.HTML else to_markdown(reports), call.format)


OPERATIONS = [
    Operation(
        name="report",
        path="/report",
        summary="The whole report on waits, stages, taints, evictions and the use of pools, as a document.",
        parameters=WindowParameters,
        formats=(Format.MARKDOWN, Format.HTML),
        handle=_document,
    ),
    Operation(
        name="reportCsv",
        path="/reports/{report}.csv",
        summary="All the rows of one report, for a spreadsheet.",
        parameters=CsvParameters,
        formats=(Format.CSV,),
        handle=lambda call: _csv(call.query.reports(call.request_context), call.query),
    ),
    Operation(
        name="reportRows",
        path="/reports/{report}",
        summary="The rows of one report.",
        parameters=RowParameters,
        json_type=ReportConnection,
        handle=_rows,
    ),
]
