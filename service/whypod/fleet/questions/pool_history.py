"""The question `pool-history`: what taints kept idle in a window, and how much of a pool was requested."""

from collections.abc import Sequence
from dataclasses import replace

from whypod.core.time import format_time
from whypod.fleet.questions.pools import find_pools
from whypod.fleet.questions.report_window import ReportWindow
from whypod.fleet.questions.reports import Reports
from whypod.fleet.request_context import RequestContext
from whypod.history.pages import LARGEST_PAGE
from whypod.history.reports import Dimension, Report, ReportQuery
from whypod.questions.pools import DailyUsage, IdleRow, IdleRows, PoolHistory, PoolHistoryQuery


def pool_query(reports: Reports, report: Report, pool: str | None, group_by: Sequence[Dimension]) -> ReportQuery:
    """Returns the query for the rows of one pool, or of all for None. An empty name means the nodes in no pool."""
    query = reports.query(report, [Dimension.CLUSTER, Dimension.POOL, *group_by])
    return replace(query, pool=pool)


def answer_pool_history(request: RequestContext, query: PoolHistoryQuery) -> PoolHistory:
    window = ReportWindow.read_relative(request, query.since, query.until, None, None)
    reports = Reports(request, window, request.clusters_of(query))
    idle = reports.page_of(pool_query(reports, Report.IDLE, query.pool, [Dimension.TAINT]), LARGEST_PAGE)
    usage = list(reports.rows(pool_query(reports, Report.USAGE, query.pool, [Dimension.DAY]))) if query.pool else []
    if query.pool and not usage:
        # This raises for a misspelt name, which must not read as a pool in which nothing stood idle.
        find_pools(request, reports.clusters, query.pool, None, 0, None)
    return PoolHistory(
        since=format_time(reports.since),
        until=format_time(reports.until),
        notes=reports.notes_on(Report.IDLE),
        idle=IdleRows(
            [
                IdleRow(
                    row.group.cluster or "", row.group.pool, row.group.taint or "", *map(row.__getitem__, row.values)
                )
                for row in idle.items
            ],
            idle.total_count,
        ),
        usage=[
            DailyUsage(
                str(row.day),
                row.group.cluster or "",
                row.group.resource or "",
                row["requested_hours"],
                row["allocatable_hours"],
                row.values["requested_share"],
            )
            for row in usage
        ],
        stale_clusters=reports.stale_clusters,
    )
