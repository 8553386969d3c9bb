"""Keeps track of a connection's authenticated caller, and runs a route's work within that caller's scope."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NoReturn, TypeVar

from starlette.requests import ClientDisconnect, HTTPConnection, Request

from whypod.core.errors import UnauthenticatedError, UnavailableError
from whypod.fleet.fleet import Fleet
from whypod.fleet.request_context import RequestContext
from whypod.server.auth.authenticator import Authenticator, Caller
from whypod.server.auth.credentials import bearer_of
from whypod.server.runtime.workers import Workers

T = TypeVar("T")

RECHECK_SECONDS = 1.0
"""How often the credential of an open connection is checked again."""

_AUTHENTICATED = "whypod.authenticated"
_LONGEST_KEPT_REQUEST = 16_000


@dataclass(frozen=True, slots=True)
class _Authenticated:
    """The outcome of authenticating a connection. It is kept in the connection's ASGI scope."""

    caller: Caller
    credential: str | None = field(repr=False)
    at: float = field(default_factory=monotonic)


def fleet_of(connection: HTTPConnection) -> Fleet:
    fleet: Fleet = connection.app.state.fleet
    return fleet


def authenticator_of(connection: HTTPConnection) -> Authenticator:
    authenticator: Authenticator = connection.app.state.authenticator
    return authenticator


async def authenticate(connection: HTTPConnection, credential: str | None) -> Caller:
    """Verify the credential, and remember its caller for the rest of the connection."""
    caller = await authenticator_of(connection).identify(credential, _address(connection))
    is_needed = fleet_of(connection).settings.access.authenticates
    connection.scope[_AUTHENTICATED] = _Authenticated(caller, credential if is_needed else None)
    return caller


@contextmanager
def counting_failures(connection: HTTPConnection) -> Iterator[None]:
    """Count a failed authentication against the client's address, in a route that checks its own signatures."""
    try:
        yield
    except UnauthenticatedError as error:
        authenticator_of(connection).count_failure(_address(connection), error)
        raise


async def authenticate_audit_source(connection: HTTPConnection, cluster: str) -> None:
    """Raise unless the request has the cluster's audit token."""
    with counting_failures(connection):
        await authenticator_of(connection).verify_audit_token(bearer_of(connection), cluster, _address(connection))


def is_authenticated(connection: HTTPConnection) -> bool:
    return _AUTHENTICATED in connection.scope


def caller_of(connection: HTTPConnection) -> Caller:
    return _authenticated(connection).caller


async def _reauthenticate(connection: HTTPConnection) -> Caller:
    """Return the connection's caller, or raise if its credential has expired or been revoked since."""
    authenticated = _authenticated(connection)
    if authenticated.credential is None or monotonic() - authenticated.at < RECHECK_SECONDS:
        return authenticated.caller
    caller = await authenticator_of(connection).identify_again(authenticated.credential, _address(connection))
    connection.scope[_AUTHENTICATED] = _Authenticated(caller, authenticated.credential)
    return caller


async def while_authenticated(connection: HTTPConnection, waiting: Coroutine[Any, Any, None]) -> None:
    """Await `waiting`, but raise as soon as the connection's credential expires or is revoked."""
    task = asyncio.create_task(waiting)
    try:
        while not (await asyncio.wait([task], timeout=RECHECK_SECONDS))[0]:
            # An outage need not end the connection: nothing is sent before a later check has succeeded.
            with suppress(UnavailableError):
                await _reauthenticate(connection)
        task.result()
    finally:
        task.cancel()


async def run_as_caller(
    connection: HTTPConnection,
    work: Callable[[RequestContext], T],
    caller: Caller | None = None,
    *,
    outlives_request: bool = False,
    fresh: bool = False,
) -> T:
    """Run `work` in a worker thread, with a `RequestContext` for the caller's scope, and return its result.

    Views load lazily, so the work should render its answer too. The route must have read the body by now. A route
    that authenticates its requests by itself passes `caller`.

    If the client hangs up, the work is stopped and `ClientDisconnect` is raised, unless `outlives_request` says that
    the answer is delivered in another way. `fresh` is as for `Fleet.request_context`.
    """
    if caller is None:
        caller = await _reauthenticate(connection)
    else:
        authenticator_of(connection).count_request(caller)
    workers: Workers = connection.app.state.workers
    answering = workers.run(caller.name, lambda: work(fleet_of(connection).request_context(caller.scope, fresh=fresh)))
    # When a WebSocket closes, its handler cancels its operations.
    if outlives_request or not isinstance(connection, Request):
        return await answering
    return await _unless_disconnected(connection, answering)


async def answer_as_caller(request: Request, asked: bytes, work: Callable[[RequestContext], bytes]) -> bytes:
    """Like `run_as_caller`, but without a thread if the answer is kept. `asked` is all that the caller chose."""
    if len(asked) > _LONGEST_KEPT_REQUEST:
        return await run_as_caller(request, work)
    key, caller = (request.scope["path"], asked), await _reauthenticate(request)
    if (kept := fleet_of(request).kept_answer(caller.scope, key)) is not None:
        return kept
    return await run_as_caller(request, lambda each: each.kept(key, lambda: work(each), key_bytes=len(asked)))


async def _unless_disconnected(request: Request, answering: Coroutine[Any, Any, T]) -> T:
    """Await the answer, but cancel it and raise `ClientDisconnect` if the client hangs up.

    An ASGI server does not cancel such a request. It only reports the disconnect to whoever goes on reading.
    """

    async def watch() -> NoReturn:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        raise ClientDisconnect

    answer, watcher = asyncio.create_task(answering), asyncio.create_task(watch())
    try:
        await asyncio.wait([answer, watcher], return_when=asyncio.FIRST_COMPLETED)
        return answer.result() if answer.done() else watcher.result()
    finally:
        answer.cancel()
        watcher.cancel()


def _address(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


def _authenticated(connection: HTTPConnection) -> _Authenticated:
    authenticated: _Authenticated | None = connection.scope.get(_AUTHENTICATED)
    if authenticated is None:
        raise UnauthenticatedError("This needs a credential. Send the header `Authorization: Bearer TOKEN`.")
    return authenticated
