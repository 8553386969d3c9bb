"""The `risks` question: which workloads run now, but could not come back."""

from typing import Annotated

from msgspec import Meta

from whypod.history.risks import RiskKind
from whypod.questions.base import PAGE_SIZE, After, Connection, DateTime, First, Query, Result, value_of


class RisksQuery(Query, frozen=True, kw_only=True):
    path = "/risks"
    namespace: Annotated[list[str], Meta(description="Only these namespaces.")] = []
    kind: Annotated[list[RiskKind], Meta(description="Only these kinds of risk.")] = []
    first: First = PAGE_SIZE
    after: After = None


class WorkloadRisk(Result, frozen=True, kw_only=True):
    """One way in which a running workload could fail to come back."""

    cluster_name: str
    namespace: str
    workload_kind: str
    workload_name: str
    kind: Annotated[str, value_of("WorkloadRiskKind")]
    since: Annotated[DateTime | None, Meta(description="When it was first found. Null if that was for this answer.")]
    resolved: Annotated[bool, Meta(description="Whether it has gone since the cluster was last assessed.")]
    cause: str
    fix: Annotated[str | None, Meta(description="Null if it is resolved, or its cluster's data cannot be read.")]
    commands: Annotated[list[str], Meta(description="The commands that apply the fix, if any do.")]


class RiskAssessment(Result, frozen=True):
    """How current and how complete one cluster's risks are."""

    cluster_name: str
    as_of: Annotated[DateTime, Meta(description="The last moment for which the assessment is known to hold.")]
    missing_kinds: Annotated[list[str], Meta(description="The kinds of objects for lack of which it may miss risks.")]


class WorkloadRiskConnection(Connection, frozen=True, kw_only=True):
    """A page of risks, the most urgent kind first."""

    items: list[WorkloadRisk]
    as_of: Annotated[DateTime | None, Meta(description="The oldest `asOf` of the assessments. Null if there is none.")]
    assessments: list[RiskAssessment]
    unassessed_clusters: Annotated[list[str], Meta(description="The clusters whose risks are unknown.")]

    @property
    def is_complete(self) -> bool:
        """Whether an empty list means that there is no risk."""
        lacks_kinds = any(each.missing_kinds for each in self.assessments)
        return bool(self.assessments) and not (self.stale_clusters or self.unassessed_clusters or lacks_kinds)
