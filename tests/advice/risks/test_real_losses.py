"""The real scheduler and controllers are the judge: each listed risk comes true, and each near miss survives.

The workloads of a namespace are put through the loss that the namespace is named after. Each has its own pool.
"""

import shlex
import time
from contextlib import suppress

from tests.advice.risks.helpers import advice_by_risk, cron_job, disk, job, rolling
from tests.scheduler.loading import load
from tests.scheduler.stored import state_of
from tests.support.kube_api import ApiError
from tests.support.objects import anti_affinity, api_object, node, pod, pod_affinity, spread, workload
from tests.support.polling import eventually
from whypod.history.risks import RiskKind
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL

STAGES = {
    "restart": RiskKind.STRANDED,
    "rollout": RiskKind.ROLLOUT_DEADLOCK,
    "quota": RiskKind.ROLLOUT_DEADLOCK,
    "quota-full": RiskKind.ROLLOUT_DEADLOCK,
    "node": RiskKind.NODE_LOSS,
    "zone": RiskKind.ZONE_LOSS,
}
AT_RISK = {
    *("tainted", "relabelled", "disk-cordoned", "skewed", "training", "nightly"),
    *("full", "apart", "agent", "moved-off", "over-quota"),
    *("alone", "crowded", "local-disk"),
    *("one-zone", "zonal-disk", "other-zone-tainted"),
}
LOST_ZONE = "doomed"
CONTROLLERS = "daemonset,deployment,job,replicaset,resourcequota,statefulset"


def app(name, namespace, kind="Deployment", pool=None, **options):
    return workload(kind, name, namespace, nodeSelector={"pool": pool or name}, **options)


def nodes(pool, *suffixes, zone="safe", **options):
    return [node(f"{pool}-{each}", labels={"pool": pool}, zone=zone, **options) for each in suffixes]


def apart(name, **fields):
    return anti_affinity({"app": name}, **fields)


WORKLOADS = [
    cron_job("nightly", "restart", nodeSelector={"pool": "batch"}),
    cron_job("hourly", "restart", nodeSelector={"pool": "has-spare"}),
    job("training", "restart", nodeSelector={"pool": "training"}),
    job("movable-job", "restart", nodeSelector={"pool": "has-spare"}),
    app("tainted", "restart", replicas=2),
    app("tolerant", "restart", pool="tainted", tolerations=["new:NoSchedule"]),
    app("relabelled", "restart"),
    app("has-spare", "restart"),
    app("skewed", "restart", replicas=2, topologySpreadConstraints=[spread({"app": "skewed"})]),
    app(
        "honouring",
        "restart",
        pool="skewed",
        replicas=2,
        topologySpreadConstraints=[spread({"app": "honouring"}, nodeTaintsPolicy="Honor")],
    ),
    app("disk-cordoned", "restart", "StatefulSet", claims=["disk-cordoned"]),
    app("full", "rollout", replicas=2, cpu="3"),
    app("roomy", "rollout", replicas=2, cpu="2"),
    rolling(app("one-down", "rollout", replicas=2, cpu="3"), unavailable=1),
    app("apart", "rollout", replicas=2, affinity=apart("apart")),
    app("by-revision", "rollout", replicas=2, affinity=apart("by-revision", matchLabelKeys=["pod-template-hash"])),
    rolling(app("agent", "rollout", "DaemonSet", host_port=9100)),
    rolling(app("portless-agent", "rollout", "DaemonSet", pool="agent")),
    # Its node is tainted later, and the spare one holds only one of its pods.
    rolling(app("moved-off", "rollout", replicas=3, cpu="1"), unavailable=1),
    app("over-quota", "quota", replicas=2),
    rolling(app("at-quota", "quota-full", pool="over-quota", replicas=2), unavailable=1),
    app("alone", "node", replicas=2),
    app("movable", "node"),
    app("crowded", "node", cpu="2"),
    app("important", "node", cpu="2", priorityClassName="important"),
    app("local-disk", "node", "StatefulSet", claims=["local-disk"]),
    app("near-disk", "node", "StatefulSet", pool="local-disk", claims=["near-disk"]),
    app("follower", "node", pool="movable", affinity=pod_affinity({"app": "movable"})),
    app("one-zone", "zone", replicas=2, affinity=apart("one-zone")),
    app("zonal-disk", "zone", "StatefulSet", claims=["zonal-disk"]),
    app("other-zone-tainted", "zone"),
    app("two-zones", "zone", topologySpreadConstraints=[spread({"app": "two-zones"})]),
]
FIRST_NODES = [
    *nodes("skewed", 1),
    *nodes("skewed", 2, zone="far"),
    *(each for pool in ("tainted", "relabelled", "has-spare", "disk-cordoned") for each in nodes(pool, 1)),
    *(each for pool in ("batch", "training") for each in nodes(pool, 1)),
    *(each for pool in ("full", "roomy", "one-down", "apart", "by-revision", "agent") for each in nodes(pool, 1, 2)),
    *(each for pool in ("moved-off", "over-quota") for each in nodes(pool, 1)),
    *(each for pool in ("alone", "movable", "crowded", "important", "local-disk") for each in nodes(pool, "lost")),
    *(each for pool in ("one-zone", "zonal-disk") for each in nodes(pool, 1, 2, zone=LOST_ZONE)),
    *(each for pool in ("other-zone-tainted", "two-zones") for each in nodes(pool, 1, zone=LOST_ZONE)),
]
OTHERS = [
    api_object("PriorityClass", "important", value=100),
    *(api_object("ResourceQuota", "pods", each, spec={"hard": {"pods": "2"}}) for each in ("quota", "quota-full")),
    *disk("disk-cordoned", HOSTNAME_LABEL, "disk-cordoned-1", "restart"),
    *disk("local-disk", HOSTNAME_LABEL, "local-disk-lost", "node"),
    *disk("near-disk", ZONE_LABEL, "safe", "node"),
    *disk("zonal-disk", ZONE_LABEL, LOST_ZONE, "zone"),
]
# These join once the pods have their nodes.
SPARE = [
    *(each for pool in ("has-spare", "disk-cordoned", "movable", "crowded", "important") for each in nodes(pool, 9)),
    *(each for pool in ("local-disk", "zonal-disk", "two-zones") for each in nodes(pool, 9)),
    *nodes("moved-off", 9, cpu="1"),
    *nodes("other-zone-tainted", 9, taints=["reserved:NoSchedule"]),
    *nodes("other-zone-tainted", 2, zone=LOST_ZONE),
    *(pod(f"filler-{pool}", on=f"{pool}-9", cpu="3") for pool in ("crowded", "important")),
]


def play_kubelets(api):
    """Start the pods that have a node, end those that are being deleted, and return the pods as they were."""
    pods = api.list("Pod")
    for each in pods:
        name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
        with suppress(ApiError):
            if "deletionTimestamp" in each["metadata"]:
                api.delete("Pod", name, namespace)
            elif each["spec"].get("nodeName") and each["status"]["phase"] != "Running":
                ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                api.patch("Pod", name, {"status": ready}, namespace, subresource="status")
    return pods


def outcomes(api, old_uids):
    """The workloads whose pods are all new and run, and those of which a new pod is turned away."""
    pods, whole, stuck = play_kubelets(api), set(), set()
    for each in WORKLOADS:
        name = each["metadata"]["name"]
        own = [one for one in pods if one["metadata"].get("labels", {}).get("app") == name]
        new = [one for one in own if one["metadata"]["uid"] not in old_uids and one["status"]["phase"] == "Running"]
        if len(new) == len(own) == each["spec"].get("replicas", 2 if each["kind"] == "DaemonSet" else 1):
            whole.add(name)
        for one in own:
            reasons = {condition.get("reason") for condition in one["status"].get("conditions", ())}
            if "Unschedulable" in reasons and "nominatedNodeName" not in one["status"]:
                stuck.add(name)
    for each in api.list("ReplicaSet"):
        if any(condition["type"] == "ReplicaFailure" for condition in each["status"].get("conditions", ())):
            stuck.add(each["metadata"]["labels"]["app"])
    return whole, stuck - whole


def await_outcome(api, old_uids, *, whole, stuck):
    def check():
        time.sleep(0.3)  # Listing all the pods is what this test spends its time on.
        found_whole, found_stuck = outcomes(api, old_uids)
        assert (found_whole ^ whole, found_stuck ^ stuck) == (set(), set())

    eventually(check, timeout=60)


def test_each_listed_risk_comes_true_and_each_near_miss_survives(control_plane):
    api, kubectl = control_plane.api, control_plane.kubectl
    names = {each["metadata"]["name"] for each in WORKLOADS}
    load(control_plane, [*FIRST_NODES, *OTHERS])
    control_plane.start_scheduler()
    control_plane.start_controllers(CONTROLLERS, "--kube-api-qps=500")
    eventually(lambda: all("used" in each["status"] for each in api.list("ResourceQuota")))
    load(control_plane, WORKLOADS)
    await_outcome(api, (), whole=names - {"nightly", "hourly"}, stuck=set())
    load(control_plane, SPARE)
    kubectl("taint", "node", "tainted-1", "has-spare-1", "moved-off-1", "skewed-2", "new:NoSchedule")
    kubectl("taint", "node", "batch-1", "training-1", "other:NoSchedule")
    kubectl("label", "node", "relabelled-1", "pool-")
    kubectl("cordon", "disk-cordoned-1")

    advice = advice_by_risk(state_of(control_plane))
    stage_of = {each["metadata"]["name"]: STAGES[each["metadata"]["namespace"]] for each in WORKLOADS}
    assert {name for name, kind in advice if kind is stage_of[name]} == AT_RISK

    old_pods = api.list("Pod")
    old_uids = {each["metadata"]["uid"] for each in old_pods}
    lost = [each["metadata"]["name"] for each in api.list("Node", labelSelector=f"{ZONE_LABEL}={LOST_ZONE}")]
    lost += [each["metadata"]["name"] for each in FIRST_NODES if each["metadata"]["name"].endswith("-lost")]
    for name in lost:
        api.delete("Node", name)
    for each in old_pods:
        if each["spec"]["nodeName"] in lost or each["metadata"]["namespace"] == "restart":
            api.delete("Pod", each["metadata"]["name"], each["metadata"]["namespace"])
    for each in WORKLOADS:
        if stage_of[each["metadata"]["name"]] is RiskKind.ROLLOUT_DEADLOCK:
            restart = {"spec": {"template": {"metadata": {"annotations": {"restarted": "yes"}}}}}
            api.patch(each["kind"], each["metadata"]["name"], restart, each["metadata"]["namespace"])
    for name in ("nightly", "hourly"):
        kubectl("create", "job", f"{name}-1", f"--from=cronjob/{name}", "-n", "restart")
    await_outcome(api, old_uids, whole=names - AT_RISK, stuck=AT_RISK)

    # The fixes that were given beforehand end the incidents. A refused ReplicaSet would back off for too long.
    fixed = {"full", "apart", "agent", "tainted", "disk-cordoned", "nightly", "training"}
    for name in fixed:
        for command in advice[name, stage_of[name]].fix.commands:
            kubectl(*shlex.split(command)[1:])
    kubectl("delete", "job", "nightly-1", "-n", "restart")
    kubectl("delete", "pod", "-l", "app=nightly", "-n", "restart", "--force")  # No garbage collector runs.
    kubectl("create", "job", "nightly-2", "--from=cronjob/nightly", "-n", "restart")
    await_outcome(api, old_uids, whole=names - AT_RISK | fixed, stuck=AT_RISK - fixed)
