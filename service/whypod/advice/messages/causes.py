"""What each of the scheduler's reasons means, and the general next steps for it."""

from dataclasses import dataclass

from whypod.advice.findings.start_steps import Steps
from whypod.placement.filters import Rule


@dataclass(frozen=True, eq=False, slots=True)
class ReasonMeaning:
    """What a reason means in any of its wordings, and what to do. The texts may use the phrase's slots."""

    rule: Rule | None
    meaning: str
    steps: tuple[str, ...] = ()
    steps_by_error: Steps = ()
    """The table that gives the next step, if that depends on an error which the phrase quotes."""


def _cause(rule: Rule | None, meaning: str, *steps: str) -> ReasonMeaning:
    return ReasonMeaning(rule, meaning, steps)


_SEE_CLAIMS = "See the claims' events: kubectl describe pvc"
_ROOM_AT_VOLUME = "Make room where the volume is: those nodes, if there are any, are counted under another reason."

UNKNOWN = _cause(
    None,
    "whypod does not know this phrase. It may come from a plugin, an extender or a newer release.",
    "Look it up in the documentation of the cluster's scheduler.",
)
NO_NODES = _cause(None, "The cluster has no nodes.", "Add a node, or find out why none registers: kubectl get nodes")
GATED = _cause(
    None,
    "The pod has scheduling gates, so the scheduler does not look at it.",
    "Find the controller that should lift each of spec.schedulingGates, and see what it waits for.",
)
DELETING = _cause(None, "The pod was being deleted, so the scheduler passed it over.", "Look at its replacement.")
CONDITION = _cause(
    None,
    "The node is unhealthy. Later releases report this as a taint.",
    "Repair or replace the node. Its conditions say what is wrong: kubectl describe node",
)
POLICY = _cause(None, "The scheduler's own configuration rules the node out.", "Ask whoever runs the scheduler.")
DEVICES = _cause(
    None,
    "No free devices there satisfy the pod's ResourceClaims.",
    "Compare the claims with what the drivers offer: kubectl get resourceclaims,resourceslices",
)
INVALID_POOLS = _cause(
    None,
    "No free devices there satisfy the pod's ResourceClaims, and a driver's pool there was passed over as invalid.",
    "Look for a device name that a pool has twice, or a counter set that it lacks: kubectl get resourceslices -o yaml",
)
DEVICE_CLAIM_AWAITED = _cause(
    None,
    "The ResourceClaim {claim} has not been created from its template yet.",
    "This passes within seconds. If it does not, check that the ResourceClaimTemplate exists, and look for a quota.",
)
DEVICE_CLAIM_MISSING = _cause(
    None,
    "The ResourceClaim {claim} does not exist in the namespace, or is being deleted.",
    "Create it, or correct its name.",
)
DEVICE_CLAIM_UNMADE = _cause(
    None, "A ResourceClaim has not been created from its template yet.", *DEVICE_CLAIM_AWAITED.steps
)
DEVICES_ELSEWHERE = _cause(
    None,
    "A ResourceClaim has its devices already, and they cannot be reached from there or did not become ready.",
    "Make room on the node that has them, or delete the claim if no pod uses it: kubectl describe resourceclaims",
)
DEVICE_CLAIM_FULL = _cause(
    None,
    "A ResourceClaim is reserved for as many pods as can share one.",
    "Give the pods claims of their own, with a ResourceClaimTemplate.",
)
DEVICE_ERROR = _cause(
    None,
    "The search for devices failed, which ends the attempt for all nodes: {error}",
    "Correct the claim that it names. A selector must guard an attribute that some devices lack with has().",
)
DEVICES_TIMED_OUT = _cause(
    None,
    "The scheduler gave up its search for a combination of devices there.",
    "Ask for fewer devices or constraints in one claim, or raise the DynamicResources plugin's filterTimeout.",
)
DEVICE_DRIVER_AWAITED = _cause(
    None,
    "The device driver has not allocated the pod's ResourceClaims yet.",
    "If this lasts, check that the driver's controller runs, and see the claims: kubectl describe resourceclaims",
)
GANG_INCOMPLETE = _cause(
    None,
    "Its PodGroup needs {total} pods to start together, and has {times}.",
    "Create the missing pods, or lower the PodGroup's minMember.",
)
DEVICE_CLASS = _cause(
    None, "A ResourceClaim asks for the DeviceClass {name}, which does not exist.", "Install its driver."
)

CORDON = _cause(
    Rule.NODE_UNSCHEDULABLE,
    "The node is cordoned, as for a drain or an upgrade.",
    "Wait for that work to end. If it has, run kubectl uncordon on the node.",
)
NODE_NAME = _cause(Rule.NODE_NAME, "The pod names another node.", "Check spec.nodeName.")
TAINT = _cause(Rule.TAINT_TOLERATION, "The node has a taint that the pod does not tolerate.")
SELECTOR = _cause(
    Rule.NODE_AFFINITY,
    "The node's labels do not meet the pod's nodeSelector or required node affinity.",
    "If the pod was meant for these nodes, compare it with their labels: kubectl get nodes --show-labels",
)
TERMS_CONFLICT = _cause(
    Rule.NODE_AFFINITY,
    "The pod's node affinity demands two different node names at once.",
    "Give each name a term of its own: terms are alternatives, while all that is within one must hold.",
)
NARROWED = _cause(
    Rule.NODE_AFFINITY,
    "The pod is tied to other nodes by name, as every DaemonSet pod is.",
    "Look at the other reasons. If there are none, the node that it is tied to is gone.",
)
NARROWED_TO_NONE = _cause(
    Rule.NODE_AFFINITY,
    "The pod's node affinity and its volumes have no node in common.",
    "Compare the node names in its affinity with those in its volumes' node affinity.",
)
ABSENT_NODE = _cause(
    Rule.NODE_AFFINITY,
    "The pod or one of its volumes is tied to node {node}, which does not exist.",
    "Correct the name, or bring the node back. A local volume is lost with its node.",
)
PORTS = _cause(
    Rule.NODE_PORTS,
    "Another pod there holds a host port that this one needs.",
    "Drop the hostPort or hostNetwork if a Service will do. Otherwise each replica needs a node of its own.",
)
POD_LIMIT = _cause(
    Rule.NODE_RESOURCES_FIT,
    "The node already has as many pods as it allows.",
    "Add nodes or remove pods. The limit is the kubelet's maxPods, which often follows the node's IP addresses.",
)
RESOURCE = _cause(
    Rule.NODE_RESOURCES_FIT,
    "The pod requests more {resource} than the node has left. Requests count, not actual use.",
    "Lower the pod's {resource} request, free some on a node, or add a node that has enough.",
    'See "Allocatable" and "Allocated resources" in: kubectl describe nodes',
)

DISK_IN_USE = _cause(
    Rule.VOLUME_RESTRICTIONS,
    "Another pod there mounts the same disk. This is not about disk space.",
    "Stop the other pod, or give each a disk of its own.",
)
CLAIM_IN_USE = _cause(
    Rule.VOLUME_RESTRICTIONS,
    "Another pod uses one of its ReadWriteOncePod claims.",
    "Stop that pod first. A Deployment needs the Recreate strategy for that.",
)
VOLUME_LIMIT = _cause(
    Rule.NODE_VOLUME_LIMITS,
    "The node cannot attach any more volumes.",
    "Add nodes, or use a machine type that takes more volumes.",
)
DRIVER_MISSING = _cause(
    Rule.NODE_VOLUME_LIMITS,
    "The CSI driver of one of its volumes has not registered on the node, and forbids scheduling there until it has.",
    "See whether the driver's DaemonSet runs there, and which drivers each node has: kubectl get csinodes",
)
FEATURES = _cause(
    Rule.NODE_DECLARED_FEATURES,
    "The node's kubelet does not declare a feature that the pod uses, such as a rule that restarts all containers.",
    "Upgrade the kubelet or turn on the feature's gate there. The node's status.declaredFeatures lists what it has.",
)
CLAIM_MISSING = _cause(
    Rule.VOLUME_BINDING,
    "The claim {claim} does not exist in the pod's namespace.",
    "Create it there, or correct claimName.",
)
CLAIM_DELETING = _cause(
    Rule.VOLUME_BINDING,
    "The claim {claim} is being deleted.",
    "It goes once no pod uses it. Then create it again, and check first whether its data is to be kept.",
)
CLAIM_AWAITED = _cause(
    Rule.VOLUME_BINDING,
    "The claim {claim} of an ephemeral volume has not been created yet.",
    "This passes within seconds. If it does not, look for a quota in the pod's other events.",
)
CLAIM_NOT_OWNED = _cause(
    Rule.VOLUME_BINDING,
    "An ephemeral volume needs the name {claim}, which another claim has.",
    "Rename the volume or the pod, or delete that claim if it is a leftover.",
)
CLAIM_UNBOUND = _cause(
    Rule.VOLUME_BINDING,
    "One of the pod's claims has no volume yet.",
    "Check that its StorageClass, or a default one, exists and that its provisioner runs: kubectl describe pvc",
)
VOLUME_MISSING = _cause(
    Rule.VOLUME_BINDING,
    "One of the pod's claims is bound to a volume that does not exist.",
    "Restore the PersistentVolume, or create the claim again for an empty one.",
)
VOLUME_ELSEWHERE = _cause(
    Rule.VOLUME_BINDING, "One of the pod's volumes is in another zone, or on another node.", _ROOM_AT_VOLUME
)
NO_VOLUME = _cause(
    Rule.VOLUME_BINDING,
    "No free volume there suits one of the pod's claims, and none can be provisioned there.",
    "Create a volume of the claim's class, size and access mode, or check the class's allowedTopologies.",
    _SEE_CLAIMS,
)
NO_STORAGE = _cause(
    Rule.VOLUME_BINDING,
    "The storage driver has no room there for a new volume.",
    "Ask for less, or add storage: kubectl get csistoragecapacities -A",
)
VOLUME_ZONE = _cause(Rule.VOLUME_ZONE, "One of the pod's volumes is labelled with another zone.", _ROOM_AT_VOLUME)

SPREAD = _cause(
    Rule.POD_TOPOLOGY_SPREAD,
    "The pod would spread its kind more unevenly than maxSkew allows.",
    "Make room in the emptiest domain, or use whenUnsatisfiable: ScheduleAnyway.",
    "Tainted nodes count as domains too, unless the constraint has nodeTaintsPolicy: Honor.",
)
SPREAD_LABEL = _cause(
    Rule.POD_TOPOLOGY_SPREAD,
    "The node lacks the label that a spread constraint has as its topologyKey.",
    "Correct the topologyKey, or label the nodes.",
)
POD_AFFINITY = _cause(
    Rule.INTER_POD_AFFINITY,
    "The pod must run beside certain pods, and none is there.",
    "Check that those pods run, and the term's labels, namespaces and topologyKey.",
)
ANTI_AFFINITY = _cause(
    Rule.INTER_POD_AFFINITY,
    "The pod must keep away from certain pods, and one is there.",
    "Add nodes, or make the anti-affinity preferred. In a rollout, allow maxUnavailable: 1.",
)
EXISTING_ANTI_AFFINITY = _cause(
    Rule.INTER_POD_AFFINITY,
    "A pod that is already there keeps this one away with its own anti-affinity.",
    "Find the pod whose anti-affinity selects this one's labels, and narrow that selector.",
)
ANY_POD_AFFINITY = _cause(
    Rule.INTER_POD_AFFINITY,
    "A rule about other pods fails there. Old releases count the node again under the exact reason.",
    "Check the pod's affinity and anti-affinity, and that of the pods on the node.",
)

NO_VICTIMS = _cause(None, "No pod there has a lower priority, so none can be evicted for this one.")
NOT_HELPFUL = _cause(None, "Evicting pods there would not remove what keeps this one off.")
NEVER_PREEMPTS = _cause(None, "The pod's priority class does not let it evict others.")
VICTIMS_CHOSEN = _cause(None, "The scheduler makes room for it on node {node}, by evicting pods of lower priority.")
VICTIMS_LEAVING = _cause(None, "Pods have been evicted for it, and it waits for them to end.")
