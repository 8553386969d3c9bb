"""Assembles the application of `whypod serve` from the routes of every front end."""

from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route

from whypod.fleet.fleet import Fleet
from whypod.server import alertmanager, audit_webhook, probes
from whypod.server.auth.authenticator import Authenticator
from whypod.server.chat import routes as chat
from whypod.server.graphql import endpoint as graphql
from whypod.server.graphql import streams
from whypod.server.mcp import endpoint as mcp
from whypod.server.metrics import Metrics, TimingMiddleware
from whypod.server.middleware import request_middleware
from whypod.server.rest import routes as rest
from whypod.server.runtime.wakeups import Wakeups
from whypod.server.runtime.workers import Workers
from whypod.server.web import routes as web
from whypod.server.web import signin
from whypod.server.web.pages import not_found


def create_app(fleet: Fleet, *more_metrics: Collector, shares_metrics: bool = False) -> Starlette:
    """Create the application. `more_metrics` are added to what /metrics reports."""
    metrics = Metrics(fleet, *more_metrics, is_shared=shares_metrics)
    app = Starlette(
        routes=[
            *streams.routes(),
            *graphql.routes(),
            *web.routes(),
            *probes.routes(fleet.check),
            Route("/metrics", metrics.scrape),
            *rest.routes(),
            *chat.routes(),
            *mcp.routes(),
            *audit_webhook.routes(),
            *alertmanager.routes(),
            *signin.routes(),
        ],
        exception_handlers={404: not_found},
        middleware=[
            Middleware(TimingMiddleware, metrics, fleet.settings.log_requests),
            *request_middleware(fleet.settings),
        ],
    )
    app.state.fleet = fleet
    app.state.authenticator = Authenticator(fleet)
    app.state.workers = Workers(fleet.settings.limits)
    app.state.wakeups = Wakeups(fleet)
    return app
