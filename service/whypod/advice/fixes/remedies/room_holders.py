"""Says what holds the room that a pod lacks: other pods, their pending resizes, or the pods nominated for the node."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from whypod.advice.findings.finding import Finding
from whypod.advice.fixes.edit import Edit, Risk
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.advice.text.names import name_pods
from whypod.advice.text.phrases import agree, listed
from whypod.kube.pods import Pod
from whypod.kube.quantity import describe_amount
from whypod.placement.evaluation import competing_nominated_pods
from whypod.placement.requests import pod_requests
from whypod.placement.rules.node_resources_fit import ResourceBlocker
from whypod.placement.visible_pods import (
    AnyPod,
    hide_if_out_of_scope,
    is_node_agent,
    pending_resizes,
    resource_users,
    total_free,
    without_pending_resizes,
)


def holder_notes(blocked: BlockerOnNodes, blocker: ResourceBlocker, missing: int) -> Iterator[Finding]:
    """The findings on why the nearest node is `missing` so much of a resource, although it is large enough."""
    resource, node = blocker.resource, blocked.node.name
    text = partial(describe_amount, resource)
    users = resource_users(blocked.state, resource, node)
    if nominated := _nominated(blocked, resource):
        yield note("HELD_FOR_NOMINATED_POD", _describe_nomination(blocked, resource, nominated, users))
        return
    if resizes := _resizes_in_the_way(blocked, resource, missing):
        changes = listed(f"{name_pods([pod])} from {text(granted)} to {text(size)}" for pod, granted, size in resizes)
        yield note(
            "HELD_BY_RESIZE",
            f"a pending resize holds the room on {node}: the scheduler counts the new {resource} request in full, "
            f"although the kubelet has yet to raise {changes}",
        )
        return
    if (total := total_free(blocked.state, resource, blocked.nodes)) >= blocker.requested:
        yield note(
            "ROOM_FRAGMENTED",
            f"those {np.count_nonzero(blocked.nodes):,} nodes have {text(total)} {resource} free in all, "
            "but a pod must fit on one node",
        )
    lack = "a pod slot" if resource == "pods" else f"{text(missing)} {resource}"
    yield note(
        "RESOURCE_USED_UP", f"node {node} lacks {lack}; what it has is used by {_name_users(blocked, resource, users)}"
    )


def resize_edits(blocked: BlockerOnNodes, resource: str, missing: int) -> Iterator[Edit]:
    """An edit that takes back the pending resizes which hold the room."""
    if not (resizes := _resizes_in_the_way(blocked, resource, missing)):
        return
    changes = (f"{name_pods([pod])} to {describe_amount(resource, granted)} {resource}" for pod, granted, _ in resizes)
    growing = [pod for pod, _, _ in resizes]
    yield Edit(
        action=f"take back the pending resize, by resizing {listed(changes)}",
        risk=Risk.LOW,
        effect=lambda state, pod: (without_pending_resizes(state, growing), pod),
        by_hand=True,
        caution="That is what it runs with now. Whoever asked for more, such as an autoscaler, may ask again.",
    )


def _resizes_in_the_way(blocked: BlockerOnNodes, resource: str, missing: int) -> list[tuple[AnyPod, int, int]]:
    """The pods whose pending resizes together hold what is missing, each with its granted and its counted request."""
    found = []
    for pod, granted, size in pending_resizes(blocked.state, resource, blocked.node.name):
        if missing > 0:
            found.append((pod, granted, size))
            missing -= size - granted
    return found if missing <= 0 else []


def _nominated(blocked: BlockerOnNodes, resource: str) -> list[tuple[AnyPod, int]]:
    """The pods for which the scheduler keeps some of the resource on the node, each with its request."""
    state = blocked.state
    return [
        (hide_if_out_of_scope(state.visible, pod), size)
        for pod in competing_nominated_pods(state, blocked.pod)
        if pod.node_name == blocked.node.name
        if (size := ({"pods": 1} | pod_requests(pod.spec, state.release)).get(resource))
    ]


def _describe_nomination(
    blocked: BlockerOnNodes, resource: str, nominated: list[tuple[AnyPod, int]], users: list[tuple[AnyPod, int]]
) -> str:
    """Say for whom the room is kept. It gives no shortfall, which would count the victims beside their preemptor."""
    amount = describe_amount(resource, sum(size for _, size in nominated))
    room = "a pod slot" if resource == "pods" else f"{amount} {resource}"
    why = " with a higher priority" if all(pod.priority > blocked.pod.priority for pod, _ in nominated) else ""
    held = (
        f"the scheduler keeps {room} on {blocked.node.name} for {name_pods([pod for pod, _ in nominated])}, which "
        f"{agree(len(nominated), 'is', 'are')} nominated for that node{why}"
    )
    victims = [pod for pod, _ in users if isinstance(pod, Pod) and pod.preempted]
    if own := [pod.name for pod in victims if blocked.state.workload_of(pod) == blocked.review.workload_key]:
        who = f"pod {own[0]} was" if len(own) == 1 else f"pods {listed(own)} were"
        return f"its earlier {who} preempted: {held}"
    if victims:
        return f"{held}, and for which it has preempted {name_pods(victims)}"
    return f"{held}. Room is also used by {_name_users(blocked, resource, users)}" if users else held


def _name_users(blocked: BlockerOnNodes, resource: str, largest_first: list[tuple[AnyPod, int]]) -> str:
    names = [
        name_pods([pod])
        if resource == "pods"
        else f"{name_pods([pod])} ({describe_amount(resource, size)}{_remark(pod, blocked.pod)})"
        for pod, size in largest_first[:2]
    ]
    if len(set(names)) < len(names):  # Two pods of other namespaces read alike.
        return name_pods([pod for pod, _ in largest_first])
    return listed([*names, *largest_first[2:]], 2)


def _remark(pod: AnyPod, waiting: Pod) -> str:
    if isinstance(pod, Pod) and pod.preempted:
        return ", preempted"
    if pod.deletion_time:
        return ", terminating"
    return ", higher priority" if pod.priority > waiting.priority and not is_node_agent(pod) else ""
