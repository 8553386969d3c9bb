"""The middleware around every route: CORS, error responses, authentication and the limits on a body."""

import asyncio

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from whypod.core.errors import BodyTooLargeError, LimitExceededError
from whypod.server.auth.credentials import AUDIT_PREFIX
from whypod.server.auth.middleware import AuthMiddleware, is_navigation
from whypod.server.runtime.failures import Failure
from whypod.server.web.pages import failure_page
from whypod.settings import Settings
from whypod.settings.limits import LimitSettings

_EXPOSED_HEADERS = ("Retry-After", "Content-Disposition", "Whypod-Since", "Whypod-Until", "Whypod-Notes")
_POLICY_VIOLATION = 1008


def request_middleware(settings: Settings) -> list[Middleware]:
    """List the middleware, outermost first. CORS comes first, so that a page can read why it was refused."""
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.access.cors_origins,
        allow_methods=("GET", "POST"),
        allow_headers=("*",),
        expose_headers=_EXPOSED_HEADERS,
    )
    return [
        *([cors] if settings.access.cors_origins else []),
        Middleware(_ErrorMiddleware),
        Middleware(AuthMiddleware, settings.access),
        Middleware(_BodyLimitMiddleware, settings.limits),
    ]


class _ErrorMiddleware:
    """Turns any exception of the inner middleware or a route into an error response."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        has_begun = False

        async def noting_send(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, noting_send)
        except WebSocketDisconnect:
            pass
        except Exception as error:
            failure = Failure.of(error, path=scope["path"][:200])
            if has_begun:
                return None  # The server breaks the connection off, so half an answer does not pass for a whole one.
            if scope["type"] == "websocket" and "websocket.http.response" not in scope.get("extensions", {}):
                return await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
            await _error_response(failure, scope)(scope, receive, send)
        return None


def _error_response(failure: Failure, scope: Scope) -> Response:
    """Choose the error's format: a page for a browser, GraphQL's for /graphql, and otherwise JSON."""
    if is_navigation(HTTPConnection(scope)) and not scope["path"].startswith("/api/"):
        return failure_page(Request(scope), failure)
    return failure.as_graphql() if scope["path"] == "/graphql" else failure.as_json()


class _BodyLimitMiddleware:
    """Refuses a request body that is too large, or that arrives too slowly.

    It counts the bytes that arrive too, since a chunked body does not state its length. Starlette's `max_body_size` is
    not used, because it answers in plain text that does not name the setting.
    """

    def __init__(self, app: ASGIApp, limits: LimitSettings) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        stated = Headers(scope=scope).get("content-length", "")
        setting = "audit_body_bytes" if scope["path"].startswith(AUDIT_PREFIX) else "body_bytes"
        self._check(float(stated) if stated.isdecimal() else 0, setting)
        size, is_whole = 0, False
        deadline = asyncio.get_running_loop().time() + self._limits.request_seconds

        async def limited_receive() -> Message:
            nonlocal size, is_whole
            if is_whole:
                return await receive()
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise LimitExceededError(
                    self._limits.exceeded("request_seconds", "The body came too slowly.")
                ) from None
            size, is_whole = size + len(message.get("body", b"")), not message.get("more_body")
            self._check(size, setting)
            return message

        return await self._app(scope, limited_receive, send)

    def _check(self, size: float, setting: str) -> None:
        if size > getattr(self._limits, setting):
            raise BodyTooLargeError(self._limits.exceeded(setting, "The request's body is too large."))
