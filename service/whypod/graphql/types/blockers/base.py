"""What all blockers have."""

from typing import Any

from whypod.graphql.declare import attribute, described_enum, interface, object_type
from whypod.graphql.types.common import PodReference
from whypod.placement import scene

Rule = described_enum(
    scene.Rule,
    NODE_UNSCHEDULABLE="The node is cordoned.",
    NODE_NAME="The pod's nodeName names another node.",
    TAINT_TOLERATION="The node has a NoSchedule or NoExecute taint that the pod does not tolerate.",
    NODE_AFFINITY="The node does not match the pod's nodeSelector or required node affinity.",
    NODE_PORTS="A host port that the pod needs is taken on the node.",
    NODE_RESOURCES_FIT="The node has too little left of a resource, or no room for another pod.",
    VOLUME_RESTRICTIONS="Another pod uses a volume that cannot be shared.",
    NODE_VOLUME_LIMITS="The node cannot attach that many more volumes.",
    VOLUME_BINDING="A claim is missing or unbound, or its volume cannot be had on the node.",
    VOLUME_ZONE="A volume is labelled for another zone or region than the node's.",
    POD_TOPOLOGY_SPREAD="The pod would break a topology spread constraint, or the node lacks its topology key.",
    INTER_POD_AFFINITY="The pod's required affinity or anti-affinity, or another pod's anti-affinity, forbids it.",
)


@interface
class Blocker:
    """One thing that keeps a pod off a node. Each rule has its own type, with the evidence as fields."""

    rule: scene.Rule = attribute("The scheduler's filter that objects.")
    message: str = attribute("Plain text for a person.")


@object_type
class BlockerWithPods(Blocker):
    """What the blockers that involve other pods have in common."""

    pods: list[PodReference] = attribute(f"The first {scene.MOST_PODS_NAMED} of the pods that are involved.")
    pod_count: int = attribute("How many pods are involved.")


def pod_fields(in_the_way: scene.PodsInTheWay) -> dict[str, Any]:
    return {"pods": [PodReference.of(pod) for pod in in_the_way.pods], "pod_count": in_the_way.count}
