"""The HTTP application."""

from starlette.applications import Starlette
from starlette.responses import RedirectResponse
from starlette.routing import Route

from whypod.fleet import Fleet
from whypod.graphql import endpoint as graphql
from whypod.graphql import streams
from whypod.http.wakeups import Wakeups
from whypod.reporting.routes import csv_route
from whypod.server import probes


def create_app(fleet: Fleet) -> Starlette:
    app = Starlette(
        routes=[
            Route("/", RedirectResponse("graphql")),
            *streams.routes(),
            *graphql.routes(),
            *probes.routes(fleet.check),
            csv_route(fleet),
        ]
    )
    app.state.fleet = fleet
    app.state.wakeups = Wakeups(fleet)
    return app
