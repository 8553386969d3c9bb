"""Runs a handler and renders its template, with the headers of every page. An error becomes a page too."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from whypod.advice.text import phrases
from whypod.advice.text.code_words import cause_words, stage_words
from whypod.core.errors import InvalidInputError, NotFoundError, OutOfRangeError
from whypod.core.time import Millis, format_time, to_datetime
from whypod.fleet.request_context import RequestContext
from whypod.kube.quantity import describe_amount
from whypod.render import html as reporting
from whypod.server.auth.callers import run_as_caller
from whypod.server.runtime.failures import CLIENT_CLOSED_REQUEST, Failure
from whypod.server.web.assets import asset_path
from whypod.server.web.page_request import PageRequest

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a form would be posted with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Escaping leaves these alone, and they could make a name or a command read as another.
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
_INPUT_ERRORS = (InvalidInputError, NotFoundError, OutOfRangeError)

TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader("whypod.server.web"), jinja2.PackageLoader("whypod.render")]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= reporting.TEMPLATES.filters | {
    "cause_words": cause_words,
    "stage_words": stage_words,
    "counted": phrases.counted,
    "duration": phrases.duration,
    "excerpt": phrases.excerpt,
    "listed": phrases.listed,
    "sentence": phrases.sentence,
    "local": lambda moment, zone: f"{to_datetime(moment).astimezone(zone):%Y-%m-%d %H:%M:%S %Z}",
    "quantity": lambda value, resource: describe_amount(resource, value),
    "rfc3339": format_time,
    "utc": lambda moment, form="%Y-%m-%d %H:%M:%S": format(to_datetime(moment), form),
}
TEMPLATES.globals["asset_path"] = asset_path


@dataclass(frozen=True, slots=True)
class WebPage:
    """What a handler returns: a template and its values."""

    template: str
    values: Mapping[str, object] = field(default_factory=dict)
    moment: Millis | None = None
    """The moment of the data, for the page's permanent link. The default is the moment of the request."""
    status: int = 200


Handler = Callable[[RequestContext, PageRequest], WebPage]


def render(
    request: Request, template: str, status: int = 200, page_request: PageRequest | None = None, **values: object
) -> Response:
    """Renders a template that extends base.html into a response."""
    values = {"request": request, "page_request": page_request or PageRequest.of(request), "moment": None, **values}
    text = _REORDERING.sub("\ufffd", TEMPLATES.get_template(template).render(values))
    # A name in an imported file can hold half a surrogate pair.
    return HTMLResponse(text.encode(errors="backslashreplace"), status, HEADERS)


async def show(request: Request, handler: Handler, form: Mapping[str, str] | None = None) -> Response:
    """Runs a handler in the caller's scope, and responds with its page or with an error page."""
    page_request = PageRequest.of(request, form)

    def work(request_context: RequestContext) -> Response:
        nonlocal page_request
        page_request = page_request.with_clock(request_context.present)
        request_context.check_not_future(page_request.at)
        return _without_bad_parameters(partial(respond, request_context), page_request)

    def respond(request_context: RequestContext, asked: PageRequest) -> Response:
        page = handler(request_context, asked)
        moment = page.moment or asked.at or request_context.present
        status = HTTPStatus.BAD_REQUEST if asked.problems else page.status
        return render(request, page.template, status, asked, moment=moment, **page.values)

    try:
        return await run_as_caller(request, work)
    except Exception as error:
        return failure_page(request, Failure.of(error, path=page_request.path), page_request)


def _without_bad_parameters(respond: Callable[[PageRequest], Response], page_request: PageRequest) -> Response:
    """Responds with the page, leaving out the parameters that it fails on, so that their form stays on the screen.

    A value is often refused deep within a question, which knows no field. The parameter at fault is therefore found
    by trial: it is the last one read without which the error goes away. If there is none, the error is raised.
    """
    try:
        return respond(page_request)
    except _INPUT_ERRORS as error:
        first_error = error
    failure = Failure.of(first_error)
    suspects = list(page_request.optional_names)
    message = failure.message
    while suspects:
        trial = page_request.with_problem(suspects.pop(), message)
        try:
            response = respond(trial)
        except _INPUT_ERRORS as error:
            # Another error means that this parameter was at fault, and that a further one is too.
            if (next_message := Failure.of(error).message) != message:
                page_request, suspects, message = trial, list(trial.optional_names), next_message
        else:
            response.status_code = failure.status
            return response
    raise first_error


def endpoint(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        return await show(request, handler)

    return answer


def failure_page(request: Request, failure: Failure, page_request: PageRequest | None = None) -> Response:
    if failure.status == CLIENT_CLOSED_REQUEST:
        return Response(status_code=failure.status)
    title = "Outside the history" if failure.code == "OUT_OF_RANGE" else HTTPStatus(failure.status).phrase.capitalize()
    page = render(request, "error.html", failure.status, page_request, failure=failure, title=title)
    page.headers.update(failure.headers)
    return page


async def not_found(request: Request, error: Exception) -> Response:
    """Responds to an address that no route has."""
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse("Not Found", 404)
    return failure_page(request, Failure("NOT_FOUND", "There is no page at this address.", 404))
