"""What advice needs to know beyond the state of the cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from whypod.advice.taint_catalogue import TaintCatalogue
from whypod.kube.base import Fact, Millis
from whypod.kube.nodes import POOL_LABELS, Node
from whypod.kube.pods import Pod
from whypod.kube.pools import PoolTemplate
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint
from whypod.placement.state import State


@dataclass(frozen=True, slots=True)
class TaintAddition:
    """A taint was seen to appear on a node that had been without it."""

    node_name: str
    after: Millis
    """The last moment at which the node is known to have been without it."""
    at: Millis
    manager: str | None


@dataclass(frozen=True, slots=True)
class PastNode:
    """A node's name and labels, and the last moment at which it is known to have had them."""

    node: Node
    at: Millis


class History(Protocol):
    """The cluster's past, as far as it is recorded."""

    def additions(self, taint: Taint) -> Sequence[TaintAddition]:
        """For the nodes on which the taint stands at the moment in question."""

    def before_binding(self, pod: Pod) -> State | None:
        """None when the binding was not observed."""

    def last_node_meeting(self, alternatives: Sequence[Sequence[Requirement]]) -> PastNode | None:
        """The node that most recently stopped meeting all the requirements of one of the alternatives."""

    def unchanged_since(self, fact: Fact) -> Millis | None:
        """When the object was first seen as it is. Not for pods."""


class NoHistory:
    def last_node_meeting(self, alternatives: Sequence[Sequence[Requirement]]) -> PastNode | None:
        return None

    def unchanged_since(self, fact: Fact) -> Millis | None:
        return None

    def additions(self, taint: Taint) -> Sequence[TaintAddition]:
        return ()

    def before_binding(self, pod: Pod) -> State | None:
        return None


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    cluster_name: str
    moment: Millis
    """The moment that the state describes."""
    kube_context: str | None = None
    """For the commands that are printed. None leaves it to kubectl's current one."""
    stale_reason: str | None = None
    pool_labels: tuple[str, ...] = POOL_LABELS
    pool_templates: tuple[PoolTemplate, ...] = ()
    taints: TaintCatalogue = field(default_factory=TaintCatalogue)
    history: History = field(default_factory=NoHistory)
