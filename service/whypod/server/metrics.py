"""Serves /metrics, and times and logs requests."""

import time
from http import HTTPMethod

import anyio
import structlog
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whypod.fleet.fleet import Fleet
from whypod.server.auth.callers import is_authenticated
from whypod.server.auth.middleware import has_metrics_token

_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30)
_POLLED = frozenset({"/healthz", "/readyz", "/metrics"})
_LONGEST_PATH = 300
_log = structlog.get_logger()


class Metrics:
    """The Prometheus metrics of a service, and the endpoint that reports them."""

    def __init__(self, fleet: Fleet, *own: Collector, is_shared: bool = False) -> None:
        """If the metrics are shared by several processes, their files are reported in place of this one's `own`."""
        self.registry = CollectorRegistry()
        """The metrics that this process counts."""
        for source in own:
            self.registry.register(source)
        ProcessCollector(registry=self.registry)
        counted = MultiProcessCollector(None) if is_shared else self.registry  # type: ignore[no-untyped-call]
        self._anonymous, self._full = CollectorRegistry(), CollectorRegistry()
        for registry, stored in ((self._anonymous, fleet.metrics), (self._full, fleet.metrics.with_namespaces())):
            registry.register(stored)
            registry.register(counted)
        self._access = fleet.settings.access
        # A thread of its own, since a scrape matters most when heavy queries have taken the others.
        self._thread = anyio.CapacityLimiter(1)

    async def scrape(self, request: Request) -> Response:
        """Reports the metrics. Those that name namespaces are left out of an anonymous scrape."""
        has_scope = self._access.authenticates and is_authenticated(request)  # The middleware has checked it.
        is_known = has_scope or has_metrics_token(request, self._access)
        text = await anyio.to_thread.run_sync(
            generate_latest, self._full if is_known else self._anonymous, limiter=self._thread
        )
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class TimingMiddleware:
    """Records each request's duration in a histogram, and logs the request if the settings ask for that.

    The time ends when the response begins, so an open subscription does not count as a slow request.
    """

    def __init__(self, app: ASGIApp, metrics: Metrics, log_requests: bool) -> None:
        self._app = app
        self._log_requests = log_requests
        self._durations = Histogram(
            "whypod_http_request_duration_seconds",
            "The time until an answer began.",
            ["route", "method", "status"],
            buckets=_BUCKETS,
            registry=metrics.registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record(scope, message["status"], time.monotonic() - began)
            await send(message)

        await self._app(scope, receive, timed_send if scope["type"] == "http" else send)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # A caller chooses the path and the method, so neither may become a label as it is.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._durations.labels(route, method, status).observe(seconds)
        if self._log_requests and (route not in _POLLED or status != 200):
            path, milliseconds = scope["path"][:_LONGEST_PATH], round(seconds * 1000, 1)
            _log.info("request", method=method, path=path, status=status, milliseconds=milliseconds)
