"""Workloads that are to be scaled until nothing more fits, each with a namespace and a few nodes of its own."""

from tests.scheduler.generator.dice import GPU, ZONES, Dice
from tests.support import devices
from tests.support import objects as build
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.storage import NO_PROVISIONER

NAME = "app"
DRIVER = "csi.example"
_LABELS = {"app": NAME}
_KEYS = (HOSTNAME_LABEL, HOSTNAME_LABEL, ZONE_LABEL, ZONE_LABEL, "rack")
SHARED = [build.storage_class("dynamic", DRIVER), devices.device_class()]
"""The objects that all the workloads use."""


def situation(seed, namespace):
    """Return the objects for one workload, which is the last of them. The same seed gives the same in any namespace."""
    dice = Dice(seed)
    names = [f"{namespace}-{number}" for number in range(dice.randint(3, 8))]
    spec = {"cpu": dice.pick("300m", "500m", "1", "1500m"), "memory": dice.pick("256Mi", "1Gi", "3Gi")}
    spec |= {
        "nodeSelector": {"group": namespace},
        "affinity": _affinity(dice),
        "topologySpreadConstraints": _spread(dice),
    }
    spec |= dice.maybe(0.1, {"host_port": 8080}) | dice.maybe(0.5, {"tolerations": ["kept:NoSchedule"]})
    spec |= dice.maybe(0.08, {"limits": {GPU: "1"}})
    objects = [build.api_object("Namespace", namespace), *(_node(dice, name, namespace) for name in names)]
    objects += [_neighbour(dice, f"other-{number}", namespace, names) for number in range(dice.randint(0, 6))]
    objects += _devices(dice, namespace, names, spec) if dice.chance(0.2) else []
    templates = []
    if dice.chance(0.35):
        objects += _storage(dice, namespace, names, spec, templates)
    # Otherwise a spread or an anti-affinity is nearly always reached before the volumes or the devices run out.
    if (templates or spec.keys() & {"volumes", "resourceClaims"}) and dice.chance(0.5):
        spec |= {"affinity": {}, "topologySpreadConstraints": [], "cpu": "300m"}
    if dice.chance(0.2):
        hard = dice.pick({"pods": "9"}, {"requests.cpu": "7"}, {"requests.memory": "12Gi"}, {"requests.storage": "4Gi"})
        objects.append(build.api_object("ResourceQuota", "quota", namespace, spec={"hard": hard}))
    kind, labels = "StatefulSet" if templates else "Deployment", _LABELS | {"role": "scaled"}
    workload = build.workload(kind, NAME, namespace, replicas=dice.pick(0, 0, 1, 2, 3), labels=labels, **spec)
    workload["spec"] |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": templates} if templates else {}
    return [*objects, workload]


def _node(dice, name, group):
    return build.node(
        name,
        labels={"group": group} | dice.maybe(0.95, {ZONE_LABEL: dice.choice(ZONES), "rack": dice.pick(*"wxyz")}),
        taints=["kept:NoSchedule"] * dice.chance(0.12),
        cpu=dice.pick("2", "3500m", "4"),
        memory=dice.pick("4Gi", "8G", "16Gi"),
        pods=dice.pick(4, 6, 110, 110),
        resources=dice.maybe(0.7, {GPU: dice.pick("1", "2", "4")}),
        unschedulable=dice.chance(0.05),
    )


def _neighbour(dice, name, namespace, nodes):
    spec = dice.maybe(0.15, {"host_port": 8080}) | dice.maybe(0.08, {"affinity": build.anti_affinity(_LABELS)})
    labels = dice.pick(_LABELS, {"app": "cache"}, {"app": "cache"})
    cpu = dice.pick("100m", "500m", "1")
    return build.pod(name, namespace, on=dice.choice(nodes), labels=labels, cpu=cpu, memory="512Mi", **spec)


def _affinity(dice):
    wanted = dice.pick(_LABELS, {"role": "scaled"}, {"app": "cache"})
    seeking = build.pod_affinity(wanted, dice.pick(ZONE_LABEL, "rack")) if dice.chance(0.15) else {}
    return seeking | (build.anti_affinity(_LABELS, dice.choice(_KEYS)) if dice.chance(0.25) else {})


def _spread(dice):
    def constraint(key):
        options = dice.maybe(0.3, {"nodeTaintsPolicy": "Honor", "maxSkew": dice.pick(2, 3)})
        options |= dice.maybe(0.1, {"minDomains": 3, "matchLabelKeys": ["pod-template-hash"]})
        return build.spread(dice.pick(*[_LABELS] * 9, {"app": "cache"}), key, **options)

    return [constraint(key) for key in dict.fromkeys(dice.sample(_KEYS, dice.pick(0, 0, 1, 1, 2, 3)))]


def _devices(dice, namespace, nodes, spec):
    """Devices on the nodes or in a zone, and a claim for them: one for each replica, or one that all share."""
    found = [
        devices.resource_slice(name, [devices.device(f"gpu-{n}", numa=dice.pick(0, 1)) for n in range(count)])
        for name in nodes
        if (count := dice.randint(0, 6))
    ]
    if dice.chance(0.2):
        reach = {"nodeSelectorTerms": [build.node_term("group", "In", namespace)]}
        found = [devices.resource_slice(None, devices.gpus(5, numa=0), pool=namespace, nodeSelector=reach)]
    requests = [devices.request(name=f"r{n}", count=dice.pick(1, 1, 2)) for n in range(dice.pick(1, 1, 2))]
    constraints = [{"matchAttribute": f"{devices.DRIVER}/numa"}] * dice.chance(0.4)
    is_shared = dice.chance(0.2)
    spec["resourceClaims"] = devices.claiming("gpus") if is_shared else devices.claiming(templates=["gpus"])
    make = devices.resource_claim if is_shared else devices.claim_template
    return [*found, make("gpus", *requests, namespace=namespace, constraints=constraints)]


def _storage(dice, namespace, nodes, spec, templates):
    """Volumes that are provisioned up to the nodes' limits, or free ones, and the claims for them."""
    is_static = dice.chance(0.5)
    class_name, count = namespace if is_static else "dynamic", dice.pick(1, 1, 2)
    found = [build.csi_node(name, {DRIVER: dice.randint(1, 5)}) for name in nodes if dice.chance(0.8)]
    if is_static:
        key, values = dice.pick((HOSTNAME_LABEL, nodes), (HOSTNAME_LABEL, nodes), (ZONE_LABEL, ZONES))
        found.append(build.storage_class(class_name, NO_PROVISIONER))
        for number in range(dice.randint(3, 12)):
            terms = [build.node_term(key, "In", dice.choice(values))]
            found.append(build.volume(f"{namespace}-{number}", terms=terms, storageClassName=class_name))
    claim = build.claim("shared", namespace, storageClassName=class_name, mode="ReadWriteOnce")
    match dice.pick("templates", "templates", "templates", "ephemeral", "shared"):
        case "templates":
            templates += [{"metadata": {"name": f"data{n}"}, "spec": claim["spec"]} for n in range(count)]
        case "ephemeral":
            spec["volumes"] = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"]}}}]
        case "shared":
            spec["claims"] = ["shared"]
            found.append(claim)
    return found
