"""`whypod import`: stores files that kubectl wrote as one snapshot of a cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from whypod.cli.commands.options import database_options, settings_from
from whypod.core import clock
from whypod.core.time import format_time

if TYPE_CHECKING:
    from whypod.ingest.imports import ImportOptions, ImportResult
    from whypod.settings import Settings


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--cluster", required=True, metavar="NAME", help="The cluster that the files describe.")
@click.option("--at", metavar="TIME", help="When they were true, such as 2h or 2026-03-01T09:30:00Z. Default: now.")
@click.option("--whole-cluster", is_flag=True, help="They hold every namespace, even if only one has pods.")
@click.option(
    "--namespace", "-n", "namespaces", metavar="NS", multiple=True, help="They hold only this one. Can be repeated."
)
@click.option("--replace", is_flag=True, help="They may be of a rebuilt cluster, or of one that was collected.")
@database_options
def import_(
    files: tuple[str, ...],
    cluster: str,
    at: str | None,
    whole_cluster: bool,
    namespaces: tuple[str, ...],
    replace: bool,
    **flags: Any,
) -> None:
    """Store files as one snapshot of a cluster.

    A FILE is what `kubectl get -o json` or `-o yaml` wrote, a manifest, a `kubectl cluster-info dump` folder, any of
    these gzipped, or - for standard input. A kind that the files do not hold stays as it was.
    """
    from whypod.ingest.imports import ImportOptions
    from whypod.kube.moments import parse_moment

    if whole_cluster and namespaces:
        raise click.UsageError("--whole-cluster and --namespace do not go together.")
    if not cluster.isprintable():
        raise click.UsageError(f"--cluster has a character that cannot be printed: {cluster!a}.")
    if "" in namespaces:
        raise click.UsageError("--namespace is empty.")
    options = ImportOptions(None if at is None else parse_moment(at, clock.now()), whole_cluster, namespaces, replace)
    run_import(settings_from(flags), files, cluster, options)


def run_import(settings: "Settings", files: Sequence[str], cluster: str, options: "ImportOptions") -> None:
    """Store the snapshot, record the waits and risks in it, and print what changed."""
    from whypod.advice.configuration import configured_facts, pool_labels
    from whypod.cli.stores import open_store
    from whypod.ingest.imports import import_files
    from whypod.ingest.recorder.recorder import Recorder
    from whypod.ingest.recorder.risks import assess
    from whypod.ingest.retention import settle_retention

    configured = configured_facts(settings).get(cluster, ())
    with open_store(settings) as store, progress_bar() as progress:
        detail = settle_retention(store, settings).detail_period
        result = import_files(store, cluster, files, options, progress, pool_labels(settings), detail)
        recorder = Recorder(store, cluster, pool_labels(settings), watched=False, configured=configured)
        recorder.catch_up()
        assess(store, settings, recorder.recorded_state())
    for note in result.notes:
        click.echo(f"Note: {note}", err=True)
    click.echo("\n".join(_result_lines(cluster, result)))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int | None], None] | None]:
    """Yield a function that shows the bytes read and their total, or None if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), DownloadColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description="Storing" if done == total else "Reading"
        )


def _result_lines(cluster: str, result: "ImportResult") -> Iterator[str]:
    yield f"Stored a snapshot of {cluster} as of {format_time(result.at)}."
    counts = {kind: result.counts[kind] for kind in result.dump.facts if kind in result.counts}
    width = max(map(len, counts), default=0)
    for kind, each in counts.items():
        if figures := [f"{number:,} {what}" for what, number in asdict(each).items() if number]:
            yield f"  {kind:<{width}}  {', '.join(figures)}"
    if not any(each.added or each.changed or each.removed for each in counts.values()):
        yield "Nothing changed."
    if passed_over := result.dump.passed_over:
        yield f"Passed over: {', '.join(f'{kind} ({number:,})' for kind, number in sorted(passed_over.items()))}."
