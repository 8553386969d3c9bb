"""Findings and edits for a pod that has only virtual nodes to go to. Such nodes cannot be added, freed or enlarged."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from whypod.advice.daemon_sets.node_selection import requiring
from whypod.advice.findings.finding import Finding
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import Edit, Risk
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.kube.selectors import Requirement
from whypod.kube.virtual_nodes import FARGATE_LABEL, FARGATE_SCHEDULER, is_fargate, virtual_node_label


def is_out_of_the_question(blocked: BlockerOnNodes) -> bool:
    """Whether no change could get the pod onto these nodes, so that the usual remedies do not apply."""
    if blocked.rejection.selects_nodes:
        return False
    return is_fargate(blocked.node) or (_is_daemon(blocked.attempt) and virtual_node_label(blocked.node) is not None)


def virtual_node_notes(blocked: BlockerOnNodes) -> Iterator[Finding]:
    if _is_daemon(blocked.attempt):
        yield note("VIRTUAL_NODE", "it is a virtual node, with no machine for a DaemonSet's pod to serve")
    elif blocked.spec.scheduler_name != FARGATE_SCHEDULER:
        message = "Fargate makes a node for each pod that matches a Fargate profile when it is created"
        if not blocked.review.hypothetical:
            message += f". This pod matched none, or it would have the scheduler {FARGATE_SCHEDULER}"
        yield note("VIRTUAL_NODE", message)


def virtual_node_edits(attempt: FixAttempt) -> list[Edit] | None:
    """The edits that take the place of adding capacity. None if the pod may use an ordinary node."""
    nodes, meant = attempt.state.nodes, attempt.evaluation.meant
    if _is_daemon(attempt):
        pinned = nodes.find(attempt.pod.pinned_node)
        label = virtual_node_label(pinned) if pinned else None
        return [_exclusion(*label)] if label else None
    if attempt.pod.spec.scheduler_name == FARGATE_SCHEDULER:
        return []
    key, value = FARGATE_LABEL
    # A cluster with only Fargate has no node until its first pod starts.
    may_be_fargate_only = (
        not len(nodes) and "-eks-" in attempt.state.info.version and not attempt.review.lacks_node_import
    )
    is_fargate_only = key in nodes.labels.keys and meant.any() and nodes.labels[key].among([value])[meant].all()
    if not (may_be_fargate_only or is_fargate_only):
        return None
    profile = Edit(
        action=(
            f"make sure that a Fargate profile selects namespace {attempt.pod.namespace} and this pod's labels, "
            "and then have the pod created again"
        ),
        risk=Risk.LOW,
        by_hand=True,
        needs_new_pod=True,
        caution=f'Its template must not have the annotation {key}: "ec2".',
    )
    if may_be_fargate_only:
        on_fargate = replace(profile, action=f"if it is meant for Fargate, {profile.action}", breadth=2)
        return [Edit(action="add a node", risk=Risk.LOW, by_hand=True), on_fargate]
    return [profile, Edit(action="add a node group that is not on Fargate", risk=Risk.MEDIUM, by_hand=True)]


def _is_daemon(attempt: FixAttempt) -> bool:
    return attempt.target.kind == "DaemonSet" and bool(attempt.pod.pinned_node)


def _exclusion(key: str, value: str) -> Edit:
    requirement = Requirement(key, "NotIn", (value,))
    return Edit(
        action=f"keep the DaemonSet off virtual nodes, by requiring {requirement} in its node affinity",
        risk=Risk.LOW,
        change_template=partial(requiring, requirement),
        by_hand=True,
        caution="The waiting pod is then deleted.",
    )
