"""The report document, apart from its format: its sections, tables and charts, as text without markup.

Tables hold only the largest rows, so the document does not grow with the fleet.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar

from whypod.advice.prevention import Remedy
from whypod.advice.text.phrases import counted, listed
from whypod.core.errors import OutOfRangeError
from whypod.core.time import HOUR, SECOND
from whypod.fleet.questions.mismatches import taint_mismatches
from whypod.fleet.questions.report_rows import Row, empty_row, public_name
from whypod.fleet.questions.reports import Reports, has_teams
from whypod.history.pages import Page
from whypod.history.reports import FLAPS_PER_DAY, Dimension, Grouping, Report, keys_of
from whypod.kube.quantity import is_measured_in_bytes

K = TypeVar("K")
T = TypeVar("T")
LinkToWaits = Callable[[Mapping[str, str | None]], str]
"""Takes the values of a group, by field of `Group`, and gives the address of the waits that count in it."""

MOST_ROWS = 15
ABOUT_IDLE = (
    "The room that no pod requested on nodes, while pods waited that only this taint kept off them. A node's room"
    " counts once, however many pods waited for it."
)
_THREADS = 2
_MOST_STATES = 10
_GIB = 2**30
_SECONDS_PER_HOUR = HOUR // SECOND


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


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    unit: str
    values: Sequence[float]
    """There is one value for each day."""


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    about: str
    tables: Sequence[Table]
    """The list is empty if nothing was recorded."""
    charts: Sequence[Chart] = ()
    has_timeline: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    title: str
    subtitle: str
    key_figures: Sequence[KeyFigure]
    notes: Sequence[str]
    days: Sequence[str]
    unobserved: Sequence[float]
    """The share of the clusters' time that was not observed, for each day."""
    sections: Sequence[Section]


def amount(value: float) -> str:
    """Formats a number for a table: whole from 10 up, and with two significant digits below that."""
    if 0 < value < 0.01:
        return "<0.01"
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def percent(share: float | None) -> str:
    """Formats a share as a percentage. Rounding never gives 100% or 0%."""
    if share is None:
        return "-"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.001 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def _duration(seconds: float | None) -> str:
    """Formats seconds with one decimal. In whole units, as a sentence has them, 119 s would read as 1 min."""
    if seconds is None:
        return "-"
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 60 else (1, "s")
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"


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
            "Pod-hours": lambda row: amount(row["total_seconds"] / _SECONDS_PER_HOUR),
            "Waits": lambda row: amount(row["count"]),
            "p50": lambda row: _duration(row.values["p50_seconds"]),
            "p95": lambda row: _duration(row.values["p95_seconds"]),
        },
    ),
    Report.STAGES: _Columns(
        "total_seconds",
        {
            "Hours held": lambda row: amount(row["total_seconds"] / _SECONDS_PER_HOUR),
            "Workloads": lambda row: amount(row["workload_count"]),
            "Periods": lambda row: amount(row["count"]),
        },
    ),
    Report.TAINTS: _Columns(
        "node_hours",
        {"Node-hours": lambda row: amount(row["node_hours"]), "Times added": lambda row: amount(row["additions"])},
    ),
    Report.FLAPPING: _Columns("additions", {"Times added": lambda row: amount(row["additions"])}),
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


_DAILY = {
    Report.WAITS: ("total_seconds", "count"),
    Report.STAGES: ("total_seconds", "workload_count"),
    Report.TAINTS: ("node_hours", "additions"),
    Report.EVICTIONS: ("count",),
    Report.OBSERVATION: ("observed_hours", "unobserved_hours"),
}
_PREVENTION = ("By remedy", "By remedy, pool and taint", "Before a pod reaches the scheduler, and after")
_TABLES = {
    (Report.WAITS, "By team"): "team",
    (Report.WAITS, "By namespace"): "namespace",
    (Report.WAITS, "By cause"): "cause taint",
    (Report.WAITS, "By workload"): "cluster workload",
    (Report.WAITS, "By cluster"): "cluster",
    (Report.WAITS, _PREVENTION[0]): "remedy",
    (Report.WAITS, _PREVENTION[1]): "remedy pool taint",
    (Report.STAGES, _PREVENTION[2]): "remedy",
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


def change(now: float, before: float) -> str:
    """Formats how a figure differs from that of the window before."""
    if not before:
        return "new" if now else "0%"
    percentage = round((now / before - 1) * 100)
    return f"{percentage:+,}%" if percentage else "0%"


def _group_cell(row: Row, column: str) -> str:
    group = row.group
    if column == Dimension.WORKLOAD:
        return f"{group.workload_kind} {group.namespace}/{group.workload_name}"
    if column == Dimension.REMEDY and group.remedy:
        return Remedy(group.remedy).advice
    return row.labels[public_name(column)] or "-"


def _groupings(report: Report) -> dict[str, list[Dimension]]:
    return {title: list(map(Dimension, text.split())) for (of, title), text in _TABLES.items() if of is report}


@dataclass(frozen=True, slots=True)
class _Reading:
    """What a document shows of one report."""

    pages: Mapping[str, Page[Row]]
    """The rows of its tables, by their title."""
    sums: Sequence[Row]
    """Its rows by day. For the window before, it is one row for all of it."""


class _ReportReader:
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
        groupings: list[Grouping] = [(each, MOST_ROWS) for each in titled.values()]
        pages = self._reports.tables(report, groupings + ([([Dimension.DAY], None)] if report in _DAILY else []))
        return _Reading(dict(zip(titled, pages, strict=False)), pages[-1].items if report in _DAILY else [])

    def _read_before(self, before: Reports, report: Report) -> _Reading:
        of_tables = _groupings(report) if has_teams(report) else {}
        titled = {title: each for title, each in of_tables.items() if _NOT_COMPARED.isdisjoint(each)}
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
            return percent(_share(*hours))

        return KeyFigure(
            share(False), "of the time observed", f"{share(True)} before" if self._reports.previous else ""
        )

    def tables(self, report: Report) -> list[Table]:
        """Returns those of a report's tables that have any rows."""
        tables = []
        for title, page in self._readings[report, False].pages.items():
            names = _TABLES[report, title].split()
            if "remedy" in names:  # The stages in which pods have a wait have no remedy of their own.
                rows = [row for row in page.items if row.group.remedy]
                page = Page(rows, page.total_count - len(page.items) + len(rows), page.has_next, None)
            if page.items:
                tables.append(self._table(report, title, names, page))
        return tables

    def _comparing_cells(self, report: Report, title: str) -> dict[str, Callable[[Row], str]]:
        """The columns that compare a table's first figure with the window before, if it has them."""
        reading, columns = self._readings.get((report, True)), _COLUMNS[report]
        if reading is None or title not in reading.pages:
            return {}
        found, first_cell = {row.group: row for row in reading.pages[title].items}, next(iter(columns.cells.values()))

        def before(row: Row) -> Row:
            return found.get(row.group) or empty_row(report, row.group)

        return {
            "Before": lambda row: first_cell(before(row)),
            "Change": lambda row: change(row[columns.ranked_by], before(row)[columns.ranked_by]),
        }

    def _links(self, report: Report, title: str, row: Row) -> dict[str, str]:
        if report is not Report.WAITS or self._link_to_waits is None or not row["count"]:
            return {}
        keys = keys_of(_groupings(report)[title])
        return {"Waits": self._link_to_waits({key: getattr(row.group, key) for key in keys})}

    def _table(self, report: Report, title: str, names: Sequence[str], page: Page[Row]) -> Table:
        columns = _COLUMNS[report]
        shown = [name for name in names if name != Dimension.CLUSTER or len(self._reports.clusters) > 1] or names
        shown = [*shown, "resource"] if report is Report.USAGE else shown
        cells = {name: cell for name, cell in columns.cells.items() if name != "Workloads" or "workload" not in names}
        cells = dict(islice(cells.items(), 1)) | self._comparing_cells(report, title) | cells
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


def build_document(reports: Reports, link_to_waits: LinkToWaits | None = None) -> Document:
    """Reads every report of the window, and arranges them as a document."""
    reader = _ReportReader(reports, link_to_waits)
    every_table = {report: reader.tables(report) for report in Report}
    tables = {
        report: [each for each in found if each.title not in _PREVENTION] for report, found in every_table.items()
    }
    prevention = [each for found in every_table.values() for each in found if each.title in _PREVENTION]
    seconds, waits = reader.daily(Report.WAITS)
    pod_hours = [each / _SECONDS_PER_HOUR for each in seconds]
    held_seconds, held_workloads = reader.daily(Report.STAGES)
    node_hours, additions = reader.daily(Report.TAINTS)
    observed, unobserved = reader.daily(Report.OBSERVATION)
    sections = [
        Section(
            "Waits",
            "Pod-hours are the time waited within the window. A wait is counted on the day it ends, with its whole"
            " length, under the cause that held longest. One that still lasts counts at the newest snapshot."
            f" A team is the value that the namespace's label {reports.team_label} had at the time.",
            tables[Report.WAITS],
            [Chart("Time waited per day", "pod-hours", pod_hours), Chart("Number per day", "waits", waits)],
        ),
        Section(
            "What would have prevented it",
            "The time waited, by the remedy for each wait's main cause. A wait that had other causes too may have"
            " needed their remedies as well.",
            prevention,
        ),
        Section(
            "Stages",
            "Where workloads were held between being wanted and running, whether or not their pods existed. An hour"
            " counts once, however many pods were held. A normal start is not recorded.",
            tables[Report.STAGES],
            [
                Chart("Time per day", "hours held", [each / _SECONDS_PER_HOUR for each in held_seconds]),
                Chart("Number per day", "workloads held", held_workloads),
            ],
        ),
        Section(
            "Taints",
            "A taint on ten nodes for one hour is ten node-hours. One that a node arrived with was not added.",
            [*tables[Report.TAINTS], *_tables_by_user(reports)],
            [
                Chart("Time under taints per day", "node-hours", node_hours),
                Chart("Taints added per day", "additions", additions),
            ],
            has_timeline=True,
        ),
        Section("Idle behind taints", " ".join([ABOUT_IDLE, *reports.idle_notes]), tables[Report.IDLE]),
        *_mismatch_sections(reports),
        Section(
            "Flapping nodes",
            f"Nodes that got the same taint at least {FLAPS_PER_DAY} times in one day.",
            tables[Report.FLAPPING],
        ),
        Section(
            "Evictions",
            "Pods that a NoExecute taint drove off their node.",
            tables[Report.EVICTIONS],
        ),
        Section(
            "Requested against allocatable",
            "What the pods of each pool requested of what its nodes offered, over the window. The fullest first.",
            tables[Report.USAGE],
        ),
        Section(
            "Time observed",
            "What came and went in unobserved time is missing above. What stood before a gap counts until its end.",
            tables[Report.OBSERVATION],
        ),
    ]
    # Most fleets have no device taints, and get no section about them.
    if of_devices := tables[Report.DEVICE_TAINTS] + tables[Report.DEVICE_EVICTIONS]:
        about = ["A taint on ten devices for one hour is ten device-hours.", *reports.device_notes]
        sections.insert(-2, Section("Device taints", " ".join(about), of_devices))
    clusters = listed(reports.clusters) if len(reports.clusters) <= 3 else counted(len(reports.clusters), "cluster")
    return Document(
        title=f"Scheduling report, {reader.days[0]} to {reader.days[-1]}",
        subtitle=f"{clusters}, from {reports.time_of(reports.since)} until {reports.time_of(reports.until)}."
        f" Days are those of {reports.zone}. {reports.comparison_note}",
        key_figures=[
            reader.key_figure(Report.WAITS, "count", "waits"),
            reader.key_figure(Report.WAITS, "total_seconds", "pod-hours waited", _SECONDS_PER_HOUR),
            reader.key_figure(Report.TAINTS, "additions", "taints added"),
            reader.key_figure(Report.EVICTIONS, "count", "evictions"),
            reader.share_observed(),
        ],
        notes=reports.notes,
        days=reader.days,
        unobserved=list(map(_share, unobserved, observed)),
        sections=sections,
    )


def _tables_by_user(reports: Reports) -> list[Table]:
    """The table of who added and removed taints, if audit logs tell of any and the scope shows users."""
    if not (found := reports.taint_changes_by_user()):
        return []
    shown, skipped = found[:MOST_ROWS], int(len(reports.clusters) == 1)
    rows = [
        [each.cluster, str(each.actor), f"{each.key}:{each.effect}"]
        + [f"{count:,}" for count in (each.changes, each.additions, each.removals)]
        for each in shown
    ]
    table = Table(
        title="By user, without Kubernetes' own components",
        names=["Cluster", "User", "Taint"][skipped:],
        figures=["Changes", "Added", "Removed"],
        rows=[row[skipped:] for row in rows],
        bars=[each.changes / shown[0].changes for each in shown],
        left_out=len(found) - len(shown),
        links=[{} for _ in shown],
    )
    return [table]


def _mismatch_sections(reports: Reports) -> list[Section]:
    """The section on what matched nothing at the window's end, unless that takes too many states or they are pruned."""
    if len(reports.clusters) > _MOST_STATES:
        return []
    try:
        page = taint_mismatches(reports.request, reports.clusters, reports.until - 1, MOST_ROWS, None).page
    except OutOfRangeError:
        return []
    found, skipped = [each.mismatch for each in page.items], int(len(reports.clusters) == 1)
    rows = [
        [view.cluster.name, each.message, f"{each.node_count:,}", f"{len(each.workloads):,}"][skipped:]
        for view, each in zip(page.items, found, strict=True)
    ]
    title, most_nodes = "Taints and tolerations that match nothing", max([1, *(each.node_count for each in found)])
    table = Table(
        title=title,
        names=["Cluster", "Mismatch"][skipped:],
        figures=["Nodes", "Workloads"],
        rows=rows,
        bars=[each.node_count / most_nodes for each in found],
        left_out=page.total_count - len(rows),
        links=[{} for _ in rows],
    )
    return [Section(title, "As of the window's end. Taints that come and go are left out.", [table] if rows else [])]


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part else 0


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
