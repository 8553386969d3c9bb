"""Computes a report from the roll-ups and the detail after them.

Both have the same columns, and one moment for each cluster divides them, so nothing is counted twice.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import Any

import sqlalchemy as sa

from whypod.core import cursors
from whypod.core.time import DAY
from whypod.history.pages import Page
from whypod.history.reports import Extent, Figures, Group, Grouping, Report, ReportQuery, utc_midnight
from whypod.store.db.database import Query
from whypod.store.db.intervals import FAR
from whypod.store.db.pages import Ordering
from whypod.store.db.tables import clusters
from whypod.store.reports.columns import Groups
from whypod.store.reports.detail_window import Days, DetailWindow, labelled, read_extents
from whypod.store.reports.measures import MEASURES, Measure, detail_parts, summed
from whypod.store.reports.records import RECORD_MEASURES, grouped, read_records
from whypod.store.reports.sql import Expression, constants, number, period_index

_HELPERS = ("rank", "row_count")


def report_page(connection: sa.Connection, question: ReportQuery, first: int, after: str | None) -> Page[Figures]:
    if question.report in RECORD_MEASURES:
        return _page_of(_groups(connection, question), question, first, after)
    if (rows := _rows(connection, question)) is None:
        return Page([], 0, False, None)
    page = _ordering(question, rows).page(connection, sa.select(rows), first, after, count=rows.c.row_count)
    return page.with_items([_figures(question.keys, row._asdict()) for row in page.items])


def report_rows(connection: sa.Connection, question: ReportQuery) -> Iterator[Figures]:
    keys = question.keys
    if question.report in RECORD_MEASURES:
        yield from (_figures(keys, row) for row in _groups(connection, question).rows())
    elif (rows := _rows(connection, question)) is not None:
        query = sa.select(rows).order_by(*_ordering(question, rows).columns)
        with connection.execute(query.execution_options(yield_per=1000)) as result:
            names = list(result.keys())
            yield from (_figures(keys, dict(zip(names, row, strict=True))) for row in result)


def report_tables(
    connection: sa.Connection, question: ReportQuery, groupings: Sequence[Grouping]
) -> list[Page[Figures]]:
    """The first rows of each grouping of a report that has teams. The question has all their dimensions."""
    columns, pages = read_records(connection, question, pinned_extents(connection, question)), []
    for group_by, first in groupings:
        each = replace(question, group_by=group_by)
        groups = grouped(columns, each)
        page = _page_of(groups, each, len(groups) if first is None else first, None)
        pages.append(replace(page, end_cursor=None))
    return pages


def _groups(connection: sa.Connection, question: ReportQuery) -> Groups:
    return grouped(read_records(connection, question, pinned_extents(connection, question)), question)


def _page_of(groups: Groups, question: ReportQuery, first: int, after: str | None) -> Page[Figures]:
    list_name, names = _list_name(question), _ordered_by(question)
    start = 0
    if after is not None:
        types = (int if name in ("period", "rank") else str for name in names)
        start = groups.place_after(names, cursors.decode(after, list_name, *types))
    rows = list(islice(groups.rows(start), first))
    cursor = cursors.encode(list_name, *(rows[-1][name] for name in names)) if rows else None
    return Page([_figures(question.keys, row) for row in rows], len(groups), start + first < len(groups), cursor)


def _list_name(question: ReportQuery) -> str:
    return f"{question.report} by {' '.join(question.keys)}"


def _ordered_by(question: ReportQuery) -> list[str]:
    names = ["period"] if "period" in question.keys else []
    return list(dict.fromkeys([*names, "rank", *question.keys]))


def _ordering(question: ReportQuery, rows: sa.Subquery) -> Ordering:
    return Ordering(_list_name(question), [rows.c[name] for name in _ordered_by(question)])


def _figures(keys: list[str], row: Mapping[str, Any]) -> Figures:
    values = {name: value for name, value in row.items() if name not in _HELPERS}
    group = {key: value for key in keys if (value := values.pop(key)) != ""}
    return Figures(Group(**group), values)


def pinned_extents(connection: sa.Connection, question: ReportQuery) -> list[Extent]:
    extents, pinned = read_extents(connection, question.clusters), question.as_of or {}
    return [replace(each, as_of=pinned.get(each.cluster, each.as_of)) for each in extents]


def _key_columns(question: ReportQuery) -> list[str]:
    return ["cluster_id" if key == "cluster" else key for key in question.keys]


def _parts(connection: sa.Connection, question: ReportQuery, extents: list[Extent]) -> sa.Subquery:
    """The rows of the detail and of the roll-ups, whose amounts add up to the report's."""
    measure = MEASURES[question.report]
    keys = [*_key_columns(question), *measure.needs]
    summed_days = _summed_days(question, extents) if measure.is_summed_ahead else {}
    only, hides_values = question.only, question.hides_taint_values
    window = DetailWindow(connection, question.periods, extents, keys, only, hides_values, summed_days)
    columns = list(dict.fromkeys(["cluster_id", *keys, *measure.amounts]))
    rolled_up = _rolled_up(measure, window, columns, extents, summed_days)
    parts = sa.union_all(*detail_parts(measure, window, columns), rolled_up).subquery()
    if question.pool is not None:
        parts = sa.select(parts).where(parts.c.pool == question.pool).subquery()
    if hides_values:
        return sa.select(*(window.shown(name, parts.c[name]).label(name) for name in columns)).subquery()
    return parts


def _rows(connection: sa.Connection, question: ReportQuery) -> sa.Subquery | None:
    if not (extents := pinned_extents(connection, question)):
        return None
    measure, keys = MEASURES[question.report], _key_columns(question)
    sums = _sums(measure, _parts(connection, question, extents), keys).subquery()
    rank = _rank(question.report, sums)
    if question.added_first:
        rank = sa.case((sums.c.additions > 0, rank - number(FAR)), else_=rank)
    rank = rank.label("rank")
    rows = sa.select(*(c for c in sums.c if c.name != "cluster_id"), rank, sa.func.count().over().label("row_count"))
    if "cluster_id" in keys:
        rows = rows.add_columns(clusters.c.name.label("cluster")).join(clusters, clusters.c.id == sums.c.cluster_id)
    if question.only_unobserved:
        rows = rows.where(sums.c.observed < sums.c.elapsed)
    # Without any grouping, a sum over nothing is one row of nulls.
    return rows.where(sums.c[measure.amounts[0]].is_not(None)).subquery()


def _summed_days(question: ReportQuery, extents: list[Extent]) -> dict[int, Days]:
    """The days of each cluster for which the sums give just what the detail would."""
    periods = question.periods
    since, until = -utc_midnight(-periods.since), utc_midnight(periods.until)
    inner = list(periods.edges[1:-1])
    if "period" in question.keys and any(edge % DAY for edge in inner):
        return {}
    if question.report is Report.FLAPPING and inner != list(
        range(utc_midnight(periods.since) + DAY, periods.until, DAY)
    ):
        return {}
    days = {
        each.cluster_id: (max(since, -utc_midnight(-each.detail_from)), min(until, each.summed_until))
        for each in extents
    }
    return {cluster_id: (start, end) for cluster_id, (start, end) in days.items() if start < end}


def _rolled_up(
    measure: Measure, window: DetailWindow, columns: list[str], extents: list[Extent], summed: dict[int, Days]
) -> Query:
    c, periods = measure.rollup.c, window.periods
    named = {name: period_index(periods, c.at) if name == "period" else c[name] for name in columns}
    pruned = [(each.cluster_id, periods.since, min(periods.until, each.detail_from)) for each in extents]
    stretches = constants(
        "rolled_up", ["cluster_id", "since", "until"], pruned + [(i, *days) for i, days in summed.items()]
    )
    s = stretches.c
    is_inside = (c.cluster_id == s.cluster_id) & (c.at >= s.since) & (c.at < s.until)
    query = sa.select(*labelled(named)).join_from(stretches, measure.rollup, is_inside)
    return query.where(window.wanted(measure.rollup, named))


def _sums(measure: Measure, parts: sa.Subquery, keys: list[str]) -> Query:
    groups = [parts.c[key] for key in keys]
    sums = sa.select(*groups, *summed(measure, parts)).group_by(*groups)
    if not measure.distinct:
        return sums
    texts: list[Expression] = [sa.cast(parts.c[name], sa.Text) for name in measure.needs]
    identity = reduce(lambda left, right: left + "/" + right, texts)
    return sums.add_columns(sa.func.count(identity.distinct()).label(measure.distinct))


def _rank(report: Report, sums: sa.Subquery) -> Expression:
    """The sort key that puts the rows that most need attention first. It is an integer, so a cursor can hold it."""
    c = sums.c
    if report is Report.OBSERVATION:
        return c.observed - c.elapsed
    if report is Report.USAGE:
        share = sa.func.coalesce(c.requested / sa.func.nullif(c.allocatable, 0, type_=sa.Double), 0)
        return -sa.cast(sa.func.round(sa.case((share < 1000, share), else_=1000) * 10_000), sa.BigInteger)
    if report is Report.IDLE:
        return -sa.cast(sa.func.round(c.cpu / 1_000_000), sa.BigInteger)  # In core-seconds.
    return -c[MEASURES[report].amounts[0]]
