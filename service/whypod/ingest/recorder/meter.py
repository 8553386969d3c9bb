"""Turns amounts that change over time into a few rows of means, for the time in which a cluster was observed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from whypod.core.time import DAY, HOUR, Millis
from whypod.history.gaps import Gap
from whypod.history.waits import Means

Amounts = Mapping[tuple[str, ...], tuple[float, ...]]
"""The amounts at one moment, by what they are of. A key that is missing has none."""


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


class Meter:
    """A key gets about one row for each UTC hour in which its amounts change, and one for a day in which they do not.

    Sums over whole hours are thus exact, however often the amounts change. No row spans a gap or a UTC midnight.
    """

    def __init__(self, at: Millis, amounts: Amounts) -> None:
        self._current = amounts
        self._metered_until = self._observed_until = at
        self._latest: dict[tuple[str, ...], _Row] = {}
        self._unwritten: dict[tuple[tuple[str, ...], Millis], _Row] = {}

    def change(self, at: Millis, amounts: Amounts, gaps: Sequence[Gap]) -> None:
        """Note the amounts that hold from a moment on."""
        if amounts != self._current:
            self._accumulate(at, gaps)
            self._current = amounts

    def rows(self, now: Millis, gaps: Sequence[Gap]) -> list[Means]:
        """Return the rows that have begun or grown since the last call."""
        self._accumulate(now, gaps)
        unwritten, self._unwritten = self._unwritten, {}
        return [row.means(key) for (key, _), row in unwritten.items()]

    def _accumulate(self, until: Millis, gaps: Sequence[Gap]) -> None:
        for start, end in _observed_intervals(self._metered_until, until, gaps):
            if start != self._observed_until or start % DAY == 0:
                self._latest.clear()
            self._observed_until = end
            for key, amounts in self._current.items():
                row = self._latest.get(key)
                if row and not (row.end == start and row.steady == amounts):
                    if row.start // HOUR == start // HOUR:
                        row.steady = None
                    else:
                        row = None
                if row is None:
                    row = self._latest[key] = _Row(start, end, [0.0] * len(amounts), amounts)
                row.end = end
                row.sums = [total + each * (end - start) for total, each in zip(row.sums, amounts, strict=True)]
                self._unwritten[key, row.start] = row
        self._metered_until = max(until, self._metered_until)


def _observed_intervals(since: Millis, until: Millis, gaps: Sequence[Gap]) -> Iterator[tuple[Millis, Millis]]:
    """The intervals between `since` and `until` that lie outside the gaps, split at each full hour."""
    for gap_start, gap_end in (*((gap.start, gap.end) for gap in gaps), (until, until)):
        while since < (end := min(gap_start, until, since - since % HOUR + HOUR)):
            yield since, end
            since = end
        since = max(since, gap_end)
