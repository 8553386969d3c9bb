"""The commands that ask questions. Each module has one command's options, its GraphQL documents and its output.

`whypod --help` imports them all, so they import whatever is slow to load only when they run.
"""

import click

from whypod.cli.commands.questions import (
    capacity,
    check,
    mcp,
    pending,
    pools,
    query,
    report,
    risks,
    taints,
    what_if,
    why,
)

COMMANDS = [
    why.why,
    pending.pending,
    risks.risks,
    taints.taints,
    pools.pools,
    check.check,
    what_if.what_if,
    capacity.capacity,
    report.report,
    query.query,
    mcp.mcp,
]


class QuestionGroup(click.Group):
    """A group of commands that also takes the names that chat and REST have for a question."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, {"explain": "why", "whatif": "what-if"}.get(cmd_name, cmd_name))
