"""The HTTP application."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from whypod.fleet import Fleet
from whypod.graphql import endpoint as graphql
from whypod.reporting.routes import csv_route


async def _health(request: Request) -> Response:
    return PlainTextResponse("ok\n")


def create_app(fleet: Fleet) -> Starlette:
    app = Starlette(
        routes=[
            Route("/", RedirectResponse("graphql")),
            *graphql.routes(),
            Route("/healthz", _health),
            csv_route(fleet),
        ]
    )
    app.state.fleet = fleet
    return app
