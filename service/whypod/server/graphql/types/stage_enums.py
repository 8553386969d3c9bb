"""Publishes the stages and their causes as GraphQL enums."""

from whypod.history.stages import Stage, StageCause
from whypod.server.graphql.declarations import described_enum

__all__ = ["Stage", "StageCause"]

described_enum(
    Stage,
    "Where the pods of a workload are held, on their way from wanted to running.",
    QUEUED="A queue, such as Kueue's or a gang scheduler's, has not admitted the workload. Often it has no pods yet.",
    CREATING="The controller has not created the pods, and nothing is known to refuse them.",
    REFUSED="The API server refuses to create the pods.",
    GATED="The pods exist, and the scheduler does not look at them yet.",
    SCHEDULING="The scheduler has not found a node for the pods.",
    AWAITING_CAPACITY="An autoscaler or preemption is making room for the pods, or a volume or device is not ready.",
    STARTING="The pods are on nodes and their containers have not started, or the kubelet keeps refusing them.",
)

described_enum(
    StageCause,
    "Why a workload is held in a stage. The codes are stable.",
    QUEUE="A queue has not admitted the workload.",
    CONTROLLER="The workload's controller has not acted, and has reported no reason.",
    ORDERED_READY="A StatefulSet creates its next pod only when the earlier ones are ready.",
    BACKOFF="The cause of a refusal has gone, and the controller has not tried again yet.",
    TERMINATING_PODS="Pods that it would replace are still terminating.",
    QUOTA="A ResourceQuota refuses the pods.",
    LIMIT_RANGE="A LimitRange refuses the pods.",
    POD_SECURITY="The namespace's Pod Security level refuses the pods.",
    WEBHOOK="An admission webhook refuses the pods, or cannot be called.",
    ADMISSION="Something else refuses the pods, such as a missing class or service account.",
    GATED="The pods have a scheduling gate.",
    TAINT="The pods do not tolerate a taint.",
    CORDON="The nodes are cordoned.",
    NODE_AFFINITY="No node meets the pods' selectors.",
    NO_NODES="The cluster has no nodes, or lacks the one that the pods name.",
    RESOURCES="The nodes have too little of a resource free.",
    HOST_PORT="A host port is taken.",
    DEVICE_TAINT="The devices that the pods' claims ask for have a taint.",
    DEVICES="The pods' resource claims get no devices.",
    NODE_FEATURE="The nodes do not declare a feature that the pods need.",
    VOLUME="A volume is missing, elsewhere, in use or over the attach limit.",
    TOPOLOGY_SPREAD="A spread constraint cannot be met.",
    POD_AFFINITY="The pods that these must be near are not on suitable nodes.",
    POD_ANTI_AFFINITY="An anti-affinity keeps these pods and others apart.",
    GANG="The pods must start together, and their group is missing, incomplete or too large for the nodes.",
    NO_SCHEDULER="No scheduler has answered for the pods' `schedulerName`.",
    NOT_BLOCKED="A node would fit, but no scheduler has placed the pods yet.",
    IMAGE="An image cannot be pulled.",
    CONFIGURATION="A container cannot be created, as when its Secret or ConfigMap is missing.",
    INIT_CONTAINER="An init container is running, or fails.",
    MOUNT="A volume cannot be mounted.",
    ATTACH="A volume cannot be attached.",
    SANDBOX="The pod's sandbox or network cannot be set up.",
    DEVICE_PREPARATION="The driver of a claimed device cannot prepare it on the node.",
    NODE_UNAVAILABLE="The pod's node is not ready, or is gone.",
    KUBELET_REFUSED="The kubelet refuses each pod, as with OutOfcpu, and the controller makes another.",
    UNKNOWN="The cause could not be evaluated, or the kubelet has reported none.",
)
