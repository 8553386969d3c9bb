"""`whypod pools`: the node pools, what their taints kept idle, and the taints and tolerations that match nothing."""

from typing import TYPE_CHECKING, Any

import click

from whypod.advice.text.phrases import listed
from whypod.cli.commands.questions.options import ExitCode, QuestionCommand, open_session, question_options
from whypod.cli.screen import Text, note, short_time
from whypod.core.time import format_time

if TYPE_CHECKING:
    from whypod.cli.client.session import Session
    from whypod.questions.pools import IdleRow, Pool

_MOST_TAINTS = 3


@click.command(cls=QuestionCommand)
@click.argument("name", required=False, metavar="[POOL]")
@click.option("--since", metavar="TIME", help="Say what taints kept idle since then, such as 7d or 2026-03-01.")
@click.option("--mismatches", is_flag=True, help="List the taints and tolerations that match nothing.")
@question_options
def pools(name: str | None, since: str | None, mismatches: bool, **flags: Any) -> ExitCode:
    """List the node pools, or what their taints kept idle.

    With a name, it describes that pool and says who may run there.
    """
    if mismatches and (name or since):
        raise click.UsageError("--mismatches takes neither a pool nor --since.")
    with open_session(flags, needs_history=since is not None) as session:
        if mismatches:
            _show_mismatches(session)
        elif since is not None:
            _show_history(session, name, since)
        else:
            _show_pools(session, name)
    return ExitCode.OK


def _show_pools(session: "Session", name: str | None) -> None:
    from whypod.questions.pools import PoolConnection, PoolsQuery
    from whypod.render.questions.pools import pool_lines

    query = PoolsQuery(pool=name, workloads=bool(name) or session.screen.is_wide, at=session.at, first=200)
    page = session.ask_all_pages(query, PoolConnection)
    session.warn_if_stale()
    if session.screen.wants_data:
        session.screen.data({"items": page.items, "staleClusters": page.stale_clusters})
    elif name:
        session.screen.lines(pool_lines(page))
    elif page.items:
        has_gpus = any(pool.gpu_count for pool in page.items)
        session.screen.table([_pool_row(session, pool, has_gpus) for pool in page.items])
    else:
        note(f"No node or pool is known in {listed(session.clusters)}.")


def _where(session: "Session", cluster: str, pool: str | None) -> dict[str, Text]:
    shows_cluster = len(session.clusters) > 1 or session.screen.is_wide
    return {**({"CLUSTER": cluster} if shows_cluster else {}), "POOL": pool or "<none>"}


def _pool_row(session: "Session", pool: "Pool", has_gpus: bool) -> dict[str, Text]:
    row = _where(session, pool.cluster_name, pool.name)
    row |= {"NODES": str(pool.node_count), "MAX": "-" if pool.max_size is None else str(pool.max_size)}
    for each in pool.resources[:2]:
        whole = each.allocatable.value
        row[each.resource.upper()] = f"{each.requested.value / whole:.0%}" if whole else "-"
    if has_gpus:
        row["GPUS"] = f"{pool.used_gpu_count}/{pool.gpu_count}" if pool.gpu_count else "-"
    if pool.workloads is not None:
        row["MAY-RUN"] = str(pool.workloads.total_count)
    taints = [each.taint.text for each in pool.taints]
    more = [f"+{len(taints) - _MOST_TAINTS}"] if taints[_MOST_TAINTS:] else []
    return row | {"TAINTS": ",".join(taints[:_MOST_TAINTS] + more) or "<none>"}


def _show_history(session: "Session", name: str | None, since: str) -> None:
    from whypod.kube.moments import parse_moment
    from whypod.questions.pools import PoolHistory, PoolHistoryQuery
    from whypod.render.questions.pools import NOTHING_IDLE, usage_lines

    query = PoolHistoryQuery(pool=name, since=format_time(parse_moment(since, session.now)), until=session.at)
    history = session.ask(query, PoolHistory)
    for each in history.notes:
        note(each)
    if session.screen.wants_data:
        session.screen.data(history)
        return
    if history.idle.items:
        session.screen.table([_idle_row(session, row) for row in history.idle.items])
    else:
        note(f"{NOTHING_IDLE} The window begins at {short_time(history.since)}.")
    if left_out := history.idle.total_count - len(history.idle.items):
        note(f"{left_out:,} smaller rows are left out. The report idle.csv has them all.")
    if lines := usage_lines(history):
        session.screen.line()
        session.screen.lines(lines)


def _idle_row(session: "Session", row: "IdleRow") -> dict[str, Text]:
    from whypod.render.numbers import amount
    from whypod.render.questions.pools import GIB

    figures = {
        "IDLE-CORE-H": row.cpu_hours,
        "IDLE-GIB-H": row.memory_hours / GIB,
        "IDLE-GPU-H": row.gpu_hours,
        "WAITED-POD-H": row.pod_hours,
    }
    cells = {heading: amount(value) for heading, value in figures.items()}
    return {**_where(session, row.cluster_name, row.pool), **cells, "TAINT": row.taint}


def _show_mismatches(session: "Session") -> None:
    from msgspec.structs import replace

    from whypod.questions.pools import TaintMismatchConnection, TaintMismatchesQuery
    from whypod.render.questions.pools import mismatch_lines

    page = session.ask_all_pages(TaintMismatchesQuery(at=session.at, first=200), TaintMismatchConnection)
    session.warn_if_stale()
    if session.screen.wants_data:
        session.screen.data({"items": page.items, "staleClusters": page.stale_clusters})
    else:
        session.screen.lines(mismatch_lines(replace(page, total_count=len(page.items))))
