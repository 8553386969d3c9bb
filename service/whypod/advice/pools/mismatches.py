"""Finds the taints that no workload tolerates, and the tolerations that match no taint."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum

from msgspec.structs import replace

from whypod.advice.autoscaling.pools import pools_of
from whypod.advice.context import AdviceContext
from whypod.advice.pools.pool import pools_in, workload_order
from whypod.advice.pools.workloads import alike_workloads, tolerations_out_of_scope
from whypod.advice.taint_catalogue import TaintCatalogue
from whypod.advice.text.lookalikes import resemblance
from whypod.advice.text.phrases import agree, counted, listed
from whypod.core.caches import cached
from whypod.core.deadlines import in_steps
from whypod.core.grouping import grouped
from whypod.kube.taints import Taint, Toleration, is_tolerated
from whypod.kube.workloads import WorkloadKey
from whypod.placement.state.cluster_state import ClusterState


class MismatchKind(Enum):
    UNTOLERATED_TAINT = "untolerated taint"
    UNMATCHED_TOLERATION = "unmatched toleration"


@dataclass(frozen=True, slots=True, kw_only=True)
class TaintMismatch:
    kind: MismatchKind
    text: str
    """The taint or the toleration, as key=value:Effect."""
    message: str
    pool: str | None = None
    node_count: int = 0
    workloads: list[WorkloadKey]
    """Those in the caller's scope that have the toleration, or one that nearly matches the taint."""


def toleration_text(toleration: Toleration) -> str:
    """Write a toleration like a taint. `*` stands for any value, and a missing effect for any effect."""
    signs = {"Exists": "=*", "Gt": ">", "Lt": "<"}
    sign = signs.get(toleration.operator, "=" if toleration.value else "")
    return f"{toleration.key}{sign}{toleration.value}{f':{toleration.effect}' if toleration.effect else ''}"


def known_taints(state: ClusterState, context: AdviceContext) -> set[Taint]:
    """The taints of a cluster's nodes, and those that its pools would give a new node."""
    taints = set(state.nodes.taints)
    for pool in pools_of(state, context):
        taints.update(pool.taints, pool.node_pool.startup_taints if pool.node_pool else ())
    return taints


def untolerated_taints(state: ClusterState, context: AdviceContext) -> Iterator[TaintMismatch]:
    """Yield each pool's lasting taints that keep pods out, and that no workload of the cluster tolerates by key.

    A toleration without a key does not count, since every cluster has agents that tolerate everything.
    """
    if state.info.not_imported("Pod") or "Pod" in state.info.unreadable:
        return
    owners = _owners_of_tolerations(state, context)
    by_key = grouped([*owners, *tolerations_out_of_scope(state, context)], lambda toleration: toleration.key)
    for pool in pools_in(state, context):
        untolerated = (
            (taint, count)
            for taint, count in in_steps(pool.taints)
            if taint.is_hard
            and not is_tolerated(taint, by_key.get(taint.key, ()))
            and not context.taints.must_not_be_tolerated(taint)
        )
        # Taints whose values are hidden read the same.
        for text, alike in grouped(untolerated, lambda each: str(each[0])).items():
            taint, node_count = alike[0][0], sum(count for _, count in alike)
            near = [each for each in by_key.get(taint.key, ()) if each in owners and _nearly_matches(each, taint)]
            holders = f"on {counted(node_count, 'node')}" if node_count else "in the template"
            message = f"No workload tolerates {text} by its key. It is {holders} of {_pool_phrase(pool.name)}."
            workloads = sorted({key for each in near for key in owners[each]}, key=workload_order)
            if near:
                names = listed(f"{key.namespace}/{key.name}" for key in workloads)
                tolerations = listed(sorted(set(map(toleration_text, near))))
                message += f" {names} {agree(len(workloads), 'tolerates', 'tolerate')} {tolerations} instead."
            yield TaintMismatch(
                kind=MismatchKind.UNTOLERATED_TAINT,
                text=text,
                message=message,
                pool=pool.name,
                node_count=node_count,
                workloads=workloads,
            )


def unmatched_tolerations(
    state: ClusterState, context: AdviceContext, is_matched: Callable[[Toleration], bool]
) -> Iterator[TaintMismatch]:
    """Yield the tolerations of the caller's workloads that `is_matched` finds no taint for."""
    own_taints = grouped(known_taints(state, context), lambda taint: taint.key)
    for toleration, owners in in_steps(_owners_of_tolerations(state, context).items(), 100):
        candidates = own_taints.get(toleration.key, ())
        if _is_precaution(toleration, context.taints) or any(map(toleration.tolerates, candidates)):
            continue
        if not is_matched(toleration):
            text, workloads = toleration_text(toleration), sorted(owners, key=workload_order)
            message = f"The toleration {text} matches no taint in the fleet."
            alike = (each for key, taints in own_taints.items() if _is_alike(toleration.key, key) for each in taints)
            if near := sorted({str(taint) for taint in alike if _nearly_matches(toleration, taint)}):
                message += f" It nearly matches {listed(near)}."
            yield TaintMismatch(kind=MismatchKind.UNMATCHED_TOLERATION, text=text, message=message, workloads=workloads)


@cached(key=lambda context: None)
def _owners_of_tolerations(state: ClusterState, context: AdviceContext) -> dict[Toleration, set[WorkloadKey]]:
    """The workloads that have each toleration with a key. Tolerations that match the same taints count as one."""
    owners: dict[Toleration, set[WorkloadKey]] = defaultdict(set)
    for group in alike_workloads(state, context):
        for each in group.spec.tolerations:
            if each.key:
                owners[replace(each, operator=each.operator or "Equal", toleration_seconds=None)] |= group.keys
    return dict(owners)


def _is_precaution(toleration: Toleration, catalogue: TaintCatalogue) -> bool:
    """Whether it is for a taint that comes and goes, as those are that Kubernetes gives every pod."""
    return catalogue.is_transient(Taint(key=toleration.key, value=toleration.value, effect="NoSchedule"))


def _nearly_matches(toleration: Toleration, taint: Taint) -> bool:
    """Whether the value is the taint's or like it. One with another value is meant for another pool."""
    return toleration.accepts_value_of(taint) or not toleration.value or _is_alike(toleration.value, taint.value)


def _is_alike(one: str, other: str) -> bool:
    return one == other or resemblance(one, other) is not None


def _pool_phrase(name: str | None) -> str:
    return f"pool {name}" if name else "no pool"
