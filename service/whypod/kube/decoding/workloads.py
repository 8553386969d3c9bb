"""Decodes the objects that own pods. Their kinds differ little, so one struct serves them all."""

import re
from typing import Any, ClassVar

import msgspec

from whypod.kube.base import Labels, Part
from whypod.kube.credentials import without_credentials
from whypod.kube.decoding.argo import argo_strategy
from whypod.kube.decoding.common import ApiObject, Condition, Interner, Metadata, Timestamp, find_condition, millis
from whypod.kube.decoding.pods import group_reference, interned_spec
from whypod.kube.pods import GroupReference
from whypod.kube.podspec import ClaimSpec, NameOnly, PodSpec
from whypod.kube.selectors import LabelSelector
from whypod.kube.workloads import WORKLOAD_KINDS, ManagedBy, Strategy, Workload

_NO_REPLICA_SET = "ReplicaSetCreateError"
_JOB_CONTROLLER = "kubernetes.io/job-controller"
# The last two are set while the remaining pods terminate.
_ENDING_CONDITIONS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


class _TemplateMetadata(Part, frozen=True):
    labels: Labels = {}
    annotations: Labels = {}


class _Template(Part, frozen=True):
    metadata: _TemplateMetadata = _TemplateMetadata()
    spec: PodSpec | None = None

    @property
    def group(self) -> GroupReference | None:
        return group_reference(self.metadata.labels, self.metadata.annotations, self.spec) if self.spec else None


class _Bounds(Part, frozen=True):
    partition: int | None = None
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None


class _Strategy(Part, frozen=True):
    type: str = ""
    rolling_update: _Bounds | None = None
    rolling_params: _Bounds | None = None
    # An Argo Rollout's. One that cannot be read is no reason to skip the object.
    canary: Any = None
    blue_green: Any = None

    def to_strategy(self, kind: str) -> Strategy:
        if kind == "Rollout":
            return argo_strategy({"canary": self.canary, "blueGreen": self.blue_green})
        bounds = self.rolling_update or self.rolling_params or _Bounds()
        return Strategy(self.type, bounds.max_surge, bounds.max_unavailable, bounds.partition or None)


class _ClaimTemplate(Part, frozen=True):
    metadata: NameOnly
    spec: ClaimSpec = ClaimSpec()


class _JobTemplate(Part, frozen=True):
    spec: "_WorkloadSpec | None" = None


class _WorkloadSpec(Part, frozen=True):
    replicas: int = 1
    parallelism: int = 1
    selector: dict[str, Any] | None = None
    template: _Template = _Template()
    job_template: _JobTemplate = _JobTemplate()
    volume_claim_templates: tuple[_ClaimTemplate, ...] = ()
    strategy: _Strategy | None = None
    update_strategy: _Strategy | None = None
    suspend: bool = False
    paused: bool = False
    completions: int | None = None
    managed_by: str = _JOB_CONTROLLER
    pod_management_policy: str = ""


class _WorkloadStatus(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()
    start_time: Timestamp | None = None
    succeeded: int = 0
    failed: int = 0
    failed_indexes: str = ""
    observed_generation: int | str | None = None  # A Rollout's is a string.
    ready_replicas: int | None = None
    number_ready: int | None = None
    ready: int | None = None


class _SelectingSpec(Part, frozen=True):
    selector: LabelSelector


class _Selecting(Part, frozen=True):
    spec: _SelectingSpec


class _WorkloadObject(ApiObject, frozen=True):
    workload_kind: ClassVar[str]
    api_version: ClassVar[str]
    spec: _WorkloadSpec = _WorkloadSpec()
    status: _WorkloadStatus = _WorkloadStatus()

    def to_fact(self, intern: Interner) -> Workload:
        kind, spec = self.workload_kind, self.spec
        inner = spec.job_template.spec or spec
        path = "spec.template.spec" if inner is spec else "spec.jobTemplate.spec.template.spec"
        strategy = spec.strategy or spec.update_strategy or _Strategy()
        failure = find_condition((each for each in self.status.conditions if each.status == "True"), "ReplicaFailure")
        failure = failure or next((each for each in self.status.conditions if each.reason == _NO_REPLICA_SET), None)
        finished = any(c.type in _ENDING_CONDITIONS and c.status == "True" for c in self.status.conditions)
        return Workload(
            **self.metadata.identity,
            workload_kind=kind,
            api_version=self.api_version,
            labels=intern.labels(self.metadata.labels),
            owner=intern(self.metadata.owner),
            created_at=millis(self.metadata.creation_timestamp),
            replicas={"DaemonSet": None, "Job": inner.parallelism, "CronJob": inner.parallelism}.get(
                kind, spec.replicas
            ),
            selector=self._selector(),
            template_labels=intern.labels(inner.template.metadata.labels),
            template=inner.template.spec and interned_spec(inner.template.spec, intern, path),
            template_group=inner.template.group,
            claim_templates={claim.metadata.name: claim.spec for claim in spec.volume_claim_templates},
            strategy=intern(strategy.to_strategy(kind)),
            suspended=spec.suspend or spec.paused,
            started=self.status.start_time is not None,
            finished=finished,
            source=intern(managed_by(self.metadata)),
            failure=without_credentials(failure.message) if failure else "",
            failing_since=millis(failure.last_transition_time) if failure else None,
            remaining=self._remaining() if kind == "Job" and not finished else None,
            has_failed_pods=self.status.failed > 0 and not finished,
            starts_in_parallel=spec.pod_management_policy == "Parallel",
            deleting=self.metadata.deletion_timestamp is not None,
            ready=self._ready(),
        )

    def _ready(self) -> int | None:
        status, owner = self.status, self.metadata.owner
        if owner and owner.kind in WORKLOAD_KINDS and self.workload_kind != "Job":
            return None  # Its owner's status has the sum.
        counts = (status.ready_replicas, status.number_ready, status.ready)
        # A controller leaves out readyReplicas when it is 0.
        return next((each for each in counts if each is not None), None if status.observed_generation is None else 0)

    def _remaining(self) -> int | None:
        """A Job's `remaining`. It changes only for the last pods, so most completions store no new version."""
        spec, status = self.spec, self.status
        if spec.managed_by != _JOB_CONTROLLER and not spec.suspend:
            return 0
        if spec.completions is None:
            return 0 if status.succeeded else None  # The first success of a work queue means that it is empty.
        left = max(spec.completions - status.succeeded - _index_count(status.failed_indexes), 0)
        return left if left < spec.parallelism else None

    def _selector(self) -> LabelSelector | None:
        selector = self.spec.selector
        if selector is None:
            return None
        if self.workload_kind in ("ReplicationController", "DeploymentConfig"):
            selector = {"matchLabels": selector}
        # Converted in its place, so that an error names the whole path.
        return msgspec.convert({"spec": {"selector": selector}}, _Selecting).spec.selector


def _index_count(indexes: str) -> int:
    """Count the indexes in a list such as 1,3-5."""
    ranges = re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", indexes, re.A)
    return sum(int(last or first) - int(first) + 1 for first, last in ranges)


def managed_by(metadata: Metadata) -> ManagedBy | None:
    """The tool that manages an object. A GitOps tool wins over Helm, since it is the one that runs Helm."""
    labels, annotations = metadata.labels, metadata.annotations
    if name := labels.get("helm.toolkit.fluxcd.io/name") or labels.get("kustomize.toolkit.fluxcd.io/name"):
        return ManagedBy("Flux", name)
    if name := annotations.get("argocd.argoproj.io/tracking-id") or labels.get("argocd.argoproj.io/instance"):
        return ManagedBy("Argo CD", name.partition(":")[0])
    name = annotations.get("meta.helm.sh/release-name")
    if name or labels.get("app.kubernetes.io/managed-by") == "Helm":
        return ManagedBy("Helm", name or labels.get("app.kubernetes.io/instance", ""))
    return None


def workload_type(kind: str, api_version: str) -> type[ApiObject]:
    """The struct that decodes one kind of workload."""
    constants = {"workload_kind": kind, "api_version": api_version}
    return msgspec.defstruct(f"{kind}Object", [], bases=(_WorkloadObject,), namespace=constants)  # type: ignore[return-value]
