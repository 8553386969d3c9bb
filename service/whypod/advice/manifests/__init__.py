"""What would become of a manifest's workloads in a cluster."""

from whypod.advice.manifests.placements import Destination, Placement
from whypod.advice.manifests.report import findings_of

__all__ = ["Destination", "Placement", "findings_of"]
