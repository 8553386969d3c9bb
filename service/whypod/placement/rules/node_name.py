"""NodeName: a pod whose spec names a node can go nowhere else."""

from collections.abc import Iterator
from dataclasses import dataclass

from whypod.placement import reasons
from whypod.placement.scene import Block, Outcome, Rule, Scene


@dataclass(frozen=True, slots=True)
class NodeNameBlocker:
    requested_node_name: str

    @property
    def message(self) -> str:
        return f"spec.nodeName asks for node {self.requested_node_name}"


def check(scene: Scene) -> Iterator[Outcome]:
    if name := scene.spec.node_name:
        reason = reasons.OTHER_NAME
        yield Block(
            Rule.NODE_NAME, "name", ~scene.nodes.named([name]), reason, lambda _: NodeNameBlocker(name), aims=True
        )
