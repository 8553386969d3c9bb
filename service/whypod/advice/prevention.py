"""What would have prevented a recorded wait or hold, going by its main cause."""

from enum import StrEnum

from whypod.advice.taint_catalogue import TaintCatalogue, TaintCategory, Tolerance
from whypod.history.stages import Stage
from whypod.kube.taints import Taint


class Remedy(StrEnum):
    ADD_CAPACITY = "ADD_CAPACITY"
    TOLERATE_TAINT = "TOLERATE_TAINT"
    REPAIR_NODES = "REPAIR_NODES"
    REPLACE_BEFORE_DRAINING = "REPLACE_BEFORE_DRAINING"
    START_NODES_SOONER = "START_NODES_SOONER"
    MATCH_SELECTOR = "MATCH_SELECTOR"
    RELAX_PLACEMENT = "RELAX_PLACEMENT"
    FREE_HOST_PORT = "FREE_HOST_PORT"
    PROVIDE_DEVICES = "PROVIDE_DEVICES"
    PROVIDE_VOLUME = "PROVIDE_VOLUME"
    COMPLETE_GANG = "COMPLETE_GANG"
    LIFT_GATE = "LIFT_GATE"
    CHECK_SCHEDULER = "CHECK_SCHEDULER"
    RAISE_QUOTA = "RAISE_QUOTA"
    PASS_ADMISSION = "PASS_ADMISSION"
    CHECK_CONTROLLER = "CHECK_CONTROLLER"
    FIX_IMAGE = "FIX_IMAGE"
    FIX_CONTAINERS = "FIX_CONTAINERS"
    UNKNOWN = "UNKNOWN"

    @property
    def advice(self) -> str:
        return _ADVICE_AND_CAUSES[self][0]


_ADVICE_AND_CAUSES = {
    Remedy.ADD_CAPACITY: ("Add nodes sooner, or request less", "RESOURCES NO_NODES"),
    Remedy.TOLERATE_TAINT: ("Tolerate the taint, or take it off", "TAINT"),
    Remedy.REPAIR_NODES: ("Repair or replace unhealthy nodes", "NODE_UNAVAILABLE KUBELET_REFUSED SANDBOX"),
    Remedy.REPLACE_BEFORE_DRAINING: ("Have other nodes ready before a cordon or drain", "CORDON"),
    Remedy.START_NODES_SOONER: ("Get new nodes through their start-up sooner", ""),
    Remedy.MATCH_SELECTOR: ("Correct the selector, or provide nodes that match", "NODE_AFFINITY NODE_FEATURE"),
    Remedy.RELAX_PLACEMENT: (
        "Relax the spread or pod affinity, or add nodes where it needs them",
        "TOPOLOGY_SPREAD POD_AFFINITY POD_ANTI_AFFINITY",
    ),
    Remedy.FREE_HOST_PORT: ("Drop the host port, or add nodes on which it is free", "HOST_PORT"),
    Remedy.PROVIDE_DEVICES: ("Add or repair devices, or correct the claim", "DEVICES DEVICE_TAINT DEVICE_PREPARATION"),
    Remedy.PROVIDE_VOLUME: ("Provide the volume where the pod can run", "VOLUME MOUNT ATTACH"),
    Remedy.COMPLETE_GANG: ("Complete the gang, or make room for all of it", "GANG"),
    Remedy.LIFT_GATE: ("Lift the scheduling gate sooner", "GATED"),
    Remedy.CHECK_SCHEDULER: ("Keep the scheduler running and prompt", "NO_SCHEDULER NOT_BLOCKED"),
    Remedy.RAISE_QUOTA: ("Raise the quota of the namespace or queue", "QUOTA QUEUE"),
    Remedy.PASS_ADMISSION: ("Make the pods pass admission", "LIMIT_RANGE POD_SECURITY WEBHOOK ADMISSION"),
    Remedy.CHECK_CONTROLLER: ("Check the controller, and pods that are slow to end", "CONTROLLER TERMINATING_PODS"),
    Remedy.FIX_IMAGE: ("Correct the image, or make it quicker to pull", "IMAGE"),
    Remedy.FIX_CONTAINERS: (
        "Mend containers that fail or do not get ready",
        "CONFIGURATION INIT_CONTAINER BACKOFF ORDERED_READY",
    ),
    Remedy.UNKNOWN: ("Not known", "UNKNOWN"),
}
_BY_CAUSE = {cause: remedy for remedy, (_, causes) in _ADVICE_AND_CAUSES.items() for cause in causes.split()}
# Tolerating these would put the pod on a node that is broken, leaving, not ready for it or kept for the system.
_BY_CATEGORY = {
    TaintCategory.HEALTH: Remedy.REPAIR_NODES,
    TaintCategory.DRAIN: Remedy.REPLACE_BEFORE_DRAINING,
    TaintCategory.STARTUP: Remedy.START_NODES_SOONER,
    TaintCategory.SYSTEM: Remedy.ADD_CAPACITY,
}
_STAGES_OF_WAITS = (Stage.GATED, Stage.SCHEDULING, Stage.AWAITING_CAPACITY)


def remedy_for(catalogue: TaintCatalogue, stage: str, cause: str, taint: str) -> str:
    """The name of the remedy for a wait's cause and taint, or for a stage and its cause. The others are empty.

    The stages in which pods have a wait get none. Their waits have it, and only those know the taint.
    """
    if stage in _STAGES_OF_WAITS:
        return ""
    key, _, value = taint.rpartition(":")[0].partition("=")
    if cause == "TAINT" and (known := catalogue.find(Taint(key=key, value=value, effect="NoSchedule"))):
        otherwise = Remedy.ADD_CAPACITY if known.tolerance is Tolerance.NEVER else Remedy.TOLERATE_TAINT
        return _BY_CATEGORY.get(known.category, otherwise).value
    return _BY_CAUSE.get(cause, Remedy.UNKNOWN).value
