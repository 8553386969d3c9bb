"""/graphql."""

from typing import Any

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL

from whypod.graphql.schema import schema


class _Endpoint(GraphQL[Request | WebSocket, None]):
    async def get_context(self, request: Request | WebSocket, response: Any) -> Request | WebSocket:
        return request


def routes() -> list[BaseRoute]:
    return [Route("/graphql", _Endpoint(schema), methods=["GET", "POST"])]
