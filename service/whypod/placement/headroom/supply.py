"""Free volumes or devices that replicas take one after another, where it matters which of them each one gets."""

from collections.abc import Callable, Iterable, Sequence
from heapq import merge

from whypod.placement.state.columns import Column, Mask, bits

Chooser = Callable[[Iterable[int]], list[int] | None]
"""Is given the free items that a node can use, in order. Returns those that a replica takes, or None if too few."""


class Supply:
    """The items that are still free. They are numbered in the order in which they are preferred."""

    def __init__(self, node_count: int, groups: Iterable[tuple[Sequence[int], list[int]]], choose: Chooser) -> None:
        """Each group is the rows of some nodes, and the sorted items that just those nodes can use."""
        self._choose, self._chosen = choose, list[int]()
        self._free: list[list[int]] = []
        self._group_of: dict[int, list[int]] = {}
        groups_by_row: list[tuple[int, ...]] = [()] * node_count
        for number, (rows, items) in enumerate(groups):
            self._free.append(items)
            for item in items:
                self._group_of[item] = items
            for row in rows:
                groups_by_row[row] += (number,)
        self._groups = Column(groups_by_row)
        self.open_nodes: Mask = ~self._groups.among([()])
        """The nodes that have not been found to lack items."""
        self.open = bits(self.open_nodes)
        """The same as bits."""

    def serves(self, row: int) -> bool:
        """Whether a replica would get its items on a node. If not, all nodes that have the same items are closed."""
        groups = [free for number in self._groups[row] if (free := self._free[number])]
        self._chosen = self._choose(groups[0] if len(groups) == 1 else merge(*groups)) or []
        if not self._chosen:
            self.open_nodes &= self._groups.codes != self._groups.codes[row]
            self.open = bits(self.open_nodes)
        return bool(self._chosen)

    def take(self) -> None:
        """Take the items that the last call of `serves` has found."""
        for item in self._chosen:
            self._group_of[item].remove(item)
