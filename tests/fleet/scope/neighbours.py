"""Two teams in each other's way, by every rule that involves other pods.

All that belongs to the other team has THEIRS in its name, every node's name has HOST, and every taint's value VALUE.
"""

from tests.ingest.recorder.watching import Watched, at, replica
from tests.support import devices
from tests.support.objects import (
    anti_affinity,
    api_object,
    budget,
    claim,
    deployment,
    node,
    pod,
    pod_affinity,
    pod_of,
    requirement,
    volume,
    workload,
)
from tests.support.queues import admission, cluster_queue, flavor, kueue_workload, local_queue, queued_job
from tests.support.service import put
from whypod.ingest.recorder.recorder import Recorder
from whypod.ingest.recorder.risks import assess
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.podspec import REQUIRED
from whypod.settings import Settings

THEIRS, HOST, VALUE = "rival", "ironhost", "veiled"
NAMESPACE = f"shop{THEIRS}"  # It looks like ours, for whatever suggests names.
USER = f"{THEIRS}-admin"  # Who changes the taints. No scope here may see users.
ROLES = ("ports", "repel", "room", "victim", "kept", "gpu", "evict")
TAINT = f"dedicated={VALUE}:NoSchedule"
REFUSAL = f"0/7 nodes are available: 1 node(s) had untolerated taint {{dedicated: {VALUE}}}."
NOW = at(600)

SCOPES = {
    "shop": {"clusters": ["prod"], "namespaces": ["shop"]},
    "redacted": {"clusters": ["prod"], "namespaces": ["shop"], "node_names": False, "taint_values": False},
    "redacted-fleet": {"namespaces": ["*"], "node_names": False, "taint_values": False},
}
CLUSTERS = {"prod": {"pools": {"spare": {"labels": {"pool": "ports"}, "taints": [f"spare={VALUE}:NoSchedule"]}}}}
_SKIPPED = {
    "NodeClaim": f"skipped {HOST}-9 (spec.taints[0].effect: invalid enum value '{VALUE}')",
    "Job": f"skipped {NAMESPACE}/{THEIRS}-odd (spec.selector: expected an object)",
}


def host(role):
    return f"{HOST}-{ROLES.index(role)}"


def _node(role, *taints):
    return node(host(role), labels={"pool": role}, taints=taints) | _with_uid(role)


def _with_uid(role):
    labels = {HOSTNAME_LABEL: host(role), "pool": role}
    return {"metadata": {"name": host(role), "uid": f"uid-of-{role}", "labels": labels}}


def _their_pod(name, role, **options):
    labels = {"app": f"{THEIRS}-{name}"} | options.pop("labels", {})
    return pod(f"{THEIRS}-{name}", NAMESPACE, on=host(role), labels=labels, **options)


def _ours():
    def stuck(name, role, **spec):
        owner = deployment(name, "shop", nodeSelector={"pool": role}, **spec)
        return [owner, replica(f"{name}-1", of=owner, refused=REFUSAL)]

    agent = workload("DaemonSet", "agent", "shop")
    pinned = deployment("pinned", "shop", nodeSelector={HOSTNAME_LABEL: host("room")})
    return [
        api_object("Namespace", "shop"),
        *stuck("port", "ports", host_port=80),
        *stuck("repelled", "repel"),
        *stuck("shy", "repel", affinity=anti_affinity({"tier": "db"}, namespaceSelector={})),
        *stuck("lonely", "ports", affinity=pod_affinity({"tier": "db"})),
        *stuck("nosy", "ports", affinity=pod_affinity({"owner": "rivsl-team"}, namespaceSelector={})),
        *stuck("large", "room", cpu="2"),
        *stuck("urgent", "victim", cpu="2", priority=1000),
        *stuck("tainted", "kept", tolerations=["dedicated=other:NoSchedule"]),
        *stuck("trainer", "gpu", requests={"nvidia.com/gpu": "1"}, tolerations=["dedicated:"]),
        *stuck("claimless", "ports", claims=["data"]),
        *stuck("unbound", "ports", claims=["disk"]),
        claim("disk", "shop"),
        *stuck("held", "room", resourceClaims=devices.claiming(templates=["held"])),
        *stuck("choosy", "room", resourceClaims=devices.claiming(templates=["choosy"])),
        *_devices(),
        *_queued_behind_theirs(),
        agent,
        pod_of(agent, "agent-1", on=host("ports")),
        pinned,
        pod_of(pinned, "pinned-1", on=host("room")),
        budget("pinned", {"app": "pinned"}, "shop"),
        pod("patient", "shop", on=host("evict"), tolerations=[_for_an_hour()]),
    ]


def _devices():
    """Two GPUs that name their node: one is theirs, and the other is tainted."""
    name, holder = host("room"), {"metadata": {"name": f"{THEIRS}-hog", "uid": "hog"}}
    taints = {"taints": [{"key": "broken", "value": VALUE, "effect": "NoSchedule"}]}
    gpus = [devices.device("gpu-0", host=name), devices.device("gpu-1", host=name, fields=taints)]
    return [
        devices.device_class(),
        devices.resource_slice(name, gpus),
        devices.allocated_claim(f"{THEIRS}-gpu", name, "gpu-0", namespace=NAMESPACE, holder=holder),
        devices.claim_template("held", namespace="shop"),
        devices.claim_template(
            "choosy", devices.request(f'{devices.attribute("host")} == "{name}0"'), namespace="shop"
        ),
    ]


def _queued_behind_theirs():
    job = queued_job("queued", "shop", cpu="2")
    holder = kueue_workload(queued_job(f"{THEIRS}-training", NAMESPACE), status=admission({"cpu": "3"}))
    said = f"couldn't assign flavors to pod set main: untolerated taint {{dedicated {VALUE} NoSchedule}} in flavor b"
    return [
        job,
        kueue_workload(job, message=said),
        holder,
        local_queue(namespace="shop"),
        flavor(nodeLabels={HOSTNAME_LABEL: host("kept")}),
        cluster_queue({"a100": {"cpu": "4"}}, used={"a100": {"cpu": "3"}}),
    ]


def _for_an_hour():
    return {"key": "broken", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 3600}


def _theirs():
    apps = requirement("app", "In", "repelled", f"{THEIRS}-web")
    repelling = {"labelSelector": {"matchExpressions": [apps]}, "namespaces": ["shop"], "topologyKey": HOSTNAME_LABEL}
    plugin = workload("DaemonSet", f"{THEIRS}-nvidia-device-plugin", NAMESPACE, nodeSelector={"pool": "gpu"})
    waiting = deployment(f"{THEIRS}-api", NAMESPACE, nodeSelector={"pool": "kept"})
    running = deployment(f"{THEIRS}-web", NAMESPACE, nodeSelector={"pool": "ports"})
    return [
        api_object("Namespace", NAMESPACE, labels={"team": f"{THEIRS}-team"}),
        api_object("Namespace", "default"),
        _their_pod("proxy", "ports", host_port=80),
        _their_pod(
            "db",
            "repel",
            labels={"tier": "db", "owner": f"{THEIRS}-team"},
            affinity={"podAntiAffinity": {REQUIRED: [repelling]}},
        ),
        _their_pod("hog", "room", cpu="3"),
        _their_pod("batch", "victim", cpu="3"),
        _their_pod("patient", "evict", tolerations=[_for_an_hour()]),
        budget(f"{THEIRS}-budget", {"app": f"{THEIRS}-batch"}, NAMESPACE),
        claim("data", NAMESPACE),
        volume("reserved", claimRef={"namespace": NAMESPACE, "name": f"{THEIRS}-claim"}),
        plugin,
        waiting,
        replica(f"{THEIRS}-api-1", of=waiting, refused=REFUSAL),
        running,
        pod_of(running, f"{THEIRS}-web-1", on=host("ports")),
        pod(f"etcd-{host('ports')}", NAMESPACE, on=host("ports"), owner=_node("ports"), metadata={"uid": "mirror"}),
    ]


def write_history(store):
    """Both teams wait, are placed and are evicted, and a taint flaps."""
    nodes = [_node(role, *([TAINT] if role == "gpu" else [])) for role in ROLES]
    owners = [deployment("brief", "shop"), deployment(f"{THEIRS}-brief", NAMESPACE)]

    def each_brief(**options):
        return [replica(f"{owner['metadata']['name']}-1", 20, of=owner, **options) for owner in owners]

    with store.writer("prod", interval=600_000) as writer:
        cluster = Watched(store, writer, "prod")
        others = [each for each in (*_ours(), *_theirs(), *owners) if each["kind"] != "Pod"]
        cluster.begin(*nodes, *others)
        for moment in (2, 4, 6):
            cluster.put(moment, _node("ports", f"flaky={VALUE}-{moment % 2}:PreferNoSchedule"), user=USER)
            cluster.put(moment + 1, _node("ports"), user=USER)
        cluster.put(10, _node("kept", TAINT), user=USER)
        cluster.put(
            20, *(each for each in (*_ours(), *_theirs()) if each["kind"] == "Pod"), *each_brief(refused=REFUSAL)
        )
        cluster.record(30)
        cluster.put(100, *each_brief(on=host("evict")))
        cluster.put(200, _node("evict", f"broken={VALUE}:NoExecute"), user=USER)
        cluster.put(201, *each_brief(on=host("evict"), evicted=True, deleted=True))
        cluster.delete(230, *each_brief())
        cluster.commit(600, unreadable=_SKIPPED)
        cluster.record()
    recorder = Recorder(store, "prod")
    recorder.catch_up()
    assess(store, Settings(), recorder.recorded_state())
    put(
        store,
        f"prod-{THEIRS}",
        at(0),
        _node("kept", TAINT),
        _node("room"),
        replica("api-1", of=deployment("api", "shop")),
    )
