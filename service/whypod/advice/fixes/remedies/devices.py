"""Looks for the reason why no node offers an extended resource, and for what would bring it there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from whypod.advice.autoscaling import Outlook
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import Edit, ObjectChange, PodTemplate, Risk
from whypod.advice.fixes.remedies.tolerations import add_toleration, correct_toleration, near_miss
from whypod.advice.text.lookalikes import lookalike
from whypod.advice.text.names import name_nodes
from whypod.advice.text.phrases import agree, listed
from whypod.core.caches import cached
from whypod.kube.pods import Pod
from whypod.kube.quantity import is_extended
from whypod.kube.replicas import with_daemon_tolerations
from whypod.kube.workloads import Workload
from whypod.placement.node_agents import NodeAgent, find_node_agents
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, rows
from whypod.placement.state.node_table import NodeTable

# The names under which one plugin offers the same hardware, depending on how it is set up to divide it.
_SAME_HARDWARE = re.compile(r"nvidia\.com/(gpu(\.shared)?|mig-.+)")
# The resources that EKS's VPC resource controller advertises, each with what turns that on.
_FROM_VPC_CONTROLLER = {
    "vpc.amazonaws.com/PrivateIPv4Address": (
        'turn on Windows IPAM, with enable-windows-ipam: "true" in ConfigMap kube-system/amazon-vpc-cni'
    ),
    "vpc.amazonaws.com/pod-eni": (
        "set ENABLE_POD_ENI=true in DaemonSet kube-system/aws-node, and use an instance type that supports ENI trunking"
    ),
}

_by_hand = partial(Edit, risk=Risk.LOW, breadth=3, by_hand=True)


@dataclass(frozen=True, slots=True)
class Absence:
    """Why none of the nodes that a pod may use offers an extended resource."""

    code: str
    reason: str
    """The evidence, as a clause. Empty if there is none."""
    edit: Edit | None
    """What would make the nodes offer it. None if the pod should rather ask for what they do offer."""


def similar_resource(state: ClusterState, resource: str) -> tuple[str, str] | None:
    """An offered resource with a similar name, and how it is alike. Another vendor's device does not count."""
    nodes = state.nodes
    if not is_extended(resource) or nodes.allocatable(resource).any():
        return None
    offered = (each for each in nodes.resources if is_extended(each) and nodes.allocatable(each).any())
    alike = lookalike(resource, offered)
    return alike if alike and "prefix" not in alike[1] else None


def other_divisions(nodes: NodeTable, resource: str, among: Mask) -> list[str]:
    """The resources as which these nodes offer the same hardware, such as MIG slices in place of whole GPUs."""
    if not _SAME_HARDWARE.fullmatch(resource):
        return []
    others = (each for each in nodes.resources - {resource} if _SAME_HARDWARE.fullmatch(each))
    return sorted(each for each in others if nodes.allocatable(each)[among].any())


def usable_nodes(attempt: FixAttempt) -> Mask:
    """The nodes that the pod selects, or all of them if it selects none."""
    meant = attempt.evaluation.meant
    return meant if meant.any() else ~meant


@cached(on=lambda attempt: attempt.evaluation)
def explain_absence(attempt: FixAttempt, resource: str) -> Absence:
    """Say why the nodes that the pod may use lack a resource, by the most specific evidence that the cluster has."""
    return next(_absences(attempt, resource))


def _absences(attempt: FixAttempt, resource: str) -> Iterator[Absence]:
    nodes, usable, name = attempt.state.nodes, usable_nodes(attempt), partial(name_nodes, attempt.review)
    if action := _FROM_VPC_CONTROLLER.get(resource):
        caution = (
            "The cluster's IAM role also needs the policy AmazonEKSVPCResourceController. "
            "A webhook adds the request, so it cannot be dropped."
        )
        reason = "EKS's VPC resource controller advertises it, not a device plugin, and has not done so"
        yield Absence("RESOURCE_FROM_CONTROLLER", reason, _by_hand(action=action, caution=caution))
    if others := other_divisions(nodes, resource, usable):
        where = name(usable & (sum(map(nodes.allocatable, others)) > 0))
        reason = f"its device plugin runs, and offers the GPUs of {where} as {listed(others)}"
        yield Absence("RESOURCE_OFFERED_OTHERWISE", reason, None)
    if unhealthy := unhealthy_devices(attempt, resource, usable):
        yield unhealthy
    domain, _, device = resource.lower().partition("/")
    hints = (domain.split(".")[0], device)
    pattern = re.compile(f"^(?=.*device-?plugin).*({'|'.join(map(re.escape, hints))})")
    plugins = find_node_agents(attempt.state, pattern)
    for plugin in plugins:
        yield from _kept_out(attempt.state, plugin, resource, hints)
    for plugin in plugins:
        if (waiting := usable & plugin.waiting).any():
            reason = f"the device plugin ({plugin.name}) has not started on {name(waiting)}"
            action = f"see why the pod of {plugin.name} does not start on {name(waiting)}"
            yield Absence("DEVICE_PLUGIN_NOT_RUNNING", reason, _by_hand(action=action))
    for plugin in plugins:
        if (running := usable & plugin.running).any():
            reason = f"the device plugin ({plugin.name}) runs on {name(running)} and reports no such device"
            action = (
                f"add a node that has the device or, if {name(running)} should have one, "
                "read the plugin's log there and check the driver and the container runtime"
            )
            yield Absence("DEVICE_PLUGIN_FINDS_NOTHING", reason, _by_hand(action=action))
    for plugin in plugins:
        reason = f"the device plugin ({plugin.name}) has no pod on any node that this pod may use"
        action = f"add a node that has the device or, if there is one, make {plugin.name} select it"
        yield Absence("DEVICE_PLUGIN_NOT_RUNNING", reason, _by_hand(action=action))
    action = f"run the device plugin that advertises {resource} on nodes that have the device, or add such nodes"
    # Nothing shows that a node has the device, so a pool that cannot add one has to be mended first.
    risk = Risk.MEDIUM if Outlook(attempt.review).obstacle else Risk.LOW
    yield Absence("RESOURCE_NOT_ADVERTISED", "", _by_hand(action=action, risk=risk))


def unhealthy_devices(attempt: FixAttempt, resource: str, among: Mask) -> Absence | None:
    """The absence on those of the nodes that have the resource as capacity, and none of it allocatable."""
    nodes = attempt.review.state.nodes
    if not is_extended(resource) or nodes.allocatable(resource)[among].all():
        return None
    if not (unhealthy := among & _with_unhealthy_devices(nodes, resource)).any():
        return None

    def recovered(state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
        broken = (state.nodes[row] for row in rows(unhealthy))
        return state.changed(replace(n, allocatable=n.allocatable | n.unhealthy_devices) for n in broken), pod

    names = name_nodes(attempt.review, unhealthy)
    reason = (
        f"{names} {agree(int(unhealthy.sum()), 'has', 'have')} {resource} as capacity, but none is allocatable: "
        "the device plugin reports the devices as unhealthy, or has just stopped"
    )
    action = f"read the device plugin's log on {names}, and restart it or repair the devices"
    return Absence("DEVICES_UNHEALTHY", reason, _by_hand(action=action, effect=recovered))


@cached()
def _with_unhealthy_devices(nodes: NodeTable, resource: str) -> Mask:
    return nodes.named(node.name for node in nodes.nodes if resource in node.unhealthy_devices)


def _kept_out(state: ClusterState, plugin: NodeAgent, resource: str, hints: tuple[str, str]) -> Iterator[Absence]:
    """The absence that a taint explains, which keeps the plugin's DaemonSet off the nodes that it selects."""
    daemon_set, nodes = plugin.daemon_set, state.nodes
    if daemon_set is None or (template := daemon_set.template) is None:
        return
    picks_nodes = template.node_selector.keys() - {"kubernetes.io/os"} or template.affinity.node_affinity.required
    on_selected = nodes.taints_on(nodes.selected_by(template) & ~plugin.running)
    untolerated = on_selected.intersection(nodes.untolerated(with_daemon_tolerations(template).tolerations))
    misses = {taint: near_miss(template.tolerations, taint, nodes) for taint in untolerated}
    # Any other may just be a taint on nodes that have no such device.
    telling = (taint for taint, miss in misses.items() if miss or picks_nodes or any(h in str(taint) for h in hints))
    taint = min(telling, key=lambda taint: (misses[taint] is None, taint), default=None)
    if taint is None:
        return
    miss, is_seen = misses[taint], state.visible.includes(daemon_set.namespace)
    action, change_template = correct_toleration(miss, taint) if miss and not miss.in_use else add_toleration(taint)

    def tolerant(workload: Workload) -> Workload:
        spec = workload.template
        return replace(workload, template=spec and change_template(PodTemplate({}, spec)).spec)

    edit = Edit(
        action=f"in {plugin.name}, {action}",
        risk=Risk.LOW,
        object_changes=(ObjectChange(daemon_set.key, tolerant),) if is_seen else (),
        by_hand=True,
        caution=f"The plugin then runs there and should advertise {resource}.",
    )
    why = f". Its {miss.message}" if miss and is_seen else ""
    yield Absence("DEVICE_PLUGIN_KEPT_OUT", f"{plugin.name} is kept off its nodes by taint {taint}{why}", edit)
