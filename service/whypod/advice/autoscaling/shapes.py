"""The sizes of machines: learnt from nodes that the cluster has or had, or bounded by a NodePool's requirements."""

import re
from collections.abc import Iterable, Sequence

from whypod.advice.autoscaling.labels import ARCH_LABEL, named_values
from whypod.kube.nodes import INSTANCE_TYPE_LABEL, Node
from whypod.kube.pools import NODE_POOL_LABEL
from whypod.kube.quantity import amount
from whypod.kube.selectors import Requirement, parse_integer

CORE, MEBIBYTE = 1000, 2**20

SIZE_LABELS = {
    prefix + name: size
    for prefix in ("karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-", "karpenter.azure.com/sku-")
    for name, size in {"cpu": ("cpu", CORE), "memory": ("memory", MEBIBYTE), "gpu-count": ("nvidia.com/gpu", 1)}.items()
}
"""The labels that state a machine's capacity, each with its resource and the amount that one unit stands for."""
SIZE_NAME_LABELS = ("karpenter.k8s.aws/instance-size", "eks.amazonaws.com/instance-size")
_SMALL_SIZES = ("nano", "micro", "small", "medium", "large")
# AWS's u7inh-32tb and Google's largest X4. GPUs have no such bound, since a plugin may advertise each many times.
_LARGEST_MACHINE = {"cpu": 1920 * CORE, "memory": 32 * 2**40}


def exceeds_any_machine(resource: str, needed: int) -> bool:
    """Whether even the largest machine that a cloud offers leaves less than this for pods."""
    return resource in _LARGEST_MACHINE and least_capacity(resource, needed) > _LARGEST_MACHINE[resource]


def distinct_shapes(nodes: Iterable[Node]) -> list[Node]:
    """One node for each NodePool and machine type. A node that is starting may still lack its devices."""

    def completeness(node: Node) -> tuple[bool, int]:
        return bool(node.ready), sum(size not in (0, "0") for size in node.allocatable.values())

    best: dict[tuple[object, ...], Node] = {}
    for node in nodes:
        machine_type = node.labels.get(INSTANCE_TYPE_LABEL) or tuple(node.allocatable.items())
        key = (node.labels.get(NODE_POOL_LABEL), machine_type, node.labels.get(ARCH_LABEL))
        if key not in best or completeness(node) > completeness(best[key]):
            best[key] = node
    return list(best.values())


def capacity_of(node: Node, resource: str) -> int:
    """How much of a NodePool's limit a node uses up."""
    if resource == "nodes":
        return 1
    size = amount(resource, (node.capacity or node.allocatable).get(resource, 0))
    return -(-size // CORE) * CORE if resource == "cpu" else size


def least_capacity(resource: str, needed: int) -> int:
    """The least capacity of a machine that has this much for pods. The kubelet always keeps some CPU and memory."""
    if resource == "cpu":
        return (needed // CORE + 1) * CORE
    return 1 if resource == "nodes" else needed + MEBIBYTE * (resource == "memory")


def size_range(key: str, requirements: Sequence[Requirement]) -> tuple[int, int | None]:
    """The least and the most capacity that the requirements on one of the `SIZE_LABELS` allow."""
    unit = SIZE_LABELS[key][1]
    if (named := named_values(key, requirements)) and (sizes := _numbers(named)):
        return min(sizes) * unit, max(sizes) * unit
    on_key = [each for each in requirements if each.key == key]
    above = _numbers(value for each in on_key if each.operator == "Gt" for value in each.values)
    below = _numbers(value for each in on_key if each.operator == "Lt" for value in each.values)
    return (max(above, default=-1) + 1) * unit, max(min(below) - 1, 0) * unit if below else None


def least_cpu_by_size_name(requirements: Sequence[Requirement]) -> int:
    """The least CPU of the AWS sizes that the requirements name, as 2xlarge has 8 cores. 0 if that is not known."""
    sizes = [each for key in SIZE_NAME_LABELS for each in named_values(key, requirements) or ()]
    return min((0 if each in _SMALL_SIZES else most_cpu_of_size(each) or 0 for each in sizes), default=0)


def most_cpu_of_size(name: str | None) -> int | None:
    """The most CPU that a machine of this AWS size has. None if its name does not tell, as with metal."""
    if match := re.fullmatch(r"(\d{0,3})xlarge", name or ""):
        return 4 * CORE * int(match[1] or 1)
    return 2 * CORE if name in _SMALL_SIZES else None


def _numbers(values: Iterable[str | None]) -> list[int]:
    return [number for value in values if (number := parse_integer(value or "")) is not None]
