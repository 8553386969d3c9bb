"""The HTTP application."""

from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL

from whypod.fleet import Fleet, Inquiry
from whypod.graphql.schema import schema
from whypod.reporting.routes import csv_route


class _Endpoint(GraphQL[Inquiry, None]):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__(schema)
        self._fleet = fleet

    async def get_context(self, request: Request | WebSocket, response: Any) -> Inquiry:
        return self._fleet.inquiry()


async def _health(request: Request) -> Response:
    return PlainTextResponse("ok\n")


def create_app(fleet: Fleet) -> Starlette:
    return Starlette(
        routes=[
            Route("/", RedirectResponse("graphql")),
            Route("/graphql", _Endpoint(fleet), methods=["GET", "POST"]),
            Route("/healthz", _health),
            csv_route(fleet),
        ]
    )
