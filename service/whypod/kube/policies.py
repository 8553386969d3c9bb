"""The facts for Namespaces, and for the small objects that set defaults and limits for pods."""

from typing import Annotated

from whypod.core.time import Millis
from whypod.kube.base import Fact, Part
from whypod.kube.quantity import Resources
from whypod.kube.selectors import LabelSelector
from whypod.kube.taints import Toleration
from whypod.kube.text_types import Holds, NodeLabels, ObjectLabels, Public

NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"

NAMESPACE_ANNOTATIONS = (
    "openshift.io/node-selector",
    "scheduler.alpha.kubernetes.io/defaultTolerations",
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
)


class Namespace(Fact, frozen=True, kw_only=True):
    labels: ObjectLabels = {}
    annotations: Annotated[dict[str, str], Holds.NAMESPACE_ANNOTATIONS] = {}
    """The annotations that are listed in `NAMESPACE_ANNOTATIONS`."""
    level_set_by: Millis | None = None
    """A time by which it had its present Pod Security level, from its managedFields. None if they do not tell."""


class PriorityClass(Fact, frozen=True, kw_only=True):
    value: int = 0
    is_default: bool = False
    preemption_policy: Public = "PreemptLowerPriority"


class RuntimeClass(Fact, frozen=True, kw_only=True):
    overhead: Resources = {}
    node_selector: NodeLabels = {}
    tolerations: tuple[Toleration, ...] = ()


class Limit(Part, frozen=True):
    type: Public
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
    disrupted_pods: tuple[Public, ...] = ()


class HorizontalPodAutoscaler(Fact, frozen=True, kw_only=True):
    """The bounds of a HorizontalPodAutoscaler. Its metrics and status are left out, since they change all the time."""

    target_kind: Public = ""
    target_name: Public = ""
    min_replicas: int = 1
    max_replicas: int = 0


class Service(Fact, frozen=True, kw_only=True):
    """A Service's selector, which matters because the scheduler spreads a Service's pods by default."""

    selector: ObjectLabels = {}
