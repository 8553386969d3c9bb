"""Edits that undo the recorded changes with which a wait began."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import (
    ADD_NODE,
    Edit,
    ObjectChange,
    PodTemplate,
    Risk,
    relabelled,
    replaced,
    uncordoned,
    untainted,
)
from whypod.advice.fixes.new_nodes import is_tied_to_a_host
from whypod.advice.root_cause import CausingChange, CausingChangeKind
from whypod.advice.text.names import name_nodes
from whypod.advice.text.phrases import clock_time, counted, listed
from whypod.kube.admission.resources import with_each_container
from whypod.kube.node_labels import is_set_by_people
from whypod.kube.nodes import ZONE_LABEL, Node
from whypod.kube.podspec import Container, PodSpec
from whypod.kube.quantity import is_extended
from whypod.kube.taints import CORDON, Taint
from whypod.kube.workloads import Workload

_MOST_NODES_EDITED = 3
# What is known to have worked is preferred to any other edit of the same risk, except the correction of a slip.
_BREADTH = 0.6


def undoing_edits(start: FixAttempt, change: CausingChange) -> list[Edit]:
    """The edits that take back one change. Empty if it is nobody's to take back, such as a node's failure."""
    when = clock_time(change.at, start.review.context.moment)
    if change.kind is CausingChangeKind.TEMPLATE_CHANGED:
        return list(_template_edits(start, change, when))
    nodes, earlier = start.state.nodes, change.undo(start.state, start.pod)[0].nodes
    back = [node for name in change.node_names if (node := earlier.find(name))]
    if change.kind is CausingChangeKind.NODES_REMOVED:
        return [_replacement_edit(start, change, back)] if back else []
    if change.kind is CausingChangeKind.ALLOCATABLE_REDUCED:
        return list(_allocatable_edits(start, change, back[0])) if back else []
    meant = start.evaluation.meant
    pairs = [(present, node) for node in back if (present := nodes.find(node.name))]
    pairs.sort(key=lambda pair: not meant[nodes.row_of[pair[0].name]])
    return list(_node_edits(start, pairs, when)) if pairs else []


def _replacement_edit(start: FixAttempt, change: CausingChange, back: list[Node]) -> Edit:
    pool, zones = back[0].pool(start.review.context.pool_labels), {node.labels.get(ZONE_LABEL) for node in back}
    # The zone matters to a pod with volumes, and the pod may not fit in every one.
    zone = zones.pop() if len(zones) == 1 and start.pod.claim_names else None
    names = listed(change.node_names)
    action = f"add a node{f' to pool {pool}' if pool else ''}{f' in {zone}' if zone else ''}, in place of {names}"
    if is_tied_to_a_host(start):
        action = f"bring back {names}"
    return Edit(action=action, topic=ADD_NODE, risk=Risk.MEDIUM, breadth=0, by_hand=True, effect=change.undo)


def _allocatable_edits(start: FixAttempt, change: CausingChange, former: Node) -> Iterator[Edit]:
    """Advice to give nodes back what they had. Devices are left to the advice about their plugin."""
    nodes = start.state.nodes
    present, names = nodes[nodes.row_of[former.name]], name_nodes(start.review, nodes.named(change.node_names))
    for resource, size in former.allocatable.items():
        if size != present.allocatable.get(resource) and not is_extended(resource):
            yield Edit(
                action=f"bring the allocatable {resource} of {names} back to {size}",
                risk=Risk.MEDIUM,
                breadth=_BREADTH,
                restores=True,
                by_hand=True,
                effect=change.undo,
                caution="Find out first why it fell: the machine's size or the kubelet's settings have changed.",
            )


def _node_edits(start: FixAttempt, pairs: list[tuple[Node, Node]], when: str) -> Iterator[Edit]:
    """The edit for one change to several nodes, each given as it is and as it would be without the change."""
    context, (present, former), chosen = start.review.context, pairs[0], pairs[:_MOST_NODES_EDITED]
    names = name_nodes(start.review, start.state.nodes.named(node.name for node, _ in chosen))
    rest = f" The same change was made to {counted(more, 'more node')}." if (more := len(pairs) - len(chosen)) else ""

    def edit(action: str, topic: str, change: Callable[[Node], Node]) -> Edit:
        return Edit(
            action=action,
            topic=topic,
            risk=Risk.MEDIUM,
            breadth=_BREADTH,
            restores=True,
            object_changes=tuple(ObjectChange(node.key, change) for node, _ in chosen),
            caution=f"That undoes the change seen {when}, so find out first why it was made.{rest}",
        )

    if present.unschedulable and not former.unschedulable:
        yield edit(f"uncordon {names}", "uncordon", uncordoned)
    for taint in set(present.taints) - {*former.taints, CORDON}:
        known = context.taints.find(taint)
        # The controller that put such a taint there would put it back.
        if context.taints.must_not_be_tolerated(taint) or (known and known.set_by):
            continue
        if old := next((each for each in former.taints if each.key == taint.key and each not in present.taints), None):
            action = f"change the taint {taint} back to {old} on {names}"
            yield edit(action, f"remove {taint}", partial(_retainted, taint, old))
        else:
            yield edit(f"remove the taint {taint} from {names}", f"remove {taint}", partial(untainted, taint))
    for key in {key for key, _ in present.labels.items() ^ former.labels.items()}:
        if is_set_by_people(key, context.pool_labels):
            value = former.labels.get(key)
            action = f"remove the label {key} from {names}" if value is None else f"label {names} with {key}={value}"
            yield edit(action, f"label {key}", partial(relabelled, key, value))


def _retainted(taint: Taint, former: Taint, node: Node) -> Node:
    return replace(node, taints=replaced(node.taints, taint, former))


def _template_edits(start: FixAttempt, change: CausingChange, when: str) -> Iterator[Edit]:
    """One edit for each changed field, so that the search keeps only those that the pod needs."""
    review, present = start.review, start.target.template.spec
    versions = review.context.history.earlier(*review.workload_key, review.context.moment)
    workload = next((each.fact for each in versions if each.start < change.at), None)
    if start.target.workload is None or not isinstance(workload, Workload) or workload.template is None:
        return
    restorers = {
        "nodeSelector": _with_selector,
        "tolerations": _with_tolerations,
        "affinity": lambda old, _, spec: replace(spec, affinity=old.affinity),
        "topologySpreadConstraints": lambda old, _, spec: replace(
            spec, topology_spread_constraints=old.topology_spread_constraints
        ),
        "requests and limits": _with_resources,
        "schedulerName": lambda old, _, spec: replace(spec, scheduler_name=old.scheduler_name),
    }
    for name, restorer in restorers.items():
        restore = partial(restorer, workload.template, present)
        if restore(present) != present:
            yield Edit(
                action=f"put its {name} back as before the change {when}",
                risk=Risk.MEDIUM,
                breadth=_BREADTH,
                restores=True,
                change_template=partial(_with_spec_changed, restore),
                caution="Find out first why the template was changed, since the new version may depend on it.",
            )


def _with_spec_changed(change: Callable[[PodSpec], PodSpec], template: PodTemplate) -> PodTemplate:
    return PodTemplate(template.labels, change(template.spec))


# Each of these takes the template's old and new spec, and keeps what admission has added to `spec`.


def _with_selector(old: PodSpec, new: PodSpec, spec: PodSpec) -> PodSpec:
    added = {key: value for key, value in spec.node_selector.items() if key not in new.node_selector}
    return replace(spec, node_selector=added | old.node_selector)


def _with_tolerations(old: PodSpec, new: PodSpec, spec: PodSpec) -> PodSpec:
    kept = [each for each in spec.tolerations if each in old.tolerations or each not in new.tolerations]
    return replace(spec, tolerations=(*kept, *(each for each in old.tolerations if each not in kept)))


def _with_resources(old: PodSpec, new: PodSpec, spec: PodSpec) -> PodSpec:
    former, present = ({c.name: c.resources for c in each.containers + each.init_containers} for each in (old, new))

    def restored(container: Container) -> Container:
        resources = former.get(container.name)
        if resources is None or resources == present.get(container.name):
            return container
        # A request that is left out is copied from the limit, and whypod evaluates requests.
        return replace(container, resources=replace(resources, requests=resources.limits | resources.requests))

    return with_each_container(spec, restored)
