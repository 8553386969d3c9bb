"""The `pending` question: which workloads wait, and why."""

from typing import Annotated

from msgspec import Meta

from whypod.history.stages import Stage
from whypod.questions.base import PAGE_SIZE, After, At, Connection, DateTime, First, Query, Result, value_of
from whypod.questions.explanation import ShortExplanation


class PendingQuery(Query, frozen=True, kw_only=True):
    path = "/pending"
    namespace: Annotated[list[str], Meta(description="Only these namespaces.")] = []
    selector: Annotated[str | None, Meta(description="A selector for the pods' labels, as kubectl takes it.")] = None
    placed: Annotated[bool | None, Meta(description="Only pods that have a node, or only those without.")] = None
    stage: Annotated[Stage | None, Meta(description="Only workloads that are recorded in this stage.")] = None
    brief: Annotated[bool, Meta(description="Give the short cause as the summary, which saves seeking fixes.")] = False
    at: At = None
    first: First = PAGE_SIZE
    after: After = None


def shown_status(verdict: str, stage: str | None) -> str:
    """A waiting workload's status in a word: the verdict, or the stage where the verdict would hide the wait."""
    if stage == Stage.CREATING:
        return stage
    if stage == Stage.AWAITING_CAPACITY and verdict == "SCHEDULABLE":
        return "PROVISIONING"  # A node fits, so what it awaits is a volume or a device.
    would_fit = stage == Stage.STARTING and verdict in ("SCHEDULABLE", "UNKNOWN")
    return Stage.STARTING if stage and (verdict == "PLACED" or would_fit) else verdict


class Workload(Result, frozen=True):
    """The top owner of pods that wait, or that do not exist yet."""

    cluster_name: str
    kind: str
    namespace: str
    name: str
    path: Annotated[str, Meta(description="A name that means only this, such as `prod/shop/deployment/web`.")]
    pending_pod_count: int
    waiting_since: DateTime | None
    waited_seconds: Annotated[float | None, Meta(description="Up to the moment of the cluster's data.")]
    stage: Annotated[str | None, value_of("Stage")]
    explanation: ShortExplanation | None
    missing_pod_count: Annotated[int, Meta(description="How many of the pods that it waits for do not exist.")] = 0
    failure: Annotated[str | None, Meta(description="Why its cluster's stored data cannot be read, if so.")] = None

    @property
    def status(self) -> str:
        return shown_status(self.explanation.verdict if self.explanation else "UNKNOWN", self.stage)

    @property
    def pod_count(self) -> int:
        """How many pods it waits for, whether or not they exist."""
        return self.pending_pod_count + self.missing_pod_count

    @property
    def cause(self) -> str:
        return self.explanation.short_cause if self.explanation else self.failure or ""


class WorkloadConnection(Connection, frozen=True, kw_only=True):
    """A page of workloads, longest wait first."""

    items: list[Workload]
    unrecorded_clusters: Annotated[
        list[str],
        Meta(description="The clusters whose stages were not recorded then, so only pods that existed count."),
    ] = []
