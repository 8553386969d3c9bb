"""`whypod risks`: the workloads that run now, but could not come back."""

from typing import Any

import click

from whypod.cli.commands.questions import options
from whypod.cli.commands.questions.options import ExitCode, QuestionCommand, open_session
from whypod.cli.screen import note

KINDS = ("STRANDED", "ROLLOUT_DEADLOCK", "NODE_LOSS", "ZONE_LOSS")
"""The names in `RiskKind`, whose module is too heavy to import for `--help`."""


@click.command(cls=QuestionCommand)
@click.option(
    "--kind", type=click.Choice(KINDS, case_sensitive=False), multiple=True, help="Only this kind. Can be repeated."
)
@options.namespace_options
@options.output_option("json", "yaml")
@options.cluster_option
@options.cluster_selector_option
@options.all_clusters_option
@options.context_options
@options.direct_option
@options.source_options
def risks(kind: tuple[str, ...], **flags: Any) -> ExitCode:
    """List the workloads that run now but could not come back, each with its cause and a fix."""
    from msgspec.structs import replace

    from whypod.advice.text.phrases import agree, counted
    from whypod.history.risks import RiskKind
    from whypod.questions.risks import RisksQuery, WorkloadRiskConnection
    from whypod.render.questions.risks import risk_lines

    with open_session(flags) as session:
        everywhere = RisksQuery(kind=list(map(RiskKind, kind)))
        query = replace(everywhere, namespace=[session.namespace] if session.namespace else [])
        page = session.ask_all_pages(query, WorkloadRiskConnection)
        if session.screen.wants_data:
            session.screen.data(page, pageInfo={"hasNextPage": False, "endCursor": None})
        else:
            session.screen.lines(risk_lines(page, query, session.now))
            if session.namespace and not page.items:
                count = session.ask(replace(everywhere, first=0), WorkloadRiskConnection).total_count
                if count:
                    note(f"In other namespaces there {agree(count, 'is', 'are')} {counted(count, 'risk')}: add -A.")
    return ExitCode.OK if page.items or page.is_complete else ExitCode.UNSURE
