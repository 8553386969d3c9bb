"""The HTTP route /mcp, and the document from which a client learns where to get a token for it."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import Message, Receive, Scope, Send

from whypod.core.errors import NotFoundError
from whypod.fleet.questions.answers import answer
from whypod.questions.base import Query
from whypod.server.auth.callers import fleet_of, run_as_caller
from whypod.server.auth.middleware import RESOURCE_METADATA

if TYPE_CHECKING:
    from whypod.server.mcp.tools import Tool

_PATH = "/mcp"


def routes() -> list[BaseRoute]:
    return [Route(_PATH, _Endpoint(), methods=["POST"]), Route(RESOURCE_METADATA, _resource_metadata)]


class _Endpoint:
    """Hands a request to the SDK. It is a class, since Starlette gives only those the bare ASGI call."""

    _is_loaded = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        # It is read here so that a body beyond the limits gets the same error as on any other route.
        unread: list[Message] = [{"type": "http.request", "body": await request.body()}]
        if not self._is_loaded:  # Other requests go on meanwhile.
            await asyncio.to_thread(import_module, "whypod.server.mcp.protocol")
            self._is_loaded = True
        from whypod.server.mcp.protocol import Answered, serve_request

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        async def ask(tool: "Tool[Any, Any]", query: Query) -> Answered:
            return await run_as_caller(
                request, lambda context: Answered(answer(context, query, tool.result), query, context.present)
            )

        await serve_request(ask, fleet_of(request).settings.limits.body_bytes, scope, receive_again, send)


async def _resource_metadata(request: Request) -> Response:
    """Names the OpenID provider, as RFC 9728 has it."""
    settings = fleet_of(request).settings
    if settings.access.oidc is None:
        raise NotFoundError("This server has no OpenID provider. If it needs a credential, send an API token.")
    address = settings.public_url or str(request.base_url).rstrip("/")
    return JSONResponse({"resource": address + _PATH, "authorization_servers": [settings.access.oidc.issuer]})
