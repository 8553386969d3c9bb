"""Applies edits to a pod and an overlay of its cluster, to see whether the pod then fits."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from whypod.advice.fixes.edit import Edit, PodTemplate
from whypod.advice.fixes.target import PatchTarget
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.refusals.pod_security import describe_violations
from whypod.advice.refusals.quotas import describe_shortage
from whypod.advice.rollouts import rollout_of
from whypod.core.lazy import lazy
from whypod.kube.admission import AdmissionRefusedError, admit_claim
from whypod.kube.admission.label_keys import with_label_keys_merged, without_label_keys_merged
from whypod.kube.admission.limit_ranges import check_pod_bounds
from whypod.kube.admission.opt_in import check_whitelist, namespace_of
from whypod.kube.base import Fact, FactKey
from whypod.kube.pods import Pod, split_spec
from whypod.kube.policies import LimitRange
from whypod.kube.replicas import REVISION_LABELS, ephemeral_claims
from whypod.kube.storage import PersistentVolumeClaim, StorageClass
from whypod.placement.displacement import displaced_pods_fit
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.filters import first_row
from whypod.placement.quotas import quotas_for
from whypod.placement.state.cluster_state import ClusterState

_PATCHED_REVISION = "patched"


@dataclass(frozen=True, eq=False)
class FixAttempt:
    """A pod under review with some edits applied. With no edits, it is the starting point of a search."""

    review: PodUnderReview
    target: PatchTarget
    edits: tuple[Edit, ...] = ()
    is_outdated: bool = False
    """Whether the stuck pods are from an earlier template. `review` is then about their replacements."""

    def with_edits(self, *edits: Edit) -> "FixAttempt":
        return FixAttempt(self.review, self.target, edits, self.is_outdated)

    @property
    def needs_new_pod(self) -> bool:
        """Whether the stuck pods have to be created again, even if their template stays as it is."""
        is_left_behind = self.is_outdated and not self.target.replaces_stuck_pods
        return is_left_behind or any(edit.needs_new_pod for edit in self.edits)

    @property
    def lowered_partition(self) -> int | None:
        """The partition that a StatefulSet must go down to for the stuck pods to get its template, if any."""
        workload = self.target.workload
        if workload is None or not (self.is_outdated or self.template != self.target.template):
            return None
        suffixes = (pod.name.rpartition("-")[2] for pod in self.review.waiting_replicas)
        lowest = min((int(each) for each in suffixes if each.isdecimal()), default=None)
        return lowest if lowest is not None and lowest < (workload.strategy.partition or 0) else None

    @lazy
    def keeps_pod(self) -> bool:
        """Whether the stuck pod itself gets a node, instead of being replaced by a new one."""
        if self.needs_new_pod or self.is_outdated or self.review.from_manifest:
            return False
        target = self.target
        return target.can_change_in_place(self.template) if target.kind == "Pod" else self.template == target.template

    @lazy
    def template(self) -> PodTemplate:
        """The target's template after the edits."""
        return self._edited(self.target.template)

    @lazy
    def changed_objects(self) -> list[tuple[Fact, Fact]]:
        """The objects besides the target that the edits change, each before and after."""
        state = self.review.state
        facts: dict[FactKey, tuple[Fact, Fact]] = {}
        for each in (each for edit in self.edits for each in edit.object_changes):
            key = each.key
            if original := state.nodes.find(key.name) if key.kind == "Node" else state.catalog.find(*key[:3]):
                facts[key] = (original, each.change(facts[key][1] if key in facts else original))
        return list(facts.values())

    @lazy
    def _outcome(self) -> tuple[ClusterState, Pod]:
        state = self.review.state
        return self.applied_to(
            state.changed(after for _, after in self.changed_objects) if self.changed_objects else state,
            self.review.pod,
        )

    @lazy
    def state(self) -> ClusterState:
        return self._outcome[0]

    @lazy
    def pod(self) -> Pod:
        return self._outcome[1]

    @lazy
    def evaluation(self) -> Evaluation:
        return evaluate(self.state, self.pod) if self.edits else self.review.evaluation

    @property
    def is_possible(self) -> bool:
        """Whether the edits can take effect, and admission would let the resulting pod in."""
        if any(edit.needs_new_revision for edit in self.edits) and self.template == self.target.template:
            return False
        if self.target.kind == "Pod" and self.keeps_pod:
            return True
        try:
            check_pod_bounds(self.pod.spec, list(self.state.catalog.all(LimitRange, self.pod.namespace)))
            check_whitelist(self.pod.spec, namespace_of(self.pod, self.state.catalog), self.review.context.opt_in)
        except AdmissionRefusedError:
            return False
        return True

    @lazy
    def refusal(self) -> str:
        """Why Pod Security or a quota would refuse the pod that these edits have created, as a clause, or empty."""
        if self.keeps_pod and not self.review.hypothetical:
            return ""
        pod, workload = self.pod, self.target.workload
        if workload and pod.security is None:
            pod = replace(pod, security=workload.template_security)
        if reason := describe_violations(self.state, pod):
            return reason
        if not quotas_for(self.state, pod):
            return ""
        return describe_shortage(self.without_pods(self._pods_removed_first()), pod, 1)

    def without_pods(self, pods: list[Pod]) -> ClusterState:
        """The state after the edits, once these pods have been deleted."""
        return self.state.changed(removals=[pod.key for pod in pods])

    def _pods_removed_first(self) -> list[Pod]:
        """The stuck pods that are deleted, and so give their quota back, before the first new pod is created."""
        stuck, rollout = self.review.waiting_replicas, rollout_of(self.review)
        if rollout is None or self.template == self.target.template:
            return stuck
        surplus = max(len(rollout.placed) + len(stuck) - (rollout.deployment.replicas or 0), 0)
        return stuck[: rollout.allowed + surplus]

    @property
    def succeeds(self) -> bool:
        if not (self.is_possible and self.evaluation.feasible_count):
            return False
        row_of = self.state.nodes.row_of
        return all(self.evaluation.feasible[row_of[edit.node_name]] for edit in self.edits if edit.node_name)

    @property
    def strands_moved_pods(self) -> bool:
        """Whether a pod that is moved to make room would wait in its turn. Only for an attempt that succeeds."""
        left = [pod.node_name for edit in self.edits for pod in edit.moved_pods]
        if not left:
            return False
        taken = replace(self.pod, node_name=self.state.nodes[first_row(self.evaluation.feasible)].name)
        return not displaced_pods_fit(self.review.state, self.state, left, taken)

    def applied_to(self, state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
        """The cluster's state after the edits, and the pod that takes the given one's place."""
        if any(edit.change_template for edit in self.edits):
            pod = self._replacement_pod(state, pod)
        if not self.keeps_pod:
            state = self._with_new_claims(state, pod)
        for edit in self.edits:
            if edit.effect:
                state, pod = edit.effect(state, pod)
        return state, pod

    def _replacement_pod(self, state: ClusterState, pod: Pod) -> Pod:
        # A DaemonSet pins each pod itself, whatever the template says.
        is_daemon = self.target.kind == "DaemonSet"
        spec = pod.spec if is_daemon else pod.own_spec
        in_place = self.target.kind == "Pod" and self.keeps_pod
        template = self._edited(PodTemplate(pod.labels, spec if in_place else without_label_keys_merged(spec)))
        labels, spec = template.labels, template.spec
        if (key := REVISION_LABELS.get(self.target.kind)) in labels and self.template != self.target.template:
            labels = labels | {key: _PATCHED_REVISION}
        if not in_place:
            spec = with_label_keys_merged(spec, labels, state.release)
        shared, pinned_node = split_spec(spec, pod.name)
        return replace(
            pod,
            labels=labels,
            spec=replace(shared, node_name=spec.node_name),
            pinned_node=pod.pinned_node if is_daemon else pinned_node,
            status=pod.status if in_place else None,
        )

    def _with_new_claims(self, state: ClusterState, pod: Pod) -> ClusterState:
        """The state with the claims of the pod's ephemeral volumes made again, as for a new pod."""
        catalog, renewed = state.catalog, []
        for claim in ephemeral_claims(pod):
            old = catalog.get(PersistentVolumeClaim, claim.name, claim.namespace)
            # Only a pod that keeps its name meets a leftover claim again. One that is missing stays unexplained.
            if old is None or (old.owner_uid != pod.uid and self.target.kind in ("Pod", "StatefulSet")):
                continue
            with suppress(AdmissionRefusedError):
                new = admit_claim(claim, catalog)
                storage_class = catalog.get(StorageClass, new.spec.storage_class_name or "")
                # Nobody can tell where such a volume will be made, so the old one is used instead.
                if storage_class is None or storage_class.waits_for_consumer:
                    renewed.append(replace(new, uid=old.uid))
        return state.changed(renewed) if renewed else state

    def _edited(self, template: PodTemplate) -> PodTemplate:
        for edit in self.edits:
            if edit.change_template:
                template = edit.change_template(template)
        return template
