"""What a report can be asked, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum
from typing import Annotated, Any, Self

from whypod.core.errors import InvalidInputError
from whypod.core.time import DAY, Millis, to_datetime, to_millis
from whypod.history.pages import Page
from whypod.history.teams import Teams
from whypod.history.waits import Period, Wait
from whypod.kube.text_types import Holds, NodeName, Public


def utc_midnight(moment: Millis) -> Millis:
    return moment - moment % DAY


@dataclass(frozen=True, slots=True)
class Periods:
    edges: tuple[Millis, ...]
    """The boundaries, rising. Each period holds from one up to, but not at, the next."""

    @classmethod
    def days(cls, since: Millis, until: Millis, zone: tzinfo) -> Self:
        """Divide a window into the days of a time zone. The first and the last may be partial."""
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


class Report(StrEnum):
    TAINTS = "taints"
    FLAPPING = "flapping"
    WAITS = "waits"
    STAGES = "stages"
    EVICTIONS = "evictions"
    DEVICE_TAINTS = "device-taints"
    DEVICE_EVICTIONS = "device-evictions"
    USAGE = "usage"
    IDLE = "idle"
    OBSERVATION = "observation"


class Dimension(StrEnum):
    DAY = "day"
    CLUSTER = "cluster"
    POOL = "pool"
    NODE = "node"
    TEAM = "team"
    NAMESPACE = "namespace"
    WORKLOAD = "workload"
    STAGE = "stage"
    CAUSE = "cause"
    DETAIL = "detail"
    TAINT = "taint"
    REMEDY = "remedy"


_ALWAYS = (Dimension.DAY, Dimension.CLUSTER)
_OF_PODS = (*_ALWAYS, Dimension.POOL, Dimension.TEAM, Dimension.NAMESPACE, Dimension.WORKLOAD)
GROUPINGS = {
    Report.TAINTS: (*_ALWAYS, Dimension.POOL, Dimension.TAINT),
    Report.FLAPPING: (*_ALWAYS, Dimension.POOL, Dimension.NODE, Dimension.TAINT),
    Report.WAITS: (*_OF_PODS, Dimension.CAUSE, Dimension.TAINT, Dimension.REMEDY),
    Report.STAGES: (
        *_ALWAYS,
        Dimension.TEAM,
        Dimension.NAMESPACE,
        Dimension.WORKLOAD,
        Dimension.STAGE,
        Dimension.CAUSE,
        Dimension.DETAIL,
        Dimension.REMEDY,
    ),
    Report.EVICTIONS: (*_OF_PODS, Dimension.TAINT),
    Report.DEVICE_TAINTS: (*_ALWAYS, Dimension.POOL, Dimension.TAINT),
    Report.DEVICE_EVICTIONS: (*_OF_PODS, Dimension.TAINT),
    Report.USAGE: (*_ALWAYS, Dimension.POOL),
    Report.IDLE: (*_ALWAYS, Dimension.POOL, Dimension.NAMESPACE, Dimension.TAINT),
    Report.OBSERVATION: _ALWAYS,
}
_KEYS = {
    Dimension.DAY: ("period",),
    Dimension.NODE: ("cluster", "node"),
    Dimension.WORKLOAD: ("namespace", "workload_kind", "workload_name"),
}


def keys_of(group_by: Sequence[Dimension]) -> list[str]:
    """The fields of `Group` that these dimensions fill."""
    return list(dict.fromkeys(key for each in Dimension if each in group_by for key in _KEYS.get(each, (each.value,))))


@dataclass(frozen=True, slots=True)
class ReportQuery:
    report: Report
    periods: Periods
    """The window, and what `Dimension.DAY` cuts it into."""
    clusters: Sequence[Public]
    group_by: Sequence[Dimension] = ()
    only: Sequence["Group"] | None = None
    """The groups to compute, in every period, or None for all. A report that has teams takes `among` instead."""
    hides_taint_values: bool = False
    as_of: Mapping[Public, Millis] | None = None
    """Each cluster's newest snapshot when the window was set. A later one would move what lasts out of the window."""
    percentiles: bool = True
    """Whether to compute the percentiles of waits."""
    added_first: bool = False
    """For the report on taints: whether the rows with additions come before the others, however large those are."""
    only_unobserved: bool = False
    """For the report on observation: whether to leave out the rows in which all the time was observed."""
    among: Annotated[Mapping[str, Sequence[str]], Holds.PUBLIC] = field(default_factory=dict)
    """For a report that has teams: the values to keep, by field of `Group`. An empty text stands for None."""
    teams: Teams | None = None
    """It is needed to group or filter by team."""
    remedy_for: Callable[[str, str, str], str] | None = None
    """Names the remedy for a stage, a cause and a taint. It is needed to group or filter by remedy."""
    pool: Public | None = None
    """The one pool to report on, or None for all. It needs `Dimension.POOL`. Empty means the nodes in no pool."""

    def __post_init__(self) -> None:
        offered = GROUPINGS[self.report]
        for dimension in self.group_by:
            if dimension not in offered:
                raise InvalidInputError(
                    f"The {self.report} report cannot be grouped by {dimension}. Choose among: {', '.join(offered)}."
                )

    @property
    def keys(self) -> list[str]:
        """The fields of `Group` that tell its rows apart."""
        return keys_of(self.group_by) + (["resource"] if self.report is Report.USAGE else [])


@dataclass(frozen=True, slots=True, kw_only=True)
class Group:
    """What one row of a report is about. A field is None if it is not grouped by, or what was counted has none."""

    period: int | None = None
    """An index into the question's periods."""
    cluster: Public | None = None
    pool: Public | None = None
    node: NodeName | None = None
    team: Public | None = None
    namespace: Public | None = None
    workload_kind: Public | None = None
    workload_name: Public | None = None
    stage: Public | None = None
    cause: Public | None = None
    detail: Public | None = None
    taint: Annotated[str, Holds.TAINT_TEXT] | None = None
    remedy: Public | None = None
    resource: Public | None = None


@dataclass(frozen=True, slots=True)
class Figures:
    """One row of a report."""

    group: Group
    values: Annotated[Mapping[str, Any], Holds.PUBLIC]
    """Numbers by name, with times in milliseconds. The percentiles of no waits are None."""


Grouping = tuple[Sequence[Dimension], int | None]
"""The dimensions of a table, and how many of its first rows are wanted, or None for all."""


@dataclass(frozen=True, slots=True)
class CountedWaits:
    """The waits that a report counts in a window."""

    page: Page[tuple[Wait, list[Period]]]
    rolled_up: int
    """How many more it counts of which only sums are kept."""
    later: int
    """How many still lasted at the window's end, and so count in a later one."""


@dataclass(frozen=True, slots=True)
class Extent:
    """A cluster's reach: roll-ups cover [kept_from, detail_from), and the detail from there to `as_of`."""

    cluster_id: int
    cluster: Public
    kept_from: Millis
    detail_from: Millis
    as_of: Millis
    imported: bool
    recorded_until: Millis | None
    """How far waits, evictions and usage are recorded, which lags behind the snapshots."""
    summed_until: Millis
    """The end of the roll-ups that some reports have beside their detail."""
    stages_since: Millis | None
    """From when its stages are recorded. None if they never were, as in a history that release 0.1.0 wrote."""
    idle_since: Millis | None
    """The same for the resources that taints kept idle."""

    def lacks_at(self, moment: Millis, recorded_since: Millis | None) -> bool:
        """Whether its history from that moment on has a part from before `stages_since`, or `idle_since`."""
        if self.recorded_until is None:
            return False  # Its first recording will begin with its first snapshot.
        return recorded_since is None or recorded_since > max(moment, self.kept_from)

    def has_only_hourly_usage_at(self, moment: Millis) -> bool:
        """Whether release 0.1.0 recorded that moment of the detail. The steps of usage begin with `idle_since`."""
        return self.detail_from < moment < (self.idle_since or self.recorded_until or 0)

    def middle_of_day(self, moment: Millis) -> Millis:
        """The moment at which that UTC day counts, once it is rolled up."""
        midnight = utc_midnight(moment)
        return (max(midnight, self.kept_from) + midnight + DAY) // 2

    def edge_for(self, moment: Millis) -> Millis:
        """Where a window's edge comes to lie, given that a rolled-up day counts whole or not at all."""
        if not self.kept_from < moment < self.detail_from:
            return moment
        midnight = utc_midnight(moment)
        return max(midnight, self.kept_from) if moment <= self.middle_of_day(moment) else midnight + DAY


FLAPS_PER_DAY = 3
"""A node flaps on a day on which it gets the same taint this many times."""
