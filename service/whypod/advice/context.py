"""What advice needs besides a cluster's state: its name, the time, the operator's settings and its recorded past."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from whypod.advice.imported_data import outdated_import
from whypod.advice.taint_catalogue import TaintCatalogue
from whypod.advice.text.phrases import clock_time, sentence
from whypod.core.time import Millis
from whypod.history.bindings import BoundPod
from whypod.kube.admission.opt_in import NO_OPT_IN, OptIn
from whypod.kube.audit import Actor
from whypod.kube.base import Fact
from whypod.kube.cluster import ClusterInfo
from whypod.kube.nodes import POOL_LABELS, Node
from whypod.kube.pods import Pod, WaitStatus
from whypod.kube.pools import PoolTemplate
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint
from whypod.kube.workloads import WorkloadKey
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import AnyPod

_SETTINGS = ("cluster_name", "kube_context", "pool_labels", "pool_templates", "opt_in", "taints")


@dataclass(frozen=True, slots=True)
class TaintAddition:
    """The appearance of a taint on a node that had been seen without it."""

    node_name: str
    not_before: Millis
    """The last moment at which the node is known to have been without it."""
    at: Millis
    manager: str | None
    actor: Actor | None = None


@dataclass(frozen=True, slots=True)
class PastNode:
    """A node's name and labels, and the last moment at which it is known to have had them."""

    node: Node
    at: Millis


@dataclass(frozen=True, slots=True)
class LabelChange:
    """The last change of one label on a node that still exists. A value of None means that the label is absent."""

    node_name: str
    before: str | None
    after: str | None
    at: Millis
    manager: str | None
    not_before: Millis
    actor: Actor | None = None


@dataclass(frozen=True, slots=True)
class AllocatableReduction:
    """A node that has less of a resource allocatable than it had. The amounts are in millicores or whole units."""

    node_name: str
    resource: str
    before: int
    after: int
    at: Millis
    not_before: Millis
    manager: str | None = None
    actor: Actor | None = None


@dataclass(frozen=True, slots=True)
class NodeRemoval:
    """The deletion of a node, which happened between `not_before` and `at`."""

    node_name: str
    pool: str | None
    at: Millis
    not_before: Millis
    actor: Actor | None = None


@dataclass(frozen=True, slots=True)
class PastPreemption:
    """A preempted pod that is gone, and the pods of higher priority that have started on its node since."""

    victim: Pod
    successors: Sequence[AnyPod]


class ObjectVersion(Protocol):
    """One recorded version of an object, and when it was first seen."""

    @property
    def fact(self) -> Fact: ...

    @property
    def start(self) -> Millis: ...

    @property
    def end(self) -> Millis | None:
        """When it was seen to be replaced or deleted, which may be after the moment in question."""


class PastVersion(Protocol):
    """A recorded version of an object, and when it was seen to be replaced or deleted."""

    @property
    def fact(self) -> Fact: ...

    @property
    def end(self) -> Millis: ...


class ClusterPast:
    """Questions about a cluster's recorded past. This base class answers as if nothing were recorded."""

    @property
    def since(self) -> Millis | None:
        return None

    def gaps(self, since: Millis, until: Millis) -> Sequence[tuple[Millis, Millis]]:
        """The starts and ends of the unwatched times that overlap that window, oldest first."""
        return ()

    def follows_gap(self, seen_at: Millis) -> bool:
        """Whether what was first seen at that moment may have happened at any time in a gap before it."""
        return bool(self.gaps(seen_at - 1, seen_at))

    def taint_additions(self, taint: Taint) -> Sequence[TaintAddition]:
        """When the taint was added to each node that has it at the moment in question."""
        return ()

    def cordons(self) -> Sequence[TaintAddition]:
        """When each node that is cordoned at the moment in question was cordoned."""
        return ()

    def label_changes(self, key: str) -> Sequence[LabelChange]:
        return ()

    def allocatable_reductions(self, since: Millis) -> Sequence[AllocatableReduction]:
        """The present nodes that had more of a resource at some time since then, each with the most that it had."""
        return ()

    def node_removals(self) -> Sequence[NodeRemoval]:
        """The nodes that were deleted last."""
        return ()

    def node_additions(self, pool: str | None) -> Sequence[Millis]:
        """When each of the pool's present nodes was seen to join."""
        return ()

    def earlier(self, kind: str, namespace: str, name: str, until: Millis) -> Sequence[ObjectVersion]:
        """An object's last few versions up to `until`, newest first."""
        return ()

    def ended_versions(self, kind: str, since: Millis, until: Millis) -> Sequence[PastVersion]:
        """The last versions of a kind without namespaces that ended in that window, newest first."""
        return ()

    def later(self, kind: str, namespace: str, name: str, until: Millis) -> Sequence[ObjectVersion]:
        """An object's last few versions between the moment in question and `until`, oldest first."""
        return ()

    def wait_end(self, pod: Pod) -> tuple[Millis, str | None] | None:
        """When a waiting pod's wait ended, and its node, which is None if it was deleted. None while it still waits."""
        return None

    def pod_at(self, pod: Pod, at: Millis) -> Pod | None:
        """A pod as it was at another moment. None if it did not exist."""
        return None

    def pods_gone_by(self, node_names: Collection[str], at: Millis) -> Sequence[AnyPod]:
        """The pods on these nodes at the moment in question that were gone at a later one."""
        return ()

    def preemption_before(self, pod: Pod) -> PastPreemption | None:
        """The preemption of the pod that a waiting one was made to replace, if a more important pod came of it."""
        return None

    def bound_at(self, pod: Pod) -> Millis | None:
        """When a placed pod was seen to get its node. None if it was first seen with it, and so may have named it."""
        return None

    def bound_since(self, since: Millis, at: Millis) -> Sequence[BoundPod]:
        """The pods that existed at `at`, and were seen to get their nodes at `since` or later. Name none of them."""
        return ()

    def was_blocked(self, pod: Pod, workload: WorkloadKey, since: Millis, until: Millis) -> bool:
        """Whether a waiting pod is recorded as having fitted no node at some time in that window."""
        return False

    def earlier_statuses(self, pod: Pod) -> Sequence[WaitStatus]:
        """The last few statuses that a pod had while it had not started, up to the moment in question, newest first."""
        return ()

    def first_together(self, pod: Pod, taint: Taint) -> Millis | None:
        """Since when a placed pod and a present taint have been seen on the same node."""
        return None

    def state_before(self, moment: Millis) -> ClusterState | None:
        """The cluster's state just before an earlier moment, or None if the history does not reach back so far."""
        return None

    def last_node_meeting(self, alternatives: Sequence[Sequence[Requirement]]) -> PastNode | None:
        """The node that most recently stopped meeting all the requirements of one of the alternatives."""
        return None

    def past_nodes(self) -> Sequence[Node]:
        """The latest node of each instance type and of each pool that the cluster has had."""
        return ()

    def taint_lifetimes(self, key: str) -> Sequence[Millis]:
        """For how long recent nodes kept a taint that they joined with, and then lost."""
        return ()

    def unchanged_since(self, fact: Fact) -> Millis | None:
        """When an object other than a pod was first seen in its present form."""
        return None


@dataclass(frozen=True, slots=True, kw_only=True)
class AdviceContext:
    cluster_name: str
    moment: Millis
    """The moment that the state describes."""
    kube_context: str | None = None
    """The kubeconfig context to name in printed commands. None leaves it to kubectl's current one."""
    stale_reason: str | None = None
    """Why collection is behind, or why the imported nodes and pods are out of date."""
    asked_about: Millis | None = None
    """The moment asked about in an imported cluster, from which the age of each kind is measured."""
    pool_labels: tuple[str, ...] = POOL_LABELS
    pool_templates: tuple[PoolTemplate, ...] = ()
    opt_in: OptIn = NO_OPT_IN
    taints: TaintCatalogue = field(default_factory=TaintCatalogue)
    history: ClusterPast = field(default_factory=ClusterPast)

    @property
    def settings(self) -> dict[str, object]:
        """The fields that do not change as time passes, by name."""
        return {name: getattr(self, name) for name in _SETTINGS}

    def stale_reason_for(self, info: ClusterInfo, kinds: Iterable[str], namespace: str | None = None) -> str | None:
        """Why an answer that needs these kinds, besides nodes and pods, is not current. None if it is."""
        if self.stale_reason or self.asked_about is None:
            return self.stale_reason
        return outdated_import(info, kinds, self.asked_about, namespace)

    def stale_notice(self, reason: str) -> str:
        """The line that tells a reader why the data is not current. An import's reason has its own time."""
        stood = f"This is how things stood {clock_time(self.moment, seen_from=0)}. " if self.asked_about is None else ""
        return f"{stood}The data is stale: {sentence(reason)}"
