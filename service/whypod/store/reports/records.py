"""The reports on records that belong to a namespace: waits, stage periods and evictions.

The database only selects the records and the rows of their roll-ups. `columns` cuts, groups and sums them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from whypod.core.deadlines import check_deadline
from whypod.core.time import DAY
from whypod.history.reports import Extent, Periods, Report, ReportQuery
from whypod.history.stages import Stage
from whypod.history.teams import UNKNOWN_TEAM
from whypod.kube.taints import STAMPED_TAINTS
from whypod.kube.visibility import HIDDEN_VALUE
from whypod.store.db import tables
from whypod.store.db.database import Condition, Query, chunks
from whypod.store.reports.columns import (
    WORKLOAD_KEYS,
    Columns,
    FigureNames,
    Groups,
    Integers,
    fetch_arrays,
    new_codes,
    stored_texts,
)
from whypod.store.reports.detail_window import DetailWindow, Expressions, labelled
from whypod.store.reports.namespace_labels import label_changes
from whypod.store.reports.sql import constants, number

_CLUSTER_DAYS_PER_BATCH = 800
"""How much one statement fetches. It bounds the memory that the records' texts take."""
_NUMBERS = ("start", "end", "summed", "count", "seconds", "to_labels")
_FILTERED_IN_SQL = (*WORKLOAD_KEYS, "cause")
_MOST_VALUES_IN_SQL = 100


@dataclass(frozen=True, slots=True)
class RecordMeasure:
    """How one report on records is computed. Its roll-up table has the keys, and the figures that are summed."""

    rollup: sa.Table
    keys: Expressions
    detail: Callable[[DetailWindow, Expressions], list[Query]]
    """Selects these columns of the records in a window, with `cluster_id`, `start` and `end`."""
    figures: FigureNames
    batches_at_once: int = 1
    """More than one for records that are rare, where building a statement takes longer than running it."""


def _columns(table: sa.Table, *names: str) -> Expressions:
    return {name: table.c[name] for name in (*WORKLOAD_KEYS, *names)}


def _spans(index: sa.Index, window: DetailWindow, columns: Expressions) -> list[Query]:
    assert index.table is not None
    c, b = index.table.c, window.bounds.c
    times = {"start": c.start_at, "end": sa.func.coalesce(c.end_at, b.as_of)}
    return window.overlapping(index, [b.cluster_id, *labelled({**columns, **times})], window.wanted(index.table, {}))


def _evictions(is_wanted: Condition, window: DetailWindow, columns: Expressions) -> list[Query]:
    at = tables.evictions.c.at
    events = window.events(tables.evictions, at, {}, is_wanted)
    return [events.with_only_columns(window.bounds.c.cluster_id, *labelled({**columns, "start": at, "end": at}))]


def _stage_keys() -> Expressions:
    c = tables.stage_periods.c
    # The details of the scheduler's causes may hold what a scope hides. The report on waits has those.
    is_of_scheduler = c.stage.in_([Stage.SCHEDULING.value, Stage.AWAITING_CAPACITY.value])
    return {**_columns(tables.stage_periods, "stage", "cause"), "detail": sa.case((~is_of_scheduler, c.detail))}


def _of_evictions(rollup: sa.Table, is_wanted: Condition) -> RecordMeasure:
    keys = _columns(tables.evictions, "pool", "taint")
    return RecordMeasure(rollup, keys, partial(_evictions, is_wanted), FigureNames("", "evictions"), 4)


RECORD_MEASURES = {
    Report.WAITS: RecordMeasure(
        tables.daily_waits,
        _columns(tables.waits, "pool", "cause", "taint"),
        partial(_spans, tables.waits_by_moment),
        FigureNames("waited", "waits", has_percentiles=True),
    ),
    Report.STAGES: RecordMeasure(
        tables.daily_stages,
        _stage_keys(),
        partial(_spans, tables.stage_periods_by_moment),
        FigureNames("held", "periods", "workloads"),
    ),
    Report.EVICTIONS: _of_evictions(tables.daily_evictions, tables.evictions.c.device.is_(None)),
    Report.DEVICE_EVICTIONS: _of_evictions(tables.daily_device_evictions, tables.evictions.c.device.is_not(None)),
}


def read_records(
    connection: sa.Connection, question: ReportQuery, extents: Sequence[Extent], *, with_ids: bool = False
) -> Columns:
    """The records of a report that pass its filters, with all the keys by which it is grouped.

    `with_ids` is for waits. It adds the numbers `id`, which is 0 for a row of a roll-up, and `began`.
    """
    among = {**question.among, **({} if question.pool is None else {"pool": [question.pool]})}
    measure, keys = RECORD_MEASURES[question.report], {*question.keys, *among}
    needed = keys | {"namespace"} if "team" in keys else set(keys)
    needed |= {"stage", "cause", "taint"} if "remedy" in keys else set()
    needed |= set(WORKLOAD_KEYS) if measure.figures.workloads else set()
    stored = [key for key in measure.keys if key in needed]
    columns = _fetch(connection, measure, question.periods, extents, stored, among, with_ids)
    if "remedy" in keys:
        remedy_for = question.remedy_for
        assert remedy_for is not None
        if question.report is Report.STAGES:
            columns.derive("remedy", ["stage", "cause"], lambda stage, cause: remedy_for(stage, cause, ""))
        else:
            columns.derive("remedy", ["cause", "taint"], partial(remedy_for, ""))
    if "taint" in stored and question.hides_taint_values:
        columns.derive("taint", ["taint"], partial(_with_value, f"={HIDDEN_VALUE}"))
    if "team" in keys:
        assert question.teams is not None
        columns.cut_at_changes("team", question.teams.changes, UNKNOWN_TEAM)
    for key, wanted in among.items():
        columns.keep_among(key, wanted)
    if "period" in keys:
        columns.cut_into_periods(question.periods.edges)
    return columns


def grouped(columns: Columns, question: ReportQuery) -> Groups:
    names = RECORD_MEASURES[question.report].figures
    return Groups(columns, question.keys, names if question.percentiles else replace(names, has_percentiles=False))


def insert_day(connection: sa.Connection, extent: Extent, day: Periods) -> None:
    """Roll up one day of a cluster's records. They are cut where the labels of their namespace changed."""
    changes = label_changes(connection, [extent.cluster], day.since, day.until, lambda labels: labels)
    moments = {key: [(at, max(at, day.since)) for at, _ in each] for key, each in changes.items()}
    same = {"cluster_id": extent.cluster_id, "at": extent.middle_of_day(day.since)}
    for measure in RECORD_MEASURES.values():
        keys, names = [*measure.keys, "labelled_at"], FigureNames(measure.figures.time, measure.figures.count)
        columns = _fetch(connection, measure, day, [extent], list(measure.keys), {}, with_ids=False)
        columns.cut_at_changes("labelled_at", moments, day.since)
        if measure.figures.has_percentiles:
            lengths, codes = np.unique(columns.arrays["seconds"], return_inverse=True)
            columns.set_key("seconds", codes, list(map(_two_digits, lengths.tolist())))
            keys.append("seconds")
        for rows in chunks(Groups(columns, keys, names).rows(), 5000):
            stored = [{name: value for name, value in row.items() if name != "rank"} | same for row in rows]
            connection.execute(measure.rollup.insert(), stored)


def _two_digits(seconds: int) -> int:
    """Round a wait's length to two significant digits, which is off by less than 5%, to make histogram buckets."""
    step: int = 10 ** max(len(str(seconds)) - 2, 0)
    return (seconds + step // 2) // step * step


def _with_value(value: str, taint: str) -> str:
    """Replace `=value` in a taint's text, if it has one."""
    key, equals, rest = taint.partition("=")
    return f"{key}{value}:{rest.rpartition(':')[2]}" if equals else taint


def _without_stamp(taint: str) -> str:
    is_stamped = STAMPED_TAINTS.get(taint.partition("=")[0]) == taint.rpartition(":")[2]
    return _with_value("", taint) if is_stamped else taint


def _fetch(
    connection: sa.Connection,
    measure: RecordMeasure,
    periods: Periods,
    extents: Sequence[Extent],
    keys: Sequence[str],
    among: Mapping[str, Sequence[str]],
    with_ids: bool,
) -> Columns:
    codes = {key: new_codes() for key in keys}
    ids = {"id": tables.waits.c.id} if with_ids else {}
    parts: list[dict[str, Integers]] = []

    def fetched(*queries: Query) -> dict[str, Integers]:
        check_deadline()
        rows = sa.union_all(*queries).subquery()
        few = (key for key in _FILTERED_IN_SQL if key in among and len(among[key]) <= _MOST_VALUES_IN_SQL)
        chosen = sa.select(rows).where(*(rows.c[key].in_(among[key]) for key in few))
        return fetch_arrays(connection, chosen.subquery(), codes)

    # Each cluster's detail begins at a moment of its own.
    since = np.zeros(max((each.cluster_id for each in extents), default=0) + 1, np.int64)
    for each in extents:
        since[each.cluster_id] = max(periods.since, each.detail_from)
    cluster_days = _CLUSTER_DAYS_PER_BATCH * measure.batches_at_once
    for some in chunks(extents, max(cluster_days * DAY // max(periods.until - periods.since, DAY), 1)):
        window = DetailWindow(connection, periods, some, keys)
        if any(each.detail_from < periods.until for each in some):
            arrays = fetched(*measure.detail(window, {key: measure.keys[key] for key in keys} | ids))
            parts.append(arrays | _clipped(arrays, since[arrays["cluster_id"]], periods))
        if pruned := [each for each in some if max(each.kept_from, periods.since) < each.detail_from]:
            parts.append(fetched(_rolled_up(measure, window, pruned, keys, with_ids)))

    def joined(name: str) -> Integers:
        return np.concatenate([np.empty(0, np.int64), *(part.pop(name) for part in parts)])

    columns = Columns({name: joined(name) for name in (*_NUMBERS, *(("id", "began") if with_ids else ()))})
    names = {each.cluster_id: each.cluster for each in extents}
    columns.set_key("cluster", joined("cluster_id"), [names.get(each, "") for each in range(len(since))])
    for key in keys:
        texts = stored_texts(connection, codes[key])
        columns.set_key(key, joined(key), list(map(_without_stamp, texts)) if key == "taint" else texts)
    return columns


def _clipped(detail: Mapping[str, Integers], since: Integers, periods: Periods) -> dict[str, Integers]:
    """The numbers of records of the detail. One is counted if it ends within the window."""
    began, end = detail["start"], detail["end"]
    start, count = np.maximum(began, since), (end <= periods.until).astype(np.int64)
    return {
        "began": began,
        "start": start,
        "end": np.maximum(np.minimum(end, periods.until), start),
        "count": count,
        # Kubernetes gives a pod's creation in whole seconds, so a finer length would say no more.
        "seconds": np.maximum(end - began + 500, 0) // 1000 * count,
        "summed": np.zeros_like(start),
        "to_labels": np.zeros_like(start),
    }


def _rolled_up(
    measure: RecordMeasure, window: DetailWindow, extents: Sequence[Extent], keys: Sequence[str], with_ids: bool
) -> Query:
    c, periods, figures = measure.rollup.c, window.periods, measure.figures
    reach = [(each.cluster_id, each.kept_from, min(periods.until, each.detail_from)) for each in extents]
    stretches = constants("rolled_up", ["cluster_id", "kept_from", "until"], reach)
    s = stretches.c
    # An earlier release did not cut its rows at changes of labels, and deleted the versions that ended with the detail.
    # A version that it left, and that held when the day began, thus held all day.
    midnight = c.at - c.at % number(DAY)
    labelled_at = sa.func.coalesce(c.labelled_at, sa.case((midnight < s.kept_from, s.kept_from), else_=midnight))
    named: dict[str, Any] = {
        **{key: c[key] for key in ("cluster_id", *keys)},
        "start": c.at,
        "end": c.at,
        "to_labels": labelled_at - c.at,
        "count": c[figures.count],
        "summed": c[figures.time] if figures.time else number(0),
        "seconds": c.seconds if figures.has_percentiles else number(0),
        **({"id": number(0), "began": c.at} if with_ids else {}),
    }
    is_inside = (c.cluster_id == s.cluster_id) & (c.at >= number(periods.since)) & (c.at < s.until)
    query = sa.select(*labelled(named)).join_from(stretches, measure.rollup, is_inside)
    return query.where(window.wanted(measure.rollup, {}))
