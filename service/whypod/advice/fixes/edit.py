"""The Edit type, which is one change that a fix can be made of, and the types that say what an edit changes."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import Any

from msgspec.structs import replace

from whypod.kube.base import Fact, FactKey, Labels
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.taints import CORDON, Taint
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import AnyPod


class Risk(IntEnum):
    LOW = 1
    MEDIUM = 2
    HIGH = 3


@dataclass(frozen=True, slots=True)
class PodTemplate:
    """A pod's labels and spec as a person writes them, whether in a workload's template or in a bare Pod."""

    labels: Labels
    spec: PodSpec

    def with_spec(self, **fields: Any) -> "PodTemplate":
        return PodTemplate(self.labels, replace(self.spec, **fields))

    def with_affinity(self, **fields: Any) -> "PodTemplate":
        return self.with_spec(affinity=replace(self.spec.affinity, **fields))


TemplateChange = Callable[[PodTemplate], PodTemplate]
"""A function that changes a pod template.

It is applied to both the pod and its template, which admission has made differ. So it finds what to change by content,
and returns a template that lacks it unchanged.
"""


Effect = Callable[[ClusterState, Pod], tuple[ClusterState, Pod]]

ADD_NODE = "add a node"
"""The topic of all advice to add a node or to bring one back."""


@dataclass(frozen=True, slots=True)
class ObjectChange:
    """A change to an object other than the pod's template, such as a node or a claim."""

    key: FactKey
    change: Callable[[Any], Fact]


@dataclass(frozen=True, eq=False, kw_only=True, slots=True)
class Edit:
    action: str
    """What to do, as an imperative clause. Edits with the same action count as the same edit."""
    risk: Risk
    topic: str = ""
    """A name shared by edits that differ only in degree, such as lowering a request. Only one is offered."""
    breadth: float = 1.0
    """How much the edit changes. Among edits of the same risk, the lowest breadth is preferred."""
    change_template: TemplateChange | None = None
    object_changes: tuple[ObjectChange, ...] = ()
    effect: Effect | None = None
    """Applies consequences that are not patches to the overlay, such as a pod having left."""
    by_hand: bool = False
    """Whether a person must do something besides applying patches, so that the fix cannot be verified."""
    caution: str = ""
    """A warning to show with the fix."""
    needs_new_pod: bool = False
    needs_new_revision: bool = False
    """Whether the edit works only together with a change to the template."""
    weakens: bool = False
    """Whether the workload gives up something that its author asked for. Adding capacity ranks before that."""
    restores: bool = False
    """Whether the edit undoes the recorded change that began the wait."""
    enters: Taint | None = None
    """A taint that the edit tolerates although nothing shows that those nodes are meant for the pod."""
    node_name: str = ""
    """The node that the action names. The edit counts as working only if the pod then fits on that node."""
    moved_pods: tuple[AnyPod, ...] = ()
    """The running pods that `effect` takes off their nodes, and that must find a place elsewhere."""
    stopped_pods: tuple[AnyPod, ...] = ()
    """The running pods that `effect` takes off their nodes for good."""

    @property
    def cost(self) -> float:
        return 3.0 ** int(self.risk) + self.breadth


def replaced(items: tuple[Any, ...], old: Any, *new: Any) -> tuple[Any, ...]:
    """Replace the first `old` among the items with the new ones, or drop it if there are none."""
    if old not in items:
        return items
    index = items.index(old)
    return (*items[:index], *new, *items[index + 1 :])


def chained(*changes: TemplateChange | None) -> TemplateChange:
    return lambda start: reduce(lambda template, change: change(template), filter(None, changes), start)


def untainted(taint: Taint, node: Node) -> Node:
    return replace(node, taints=tuple(t for t in node.taints if (t.key, t.effect) != (taint.key, taint.effect)))


def uncordoned(node: Node) -> Node:
    return replace(untainted(CORDON, node), unschedulable=False)


def relabelled(key: str, value: str | None, node: Node) -> Node:
    """Set a label on a node, or remove it if the value is None."""
    others = {name: text for name, text in node.labels.items() if name != key}
    return replace(node, labels=others if value is None else node.labels | {key: value})
