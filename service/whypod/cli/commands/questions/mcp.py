"""`whypod mcp`: serves the questions to an assistant over standard input and output."""

from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.phrases import listed
from whypod.cli.commands.options import combined
from whypod.cli.commands.questions.options import (
    ExitCode,
    QuestionCommand,
    all_clusters_option,
    cluster_option,
    cluster_selector_option,
    context_options,
    direct_option,
    source_options,
)
from whypod.core.errors import NotFoundError

if TYPE_CHECKING:
    from whypod.cli.client.source import Source
    from whypod.questions.base import Query
    from whypod.server.mcp.protocol import Answered
    from whypod.server.mcp.tools import Tool


@click.command(cls=QuestionCommand)
@combined(cluster_option, cluster_selector_option, all_clusters_option, context_options, direct_option)
@source_options
def mcp(**flags: Any) -> ExitCode:
    """Answer an assistant by MCP, over standard input and output.

    Each call is answered as the other questions are: from a server, or else from the kubeconfig's cluster.
    With --context, --cluster or --cluster-selector, the assistant cannot ask about any other cluster.
    """
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import ExitStack

    from whypod.cli.client.open_session import open_source, source_options_of
    from whypod.core.logs import configure_logging
    from whypod.server.mcp.protocol import serve_standard_streams

    # A mistake in the flags or the settings ends the command at once, and not each call.
    options = source_options_of(flags)
    configure_logging(options.settings.log_format, "warning")
    # Only one thread, since a call may read a whole cluster into memory.
    with ExitStack() as stack, ThreadPoolExecutor(1) as thread:
        # A new sample for each call would have other times, and refuse the last one's cursor.
        sample = open_source(stack, options, options.choose()) if flags["demo"] else None
        asyncio.run(
            serve_standard_streams(lambda *call: asyncio.wrap_future(thread.submit(_ask, flags, sample, *call)))
        )
    return ExitCode.OK


def _ask(flags: dict[str, Any], sample: "Source | None", tool: "Tool[Any, Any]", query: "Query") -> "Answered":
    """Opens any source but the sample anew for each call, so that a cluster that is read directly is current."""
    from whypod.cli.client.open_session import session_of
    from whypod.questions.explain import ExplainResult
    from whypod.server.mcp.protocol import Answered

    is_restricted = flags["context"] or flags["cluster"] or flags["cluster_selector"]
    if not is_restricted and (query.cluster or query.cluster_selector):
        selector = None if query.cluster else query.cluster_selector
        flags = flags | {"cluster": tuple(query.cluster), "cluster_selector": selector, "all_clusters": False}
    # A user who may not list all namespaces gets the one that is asked about, or else the context's. A question
    # about several is refused, since the assistant would take a part of the answer for the whole.
    namespaces = tool.namespaces(query)
    is_about_several = namespaces is None or len(namespaces) > 1
    flags = flags | {
        "output": None,
        "namespace": namespaces[0] if namespaces else None,
        "all_namespaces": is_about_several,
    }
    with session_of(flags, needs_history=tool.needs_history(query), source=sample) as session:
        if others := [name for name in query.cluster if name not in session.clusters]:
            raise NotFoundError(f"{listed(others)} cannot be asked about here, only {listed(session.clusters, 20)}.")
        query = session.narrowed(query)
        result = session.ask(query, tool.result)
        if isinstance(result, ExplainResult) and result.explained:
            session.check_context(result.explained.cluster_name)
        return Answered(result, query, session.now)
