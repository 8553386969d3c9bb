"""The tables and key figures of the report document: which there are, their columns, and reading them from the reports.

Tables hold only the largest rows, so the document does not grow with the fleet.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from heapq import nlargest
from itertools import islice
from typing import TypeVar

from whypod.core.time import HOUR, SECOND
from whypod.fleet.questions.report_rows import Row, public_name, with_previous
from whypod.fleet.questions.reports import Reports, has_teams
from whypod.history.pages import Page
from whypod.history.reports import Dimension, Grouping, Report, keys_of
from whypod.kube.quantity import is_measured_in_bytes
from whypod.render.numbers import amount, change, decimal_duration, percent, share_of

K = TypeVar("K")
T = TypeVar("T")
LinkToWaits = Callable[[Mapping[str, str | None]], str]
"""Takes the values of a group, by field of `Group`, and gives the address of the waits that count in it."""

MOST_ROWS = 15
SECONDS_PER_HOUR = HOUR // SECOND
_THREADS = 2
_GIB = 2**30


@dataclass(frozen=True, slots=True)
class KeyFigure:
    value: str
    label: str
    change: str = ""
    """How it compares with the window before, if there is one."""
    link: str | None = None


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    names: Sequence[str]
    """The headings of the text columns, which come before the columns of `figures`."""
    figures: Sequence[str]
    rows: Sequence[Sequence[str]]
    bars: Sequence[float]
    """The length of each row's bar, from 0 to 1, which shows its first figure."""
    left_out: int
    links: Sequence[Mapping[str, str]]
    """For each row, the addresses to which its figures lead, by their heading."""


def _resource_hours(row: Row, figure: str) -> str:
    resource = row.group.resource or ""
    if is_measured_in_bytes(resource):
        return f"{amount(row[figure] / _GIB)} GiB-h"
    return f"{amount(row[figure])} {'core-h' if resource == 'cpu' else 'h'}"


@dataclass(frozen=True, slots=True)
class _Columns:
    """The figure columns of a report's tables, by heading, and the figure by which its rows are ranked."""

    ranked_by: str
    cells: dict[str, Callable[[Row], str]]


_COLUMNS = {
    Report.WAITS: _Columns(
        "total_seconds",
        {
            "Pod-hours": lambda row: amount(row["total_seconds"] / SECONDS_PER_HOUR),
            "Waits": lambda row: amount(row["count"]),
            "p50": lambda row: decimal_duration(row.values["p50_seconds"]),
            "p95": lambda row: decimal_duration(row.values["p95_seconds"]),
        },
    ),
    Report.STAGES: _Columns(
        "total_seconds",
        {
            "Hours held": lambda row: amount(row["total_seconds"] / SECONDS_PER_HOUR),
            "Workloads": lambda row: amount(row["workload_count"]),
            "Periods": lambda row: amount(row["count"]),
        },
    ),
    Report.TAINTS: _Columns(
        "node_hours",
        {"Node-hours": lambda row: amount(row["node_hours"]), "Times added": lambda row: amount(row["additions"])},
    ),
    Report.FLAPPING: _Columns(
        "additions",
        {"Times added": lambda row: amount(row["additions"]), "Nodes": lambda row: amount(row["node_count"])},
    ),
    Report.EVICTIONS: _Columns("count", {"Evictions": lambda row: amount(row["count"])}),
    Report.DEVICE_TAINTS: _Columns(
        "device_hours",
        {"Device-hours": lambda row: amount(row["device_hours"]), "Times added": lambda row: amount(row["additions"])},
    ),
    Report.DEVICE_EVICTIONS: _Columns("count", {"Evictions": lambda row: amount(row["count"])}),
    Report.USAGE: _Columns(
        "requested_share",
        {
            "Share": lambda row: percent(row.values["requested_share"]),
            "Requested": lambda row: _resource_hours(row, "requested_hours"),
            "Allocatable": lambda row: _resource_hours(row, "allocatable_hours"),
        },
    ),
    Report.IDLE: _Columns(
        "cpu_hours",
        {
            "Core-hours": lambda row: amount(row["cpu_hours"]),
            "GiB-hours": lambda row: amount(row["memory_hours"] / _GIB),
            "GPU-hours": lambda row: amount(row["gpu_hours"]),
            "Pod-hours waited": lambda row: amount(row["pod_hours"]),
        },
    ),
    Report.OBSERVATION: _Columns(
        "observed_share",
        {
            "Observed": lambda row: percent(row.values["observed_share"]),
            "Unobserved hours": lambda row: amount(row["unobserved_hours"]),
        },
    ),
}


def figures_text(report: Report, row: Row) -> str:
    """A row's figures in one line, in the units of the document's tables, each with that of the window before."""
    return ", ".join(
        f"{heading} {cell(row)}{f' (before: {cell(row.previous)})' if row.previous else ''}"
        for heading, cell in _COLUMNS[report].cells.items()
    )


_DAILY = {
    Report.WAITS: ("total_seconds", "count"),
    Report.STAGES: ("total_seconds", "workload_count"),
    Report.TAINTS: ("node_hours", "additions"),
    Report.EVICTIONS: ("count",),
    Report.OBSERVATION: ("observed_hours", "unobserved_hours"),
}
PREVENTION = ("By remedy", "By remedy, pool and taint", "Before a pod reaches the scheduler, and after")
_TABLES = {
    (Report.WAITS, "By team"): "team",
    (Report.WAITS, "By namespace"): "namespace",
    (Report.WAITS, "By cause"): "cause taint",
    (Report.WAITS, "By workload"): "cluster workload",
    (Report.WAITS, "By cluster"): "cluster",
    (Report.WAITS, PREVENTION[0]): "remedy",
    (Report.WAITS, PREVENTION[1]): "remedy pool taint",
    (Report.STAGES, PREVENTION[2]): "remedy",
    (Report.STAGES, "By stage"): "stage",
    (Report.STAGES, "By team"): "team stage",
    (Report.STAGES, "By namespace"): "namespace stage",
    (Report.STAGES, "By cause"): "stage cause detail",
    (Report.STAGES, "By workload"): "cluster workload stage",
    (Report.TAINTS, "By taint"): "taint",
    (Report.FLAPPING, "By node"): "cluster pool node taint",
    (Report.EVICTIONS, "By workload"): "cluster workload taint",
    (Report.DEVICE_TAINTS, "By taint"): "cluster pool taint",
    (Report.DEVICE_EVICTIONS, "Evictions by workload"): "cluster workload taint",
    (Report.USAGE, "By pool"): "cluster pool",
    (Report.IDLE, "By pool and taint"): "cluster pool taint",
    (Report.OBSERVATION, "By cluster"): "cluster",
}
_NOT_COMPARED = {"workload", "pool", "detail"}
"""A table with one of these gets no figures of the window before. Reading them would take as long again."""


def _group_cell(row: Row, column: str) -> str:
    group = row.group
    if column == Dimension.WORKLOAD:
        return f"{group.workload_kind} {group.namespace}/{group.workload_name}"
    return row.words[public_name(column)] or "-"


def _groupings(report: Report) -> dict[str, list[Dimension]]:
    return {title: list(map(Dimension, text.split())) for (of, title), text in _TABLES.items() if of is report}


def _is_compared(report: Report, group_by: Sequence[Dimension]) -> bool:
    return has_teams(report) and _NOT_COMPARED.isdisjoint(group_by)


def _largest(rows: Sequence[Row], figure: str) -> list[Row]:
    """The rows with the largest figure in either window, in their order, so that a group that got better stays."""
    sizes = [max(row[figure], row.previous[figure] if row.previous else 0) for row in rows]
    return [rows[place] for place in sorted(nlargest(MOST_ROWS, range(len(rows)), key=sizes.__getitem__))]


def _comparing_cells(columns: _Columns) -> dict[str, Callable[[Row], str]]:
    """The columns that compare a table's first figure with the window before. Each row must have `previous`."""
    first_cell, figure = next(iter(columns.cells.values())), columns.ranked_by
    return {
        "Before": lambda row: first_cell(row.previous or row),
        "Change": lambda row: change(row[figure], (row.previous or row)[figure]),
    }


@dataclass(frozen=True, slots=True)
class _Reading:
    """What a document shows of one report."""

    pages: Mapping[str, Page[Row]]
    """The rows of its tables, by their title."""
    sums: Sequence[Row]
    """Its rows by day. For the window before, it is one row for all of it."""


class ReportReader:
    """Reads the daily series and the tables of a document from the reports, and from those of the window before."""

    def __init__(self, reports: Reports, link_to_waits: LinkToWaits | None) -> None:
        self._reports, self._link_to_waits = reports, link_to_waits
        self.days = [reports.date_of(start).isoformat() for start in reports.days.edges[:-1]]
        tasks = {(report, False): partial(self._read, report) for report in Report}
        for report in _DAILY:
            if before := reports.previous_for(report):
                tasks[report, True] = partial(self._read_before, before, report)
        _ = reports.teams  # Read once, before the threads would each do so.
        self._readings = run_in_parallel(tasks)

    def _read(self, report: Report) -> _Reading:
        titled = _groupings(report)
        groupings: list[Grouping] = [
            (each, None if _is_compared(report, each) else MOST_ROWS) for each in titled.values()
        ]
        pages = self._reports.tables(report, groupings + ([([Dimension.DAY], None)] if report in _DAILY else []))
        return _Reading(dict(zip(titled, pages, strict=False)), pages[-1].items if report in _DAILY else [])

    def _read_before(self, before: Reports, report: Report) -> _Reading:
        titled = {title: each for title, each in _groupings(report).items() if _is_compared(report, each)}
        *pages, total = before.tables(report, [(each, None) for each in (*titled.values(), [])], percentiles=False)
        return _Reading(dict(zip(titled, pages, strict=True)), total.items)

    def daily(self, report: Report) -> list[list[float]]:
        """Returns a list for each of its figures in `_DAILY`, with a value for each day."""
        rows = {row.group.period: row for row in self._readings[report, False].sums}
        return [[rows[day][name] if day in rows else 0 for day in range(len(self.days))] for name in _DAILY[report]]

    def total(self, report: Report, figure: str, *, before: bool = False) -> float:
        return sum(row[figure] for row in self._readings[report, before].sums)

    def key_figure(self, report: Report, figure: str, label: str, unit: float = 1) -> KeyFigure:
        now, link = self.total(report, figure) / unit, self._link_to_waits
        found = KeyFigure(amount(now), label, link=link({}) if link and label == "waits" else None)
        if (report, True) not in self._readings:
            return found
        before = self.total(report, figure, before=True) / unit
        return replace(found, change=f"{change(now, before)} from {amount(before)}" if before else "none before")

    def share_observed(self) -> KeyFigure:
        def share(before: bool) -> str:
            hours = (self.total(Report.OBSERVATION, name, before=before) for name in _DAILY[Report.OBSERVATION])
            return percent(share_of(*hours))

        return KeyFigure(
            share(False), "of the time observed", f"{share(True)} before" if self._reports.previous else ""
        )

    def tables(self, report: Report) -> list[Table]:
        """Returns those of a report's tables that have any rows."""
        tables, before = [], self._readings.get((report, True))
        for title, page in self._readings[report, False].pages.items():
            names, rows, unread = _TABLES[report, title].split(), page.items, page.total_count - len(page.items)
            if before and title in before.pages:
                rows = list(with_previous(report, rows, before.pages[title].items))
            if "remedy" in names:  # The stages in which pods have a wait have no remedy of their own.
                rows = [row for row in rows if row.group.remedy]
            if shown := _largest(rows, _COLUMNS[report].ranked_by):
                tables.append(self._table(report, title, names, Page(shown, len(rows) + unread, False, None)))
        return tables

    def _links(self, report: Report, title: str, row: Row) -> dict[str, str]:
        if report is not Report.WAITS or self._link_to_waits is None or not row["count"]:
            return {}
        keys = keys_of(_groupings(report)[title])
        return {"Waits": self._link_to_waits({key: getattr(row.group, key) for key in keys})}

    def _table(self, report: Report, title: str, names: Sequence[str], page: Page[Row]) -> Table:
        columns = _COLUMNS[report]
        shown = [name for name in names if name != Dimension.CLUSTER or len(self._reports.clusters) > 1] or names
        shown = [*shown, "resource"] if report is Report.USAGE else shown
        # A table by workload or by node needs no column that counts them.
        cells = {name: cell for name, cell in columns.cells.items() if name.lower().removesuffix("s") not in names}
        cells = dict(islice(cells.items(), 1)) | (_comparing_cells(columns) if page.items[0].previous else {}) | cells
        sizes = [row[columns.ranked_by] for row in page.items]
        full = 1 if columns.ranked_by.endswith("share") else max(sizes, default=0) or 1
        return Table(
            title,
            [name.capitalize() for name in shown],
            list(cells),
            [[*(_group_cell(row, n) for n in shown), *(cell(row) for cell in cells.values())] for row in page.items],
            [min(size / full, 1) for size in sizes],
            page.total_count - len(page.items),
            [self._links(report, title, row) for row in page.items],
        )


def run_in_parallel(tasks: Mapping[K, Callable[[], T]]) -> dict[K, T]:
    """Runs a document's queries in threads, and returns their results by key. They share the caller's deadline.

    They mostly wait for the database, which has several cores.
    """
    pool = ThreadPoolExecutor(_THREADS, "report")
    try:
        futures = {key: pool.submit(copy_context().run, task) for key, task in tasks.items()}
        return {key: future.result() for key, future in futures.items()}
    finally:
        pool.shutdown(cancel_futures=True)
