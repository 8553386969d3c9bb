"""Who is asking, and the one way from a request to the fleet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from whypod.fleet import EVERYTHING, Fleet, Inquiry, Scope

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    """For logs and rate limits. It is never a credential."""
    scope: Scope


def caller_of(connection: HTTPConnection) -> Caller:
    return Caller("local", EVERYTHING)


def fleet_of(connection: HTTPConnection) -> Fleet:
    fleet: Fleet = connection.app.state.fleet
    return fleet


async def inquire(connection: HTTPConnection, work: Callable[[Inquiry], T], caller: Caller | None = None) -> T:
    """Runs the work in a worker thread. Views load lazily, so it should render its answer too.

    A route that authenticates its requests by itself passes the caller.
    """
    scope = (caller or caller_of(connection)).scope
    return await run_in_threadpool(lambda: work(fleet_of(connection).inquiry(scope)))
