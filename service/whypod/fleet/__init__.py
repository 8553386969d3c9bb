"""The use cases. Every front end asks its questions through an `Inquiry`."""

from whypod.fleet.fleet import Fleet
from whypod.fleet.inquiry import FleetPage, Inquiry
from whypod.fleet.scope import EVERYTHING, Scope
from whypod.fleet.views import ClusterView, PodView, WorkloadView

__all__ = ["EVERYTHING", "ClusterView", "Fleet", "FleetPage", "Inquiry", "PodView", "Scope", "WorkloadView"]
