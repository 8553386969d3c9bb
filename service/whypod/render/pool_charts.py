"""The data of the charts on pools: when taints kept resources idle, and how much of a pool was requested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from whypod.core.grouping import grouped
from whypod.core.time import DAY, HOUR
from whypod.fleet.questions.pool_history import pool_query
from whypod.fleet.questions.report_rows import Row
from whypod.fleet.questions.reports import Reports
from whypod.history.reports import Dimension, Periods, Report, ReportQuery
from whypod.kube.quantity import is_measured_in_bytes
from whypod.render.taint_chart import MOST_LANES, Bar, gaps_of, lane_bars, lane_key, time_slices


@dataclass(frozen=True, slots=True)
class IdleLane:
    """One row of the chart: when a taint kept resources of one pool idle, and the sums over the window."""

    row: Row
    taint: str
    bars: Sequence[Bar]
    gaps: Sequence[Bar]


@dataclass(frozen=True, slots=True)
class IdleChart:
    """The lanes with the most idle CPU, and the number of those beyond `MOST_LANES`."""

    lanes: Sequence[IdleLane]
    left_out: int


@dataclass(frozen=True, slots=True)
class Step:
    """The mean amounts in one slice of time. Its start and width are shares of the window."""

    start: float
    width: float
    requested: float
    allocatable: float


@dataclass(frozen=True, slots=True)
class UsageChart:
    """One resource of a pool over time, in cores, GiB or units."""

    resource: str
    unit: str
    requested_share: float | None
    steps: Sequence[Step]


def _slices(reports: Reports) -> Periods:
    """The chart's time slices. Those of a window of several days are whole hours, which are much quicker to sum."""
    periods = time_slices(reports)
    if reports.until - reports.since <= 2 * DAY:
        return periods
    hours = {edge - edge % HOUR for edge in periods.edges[1:-1]}
    return Periods((periods.since, *sorted(each for each in hours if each > periods.since), periods.until))


def idle_chart(reports: Reports, pool: str | None = None) -> IdleChart:
    query = pool_query(reports, Report.IDLE, pool, [Dimension.TAINT])
    page = reports.page_of(query, MOST_LANES)
    if not page.items:
        return IdleChart([], 0)
    periods, names = _slices(reports), sorted({lane_key(row)[0] for row in page.items})
    by_time = replace(query, periods=periods, clusters=names, group_by=[Dimension.DAY, *query.group_by])
    slices = grouped(reports.rows(replace(by_time, only=[row.group for row in page.items])), lane_key)
    watched = reports.rows(ReportQuery(Report.OBSERVATION, periods, names, [Dimension.DAY, Dimension.CLUSTER]))
    gaps = {name: gaps_of(rows, periods) for name, rows in grouped(watched, lambda row: row.group.cluster).items()}
    lanes = [
        IdleLane(
            row,
            row.group.taint or "",
            lane_bars(slices.get(lane_key(row), []), "cpu_hours", periods),
            gaps.get(row.group.cluster, []),
        )
        for row in page.items
    ]
    return IdleChart(lanes, page.total_count - len(lanes))


def usage_charts(reports: Reports, pool: str) -> list[UsageChart]:
    """Returns a chart for each resource of one cluster's pool, CPU and memory first."""
    periods = _slices(reports)
    watched = reports.rows(ReportQuery(Report.OBSERVATION, periods, reports.clusters, [Dimension.DAY]))
    observed_hours = {row.group.period: row["observed_hours"] for row in watched}
    rows = reports.rows(replace(pool_query(reports, Report.USAGE, pool, [Dimension.DAY]), periods=periods))
    by_resource = grouped(rows, lambda row: row.group.resource or "")
    names = sorted(by_resource, key=lambda name: (name not in ("cpu", "memory"), name))
    return [_usage_chart(name, by_resource[name], periods, observed_hours) for name in names]


def _usage_chart(resource: str, rows: list[Row], periods: Periods, observed: dict[int | None, float]) -> UsageChart:
    unit, size = ("GiB", 2**30) if is_measured_in_bytes(resource) else ("cores" if resource == "cpu" else "units", 1)
    length, steps = periods.until - periods.since, list[Step]()
    for row in rows:
        index = row.group.period or 0
        start, end = periods.edges[index : index + 2]
        # Usage is recorded only while the cluster is observed, so a gap must not lower the mean.
        hours = observed.get(index) or (end - start) / HOUR
        means = (round(row[name] / hours / size, 2) for name in ("requested_hours", "allocatable_hours"))
        step = Step((start - periods.since) / length, (end - start) / length, *means)
        if steps and _continues(steps[-1], step):
            steps[-1] = replace(steps[-1], width=steps[-1].width + step.width)
        else:
            steps.append(step)
    requested, allocatable = (sum(row[name] for row in rows) for name in ("requested_hours", "allocatable_hours"))
    return UsageChart(resource, unit, requested / allocatable if allocatable else None, steps)


def _continues(step: Step, following: Step) -> bool:
    is_adjacent = abs(step.start + step.width - following.start) < 1e-9
    return is_adjacent and (step.requested, step.allocatable) == (following.requested, following.allocatable)
