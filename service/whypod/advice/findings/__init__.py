"""Remarks about a pod that are not blockers. Each module looks for one family of them."""

from collections.abc import Callable, Iterable

from whypod.advice.case import Case
from whypod.advice.findings import events, gaps, habits, holds, node_name, pools, scheduler, startup
from whypod.advice.findings.finding import Finding, Severity

__all__ = ["Finding", "Severity", "inspect"]

_INSPECTORS: tuple[Callable[[Case], Iterable[Finding]], ...] = (
    scheduler.inspect,
    startup.inspect,
    events.inspect,
    pools.inspect,
    node_name.inspect,
    holds.inspect,
    habits.inspect,
    gaps.inspect,
)


def inspect(case: Case) -> list[Finding]:
    return [finding for inspector in _INSPECTORS for finding in inspector(case)]
