"""`whypod import-audit`: reads from audit logs who changed a cluster's nodes."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.phrases import counted
from whypod.cli.commands.import_ import progress_bar
from whypod.cli.commands.options import database_options, settings_from
from whypod.core.errors import InvalidInputError

if TYPE_CHECKING:
    from whypod.ingest.audit.reader import AuditReader
    from whypod.ingest.dumps.sources import InputFile
    from whypod.kube.audit import NodeWrite


@click.command("import-audit")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--cluster", required=True, metavar="NAME", help="The cluster that the logs are from.")
@database_options
def import_audit(files: tuple[str, ...], cluster: str, **flags: Any) -> None:
    """Read from audit logs who changed the nodes.

    A FILE is the API server's audit log, an export of it from EKS, GKE or AKS, a folder of these, any of these gzipped,
    or - for standard input. The cluster's collector can go on running, and reading a log twice does no harm.
    """
    from whypod.cli.stores import open_store
    from whypod.ingest.audit.reader import AuditReader
    from whypod.ingest.dumps.sources import find_sources

    sources, reader = find_sources(files), AuditReader()
    with open_store(settings_from(flags)) as store, progress_bar() as progress:
        new_count = store.node_writes.add(cluster, _writes(reader, sources, progress))
        record = store.reader.cluster(cluster)
    if reader.event_count or not reader.bad_count:
        click.echo("\n".join(_result_lines(reader, cluster, new_count)))
    for note in _notes(reader):
        click.echo(note, err=True)
    if record and record.imported:
        click.echo(f"Note: {cluster} is imported. Only the changes that a collector has watched get a name.", err=True)
    if reader.read_errors:
        raise InvalidInputError(f"Not all could be read, but the rest is stored. {'; '.join(reader.read_errors)}.")
    if reader.bad_count and not reader.event_count:
        raise InvalidInputError("The input has no audit event. docs/operating/audit.md lists the formats.")


def _writes(
    reader: "AuditReader", sources: Sequence["InputFile"], progress: Callable[[int, int | None], None] | None
) -> Iterator["NodeWrite"]:
    done, total = 0, sum(each.size or 0 for each in sources) if all(each.size is not None for each in sources) else None

    def on_read(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(done, total)

    def chunks(source: "InputFile") -> Iterator[bytes]:
        yield from source.chunks(on_read)  # So that the reader also sees a failure to open the file.

    for source in sources:
        yield from reader.writes(str(source), chunks(source))


def _result_lines(reader: "AuditReader", cluster: str, new_count: int) -> Iterator[str]:
    events, writes = counted(reader.event_count, "audit event"), counted(new_count, "write")
    yield f"Read {events}, and stored {writes} to the nodes of {cluster}."
    if known := reader.write_count - new_count:
        yield f"Stored already: {known:,}."
    if reasons := [f"{why.value} ({count:,})" for why, count in reader.passed_over.most_common()]:
        yield f"Passed over: {'; '.join(reasons)}."


def _notes(reader: "AuditReader") -> Iterator[str]:
    from whypod.ingest.audit.events import PassedOver

    if reader.bad_count:
        yield f"Skipped {counted(reader.bad_count, 'bad line')}:"
        yield from (f"  {each}" for each in reader.first_bad_lines)
        if more := reader.bad_count - len(reader.first_bad_lines):
            yield f"  and {more:,} more"
    if reader.passed_over[PassedOver.NO_RESPONSE]:
        yield (
            "Note: a write can be matched only by its response. The audit policy must log nodes at the level"
            " RequestResponse, and clouds leave out the largest responses."
        )
