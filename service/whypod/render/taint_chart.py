"""The data of the chart that shows when each taint stood in each pool, and when a cluster was not observed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

from whypod.fleet.questions.report_rows import Row
from whypod.fleet.questions.reports import Reports
from whypod.history.reports import Dimension, Periods, Report, ReportQuery

MOST_LANES = 40
_SLICES = 240
_LANE = (Dimension.CLUSTER, Dimension.POOL, Dimension.TAINT)


@dataclass(frozen=True, slots=True)
class Bar:
    """One bar on the time axis. Its start and width are shares of the window."""

    start: float
    width: float
    intensity: float
    """How dark it is drawn, from 0 to 1. There are only a few steps, so that neighbouring bars merge."""


@dataclass(frozen=True, slots=True)
class Lane:
    """One row of the chart: the bars of one taint in one pool."""

    pool: str | None
    taint: str
    node_hours: float
    bars: Sequence[Bar]


@dataclass(frozen=True, slots=True)
class ClusterLanes:
    """The rows of one cluster, and the bars of its gaps."""

    name: str
    lanes: Sequence[Lane]
    gaps: Sequence[Bar]


@dataclass(frozen=True, slots=True)
class TaintChart:
    """The whole chart, with the number of lanes beyond `MOST_LANES` that it leaves out."""

    clusters: Sequence[ClusterLanes]
    left_out: int


def taint_chart(reports: Reports, pool: str | None = None) -> TaintChart:
    # A taint that was added tells more than one that always stood.
    page = reports.page_of(replace(reports.query(Report.TAINTS, _LANE), pool=pool, added_first=True), MOST_LANES)
    chosen = sorted(page.items, key=lane_key)
    names = list(dict.fromkeys(lane_key(row)[0] for row in chosen))
    periods = time_slices(reports)

    def sliced(query: ReportQuery) -> dict[tuple[str, str, str], list[Row]]:
        found = defaultdict(list)
        for row in reports.rows(query):
            found[lane_key(row)].append(row)
        return found

    standing = sliced(
        ReportQuery(Report.TAINTS, periods, names, [Dimension.DAY, *_LANE], [row.group for row in chosen])
    )
    by_cluster = [Dimension.DAY, Dimension.CLUSTER]
    watched = sliced(ReportQuery(Report.OBSERVATION, periods, names, by_cluster, only_unobserved=True))
    clusters = []
    for name, rows in groupby(chosen, key=lambda row: lane_key(row)[0]):
        lanes = [_to_lane(row, standing[lane_key(row)], periods) for row in rows]
        clusters.append(ClusterLanes(name, lanes, gaps_of(watched[name, "", ""], periods)))
    return TaintChart(clusters, page.total_count - len(chosen))


def gap_bars(reports: Reports) -> list[Bar]:
    """Returns the bars for the gaps of a report on one cluster."""
    periods = time_slices(reports)
    return gaps_of(
        list(reports.rows(ReportQuery(Report.OBSERVATION, periods, reports.clusters, [Dimension.DAY]))), periods
    )


def lane_key(row: Row) -> tuple[str, str, str]:
    return row.group.cluster or "", row.group.pool or "", row.group.taint or ""


def time_slices(reports: Reports) -> Periods:
    """Divides the window into the chart's time slices. Where only daily sums are kept, a slice is a day."""
    rolled_up_until = reports.rolled_up_until or reports.since
    days = [edge for edge in reports.days.edges if edge < rolled_up_until]
    start = reports.days.edges[min(len(days), len(reports.days.edges) - 1)]
    step = math.ceil((reports.until - reports.since) / _SLICES)
    return Periods(tuple(dict.fromkeys([*days, *range(start, reports.until, step), reports.until])))


def _to_lane(lane: Row, rows: list[Row], periods: Periods) -> Lane:
    return Lane(lane.group.pool, lane.group.taint or "", lane["node_hours"], lane_bars(rows, "node_hours", periods))


def lane_bars(rows: list[Row], figure: str, periods: Periods) -> list[Bar]:
    """Returns the bars for one figure of the slices' rows. The slice with the most of it per hour is the darkest."""
    lengths: dict[int | None, int] = {index: end - start for index, (start, end) in enumerate(pairwise(periods.edges))}
    rates = {row.group.period: row[figure] / lengths[row.group.period] for row in rows}
    most = max(rates.values(), default=0) or 1
    return list(_bars({period: rate / most for period, rate in rates.items()}, periods))


def gaps_of(rows: list[Row], periods: Periods) -> list[Bar]:
    """Returns the bars for unobserved time, except the short time since a healthy cluster's newest snapshot."""
    unseen = {row.group.period: row for row in rows if row["unobserved_hours"] > 0}
    tail = []
    for period in takewhile(unseen.__contains__, reversed(range(len(periods.edges) - 1))):
        tail.append(period)
        if unseen[period]["observed_hours"]:
            break
    is_usual_lag = sum(unseen[period]["unobserved_hours"] for period in tail) <= 1 / 60
    drawn = unseen.keys() - (tail if is_usual_lag else [])
    return list(_bars({period: 1 - unseen[period]["observed_share"] for period in drawn}, periods))


def _bars(intensities: dict[int | None, float], periods: Periods) -> Iterator[Bar]:
    """Merges neighbouring slices of about the same intensity into bars."""

    def step(index: int) -> float:
        return max(round(intensities[index] * 4), 1) / 4 if index in intensities else 0

    length = periods.until - periods.since
    for intensity, run in groupby(range(len(periods.edges) - 1), key=step):
        indexes = list(run)
        start, end = periods.edges[indexes[0]], periods.edges[indexes[-1] + 1]
        if intensity:
            yield Bar((start - periods.since) / length, (end - start) / length, intensity)
