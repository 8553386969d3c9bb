"""A manifest that has not been applied, held against the fleet."""

import strawberry

from whypod.advice.manifests import Placement
from whypod.fleet import manifests
from whypod.graphql.declare import attribute, object_type, resolver
from whypod.graphql.types.common import Finding
from whypod.graphql.types.explanation import Explanation


@object_type
class ManifestPlacement:
    """One workload of the text in one cluster."""

    source: strawberry.Private[Placement]
    cluster_name: str = attribute("The cluster.")
    kind: str = attribute("The workload's.")
    namespace: str = attribute("Its own, or else the one that the check was given.")
    name: str = attribute("Its name, or else its `generateName`.")
    line: int = attribute("Where it starts in the text.")
    refusal: str | None = attribute("Why the cluster would refuse it or its pods. Null when it would not.")

    @classmethod
    def of(cls, placement: Placement) -> "ManifestPlacement":
        written = placement.written
        return cls(
            source=placement,
            cluster_name=placement.destination.context.cluster_name,
            kind=written.kind,
            namespace=written.namespace,
            name=written.name,
            line=written.line,
            refusal=placement.refusal or None,
        )

    @resolver
    def explanation(self) -> Explanation | None:
        """For its first pod. Null when the cluster would refuse the pod; the check's findings say why."""
        return Explanation(source=self.source.explanation) if self.source.explanation else None

    @resolver
    def replicas_wanted(self) -> int | None:
        """Its replicas, a Job's pods at one time, or a DaemonSet's nodes. Null when it is not valid."""
        return self.source.wanted

    @resolver
    def replicas_placed(self) -> int:
        """How many of them get a node, taken one after another, without preemption or new nodes."""
        return self.source.fit.fitting

    @resolver
    def replicas_placed_is_exact(self) -> bool:
        """False when counting stopped early, so that more may fit."""
        return self.source.fit.is_exact

    @resolver
    def replaced_pod_count(self) -> int:
        """The pods that the cluster's workload of this name has now. They were taken to have made way."""
        return len(self.source.replaced_pods)


@object_type
class ManifestCheck:
    """What is wrong with a text, and where its workloads would run."""

    findings: list[Finding] = attribute("Mistakes in the text, and refusals. The gravest first, and then by line.")
    placements: list[ManifestPlacement] = attribute("In the text's order, and for each workload one per cluster.")
    stale_clusters: list[str] = attribute("Those whose data is not current. One without any data has no placements.")

    @classmethod
    def of(cls, check: manifests.ManifestCheck) -> "ManifestCheck":
        return cls(
            findings=[Finding.of(finding) for finding in check.findings],
            placements=[ManifestPlacement.of(placement) for placement in check.placements],
            stale_clusters=check.stale_clusters,
        )
