"""`whypod report`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click

from whypod.cli.sample import sample_store
from whypod.errors import InvalidInputError
from whypod.fleet import EVERYTHING, Fleet
from whypod.fleet.reports import ReportWindow
from whypod.reporting.html import to_html
from whypod.reporting.markdown import to_markdown
from whypod.settings import Settings
from whypod.store import Store, default_database_url


def run_report(
    settings: Settings, window: ReportWindow, clusters: Sequence[str], text_format: str | None, output: Path | None
) -> None:
    if text_format is None and output is not None and output.suffix.lower() in (".html", ".htm"):
        text_format = "html"
    with ExitStack() as stack:
        if settings.demo:
            store = sample_store(stack)
        else:
            store = stack.enter_context(Store.open(settings.database_url or default_database_url()))
        reports = Fleet(store, settings).inquiry(EVERYTHING).reports(window, clusters or None)
        text = to_html(reports) if text_format == "html" else to_markdown(reports)
    # A name in an imported file can hold half a surrogate pair.
    content = text.encode(errors="backslashreplace")
    if output is None:
        click.echo(content, nl=False)
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {output}: {error.strerror}.") from None
    click.echo(f"Wrote {output}.", err=True)
