"""GraphQL types for the workloads that run now, but could not come back."""

import strawberry

from whypod.fleet.questions.risks import FoundRisks, RiskView
from whypod.fleet.request_context import RequestContext
from whypod.history.risks import RiskFilter, RiskKind
from whypod.server.graphql.declarations import (
    DateTime,
    attribute,
    described_enum,
    input_type,
    object_type,
    optional,
    resolver,
)
from whypod.server.graphql.types.common import FleetConnection
from whypod.server.graphql.types.explanation import Explanation
from whypod.server.graphql.types.filters import FleetFilter
from whypod.server.graphql.types.workloads import Workload

described_enum(
    RiskKind,
    "What would keep a running workload from coming back. The values are in the order of urgency.",
    name="WorkloadRiskKind",
    STRANDED="Some pods of the workload would fit on no node if they had to be scheduled again, or no node could take"
    " a CronJob's next run.",
    ROLLOUT_DEADLOCK="The workload's next rollout would stop for lack of room or quota.",
    NODE_LOSS="The loss of one node would leave the workload with no replica, and no place for a new one.",
    ZONE_LOSS="The loss of one zone would leave the workload with no replica, and no place for a new one.",
)


@input_type
class WorkloadRiskFilter(FleetFilter):
    """Selects the risks to include."""

    namespaces: list[str] | None = optional("The namespaces to include.")
    kinds: list[RiskKind] | None = optional("The kinds of risk to include.")

    def read(self, request_context: RequestContext) -> RiskFilter:
        return RiskFilter(self.cluster_names(request_context), self.namespaces, self.kinds)


@object_type
class WorkloadRisk:
    """One way in which a running workload could fail to come back."""

    view: strawberry.Private[RiskView]
    cluster_name: str = attribute("The name of the workload's cluster.")
    namespace: str = attribute("The workload's namespace.")
    workload_kind: str = attribute("The workload's kind, such as `Deployment`.")
    workload_name: str = attribute("The workload's name.")
    kind: RiskKind = attribute("What would keep the workload from coming back.")
    since: DateTime | None = attribute("When an assessment first found the risk. It may have begun before that.")

    @classmethod
    def of(cls, view: RiskView) -> "WorkloadRisk":
        listed = view.listed
        return cls(
            view=view,
            cluster_name=listed.cluster,
            namespace=listed.workload.namespace,
            workload_kind=listed.workload.kind,
            workload_name=listed.workload.name,
            kind=listed.kind,
            since=listed.since,
        )

    @resolver
    def resolved(self) -> bool:
        """Whether the risk has gone since its cluster was last assessed. The next assessment takes it off the list."""
        return self.view.is_resolved

    @resolver
    def cause(self) -> str:
        """What would happen and why, in a few sentences."""
        return self.view.cause

    @resolver
    def fix(self) -> str | None:
        """What to do about the risk. Null if it is resolved, or its cluster's data cannot be read."""
        return self.view.fix.description if self.view.fix else None

    @resolver
    def commands(self) -> list[str]:
        """The commands that apply `fix`. Empty if it has to be made by hand, or in the workload's source."""
        return list(self.view.fix.commands) if self.view.fix else []

    @resolver
    def explanation(self) -> Explanation | None:
        """The explanation for the pod that would be stuck once the risk has come true. Null where `fix` is."""
        return Explanation(source=self.view.advice.explanation) if self.view.advice else None

    @resolver
    def workload(self) -> Workload | None:
        """The workload as it is now. Null if it has been deleted since its cluster was last assessed."""
        view = self.view.cluster.workload(*self.view.listed.workload)
        return Workload.of(view) if view else None


@object_type
class RiskAssessment:
    """How current and how complete the risks of one cluster are."""

    cluster_name: str = attribute("The cluster's name.")
    as_of: DateTime = attribute("The last moment for which the assessment is known to hold.")
    missing_kinds: list[str] = attribute("The kinds of objects that were not all known, so that risks may be missing.")


@object_type
class WorkloadRiskConnection(FleetConnection):
    """A page of the risks of running workloads."""

    items: list[WorkloadRisk] = attribute("The risks on this page, by urgency and then by cluster, namespace and name.")
    as_of: DateTime | None = attribute("The oldest `asOf` of the assessments. Null if no cluster has been assessed.")
    assessments: list[RiskAssessment] = attribute("The last assessment of each cluster that has had one.")
    unassessed_clusters: list[str] = attribute("The clusters that have not been assessed, whose risks are unknown.")

    @classmethod
    def of_found(cls, found: FoundRisks) -> "WorkloadRiskConnection":
        assessments = [
            RiskAssessment(cluster_name=each.cluster, as_of=each.at, missing_kinds=list(each.missing_kinds))
            for each in found.assessments
        ]
        return cls.of(
            found.risks,
            WorkloadRisk.of,
            as_of=found.as_of,
            assessments=assessments,
            unassessed_clusters=found.unassessed_clusters,
        )
