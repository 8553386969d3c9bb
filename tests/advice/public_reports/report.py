"""The form of a public report of a Pending pod, and builders for the small clusters that stand for the reports."""

from dataclasses import dataclass, replace

from tests.advice.helpers import CONTEXT
from tests.support.autoscalers import autoscaler_status, event, node_group
from tests.support.objects import (
    claim,
    node,
    node_affinity,
    node_term,
    pod,
    pod_of,
    state,
    storage_class,
    volume,
    workload,
)
from tests.support.service import NOW
from whypod.advice.explanation import Explanation
from whypod.advice.summary import summarize
from whypod.core.time import HOUR, format_time
from whypod.kube.nodes import HOSTNAME_LABEL

APP = {"app": "app"}
GPU = "nvidia.com/gpu"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
AN_HOUR_AGO = NOW - HOUR
ARCH, OS = "kubernetes.io/arch", "kubernetes.io/os"
TYPE = "node.kubernetes.io/instance-type"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
MASTER = "node-role.kubernetes.io/master"
STANDARD = storage_class("standard", metadata={"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}})


@dataclass(frozen=True)
class Report:
    source: str
    """Its address, which is on github.com unless it names another host."""
    resolution: str
    """The cause and the fix that the thread arrived at."""
    cause: str
    """A pattern for what the summary must say before its fix."""
    fix: str
    """A pattern for the first fix, or else the next step."""
    cluster: list
    """Only what the thread shows or implies. The question is about the last pod."""

    def explanation(self):
        cluster = state(*self.cluster)
        metadata = next(each["metadata"] for each in reversed(self.cluster) if each["kind"] == "Pod")
        subject = cluster.pods.find(metadata["namespace"], metadata["name"])
        return Explanation.of_pod(cluster, replace(CONTEXT, kube_context="prod"), subject)

    def answer(self):
        """The summary, split into the part about the cause and the line with the first fix."""
        lines = summarize(self.explanation()).splitlines()
        first = next((i for i, line in enumerate(lines) if line.startswith(("Fix (", "Next step:"))), len(lines))
        return "\n".join(lines[:first]), "".join(lines[first : first + 1])


def nodes(names, **options):
    """A node for each letter."""
    return [node(name, **options) for name in names]


def busy(names, **requests):
    """A pod of some other application on each of the nodes."""
    return [pod(f"other-{name}-{index}", on=name, **requests) for index, name in enumerate(names)]


def app(kind="Deployment", *, on="", name="app", namespace="default", status=None, **spec):
    """A workload with a running pod on each node of `on`, and one that waits."""
    owner = workload(kind, name, namespace, replicas=len(on) + 1, **spec)
    if kind == "Deployment":
        owner["spec"]["strategy"] = _rolling("25%", "25%")
    running = [pod_of(owner, f"{name}-{index}", on=each) for index, each in enumerate(on)]
    created = {"creationTimestamp": format_time(AN_HOUR_AGO)}
    return [owner, *running, pod_of(owner, f"{name}-{len(on)}", status=status, metadata=created)]


def daemon(node_name, name="app", namespace="default", **spec):
    """A DaemonSet whose pod for that node waits."""
    owner, waiting = app("DaemonSet", name=name, namespace=namespace, **spec)
    waiting["spec"]["affinity"] = node_affinity(node_term("metadata.name", "In", node_name))
    return [owner, waiting]


def rollout(on, max_surge="25%", max_unavailable="25%", **spec):
    """A Deployment with an old pod on each node of `on`, and a new one that waits."""
    owner = workload("Deployment", "app", replicas=len(on), **spec)
    owner["spec"]["strategy"] = _rolling(max_surge, max_unavailable)
    old, new = (
        workload("ReplicaSet", f"app-{each}", labels=APP | {"pod-template-hash": each}, owner=owner, **spec)
        for each in ("old", "new")
    )
    running = [pod_of(old, f"app-old-{index}", on=each) for index, each in enumerate(on)]
    return [owner, old, new, *running, pod_of(new, "app-new-0")]


def disk(place, key=HOSTNAME_LABEL, name="data", **spec):
    """A bound claim whose volume can be reached only where the label has that value."""
    source = {"driver": None, "local": {"path": "/mnt/data"}} if key == HOSTNAME_LABEL else {}
    return [
        volume(f"pv-{name}", terms=[node_term(key, "In", place)], **source, **spec),
        claim(name, volume=f"pv-{name}", **spec),
    ]


def refused(message):
    """The status of a pod that the scheduler has refused for an hour."""
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return {"phase": "Pending", "conditions": [condition | {"lastTransitionTime": format_time(AN_HOUR_AGO)}]}


def stateful(**spec):
    """A StatefulSet with the claim template `data`, and its waiting pod app-0, which uses claim data-app-0."""
    owner, waiting = app("StatefulSet", **spec)
    owner["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}]
    waiting["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-app-0"}}]
    return [owner, waiting]


def _rolling(max_surge, max_unavailable):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": max_surge, "maxUnavailable": max_unavailable}}


def starting(objects, on, reason, message):
    """The objects, with their last pod on a node where it does not start, and the event that says why."""
    *others, stuck = objects
    waiting = {"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}
    stuck["spec"]["nodeName"], stuck["status"] = on, {"phase": "Pending", "containerStatuses": [waiting]}
    return [*others, stuck, event(stuck, reason, message, AN_HOUR_AGO, until=NOW, source="kubelet")]


def full_group(name, names, **requests):
    """A node group that the cluster autoscaler has grown to its maximum, with a pod on each node."""
    status = autoscaler_status(
        node_group(f"gke-prod-{name}-1a2b3c4d-grp", len(names), max_size=len(names)), probed_at=NOW
    )
    return [*nodes(names, labels={"cloud.google.com/gke-nodepool": name}), *busy(names, **requests), status]


def taken(name, **spec):
    """A volume, and the claim of 1Gi that is bound to it."""
    bound = volume(name, claimRef={"namespace": "default", "name": f"claim-{name}"}, **spec)
    return [
        bound | {"status": {"phase": "Bound"}},
        claim(f"claim-{name}", volume=name, storageClassName=spec.get("storageClassName")),
    ]


def not_ready(name, *taints):
    """A node whose kubelet finds no network configuration."""
    made = node(name, taints=[*taints, "node.kubernetes.io/not-ready:NoSchedule"])
    made["status"]["conditions"] = [{"type": "Ready", "status": "False", "message": "NetworkPluginNotReady"}]
    return made
