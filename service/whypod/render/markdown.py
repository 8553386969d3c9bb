"""The report document as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from whypod.advice.text.lines import Line, TextFormat, render
from whypod.fleet.questions.reports import Reports
from whypod.render.document import Document, build_document
from whypod.render.numbers import amount, percent

_FIGURE = re.compile(r"-|[+-][\d,]+%(?: from [\d,.]+)?")
"""A dash or a change, such as +4%. Within a line it is not markup, and a backslash would only hinder the reader."""


def to_markdown(reports: Reports) -> str:
    return "\n\n".join(_paragraphs(build_document(reports))) + "\n"


def _escaped(text: str) -> str:
    return render([Line(text)], TextFormat.MARKDOWN)


def _paragraphs(document: Document) -> Iterator[str]:
    yield f"# {document.title}"
    yield _escaped(document.subtitle)
    yield "\n".join(
        f"- **{_escaped(each.value)}** {each.label}{each.change and f' ({_cell(each.change)})'}"
        for each in document.key_figures
    )
    yield from (f"> {_escaped(note)}" for note in document.notes)
    for section in document.sections:
        yield f"## {section.title}"
        yield _escaped(section.about)
        for table in section.tables:
            if len(section.tables) > 1:
                yield f"### {table.title}"
            yield _table(table.names, table.figures, table.rows)
            if table.left_out:
                yield f"And {table.left_out:,} more."
        if not section.tables:
            yield "None recorded."
    yield "## By day"
    charts = [chart for section in document.sections for chart in section.charts]
    rows = (
        [day, *(amount(chart.values[index]) for chart in charts), percent(1 - document.unobserved[index])]
        for index, day in enumerate(document.days)
    )
    yield _table(["Day"], [*(chart.unit.capitalize() for chart in charts), "Observed"], rows)


def _table(names: Sequence[str], figures: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [[*names, *figures], ["---"] * len(names) + ["---:"] * len(figures), *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    return text if _FIGURE.fullmatch(text) else _escaped(text)
