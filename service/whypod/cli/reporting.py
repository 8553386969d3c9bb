"""`whypod report`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from whypod.cli.asking import wishes_of
from whypod.cli.origins import Origin
from whypod.cli.sources import open_fleet, open_server
from whypod.errors import InvalidInputError
from whypod.terminal.screen import Screen, note

if TYPE_CHECKING:
    from whypod.fleet import Fleet

_WINDOW = ("since", "until", "month", "time_zone")


def run_report(flags: dict[str, Any], text_format: str | None, output: Path | None) -> None:
    is_html_file = output is not None and output.suffix.lower() in (".html", ".htm")
    text_format = text_format or ("html" if is_html_file else "markdown")
    wishes = wishes_of(flags, needs_history=True)
    choice = wishes.choose()
    if wishes.context and wishes.home:
        flags = flags | {"cluster": (wishes.home.name,)}
    with ExitStack() as stack:
        if choice.origin is Origin.SERVER:
            query = {name: flags[name] for name in (*_WINDOW, "cluster", "cluster_selector")} | {"format": text_format}
            content = open_server(stack, wishes, choice).download("api/v1/report", query)
        else:
            content = _written(open_fleet(stack, wishes, choice), flags, text_format)
    if output is not None:
        _save(content, output)
    elif (screen := Screen()).is_terminal:
        for line in content.decode(errors="replace").splitlines():
            screen.line(line)
    else:
        click.echo(content, nl=False)


def _written(fleet: "Fleet", flags: dict[str, Any], text_format: str) -> bytes:
    from whypod.fleet import EVERYTHING
    from whypod.fleet.reports import ReportWindow
    from whypod.kube.moments import parse_moment
    from whypod.reporting.html import to_html
    from whypod.reporting.markdown import to_markdown

    inquiry, zone = fleet.inquiry(EVERYTHING), ReportWindow.read(time_zone=flags["time_zone"]).zone
    since, until = (flags[name] and parse_moment(flags[name], inquiry.now, zone) for name in ("since", "until"))
    window = ReportWindow.read(since, until, flags["month"], flags["time_zone"])
    reports = inquiry.reports(window, inquiry.select_clusters(flags["cluster"] or None, flags["cluster_selector"]))
    # A name in an imported file can hold half a surrogate pair.
    return (to_html(reports) if text_format == "html" else to_markdown(reports)).encode(errors="backslashreplace")


def _save(content: bytes, output: Path) -> None:
    try:
        output.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {output}: {error.strerror}.") from None
    note(f"Wrote {output}.")
