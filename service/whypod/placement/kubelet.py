"""What the kubelet checks before it runs a pod. For a pod with `spec.nodeName`, nothing else does."""

from collections.abc import Iterator

from msgspec.structs import replace

from whypod.kube.quantity import is_extended
from whypod.kube.selectors import Requirement
from whypod.placement.columns import Mask
from whypod.placement.rules import node_affinity, node_name, node_ports, node_resources_fit, taint_toleration
from whypod.placement.scene import Block, Check, Outcome, Rule, Scene

_OS_LABEL = "kubernetes.io/os"


def _no_execute_taints(scene: Scene) -> Iterator[Outcome]:
    if not scene.pod.is_static:
        for outcome in taint_toleration.check(scene):
            if isinstance(outcome, Block) and outcome.cause.endswith(":NoExecute"):
                yield outcome


def _selectors_and_os(scene: Scene) -> Iterator[Outcome]:
    yield from (outcome for outcome in node_affinity.check(scene) if isinstance(outcome, Block))
    if scene.spec.os:
        yield node_affinity.requirement_block(
            scene.nodes, Requirement(_OS_LABEL, "In", (scene.spec.os.name,)), "spec.os"
        )


def _resources(scene: Scene) -> Iterator[Outcome]:
    """An extended resource that the node does not list at all is let through."""
    for outcome in node_resources_fit.check(scene):
        if isinstance(outcome, Block) and is_extended(outcome.cause):
            yield replace(outcome, mask=outcome.mask & _listing(scene, outcome.cause))
        else:
            yield outcome


def _listing(scene: Scene, resource: str) -> Mask:
    node = scene.nodes.find(scene.spec.node_name)
    return scene.nodes.named([node.name] if node and resource in node.allocatable else [])


KUBELET_CHECKS: dict[Rule, Check] = {
    Rule.NODE_NAME: node_name.check,
    Rule.NODE_RESOURCES_FIT: _resources,
    Rule.NODE_AFFINITY: _selectors_and_os,
    Rule.NODE_PORTS: node_ports.check,
    Rule.TAINT_TOLERATION: _no_execute_taints,
}
