"""Makes a Starlette route of each operation, and turns its errors into JSON or text."""

import difflib
import re
from functools import cache

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, compile_path
from starlette.types import Receive, Scope, Send

from whypod.advice.text.lines import Line, TextFormat, render
from whypod.core.errors import InvalidInputError
from whypod.fleet.request_context import RequestContext
from whypod.kube.yaml.chunks import to_utf8
from whypod.questions.base import REST_PREFIX
from whypod.questions.parameters import read_parameters
from whypod.server.auth.callers import answer_as_caller, run_as_caller
from whypod.server.rest import annotations, pools, questions, reports
from whypod.server.rest.openapi import Json, document
from whypod.server.rest.operation import Call, Format, Operation, chosen_format, json_response, text_response
from whypod.server.runtime.failures import Failure

OPERATIONS = [*questions.OPERATIONS, *annotations.OPERATIONS, *pools.OPERATIONS, *reports.OPERATIONS]

_OPENAPI = f"{REST_PREFIX}/openapi.json"
_HOW_TO_SEND = "Send a file as it is: curl --data-binary @FILE."
_FORM = re.compile(r"--[^\r\n]+\r\ncontent-disposition: form-data", re.IGNORECASE)
# One line that is not JSON or YAML's flow style, and yet has a manifest's keys.
_FLATTENED = re.compile(r"(?!(?:--- *)?[{\[])(?=[^\r\n]*\Z)(?=.*apiVersion:).*kind:")
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
    "Vary": "Accept",
}


def routes() -> list[BaseRoute]:
    return [
        *(_route(operation) for operation in OPERATIONS),
        Route(_OPENAPI, lambda _: json_response(_document())),
        Route("/api", _UnknownPath()),
        Route("/api/{rest:path}", _UnknownPath()),
    ]


@cache
def _document() -> Json:
    return document(OPERATIONS)


def _route(operation: Operation) -> Route:
    async def endpoint(request: Request) -> Response:
        chosen = Format.JSON
        try:
            chosen = chosen_format(request, operation.formats)
            given = {name: request.query_params.getlist(name) for name in request.query_params}
            parameters = read_parameters(operation.parameters, given, request.path_params, ["format"])
            body = await request.body() if operation.body else None

            def work(request_context: RequestContext) -> Response:
                query = parameters if body is None else replace(parameters, text=_text(body))
                return operation.handle(Call(request_context, query, chosen))

            if body is None and chosen is not Format.CSV:
                asked = chosen.encode() + b"?" + request.scope["query_string"]
                content = await answer_as_caller(request, asked, lambda context: bytes(work(context).body))
                response = Response(content, media_type=chosen.media_type)
            else:
                response = await run_as_caller(request, work)
        except Exception as error:
            response = _failed(Failure.of(error), chosen)
        response.headers.update(_HEADERS)
        return response

    return Route(REST_PREFIX + operation.path, endpoint, methods=[operation.method], name=operation.name)


def _text(body: bytes) -> str:
    """Decodes a request's body, and names the mistake if curl has mangled it."""
    try:
        # What is not UTF-8 is a legacy code page in a comment, since every field that counts is ASCII.
        text = b"".join(to_utf8([body])).decode(errors="replace")
    except InvalidInputError as error:
        raise InvalidInputError(f"The body cannot be read: {error}.") from None
    if not text.strip():
        raise InvalidInputError(f"The body is empty. {_HOW_TO_SEND}")
    if _FORM.match(text):
        raise InvalidInputError(f"The body is a form, as from curl -F. {_HOW_TO_SEND}")
    if _FLATTENED.match(text.strip()):
        raise InvalidInputError(f"The body has lost its line breaks, as with curl -d. {_HOW_TO_SEND}")
    return text


def _failed(failure: Failure, chosen: Format) -> Response:
    if chosen is not Format.TEXT:
        return failure.as_json()
    text = render([Line(f"{failure.code}: {failure.message}")], TextFormat.PLAIN)
    response = text_response(f"{text}\n", chosen, failure.status)
    response.headers.update(failure.headers)
    return response


class _UnknownPath:
    """Answers whatever no operation takes. It is a class, since Starlette routes only GET to a function."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = f"/api/{scope['path_params'].get('rest', '')}"
        methods = {REST_PREFIX + each.path: each.method for each in OPERATIONS} | {_OPENAPI: "GET"}
        if method := next((methods[each] for each in methods if compile_path(each)[0].fullmatch(path)), None):
            response = Failure("METHOD_NOT_ALLOWED", f"{path[:100]} takes {method} requests.", 405).as_json()
            response.headers["Allow"] = "GET, HEAD" if method == "GET" else method
        else:
            nearest = difflib.get_close_matches(path[:100], methods, n=1, cutoff=0.8)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"There are: {', '.join(methods)}."
            response = Failure("NOT_FOUND", f"There is no {path[:100]!r}. {hint}", 404).as_json()
        await response(scope, receive, send)
