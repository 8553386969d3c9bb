"""The `taints` and `timeline` questions: which taints stood where, and what happened to nodes."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from whypod.kube.audit import describe_user
from whypod.kube.transitions import Subject
from whypod.questions.base import (
    PAGE_SIZE,
    TIME_FORMS,
    After,
    Connection,
    DateTime,
    First,
    FirstItems,
    PageInfo,
    Query,
    Result,
    StaleClusters,
    value_of,
)
from whypod.questions.explain import Candidate


class TaintEffect(StrEnum):
    """What a taint does to pods that do not tolerate it. In a query, kubectl's spelling will do too."""

    NoSchedule = "NO_SCHEDULE"
    PreferNoSchedule = "PREFER_NO_SCHEDULE"
    NoExecute = "NO_EXECUTE"
    NONE = "NONE"

    @classmethod
    def of(cls, effect: str) -> "TaintEffect":
        """The member for an effect as Kubernetes spells it. Only the taint of a device can have the effect None."""
        return cls.NONE if effect == "None" else cls[effect]

    @property
    def spelling(self) -> str:
        return "None" if self is TaintEffect.NONE else self.name


class HistoryQuery(Query, frozen=True, kw_only=True):
    pool: Annotated[str | None, Meta(description="Only the nodes that were in this pool or, if empty, in none.")] = None
    node_name: Annotated[str | None, Meta(description="Only the nodes that had this name.")] = None
    node_selector: Annotated[str | None, Meta(description="Only the nodes that had these labels.")] = None
    key: Annotated[str | None, Meta(description="Only this key.")] = None
    value: Annotated[str | None, Meta(description="Only this value. An empty one is a value too.")] = None
    effect: Annotated[TaintEffect | None, Meta(description="Only the taints with this effect.")] = None
    devices: Annotated[bool, Meta(description="The taints of devices, in place of those of nodes.")] = False
    driver: Annotated[str | None, Meta(description="With `devices`, only those of this driver.")] = None
    device_name: Annotated[str | None, Meta(description="With `devices`, only those with this name.")] = None
    since: Annotated[str | None, Meta(description=f"The start of the window. {TIME_FORMS}")] = None
    until: Annotated[str | None, Meta(description=f"The end of the window. {TIME_FORMS}")] = None
    first: First = PAGE_SIZE
    after: After = None


class TaintsQuery(HistoryQuery, frozen=True, kw_only=True):
    path = "/taints"
    at: Annotated[str | None, Meta(description=f"Only those that stood then, without a window. {TIME_FORMS}")] = None


class TimelineQuery(HistoryQuery, frozen=True, kw_only=True):
    path = "/timeline"
    subject: Annotated[list[Subject], Meta(description="Only the changes to these. Unset: all but device-taint.")] = []


class KnownTaint(Result, frozen=True):
    """A taint's entry in the catalogue."""

    meaning: str


class Taint(Result, frozen=True):
    """A mark on a node or on a device that repels pods."""

    key: str
    value: str
    effect: TaintEffect
    text: Annotated[str, Meta(description="As kubectl writes it.")]
    known: KnownTaint | None


class DeviceReference(Result, frozen=True):
    """A device, by its driver, that driver's pool of devices, and its name there."""

    driver: str
    pool: str
    name: str

    def __str__(self) -> str:
        return f"{self.driver}/{self.pool}/{self.name}"


class Actor(Result, frozen=True):
    """The user who made a change to a node, according to the API server's audit log."""

    user: Annotated[str, Meta(description="Under impersonation, the impersonated name.")]
    real_user: Annotated[str | None, Meta(description="The impersonator or, on EKS, the IAM identity.")]
    client: str | None
    at: DateTime
    confirmed: Annotated[bool, Meta(description="False if it might only have repeated a request that the log lacks.")]

    def __str__(self) -> str:
        return describe_user(self.user, self.real_user, confirmed=self.confirmed)


class TaintSpan(Result, frozen=True):
    """One unbroken stay of a taint. It began in (lastSeenAbsentAt, firstSeenAt] and ended in (lastSeenAt, endedAt]."""

    id: str
    cluster_name: str
    node_name: str
    node_uid: str
    pool: str | None
    taint: Taint
    last_seen_absent_at: DateTime | None
    first_seen_at: DateTime
    last_seen_at: DateTime
    ended_at: DateTime | None
    duration_seconds: float
    end_reason: Annotated[str | None, value_of("EndReason")]
    added_by_manager: str | None
    device: DeviceReference | None = None
    rule_name: Annotated[str | None, Meta(description="The DeviceTaintRule that set a device's taint.")] = None
    added_by: Actor | None = None
    removed_by: Actor | None = None


class Gap(Result, frozen=True):
    """A time in which a cluster was not watched. What came and went within it is unknown."""

    cluster_name: str
    started_at: DateTime
    ended_at: DateTime | None
    reason: str


class Gaps(FirstItems[Gap], frozen=True):
    """The newest gaps in the window."""


class TaintSpanConnection(Connection, frozen=True):
    """A page of taint spans, newest first."""

    items: list[TaintSpan]
    gaps: Gaps


class TimelineNode(Result, frozen=True):
    name: str


class TimelineEvent(Result, frozen=True):
    """One change to some nodes of one pool, or a gap. It all happened in (notBefore, lastSeenAt]."""

    kind: Annotated[str, value_of("EventKind")]
    cluster_name: str
    description: str
    not_before: DateTime
    first_seen_at: DateTime
    last_seen_at: DateTime | None
    overlaps_gap: bool
    pool: str | None = None
    manager: str | None = None
    actors: Annotated[list[Actor], Meta(description="The first few of the users who are known to have done it.")] = []
    node_count: int = 0
    nodes: Annotated[list[TimelineNode], Meta(description="The first few, by name.")] = []
    devices: Annotated[list[DeviceReference], Meta(description="The first few, if their taint changed.")] = []


class Timeline(Result, frozen=True):
    """A page of events, newest first. Gaps are among them, whatever the filter."""

    items: list[TimelineEvent]
    page_info: PageInfo
    stale_clusters: StaleClusters


class NodeTaints(Result, frozen=True):
    """The taints that stand on one node or pool, each with its number of nodes, and their latest changes."""

    meant: Candidate
    node_count: int
    standing: list[tuple[Taint, int]]
    since: DateTime
    changes: Timeline
