"""Every rule on every node, for one pod."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from whypod.deadlines import check_deadline
from whypod.kube.pods import Pod
from whypod.placement.absent_nodes import absent_node_blocks
from whypod.placement.columns import Mask
from whypod.placement.kubelet import KUBELET_CHECKS
from whypod.placement.rules import CHECKS
from whypod.placement.scene import Block, Blocker, Check, Narrowing, Rule, Scene, Unchecked
from whypod.placement.state import State
from whypod.placement.unsupported import unsupported

_BITS_PER_ROUND = 32


@dataclass(frozen=True, eq=False)
class Group:
    """Nodes that are held by the same causes."""

    mask: Mask
    count: int
    blocks: tuple[Block, ...]

    @property
    def is_meant(self) -> bool:
        """The pod's selectors and volumes allow these nodes."""
        return not any(block.aims for block in self.blocks)

    @cached_property
    def distance(self) -> float:
        """About the number of things that would have to change on the nearest of them."""
        total = np.zeros(self.count)
        for block in self.blocks:
            if not block.echo:
                total += 1 if block.distance is None else 0.5 + block.distance[self.mask]
        return float(total.min())

    @property
    def evidence(self) -> list[tuple[Block, Blocker]]:
        return [(block, block.evidence(self.mask)) for block in self.blocks]


@dataclass(frozen=True, eq=False)
class Evaluation:
    scene: Scene
    blocks: tuple[Block, ...]
    """In the scheduler's order. With nominated pods, those that hold only without them come last."""
    unchecked: tuple[Unchecked, ...]
    narrowings: tuple[Narrowing, ...]

    @cached_property
    def feasible(self) -> Mask:
        return ~self.blocked_by(self.blocks)

    @cached_property
    def feasible_count(self) -> int:
        return int(np.count_nonzero(self.feasible))

    @cached_property
    def meant(self) -> Mask:
        """The nodes that the pod's selectors and volumes allow."""
        return ~self.blocked_by(block for block in self.blocks if block.aims)

    def blocked_by(self, blocks: Iterable[Block]) -> Mask:
        mask = self.scene.nodes.nowhere()
        for block in blocks:
            mask |= block.mask
        return mask

    def blockers(self, row: int) -> list[tuple[Block, Blocker]]:
        node = self.scene.nodes.nowhere()
        node[row] = True
        return [(block, block.evidence(node)) for block in self.blocks if block.mask[row]]

    @cached_property
    def groups(self) -> list[Group]:
        """The nodes that do not fit: those that the pod was meant for first, then the nearest to fitting."""
        signatures = np.zeros(len(self.scene.nodes), np.int64)
        for number, block in enumerate(self.blocks):
            if number and number % _BITS_PER_ROUND == 0:
                signatures = np.unique(signatures, return_inverse=True)[1]
            signatures = signatures * 2 + block.mask
        distinct, first_rows, counts = np.unique(signatures, return_index=True, return_counts=True)
        groups = [
            Group(signatures == signature, int(count), tuple(block for block in self.blocks if block.mask[row]))
            for signature, row, count in zip(distinct, first_rows, counts, strict=True)
            if not self.feasible[row]
        ]
        return sorted(groups, key=lambda group: (not group.is_meant, group.distance, -group.count))


def evaluate(state: State, pod: Pod) -> Evaluation:
    """Where the pod could go. One that is on a node is judged as if it had to be placed again.

    Pods that differ in nothing that a rule reads share one evaluation.
    """
    if pod.node_name:
        return _evaluate(state.changed(removals=[pod.key]), msgspec.structs.replace(pod, node_name=""))
    # The evaluation holds on to its pod, so these ids cannot be reused while it is remembered.
    likeness = (id(pod.spec), id(pod.labels), pod.namespace, pod.pinned_node, pod.handwritten, *pod.claim_names)
    return state.remember((likeness, pod.nominated_node and pod.uid), lambda: _evaluate(state, pod))


def _evaluate(state: State, pod: Pod) -> Evaluation:
    scene = Scene.of(state, pod)
    if scene.spec.node_name:
        return run_checks(scene, KUBELET_CHECKS)
    evaluation = run_with_nominated(scene, nominated_rivals(state, pod))
    return replace(evaluation, unchecked=(*unsupported(scene), *evaluation.unchecked))


def nominated_rivals(state: State, pod: Pod) -> list[Pod]:
    """The pods that hold a nomination which this one must respect, as if they were on those nodes."""
    return [
        msgspec.structs.replace(other, node_name=other.nominated_node)
        for other in state.pods.listed(lambda batch: batch.nominated)
        if other.priority >= pod.priority and other.uid != pod.uid
    ]


def run_with_nominated(scene: Scene, rivals: list[Pod]) -> Evaluation:
    """A node must pass with its nominated pods, and also without them, since they may never arrive."""
    plain = run_checks(scene, CHECKS)
    if not rivals:
        return plain
    crowded = run_checks(replace(scene, residents=scene.residents.changed(rivals)), CHECKS)
    covered = {(block.rule, block.cause): block.mask for block in crowded.blocks}
    rest = (replace(b, mask=b.mask & ~covered.get((b.rule, b.cause), np.False_)) for b in plain.blocks)
    return replace(crowded, scene=scene, blocks=(*crowded.blocks, *(block for block in rest if block.mask.any())))


def run_checks(scene: Scene, checks: Mapping[Rule, Check]) -> Evaluation:
    check_deadline()
    outcomes = [outcome for check in checks.values() for outcome in check(scene)]
    narrowings = tuple(each for each in outcomes if isinstance(each, Narrowing))
    outcomes += absent_node_blocks(scene, narrowings)
    return Evaluation(
        scene,
        tuple(each for each in outcomes if isinstance(each, Block) and (each.before_nodes or each.mask.any())),
        tuple(dict.fromkeys(each for each in outcomes if isinstance(each, Unchecked))),
        narrowings,
    )
