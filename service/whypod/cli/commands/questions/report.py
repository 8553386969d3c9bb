"""`whypod report`: writes the report document, as Markdown or HTML."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from whypod.cli.commands.options import combined
from whypod.cli.commands.questions.options import (
    ExitCode,
    QuestionCommand,
    all_clusters_option,
    cluster_option,
    cluster_selector_option,
    context_options,
    source_options,
)
from whypod.cli.screen import Screen, note
from whypod.core.errors import InvalidInputError

if TYPE_CHECKING:
    from whypod.fleet.fleet import Fleet

_WINDOW = ("since", "until", "month", "time_zone")


class _ReportFormat(click.Choice[str]):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return f"{super().get_invalid_choice_message(value, ctx)} A file is named with --output-file."


@click.command(cls=QuestionCommand)
@click.option("--since", metavar="TIME", help="Such as 7d or 2026-03-01. Default: 30 days before the end.")
@click.option("--until", metavar="TIME", help="The first date or time that is left out. Default: now.")
@click.option("--month", metavar="YYYY-MM", help="That month, in place of --since and --until.")
@click.option("--time-zone", metavar="ZONE", help="That of the days, such as Europe/Berlin. Default: UTC.")
@click.option("--team", multiple=True, metavar="NAME", help="Only this team's waits, stages and evictions. Repeatable.")
@click.option(
    "--team-label", metavar="KEY", help="The namespace label that names a team. Default: team_label, or team."
)
@click.option(
    "--output",
    "-o",
    type=_ReportFormat(["markdown", "html"], case_sensitive=False),
    help="Default: html for an --output-file that ends in .html, else markdown.",
)
@click.option("--output-file", type=click.Path(dir_okay=False, path_type=Path), help="Default: the standard output.")
@combined(cluster_option, cluster_selector_option, all_clusters_option, context_options, source_options)
def report(output: str | None, output_file: Path | None, **flags: Any) -> ExitCode:
    """Write a report on waits, stages, taints, evictions and pools.

    It covers every cluster, unless some are named.
    """
    from whypod.cli.client.open_session import open_server, session_of, source_options_of
    from whypod.cli.client.source_choice import Origin
    from whypod.cli.local_fleet import open_fleet

    is_html_file = output_file is not None and output_file.suffix.lower() in (".html", ".htm")
    text_format = output or ("html" if is_html_file else "markdown")
    sources = source_options_of(flags, needs_history=True)
    choice = sources.choose()
    if sources.context and sources.home:
        # A session refuses a source that knows another cluster under the context's name.
        with session_of(flags | {"output": None}, needs_history=True) as session:
            flags = flags | {"cluster": tuple(session.clusters)}
    with ExitStack() as stack:
        if choice.origin is Origin.SERVER:
            names = (*_WINDOW, "cluster", "cluster_selector", "team", "team_label")
            query = {name: flags[name] for name in names} | {"format": text_format}
            content = open_server(stack, sources, choice).download("api/v1/report", query)
        else:
            content = _render(open_fleet(stack, sources, choice), flags, text_format)
    if output_file is not None:
        _save(content, output_file)
    elif (screen := Screen()).is_terminal:
        for line in content.decode(errors="replace").splitlines():
            screen.line(line)
    else:
        click.echo(content, nl=False)
    return ExitCode.OK


def _render(fleet: "Fleet", flags: dict[str, Any], text_format: str) -> bytes:
    from whypod.fleet.questions.report_window import ReportWindow, TeamChoice
    from whypod.fleet.questions.reports import Reports
    from whypod.fleet.scope.scope import EVERYTHING
    from whypod.render.html import to_html
    from whypod.render.markdown import to_markdown

    request = fleet.request_context(EVERYTHING)
    window = ReportWindow.read_relative(request, *(flags[name] for name in _WINDOW))
    clusters = request.select_clusters(flags["cluster"] or None, flags["cluster_selector"])
    reports = Reports(request, window, clusters, TeamChoice(flags["team_label"], flags["team"] or None))
    # A name in an imported file can hold half a surrogate pair.
    return (to_html(reports) if text_format == "html" else to_markdown(reports)).encode(errors="backslashreplace")


def _save(content: bytes, output: Path) -> None:
    try:
        output.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {output}: {error.strerror}.") from None
    note(f"Wrote {output}.")
