"""What each report that is summed in SQL counts in the detail. Its roll-up table has columns of the same names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from whypod.core.time import DAY
from whypod.history.reports import FLAPS_PER_DAY, Report
from whypod.kube.taints import STAMPED_TAINTS
from whypod.store.db import tables
from whypod.store.db.columns import Text
from whypod.store.db.database import Query, using
from whypod.store.reports.detail_window import DetailWindow
from whypod.store.reports.sql import Expression, Least, literal_rows, number, total
from whypod.store.reports.steps import sum_cut_hours

_USAGE, _IDLE = ("requested", "allocatable"), ("cpu", "memory", "gpus", "pods")


@dataclass(frozen=True, slots=True)
class Measure:
    """How one report is computed: its roll-up table, and the queries that give the same columns from the detail."""

    rollup: sa.Table
    detail: Callable[[DetailWindow], list[Query]]
    amounts: tuple[str, ...]
    """The columns that are summed."""
    needs: tuple[str, ...] = ()
    """The keys that its figures depend on, however it is grouped."""
    distinct: str = ""
    """The name of a figure that counts the different values of `needs`, if it has one."""
    is_summed_ahead: bool = False
    """Whether a finished day is rolled up at once. Its sums are exact, and spare reading its detail."""

    @property
    def keys(self) -> list[str]:
        return [column.name for column in self.rollup.c if column.name not in ("cluster_id", "at", *self.amounts)]


def _or_empty(column: Expression) -> Expression:
    return sa.func.coalesce(column, "")


def _taint_keys(spans: tables.SpanTable = tables.taint_spans) -> dict[str, Expression]:
    c = spans.table.c
    is_bare = (c.value == "") | c.key.in_(STAMPED_TAINTS)
    text = sa.case((is_bare, c.key), else_=c.key + "=" + c.value) + ":" + c.effect
    return {"pool": _or_empty(c.pool), "taint": sa.type_coerce(text, Text)}


# A node that arrives with a taint, or had it when it was first seen, did not get it then.
_was_added = tables.taint_spans.table.c.last_seen_absent_at.is_not(None)


def _taints(window: DetailWindow) -> list[Query]:
    keys = window.chosen(_taint_keys())
    within = None
    if (taints := window.only_taints) is not None:
        # Testing the key first spares putting the text of every taint together.
        starts = {taint[:end] for taint in taints for end, character in enumerate(taint) if character in "=:"}
        within = tables.taint_spans.table.c.key.in_(starts)
    weights, opening = {"node_time": number(1)}, {"additions": _was_added}
    return [window.spans(tables.taint_spans_by_moment, keys, weights, opening, within=within)]


def _device_taints(window: DetailWindow) -> list[Query]:
    spans = tables.device_taint_spans
    weights, opening = {"device_time": number(1)}, {"additions": spans.table.c.last_seen_absent_at.is_not(None)}
    return [window.spans(tables.device_taint_spans_by_moment, window.chosen(_taint_keys(spans)), weights, opening)]


def _flaps(window: DetailWindow) -> list[Query]:
    spans = tables.taint_spans.table
    keys = {**_taint_keys(), "node": spans.c.node_name, "node_uid": spans.c.node_uid}
    added = using(tables.taint_spans.by_cluster, window.events(spans, spans.c.start_at, keys, _was_added)).subquery()
    counted = sa.select(*added.c, sa.func.count().label("additions")).group_by(*added.c)
    return [counted.having(sa.func.count() >= FLAPS_PER_DAY)]


def _means(table: sa.Table, steps: sa.Table, amounts: tuple[str, ...], window: DetailWindow) -> list[Query]:
    """Sum a table of means over time, and its steps in their place where the window cuts an hour."""
    key_names = [column.name for column in table.primary_key][2:]  # Those after the cluster and the start.
    sums, covered = sum_cut_hours(window, steps)
    rest = window.without(covered)
    keys, since = rest.chosen({name: table.c[name] for name in key_names}), rest.bounds.c.since
    # No row spans a UTC midnight.
    within = table.c.start_at >= since - since % DAY
    means = rest.spans(table, keys, {name: table.c[name] for name in amounts}, within=within)
    if not sums:
        return [means]
    types = {"cluster_id": sa.BigInteger(), "period": sa.BigInteger()}
    rows = literal_rows(window.connection, types | {name: table.c[name].type for name in (*key_names, *amounts)}, sums)
    return [means, sa.select(rows).where(window.wanted(rows, {name: rows.c[name] for name in keys}))]


def _observation(window: DetailWindow) -> list[Query]:
    """Observed and elapsed time. Time between a cluster's first and newest snapshots is observed, except in gaps."""
    b, since, until = window.bounds.c, number(window.periods.since), number(window.periods.until)

    def time_between(start: Expression, end: Expression, observed: Expression, elapsed: int) -> Query:
        columns = (start.label("start_at"), end.label("end_at"), observed.label("observed"))
        rows = sa.select(b.cluster_id, *columns, number(elapsed).label("elapsed")).where(start < end)
        return window.spread(rows.subquery(), [], ["observed", "elapsed"])

    watched = 1 - b.imported
    return [
        time_between(since, Least(b.kept_from, until), number(0), 1),
        time_between(b.since, until, number(0), 1),
        time_between(b.since, Least(b.as_of, until), watched, 0),
        window.spans(tables.gaps, {}, {"observed": -watched, "elapsed": number(0)}),
    ]


_usage = partial(_means, tables.pool_usage, tables.pool_usage_steps, _USAGE)
_idle = partial(_means, tables.pool_idle, tables.pool_idle_steps, _IDLE)

MEASURES = {
    Report.TAINTS: Measure(tables.daily_taints, _taints, ("node_time", "additions"), is_summed_ahead=True),
    Report.FLAPPING: Measure(
        tables.daily_flaps, _flaps, ("additions",), needs=("cluster_id", "node"), distinct="nodes", is_summed_ahead=True
    ),
    Report.DEVICE_TAINTS: Measure(tables.daily_device_taints, _device_taints, ("device_time", "additions")),
    Report.USAGE: Measure(tables.daily_usage, _usage, _USAGE, is_summed_ahead=True),
    Report.IDLE: Measure(tables.daily_idle, _idle, _IDLE, is_summed_ahead=True),
    Report.OBSERVATION: Measure(tables.daily_observation, _observation, ("observed", "elapsed")),
}


def detail_parts(measure: Measure, window: DetailWindow, columns: list[str]) -> list[Query]:
    """The measure's detail with just these columns, in this order, ready for a union."""
    parts = (part.subquery() for part in measure.detail(window))
    return [sa.select(*(part.c[name] for name in columns)) for part in parts]


def summed(measure: Measure, rows: sa.Subquery) -> list[Expression]:
    return [total(rows.c[name]).label(name) for name in measure.amounts]
