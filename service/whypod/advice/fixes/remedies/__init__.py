"""Remedies: for each kind of blocker, the findings that say more about it and the edits that could remove it."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from pkgutil import iter_modules

from whypod.advice.findings.finding import Finding
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import ADD_NODE, Edit
from whypod.advice.fixes.new_nodes import is_larger_than_any_machine
from whypod.advice.fixes.remedies import capacity, pools, room, virtual_nodes
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes
from whypod.advice.fixes.remedies.kept_edits import kept_or_new
from whypod.advice.fixes.remedies.registry import EDITS, NOTES
from whypod.core.deadlines import check_deadline

__all__ = ["capacity_edits", "edits", "notes"]

# Importing a module registers its remedies, so a new one needs no line here.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def notes(blocked: BlockerOnNodes) -> Iterator[Finding]:
    """The findings that say more about a blocker: near misses, and the reasons behind it."""
    check_deadline()
    if virtual_nodes.is_out_of_the_question(blocked):
        yield from virtual_nodes.virtual_node_notes(blocked)
    elif explain := NOTES.get(type(blocked.blocker)):
        yield from explain(blocked, blocked.blocker)


def capacity_edits(attempt: FixAttempt) -> Iterable[Edit]:
    """The edits that bring something new into the cluster."""
    if is_larger_than_any_machine(attempt) and not attempt.review.lacks_node_import:
        return []
    virtual = virtual_nodes.virtual_node_edits(attempt)
    if virtual is not None:
        return virtual
    # Where a pool is known, the way to a new node leads through it.
    for_pools = list(pools.pool_edits(attempt))
    return [*for_pools, *(each for each in capacity.capacity_edits(attempt) if not for_pools or each.topic != ADD_NODE)]


def edits(blocked: BlockerOnNodes) -> Iterator[Edit]:
    check_deadline()
    if virtual_nodes.is_out_of_the_question(blocked):
        return
    if propose := EDITS.get(type(blocked.blocker)):
        yield from kept_or_new(blocked, propose)
    if blocked.rejection.resolvable:
        yield from room.rollout_edits(blocked)
