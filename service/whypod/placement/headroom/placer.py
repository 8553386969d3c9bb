"""Places replicas one at a time on what the allowances leave, without evaluating or scoring them.

A set of nodes is an integer with a bit for each row, and a replica changes only the counts of its own domains. One
step therefore takes a few microseconds in a cluster of any size.
"""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

import numpy as np

from whypod.placement.headroom.allowances import Allowance
from whypod.placement.headroom.filling import Domains
from whypod.placement.headroom.supply import Supply
from whypod.placement.state.columns import bits


class Remainder:
    """What is left of one allowance while replicas come and go."""

    def __init__(self, allowance: Allowance) -> None:
        domains = self._domains = Domains(allowance)
        self._codes: list[int] = domains.codes.tolist()
        self._left: list[int] = domains.left.tolist()
        self._sizes: list[int] = np.bincount(domains.codes).tolist()
        self._nodes_by_code: dict[int, int] = {}
        self._is_counted = None if allowance.counted is None else allowance.counted.tolist()
        self.open = bits(domains.allowed()[domains.codes] > 0)
        """The nodes on which it allows another replica."""
        self._max_skew = 0 if domains.is_fixed else allowance.max_skew
        if self._max_skew and allowance.counted is not None:
            self._counted, self._emptiest = bits(allowance.counted), int(allowance.left[allowance.counted].max())
            values = set(self._left)
            self._nodes_by_left = defaultdict(int, {left: bits(allowance.left == left) for left in values})

    def add(self, row: int, count: int) -> None:
        """Account for one replica more on a node, or for one fewer if `count` is -1."""
        if self._is_counted and not self._is_counted[row]:
            return
        code = self._codes[row]
        before = self._left[code]
        after = self._left[code] = before - count
        if not self._max_skew:
            if (before > 0) != (after > 0):
                self.open ^= self._nodes_of(code, row)
            return
        nodes, by_left = self._nodes_of(code, row), self._nodes_by_left
        by_left[before] ^= nodes
        by_left[after] ^= nodes
        closed = self._emptiest - self._max_skew
        if (before > closed) != (after > closed):
            self.open ^= nodes
        if after > self._emptiest:
            self._emptiest = after
            self.open ^= by_left[closed + 1]
        elif not by_left[self._emptiest] & self._counted:
            self._emptiest = after
            self.open ^= by_left[closed]

    def _nodes_of(self, code: int, row: int) -> int:
        if self._sizes[code] == 1:
            return 1 << row
        if code not in self._nodes_by_code:
            self._nodes_by_code[code] = bits(self._domains.codes == code)
        return self._nodes_by_code[code]


class Placer:
    """Chooses nodes in turn: all that are open get one replica before any gets another, as empty nodes score best."""

    def __init__(self, node_count: int, random: Random | None = None) -> None:
        """With `random`, each turn goes through the nodes in a random order."""
        self._node_count, self._random = node_count, random
        self._awaiting_turn = 0

    def choose(self, nodes: int, remainders: Sequence[Remainder], supplies: Sequence[Supply] = ()) -> int | None:
        """The row of one of these nodes on which all allow another replica, or None."""
        for each in remainders:
            nodes &= each.open
        while True:
            for supply in supplies:
                nodes &= supply.open
            if not nodes:
                return None
            if not (candidates := nodes & self._awaiting_turn):
                self._awaiting_turn |= nodes
                candidates = nodes
            start = int(self._random.random() * self._node_count) if self._random else 0
            row = (candidates & ((1 << start) - 1) or candidates).bit_length() - 1
            if not supplies or all(supply.serves(row) for supply in supplies):
                self._awaiting_turn ^= 1 << row
                return row

    def place(self, nodes: int, remainders: Sequence[Remainder], supplies: Sequence[Supply] = ()) -> int | None:
        """Choose a node, and take what the replica uses there."""
        if (row := self.choose(nodes, remainders, supplies)) is not None:
            for each in remainders:
                each.add(row, 1)
            for supply in supplies:
                supply.take()
        return row
