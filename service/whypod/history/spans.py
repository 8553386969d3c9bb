"""The spans of time in which taints and labels were on nodes or taints on devices, and the filter on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Annotated

from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.history.gaps import Window
from whypod.kube.audit import Actor
from whypod.kube.devices import DeviceId, DeviceTaint
from whypod.kube.selectors import LabelSelector, Requirement
from whypod.kube.taints import STAMPED_TAINTS, Taint
from whypod.kube.text_types import ClusterText, FieldManager, Holds, NodeLabelValue, NodeName, Public


class EndReason(Enum):
    REMOVED = "REMOVED"
    REPLACED = "REPLACED"
    """Another value took its place, under the same key and, for a taint, the same effect."""
    NODE_DELETED = "NODE_DELETED"
    DEVICE_REMOVED = "DEVICE_REMOVED"
    """The driver stopped publishing the device."""


class NodeState(StrEnum):
    """The states of a node that have spans. These are the keys of `node_spans`."""

    PRESENT = "present"
    """Its value is the node's pool, so a move to another pool replaces it."""
    CORDONED = "cordoned"
    NOT_READY = "not-ready"
    """Its value is the Ready condition's status."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """The unbroken time in which a taint, label or state was on one node.

    It began in (last_seen_absent_at, first_seen_at] and ended in (last_seen_at, ended_at].
    """

    id: Public
    cluster: Public
    node_name: NodeName
    node_uid: Public
    pool: Public | None
    last_seen_absent_at: Millis | None
    """When the node was last seen without it. None if the node had it when first seen."""
    first_seen_at: Millis
    last_seen_at: Millis
    ended_at: Millis | None
    end_reason: EndReason | None
    added_by_manager: FieldManager | None
    added_by: Actor | None = None
    removed_by: Actor | None = None
    """Who removed or replaced it, or deleted the node. Either is None if it is not known, or hidden from the scope."""

    @property
    def duration(self) -> Millis:
        """The time from when it was first seen until its end was seen or, while it is open, until it was last seen."""
        return (self.last_seen_at if self.ended_at is None else self.ended_at) - self.first_seen_at


@dataclass(frozen=True, slots=True, kw_only=True)
class TaintSpan(Span):
    """The span of a taint on a node or on a device. A device that belongs to no one node has an empty `node_name`."""

    taint: Taint | DeviceTaint
    device: DeviceId | None = None
    rule_name: ClusterText | None = None
    """The DeviceTaintRule that set it, or None if the driver did. People name rules after nodes, so it is free text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelSpan(Span):
    key: Public
    value: NodeLabelValue


@dataclass(frozen=True, slots=True)
class UserTaintChanges:
    """How often one user put a taint, whatever its value, on the nodes of a cluster, and took it off."""

    cluster: Public
    actor: Actor
    """The user, with the client and the time of the last of these changes."""
    key: Public
    effect: Public
    additions: int
    removals: int

    @property
    def changes(self) -> int:
        return self.additions + self.removals


@dataclass(frozen=True, slots=True)
class TaintSet:
    """All the taints with these keys, but for some values."""

    keys: Sequence[Public]
    without: Mapping[Public, Sequence[Public]]
    only: Mapping[Public, Sequence[Public]]
    """Further keys, of which only these values count."""


@dataclass(frozen=True, slots=True)
class SpanFilter:
    """Chooses spans. A field that is None restricts nothing, and an empty list matches nothing."""

    clusters: Sequence[Public] | None = None
    node_name: NodeName | None = None
    node_uids: Sequence[Public] | None = None
    key: Public | None = None
    value: NodeLabelValue | None = None
    effect: Public | None = None
    since: Millis | None = None
    until: Millis | None = None
    """The end of a window from `since` that the span must overlap or touch."""
    open_only: bool | None = False
    changed_only: bool = False
    """Whether to leave out the spans that their node already had when it was first seen."""
    pool: Public | None = None
    """The empty name chooses the nodes that are in no pool."""
    node_selector: Annotated[LabelSelector, Holds.NODE_LABELS] | None = None
    """A selector for the node's labels when the span began, which is also the moment that counts for `pool`."""
    manager: FieldManager | None = None
    least_duration: Millis | None = None
    among: TaintSet | None = None
    label_in: Annotated[Requirement, Holds.NODE_LABELS] | None = None
    """An `In` requirement that the label of a label span must meet."""
    devices: bool = False
    """Whether to choose among the taints of devices in place of those of nodes."""
    driver: Public | None = None
    device_name: Public | None = None

    def __post_init__(self) -> None:
        if not self.devices and (self.driver, self.device_name) != (None, None):
            raise InvalidInputError("A driver or a device can be given only together with `devices`.")

    @property
    def window(self) -> Window:
        return Window(self.clusters, self.since, self.until, self.devices)

    @property
    def may_test_a_stamp(self) -> bool:
        """Whether it may filter by a taint value that is a timestamp. Tallies leave those values out."""
        keys = {*self.among.only, *self.among.without} if self.among else set()
        if self.value is not None:
            keys.update(STAMPED_TAINTS if self.key is None else [self.key])
        return not keys.isdisjoint(STAMPED_TAINTS)
