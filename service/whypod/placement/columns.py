"""Columns of codes, which turn a question about every row into a few array operations."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from whypod.kube.selectors import Requirement

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Indexes = NDArray[np.intp]

NO_ROWS: Indexes = np.empty(0, np.intp)
V = TypeVar("V", bound=Hashable)


def rows(mask: Mask) -> list[int]:
    listed: list[int] = np.flatnonzero(mask).tolist()
    return listed


def first_rows(mask: Mask, count: int) -> list[int]:
    listed: list[int] = np.flatnonzero(mask)[:count].tolist()
    return listed


def totals(indexes: Indexes, amounts: Numbers, size: int) -> Numbers:
    """The sum of the amounts at each index. Unlike `bincount`, it stays in integers."""
    result = np.zeros(size, np.int64)
    np.add.at(result, indexes, amounts)
    return result


class Column(Generic[V]):
    """One value for each row, held as an index into the list of distinct values."""

    def __init__(self, values: Iterable[V]) -> None:
        code_of: dict[V, int] = {}
        self.codes: Indexes = np.array([code_of.setdefault(value, len(code_of)) for value in values], np.intp)
        self.code_of = code_of
        self.values = list(code_of)

    def __getitem__(self, row: int) -> V:
        return self.values[int(self.codes[row])]

    def among(self, wanted: Iterable[V]) -> Mask:
        accepted = np.zeros(len(self.values), np.bool_)
        accepted[[self.code_of[value] for value in wanted if value in self.code_of]] = True
        return accepted[self.codes]

    def where(self, accepts: Callable[[V], bool]) -> Mask:
        return np.fromiter(map(accepts, self.values), np.bool_, len(self.values))[self.codes]

    @cached_property
    def present(self) -> Mask:
        """The rows whose value is not None."""
        return self.where(lambda value: value is not None)

    def totals(self, amounts: Numbers | Mask) -> Numbers:
        """The sum of the amounts for each distinct value. Meant for counts, which a float holds exactly."""
        return np.bincount(self.codes, amounts, len(self.values)).astype(np.int64)

    def domain_totals(self, amounts: Numbers | Mask) -> Numbers:
        """For each row, the sum over all the rows that share its value. Zero for a row without one."""
        return self.totals(amounts)[self.codes] * self.present

    def counts(self, mask: Mask) -> dict[V, int]:
        """How many of the masked rows have each value, most first."""
        counts = self.totals(mask)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {self.values[code]: int(counts[code]) for code in order.tolist()}

    def rows_with(self, codes: Sequence[int] | Indexes) -> Indexes:
        """The rows that have one of these codes, at a cost that follows their number."""
        order, starts = self._inverted
        wanted = np.asarray(codes, np.intp)
        first, sizes = starts[wanted], starts[wanted + 1] - starts[wanted]
        found: Indexes = order[np.repeat(first - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())]
        return found

    @cached_property
    def first_rows(self) -> list[int]:
        """The first row that has each distinct value."""
        order, starts = self._inverted
        first: list[int] = order[starts[:-1]].tolist()
        return first

    @cached_property
    def _inverted(self) -> tuple[Indexes, Indexes]:
        sizes = np.bincount(self.codes, minlength=len(self.values))
        return np.argsort(self.codes, kind="stable"), np.concatenate(([0], np.cumsum(sizes)))


class LabelColumns:
    """A column for each label key, made when it is first asked for."""

    def __init__(self, labels: Sequence[Mapping[str, str]]) -> None:
        self._labels = labels
        self._columns: dict[str, Column[str | None]] = {}

    def __getitem__(self, key: str) -> Column[str | None]:
        if key not in self._columns:
            # Keys come from callers too, so one that no row has must not take up memory.
            if key not in self.keys:
                return self._blank
            self._columns[key] = Column(labels.get(key) for labels in self._labels)
        return self._columns[key]

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset().union(*self._labels)

    @cached_property
    def _blank(self) -> Column[str | None]:
        return Column([None] * len(self._labels))

    def meeting(self, requirement: Requirement) -> Mask:
        column = self[requirement.key]
        match requirement.operator:
            case "In":
                return column.among(requirement.values)
            case "NotIn":
                return ~column.among(requirement.values)
            case "Exists":
                return column.present
            case "DoesNotExist":
                return ~column.present
        return column.where(requirement.accepts)

    def meeting_all(self, requirements: Iterable[Requirement]) -> Mask:
        mask = np.ones(len(self._labels), np.bool_)
        for requirement in requirements:
            mask &= self.meeting(requirement)
        return mask

    def replaced(self, changes: Mapping[int, Mapping[str, str]]) -> "LabelColumns":
        """A copy with other labels on some rows. It keeps the columns that this leaves alone."""
        labels = list(self._labels)
        touched: set[str] = set()
        for row, new in changes.items():
            touched.update(key for key, _ in new.items() ^ labels[row].items())
            labels[row] = new
        if not touched:
            return self
        copy = LabelColumns(labels)
        copy._columns = {key: column for key, column in list(self._columns.items()) if key not in touched}
        copy.keys = self.keys | touched
        return copy
