"""Reads an Argo Rollout's strategy, as far as it decides how many pods exist at once during an update."""

from typing import Any

import msgspec

from whypod.kube.base import Part
from whypod.kube.decoding.common import without_nulls
from whypod.kube.workloads import Strategy

# These steps start pods beside those that the weights call for.
_STEPS_WITH_PODS = frozenset({"experiment", "setCanaryScale"})


class _Canary(Part, frozen=True):
    max_surge: int | str = "25%"
    max_unavailable: int | str = "25%"
    traffic_routing: dict[str, Any] | None = None
    dynamic_stable_scale: bool = False
    steps: tuple[dict[str, Any], ...] = ()


class _ArgoStrategy(Part, frozen=True):
    canary: _Canary | None = None
    blue_green: dict[str, Any] | None = None


def argo_strategy(written: object) -> Strategy:
    """The type is Canary or BlueGreen by how the pods are replaced, and Custom if that cannot be told."""
    try:
        strategy = msgspec.convert(without_nulls(written), _ArgoStrategy)
    except msgspec.ValidationError:
        return Strategy("Custom")
    canary = strategy.canary
    if canary is None:
        return Strategy("Custom" if strategy.blue_green is None else "BlueGreen")
    if canary.dynamic_stable_scale or any(_STEPS_WITH_PODS & step.keys() for step in canary.steps):
        return Strategy("Custom")
    # With traffic routing, the stable pods all stay until the canary has taken over.
    if canary.traffic_routing is not None:
        return Strategy("BlueGreen")
    return Strategy("Canary", max_surge=canary.max_surge, max_unavailable=canary.max_unavailable)
