"""Turns amounts that change over time into rows of means and of steps, for the time in which a cluster was observed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from whypod.core.time import DAY, HOUR, Millis
from whypod.history.gaps import Gap
from whypod.history.waits import Means, Steps

Amounts = Mapping[tuple[str, ...], tuple[float, ...]]
"""The amounts at one moment, by what they are of. A key that is missing has none."""

_CHANGES_PER_BATCH = 200
"""A batch of steps is written again whenever it grows, so a new one begins after this many changes."""


@dataclass(slots=True)
class _Row:
    start: Millis
    end: Millis
    sums: list[float]
    """Each amount times milliseconds."""
    steady: tuple[float, ...] | None
    """The amounts, if they have been the same throughout."""

    def means(self, key: tuple[str, ...]) -> Means:
        amounts = self.steady or tuple(each / (self.end - self.start) for each in self.sums)
        return Means(self.start, self.end, key, amounts)


@dataclass(slots=True)
class _Batch:
    """The steps of all keys in a part of an hour."""

    start: Millis
    end: Millis
    is_needed: bool = False
    """Whether amounts have changed within a row of this hour. Until they do, the rows say all that the steps would."""
    steps: list[Means] = field(default_factory=list)
    _latest: dict[tuple[str, ...], int] = field(default_factory=dict)

    def add(self, start: Millis, end: Millis, current: Amounts) -> None:
        self.end = end
        for key, amounts in current.items():
            index = self._latest.get(key)
            if index is not None and (step := self.steps[index]).end == start and step.amounts == amounts:
                self.steps[index] = Means(step.start, end, key, amounts)
            else:
                self._latest[key] = len(self.steps)
                self.steps.append(Means(start, end, key, amounts))

    @property
    def is_full(self) -> bool:
        """Each batch begins with a step for every key, so one with many keys takes more changes."""
        keys = len(self._latest)
        return self.is_needed and len(self.steps) - keys >= max(_CHANGES_PER_BATCH, keys)


class Meter:
    """A key gets about one row for each UTC hour in which its amounts change, and one for a day in which they do not.

    Sums over whole hours are thus exact, however often the amounts change. No row spans a gap or a UTC midnight.
    An hour in which a row's amounts change also gets batches of steps, for sums over a part of that hour.
    """

    def __init__(self, at: Millis, amounts: Amounts) -> None:
        self._current = amounts
        self._metered_until = self._observed_until = at
        self._latest: dict[tuple[str, ...], _Row] = {}
        self._unwritten: dict[tuple[tuple[str, ...], Millis], _Row] = {}
        self._batch = _Batch(at, at)
        self._unwritten_batches: dict[Millis, _Batch] = {}

    def change(self, at: Millis, amounts: Amounts, gaps: Sequence[Gap]) -> None:
        """Note the amounts that hold from a moment on."""
        if amounts != self._current:
            self._accumulate(at, gaps)
            self._current = amounts

    def rows(self, now: Millis, gaps: Sequence[Gap]) -> tuple[list[Means], list[Steps]]:
        """Return the rows and the batches of steps that have begun or grown since the last call."""
        self._accumulate(now, gaps)
        unwritten, self._unwritten = self._unwritten, {}
        batches, self._unwritten_batches = self._unwritten_batches, {}
        steps = [Steps(each.start, each.end, tuple(each.steps)) for each in batches.values()]
        return [row.means(key) for (key, _), row in unwritten.items()], steps

    def _accumulate(self, until: Millis, gaps: Sequence[Gap]) -> None:
        for start, end in _observed_intervals(self._metered_until, until, gaps):
            if start != self._observed_until or start % DAY == 0:
                self._latest.clear()
            self._observed_until = end
            if (is_new_hour := self._batch.start // HOUR != start // HOUR) or self._batch.is_full:
                self._batch = _Batch(start, end, is_needed=not is_new_hour)
            self._batch.add(start, end, self._current)
            for key, amounts in self._current.items():
                row = self._latest.get(key)
                if row and not (row.end == start and row.steady == amounts):
                    if row.start // HOUR == start // HOUR:
                        row.steady, self._batch.is_needed = None, True
                    else:
                        row = None
                if row is None:
                    row = self._latest[key] = _Row(start, end, [0.0] * len(amounts), amounts)
                row.end = end
                row.sums = [total + each * (end - start) for total, each in zip(row.sums, amounts, strict=True)]
                self._unwritten[key, row.start] = row
            if self._batch.is_needed:
                self._unwritten_batches[self._batch.start] = self._batch
        self._metered_until = max(until, self._metered_until)


def _observed_intervals(since: Millis, until: Millis, gaps: Sequence[Gap]) -> Iterator[tuple[Millis, Millis]]:
    """The intervals between `since` and `until` that lie outside the gaps, split at each full hour."""
    for gap_start, gap_end in (*((gap.start, gap.end) for gap in gaps), (until, until)):
        while since < (end := min(gap_start, until, since - since % HOUR + HOUR)):
            yield since, end
            since = end
        since = max(since, gap_end)
