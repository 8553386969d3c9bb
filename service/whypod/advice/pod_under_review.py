"""The pod that an explanation is about, which may be one that a workload or a manifest has yet to create."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from whypod.advice.context import AdviceContext
from whypod.core.caches import CacheOwner
from whypod.core.lazy import lazy
from whypod.kube.admission import AdmissionRefusedError, admit_claim, admit_pod
from whypod.kube.admission.opt_in import (
    PLUGIN_OF_ANNOTATION,
    check_whitelist,
    namespace_of,
    with_namespace_selector,
    with_opt_in_tolerations,
)
from whypod.kube.admission.pod_security import enforced_policy
from whypod.kube.pods import Pod
from whypod.kube.replicas import NEW_REVISION, REVISION_LABELS, Replica, ephemeral_claims, next_replica, unused_name
from whypod.kube.storage import PersistentVolumeClaim
from whypod.kube.workloads import Workload, WorkloadKey
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.filters import FilterInput, Unchecked
from whypod.placement.replica_fit import ReplicaFit, fit_replicas
from whypod.placement.state.cluster_state import ClusterState


@dataclass(frozen=True, eq=False)
class PodUnderReview(CacheOwner):
    """A real or hypothetical pod with its cluster's state and context: the input of all advice about a pod."""

    state: ClusterState
    context: AdviceContext
    pod: Pod
    workload_key: WorkloadKey
    hypothetical: bool = False
    """True if the pod does not exist, but is the one that the workload would create next."""
    refusal: str = ""
    """Why `admit_pod` refuses a hypothetical pod, or empty. `advice.refusals` adds Pod Security and quotas."""
    caveats: tuple[Unchecked, ...] = ()
    excluded_pods: tuple[Pod, ...] = ()
    """The workload's present pods, if any were taken out of `state`, as a DaemonSet's are."""
    replaces: str = ""
    """The name of the pod whose place a hypothetical one would take."""
    from_manifest: Pod | Workload | None = None
    """The object of a manifest that the pod would come from."""
    admission_kinds: frozenset[str] = frozenset()
    """The kinds on which the admission of a hypothetical pod relied."""
    stall: str = ""
    """How far a manifest's workload gets, as a clause, if it stops short although its pods would fit in the end."""
    remarks: tuple[str, ...] = ()
    """Sentences on what its rollout and the manifest's other workloads do to it."""

    @classmethod
    def of_pod(cls, state: ClusterState, context: AdviceContext, pod: Pod) -> "PodUnderReview":
        return cls(state, context, pod, state.workload_of(pod))

    @classmethod
    def of_next_replica(cls, state: ClusterState, context: AdviceContext, key: WorkloadKey) -> "PodUnderReview | None":
        """Review the pod that a workload would create next.

        None if neither its template nor any pod is known. A DaemonSet's pod is judged on every node as if its present
        pods were not there.
        """
        pods = state.pods_of(key)
        if key.kind != "DaemonSet":
            return cls._next_after(pods, state, context, key)
        review = cls._next_after(pods, state.changed(removals=[pod.key for pod in pods]), context, key)
        return review and dataclasses.replace(review, excluded_pods=tuple(pods))

    @classmethod
    def _next_after(
        cls, pods: list[Pod], state: ClusterState, context: AdviceContext, key: WorkloadKey
    ) -> "PodUnderReview | None":
        workload = state.catalog.workload(key)
        newest = max(pods, key=lambda pod: pod.created_at or 0, default=None)
        taken = {pod.name for pod in pods}
        is_model = workload and newest and _is_up_to_date(state, workload, newest)
        if workload and workload.template and not (is_model and newest and _admits_unchanged(state, context, newest)):
            revision = _current_revision(state, workload, newest)
            return cls.of_replica(state, context, key, next_replica(workload, workload.template, taken, revision))
        if newest is None:
            return None
        # A real pod shows what the cluster's webhooks add, which a template cannot.
        name = unused_name(key.name, taken)
        copy = Pod(uid=f"replica {name}", name=name, namespace=key.namespace, spec=newest.spec, labels=newest.labels)
        security = workload.template_security if workload else None
        copy = replace(copy, owner=newest.owner, handwritten=newest.handwritten, security=security)
        claims = (admit_claim(claim, state.catalog) for claim in ephemeral_claims(copy))
        filter_input = FilterInput.of(state, copy)
        caveats, kinds = tuple(_unchecked_policies(filter_input)), frozenset(filter_input.kinds_read)
        return cls(_with_claims(state, claims), context, copy, key, True, caveats=caveats, admission_kinds=kinds)

    @classmethod
    def of_replica(
        cls, state: ClusterState, context: AdviceContext, key: WorkloadKey, replica: Replica
    ) -> "PodUnderReview":
        pod, filter_input = replica.pod, FilterInput.of(state, replica.pod)
        classes = {"PriorityClass": pod.spec.priority_class_name, "RuntimeClass": pod.spec.runtime_class_name}
        caveats = [
            caveat
            for kind, name in classes.items()
            if name
            for caveat in filter_input.unknown([kind], "Admission", named=not state.catalog.find(kind, "", name))
        ]
        if caveats:
            pod = replace(pod, spec=replace(pod.spec, priority_class_name="", runtime_class_name=""))
        caveats += [*filter_input.unknown(["LimitRange"], "Admission"), *_unchecked_plugins(filter_input, context)]
        caveats += _unchecked_policies(filter_input)
        refusal, kinds = "", frozenset(filter_input.kinds_read)
        try:
            state = _with_claims(state, (admit_claim(claim, state.catalog) for claim in replica.claims))
            pod = admit_pod(pod, state.catalog, state.release, context.opt_in)
        except AdmissionRefusedError as error:
            refusal = str(error)
        return cls(state, context, pod, key, True, refusal, tuple(caveats), admission_kinds=kinds)

    @lazy
    def workload(self) -> Workload | None:
        return self.state.catalog.workload(self.workload_key)

    @lazy
    def evaluation(self) -> Evaluation:
        pod = self.pod
        if pod.node_name and self.bypassed_scheduler:
            pod = replace(pod, spec=replace(pod.spec, node_name=pod.node_name))
        return evaluate(self.state, pod)

    @lazy
    def replica_fit(self) -> ReplicaFit:
        """How many of the pods that the workload wants would fit, if it had none yet."""
        return fit_replicas(self.state, self.pod, self.workload)

    @property
    def lacks_node_import(self) -> bool:
        """Whether the cluster comes from files of which none held nodes."""
        return not self.state.info.covers("Node")

    @property
    def kinds_read(self) -> frozenset[str]:
        """The kinds on which the verdict relies."""
        return self.admission_kinds | self.evaluation.filter_input.kinds_read

    @property
    def stale_reason(self) -> str | None:
        """Why the data that this pod needs is not current, if it is not."""
        return self.context.stale_reason_for(self.state.info, self._needed_kinds(), self.pod.namespace)

    def _needed_kinds(self) -> Iterator[str]:
        """A generator, since `kinds_read` costs an evaluation and only an import's age depends on it."""
        yield from self.kinds_read
        if self.hypothetical and not self.from_manifest:
            yield self.workload_key.kind

    @property
    def bypassed_scheduler(self) -> bool:
        """Whether the pod is known to have named its node itself. For a bare pod, nothing records that."""
        template = self.workload.template if self.workload else None
        named = template is not None and template.node_name != "" and template.node_name == self.pod.node_name
        return self.pod.is_static or named or bool(self.pod.spec.node_name)

    @lazy
    def waiting_replicas(self) -> list[Pod]:
        """The workload's pods that have no node and the same spec as this one, longest wait first."""
        pod = self.pod
        if self.hypothetical or pod.node_name:
            return []
        alike = [
            other
            for other in self.state.pods_of(self.workload_key)
            if not other.node_name and other.deletion_time is None and other.spec == pod.spec and other.uid != pod.uid
        ]
        return sorted([pod, *alike], key=longest_wait_first)


def longest_wait_first(pod: Pod) -> tuple[int, str]:
    return pod.created_at or 0, pod.name


def _with_claims(state: ClusterState, claims: Iterable[PersistentVolumeClaim]) -> ClusterState:
    new = [claim for claim in claims if not state.catalog.get(PersistentVolumeClaim, claim.name, claim.namespace)]
    return state.changed(new) if new else state


def _is_up_to_date(state: ClusterState, workload: Workload, pod: Pod) -> bool:
    """Whether the pod is known to come from the workload's present template."""
    if pod.owner is None or pod.owner.kind == workload.kind or workload.template is None or workload.template.node_name:
        return False
    parent = state.catalog.workload(WorkloadKey(pod.owner.kind, pod.namespace, pod.owner.name))
    same_labels = workload.template_labels.items() <= pod.labels.items()
    return parent is not None and parent.template == workload.template and same_labels


def _current_revision(state: ClusterState, workload: Workload, newest: Pod | None) -> str:
    """The revision of the next pod: that of the newest one, unless a ReplicaSet shows it to be outdated."""
    key = REVISION_LABELS.get(workload.kind)
    if newest is None or newest.owner is None or key is None:
        return NEW_REVISION
    parent = state.catalog.workload(WorkloadKey(newest.owner.kind, newest.namespace, newest.owner.name))
    outdated = parent is not None and parent.template != workload.template
    return NEW_REVISION if outdated else newest.labels.get(key, NEW_REVISION)


def _unchecked_policies(filter_input: FilterInput) -> Iterator[Unchecked]:
    """Why quotas or Pod Security cannot be evaluated for a new pod."""
    state, pod = filter_input.state, filter_input.pod
    for caveat in filter_input.unknown(["ResourceQuota"], "Quotas"):
        rights = "whypod needs the rights to list and watch resourcequotas in all namespaces."
        yield Unchecked(caveat.code, f"{caveat.message} {rights}")
    yield from filter_input.unknown(["Namespace"], "Admission")
    policy = enforced_policy(state.namespace_labels(pod.namespace), state.release)
    if policy and policy.level != "privileged" and pod.security is None:
        message = f"Pod Security ({policy}) could not be checked: the template's security settings were not recorded."
        yield Unchecked("POD_SECURITY_UNKNOWN", message)


def _unchecked_plugins(filter_input: FilterInput, context: AdviceContext) -> Iterator[Unchecked]:
    opt_in, namespace = context.opt_in, namespace_of(filter_input.pod, filter_input.catalog)
    for key, value in namespace.annotations.items():
        if value and not opt_in.is_stated and (plugin := PLUGIN_OF_ANNOTATION[key]) not in opt_in.plugins:
            yield Unchecked(
                "ADMISSION_PLUGIN_UNKNOWN",
                f"Namespace {namespace.name} has the annotation {key}, which counts only if the admission plugin "
                f"{plugin} is on. It was taken to be off. Set clusters.{context.cluster_name}.admission_plugins.",
            )


def _admits_unchanged(state: ClusterState, context: AdviceContext, pod: Pod) -> bool:
    """Whether admission would leave this pod as it is. If not, it is no model for the workload's next pod."""
    namespace, opt_in = namespace_of(pod, state.catalog), context.opt_in
    try:
        spec = with_opt_in_tolerations(with_namespace_selector(pod.spec, namespace, opt_in), namespace, opt_in)
        check_whitelist(spec, namespace, opt_in)
    except AdmissionRefusedError:
        return False
    return spec.node_selector == pod.spec.node_selector and set(spec.tolerations) <= set(pod.spec.tolerations)
