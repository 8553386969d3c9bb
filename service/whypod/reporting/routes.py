"""/api/v1/reports/NAME.csv."""

import json
from collections.abc import Iterator
from enum import StrEnum
from io import TextIOWrapper
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from whypod.errors import InvalidInputError, NotFoundError, UnavailableError, WhypodError
from whypod.fleet import EVERYTHING, Fleet
from whypod.fleet.reports import ReportWindow
from whypod.kube.base import format_time
from whypod.reporting.spreadsheet import write_csv
from whypod.store.reports import Dimension, Report

E = TypeVar("E", bound=StrEnum)

_WINDOW = ("since", "until", "month", "time_zone")
_PARAMETERS = (*_WINDOW, "cluster", "cluster_selector", "group_by")
_STATUSES: dict[type[WhypodError], int] = {NotFoundError: 404, UnavailableError: 503}
_CHUNK = 1 << 16


def csv_route(fleet: Fleet) -> Route:
    def endpoint(request: Request) -> Response:
        try:
            return _answer(fleet, request.path_params["name"], request.query_params)
        except WhypodError as error:
            body = {"error": {"code": error.code, "message": str(error)}}
            return JSONResponse(body, _STATUSES.get(type(error), 400))

    return Route("/api/v1/reports/{name}.csv", endpoint)


def _answer(fleet: Fleet, name: str, query: QueryParams) -> Response:
    report = _member(Report, name, "report", NotFoundError)
    for parameter in query:
        if parameter not in _PARAMETERS:
            raise InvalidInputError(f"There is no parameter {parameter!r}. Choose among: {', '.join(_PARAMETERS)}.")
    words = ",".join(query.getlist("group_by")).split(",")
    group_by = [_member(Dimension, word, "grouping", InvalidInputError) for word in words if word]
    inquiry = fleet.inquiry(EVERYTHING)
    clusters = inquiry.select_clusters(query.getlist("cluster") or None, query.get("cluster_selector"))
    reports = inquiry.reports(ReportWindow.read(*map(query.get, _WINDOW)), clusters)

    # Through a file, so that a slow reader holds no transaction, and a failure is an error and not half a report.
    text = TextIOWrapper(SpooledTemporaryFile(16 * _CHUNK), "utf-8-sig", "backslashreplace", newline="")  # noqa: SIM115
    try:
        write_csv(reports, report, group_by, text)
    except BaseException:
        text.close()
        raise
    days = f"{reports.date_of(reports.since)}-to-{reports.date_of(reports.until - 1)}"
    headers = {
        "Content-Disposition": f'attachment; filename="{report}-{days}.csv"',
        "X-Content-Type-Options": "nosniff",
        "Whypod-Since": format_time(reports.since),
        "Whypod-Until": format_time(reports.until),
        "Whypod-Notes": json.dumps(reports.notes),
    }
    return StreamingResponse(_chunks(text.detach()), headers=headers, media_type="text/csv")


def _member(choices: type[E], word: str, what: str, error: type[WhypodError]) -> E:
    try:
        return choices(word.strip().lower())
    except ValueError:
        raise error(f"There is no {what} {word!r}. Choose among: {', '.join(choices)}.") from None


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK):
            yield chunk
