"""Decodes scheduler profiles: from a KubeSchedulerConfiguration, and from the resources of AKS and OpenShift.

Like kube-scheduler, it refuses a field that it does not know, since a misspelt one would silently change nothing.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import durationpy
import msgspec
from msgspec import Meta

from whypod.core.errors import InvalidInputError
from whypod.core.time import SECOND, Millis
from whypod.kube.base import Part
from whypod.kube.decoding.common import ApiObject, Interner, reworded, without_nulls
from whypod.kube.pods import NODE_NAME_FIELD
from whypod.kube.podspec import DEFAULT_SCHEDULER, PREFERRED, REQUIRED, NodeAffinity, SpreadConstraint
from whypod.kube.schedulers import (
    MULTI_POINT,
    AksSchedulerConfiguration,
    Extender,
    OpenShiftScheduler,
    Percentage,
    PluginSet,
    ResourceWeight,
    SchedulerProfile,
    ScoringStrategy,
)
from whypod.kube.selectors import NodeSelectorTerm, is_label_key
from whypod.kube.yaml.documents import read_yaml

T = TypeVar("T")
_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_KIND = "KubeSchedulerConfiguration"
_POINTS = (
    *(MULTI_POINT, "preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "preScore", "score", "reserve"),
    *("permit", "preBind", "bind", "postBind", "placementGenerate", "placementScore", "podGroupPostFilter"),
)


class _Plugin(Part, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    weight: _Count = 0


class _PluginSet(Part, frozen=True):
    enabled: tuple[_Plugin, ...] = ()
    disabled: tuple[_Plugin, ...] = ()


class _PluginConfig(Part, frozen=True):
    name: str
    args: dict[str, Any] = {}


class _Profile(Part, frozen=True):
    scheduler_name: Annotated[str, Meta(min_length=1)] | None = None
    percentage_of_nodes_to_score: Percentage | None = None
    plugins: dict[str, Any] = {}
    plugin_config: tuple[_PluginConfig, ...] = ()


class _ManagedResource(Part, frozen=True):
    name: str
    ignored_by_scheduler: bool = False


class _Extender(Part, frozen=True):
    _UNREAD = (
        *("urlPrefix", "filterVerb", "preemptVerb", "prioritizeVerb", "bindVerb", "weight", "enableHTTPS"),
        *("tlsConfig", "httpTimeout", "nodeCacheCapable", "ignorable"),
    )
    managed_resources: tuple[_ManagedResource, ...] = ()


class _Configuration(Part, frozen=True):
    _UNREAD = (
        *("kind", "parallelism", "leaderElection", "clientConnection", "enableProfiling", "enableContentionProfiling"),
        *("podInitialBackoffSeconds", "podMaxBackoffSeconds", "delayCacheUntilActive"),
    )
    api_version: Literal["kubescheduler.config.k8s.io/v1", "kubescheduler.config.k8s.io/v1beta3"]
    percentage_of_nodes_to_score: Percentage = 0
    profiles: tuple[_Profile, ...] = ()
    extenders: tuple[_Extender, ...] = ()


class _Args(Part, frozen=True):
    _UNREAD: ClassVar[tuple[str, ...]] = ("apiVersion", "kind")


class _NodeAffinityArgs(_Args, frozen=True):
    added_affinity: NodeAffinity = NodeAffinity()

    def problems(self) -> Iterator[str]:
        required, preferred = self.added_affinity.required, self.added_affinity.preferred
        for index, term in enumerate(required.node_selector_terms if required else ()):
            yield from _term_problems(term, f"addedAffinity.{REQUIRED}.nodeSelectorTerms[{index}]")
        for index, each in enumerate(preferred):
            yield from _term_problems(each.preference, f"addedAffinity.{PREFERRED}[{index}].preference")
            if not 0 <= each.weight < 2**31:
                yield f"addedAffinity.{PREFERRED}[{index}].weight: it is negative or too large"


def _term_problems(term: NodeSelectorTerm, path: str) -> Iterator[str]:
    for index, each in enumerate(term.match_expressions):
        if not is_label_key(each.key) or not each.is_valid:
            yield f"{path}.matchExpressions[{index}]: the key is invalid, or the values do not suit {each.operator}"
    for index, each in enumerate(term.match_fields):
        if each.key != NODE_NAME_FIELD or each.operator not in ("In", "NotIn") or len(each.values) != 1:
            yield f"{path}.matchFields[{index}]: it takes the key {NODE_NAME_FIELD}, In or NotIn, and one value"


class _SpreadArgs(_Args, frozen=True):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[SpreadConstraint, ...] = ()

    def problems(self) -> Iterator[str]:
        constraints = self.default_constraints
        if constraints and self.defaulting_type == "System":
            yield "defaultingType: it must be List when there are defaultConstraints"
        for index, each in enumerate(constraints):
            if not 0 < each.max_skew < 2**31:
                yield f"defaultConstraints[{index}].maxSkew: it must be a positive 32-bit number"
            if not is_label_key(each.topology_key):
                yield f"defaultConstraints[{index}].topologyKey: it is no label key"
            if each.label_selector is not None:
                yield f"defaultConstraints[{index}].labelSelector: leave it out, since it is derived for each pod"
        keys = (f"{each.topology_key} with {each.when_unsatisfiable}" for each in constraints)
        yield from _repeated(keys, "defaultConstraints")


class _FitArgs(_Args, frozen=True):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy("LeastAllocated")

    def problems(self) -> Iterator[str]:
        for index, name in enumerate(self.ignored_resources):
            if not is_label_key(name):
                yield f"ignoredResources[{index}]: it is not the name of a resource"
        for index, name in enumerate(self.ignored_resource_groups):
            if "/" in name or not is_label_key(name):
                yield f"ignoredResourceGroups[{index}]: a group is the part of a resource's name before the slash"
        shape = self.scoring_strategy.requested_to_capacity_ratio.shape
        if self.scoring_strategy.type == "RequestedToCapacityRatio" and (
            not shape or any(first.utilization >= second.utilization for first, second in pairwise(shape))
        ):
            yield "scoringStrategy.requestedToCapacityRatio.shape: it needs points, in rising order of utilization"


class _BalancedArgs(_Args, frozen=True):
    resources: tuple[ResourceWeight, ...] = ()

    def problems(self) -> Iterator[str]:
        yield from _repeated((each.name for each in self.resources), "resources")
        yield from (f"resources[{n}].weight: it must be 1" for n, each in enumerate(self.resources) if each.weight > 1)


class _InterPodAffinityArgs(_Args, frozen=True):
    hard_pod_affinity_weight: Percentage = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class _PreemptionArgs(_Args, frozen=True):
    min_candidate_nodes_percentage: Percentage = 10
    min_candidate_nodes_absolute: _Count = 100

    def problems(self) -> Iterator[str]:
        if not self.min_candidate_nodes_percentage and not self.min_candidate_nodes_absolute:
            yield "minCandidateNodesAbsolute: it cannot be 0 when minCandidateNodesPercentage is"


class _DynamicResourcesArgs(_Args, frozen=True):
    _UNREAD = ("apiVersion", "kind", "filterTimeout")
    binding_timeout: str = "10m"

    @property
    def timeout(self) -> Millis:
        """The binding timeout, or 0 if it is no duration."""
        try:
            length: timedelta = durationpy.from_str(self.binding_timeout)
        except (ValueError, OverflowError):
            return 0
        return length // timedelta(milliseconds=1)

    def problems(self) -> Iterator[str]:
        if self.timeout < SECOND:
            yield "bindingTimeout: it must be a duration of at least 1s, such as 10m"


def read_profiles(text: bytes) -> tuple[SchedulerProfile, ...]:
    """Read a KubeSchedulerConfiguration in YAML or JSON. An `InvalidInputError` names the field that is wrong."""
    documents = [each.value for each in read_yaml([text])]
    if len(documents) != 1 or not isinstance(documents[0], dict) or documents[0].get("kind") != _KIND:
        raise InvalidInputError(f"kind: expected one document, of the kind {_KIND}")
    config = _converted(without_nulls(documents[0]), _Configuration, "")
    written = config.profiles or (_Profile(),)
    for index, each in enumerate(written):
        if each.scheduler_name is None and len(written) > 1:
            raise InvalidInputError(f"profiles[{index}].schedulerName: it is required when there are several profiles")
    _refuse(_repeated((each.scheduler_name for each in written), "profiles"))
    return tuple(_profile(each, config, f"profiles[{index}]") for index, each in enumerate(written))


def _profile(written: _Profile, config: _Configuration, path: str) -> SchedulerProfile:
    _refuse(_repeated((each.name for each in written.plugin_config), f"{path}.pluginConfig"))

    def args(plugin: str, args_type: type[T]) -> T:
        for index, each in enumerate(written.plugin_config):
            if each.name == plugin:
                return _converted(each.args, args_type, f"{path}.pluginConfig[{index}].args")
        return args_type()

    fit, spread = args("NodeResourcesFit", _FitArgs), args("PodTopologySpread", _SpreadArgs)
    affinity, preemption = args("InterPodAffinity", _InterPodAffinityArgs), args("DefaultPreemption", _PreemptionArgs)
    managed = [resource for each in config.extenders for resource in each.managed_resources]
    percentage = written.percentage_of_nodes_to_score
    return SchedulerProfile(
        name=written.scheduler_name or DEFAULT_SCHEDULER,
        plugins=tuple(_plugin_set(point, each, f"{path}.plugins.{point}") for point, each in written.plugins.items()),
        extenders=tuple(Extender(tuple(r.name for r in each.managed_resources)) for each in config.extenders),
        added_affinity=args("NodeAffinity", _NodeAffinityArgs).added_affinity,
        default_constraints=spread.default_constraints if spread.defaulting_type == "List" else None,
        # The scheduler puts the extenders' list in place of the profile's, and does not join the two.
        ignored_resources=tuple(each.name for each in managed if each.ignored_by_scheduler) or fit.ignored_resources,
        ignored_resource_groups=fit.ignored_resource_groups,
        scoring_strategy=fit.scoring_strategy,
        balanced_resources=args("NodeResourcesBalancedAllocation", _BalancedArgs).resources,
        hard_pod_affinity_weight=affinity.hard_pod_affinity_weight,
        ignores_preferred_terms_of_existing_pods=affinity.ignore_preferred_terms_of_existing_pods,
        percentage_of_nodes_to_score=config.percentage_of_nodes_to_score if percentage is None else percentage,
        min_candidate_nodes_percentage=preemption.min_candidate_nodes_percentage,
        min_candidate_nodes_absolute=preemption.min_candidate_nodes_absolute,
        device_binding_timeout=args("DynamicResources", _DynamicResourcesArgs).timeout,
    )


def _plugin_set(point: str, document: object, path: str) -> PluginSet:
    if point not in _POINTS:
        raise InvalidInputError(f"{path}: there is no such extension point. They are: {', '.join(_POINTS)}")
    written = _converted(document, _PluginSet, path)
    _refuse(_repeated((each.name for each in written.enabled), f"{path}.enabled"))
    enabled = tuple((each.name, each.weight) for each in written.enabled)
    return PluginSet(point, enabled, tuple(each.name for each in written.disabled))


def _converted(document: object, struct: type[T], path: str) -> T:
    """Convert a part of the configuration, and refuse its unknown fields and whatever its `problems` finds."""
    try:
        value = msgspec.convert(document, struct)
    except msgspec.ValidationError as error:
        raise InvalidInputError(reworded(error, path)) from None
    _refuse(_unknown_fields(document, value, path))
    _refuse(f"{path}.{problem}" for problem in getattr(value, "problems", tuple)())
    return value


def _unknown_fields(document: Any, value: object, path: str) -> Iterator[str]:
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _unknown_fields(document[index], item, f"{path}[{index}]")
    elif isinstance(value, msgspec.Struct):
        names = dict(zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True))
        for key, item in document.items():
            inner = f"{path}.{key}".removeprefix(".")
            if key in names:
                yield from _unknown_fields(item, getattr(value, names[key]), inner)
            elif key not in getattr(value, "_UNREAD", ()):
                yield f"{inner}: there is no such field"


def _repeated(names: Iterable[Hashable], path: str) -> Iterator[str]:
    return (f"{path}: {name} is there twice" for name, count in Counter(names).items() if count > 1)


def _refuse(problems: Iterable[str]) -> None:
    for problem in problems:
        raise InvalidInputError(problem)


class _AksSpec(Part, frozen=True):
    raw_config: str = ""


class AksObject(ApiObject, frozen=True):
    spec: _AksSpec = _AksSpec()

    def to_fact(self, intern: Interner) -> AksSchedulerConfiguration | None:
        if self.metadata.name != "upstream" or not self.spec.raw_config:
            return None
        try:
            profiles = read_profiles(self.spec.raw_config.encode())
        except InvalidInputError as error:
            raise InvalidInputError(f"spec.rawConfig: {error}") from None
        return AksSchedulerConfiguration(**self.metadata.identity, profiles=profiles)


_OPENSHIFT_PROFILES = {
    "HighNodeUtilization": SchedulerProfile(
        plugins=(PluginSet("score", (("NodeResourcesFit", 5),), ("NodeResourcesBalancedAllocation",)),),
        scoring_strategy=ScoringStrategy("MostAllocated"),
    ),
    "NoScoring": SchedulerProfile(plugins=(PluginSet("preScore", (), ("*",)), PluginSet("score", (), ("*",)))),
}


class _OpenShiftSpec(Part, frozen=True):
    profile: str = ""


class OpenShiftObject(ApiObject, frozen=True):
    spec: _OpenShiftSpec = _OpenShiftSpec()

    def to_fact(self, intern: Interner) -> OpenShiftScheduler | None:
        if self.metadata.name != "cluster":
            return None
        profile = _OPENSHIFT_PROFILES.get(self.spec.profile, SchedulerProfile())
        return OpenShiftScheduler(**self.metadata.identity, profiles=(profile,))
