"""Every kind, as the real API server stores and serves it."""

import json
from datetime import datetime

import msgspec
import pytest

from tests.support.autoscalers import AUTOSCALER_KINDS
from tests.support.custom_kinds import define_custom_kind
from tests.support.queues import QUEUE_AND_GANG_KINDS
from tests.support.schedulers import PROFILE_KINDS
from whypod.kube import policies, storage
from whypod.kube.decoding.nodes import read_field_managers
from whypod.kube.decoding.reader import FactReader
from whypod.kube.kinds import KINDS
from whypod.kube.nodes import pack_images
from whypod.kube.pods import ContainerWait, Owner, Resize, WaitStatus
from whypod.kube.podspec import ClaimSpec, ResourceRequirements
from whypod.kube.quotas import QuotaScope
from whypod.kube.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from whypod.kube.taints import Taint, Toleration
from whypod.kube.webhooks import MatchCondition, Webhook, WebhookRule
from whypod.kube.workloads import ManagedBy, Strategy

SECRET = "hunter2"
LABELS = {"app": "api"}
SELECTOR = LabelSelector(match_labels=LABELS)
IN_ZONE = {"key": "zone", "operator": "In", "values": ["a"]}
ZONE_A = NodeSelector((NodeSelectorTerm((Requirement("zone", "In", ("a",)),)),))
CONTAINER = {
    "name": "app",
    "image": "app:1",
    "command": [SECRET],
    "args": [SECRET],
    "env": [{"name": "PASSWORD", "value": SECRET}],
    "resources": {"limits": {"cpu": "2"}},
}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
CLAIM_SPEC = ClaimSpec(access_modes=("ReadWriteOnce",), resources=ResourceRequirements({"storage": "1Gi"}))


def template(**spec):
    metadata = {"labels": LABELS, "annotations": {"note": SECRET}}
    return {"metadata": metadata, "spec": {"containers": [CONTAINER], **spec}}


REPLICATED = {"selector": {"matchLabels": LABELS}, "template": template()}
JOB = {"parallelism": 4, "template": template(restartPolicy="Never")}

# For each kind: what is created, and the fields that its fact must have.
CASES = {
    "Node": (
        {
            "spec": {"unschedulable": True, "taints": [{"key": "gpu", "value": "yes", "effect": "NoExecute"}]},
            "status": {
                "capacity": {"cpu": "4"},
                "allocatable": {"cpu": "3500m"},
                "conditions": [{"type": "Ready", "status": "False"}],
                "images": [{"names": ["app:1"], "sizeBytes": 7}],
                "nodeInfo": {"kubeletVersion": "v1.34.0"},
            },
        },
        {
            "taints": (Taint(key="gpu", value="yes", effect="NoExecute"),),
            "unschedulable": True,
            "allocatable": {"cpu": "3500m"},
            "ready": False,
            "images": pack_images({"app:1": 7}),
            "kubelet_version": "v1.34.0",
        },
    ),
    "Pod": (
        {"metadata": {"labels": LABELS}, "spec": {"containers": [CONTAINER], "nodeName": "a"}},
        {"labels": LABELS, "node_name": "a", "running": False, "status": None, "resize": None, "priority": 0},
    ),
    "Namespace": (
        {"metadata": {"annotations": {"openshift.io/node-selector": "pool=a"}}},
        {"labels": {"kubernetes.io/metadata.name": "it"}, "annotations": {"openshift.io/node-selector": "pool=a"}},
    ),
    "Deployment": (
        {"metadata": {"annotations": {"meta.helm.sh/release-name": "shop"}}, "spec": REPLICATED | {"paused": True}},
        {
            "replicas": 1,
            "selector": SELECTOR,
            "template_labels": LABELS,
            "strategy": Strategy("RollingUpdate", "25%", "25%"),
            "suspended": True,
            "source": ManagedBy("Helm", "shop"),
        },
    ),
    "ReplicaSet": (
        {
            "spec": REPLICATED | {"replicas": 0},
            "status": {"replicas": 0, "conditions": [{"type": "ReplicaFailure", "status": "True", "message": "quota"}]},
        },
        {"replicas": 0, "failure": "quota"},
    ),
    "StatefulSet": (
        {"spec": REPLICATED | {"replicas": 3, "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM}]}},
        {"replicas": 3, "claim_templates": {"data": CLAIM_SPEC}},
    ),
    "DaemonSet": ({"spec": REPLICATED}, {"replicas": None, "strategy": Strategy("RollingUpdate", 0, 1)}),
    "Job": ({"spec": JOB | {"suspend": True}}, {"replicas": 4, "suspended": True, "started": False}),
    "CronJob": (
        {"spec": {"schedule": "@daily", "jobTemplate": {"spec": JOB}}},
        {"replicas": 4, "template_labels": LABELS, "selector": None},
    ),
    "ReplicationController": ({"spec": {"replicas": 2, "template": template()}}, {"replicas": 2, "selector": SELECTOR}),
    "DeploymentConfig": (
        {
            "spec": {
                "selector": LABELS,
                "template": template(),
                "strategy": {"type": "Rolling", "rollingParams": {"maxSurge": 2}},
            }
        },
        {"selector": SELECTOR, "strategy": Strategy("Rolling", 2)},
    ),
    "Rollout": (
        {
            "metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "shop:argoproj.io/Rollout:default/it"}},
            "spec": REPLICATED | {"replicas": 5, "strategy": {"canary": {}}},
        },
        {
            "replicas": 5,
            "selector": SELECTOR,
            "source": ManagedBy("Argo CD", "shop"),
            "strategy": Strategy("Canary", "25%", "25%"),
        },
    ),
    "PersistentVolumeClaim": (
        {"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "a"}}, "spec": CLAIM},
        {"spec": CLAIM_SPEC, "phase": "Pending", "selected_node": "a", "is_bound": False},
    ),
    "PersistentVolume": (
        {
            "spec": {
                "capacity": {"storage": "5Gi"},
                "accessModes": ["ReadWriteOnce"],
                "csi": {"driver": "disk.example.com", "volumeHandle": "d1", "volumeAttributes": {"key": SECRET}},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [IN_ZONE]}]}},
                "claimRef": {"namespace": "default", "name": "data"},
            }
        },
        {
            "capacity": "5Gi",
            "disk": storage.Disk("disk.example.com", "d1"),
            "node_affinity": ZONE_A,
            "claim_ref": storage.ClaimReference("default", "data"),
        },
    ),
    "StorageClass": (
        {
            "metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
            "provisioner": "disk.example.com",
            "parameters": {"key": SECRET},
            "volumeBindingMode": "WaitForFirstConsumer",
            "allowedTopologies": [{"matchLabelExpressions": [{"key": "zone", "values": ["a"]}]}],
        },
        {
            "provisioner": "disk.example.com",
            "waits_for_consumer": True,
            "allowed_topologies": ZONE_A,
            "is_default": True,
        },
    ),
    "CSINode": (
        {
            "spec": {
                "drivers": [{"name": "a", "nodeID": "n", "allocatable": {"count": 0}}, {"name": "b", "nodeID": "n"}]
            }
        },
        {"limits": {"a": 0}},
    ),
    "CSIDriver": ({"spec": {"storageCapacity": True}}, {"tracks_capacity": True}),
    "CSIStorageCapacity": (
        {
            "storageClassName": "fast",
            "nodeTopology": {"matchLabels": LABELS},
            "capacity": "9Gi",
            "maximumVolumeSize": "2Gi",
        },
        {"storage_class_name": "fast", "node_topology": SELECTOR, "largest_volume": "2Gi"},
    ),
    "VolumeAttachment": (
        {
            "spec": {"attacher": "disk.example.com", "nodeName": "a", "source": {"persistentVolumeName": "v"}},
            "status": {"attached": False, "attachError": {"message": "in use"}},
        },
        {"driver": "disk.example.com", "node_name": "a", "volume_name": "v", "error": "in use"},
    ),
    "PriorityClass": (
        {"value": -5, "preemptionPolicy": "Never"},
        {"value": -5, "is_default": False, "preemption_policy": "Never"},
    ),
    "RuntimeClass": (
        {
            "handler": "kata",
            "overhead": {"podFixed": {"cpu": "250m"}},
            "scheduling": {"nodeSelector": LABELS, "tolerations": [{"operator": "Exists"}]},
        },
        {"overhead": {"cpu": "250m"}, "node_selector": LABELS, "tolerations": (Toleration(operator="Exists"),)},
    ),
    "ResourceQuota": (
        {
            "metadata": {"namespace": "metered"},
            "spec": {"hard": {"pods": "3"}, "scopes": ["BestEffort"]},
            "status": {"used": {"pods": "1"}},
        },
        {"hard": {"pods": "3"}, "used": {"pods": "1"}, "scopes": (QuotaScope("BestEffort"),)},
    ),
    "LimitRange": (
        {"metadata": {"namespace": "limited"}, "spec": {"limits": [{"type": "Container", "max": {"cpu": "2"}}]}},
        # The server derives the default limit from the maximum, and the default request from that.
        {
            "limits": (
                policies.Limit("Container", max={"cpu": "2"}, default={"cpu": "2"}, default_request={"cpu": "2"}),
            )
        },
    ),
    "PodDisruptionBudget": (
        {
            "spec": {"selector": {}, "minAvailable": 1},
            "status": {"disruptionsAllowed": 2, "disruptedPods": {"api-0": "2025-01-01T00:00:00Z"}},
        },
        {"selector": LabelSelector(), "disruptions_allowed": 2, "disrupted_pods": ("api-0",)},
    ),
    "HorizontalPodAutoscaler": (
        {"spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}, "maxReplicas": 9}},
        {"target_kind": "Deployment", "target_name": "api", "min_replicas": 1, "max_replicas": 9},
    ),
    "Service": ({"spec": {"selector": LABELS, "ports": [{"port": 80}]}}, {"selector": LABELS}),
    **dict.fromkeys(
        ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
        (
            {
                "webhooks": [
                    {
                        "name": "policy.example.com",
                        "admissionReviewVersions": ["v1"],
                        "sideEffects": "None",
                        "clientConfig": {"service": {"namespace": "default", "name": "policy", "path": "/check"}},
                        "matchConditions": [{"name": "never", "expression": f"'{SECRET}' == ''"}],
                        "objectSelector": {"matchLabels": LABELS},
                        "rules": [
                            {
                                "operations": ["CREATE"],
                                "apiGroups": ["a.example"],
                                "apiVersions": ["*"],
                                "resources": ["*"],
                            }
                        ],
                    }
                ]
            },
            {
                "webhooks": (
                    Webhook(
                        "policy.example.com",
                        (WebhookRule(("CREATE",), ("a.example",), ("*",)),),
                        object_selector=LabelSelector(LABELS),
                        match_conditions=(MatchCondition("never"),),
                    ),
                )
            },
        ),
    ),
    "NodePool": (
        {
            "spec": {"template": {"metadata": {"labels": LABELS}}, "limits": {"cpu": 100}},
            "status": {"resources": {"cpu": "8", "pods": "220"}},
        },
        {"labels": LABELS, "limits": {"cpu": 100}, "provisioned": {"cpu": "8"}},
    ),
    "NodeClaim": (
        {"status": {"nodeName": "a", "conditions": [{"type": "Launched", "status": "True"}]}},
        {"node_name": "a", "launched": True, "failure": ""},
    ),
    "MachineSet": (
        {
            "metadata": {"annotations": {"machine.openshift.io/memoryMb": "8192", "machine.openshift.io/GPU": "0"}},
            "spec": {"replicas": 3, "template": {"spec": {"providerSpec": {"value": {"userData": SECRET}}}}},
        },
        {"replicas": 3, "capacity": {"memory": "8192Mi"}},
    ),
    "Event": (
        {"reason": "FailedMount", "involvedObject": {"kind": "Pod", "namespace": "default", "name": "api-0"}},
        {"reason": "FailedMount", "subject_name": "api-0"},
    ),
}


def read(obj):
    return FactReader().decode(obj["kind"], json.dumps(obj).encode())


def test_every_kind_reads_as_its_fact_and_keeps_no_secret(control_plane):
    api = control_plane.api
    for name in ("DeploymentConfig", "Rollout", "NodePool", "NodeClaim", "MachineSet"):
        define_custom_kind(api, KINDS[name])

    for name, kind in KINDS.items():
        if name in AUTOSCALER_KINDS and name not in CASES:  # tests/e2e/test_autoscaled_clusters.py collects these.
            continue
        if name in QUEUE_AND_GANG_KINDS:  # tests/e2e/test_queues.py collects these.
            continue
        if kind.group == "resource.k8s.io":  # test_devices.py reads these.
            continue
        if name in PROFILE_KINDS:  # tests/e2e/test_scheduler_profiles.py collects these.
            continue
        body, expected = CASES[name]
        metadata = body.get("metadata", {})
        metadata = metadata | {"name": "it", "annotations": {"note": SECRET, **metadata.get("annotations", {})}}
        uid = api.create(body | {"kind": name, "metadata": metadata})["metadata"]["uid"]
        [served] = [item for item in api.request("GET", kind.path)["items"] if item["metadata"]["uid"] == uid]

        fact = FactReader().decode(name, json.dumps(served).encode())

        assert isinstance(fact, kind.fact_type)
        assert fact.key == (name, metadata.get("namespace", "default") if kind.namespaced else "", "it", uid)
        assert {field: getattr(fact, field) for field in expected} == expected
        assert SECRET.encode() not in msgspec.msgpack.encode(fact)


@pytest.fixture
def create_pod(control_plane):
    def create(status=None, metadata=(), **spec):
        metadata = {"name": "api-0", **dict(metadata)}
        pod = {"kind": "Pod", "metadata": metadata, "spec": {"containers": [CONTAINER], **spec}, "status": status}
        return read(control_plane.api.create(pod))

    return create


def test_replicas_have_equal_specs_and_keep_what_is_their_own(create_pod):
    def replica(name, node):
        pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "api", "uid": "1", "controller": True}
        return create_pod(
            metadata={"name": name, "ownerReferences": [owner]},
            affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}},
            volumes=[
                {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}},
                {"name": f"token-{node}", "secret": {"secretName": "token"}},
            ],
        )

    first, second = replica("api-0", "a"), replica("api-1", "b")

    assert first.spec == second.spec
    assert first.spec.containers[0].resources.requests == {"cpu": "2"}
    assert (second.pinned_node, second.claim_names) == ("b", ["data-api-1"])
    assert second.owner == Owner("StatefulSet", "api", "apps/v1")


def test_unschedulable_pod_has_the_schedulers_words(create_pod):
    since = "2025-01-01T00:00:00Z"
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"}

    pod = create_pod({"conditions": [condition | {"lastTransitionTime": since}], "nominatedNodeName": "a"})

    assert pod.status == WaitStatus("Unschedulable", "0/3 nodes", datetime.fromisoformat(since).timestamp() * 1000, "a")


def test_placed_pod_says_what_its_containers_wait_for_but_not_what_they_printed(create_pod):
    sidecar = {"name": "proxy", "image": "proxy", "restartPolicy": "Always"}
    status = {
        "initContainerStatuses": [
            {"name": "proxy", "started": True, "state": {"running": {}}},
            {"name": "done", "state": {"terminated": {"exitCode": 0}}},
            {"name": "migrate", "state": {"terminated": {"exitCode": 2, "message": SECRET}}},
        ],
        "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}],
    }

    pod = create_pod(
        status, nodeName="a", initContainers=[sidecar, *({"name": name, "image": "i"} for name in ("done", "migrate"))]
    )

    assert pod.status.containers == (
        ContainerWait("migrate", "Error", "exit code 2", is_init=True),
        ContainerWait("app", "PodInitializing"),
    )


@pytest.mark.parametrize(
    ("actual", "allocated", "reason", "expected"),
    [
        ("2", "2", None, None),
        ("1", "1500m", "Deferred", Resize({"app": {"cpu": "1500m"}})),
        ("1", "1", "Infeasible", Resize({"app": {"cpu": "1"}}, infeasible=True)),
    ],
)
def test_resize_is_kept_while_the_grant_differs_from_the_spec(create_pod, actual, allocated, reason, expected):
    container = {"name": "app", "resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []

    pod = create_pod({"phase": "Running", "containerStatuses": [container], "conditions": conditions}, nodeName="a")

    assert (pod.running, pod.resize) == (True, expected)


def test_preempted_pod_terminates(control_plane, create_pod):
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    assert not create_pod({"phase": "Running", "conditions": [condition]}, nodeName="a").preempted

    pod = read(control_plane.api.delete("Pod", "api-0", grace=30))

    assert pod.preempted
    assert pod.deletion_time >= pod.created_at + 30_000


def test_finished_pod_and_service_without_selector_are_no_facts(control_plane, create_pod):
    service = {"kind": "Service", "metadata": {"name": "it"}, "spec": {"ports": [{"port": 80}]}}

    assert create_pod({"phase": "Failed"}) is None
    assert read(control_plane.api.create(service)) is None


def test_writers_are_the_managers_of_taints_and_labels(control_plane):
    control_plane.api.create({"kind": "Node", "metadata": {"name": "a", "labels": LABELS}}, fieldManager="kubelet")
    control_plane.kubectl("label", "node", "a", "pool=gpu")
    control_plane.kubectl("taint", "node", "a", "gpu:NoSchedule")

    writers = read_field_managers(json.dumps(control_plane.api.get("Node", "a")).encode())

    assert (writers.taints, writers.labels) == ("kubectl-taint", {"app": "kubelet", "pool": "kubectl-label"})
