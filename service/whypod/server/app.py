"""The HTTP application."""

from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route

from whypod.access.gate import Gate
from whypod.access.workers import Workers
from whypod.chat import routes as chat
from whypod.fleet import Fleet
from whypod.graphql import endpoint as graphql
from whypod.graphql import streams
from whypod.http.wakeups import Wakeups
from whypod.rest import routes as rest
from whypod.server import probes
from whypod.server.metrics import Measured, Metrics
from whypod.server.middleware import protections
from whypod.web import routes as web
from whypod.web import signin
from whypod.web.pages import not_found


def create_app(fleet: Fleet, *more_metrics: Collector) -> Starlette:
    metrics = Metrics(fleet.metrics, *more_metrics)
    app = Starlette(
        routes=[
            *web.routes(),
            *streams.routes(),
            *graphql.routes(),
            *probes.routes(fleet.check),
            Route("/metrics", metrics.scrape),
            *rest.routes(),
            *chat.routes(),
            *signin.routes(),
        ],
        exception_handlers={404: not_found},
        middleware=[Middleware(Measured, metrics, fleet.settings.log_requests), *protections(fleet.settings)],
    )
    app.state.fleet = fleet
    app.state.gate = Gate(fleet)
    app.state.workers = Workers(fleet.settings.limits)
    app.state.wakeups = Wakeups(fleet)
    return app
