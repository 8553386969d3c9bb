"""/graphql."""

from typing import Any

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL

from whypod.fleet import Inquiry
from whypod.graphql.schema import schema
from whypod.http.callers import caller_of, fleet_of


class _Endpoint(GraphQL[Inquiry, None]):
    async def get_context(self, request: Request | WebSocket, response: Any) -> Inquiry:
        return fleet_of(request).inquiry(caller_of(request).scope)


def routes() -> list[BaseRoute]:
    return [Route("/graphql", _Endpoint(schema), methods=["GET", "POST"])]
