"""Fills nodes with replicas until the allowances are used up.

With at most one allowance that is shared by several nodes or that counts a spread, every order of placing the replicas
ends with the same number, which is calculated directly. With more, this follows one order that the rules permit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whypod.core.deadlines import check_deadline
from whypod.placement.headroom.allowances import UNLIMITED, Allowance
from whypod.placement.state.columns import Indexes, Mask, Numbers, has_any, totals


class Filling(NamedTuple):
    """The nodes once they take no more replicas."""

    placed: Numbers
    """How many replicas each node has got."""
    used_up: list[Mask]
    """For each allowance, the nodes on which it allows no more."""
    depends_on_order: bool
    is_complete: bool
    """False if it stopped after the most steps that it may take."""


class Domains:
    """What is left of one allowance in each of its domains."""

    def __init__(self, allowance: Allowance) -> None:
        self.codes = np.arange(len(allowance.left)) if allowance.domains is None else allowance.domains
        self.left = np.zeros(self.codes.max(initial=0) + 1, np.int64)
        self.left[self.codes] = allowance.left
        self._max_skew = allowance.max_skew
        counted = np.zeros(len(self.left), np.bool_)
        if allowance.counted is not None:
            counted[self.codes[allowance.counted]] = True
        # With fewer domains than minDomains, the scheduler takes the emptiest to have no pods.
        self._counted = counted.nonzero()[0] if np.count_nonzero(counted) >= allowance.min_domains else None

    @property
    def is_fixed(self) -> bool:
        """Whether replicas in one domain never let another have more."""
        return self._counted is None

    def allowed(self, room: Numbers | None = None) -> Numbers:
        """How many more each domain may get now, or else by the time the emptiest has filled its `room`."""
        if self._counted is None:
            return self.left
        left = (self.left if room is None else self.left - room).take(self._counted)
        allowed: Numbers = self.left + (self._max_skew - left[left.argmax()])
        return allowed

    def take(self, rows: Indexes, counts: Numbers) -> None:
        np.subtract.at(self.left, self.codes[rows], counts)


def fill(room: Numbers, allowances: Sequence[Allowance], most_steps: int) -> Filling:
    """Place replicas until no node takes another. `room` is the most that each node may get."""
    every = [Domains(each) for each in allowances]
    for each in every:
        room = np.minimum(room, each.left[each.codes]) if each.is_fixed else room
    rows = (room > 0).nonzero()[0]
    per_node, shared = list[Domains](), list[Domains]()
    for each in every:
        limited = each.codes[rows][each.left[each.codes[rows]] < UNLIMITED]
        if np.bincount(limited).max(initial=0) > 1:
            shared.append(each)
        elif not each.is_fixed:
            per_node.append(each)
    # A cell is the nodes that lie in the same domains. Within it, the roomiest nodes come first.
    rows = rows[np.lexsort([-room[rows], *(each.codes[rows] for each in shared)])]
    is_first = np.arange(len(rows)) == 0
    for each in shared:
        is_first[1:] |= np.diff(each.codes[rows]) != 0
    starts, cell_of = is_first.nonzero()[0], is_first.cumsum() - 1
    placed, steps_left = np.zeros(len(room), np.int64), most_steps if len(shared) > 1 else UNLIMITED
    while len(rows) and steps_left > 0:
        check_deadline()
        allowed = room[rows] - placed[rows]
        for each in per_node:
            allowed = np.minimum(allowed, np.maximum(each.allowed()[each.codes[rows]], 0))
        if per_node and shared:
            # The scheduler prefers empty nodes, so all get one replica before any gets two, and the emptiest rises.
            order = np.lexsort([-allowed, cell_of])
            rows, allowed = rows[order], np.minimum(allowed[order], 1)
        per_cell = _fill_cells(np.add.reduceat(allowed, starts), rows[starts], shared, steps_left)
        if not has_any(per_cell > 0):
            break
        before = allowed.cumsum() - allowed
        new = (per_cell[cell_of] - (before - before[starts][cell_of])).clip(0, allowed)
        placed[rows] += new
        steps_left -= int(new.sum())
        for each in per_node:
            each.take(rows, new)
    for each in every:
        if each not in shared and each not in per_node:
            each.take(rows, placed[rows])
    used_up = [each.allowed()[each.codes] <= 0 for each in every]
    return Filling(placed, used_up, len(shared) + len(per_node) > 1, steps_left > 0)


def _fill_cells(room: Numbers, first_rows: Indexes, shared: list[Domains], most_steps: int) -> Numbers:
    """Return how many replicas each cell gets, and take those from the allowances."""
    if not shared:
        return room
    if len(shared) == 1:
        [domains] = shared
        codes = domains.codes[first_rows]
        placed: Numbers = domains.allowed(totals(codes, room, len(domains.left)))[codes].clip(0, room)
        domains.take(first_rows, placed)
        return placed
    left, cells = room.copy(), [(each, each.codes[first_rows]) for each in shared]
    for _ in range(most_steps):
        open_room = left
        for each, codes in cells:
            open_room = open_room * (each.allowed().take(codes) > 0)
        if not open_room[cell := open_room.argmax()]:
            break
        left[cell] -= 1
        for each, codes in cells:
            each.left[codes[cell]] -= 1
    return room - left
