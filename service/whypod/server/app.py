"""The HTTP application."""

from starlette.applications import Starlette
from starlette.responses import RedirectResponse
from starlette.routing import Route

from whypod.access.gate import Gate
from whypod.access.workers import Workers
from whypod.fleet import Fleet
from whypod.graphql import endpoint as graphql
from whypod.graphql import streams
from whypod.http.wakeups import Wakeups
from whypod.rest import routes as rest
from whypod.server import probes
from whypod.server.middleware import protections
from whypod.web import signin


def create_app(fleet: Fleet) -> Starlette:
    app = Starlette(
        routes=[
            Route("/", RedirectResponse("graphql")),
            *streams.routes(),
            *graphql.routes(),
            *probes.routes(fleet.check),
            *rest.routes(),
            *signin.routes(),
        ],
        middleware=protections(fleet.settings),
    )
    app.state.fleet = fleet
    app.state.gate = Gate(fleet)
    app.state.workers = Workers(fleet.settings.limits)
    app.state.wakeups = Wakeups(fleet)
    return app
