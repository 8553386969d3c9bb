"""One report as CSV, written so that a spreadsheet runs no name as a formula and rewrites none as a number."""

import csv
import re
from collections.abc import Sequence
from typing import IO

from whypod.core.deadlines import check_deadline
from whypod.fleet.questions.report_rows import FIGURES, public_name
from whypod.fleet.questions.reports import Reports
from whypod.history.reports import Dimension, Report

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TEXT = re.compile(
    rf"""
    [^\w].*                                          # A formula, a sign, a currency, or our own apostrophe.
    | \d(?:[\d\W]|[etz](?![a-z])|[ap]m?\b|{_MONTH})*  # 007, 1e5, 1.10, 3-4, 12:30, 5pm, 1-mar
    | {_MONTH}\W*\d[\d\W]*                           # dec-1, march2
    | true | false
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Where the separator is a semicolon or a tab, a new cell can begin in the middle of a value.
_INNER_FORMULA = re.compile(r"(?<=[;\t\r\n])(?=[\s\"]*[=+\-@])")


def write_csv(
    reports: Reports, report: Report, group_by: Sequence[Dimension], out: IO[str], *, compare: bool = False
) -> None:
    """Writes all the rows. `compare` adds their figures in the window before, as columns named `previous_...`."""
    compared = FIGURES[report] if compare else ()
    query = reports.query(report, group_by)
    keys = [key for key in query.keys if key != "period"]
    has_days = Dimension.DAY in group_by
    writer = csv.writer(out)
    headings = [*map(public_name, keys), *FIGURES[report], *(f"previous_{name}" for name in compared)]
    writer.writerow([*(["day"] if has_days else []), *headings])
    for row in reports.compared_rows(report, group_by) if compare else reports.rows(query):
        check_deadline()
        names = (text_cell(getattr(row.group, key) or "") for key in keys)
        figures = [*row.values.values(), *(row.previous.values[name] if row.previous else None for name in compared)]
        writer.writerow([*([row.day] if has_days else []), *names, *map(_number_cell, figures)])


def text_cell(text: str) -> str:
    """Puts an apostrophe before whatever a spreadsheet would not take as text. Quotes alone protect nothing."""
    text = _INNER_FORMULA.sub("'", text)
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text


def _number_cell(value: float | None) -> str:
    return "" if value is None else f"{value:.6f}".rstrip("0").removesuffix(".")
