"""Stopping a request's work. There is no clock here, so the engine can use it: whoever waits says when time is up."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")


class Stopped(BaseException):
    """Not an `Exception`, so that it passes the handlers that make partial answers."""


class Deadline:
    def __init__(self) -> None:
        self.has_passed = False
        self.interrupts: list[Callable[[], object]] = []
        self.lock = threading.Lock()

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def check(self) -> None:
        if self.has_passed:
            raise Stopped

    def interrupt(self) -> None:
        """Wakes the work from what it waits for. It can block."""
        with self.lock:
            for interrupt in self.interrupts:
                interrupt()


_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def check_deadline() -> None:
    """Call it in every loop that can run long. Outside a request, it does nothing."""
    deadline = _current.get()
    if deadline is not None:
        deadline.check()


def in_steps(items: Iterable[T], size: int = 1000) -> Iterator[T]:
    """For a loop with too many rounds to check the deadline in each."""
    remaining = iter(items)

    def step() -> list[T]:
        check_deadline()
        return list(islice(remaining, size))

    return chain.from_iterable(iter(step, []))


@contextmanager
def interruptible(interrupt: Callable[[], object]) -> Iterator[None]:
    """If the deadline passes within the block, another thread calls `interrupt`. It never does so afterwards."""
    deadline = _current.get()
    if deadline is None:
        yield
        return
    check_deadline()
    with deadline.lock:
        deadline.interrupts.append(interrupt)
    try:
        yield
    except Exception:
        check_deadline()
        raise
    finally:
        with deadline.lock:
            deadline.interrupts.remove(interrupt)
