"""The `whypod` command: its entry point and its list of subcommands."""

import atexit
import gc
from typing import Any

import click

from whypod.cli.commands import (
    collect,
    completion,
    database,
    doctor,
    import_,
    import_audit,
    notify_test,
    prune,
    questions,
    remove_cluster,
    serve,
    token,
)
from whypod.cli.commands.questions import QuestionGroup
from whypod.core.errors import WhypodError

# A command mostly imports, and so makes objects that stay. Searching them for garbage, as they are made and again at
# the exit, would take a fifth of its time. A request to `serve` makes about 10,000 objects too.
gc.set_threshold(10_000, 2, 10)
atexit.register(gc.freeze)


class _Commands(QuestionGroup):
    """The root group, which prints a `WhypodError` as one message in place of a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WhypodError as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[
        *questions.COMMANDS,
        collect.collect,
        completion.completion,
        database.database,
        doctor.doctor,
        import_.import_,
        import_audit.import_audit,
        notify_test.notify_test,
        prune.prune,
        remove_cluster.remove_cluster,
        serve.serve,
        token.token,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="whypod")
def main() -> None:
    """Why is this pod pending, where could it run, and which taint stood where, when."""
