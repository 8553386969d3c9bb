"""Checks the host, the origin and the credential of every request. Only the paths listed here are exempt."""

import hmac
from ipaddress import ip_address
from urllib.parse import quote

from pydantic import SecretStr
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from whypod.core.errors import ForbiddenError, InvalidInputError, UnauthenticatedError
from whypod.server.auth.callers import authenticate, authenticator_of, counting_failures
from whypod.server.auth.credentials import AUDIT_PREFIX, SIGN_IN, SIGN_OUT, bearer_of, credential_of, is_cross_origin
from whypod.settings.access import AccessSettings, is_loopback
from whypod.settings.scopes import WHOLE_FLEET

ALERTMANAGER = "/alertmanager"
RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
OPEN_PATHS = frozenset({"/healthz", "/readyz", RESOURCE_METADATA})
OPEN_PREFIXES = ("/static/", "/chat/", AUDIT_PREFIX)
"""Paths that are not checked here: assets hold no data, and the chat and audit endpoints check their own callers."""

_NEEDS_AUTHENTICATION = """Without authentication, whypod listens on loopback only, and {host} is not that. Choose one:

  --require-tokens      ask for API tokens, which `whypod token create` makes
  access.oidc           accept the JWTs of your identity provider (see docs/operating/access.md)
  --allow-anonymous     show the whole fleet to whoever can connect"""


def check_exposure(access: AccessSettings, address: str) -> None:
    """Refuse to serve without authentication on any address but loopback, unless the settings allow it.

    Pass the address that the socket is bound to, since a host name can resolve to anything.
    """
    if not (access.authenticates or access.anonymous or ip_address(address).is_loopback):
        raise InvalidInputError(_NEEDS_AUTHENTICATION.format(host=address))


class AuthMiddleware:
    """Authenticates a request before its route runs. A browser without a token is sent to the sign-in page."""

    def __init__(self, app: ASGIApp, access: AccessSettings) -> None:
        self._app = app
        self._access = access
        self._hosts = {_host_name(host) for host in access.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and not _is_open(scope["path"]):
            connection = HTTPConnection(scope)
            try:
                await self._check(connection)
            except UnauthenticatedError:
                if not (self._access.tokens and is_navigation(connection)):
                    raise
                app = _to_sign_in(scope)
        await app(scope, receive, send)

    async def _check(self, connection: HTTPConnection) -> None:
        path = connection.scope["path"]
        if path == "/metrics" and self._is_scraper(connection):
            return
        if path == ALERTMANAGER and self._access.alerts_token:
            with counting_failures(connection):
                if not _has_token(connection, self._access.alerts_token):
                    raise UnauthenticatedError("This needs access.alerts_token as the bearer token.")
            return
        self._check_host(connection)
        is_sign_in = path in (SIGN_IN, SIGN_OUT)
        self._check_origin(connection, [] if is_sign_in else self._access.cors_origins)
        credential = credential_of(connection, self._access)
        # A browser cannot set a WebSocket's headers. Nothing runs there until `connection_init` brings a credential.
        comes_later = connection.scope["type"] == "websocket" and path == "/graphql" and self._access.authenticates
        if is_sign_in or (comes_later and not credential):
            return
        caller = await authenticate(connection, credential)
        authenticator_of(connection).count_request(caller)
        if path == ALERTMANAGER and (self._access.authenticates or self._access.anonymous):
            raise ForbiddenError("Alerts make whypod post messages. Set access.alerts_token, and send that.")
        if path == "/metrics" and WHOLE_FLEET not in caller.scope.names:
            raise ForbiddenError("The metrics name every cluster. They need the scope `all`, or access.metrics_token.")

    def _is_scraper(self, connection: HTTPConnection) -> bool:
        return self._access.public_metrics or has_metrics_token(connection, self._access)

    def _check_host(self, connection: HTTPConnection) -> None:
        """Refuse an unknown Host header if there is no authentication, to prevent DNS rebinding.

        Any web site can point a name of its own at this address, and would then count as the same origin.
        """
        if self._access.authenticates or (self._access.anonymous and not self._hosts):
            return
        host = _host_name(connection.headers.get("host", ""))
        if not is_loopback(host) and host not in self._hosts:
            raise ForbiddenError(f"Without authentication, the host {host[:100]!r} must be in access.allowed_hosts.")

    def _check_origin(self, connection: HTTPConnection, allowed: list[str]) -> None:
        origin = connection.headers.get("origin", "")
        if is_cross_origin(connection) and origin not in allowed and "*" not in allowed:
            raise ForbiddenError(f"Pages of the origin {origin[:100]!r} may not do this. See access.cors_origins.")


def has_metrics_token(connection: HTTPConnection, access: AccessSettings) -> bool:
    return _has_token(connection, access.metrics_token)


def _has_token(connection: HTTPConnection, token: SecretStr | None) -> bool:
    given = bearer_of(connection) or ""
    return token is not None and hmac.compare_digest(given.encode("latin-1"), token.get_secret_value().strip().encode())


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(OPEN_PREFIXES)


def _host_name(host: str) -> str:
    """Return a Host header's name in lower case, without the port or an IPv6 address's brackets."""
    return (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower().rstrip(".")


def is_navigation(connection: HTTPConnection) -> bool:
    """Whether the request comes from a browser that is loading a page, or posting a page's form."""
    headers = connection.headers
    # Some HTTP libraries accept HTML and post this type by default, but only a browser adds an origin.
    is_form = "origin" in headers and headers.get("content-type") == "application/x-www-form-urlencoded"
    wants_page = (connection.scope.get("method") == "GET" or is_form) and "text/html" in headers.get("accept", "")
    return wants_page and bearer_of(connection) is None


def _to_sign_in(scope: Scope) -> RedirectResponse:
    query = scope["query_string"].decode("latin-1")
    wanted = quote(scope["path"]) + (f"?{query}" if query else "")
    # Relative, for a proxy that serves the pages under a prefix.
    root = "/".join([".."] * (scope["path"].count("/") - 1)) or "."
    return RedirectResponse(f"{root}{SIGN_IN}?next={quote(wanted, safe='')}", 303)
