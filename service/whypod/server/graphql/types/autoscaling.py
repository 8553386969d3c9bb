"""GraphQL types for the nodes that an autoscaler could add for a waiting pod."""

import strawberry

from whypod.advice import autoscaling
from whypod.advice.autoscaling.obstacles import ObstacleKind
from whypod.advice.autoscaling.pools import PoolSource
from whypod.fleet.paging import checked_size
from whypod.kube.quantity import amount
from whypod.server.graphql.arguments import PAGE_SIZE, First, size
from whypod.server.graphql.declarations import DateTime, attribute, described_enum, from_source, object_type, resolver
from whypod.server.graphql.types.blockers import Blocker, to_blockers
from whypod.server.graphql.types.common import Label, Quantity, Taint

described_enum(
    PoolSource,
    "The kind of template that describes a pool's new nodes.",
    KARPENTER="A Karpenter NodePool.",
    MACHINE_SET="An OpenShift MachineSet.",
    CLUSTER_API="A MachineDeployment, MachinePool or MachineSet of Cluster API.",
    NODE_GROUP="The present or former nodes of a node group that the cluster autoscaler reports.",
    CONFIGURED="A template in whypod's config file.",
)
described_enum(
    ObstacleKind,
    "The kind of reason for which a pool cannot add a node for a pod.",
    NOT_READY="The NodePool or its NodeClass is not ready.",
    FAILING="The pool's latest machines failed to launch or join, or its autoscaler has stopped.",
    STATIC="The pool has a fixed number of nodes.",
    LIMIT="One more node would exceed the pool's maximum size or limits.",
    MIN_VALUES="The pod allows fewer instance types than the NodePool's `minValues` asks for.",
    TOO_SMALL="The pool's machines, or the largest that its bounds allow, are too small for the pod.",
    REQUIREMENT="A requirement of the NodePool rules out a label value that the pod needs.",
    MISSING_LABEL="The NodePool does not give its nodes a label that the pod needs.",
)


@object_type
class Obstacle:
    """A reason for which a pool cannot add a node for a pod."""

    kind: ObstacleKind = attribute("The kind of reason for which the pool cannot add the node.")
    message: str = attribute("The reason as a clause about the pool, such as `it is at its maximum of 3 nodes`.")


@object_type
class Allocatable:
    """The amount of one resource that a new node would offer."""

    resource: str = attribute("The resource's name, such as `cpu` or `nvidia.com/gpu`.")
    quantity: Quantity = attribute("The amount that the node would offer to pods.")


@object_type
class Prospect:
    """A node that an autoscaler could add to one pool, evaluated with the DaemonSets' pods already on it."""

    found: strawberry.Private[autoscaling.Prospect]
    pool: str = attribute("The name of the pool that would get the node.")
    source: PoolSource = attribute("The kind of template that describes the new node.")
    fits: bool | None = attribute("Whether the pod would fit on the new node. Null when that cannot be known.")
    proviso: str | None = attribute(
        "The condition for the pod to fit, such as `it is large enough`. Set when `fits` is null."
    )
    meant: bool = attribute("Whether the pod's nodeSelector and node affinity allow the new node.")
    node_count: int = attribute("How many nodes the pool has now.")
    at_limit: bool = attribute("Whether the pool's maximum size or limits keep it from growing for this pod.")

    @classmethod
    def of(cls, found: autoscaling.Prospect) -> "Prospect":
        return cls(
            found=found,
            pool=found.pool,
            source=found.source,
            fits=found.fits,
            proviso=found.proviso,
            meant=found.is_meant,
            node_count=found.node_count,
            at_limit=found.at_limit,
        )

    @resolver
    def blockers(self) -> list[Blocker]:
        """The reasons why the pod would not fit on the new node."""
        return to_blockers(self.found.blockers)

    @resolver
    def obstacles(self) -> list[Obstacle]:
        """The reasons why the pool cannot add the new node, whether or not the pod would fit on it."""
        return [Obstacle(kind=each.kind, message=each.message) for each in self.found.obstacles]

    @resolver
    def labels(self) -> list[Label]:
        """The labels that the new node is assumed to have, sorted by key."""
        return Label.all(self.found.node.labels)

    @resolver
    def taints(self) -> list[Taint]:
        """The taints that the new node would have once it has started."""
        return [Taint.of(taint) for taint in self.found.node.taints]

    @resolver
    def allocatable(self) -> list[Allocatable]:
        """The resources that the new node would offer, as far as they are known, sorted by name."""
        return [
            Allocatable(resource=resource, quantity=Quantity.of(resource, amount(resource, quantity)))
            for resource, quantity in sorted(self.found.node.allocatable.items())
        ]


@object_type
class LastMatch:
    """The last node that met a pod's nodeSelector and node affinity."""

    node_name: str = attribute("The name of the last node that matched.")
    pool: str | None = attribute("The pool of that node. Null when the node was in no pool.")
    at: DateTime = attribute("The last time at which the node is known to have matched.")


@object_type
class Outlook:
    """What autoscaling could do for a pod that fits on none of the existing nodes."""

    source: strawberry.Private[autoscaling.Outlook]
    coming: str | None = from_source(
        "The evidence that a node is on its way for this pod, as a sentence. Null when there is none."
    )

    @resolver
    def prospects(self, first: First = PAGE_SIZE) -> list[Prospect]:
        """A possible new node for each pool that has a known template.

        The pools that the pod's selectors allow come first, and then those closest to fitting.
        """
        return [Prospect.of(each) for each in self.source.prospects[: checked_size(size(first))]]

    @resolver
    def last_matched(self) -> LastMatch | None:
        """The last node that met the pod's selectors. Null while a node meets them, or if none is known to have."""
        last = self.source.last_matched
        return LastMatch(node_name=last.node_name, pool=last.pool, at=last.at) if last else None

    sentences: list[str] = from_source(
        "A summary of the outlook in at most two plain-text sentences. Empty when there is nothing to say."
    )
