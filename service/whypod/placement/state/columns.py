"""Dictionary-encoded columns, which turn a question about every node or pod into a few NumPy operations."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain, count, pairwise
from operator import itemgetter
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from whypod.core.deadlines import check_deadline, in_steps
from whypod.core.lazy import lazy
from whypod.kube.selectors import Requirement, parse_integer
from whypod.placement.state.indexes import Indexed

Mask = NDArray[np.bool_]
"""One boolean for each row, which is usually a node."""
Numbers = NDArray[np.int64]
Indexes = NDArray[np.intp]
Fractions = NDArray[np.float64]

NO_ROWS: Indexes = np.empty(0, np.intp)
V = TypeVar("V", bound=Hashable)
_ALL_ROWS = slice(None)
_MOST_COUNTED_BY_BITS = 32


def has_any(mask: Mask) -> bool:
    """Whether any row is set. It takes a third of the time of `mask.any()`."""
    return len(mask) > 0 and bool(mask[mask.argmax()])


def mask_key(mask: Mask) -> bytes:
    """Pack a mask into bytes, which can be part of a cache's key."""
    return np.packbits(mask).tobytes()


def bits(mask: Mask) -> int:
    """Pack a mask into an integer, whose bit n is row n. Two of those combine ten times as fast as two masks."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def rows(mask: Mask) -> list[int]:
    listed: list[int] = mask.nonzero()[0].tolist()
    return listed


def first_rows(mask: Mask, most: int) -> list[int]:
    listed: list[int] = mask.nonzero()[0][:most].tolist()
    return listed


def totals(indexes: Indexes, amounts: Numbers, size: int) -> Numbers:
    """Sum the amounts at each index. Unlike `bincount`, it stays in integers."""
    result = np.zeros(size, np.int64)
    np.add.at(result, indexes, amounts)
    return result


def partition(masks: Sequence[Mask]) -> list[Indexes]:
    """Split the rows into sets that lie in the same masks. Those outside the first mask come first, and so on."""
    if not masks or not len(masks[0]):
        return []
    # Eight masks to a byte, since bytes are sorted in linear time.
    signatures = np.zeros(((len(masks) + 7) // 8, len(masks[0])), np.uint8)
    for number, mask in enumerate(masks):
        signature = signatures[number // 8]
        signature += signature + mask.view(np.uint8)
    order = np.lexsort(signatures[::-1])
    in_order = signatures.take(order, axis=1)
    starts = (in_order[:, 1:] != in_order[:, :-1]).any(axis=0).nonzero()[0] + 1
    return [order[start:end] for start, end in pairwise([0, *starts.tolist(), len(order)])]


class Column(Indexed, Generic[V]):
    """One value for each row, stored as a code: an index into the distinct values, in order of first appearance."""

    def __init__(self, values: Iterable[V]) -> None:
        code_of: defaultdict[V, int] = defaultdict(count().__next__)
        self.codes: Indexes = np.fromiter(map(code_of.__getitem__, in_steps(values)), np.intp)
        code_of.default_factory = None
        self.code_of: dict[V, int] = code_of
        self.values = list(code_of)

    def __getitem__(self, row: int) -> V:
        return self.values[int(self.codes[row])]

    def replaced(self, changes: Mapping[int, V], origins: Indexes | None = None) -> "Column[V]":
        """Return a copy with other values on a few rows.

        If rows come or go, `origins` has each new row's former row.
        """
        code_of, codes = dict(self.code_of), self.codes.copy() if origins is None else self.codes.take(origins)
        codes[list(changes)] = [code_of.setdefault(value, len(code_of)) for value in changes.values()]
        first_row = np.full(len(code_of), len(codes))
        np.minimum.at(first_row, codes, np.arange(len(codes)))
        order, values = first_row.argsort(), list(code_of)
        copy: Column[V] = Column(())
        copy.values = list(map(values.__getitem__, order[: np.count_nonzero(first_row < len(codes))].tolist()))
        copy.code_of = dict(zip(copy.values, range(len(copy.values)), strict=True))
        copy.codes = order.argsort().take(codes)
        return copy

    def codes_of(self, wanted: Iterable[V]) -> list[int]:
        return [self.code_of[value] for value in wanted if value in self.code_of]

    def among(self, wanted: Iterable[V], rows: Indexes | slice = _ALL_ROWS) -> Mask:
        """Return a mask of the rows that have one of these values."""
        return self.with_codes(self.codes_of(wanted), rows)

    def with_codes(self, wanted: Sequence[int] | Indexes, rows: Indexes | slice = _ALL_ROWS) -> Mask:
        if len(wanted) == 1:
            mask: Mask = self.codes[rows] == wanted[0]
            return mask
        accepted = np.zeros(len(self.values), np.bool_)
        accepted[wanted] = True
        return accepted.take(self.codes[rows])

    def where(self, accepts: Callable[[V], bool]) -> Mask:
        """Return a mask of the rows whose value is accepted. The function is called once for each distinct value."""
        return np.fromiter(map(accepts, self.values), np.bool_, len(self.values)).take(self.codes)

    @lazy
    def present(self) -> Mask:
        """The rows whose value is not None."""
        return self.where(lambda value: value is not None)

    def alike(self, rows: Indexes) -> Mask:
        """Return a mask of the rows that have the same value as one of these rows. None matches nothing."""
        return self.with_codes(self.codes[rows]) & self.present

    def tally(self, mask: Mask) -> Numbers:
        """Count the masked rows that have each code."""
        if len(self.values) > _MOST_COUNTED_BY_BITS:
            return np.bincount(self.codes.compress(mask), minlength=len(self.values))
        return np.array(self._tally_by_bits(mask), np.int64)

    def _tally_by_bits(self, mask: Mask) -> list[int]:
        masked = bits(mask)
        return [(masked & each).bit_count() for each in self._bits_by_code]

    def counts(self, mask: Mask) -> dict[V, int]:
        """Count the masked rows that have each value, commonest first, leaving out the values that none has."""
        if len(self.values) <= _MOST_COUNTED_BY_BITS:
            pairs = zip(self.values, self._tally_by_bits(mask), strict=True)
            return dict(sorted(filter(itemgetter(1), pairs), key=itemgetter(1), reverse=True))
        tally = self.tally(mask)
        codes = (-tally).argsort(kind="stable")[: np.count_nonzero(tally)]
        return dict(zip(map(self.values.__getitem__, codes.tolist()), tally[codes].tolist(), strict=True))

    def domain_totals(self, amounts: Numbers) -> Numbers:
        """Return for each row the sum over all the rows that share its value, or zero if its value is None."""
        return totals(self.codes, amounts, len(self.values)).take(self.codes) * self.present

    def rows_with(self, codes: Sequence[int] | Indexes) -> Indexes:
        """Return the rows that have one of these codes, at a cost that follows their number."""
        order, starts = self._inverted
        if len(codes) <= 1:
            return order[starts[codes[0]] : starts[codes[0] + 1]] if len(codes) else NO_ROWS
        wanted = np.asarray(codes, np.intp)
        first = starts[wanted]
        sizes = starts[wanted + 1] - first
        ends = sizes.cumsum()
        found: Indexes = order[(first - ends + sizes).repeat(sizes) + np.arange(ends[-1])]
        return found

    @lazy
    def first_rows(self) -> list[int]:
        """The first row that has each distinct value."""
        order, starts = self._inverted
        first: list[int] = order[starts[:-1]].tolist()
        return first

    @lazy
    def _inverted(self) -> tuple[Indexes, Indexes]:
        """The rows sorted by code, and where each code starts among them."""
        sizes = np.bincount(self.codes, minlength=len(self.values))
        # Narrow integers are sorted in linear time.
        order = self.codes.astype(np.min_scalar_type(len(self.values))).argsort(kind="stable")
        return order, np.concatenate(([0], sizes.cumsum()))

    @lazy
    def _bits_by_code(self) -> list[int]:
        return [bits(self.codes == code) for code in range(min(len(self.values), _MOST_COUNTED_BY_BITS))]


def _as_integers(column: Column[str | None]) -> tuple[Mask, Numbers]:
    """Return for each distinct value whether it is an integer, and which."""
    parsed = [parse_integer(value) if value else None for value in in_steps(column.values)]
    return np.array([each is not None for each in parsed], np.bool_), np.array([each or 0 for each in parsed], np.int64)


class LabelColumns(Indexed):
    """The labels of many objects as a column for each key, which is built when it is first asked for."""

    def __init__(self, labels: Sequence[Mapping[str, str]]) -> None:
        self._labels = labels

    def __getitem__(self, key: str) -> Column[str | None]:
        # Keys come from callers too, so one that no row has must not take up memory.
        return self.derived(LabelColumns._column, key) if key in self.keys else self._blank

    def _column(self, key: str) -> Column[str | None]:
        return Column(labels.get(key) for labels in self._labels)

    @lazy
    def keys(self) -> frozenset[str]:
        return frozenset(chain.from_iterable(in_steps(self._labels)))

    @lazy
    def _blank(self) -> Column[str | None]:
        return Column([None] * len(self._labels))

    def meeting(self, requirement: Requirement, rows: Indexes | slice = _ALL_ROWS) -> Mask:
        """Return a mask of the rows whose labels meet a selector's requirement."""
        check_deadline()
        column = self[requirement.key]
        match requirement.operator:
            case "In":
                return column.among(requirement.values, rows)
            case "NotIn":
                return ~column.among(requirement.values, rows)
            case "Exists":
                return column.present[rows]
            case "DoesNotExist":
                return ~column.present[rows]
        is_integer, integers = column.derived(_as_integers)
        bound = parse_integer(requirement.values[0]) if len(requirement.values) == 1 else None
        if bound is None:
            return np.zeros_like(column.present[rows])
        accepted: Mask = is_integer & (integers > bound if requirement.operator == "Gt" else integers < bound)
        return accepted.take(column.codes[rows])

    def meeting_all(self, requirements: Iterable[Requirement]) -> Mask:
        mask = np.ones(len(self._labels), np.bool_)
        for requirement in requirements:
            mask &= self.meeting(requirement)
        return mask

    def rows_meeting_all(self, requirements: Sequence[Requirement]) -> Indexes:
        """Return the rows that meet all the requirements. If one names a single value, only its rows are read."""
        named = next((each for each in requirements if each.operator == "In" and len(each.values) == 1), None)
        if named is None:
            return np.flatnonzero(self.meeting_all(requirements))
        column = self[named.key]
        found = column.rows_with(column.codes_of(named.values))
        for other in requirements:
            if other is not named and len(found):
                found = found[self.meeting(other, found)]
        return found

    def replaced(self, changes: Mapping[int, Mapping[str, str]]) -> "LabelColumns":
        """Return a copy with other labels on some rows, keeping the columns that this leaves alone."""
        pairs = ((new, self._labels[row]) for row, new in in_steps(changes.items()))
        touched = {key for new, old in pairs if new is not old for key, _ in new.items() ^ old.items()}
        if not touched:
            return self
        labels = list(self._labels)
        for row, new in changes.items():
            labels[row] = new
        copy = LabelColumns(labels)
        copy._derived = {key: column for key, column in self._derived.copy().items() if key[1] not in touched}
        copy.keys = self.keys | touched
        return copy

    def rearranged(self, labels: Sequence[Mapping[str, str]], new_rows: list[int], origins: Indexes) -> "LabelColumns":
        """Return a copy after rows have come or gone. `origins` has the former row of all but the `new_rows`."""
        copy = LabelColumns(labels)
        for (build, key), column in self._derived.copy().items():
            copy._derived[build, key] = column.replaced({row: labels[row].get(key) for row in new_rows}, origins)
        if len(labels) - len(new_rows) == len(self._labels):
            copy.keys = self.keys.union(*(labels[row] for row in new_rows))
        return copy
