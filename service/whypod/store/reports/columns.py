"""Holds waits, stage periods or evictions in memory, so that one reading of them serves any number of groupings.

A database would sort them all by their texts for each grouping, and once more for the percentiles. It also does not
know a record's team or remedy.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import msgspec
import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from whypod.core.lazy import lazy
from whypod.core.time import Millis
from whypod.store.db.columns import Text
from whypod.store.db.intervals import FAR
from whypod.store.reports.sql import JsonArray

Integers = NDArray[np.int64]
Changes = Mapping[tuple[str, str], Sequence[tuple[Millis, Any]]]
"""For each cluster and namespace, the values that it had in order, each with the moment from which it held."""

_PERCENTILES = {"p50": 50, "p95": 95}


def fetch_arrays(
    connection: sa.Connection, rows: sa.Subquery, codes: Mapping[str, dict[Any, int]]
) -> dict[str, Integers]:
    """Read each column as an array. The columns in `codes` hold the code of their value, which is added if new."""
    # One JSON text for each column is several times quicker to fetch than the rows are.
    texts = connection.execute(sa.select(*map(JsonArray, rows.c))).one()
    arrays = {}
    for name, text in zip(rows.c.keys(), texts, strict=True):
        values = msgspec.json.decode(text)
        arrays[name] = np.fromiter(
            map(codes[name].__getitem__, values) if name in codes else values, np.int64, len(values)
        )
    return arrays


def new_codes() -> dict[Any, int]:
    """A mapping that numbers its keys from 0 as they are first looked up."""
    return defaultdict(count().__next__)


def stored_texts(connection: sa.Connection, codes: Iterable[str | None]) -> list[str]:
    unescape = Text().result_processor(connection.dialect, None)
    return [unescape(each) or "" for each in codes]


class Columns:
    """Records as one array for each column. A key is held as its place among the key's sorted values.

    The numbers of a record are:

    - `start` and `end`: its part of the window. Both are the middle of the day for a row of a roll-up.
    - `summed`: the time of a row of a roll-up, and 0 for the detail.
    - `count`: how many records end with it, and `seconds`: their whole length.
    - `to_labels`: how far from `start` and `end` the labels of its namespace are to be looked up.
    """

    def __init__(self, arrays: dict[str, Integers]) -> None:
        self.arrays = arrays
        self.values: dict[str, list[Any]] = {}

    def set_key(self, key: str, codes: Integers, values: Sequence[Any]) -> None:
        """Give each record the value at its code. Values may repeat."""
        self.values[key] = sorted(set(values))
        places = {value: place for place, value in enumerate(self.values[key])}
        self.arrays[key] = np.array([places[value] for value in values], np.int64)[codes]

    def derive(self, key: str, inputs: Sequence[str], function: Callable[..., Any]) -> None:
        """Set a key to a function of others, which is called once for each combination of their values."""
        numbers, combinations = self._combinations(inputs)
        self.set_key(key, numbers, [function(*each) for each in combinations])

    def keep(self, rows: NDArray[Any]) -> None:
        self.arrays = {name: array[rows] for name, array in self.arrays.items()}

    def keep_among(self, key: str, wanted: Iterable[Any]) -> None:
        chosen = set(wanted)
        self.keep(np.array([value in chosen for value in self.values[key]], bool)[self.arrays[key]])

    def cut_into_periods(self, edges: Sequence[Millis]) -> None:
        """Divide each record among the periods that it reaches, and set the key `period`."""
        starts = np.array(edges[:-1], np.int64)
        first, last = (np.searchsorted(starts, each, "right") - 1 for each in self._first_and_last_instants())
        self.set_key("period", self._cut(first, last, starts), range(len(starts)))

    def cut_at_changes(self, key: str, changes: Changes, before_any: Any) -> None:
        """Divide each record where its namespace's value changed, and set the key to that value."""
        numbers, namespaces = self._combinations(["cluster", "namespace"])
        entries = [
            (number, at, value)
            for number, namespace in enumerate(namespaces)
            for at, value in [(-FAR, before_any), *changes.get(namespace, ())]
        ]
        owners, starts = (np.array([each[place] for each in entries], np.int64) for place in (0, 1))
        # A namespace's number and the rank of a moment make one integer, so that one search serves all namespaces.
        moments = np.unique(starts)

        def position(owner: Integers, moment: Integers) -> Integers:
            return owner * (len(moments) + 1) + np.searchsorted(moments, moment, "right")

        positions = position(owners, starts)
        # Most records began after their namespace's last change, and need no search.
        first = (np.searchsorted(owners, np.arange(len(namespaces)), "right") - 1)[numbers]
        last = first.copy()
        instants = [each + self.arrays["to_labels"] for each in self._first_and_last_instants()]
        earlier = np.flatnonzero(instants[0] < starts[first])
        for found, moment in zip((first, last), instants, strict=True):
            found[earlier] = np.searchsorted(positions, position(numbers[earlier], moment[earlier]), "right") - 1
        self.set_key(key, self._cut(first, last, starts), [each[2] for each in entries])

    def _first_and_last_instants(self) -> tuple[Integers, Integers]:
        start = self.arrays["start"]
        return start, np.maximum(self.arrays["end"] - 1, start)

    def _cut(self, first: Integers, last: Integers, starts: Integers) -> Integers:
        """Divide each record among consecutive intervals, and return each piece's interval. The last piece counts.

        A record keeps its place as its last piece, and its other pieces are appended.
        """
        crossing = np.flatnonzero(first < last)
        if not len(crossing):
            return last
        sizes = (last - first)[crossing]
        rows = np.repeat(crossing, sizes)
        intervals = first[rows] + np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        pieces = {name: array[rows] for name, array in self.arrays.items()}
        pieces |= {"start": np.maximum(pieces["start"], starts[intervals]), "end": starts[intervals + 1]}
        pieces["count"][:] = pieces["seconds"][:] = 0
        self.arrays["start"][crossing] = starts[last[crossing]]
        self.arrays = {name: np.concatenate((array, pieces[name])) for name, array in self.arrays.items()}
        return np.concatenate((last, intervals))

    def group_numbers(self, keys: Sequence[str]) -> tuple[Integers, Integers]:
        """The number of each record's group, and one record of each group. Numbers follow the order of the keys."""
        numbers, limit = (self.arrays[keys[0]], len(self.values[keys[0]])) if keys else (self.arrays["count"] * 0, 1)
        for key in keys[1:]:
            size = len(self.values[key])
            if limit * size > 8 * len(numbers):
                numbers, limit = _without_holes(numbers, limit)
            numbers, limit = numbers * size + self.arrays[key], limit * size
        numbers, limit = _without_holes(numbers, limit)
        examples = np.empty(limit, np.int64)
        examples[numbers] = np.arange(len(numbers))
        return numbers, examples

    def values_of(self, key: str, rows: Integers) -> list[Any]:
        return list(map(self.values[key].__getitem__, self.arrays[key][rows].tolist()))

    def _combinations(self, keys: Sequence[str]) -> tuple[Integers, list[tuple[Any, ...]]]:
        numbers, examples = self.group_numbers(keys)
        return numbers, list(zip(*(self.values_of(key, examples) for key in keys), strict=True))

    @lazy
    def time(self) -> Integers:
        """Each record's time within the window. Read it only after the last cut."""
        return self.arrays["end"] - self.arrays["start"] + self.arrays["summed"]

    @lazy
    def shortest_first(self) -> tuple[Integers, Integers, Integers]:
        """The records in the order of their length, with those lengths and their counts. Read it after the last cut."""
        order = np.argsort(self.arrays["seconds"])
        return order, self.arrays["seconds"][order], self.arrays["count"][order]


def _without_holes(numbers: Integers, limit: int) -> tuple[Integers, int]:
    """Renumber from 0 in the same order, and say how many different numbers there are. All are below `limit`."""
    if limit > 8 * len(numbers):
        distinct, places = np.unique(numbers, return_inverse=True)
        return places, len(distinct)
    is_used = np.zeros(limit, bool)
    is_used[numbers] = True
    used = np.flatnonzero(is_used)
    if len(used) == limit:
        return numbers, limit
    places = np.empty(limit, np.int64)
    places[used] = np.arange(len(used))
    return places[numbers], len(used)


@dataclass(frozen=True, slots=True)
class FigureNames:
    """The names of a report's figures. One that is empty is not computed."""

    time: str
    count: str
    workloads: str = ""
    has_percentiles: bool = False


WORKLOAD_KEYS = ("namespace", "workload_kind", "workload_name")


class Groups:
    """The rows of one grouping, in a report's order: by period, then the largest first."""

    def __init__(self, columns: Columns, keys: Sequence[str], names: FigureNames) -> None:
        numbers, self._examples = columns.group_numbers(keys)
        self._columns, self._keys = columns, keys

        def sums(amounts: Integers) -> Integers:
            found = np.zeros_like(self._examples)
            np.add.at(found, numbers, amounts)
            return found

        self._counts = sums(columns.arrays["count"])
        self._figures = ({names.time: sums(columns.time)} if names.time else {}) | {names.count: self._counts}
        if names.workloads:
            _, of_each = columns.group_numbers([*keys, "cluster", *WORKLOAD_KEYS])
            self._figures[names.workloads] = np.bincount(numbers[of_each])
        self._percentiles = self._percentiles_of(numbers) if names.has_percentiles else {}
        self._ranks = -self._figures[names.time or names.count]
        periods = columns.arrays["period"][self._examples] if "period" in keys else np.zeros_like(self._ranks)
        self._order = np.lexsort((self._ranks, periods))

    def _percentiles_of(self, numbers: Integers) -> dict[str, Integers]:
        """A percentile is taken by nearest rank: it is the least length that so many of the waits did not exceed."""
        (by_length, seconds, weights), counts = self._columns.shortest_first, self._counts
        # By group, then by length. NumPy's stable sort takes linear time for small types.
        order = np.argsort(numbers.astype(np.min_scalar_type(len(counts)))[by_length], kind="stable")
        so_far, before = np.cumsum(weights[order]), np.cumsum(counts) - counts
        return {
            name: seconds[order[np.searchsorted(so_far, before + (counts * share + 99) // 100)]] * 1000
            for name, share in _PERCENTILES.items()
        }

    def __len__(self) -> int:
        return len(self._order)

    def rows(self, start: int = 0) -> Iterator[dict[str, Any]]:
        """Yield the keys, figures and rank of each group from that place on."""
        return map(self._row, self._order[start:])

    def place_after(self, names: Sequence[str], last: list[Any]) -> int:
        """The place of the first row that follows the one with these values in the columns that order the rows."""
        return bisect_right(self._order, last, key=lambda group: [self._row(group)[name] for name in names])

    def _row(self, group: int) -> dict[str, Any]:
        columns, example = self._columns, self._examples[group]
        row = {key: columns.values[key][columns.arrays[key][example]] for key in self._keys}
        row |= {name: int(amounts[group]) for name, amounts in self._figures.items()}
        row |= {name: int(each[group]) if self._counts[group] else None for name, each in self._percentiles.items()}
        return row | {"rank": int(self._ranks[group])}
