"""Finds the scheduler profile that applies to a pod, and tells which scheduler names are in use."""

from whypod.core.caches import cached
from whypod.kube.pods import Pod
from whypod.kube.podspec import DEFAULT_SCHEDULER, PodSpec
from whypod.kube.schedulers import (
    AksSchedulerConfiguration,
    OpenShiftScheduler,
    SchedulerConfiguration,
    SchedulerProfile,
    ScoringStrategy,
)
from whypod.kube.virtual_nodes import FARGATE_SCHEDULER
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.pod_batch import PodBatch

DEFAULT_PROFILE = SchedulerProfile()
GKE_PROFILE = SchedulerProfile(
    "gke.io/optimize-utilization-scheduler", scoring_strategy=ScoringStrategy("MostAllocated")
)
"""GKE does not publish this profile. It is kube-scheduler with the default filters, and is said to pack nodes."""

_BUILT_IN = {each.name: each for each in (DEFAULT_PROFILE, GKE_PROFILE)}
# Of two profiles with one name, that from the later source holds.
_SOURCES = (OpenShiftScheduler, AksSchedulerConfiguration, SchedulerConfiguration)
REFUSAL_REASONS = ("Unschedulable", "SchedulerError")
"""The reasons of a PodScheduled condition that a scheduler has set, as opposed to the API server."""


@cached()
def known_profiles(state: ClusterState) -> dict[str, SchedulerProfile]:
    """Return the profiles whose rules are known, by scheduler name."""
    sources = (source for kind in _SOURCES for source in state.catalog.all(kind))
    return _BUILT_IN | {profile.name: profile for source in sources for profile in source.profiles}


def profile_of(state: ClusterState, spec: PodSpec) -> SchedulerProfile:
    """Return a pod's profile. The default one stands in for an unknown scheduler, and for the kubelet."""
    return DEFAULT_PROFILE if spec.node_name else known_profiles(state).get(scheduler_of(spec), DEFAULT_PROFILE)


def scheduler_of(spec: PodSpec) -> str:
    return spec.scheduler_name or DEFAULT_SCHEDULER


def has_unknown_scheduler(state: ClusterState, spec: PodSpec) -> bool:
    name = scheduler_of(spec)
    return name not in _BUILT_IN and not spec.node_name and name not in known_profiles(state)


def is_unanswered(state: ClusterState, pod: Pod) -> bool:
    """Whether no profile has the pod's scheduler name, and no pod with that name has been placed or refused.

    A gang's scheduler may leave its pods untouched for long, so silence tells nothing about those. Fargate's is run
    by EKS, and is silent while it makes a node.
    """
    may_be_silent = pod.group is not None or pod.spec.scheduler_name == FARGATE_SCHEDULER
    return (
        not may_be_silent
        and has_unknown_scheduler(state, pod.spec)
        and pod.spec.scheduler_name not in answering_schedulers(state)
    )


@cached()
def answering_schedulers(state: ClusterState) -> frozenset[str]:
    """Return the scheduler names of the pods that have been placed or refused."""
    names = set()
    for layer in state.pods.layers:
        for name, codes in layer.batch.derived(_specs_by_scheduler).items():
            slots = layer.batch.specs.rows_with(codes)
            pods = (layer.batch.pods[slot] for slot in slots[layer.alive[slots]])
            if any(pod.node_name or (pod.status and pod.status.reason in REFUSAL_REASONS) for pod in pods):
                names.add(name)
    return frozenset(names)


def _specs_by_scheduler(batch: PodBatch) -> dict[str, list[int]]:
    return batch.index_specs(lambda pod: [scheduler_of(pod.spec)])
