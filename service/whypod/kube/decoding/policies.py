"""Decodes Namespaces, and the small objects that set defaults and limits for pods."""

from whypod.kube import policies
from whypod.kube.admission.pod_security import ENFORCE_LABEL
from whypod.kube.base import Labels, Part
from whypod.kube.decoding.common import ApiObject, Interner, Metadata, checked, millis
from whypod.kube.decoding.managed_fields import ManagedFields
from whypod.kube.quantity import Resources
from whypod.kube.quotas import QuotaScope, ResourceQuota
from whypod.kube.selectors import LabelSelector
from whypod.kube.taints import Toleration


class _NamespaceMetadata(Metadata, frozen=True):
    managed_fields: tuple[ManagedFields, ...] = ()


class NamespaceObject(ApiObject, frozen=True):
    metadata: _NamespaceMetadata

    def to_fact(self, intern: Interner) -> policies.Namespace:
        metadata = self.metadata
        level_times = (
            millis(entry.time)
            for entry in metadata.managed_fields
            if any(key.startswith(ENFORCE_LABEL) for key in entry.label_keys)
        )
        return policies.Namespace(
            **metadata.identity,
            labels={**metadata.labels, policies.NAMESPACE_NAME_LABEL: metadata.name},
            annotations={k: v for k, v in metadata.annotations.items() if k in policies.NAMESPACE_ANNOTATIONS},
            level_set_by=max(filter(None, level_times), default=None),
        )


class PriorityClassObject(ApiObject, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"

    def to_fact(self, intern: Interner) -> policies.PriorityClass:
        return policies.PriorityClass(
            **self.metadata.identity,
            value=self.value,
            is_default=self.global_default,
            preemption_policy=self.preemption_policy,
        )


class _Overhead(Part, frozen=True):
    pod_fixed: Resources = {}


class _Scheduling(Part, frozen=True):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClassObject(ApiObject, frozen=True):
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling = _Scheduling()

    def to_fact(self, intern: Interner) -> policies.RuntimeClass:
        return policies.RuntimeClass(
            **self.metadata.identity,
            overhead=checked(self.overhead.pod_fixed, "overhead.podFixed"),
            node_selector=self.scheduling.node_selector,
            tolerations=self.scheduling.tolerations,
        )


class _LimitRangeSpec(Part, frozen=True):
    limits: tuple[policies.Limit, ...] = ()


class LimitRangeObject(ApiObject, frozen=True):
    spec: _LimitRangeSpec = _LimitRangeSpec()

    def to_fact(self, intern: Interner) -> policies.LimitRange:
        for index, limit in enumerate(self.spec.limits):
            for resources in (
                limit.min,
                limit.max,
                limit.default,
                limit.default_request,
                limit.max_limit_request_ratio,
            ):
                checked(resources, f"spec.limits[{index}]")
        return policies.LimitRange(**self.metadata.identity, limits=self.spec.limits)


class _ScopeSelector(Part, frozen=True):
    match_expressions: tuple[QuotaScope, ...] = ()


class _QuotaSpec(Part, frozen=True):
    hard: Resources = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _QuotaStatus(Part, frozen=True):
    used: Resources = {}


class QuotaObject(ApiObject, frozen=True):
    spec: _QuotaSpec = _QuotaSpec()
    status: _QuotaStatus = _QuotaStatus()

    def to_fact(self, intern: Interner) -> ResourceQuota:
        return ResourceQuota(
            **self.metadata.identity,
            hard=checked(self.spec.hard, "spec.hard"),
            used=checked(self.status.used, "status.used"),
            scopes=(*map(QuotaScope, self.spec.scopes), *self.spec.scope_selector.match_expressions),
        )


class _BudgetSpec(Part, frozen=True):
    selector: LabelSelector | None = None


class _BudgetStatus(Part, frozen=True):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str] = {}


class BudgetObject(ApiObject, frozen=True):
    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()

    def to_fact(self, intern: Interner) -> policies.PodDisruptionBudget:
        return policies.PodDisruptionBudget(
            **self.metadata.identity,
            selector=self.spec.selector,
            disruptions_allowed=self.status.disruptions_allowed,
            disrupted_pods=tuple(sorted(self.status.disrupted_pods)),
        )


class _ScaleTarget(Part, frozen=True):
    kind: str = ""
    name: str = ""


class _PodAutoscalerSpec(Part, frozen=True):
    scale_target_ref: _ScaleTarget = _ScaleTarget()
    min_replicas: int = 1
    max_replicas: int = 0


class PodAutoscalerObject(ApiObject, frozen=True):
    spec: _PodAutoscalerSpec = _PodAutoscalerSpec()

    def to_fact(self, intern: Interner) -> policies.HorizontalPodAutoscaler:
        return policies.HorizontalPodAutoscaler(
            **self.metadata.identity,
            target_kind=self.spec.scale_target_ref.kind,
            target_name=self.spec.scale_target_ref.name,
            min_replicas=self.spec.min_replicas,
            max_replicas=self.spec.max_replicas,
        )


class _ServiceSpec(Part, frozen=True):
    selector: Labels = {}


class ServiceObject(ApiObject, frozen=True):
    spec: _ServiceSpec = _ServiceSpec()

    def to_fact(self, intern: Interner) -> policies.Service | None:
        if not self.spec.selector:
            return None
        return policies.Service(**self.metadata.identity, selector=intern.labels(self.spec.selector))
