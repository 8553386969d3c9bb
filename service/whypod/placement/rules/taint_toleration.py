"""TaintToleration: every NoSchedule and NoExecute taint of a node needs a toleration."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from whypod.kube.taints import CORDON, Taint
from whypod.placement import reasons
from whypod.placement.columns import Mask
from whypod.placement.node_table import NodeTable
from whypod.placement.scene import Block, Outcome, Rule, Scene


@dataclass(frozen=True, slots=True)
class TaintBlocker:
    taint: Taint
    variants: tuple[Taint, ...] = ()
    """Over a group of nodes: the taints with the same key and effect and another value."""

    @property
    def message(self) -> str:
        others = [taint.value or '""' for taint in self.variants]
        listed = ", ".join(others) if len(others) <= 3 else f"{len(others)} other values"
        return f"taint {self.taint}{f' (or with {listed})' if others else ''} is not tolerated"


def check(scene: Scene) -> Iterator[Outcome]:
    nodes = scene.nodes
    by_cause: dict[str, list[Taint]] = {}
    for taint in sorted(nodes.untolerated(scene.spec.tolerations)):
        by_cause.setdefault(f"{taint.key}:{taint.effect}", []).append(taint)
    for cause, taints in by_cause.items():
        yield nodes.remember(("block", *taints), partial(_block, nodes, cause, taints))


def _block(nodes: NodeTable, cause: str, taints: list[Taint]) -> Block:
    """It says nothing about the pod, so all pods share it."""
    mask, wanted = nodes.tainted(taints), set(taints)

    def evidence(group: Mask) -> TaintBlocker:
        if len(taints) == 1:
            return TaintBlocker(taints[0])
        first, *others = dict.fromkeys(t for each in nodes.taint_lists.counts(group) for t in each if t in wanted)
        return TaintBlocker(first, tuple(others))

    mirrors_cordon = taints == [CORDON] and not (mask & ~nodes.cordoned).any()
    return Block(Rule.TAINT_TOLERATION, cause, mask, reasons.TAINT_HIDDEN, evidence, echo=mirrors_cordon)
