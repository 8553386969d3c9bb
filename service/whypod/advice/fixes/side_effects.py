"""Works out what a fix does besides placing the pod: to running pods, and to nodes that a taint protects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import islice

from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.text.names import name_nodes, name_pods, name_workload
from whypod.advice.text.phrases import agree, counted, listed
from whypod.core.grouping import grouped
from whypod.core.lazy import lazy
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.pools import NodePool
from whypod.kube.replicas import REVISION_LABELS
from whypod.kube.taints import CORDON, Taint, is_tolerated, parse_taint
from whypod.placement.evaluation import fits_any
from whypod.placement.filters import Rule
from whypod.placement.state.columns import Mask, first_rows, rows
from whypod.placement.visible_pods import AnyPod, pods_on_node, unbound_workloads

_MOST_LISTED = 20
_CONTROL_PLANE = [parse_taint(f"node-role.kubernetes.io/{role}:NoSchedule") for role in ("control-plane", "master")]
_RULES_THAT_EXCLUDE_NODES = (Rule.NODE_AFFINITY, Rule.TAINT_TOLERATION)
_MOST_OTHERS_CHECKED, _MOST_OTHERS_NAMED = 4, 2


class SideEffectKind(Enum):
    PODS_RESTARTED = "restarts"
    PODS_MOVED = "moves"
    PODS_EVICTED = "evicts"
    NODES_OPENED = "opens"
    RESERVED_NODES_USED = "uses"


@dataclass(frozen=True, eq=False)
class SideEffect:
    kind: SideEffectKind
    describe: Callable[[], str]
    """Words the effect. Most fixes are only ranked and never shown, so that waits until it is asked for."""
    is_disruptive: bool = True
    """False for what happens in the ordinary course of things, such as a Deployment's rolling update."""
    pods: Sequence[AnyPod] = ()
    node_count: int = 0
    node_names: Sequence[str] = ()

    @lazy
    def message(self) -> str:
        return self.describe()

    @property
    def pod_count(self) -> int:
        return len(self.pods)

    @property
    def pod_names(self) -> list[str]:
        return [pod.full_name for pod in self.pods if isinstance(pod, Pod)][:_MOST_LISTED]

    @property
    def label(self) -> str:
        """The effect in a few words, for a list of fixes."""
        if self.pods:
            return f"{self.kind.value} {counted(self.pod_count, 'running pod')}"
        if self.kind is SideEffectKind.NODES_OPENED:
            return f"opens {counted(self.node_count, 'node')} to other pods"
        return "uses reserved nodes"


def side_effects_of(attempt: FixAttempt) -> Iterator[SideEffect]:
    yield from _on_own_pods(attempt)
    nodes = [(old, new) for old, new in attempt.changed_objects if isinstance(old, Node) and isinstance(new, Node)]
    evicted = [pod for edit in attempt.edits for pod in (*edit.moved_pods, *edit.stopped_pods)]
    evicted += (pod for old, new in nodes if old.labels != new.labels for pod in _deselected_daemons(attempt, new))
    if evicted:
        message = f"It evicts {name_pods(evicted)}."
        yield SideEffect(SideEffectKind.PODS_EVICTED, lambda: message, pods=evicted)
    lifted = [(taint, old.name) for old, new in nodes for taint in old.taints if _is_lifted(taint, old, new)]
    for taint, pairs in grouped(lifted, lambda pair: pair[0]).items():
        # A taint that only signals a node's state, such as a cordon, protects no pool.
        if taint.is_hard and taint != CORDON and not attempt.review.context.taints.is_transient(taint):
            opened = attempt.state.nodes.named(name for _, name in pairs)
            yield _on_nodes(attempt, SideEffectKind.NODES_OPENED, opened, partial(_opening, attempt, taint, opened))
    for taint in filter(None, (edit.enters for edit in attempt.edits)):
        reserved = attempt.state.nodes.tainted([taint])
        # A taint on every worker sets none of them apart, unless a pool would add workers without it.
        others = () if taint in _CONTROL_PLANE else _CONTROL_PLANE
        is_everywhere = (reserved | attempt.state.nodes.tainted(others)).all()
        if not is_everywhere or any(taint not in pool.taints for pool in attempt.state.catalog.all(NodePool)):
            describe = partial(_entering, attempt, reserved)
            yield _on_nodes(attempt, SideEffectKind.RESERVED_NODES_USED, reserved, describe)


def _is_lifted(taint: Taint, old: Node, new: Node) -> bool:
    """Whether the node loses the taint, and gets no other of that key to reserve it in its place."""
    added = (each for each in new.taints if each not in old.taints)
    return taint not in new.taints and not any(each.key == taint.key and each.is_hard for each in added)


def _on_nodes(attempt: FixAttempt, kind: SideEffectKind, nodes: Mask, describe: Callable[[], str]) -> SideEffect:
    names = [attempt.state.nodes[row].name for row in first_rows(nodes, _MOST_LISTED)]
    return SideEffect(kind, describe, node_count=int(nodes.sum()), node_names=names)


def _on_own_pods(attempt: FixAttempt) -> Iterator[SideEffect]:
    """The restart of the workload's running pods, and the move of those whose nodes the new template rules out."""
    target, replaced = attempt.target, _replaced_pods(attempt)
    if not replaced:
        return
    strategy = target.workload.strategy.type if target.workload else ""
    is_at_once = strategy == "Recreate" or target.kind in ("Job", "CronJob")
    keeps_data = target.kind in ("StatefulSet", "Pod") or bool(replaced[0].claim_names)
    how = " at once" if is_at_once and len(replaced) > 1 else "" if is_at_once else " in a rolling update"
    restart = f"It recreates {_running(replaced)}{how}."
    yield SideEffect(SideEffectKind.PODS_RESTARTED, lambda: restart, is_at_once or keeps_data, replaced)

    if target.kind == "DaemonSet":
        return
    row_of, evaluation = attempt.state.nodes.row_of, attempt.evaluation
    ruled_out = evaluation.blocked_by(each for each in evaluation.rejections if each.rule in _RULES_THAT_EXCLUDE_NODES)
    if moved := [pod for pod in replaced if (row := row_of.get(pod.node_name)) is not None and ruled_out[row]]:
        their_nodes = agree(len(moved), "its node", "their nodes")
        move = f"{name_pods(moved)} cannot come back to {their_nodes}."
        yield SideEffect(SideEffectKind.PODS_MOVED, lambda: move, pods=moved)


def _running(pods: Sequence[Pod]) -> str:
    if len(pods) > 3:
        return f"its {len(pods):,} running pods"
    return f"the running {agree(len(pods), 'pod', 'pods')} {listed(pod.name for pod in pods)}"


def _replaced_pods(attempt: FixAttempt) -> list[Pod]:
    """The workload's placed pods that are recreated because of the fix, and would not have been otherwise."""
    review, target = attempt.review, attempt.target
    # Applying a manifest replaces the pods with or without the fix.
    if review.from_manifest or attempt.template == target.template:
        return []
    strategy = target.workload.strategy if target.workload else None
    if target.kind in ("ReplicaSet", "ReplicationController") or (strategy and strategy.type == "OnDelete"):
        return []
    if target.kind == "Pod" and not target.operator:
        return []
    pods = review.excluded_pods or review.state.pods_of(review.workload_key)
    placed = [pod for pod in pods if pod.node_name and pod.deletion_time is None]
    if target.kind == "CronJob":
        return [pod for pod in placed if pod.owner == review.pod.owner]
    if target.kind == "StatefulSet" and strategy and strategy.partition:
        lowered = attempt.lowered_partition
        first = strategy.partition if lowered is None else lowered
        placed = [pod for pod in placed if (n := pod.name.rpartition("-")[2]).isdecimal() and int(n) >= first]
    key = REVISION_LABELS.get(target.kind)
    if key is None or review.hypothetical or attempt.is_outdated:
        return placed
    # A rollout that is under way replaces the pods of earlier revisions in any case.
    return [pod for pod in placed if pod.labels.get(key) == review.pod.labels.get(key)]


def _deselected_daemons(attempt: FixAttempt, node: Node) -> Iterator[Pod]:
    """The DaemonSet pods that are deleted because their nodeSelector no longer matches their relabelled node."""
    for pod in pods_on_node(attempt.review.state, node.name):
        if not (isinstance(pod, Pod) and pod.owner and pod.owner.kind == "DaemonSet"):
            continue
        if not pod.spec.node_selector.items() <= node.labels.items():
            yield pod


def _entering(attempt: FixAttempt, reserved: Mask) -> str:
    return f"Its pods can then take room on {name_nodes(attempt.review, reserved)}, which that taint reserves."


def _opening(attempt: FixAttempt, taint: Taint, nodes: Mask) -> str:
    review, after = attempt.review, attempt.state
    labels = [after.nodes[row].labels.items() for row in rows(nodes)]

    def is_kept_out(pod: Pod) -> bool:
        selects = any(pod.spec.node_selector.items() <= each for each in labels)
        return selects and not is_tolerated(taint, pod.spec.tolerations)

    others = (
        (key, kept_out)
        for key, pods in unbound_workloads(review.state)
        if key != review.workload_key
        if (kept_out := next(filter(is_kept_out, reversed(pods)), None))
    )
    fitting = (name_workload(key) for key, pod in islice(others, _MOST_OTHERS_CHECKED) if fits_any(after, pod, nodes))
    let_in = list(islice(fitting, _MOST_OTHERS_NAMED))
    first = f", starting with the waiting {listed(let_in)}" if let_in else ""
    return f"That also lets in every other pod that does not select different nodes{first}."
