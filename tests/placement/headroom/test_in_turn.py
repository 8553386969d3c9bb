"""Replicas that are placed without being evaluated, beside what the rules say of each of them on the same node."""

import pytest

from tests.scheduler.generator.dice import ZONES, Dice
from tests.scheduler.generator.headroom import DRIVER, NAME, SHARED, situation
from tests.support import devices
from tests.support import objects as build
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.replicas import next_replica
from whypod.kube.storage import NO_PROVISIONER
from whypod.placement.evaluation import evaluate
from whypod.placement.headroom import count
from whypod.placement.hypothetical_volumes import with_new_claims, with_pod_placed


def generated(seed):
    """A workload with kept claims, free volumes or shared devices, and its cluster."""
    dice, (*objects, made) = Dice(f"in turn {seed}"), situation(seed, "default")
    nodes = [each["metadata"]["name"] for each in objects if each["kind"] == "Node"]
    objects = [each for each in objects if each["kind"] in ("Node", "Pod")]
    objects += [build.csi_node(name, {DRIVER: dice.randint(2, 9)}) for name in nodes if dice.chance(0.5)]
    spec = {key: value for key, value in made["spec"]["template"]["spec"].items() if dice.chance(0.6)}
    spec = {key: spec[key] for key in spec.keys() & {"affinity", "topologySpreadConstraints", "tolerations"}}

    def term():
        key, values = dice.pick((HOSTNAME_LABEL, nodes), ("rack", "wxyz"), *[(ZONE_LABEL, ZONES)] * 2)
        return build.node_term(key, "In", *dice.sample(list(values), dice.pick(1, 2, 2, 3)))

    def volume(name, **fields):
        options = dice.maybe(0.8, {"terms": [term()]}) | dice.maybe(0.1, {"labels": {ZONE_LABEL: "a__b"}})
        return build.volume(name, size=dice.pick("1Gi", "2Gi"), **options, **fields)

    templates = []
    if dice.chance(0.3):
        for number in range(dice.randint(1, 4)):
            reach = dice.pick(
                {"node": dice.choice(nodes)}, {"node": None, "nodeSelector": {"nodeSelectorTerms": [term()]}}
            )
            gpus = [devices.device(f"gpu-{n}", numa=n // 2 + 9 * number) for n in range(dice.randint(1, 8))]
            objects.append(devices.resource_slice(devices=gpus, pool=f"pool{number}", **reach))
        requests = [devices.request(name=f"r{n}", count=dice.pick(1, 2)) for n in range(dice.pick(1, 1, 2))]
        constraints = [{dice.pick("matchAttribute", "distinctAttribute"): f"{devices.DRIVER}/numa"}] * dice.chance(0.5)
        objects.append(devices.claim_template("gpus", *requests, constraints=constraints))
        spec["resourceClaims"] = devices.claiming(templates=["gpus"])
    if "resourceClaims" not in spec or dice.chance(0.2):
        objects.append(build.storage_class("c", dice.pick(DRIVER, NO_PROVISIONER), waits=dice.chance(0.6)))
        objects += [volume(f"free{n}", storageClassName="c") for n in range(dice.pick(0, 5, 12))]
        for name in ("data", "logs")[: dice.pick(1, 1, 2)]:
            size = dice.pick("1Gi", "1Gi", "2Gi") if name == "logs" else "1Gi"
            templates.append(
                {"metadata": {"name": name}, "spec": build.claim(name, size=size, storageClassName="c")["spec"]}
            )
            if dice.chance(0.2):
                reference = {"namespace": "default", "name": f"{name}-{NAME}-0"}
                objects.append(volume(f"reserved-{name}", storageClassName="c", claimRef=reference))
            for kept in (f"{name}-{NAME}-{n}" for n in range(dice.pick(0, 4, 9)) if dice.chance(0.9)):
                is_bound = dice.chance(0.9)
                objects.append(build.claim(kept, volume=kept if is_bound else None, size=size, storageClassName="c"))
                bound = volume(kept, claimRef={"namespace": "default", "name": kept}) | {"status": {"phase": "Bound"}}
                objects += [bound] * is_bound
    made = build.workload("StatefulSet", NAME, labels={"app": NAME, "role": "scaled"}, cpu="500m", **spec)
    made["spec"]["volumeClaimTemplates"] = templates
    version = "1.34" if "resourceClaims" in spec else dice.pick("1.34", "1.30")
    return build.state(*SHARED, *objects, made, version=version), build.facts(made)[0]


def is_confirmed(cluster, workload):
    """Whether the rules allow each replica's node, and one more replica only if counting has stopped early."""
    first = next_replica(workload, workload.template, ())
    counted = count.count_replicas(cluster, first, workload)
    names = [*counted.placed_singly, None]
    for name, replica in zip(names, count.next_replicas(cluster, first, workload), strict=False):
        cluster = with_new_claims(cluster, replica.claims)
        feasible = cluster.nodes.names(evaluate(cluster, replica.pod).feasible)
        if name is None:
            return bool(feasible) == (counted.replicas > len(counted.placed_singly) or not counted.is_exact)
        if name not in feasible:
            return False
        cluster = with_pod_placed(cluster, replica.pod, name)
    return False


@pytest.mark.slow
def test_the_rules_allow_each_replicas_node_and_no_further_replica(monkeypatch):
    monkeypatch.setattr(count, "can_score", lambda *_: False)

    assert [seed for seed in range(80) if not is_confirmed(*generated(seed))] == []
