"""The rows of each report, in the names and units that every front end shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from datetime import date

from whypod.advice.prevention import Remedy
from whypod.advice.text.code_words import cause_words, stage_words
from whypod.core.time import HOUR, SECOND
from whypod.history.reports import Figures, Group, Report


def public_name(key: str) -> str:
    """Returns the API's name for a field of `Group`. There, `cluster` and `node` would stand for objects."""
    return f"{key}_name" if key in ("cluster", "node") else key


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a report: the group that it is about, and its figures."""

    group: Group
    day: date | None
    values: dict[str, float | None]
    """The figures, under their names in `FIGURES`."""
    previous: "Row | None" = None
    """The same group in the window before, if the row is compared with one."""

    @property
    def labels(self) -> dict[str, str | None]:
        """The fields of its group as text, with the day in place of the period's number."""
        names = (field.name for field in fields(Group) if field.name != "period")
        return {
            "day": self.day.isoformat() if self.day else None,
            **{public_name(name): getattr(self.group, name) for name in names},
        }

    @property
    def words(self) -> dict[str, str | None]:
        """Its `labels` for people, with words in place of the codes."""
        stage, cause, remedy = self.group.stage, self.group.cause, self.group.remedy
        return self.labels | {
            "stage": stage and stage_words(stage),
            "cause": cause and cause_words(cause),
            "remedy": remedy and Remedy(remedy).advice,
        }

    def __getitem__(self, name: str) -> float:
        """Returns a figure, or 0 if it is missing."""
        return self.values[name] or 0


FIGURES = {
    Report.TAINTS: ("node_hours", "additions"),
    Report.FLAPPING: ("node_count", "additions"),
    Report.WAITS: ("count", "total_seconds", "p50_seconds", "p95_seconds"),
    Report.STAGES: ("count", "total_seconds", "workload_count"),
    Report.EVICTIONS: ("count",),
    Report.DEVICE_TAINTS: ("device_hours", "additions"),
    Report.DEVICE_EVICTIONS: ("count",),
    Report.USAGE: ("requested_hours", "allocatable_hours", "requested_share"),
    Report.IDLE: ("cpu_hours", "memory_hours", "gpu_hours", "pod_hours"),
    Report.OBSERVATION: ("observed_hours", "unobserved_hours", "observed_share"),
}


def to_row(report: Report, figures: Figures, day: date | None) -> Row:
    return Row(figures.group, day, dict(zip(FIGURES[report], _values(report, figures), strict=True)))


def with_previous(report: Report, rows: Iterable[Row], earlier: Iterable[Row]) -> Iterator[Row]:
    """Gives each row its group's earlier row. An empty row follows for each group that has only an earlier one."""
    unmatched = {row.group: row for row in earlier}
    for row in rows:
        yield replace(row, previous=unmatched.pop(row.group, None) or _empty_row(report, row.group))
    for group, row in unmatched.items():
        yield replace(_empty_row(report, group), previous=row)


def _empty_row(report: Report, group: Group) -> Row:
    """The row of a group in which nothing happened. It has no percentiles and no shares."""
    has_no_value = ("p50_seconds", "p95_seconds", "requested_share", "observed_share")
    return Row(group, None, {name: None if name in has_no_value else 0 for name in FIGURES[report]})


def _values(report: Report, figures: Figures) -> tuple[float | None, ...]:
    v = figures.values
    match report:
        case Report.TAINTS:
            return v["node_time"] / HOUR, v["additions"]
        case Report.DEVICE_TAINTS:
            return v["device_time"] / HOUR, v["additions"]
        case Report.FLAPPING:
            return v["nodes"], v["additions"]
        case Report.WAITS:
            percentiles = (v[name] / SECOND if v["waits"] and name in v else None for name in ("p50", "p95"))
            return v["waits"], v["waited"] / SECOND, *percentiles
        case Report.STAGES:
            return v["periods"], v["held"] / SECOND, v["workloads"]
        case Report.EVICTIONS | Report.DEVICE_EVICTIONS:
            return (v["evictions"],)
        case Report.USAGE:
            unit = HOUR * (1000 if figures.group.resource == "cpu" else 1)
            return v["requested"] / unit, v["allocatable"] / unit, _share(v["requested"], v["allocatable"])
        case Report.IDLE:
            return v["cpu"] / (1000 * HOUR), v["memory"] / HOUR, v["gpus"] / HOUR, v["pods"] / HOUR
        case Report.OBSERVATION:
            return v["observed"] / HOUR, (v["elapsed"] - v["observed"]) / HOUR, _share(v["observed"], v["elapsed"])


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
