"""NodeUnschedulable: a cordoned node takes only pods that tolerate the cordon's taint, whether or not it has it."""

from collections.abc import Iterator
from dataclasses import dataclass

from whypod.kube.taints import CORDON, is_tolerated
from whypod.placement import reasons
from whypod.placement.scene import Block, Outcome, Rule, Scene


@dataclass(frozen=True, slots=True)
class CordonBlocker:
    message: str = "the node is cordoned"


def check(scene: Scene) -> Iterator[Outcome]:
    if not is_tolerated(CORDON, scene.spec.tolerations):
        mask = scene.nodes.cordoned
        yield Block(Rule.NODE_UNSCHEDULABLE, "cordon", mask, reasons.CORDONED, lambda _: CordonBlocker())
