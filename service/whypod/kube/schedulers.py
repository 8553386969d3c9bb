"""Scheduler profiles: the parts of a KubeSchedulerConfiguration that decide where a pod goes."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta

from whypod.core.time import MINUTE, Millis
from whypod.kube.base import Fact, Part
from whypod.kube.podspec import DEFAULT_SCHEDULER, NodeAffinity, SpreadConstraint
from whypod.kube.quantity import is_extended
from whypod.kube.text_types import Public

MULTI_POINT = "multiPoint"
Percentage = Annotated[int, Meta(ge=0, le=100)]


class PluginSet(Part, frozen=True):
    """The plugins that a profile turns on and off at one extension point."""

    point: Public = MULTI_POINT
    enabled: tuple[tuple[Public, int], ...] = ()
    """Each plugin's name and weight."""
    disabled: tuple[Public, ...] = ()


class ResourceWeight(Part, frozen=True):
    name: Public
    weight: Percentage = 1


class ShapePoint(Part, frozen=True):
    utilization: Percentage = 0
    score: Annotated[int, Meta(ge=0, le=10)] = 0


class Shape(Part, frozen=True):
    shape: tuple[ShapePoint, ...] = ()


CPU_AND_MEMORY = (ResourceWeight("cpu"), ResourceWeight("memory"))


class ScoringStrategy(Part, frozen=True):
    """How NodeResourcesFit scores a node by how full it would be."""

    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]
    resources: tuple[ResourceWeight, ...] = ()
    requested_to_capacity_ratio: Shape = Shape()


class Extender(Part, frozen=True):
    """A web service that the scheduler consults. Its address is not kept, since that can hold credentials."""

    managed_resources: tuple[Public, ...] = ()
    """It is asked only about pods that name one of these. If there are none, it is asked about every pod."""


class SchedulerProfile(Part, frozen=True, cache_hash=True):
    """How kube-scheduler treats the pods with one `schedulerName`. The defaults are those of the default profile."""

    name: Public = DEFAULT_SCHEDULER
    plugins: tuple[PluginSet, ...] = ()
    extenders: tuple[Extender, ...] = ()
    added_affinity: NodeAffinity = NodeAffinity()
    default_constraints: tuple[SpreadConstraint, ...] | None = None
    """The spread constraints for pods that have none. None stands for the scheduler's built-in ones."""
    ignored_resources: tuple[Public, ...] = ()
    ignored_resource_groups: tuple[Public, ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy("LeastAllocated")
    balanced_resources: tuple[ResourceWeight, ...] = ()
    hard_pod_affinity_weight: int = 1
    ignores_preferred_terms_of_existing_pods: bool = False
    percentage_of_nodes_to_score: int = 0
    """0 lets the scheduler choose by the size of the cluster."""
    min_candidate_nodes_percentage: int = 10
    min_candidate_nodes_absolute: int = 100
    device_binding_timeout: Millis = 10 * MINUTE
    """How long a pod may wait for the binding conditions of its devices."""

    def plugins_at(self, point: str, defaults: Mapping[str, int]) -> dict[str, int]:
        """Return the plugins that run at an extension point, in their order, with their weights.

        `defaults` has the default plugins that extend this point. Any other plugin is left out of the result.
        """
        sets = {each.point: each for each in self.plugins}
        multi, own = sets.get(MULTI_POINT, PluginSet()), sets.get(point, PluginSet())
        # A default plugin that is named again keeps its place, and loses its default weight.
        inherited = _without(_without(defaults, multi.disabled) | dict(multi.enabled), own.disabled)
        named = dict(own.enabled)
        merged = {name: weight for name, weight in named.items() if name in inherited} | inherited | named
        return {name: weight or 1 for name, weight in merged.items() if name in defaults}

    def runs(self, plugin: str, point: str) -> bool:
        """Whether a default plugin runs at one of the extension points that it extends."""
        return not self.plugins or bool(self.plugins_at(point, {plugin: 1}))

    def ignores(self, resource: str) -> bool:
        """Whether NodeResourcesFit leaves a resource unchecked. Only extended resources can be ignored."""
        is_listed = resource in self.ignored_resources or resource.partition("/")[0] in self.ignored_resource_groups
        return is_listed and is_extended(resource)


def _without(plugins: Mapping[str, int], disabled: tuple[str, ...]) -> dict[str, int]:
    return {} if "*" in disabled else {name: weight for name, weight in plugins.items() if name not in disabled}


class SchedulerConfiguration(Fact, frozen=True, kw_only=True):
    """A cluster's scheduler profiles. This class itself holds those from whypod's settings, and is never stored."""

    profiles: tuple[SchedulerProfile, ...] = ()


class AksSchedulerConfiguration(SchedulerConfiguration, frozen=True, kw_only=True):
    """The profiles in AKS's SchedulerConfiguration `upstream`."""


class OpenShiftScheduler(SchedulerConfiguration, frozen=True, kw_only=True):
    """The profile that OpenShift's Scheduler `cluster` selects."""
