"""Transitions: a node's taint, label, cordon or readiness changed, it joined or left, or a device's taint changed."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated, NamedTuple

from whypod.core.time import Millis
from whypod.kube.audit import Actor
from whypod.kube.devices import DeviceId
from whypod.kube.taints import CORDON
from whypod.kube.text_types import ClusterText, FieldManager, Holds, NodeName, Public


class Subject(Enum):
    NODE = "node"
    """The node's existence. The value is its pool, or empty."""
    TAINT = "taint"
    LABEL = "label"
    CORDON = "cordon"
    READINESS = "readiness"
    """Being not ready. The value is the Ready condition's status, and is absent while the node is ready."""
    DEVICE_TAINT = "device-taint"


MIRROR_TAINTS = {
    CORDON.key: Subject.CORDON,
    "node.kubernetes.io/not-ready": Subject.READINESS,
    "node.kubernetes.io/unreachable": Subject.READINESS,
}
"""The keys of the taints by which Kubernetes repeats a state of the node."""


class NodeAttribute(NamedTuple):
    """Something that has at most one value on a node. Taints and labels have a key, and taints an effect."""

    subject: Subject
    key: Public = ""
    effect: Public = ""


class AttributeChange(NamedTuple):
    """An attribute's value before and after a change. None means that the node did not have the attribute."""

    attribute: NodeAttribute
    before: Annotated[str, Holds.NODE_CHANGE_VALUE] | None
    after: Annotated[str, Holds.NODE_CHANGE_VALUE] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Transition:
    """One change on one node, which happened after `not_before` and no later than `at`."""

    node_name: NodeName
    node_uid: Public
    pool: Public | None
    change: AttributeChange
    not_before: Millis
    at: Millis
    span_start: Millis
    span_end: Millis | None
    """The bounds of the span that the change began or ended. The end is None while the value is still there."""
    serial: int
    """A number that is unique in the cluster. It orders one attribute's transitions that have the same time."""
    manager: FieldManager | None
    actor: Actor | None = None
    """Who made the change. None if it is not known, or hidden from the scope."""
    device: DeviceId | None = None
    """The device whose taint changed. If it belongs to no one node, the node's name and uid are empty."""
    rule_name: ClusterText | None = None
    """The DeviceTaintRule that the device's taint comes from."""

    @property
    def holder(self) -> tuple[str, DeviceId | None, str | None]:
        """What has at most one value of the attribute: a node, or a device together with the source of its taint."""
        return self.node_uid, self.device, self.rule_name
