"""What all blockers have."""

from typing import Any

from whypod.graphql.declare import attribute, described_enum, interface, object_type
from whypod.graphql.types.common import PodReference
from whypod.placement import scene
from whypod.placement.rules import MODULES

Rule = described_enum(scene.Rule, **{rule.name: module.__doc__ or "" for rule, module in MODULES.items()})


@interface
class Blocker:
    """One thing that keeps a pod off a node. Each rule has its own type, with the evidence as fields."""

    rule: scene.Rule = attribute("The scheduler's filter that objects.")
    message: str = attribute("Plain text for a person.")


@object_type
class BlockerWithPods(Blocker):
    """What the blockers that involve other pods have in common."""

    pods: list[PodReference] = attribute(f"The first {scene.MOST_PODS_NAMED} of the pods that are involved.")
    pod_count: int = attribute("How many pods are involved.")


def pod_fields(in_the_way: scene.PodsInTheWay) -> dict[str, Any]:
    return {"pods": [PodReference.of(pod) for pod in in_the_way.pods], "pod_count": in_the_way.count}
