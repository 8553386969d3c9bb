"""Turns the edits of a fix into one patch for each object, with the kubectl commands that apply it."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.diff import Document, Operation, fragment, operations, pointer, to_yaml
from whypod.advice.fixes.edit import PodTemplate
from whypod.advice.fixes.kubectl import Kubectl, operand, resource_name, to_json
from whypod.advice.fixes.source_change import KustomizePatch, SourceChange, pool_source_change, source_change
from whypod.advice.fixes.target import PatchTarget
from whypod.kube.admission.label_keys import without_label_keys_merged
from whypod.kube.admission.tolerations import DEFAULT_TOLERATIONS
from whypod.kube.base import Fact, to_plain
from whypod.kube.devices import ResourceClaim, ResourceClaimTemplate
from whypod.kube.kinds import KINDS
from whypod.kube.nodes import Node
from whypod.kube.policies import Namespace, RuntimeClass
from whypod.kube.pools import CLUSTER_API_MAX_SIZE, MachineGroup, NodePool, PoolRequirement
from whypod.kube.quotas import ResourceQuota
from whypod.kube.security import PodSecurity
from whypod.kube.storage import PersistentVolumeClaim
from whypod.kube.taints import CORDON
from whypod.kube.workloads import ManagedBy, Workload

_MOST_PODS_NAMED = 20
_JOB_IDENTITY_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


@dataclass(frozen=True, slots=True)
class Patch:
    kind: str
    namespace: str | None
    name: str
    operations: list[Operation]
    before: Document
    after: Document
    """The fields of the object that fixes change, with the patch applied. `before` has them without it."""
    in_place: bool
    """Whether the API server accepts the change. If not, the object has to be created again."""
    script: str
    """The commands to run: the patch or the re-creation, and whatever makes it reach the stuck pods."""
    target: PatchTarget | None = None
    """The workload or Pod that is patched. None for any other object."""
    pool_source: ManagedBy | None = None
    """The tool that manages the object, if that is a pool."""

    @property
    def api_version(self) -> str:
        return KINDS[self.kind].api_version

    @property
    def json_patch(self) -> str:
        return to_json(self.operations)

    @property
    def yaml(self) -> str:
        return to_yaml(fragment(self.before, self.after))

    @property
    def strategic_merge_patch(self) -> str | None:
        return None if self._strategic_merge is None else to_yaml(self._strategic_merge)

    @property
    def _strategic_merge(self) -> Document | None:
        """None where merging could go wrong, so that a JSON patch has to do."""
        # A custom resource's lists would be replaced, and whypod knows only a part of their items.
        is_custom = "." in resource_name(self.kind)
        # Kustomize matches ports by a protocol that the source may or may not spell out.
        if is_custom or any("/ports/" in each["path"] for each in self.operations):
            return None
        body = fragment(self.before, self.after, strategic=True)
        metadata = _present(name=self.name, namespace=self.namespace) | (body.pop("metadata", None) or {})
        return {"apiVersion": self.api_version, "kind": KINDS[self.kind].api_kind, "metadata": metadata} | dict(body)

    @property
    def source_change(self) -> SourceChange | None:
        """What to change instead, if something manages the object and would undo the patch."""
        if self.pool_source:
            patch = KustomizePatch(KINDS[self.kind].api_kind, self.name, self.operations)
            return pool_source_change(self.pool_source, patch, fragment(self.before, self.after))
        if self.target is None or not self.target.is_managed:
            return None
        return source_change(self.target, self.before, self.after, self._strategic_merge or self.operations)


def patches_of(attempt: FixAttempt) -> list[Patch]:
    """One patch for each changed object. The workload's comes last, since its new pods need the others."""
    target = attempt.target
    own_key = target.workload.key if target.workload else None
    own = next((pair for pair in attempt.changed_objects if pair[0].key == own_key), None)
    patches = [_object_patch(attempt, *pair) for pair in attempt.changed_objects if pair is not own]
    if own or attempt.template != target.template:
        patches.append(_target_patch(attempt, own[1] if own else None))
    if patches and attempt.needs_new_pod and attempt.template == target.template:
        script = " && ".join([patches[-1].script, *replacement_commands(attempt)])
        patches[-1] = dataclasses.replace(patches[-1], script=script)
    return patches


def replacement_commands(attempt: FixAttempt) -> list[str]:
    """The commands that have the stuck pods created again, where no controller would do so by itself."""
    review, target = attempt.review, attempt.target
    kubectl = Kubectl(review.context.kube_context, review.pod.namespace)
    if review.hypothetical:
        return []
    if target.kind == "Pod":
        return [kubectl.recreate("Pod", review.pod.name, list(_server_field_removals(attempt)))]
    if target.kind == "CronJob" and review.pod.owner:
        job = review.pod.owner.name
        again = kubectl("create", "job", operand(f"{job[:57]}-again"), f"--from=cronjob/{target.key.name}")
        return [kubectl.delete("Job", [job]), again]
    commands = []
    if (partition := attempt.lowered_partition) is not None:
        lowering: Operation = {"op": "add", "path": "/spec/updateStrategy/rollingUpdate/partition", "value": partition}
        commands.append(kubectl.patch(target.kind, target.key.name, [lowering]))
    selector = target.workload.selector if target.workload else None
    # A StatefulSet that starts its pods in parallel also replaces some by itself, and those have the same names.
    most_named = 1 if target.kind == "StatefulSet" else _MOST_PODS_NAMED
    if len(review.waiting_replicas) > most_named and selector and selector.requirements:
        return [*commands, kubectl.delete_waiting_pods(selector)]
    return [*commands, kubectl.delete("Pod", [pod.name for pod in review.waiting_replicas])]


def _target_patch(attempt: FixAttempt, changed: Fact | None) -> Patch:
    """The patch to the pod's own template. `changed` is its workload, if the edits change other fields of that too."""
    review, target = attempt.review, attempt.target
    kind, namespace, name = target.key
    kubectl, template = Kubectl(review.context.kube_context, namespace), attempt.template
    in_place = attempt.keeps_pod if kind == "Pod" else target.can_change_in_place(template)
    if target.workload and isinstance(changed, Workload):
        before = _document(target.workload)
        after = _document(replace(changed, template=template.spec, template_labels=template.labels))
    else:
        before, after = _template_document(target, target.template), _template_document(target, template)
    patch = operations(before, after)
    if kind == "Pod" and set(target.template.spec.tolerations) <= set(DEFAULT_TOLERATIONS):
        patch = _with_whole_tolerations(patch, after)

    if review.from_manifest:
        # The file is what has to change, and no command does that.
        return Patch(kind, namespace, name, patch, before, after, True, "", target)
    if in_place:
        script = [kubectl.patch(kind, name, patch)]
        if kind not in ("Pod", "Job") and template != target.template and not target.replaces_stuck_pods:
            script += replacement_commands(attempt)
        elif kind == "Deployment" and target.workload and target.workload.suspended:
            script.append(kubectl("rollout", "resume", f"deployment/{name}"))
    else:
        script = [kubectl.recreate(kind, name, [*patch, *_server_field_removals(attempt)])]
    return Patch(kind, namespace, name, patch, before, after, in_place, " && ".join(script), target)


def _with_whole_tolerations(patch: list[Operation], after: Document) -> list[Operation]:
    """Set the tolerations as one list, which suits both a manifest without any and the live pod."""
    others = [operation for operation in patch if not operation["path"].startswith("/spec/tolerations")]
    whole = {"op": "add", "path": "/spec/tolerations", "value": after["spec"].get("tolerations")}
    return patch if len(others) == len(patch) else [*others, whole]


def _server_field_removals(attempt: FixAttempt) -> Iterator[Operation]:
    """Operations that remove what the API server added to the object and would refuse in a new one."""
    target, template = attempt.target, attempt.template
    if target.kind == "Job":
        # A Job with manualSelector has none of these labels, and is refused without its selector.
        if generated := [label for label in _JOB_IDENTITY_LABELS if label in template.labels]:
            yield {"op": "remove", "path": "/spec/selector"}
        for label in generated:
            yield {"op": "remove", "path": pointer("spec", "template", "metadata", "labels", label)}
    else:
        unmerged = replace(without_label_keys_merged(template.spec), overhead={})
        yield from operations(to_plain(template.spec), to_plain(unmerged), "/spec")


def _template_document(target: PatchTarget, template: PodTemplate, security: PodSecurity | None = None) -> Document:
    spec = to_plain(template.spec)
    contexts = {each.name: each.context for each in security.containers if each.context} if security else {}
    for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
        if context := contexts.get(container.get("name", "")):
            container["securityContext"] = to_plain(context)
    document: Document = {"metadata": {"labels": template.labels} if template.labels else {}, "spec": spec}
    for segment in reversed(target.template_path):
        document = {segment: document}
    return document


def _object_patch(attempt: FixAttempt, before: Fact, after: Fact) -> Patch:
    old, new = _document(before), _document(after)
    patch = operations(old, new)
    kubectl = Kubectl(attempt.review.context.kube_context, before.namespace)
    in_place = not isinstance(before, ResourceClaim | ResourceClaimTemplate)
    if isinstance(before, Node) and isinstance(after, Node):
        script = list(_node_commands(kubectl, before, after))
    elif not in_place:
        # No command changes a manifest's own.
        script = [] if before.is_hypothetical else [kubectl.recreate(before.kind, before.name, patch)]
    else:
        script = [kubectl.patch(before.kind, before.name, patch)]
    namespace = before.namespace or None
    target = (
        PatchTarget.of_workload(before, before.template) if isinstance(before, Workload) and before.template else None
    )
    source = before.source if isinstance(before, NodePool | MachineGroup) else None
    return Patch(before.kind, namespace, before.name, patch, old, new, in_place, " && ".join(script), target, source)


def _node_commands(kubectl: Kubectl, before: Node, after: Node) -> Iterator[str]:
    """Commands that change a node's taints by key and not by index, since its taints come and go."""
    name, uncordons = operand(before.name), before.unschedulable and not after.unschedulable
    if uncordons:
        yield kubectl("uncordon", name)
    if added := [operand(str(taint)) for taint in after.taints if taint not in before.taints]:
        yield kubectl("taint", "node", name, *added, "--overwrite")
    kept = {(taint.key, taint.effect) for taint in (*after.taints, *[CORDON] * uncordons)}
    lifted = [taint for taint in before.taints if (taint.key, taint.effect) not in kept]
    if lifted:
        yield kubectl("taint", "node", name, *(operand(f"{taint.key}:{taint.effect}-") for taint in lifted))
    if labels := [operand(f"{key}={value}") for key, value in after.labels.items() - before.labels.items()]:
        yield kubectl("label", "node", name, *sorted(labels), "--overwrite")


def _document(fact: Fact) -> Document:
    """The fields that fixes change, in the shape of the API object."""
    match fact:
        case Node():
            spec = _present(taints=to_plain(fact.taints), unschedulable=fact.unschedulable)
            return {"metadata": _present(labels=fact.labels), "spec": spec}
        case PersistentVolumeClaim():
            return {"spec": to_plain(fact.spec)}
        case ResourceClaim():
            return {"spec": {"devices": to_plain(fact.spec)}}
        case ResourceClaimTemplate():
            return {"spec": {"spec": {"devices": to_plain(fact.spec)}}}
        case ResourceQuota():
            return {"spec": {"hard": fact.hard}}
        case Namespace():
            return {"metadata": {"labels": fact.labels}}
        case NodePool():
            template = {"spec": {"requirements": list(map(_requirement_document, fact.requirements))}}
            return {"spec": {"template": template, "limits": fact.limits, "replicas": fact.replicas}}
        case MachineGroup():
            annotations = {CLUSTER_API_MAX_SIZE: str(fact.max_size)}
            return {"metadata": {"annotations": annotations}, "spec": {"replicas": fact.replicas}}
        case RuntimeClass():
            return {"overhead": {"podFixed": fact.overhead}}
        case Workload(template=template) if template is not None:
            bounds = {name: value for name, value in to_plain(fact.strategy).items() if name != "type"}
            strategy = {"type": fact.strategy.type, "rollingUpdate": bounds}
            target = PatchTarget.of_workload(fact, template)
            document = _template_document(target, target.template, fact.template_security)
            return {"spec": document["spec"] | {"strategy": strategy}}
    raise TypeError(f"No fix changes a {fact.kind}")


def _requirement_document(requirement: PoolRequirement) -> Document:
    document: Document = to_plain(requirement)
    if document.pop("inclusive", False):
        operator, step = ("Gte", 1) if requirement.operator == "Gt" else ("Lte", -1)
        document |= {"operator": operator, "values": [str(int(bound) + step) for bound in requirement.values]}
    return document


def _present(**fields: Any) -> Document:
    return {name: value for name, value in fields.items() if value}
