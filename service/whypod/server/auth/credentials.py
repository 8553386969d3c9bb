"""Finds the credential in a request, and tells whether a page of another origin sent the request."""

from collections.abc import Mapping

from starlette.requests import HTTPConnection

from whypod.settings.access import AccessSettings

COOKIE = "whypod_token"
AUDIT_PREFIX = "/audit/"
SIGN_IN, SIGN_OUT = "/signin", "/signout"


def bearer_of(connection: HTTPConnection) -> str | None:
    scheme, _, credential = connection.headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else None


def credential_of(connection: HTTPConnection, access: AccessSettings) -> str | None:
    """Return the request's bearer token, else the JWT in the proxy's header, else the sign-in cookie.

    Only the bearer token counts in a cross-origin request, because a browser adds cookies by itself and a proxy goes by
    those.
    """
    bearer = bearer_of(connection)
    if bearer or is_cross_origin(connection):
        return bearer
    header = access.oidc and access.oidc.proxy_header
    return (_without_scheme(connection.headers.get(header, "")) if header else None) or connection.cookies.get(COOKIE)


def credential_in(payload: object) -> str | None:
    """Return the credential in the payload of a WebSocket's `connection_init` message.

    Clients write the header's name in upper or lower case, and some put it inside `headers`.
    """
    if not isinstance(payload, Mapping):
        return None
    nested = payload.get("headers")
    for name, value in (*payload.items(), *(nested.items() if isinstance(nested, Mapping) else ())):
        if name.lower() == "authorization" and isinstance(value, str):
            return _without_scheme(value)
    return None


def is_cross_origin(connection: HTTPConnection) -> bool:
    """Whether a page of another origin sent the request. Following a link does not count."""
    site, origin = connection.headers.get("sec-fetch-site"), connection.headers.get("origin")
    if origin is None and connection.scope.get("method") in ("GET", "HEAD"):
        return False
    if site is not None:
        return site not in ("same-origin", "none")
    # Browsers leave that header out over plain HTTP, and some for WebSockets.
    return origin is not None and origin.partition("://")[2].lower() != connection.headers.get("host", "").lower()


def _without_scheme(value: str) -> str:
    return (value[7:] if value.lower().startswith("bearer ") else value).strip()
