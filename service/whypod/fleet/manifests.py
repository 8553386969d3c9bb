"""Checking a manifest against some of the fleet's clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.findings import Finding
from whypod.advice.manifests import Destination, Placement, findings_of
from whypod.fleet.views import ClusterView
from whypod.kube.manifests import read_manifest


@dataclass(frozen=True, slots=True)
class ManifestCheck:
    findings: list[Finding]
    placements: list[Placement]
    stale_clusters: list[str]


def check_manifest(
    text: str, namespace: str | None, clusters: Sequence[ClusterView], stale_clusters: list[str]
) -> ManifestCheck:
    manifest = read_manifest(text, namespace or "default")
    destinations = [Destination.of(manifest, each.state, each.context) for each in clusters if _is_known(each)]
    by_workload = zip(*(destination.placements for destination in destinations), strict=True)
    placements = [placement for placements in by_workload for placement in placements]
    return ManifestCheck(findings_of(manifest, destinations), placements, stale_clusters)


def _is_known(cluster: ClusterView) -> bool:
    """A cluster without a snapshot must not read as one without nodes."""
    first = cluster.record.first_at
    return first is not None and (cluster.at is None or cluster.at >= first)
