"""Signing in with an API token. The cookie holds the token itself, so revoking that ends the session."""

import re
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from whypod.core.errors import InvalidInputError, UnauthenticatedError, WhypodError
from whypod.core.time import SECOND, WEEK
from whypod.server.auth.callers import authenticate, fleet_of
from whypod.server.auth.credentials import COOKIE, SIGN_IN, SIGN_OUT
from whypod.server.auth.tokens import PREFIX
from whypod.server.runtime.failures import Failure
from whypod.server.web.pages import render

_SESSION_SECONDS = WEEK // SECOND
_LONGEST_FORM = 20_000
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def routes() -> list[BaseRoute]:
    return [Route(SIGN_IN, _sign_in, methods=["GET", "POST"]), Route(SIGN_OUT, _sign_out, methods=["POST"])]


async def _sign_in(request: Request) -> Response:
    wanted = request.query_params.get("next", "")
    destination = wanted if _OWN_PATH.fullmatch(wanted) else "/"
    if not fleet_of(request).settings.access.tokens:
        return _redirect("/")
    if request.method != "POST":
        return render(request, "signin.html", destination=destination, problem=await _problem_of_cookie(request))
    try:
        token = await _token_in(request)
        await authenticate(request, token)
    except WhypodError as error:
        failure = Failure.of(error)
        page = render(request, "signin.html", failure.status, destination=destination, problem=failure.message)
        page.headers.update(failure.headers)
        return page
    response = _redirect(destination)
    # Lax, so that a link from a chat message opens signed in.
    response.set_cookie(COOKIE, token, _SESSION_SECONDS, secure=_has_tls(request), httponly=True, samesite="lax")
    return response


async def _problem_of_cookie(request: Request) -> str | None:
    """Says why somebody who was signed in is asked to sign in again, such as that the token has expired."""
    try:
        if token := request.cookies.get(COOKIE):
            await authenticate(request, token)
    except WhypodError as error:
        return Failure.of(error).message
    return None


async def _sign_out(request: Request) -> Response:
    response = _redirect(SIGN_IN)
    response.delete_cookie(COOKIE, secure=_has_tls(request), httponly=True, samesite="lax")
    return response


async def _token_in(request: Request) -> str:
    body = await request.body()
    if len(body) > _LONGEST_FORM:
        raise InvalidInputError("That is far too long for a token.")
    token = dict(parse_qsl(body.decode("latin-1"))).get("token", "").strip().strip("\ufeff")
    if not token.startswith(PREFIX):
        raise UnauthenticatedError(f"That is not an API token: one begins with {PREFIX}.")
    return token


def _redirect(path: str) -> Response:
    """Redirects by a relative path, like the pages' links. It starts with a dot, so it cannot leave the site."""
    return RedirectResponse(f".{path}", 303, {"Cache-Control": "no-store"})


def _has_tls(request: Request) -> bool:
    """Says whether the browser uses HTTPS. A proxy's headers need no trust: they only make the cookie stricter."""
    hints = (request.scope["scheme"], request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", ""))
    return any(hint.startswith("https") for hint in hints)
