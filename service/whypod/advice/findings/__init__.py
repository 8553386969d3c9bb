"""Findings: remarks about a pod that are not blockers. Each module's `inspect` looks for one family of them."""

from whypod.advice.findings import (
    admission,
    device_binding,
    gaps,
    gates_and_rollouts,
    immediate_binding,
    kubelet_refusals,
    node_name,
    past_preemption,
    pools,
    provisioning,
    risky_settings,
    scheduler,
    startup,
)
from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.pod_under_review import PodUnderReview

__all__ = ["Finding", "Severity", "inspect"]

_MODULES = (
    device_binding,
    provisioning,
    immediate_binding,
    scheduler,
    kubelet_refusals,
    past_preemption,
    startup,
    admission,
    pools,
    node_name,
    gates_and_rollouts,
    risky_settings,
    gaps,
)


def inspect(review: PodUnderReview) -> list[Finding]:
    return [finding for module in _MODULES for finding in module.inspect(review)]
