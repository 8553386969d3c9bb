"""The report document, apart from its format: its sections, tables and charts, as text without markup."""

from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.text.phrases import counted, listed
from whypod.core.errors import OutOfRangeError
from whypod.fleet.questions.mismatches import taint_mismatches
from whypod.fleet.questions.reports import Reports
from whypod.history.reports import FLAPS_PER_DAY, Report
from whypod.render.document_tables import (
    MOST_ROWS,
    PREVENTION,
    SECONDS_PER_HOUR,
    KeyFigure,
    LinkToWaits,
    ReportReader,
    Table,
)
from whypod.render.numbers import share_of

ABOUT_IDLE = (
    "The room that no pod requested on nodes, while pods waited that only this taint kept off them. A node's room"
    " counts once, however many pods waited for it."
)
_MOST_STATES = 10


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


def build_document(reports: Reports, link_to_waits: LinkToWaits | None = None) -> Document:
    """Reads every report of the window, and arranges them as a document."""
    reader = ReportReader(reports, link_to_waits)
    every_table = {report: reader.tables(report) for report in Report}
    tables = {report: [each for each in found if each.title not in PREVENTION] for report, found in every_table.items()}
    prevention = [each for found in every_table.values() for each in found if each.title in PREVENTION]
    seconds, waits = reader.daily(Report.WAITS)
    pod_hours = [each / SECONDS_PER_HOUR for each in seconds]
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
                Chart("Time per day", "hours held", [each / SECONDS_PER_HOUR for each in held_seconds]),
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
    first, last = reader.days[0], reader.days[-1]
    return Document(
        title=f"Scheduling report, {first}" + ("" if first == last else f" to {last}"),
        subtitle=f"{clusters}, from {reports.time_of(reports.since)} until {reports.time_of(reports.until)}."
        f" Days are those of {reports.zone}. {reports.comparison_note}",
        key_figures=[
            reader.key_figure(Report.WAITS, "count", "waits"),
            reader.key_figure(Report.WAITS, "total_seconds", "pod-hours waited", SECONDS_PER_HOUR),
            reader.key_figure(Report.TAINTS, "additions", "taints added"),
            reader.key_figure(Report.EVICTIONS, "count", "evictions"),
            reader.share_observed(),
        ],
        notes=reports.notes,
        days=reader.days,
        unobserved=list(map(share_of, unobserved, observed)),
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
