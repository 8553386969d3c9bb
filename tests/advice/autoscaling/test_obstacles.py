"""What keeps a pool from adding a node, how the summary says so, and the fix for it."""

from dataclasses import replace

import pytest
import yaml

from tests.advice.helpers import CONTEXT, explain
from tests.advice.public_reports.report import disk
from tests.support.autoscalers import (
    autoscaler_status,
    cluster_api_group,
    cluster_api_node,
    event,
    failed_machine,
    karpenter_node,
    machine_node,
    machine_set,
    node_group,
    node_pool,
)
from tests.support.objects import node, pod, pod_of, requirement, workload
from tests.support.service import NOW
from whypod.advice.autoscaling.obstacles import ObstacleKind
from whypod.advice.context import ClusterPast
from whypod.advice.explanation import Verdict
from whypod.advice.summary.short_cause import short_cause
from whypod.core.time import MINUTE, format_time
from whypod.kube.nodes import ZONE_LABEL

ARCH, TYPE, CORES = "kubernetes.io/arch", "node.kubernetes.io/instance-type", "karpenter.k8s.aws/instance-cpu"
CATEGORY, SIZE = "karpenter.k8s.aws/instance-category", "karpenter.k8s.aws/instance-size"
ML = {"team": "ml"}
FULL = (
    karpenter_node("a", "work", labels={TYPE: "m5.2xlarge", ARCH: "amd64"}, cpu="7910m"),
    pod("hog", on="a", cpu="7800m"),
)
ONE_TYPE = requirement(TYPE, "In", "m5.2xlarge")
SMALL = pod("p", cpu="500m")
NOT_PROVISIONED = {"type": "InfrastructureReady", "status": "False", "message": "no"}
FOR_ML = pod("p", cpu="500m", nodeSelector=ML)
IN_GROUP = (node("a", labels={"eks.amazonaws.com/nodegroup": "work"}), pod("hog", on="a", cpu="4"))
GROUP = "eks-work-58c2a1b4-7f2e-11ee-b962-0242ac120002"


def condition(kind, reason, message):
    return {"type": kind, "status": "False", "reason": reason, "message": message}


PATCHED = {
    "limit below one more node": (
        [SMALL, node_pool("work", ONE_TYPE, limits={"cpu": "10"}, used={"cpu": "8"}), *FULL],
        "NodePool work cannot add a node for it: its limit of 10 cpu leaves 2, and a node for this pod has 8.",
        "in NodePool work, raise the limit on cpu from 10 to 16",
    ),
    "limit below the smallest allowed machine": (
        [SMALL, node_pool("work", requirement(CORES, "Gt", "15"), limits={"cpu": 10})],
        "NodePool work cannot add a node for it: its limit of 10 cpu leaves 10, "
        "and a node for this pod has at least 16.",
        "in NodePool work, raise the limit on cpu from 10 to 16",
    ),
    "limit on nodes": (
        [SMALL, node_pool("work", limits={"nodes": "1"}), *FULL],
        "NodePool work cannot add a node for it: its limit of 1 node is used up.",
        "in NodePool work, raise the limit on nodes from 1 to 2",
    ),
    "minValues": (
        [
            pod("p", cpu="500m", nodeSelector={TYPE: "m5.2xlarge"}),
            node_pool("work", requirement(TYPE, "In", "m5.2xlarge", "m6i.2xlarge") | {"minValues": 2}),
            *FULL,
        ],
        f"NodePool work cannot add a node for it: its minValues asks for 2 values of {TYPE}, "
        "and the pod allows only 1.",
        f"in NodePool work, lower the minValues of {TYPE} to 1",
    ),
    "static": (
        [SMALL, node_pool("work", ONE_TYPE, replicas=1), *FULL],
        "NodePool work cannot add a node for it: it is static, with 1 replica, and does not grow for pending pods.",
        "in NodePool work, raise replicas from 1 to 2",
    ),
    "bound, and then the limit": (
        [pod("p", cpu="32"), node_pool("work", requirement(CORES, "Lte", "8"), limits={"cpu": "20"})],
        f"NodePool work cannot add a node for it: {CORES}<9 allows machines of at most 8 cpu, "
        "too small for 32 in requests; its limit of 20 cpu leaves 20, and a node for this pod has at least 33.",
        f"in NodePool work, allow {CORES}=64 and raise the limit on cpu from 20 to 64",
    ),
    "architecture": (
        [pod("p", cpu="1", nodeSelector={ARCH: "arm64"}), node_pool("work", requirement(ARCH, "In", "amd64"))],
        f"NodePool work cannot add a node for it: it allows only {ARCH}=amd64, and the pod needs {ARCH}=arm64.",
        f"in NodePool work, allow {ARCH}=arm64",
    ),
    "zone of its volume": (
        [
            pod("p", claims=["data"]),
            node_pool("work", requirement(ZONE_LABEL, "In", "z1")),
            *disk("z2", "topology.ebs.csi.aws.com/zone"),
            karpenter_node("a", "work", zone="z1"),
        ],
        f"NodePool work cannot add a node for it: it allows only {ZONE_LABEL}=z1, and the pod needs {ZONE_LABEL}=z2.",
        f"in NodePool work, allow {ZONE_LABEL}=z2",
    ),
    "sizes that are all too small": (
        [pod("p", cpu="64"), node_pool("work", requirement(SIZE, "In", "large", "4xlarge"))],
        f"NodePool work cannot add a node for it: it allows only {SIZE} in (large,4xlarge), "
        f"and the pod needs {SIZE} in (24xlarge,48xlarge).",
        f"in NodePool work, allow {SIZE}=24xlarge",
    ),
    "no category with a GPU": (
        [pod("p", requests={"nvidia.com/gpu": "1"}), node_pool("work", requirement(CATEGORY, "In", "c", "m")), *FULL],
        f"NodePool work cannot add a node for it: it allows only {CATEGORY} in (c,m), "
        f"and the pod needs {CATEGORY} in (g,p,gr).",
        f"in NodePool work, allow {CATEGORY}=g",
    ),
    "Cluster API's maximum": (
        [
            SMALL,
            cluster_api_group("work", 1, max_size=1),
            cluster_api_node("a", "work-x7k2p"),
            pod("hog", on="a", cpu="4"),
        ],
        "MachineDeployment work cannot add a node for it: it is at its maximum of 1 node.",
        "raise the maximum size of MachineDeployment work to 2",
    ),
    "MachineSet without an autoscaler": (
        [FOR_ML, machine_set("ml", 0, labels=ML)],
        "MachineSet ml cannot add a node for it: it is not autoscaled, and stays at 0 replicas.",
        "scale MachineSet ml to 1 replica",
    ),
}

SMALL_GROUP = "MachineDeployment work cannot add a node for it: its machines are too small, with at most 4 cpu free"
LARGER = "larger machines, with at least 6 cpu free"
NEW_TEMPLATE = (
    f"give MachineDeployment work {LARGER}: choose the machine type in a copy of its infrastructure template, "
    "and point spec.template.spec.infrastructureRef at the copy"
)

ADVISED = {
    "small machines of Cluster API": (
        [pod("p", cpu="6"), cluster_api_group("work", 1, max_size=3), cluster_api_node("a", "work-x7k2p")],
        f"{SMALL_GROUP} for a request of 6.",
        NEW_TEMPLATE,
    ),
    "small machines, and none of them": (
        [pod("p", cpu="6"), cluster_api_group("work", 0, cpu="4"), cluster_api_node("a", "control-plane")],
        f"{SMALL_GROUP} for a request of 6; it is not autoscaled, and stays at 0 replicas.",
        f"{NEW_TEMPLATE}; then scale MachineDeployment work to 1 replica",
    ),
    "small machines of OpenShift": (
        [pod("p", cpu="6"), machine_set("ml", 0, max_size=3)],
        "MachineSet ml cannot add a node for it: its machines are too small, "
        "with at most 4 cpu free for a request of 6.",
        f"give MachineSet ml {LARGER}: choose the machine type in its spec.template.spec.providerSpec",
    ),
    "small machines of a node group": (
        [pod("p", cpu="6"), *IN_GROUP, autoscaler_status(node_group(GROUP, 1))],
        "Node group work cannot add a node for it: its machines are too small, "
        "with at most 4 cpu free for a request of 6.",
        f"add a pool like work that has {LARGER}",
    ),
    "a label that no node has ever had": (
        [FOR_ML, node_pool("work"), karpenter_node("a", "work")],
        "NodePool work cannot add a node for it: its nodes do not get the label team=ml.",
        "create a NodePool like work with team=ml",
    ),
    "NodeClass": (
        [SMALL, node_pool("work", conditions=[condition("NodeClassReady", "NodeClassNotFound", "not on cluster")])],
        "NodePool work cannot add a node for it: it is not ready (NodeClassNotFound: not on cluster).",
        "create EC2NodeClass default, or correct the nodeClassRef of NodePool work",
    ),
    "registration": (
        [SMALL, node_pool("work", conditions=[condition("NodeRegistrationHealthy", "RegistrationFailed", "")])],
        "NodePool work cannot add a node for it: its latest nodes did not join the cluster (RegistrationFailed).",
        "correct EC2NodeClass default, whose nodes do not launch or do not join the cluster",
    ),
    "label of another node": (
        [FOR_ML, node_pool("work"), *FULL, node("b", labels=ML, cpu="100m")],
        "NodePool work cannot add a node for it: its nodes do not get the label team=ml.",
        "create a NodePool like work with team=ml",
    ),
    "built-in pool": (
        [pod("p", nodeSelector={ARCH: "arm64"}), node_pool("system", requirement(ARCH, "In", "amd64"), auto=True)],
        f"NodePool system cannot add a node for it: it allows only {ARCH}=amd64, and the pod needs {ARCH}=arm64.",
        f"create a NodePool like system with {ARCH}=arm64",
    ),
    "failed Machine": (
        [FOR_ML, machine_set("ml", 1, labels=ML, max_size=3), failed_machine("ml-abcde", NOW - MINUTE)],
        "MachineSet ml cannot add a node for it: Machine ml-abcde has failed (InvalidConfiguration: no such image).",
        "correct what the error names in the template of MachineSet ml, and delete its failed Machines",
    ),
    "failed Machine of Cluster API": (
        [
            FOR_ML,
            cluster_api_node("a", "control-plane"),
            cluster_api_group("ml", 1, kind="MachinePool", max_size=3, cpu="4", labels="team=ml"),
            failed_machine("ml-a", NOW, "ClusterApiMachine", "fleet", deprecated={"v1beta1": {"failureMessage": "no"}}),
        ],
        "MachinePool ml cannot add a node for it: Machine ml-a has failed (no).",
        "correct what the error names in the template of MachinePool ml, and delete its failed Machines",
    ),
    "Machine that fails only by a condition": (
        [
            FOR_ML,
            cluster_api_node("a", "control-plane"),
            cluster_api_group("ml", 1, max_size=3, cpu="4", labels="team=ml"),
            *(
                failed_machine(name, NOW, "ClusterApiMachine", "fleet", conditions=[NOT_PROVISIONED | {"reason": why}])
                for name, why in (("ml-a", "InstanceNotReady"), ("ml-b", "InstanceProvisionFailed"))
            ),
        ],
        "MachineDeployment ml cannot add a node for it: Machine ml-b has failed (InstanceProvisionFailed: no).",
        "correct what the error names in the template of MachineDeployment ml, and delete its failed Machines",
    ),
    "OpenShift's maximum": (
        [SMALL, machine_set("ml", 1, max_size=1), machine_node("a", "ml"), pod("hog", on="a", cpu="4")],
        "MachineSet ml cannot add a node for it: it is at its maximum of 1 node.",
        "raise the maximum size of MachineSet ml to 2, in its MachineAutoscaler",
    ),
    "node group's maximum": (
        [SMALL, *IN_GROUP, autoscaler_status(node_group(GROUP, 1, max_size=1))],
        "Node group work cannot add a node for it: it is at its maximum of 1 node.",
        "raise the maximum size of node group work to 2",
    ),
    "backoff": (
        [SMALL, *IN_GROUP, autoscaler_status(node_group(GROUP, 1, error="no vCPUs left"))],
        f"Node group work cannot add a node for it: the cluster autoscaler failed to grow {GROUP} "
        "(QUOTA_EXCEEDED: no vCPUs left).",
        "remove what keeps the cloud from giving node group work healthy nodes, or add another pool",
    ),
}


@pytest.mark.parametrize("situation", PATCHED | ADVISED)
def test_the_summary_names_the_obstacle_and_the_first_fix_removes_it(situation):
    objects, sentence, action = (PATCHED | ADVISED)[situation]

    explanation = explain(*objects)

    assert (explanation.verdict, explanation.outlook.sentences) == (Verdict.UNSCHEDULABLE, [sentence])
    fix = explanation.fixes[0]
    assert (fix.action, bool(fix.commands), fix.verified) == (action, situation in PATCHED, False)
    assert not any(each.action.startswith("add a node") for each in explanation.fixes)


def test_a_pool_that_may_use_any_zone_can_add_a_node_for_a_volume_in_a_zone_without_nodes():
    objects = *disk("z2", ZONE_LABEL), node_pool("work"), karpenter_node("a", "work", zone="z1")

    best = explain(pod("p", claims=["data"]), *objects).outlook.best

    assert (best.may_help, best.node.labels[ZONE_LABEL]) == (True, "z2")


def test_a_list_names_the_obstacle_too():
    objects, sentence, _ = PATCHED["static"]

    assert short_cause(explain(*objects)).endswith(f". {sentence}")
    objects, sentence, _ = ADVISED["failed Machine"]
    assert short_cause(explain(*objects, node("other"))) == sentence


def test_a_limit_is_raised_for_all_waiting_replicas():
    owner = workload("ReplicaSet", "etl", replicas=5, cpu="3")
    pods = [pod_of(owner, f"etl-{number}") for number in range(5)]
    pool = node_pool("work", ONE_TYPE, limits={"cpu": "8", "memory": "1Ti"}, used={"cpu": "8", "memory": "16Gi"})

    # Two fit on a node of eight CPUs, so five need three more nodes.
    assert explain(*pods, owner, pool, *FULL).fixes[0].action.endswith("raise the limit on cpu from 8 to 32")


@pytest.mark.parametrize(("left", "fits"), [(8, True), (7, None)])
def test_an_open_pool_may_have_a_smaller_type_for_what_its_limit_leaves(left, fits):
    found = explain(SMALL, node_pool("work", limits={"cpu": 8 + left}, used={"cpu": 8}), *FULL).outlook.best

    assert (found.obstacles, found.fits) == ([], fits)


def test_a_limit_counts_a_nodes_capacity_and_not_what_is_allocatable():
    present = karpenter_node("a", "work", labels={TYPE: "m5.2xlarge"}, memory="14Gi")
    present["status"]["capacity"] = present["status"]["allocatable"] | {"memory": "16Gi"}
    pool = node_pool("work", ONE_TYPE, limits={"memory": "31Gi"}, used={"memory": "16Gi"})

    assert explain(SMALL, pool, present, pod("hog", on="a", cpu="4")).outlook.best.at_limit


def test_no_patch_is_offered_that_would_leave_the_pod_blocked():
    pool = node_pool("work", ONE_TYPE, limits={"cpu": "8"}, used={"cpu": "8"})

    explanation = explain(pod("p", cpu="12"), pool, *FULL)

    assert "a new one would not fit" in explanation.outlook.sentences[0]
    assert explanation.fixes[0].action == "allow a larger instance type in NodePool work"
    assert not [patch for fix in explanation.fixes for patch in fix.patches if patch.kind == "NodePool"]


@pytest.mark.parametrize("selector", [{ARCH: "arm46"}, {"poool": "work"}, {"pool": "other"}])
def test_a_typo_or_another_pools_label_is_not_blamed_on_the_pool(selector):
    pool = node_pool("work", requirement(ARCH, "In", "amd64"), labels={"pool": "work"})

    assert explain(pod("p", nodeSelector=selector), pool, *FULL).outlook.sentences == []


def test_a_pool_that_can_grow_is_preferred_to_one_that_cannot():
    outlook = explain(SMALL, node_pool("a", replicas=1), node_pool("work", ONE_TYPE), *FULL).outlook

    assert outlook.sentences == ["Pool work has 1 node; a new one would fit."]
    assert [[each.kind for each in found.obstacles] for found in outlook.prospects] == [[], [ObstacleKind.STATIC]]


def test_a_node_that_joined_after_the_failed_machine_overrules_it():
    joined = machine_node("a", "ml", labels=ML)
    joined["metadata"]["creationTimestamp"] = format_time(NOW - MINUTE)
    objects = (machine_set("ml", 2, labels=ML, max_size=3), failed_machine("ml-abcde", NOW - 5 * MINUTE))

    outlook = explain(FOR_ML, *objects, joined, pod("hog", on="a", cpu="4")).outlook

    assert outlook.sentences == ["Pool ml has 1 node; a new one would fit."]


def test_the_machine_groups_of_other_clusters_are_no_pools():
    groups = (cluster_api_group(name, 0, cluster=name, max_size=3, cpu="4") for name in ("prod", "staging"))

    outlook = explain(pod("p", cpu="2"), cluster_api_node("a", "control-plane", cpu="1"), *groups).outlook

    assert [each.pool for each in outlook.prospects] == ["prod"]


def test_auto_mode_makes_nodes_with_its_own_labels():
    wanted = {"eks.amazonaws.com/compute-type": "auto", "eks.amazonaws.com/instance-category": "m"}
    pool = node_pool("general-purpose", requirement("eks.amazonaws.com/instance-category", "In", "c", "m"), auto=True)

    explanation = explain(pod("p", cpu="1", nodeSelector=wanted), pool, node("old"))

    assert explanation.outlook.sentences == [
        "Pool general-purpose is at zero nodes; a new one would fit if it is large enough."
    ]
    assert explanation.fixes[0].action.startswith("let EKS Auto Mode add a node to NodePool general-purpose")


def test_auto_modes_refusal_overrules_the_forecast():
    message = "Failed to schedule pod, all available instance types exceed limits for nodepool"
    refusal = event(SMALL, "FailedScheduling", message, NOW - MINUTE, source="eks-auto-mode/compute")

    explanation = explain(SMALL, refusal, node_pool("work", ONE_TYPE, auto=True), *FULL)

    assert explanation.outlook.sentences == [
        "EKS Auto Mode will not add a node: all available instance types exceed limits for nodepool."
    ]
    assert explanation.fixes[0].action == "raise the limits of NodePool work"


def test_a_pool_that_argo_cd_manages_is_changed_in_its_source():
    pool = node_pool("work", ONE_TYPE, replicas=1)
    pool["metadata"]["labels"] = {"argocd.argoproj.io/instance": "nodes"}

    [change] = explain(SMALL, pool, *FULL).fixes[0].source_changes

    [entry] = yaml.safe_load(change.yaml)["patches"]
    assert (change.manager, change.name, entry["target"]) == ("Argo CD", "nodes", {"kind": "NodePool", "name": "work"})
    assert yaml.safe_load(entry["patch"]) == [{"op": "replace", "path": "/spec/replicas", "value": 2}]


@pytest.mark.parametrize(("priority", "fits"), [(-10, True), (-11, None)])
def test_the_cluster_autoscaler_ignores_expendable_pods(priority, fits):
    subject = pod("p", cpu="1", priority=priority)

    assert explain(subject, *IN_GROUP, autoscaler_status(node_group(GROUP, 1))).outlook.best.fits is fits


def test_machines_that_do_not_come_are_no_reason_to_order_more():
    class Unchanged(ClusterPast):
        def unchanged_since(self, fact):
            return NOW - 40 * MINUTE

    explanation = explain(FOR_ML, machine_set("ml", 1, labels=ML), context=replace(CONTEXT, history=Unchanged()))

    assert explanation.outlook.obstacle.endswith("it has waited 40 min for 1 machine to join the cluster.")
    assert explanation.fixes[0].action == "find out from the Machines of MachineSet ml why they do not become nodes"


def test_larger_machines_come_with_the_warning_that_the_present_ones_are_replaced():
    fix = explain(*ADVISED["small machines of Cluster API"][0]).fixes[0]

    assert "Cluster API then replaces its 1 node" in fix.attempt.edits[0].caution


def test_a_group_with_machines_that_are_large_enough_is_preferred():
    groups = (cluster_api_group(name, 0, max_size=3, cpu=cpu) for name, cpu in (("a", "4"), ("b", "8")))

    outlook = explain(pod("p", cpu="6"), cluster_api_node("a", "control-plane"), *groups).outlook

    assert outlook.sentences == ["Pool b is at zero nodes; a new one would fit."]


@pytest.mark.parametrize(("resource", "size", "words"), [("cpu", "2001", "2,001"), ("memory", "40Ti", "40Ti")])
@pytest.mark.parametrize(
    "pool",
    [
        [node_pool("work")],
        [node_pool("work"), *FULL],
        [node_pool("work", requirement(CORES, "Lt", "9"), limits={"cpu": "20"}), *FULL],
        [cluster_api_group("work", 0, max_size=3), cluster_api_node("a", "control-plane")],
        [cluster_api_group("work", 1, max_size=3), cluster_api_node("a", "work-x7k2p")],
    ],
)
def test_no_pool_can_add_a_machine_that_nobody_offers(pool, resource, size, words):
    explanation = explain(pod("p", requests={resource: size}), *pool)

    assert explanation.outlook.best.fits is False
    assert explanation.outlook.sentences[0].endswith(f"no cloud's machine has room for {words} {resource}.")
    assert explanation.fixes == []


@pytest.mark.parametrize(
    ("cpu", "others", "is_offered"),
    [
        ("191", [], True),
        ("2001", [], False),
        ("2001", [node("b", cpu="3000"), pod("hog", on="b", cpu="2999")], True),
        ("2001", [node("b", cpu="10000", labels={"type": "virtual-kubelet"}, taints=["v:NoSchedule"])], False),
    ],
)
def test_a_node_is_to_be_added_only_in_a_size_that_exists(cpu, others, is_offered):
    fixes = explain(pod("p", cpu=cpu), node("a"), *others).fixes

    assert any(fix.action.startswith("add a ") for fix in fixes) == is_offered
