"""Namespaces, and the small objects that set defaults and bounds for pods."""

from whypod.kube.base import Fact, Labels, Part
from whypod.kube.quantity import Resources
from whypod.kube.selectors import LabelSelector
from whypod.kube.taints import Toleration

NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"

NAMESPACE_ANNOTATIONS = (
    "openshift.io/node-selector",
    "scheduler.alpha.kubernetes.io/defaultTolerations",
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
)


class Namespace(Fact, frozen=True, kw_only=True):
    labels: Labels = {}
    annotations: dict[str, str] = {}
    """Only those in `NAMESPACE_ANNOTATIONS`."""


class PriorityClass(Fact, frozen=True, kw_only=True):
    value: int = 0
    is_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class RuntimeClass(Fact, frozen=True, kw_only=True):
    overhead: Resources = {}
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class Limit(Part, frozen=True):
    type: str
    min: Resources = {}
    max: Resources = {}
    default: Resources = {}
    default_request: Resources = {}
    max_limit_request_ratio: Resources = {}


class LimitRange(Fact, frozen=True, kw_only=True):
    limits: tuple[Limit, ...] = ()


class PodDisruptionBudget(Fact, frozen=True, kw_only=True):
    selector: LabelSelector | None = None
    disruptions_allowed: int = 0
    disrupted_pods: tuple[str, ...] = ()


class Service(Fact, frozen=True, kw_only=True):
    """The scheduler spreads a Service's pods by default."""

    selector: Labels = {}
