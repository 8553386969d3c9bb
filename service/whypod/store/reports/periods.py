"""A window, cut into days or other periods."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import groupby, pairwise
from typing import Self

import sqlalchemy as sa

from whypod.kube.base import Millis, to_datetime, to_millis
from whypod.store.reports.sql import Expression, number

DAY: Millis = 86_400_000


def utc_midnight(moment: Millis) -> Millis:
    return moment - moment % DAY


@dataclass(frozen=True, slots=True)
class Periods:
    edges: tuple[Millis, ...]
    """Rising. Each period holds from one of them up to, but not at, the next."""

    @classmethod
    def days(cls, since: Millis, until: Millis, zone: tzinfo) -> Self:
        """The first and the last may be parts of days."""
        first, last = (to_datetime(moment).astimezone(zone).date() for moment in (since, until))
        starts = {cls.start_of(first + timedelta(days), zone) for days in range((last - first).days + 1)}
        return cls((since, *sorted(start for start in starts if since < start < until), until))

    @staticmethod
    def start_of(day: date, zone: tzinfo) -> Millis:
        return to_millis(datetime.combine(day, time(), zone))

    @property
    def since(self) -> Millis:
        return self.edges[0]

    @property
    def until(self) -> Millis:
        return self.edges[-1]

    def index_of(self, moment: Expression) -> Expression:
        """One division for each run of equally long periods, so a change of the clocks costs two more branches."""
        branches, first = [], 0
        for length, run in groupby(end - start for start, end in pairwise(self.edges)):
            after = first + len(list(run))
            index = number(first) + (moment - number(self.edges[first])) // number(length)
            branches.append((moment < number(self.edges[after]), index))
            first = after
        return sa.case(*branches)
