"""`whypod capacity`: says how many more replicas would run, and what limits that."""

from typing import TYPE_CHECKING, Any

import click

from whypod.cli.commands.questions.options import (
    ExitCode,
    QuestionCommand,
    namespace_options,
    open_session,
    question_options,
)
from whypod.cli.screen import Styled, Text, note

if TYPE_CHECKING:
    from whypod.cli.client.session import Session
    from whypod.questions.capacity import AutoscalerReach, ReplicaRoom, RolloutRoom, WorkloadCapacity


@click.command(cls=QuestionCommand)
@click.argument("words", nargs=-1, metavar="[NAME]")
@click.option("--selector", "-l", metavar="LABELS", help="In place of NAME: the workloads with these labels.")
@namespace_options
@question_options
def capacity(words: tuple[str, ...], selector: str | None, **flags: Any) -> ExitCode:
    """Say how many more replicas would run, and what limits that.

    NAME is a workload's name or a part of one, such as api, deploy/api or payments/api.
    Without it, the namespace's workloads are listed.
    """
    if words and selector:
        raise click.UsageError("Give either a NAME or a selector with -l.")
    from whypod.questions.capacity import CapacityConnection, CapacityQuery
    from whypod.render.questions.capacity import NO_WORKLOAD, capacity_lines

    with open_session(flags) as session:
        query = CapacityQuery(
            name="/".join(words) or None,
            namespace=session.named_namespace if words else session.namespace,
            default_namespace=session.namespace,
            selector=selector,
            at=session.at,
        )
        page, stale = session.ask_all_pages(query, CapacityConnection), session.warn_if_stale()
        if session.screen.wants_data:
            session.screen.data({"items": page.items, "staleClusters": stale})
        elif words:
            session.screen.lines(capacity_lines(page, query))
        elif page.items:
            session.screen.table([_row(session, workload) for workload in page.items])
        else:
            note(NO_WORKLOAD + (" For every namespace, add -A." if session.namespace else ""))
    return ExitCode.OK


def _row(session: "Session", workload: "WorkloadCapacity") -> dict[str, Text]:
    row: dict[str, Text] = {}
    if len(session.clusters) > 1 or session.screen.is_wide:
        row["CLUSTER"] = workload.cluster_name
    if session.namespace is None or session.screen.is_wide:
        row["NAMESPACE"] = workload.namespace
    headroom = workload.headroom
    return row | {
        "NAME": f"{workload.kind.lower()}/{workload.name}",
        "PLACED": str(headroom.placed_replicas) if headroom else "-",
        "MORE": _more(headroom),
        "WITH-GROWTH": _more(headroom.with_growth if headroom else None),
        "HPA-MAX": _maximum(headroom.autoscaler if headroom else None),
        "SURGE": _surge(headroom.rollout if headroom else None),
        "LIMITED-BY": headroom.limited_by.message if headroom and headroom.limited_by else "-",
    }


def _more(room: "ReplicaRoom | None") -> str:
    return f"{'~' if room.depends_on_order else ''}{room.replicas}{'' if room.exact else '+'}" if room else "-"


def _maximum(autoscaler: "AutoscalerReach | None") -> Text:
    if autoscaler is None:
        return "-"
    if autoscaler.reaches_maximum_with_growth is False:
        return Styled(f"{autoscaler.max_replicas} (short)", "bad")
    return str(autoscaler.max_replicas)


def _surge(rollout: "RolloutRoom | None") -> Text:
    if rollout is None:
        return "-"
    if rollout.depends_on_order:
        return "may stick"
    return Styled("stuck", "bad") if rollout.stalls_with_growth else f"{rollout.surge_replicas}/{rollout.max_surge}"
