"""The report document as one HTML file that needs nothing else."""

import math
from collections.abc import Sequence
from datetime import date

import jinja2

from whypod.core.time import DAY, HOUR, to_datetime
from whypod.fleet.questions.reports import Reports
from whypod.render.document import build_document
from whypod.render.document_tables import LinkToWaits, run_in_parallel
from whypod.render.numbers import amount, percent
from whypod.render.taint_chart import taint_chart


def _round_ceiling(values: Sequence[float]) -> float:
    """Returns the top of a chart's axis: a round number whose half is round too."""
    most = max(values) or 2
    power = 10.0 ** math.floor(math.log10(most))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= most)


def _short_day(day: str) -> str:
    parsed = date.fromisoformat(day)
    return f"{parsed.day} {parsed:%b}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("whypod.render"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "amount": amount,
    "percent": percent,
    "round_ceiling": _round_ceiling,
    "short_day": _short_day,
    "of_width": lambda share: f"{share * 100:.2f}%",
}


def to_html(reports: Reports) -> str:
    return TEMPLATES.get_template("report.html").render(report_context(reports))


def report_context(reports: Reports, link_to_waits: LinkToWaits | None = None) -> dict[str, object]:
    """Returns the values that the document's template needs."""
    parts: dict[str, object] = run_in_parallel(
        {"document": lambda: build_document(reports, link_to_waits), "timeline": lambda: taint_chart(reports)}
    )
    return parts | {"ticks": time_ticks(reports)}


def time_ticks(reports: Reports) -> list[tuple[float, str]]:
    """Returns the labels of the taint chart's time axis, each with its position as a share of the window."""
    length = reports.until - reports.since
    if length > 2 * DAY:
        moments, form = reports.days.edges[1:-1], "{0.day} {0:%b}"
    else:
        step = HOUR if length > 3 * HOUR else HOUR // 12
        moments, form = tuple(range(reports.since - reports.since % step + step, reports.until, step)), "{0:%H:%M}"
    return [
        ((moment - reports.since) / length, form.format(to_datetime(moment).astimezone(reports.zone)))
        for moment in moments[:: len(moments) // 9 + 1]
    ]
