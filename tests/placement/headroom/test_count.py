"""The counted replicas beside the same replicas placed one at a time, in generated clusters full of corner cases."""

import pytest

from tests.scheduler import generator
from tests.scheduler.generator import devices as device_generator
from tests.support import devices
from tests.support.objects import deployment, facts, node, spread, state
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.replicas import next_replica
from whypod.placement.evaluation import evaluate
from whypod.placement.headroom.count import count_replicas, next_replicas
from whypod.placement.hypothetical_volumes import with_new_claims, with_pod_placed
from whypod.placement.scores import rank

_MOST = 40


def workloads_like_waiting_pods(objects):
    """The cluster without its waiting pods, and a Deployment for each. Their own device claims become templates."""
    waiting = [each for each in objects if each["kind"] == "Pod" and not each["spec"].get("nodeName")]
    claims = {each["metadata"]["name"]: each for each in objects if each["kind"] == "ResourceClaim"}
    rest, workloads = [each for each in objects if each not in waiting], []
    for pod in waiting:
        metadata, made = pod["metadata"], deployment(f"like-{pod['metadata']['name']}", pod["metadata"]["namespace"])
        made["spec"]["template"] = {"metadata": {"labels": metadata.get("labels", {})}, "spec": pod["spec"]}
        if own := [name for name in claims if name.startswith(f"{metadata['name']}-")]:
            pod["spec"]["resourceClaims"] = devices.claiming(templates=own)
            requests = {name: claims[name]["spec"]["devices"] for name in own}
            rest += [
                devices.claim_template(n, *d["requests"], constraints=d["constraints"]) for n, d in requests.items()
            ]
        workloads.append(made)
    return state(*rest, *workloads), facts(*workloads)


def placed_one_at_a_time(cluster, first, workload):
    for count, replica in enumerate(next_replicas(cluster, first, workload)):
        cluster = with_new_claims(cluster, replica.claims)
        if count == _MOST or (ranking := rank(evaluate(cluster, replica.pod))) is None:
            break
        cluster = with_pod_placed(cluster, replica.pod, cluster.nodes[int(ranking.rows[0])].name)
    return count


def disagreements(objects):
    cluster, workloads = workloads_like_waiting_pods(objects)
    found, with_room = [], 0
    for workload in workloads:
        first = next_replica(workload, workload.template, ())
        count, expected = count_replicas(cluster, first, workload), placed_one_at_a_time(cluster, first, workload)
        with_room += expected > 1
        if min(count.replicas, _MOST) != expected or count.is_exact != bool(count.limits):
            found.append((workload.name, count.replicas, expected, count.limits))
    assert with_room
    return found


def test_many_replicas_are_spread_over_all_nodes_so_that_the_emptiest_keeps_up():
    """Zone a is full at 400. Had any of the 150 nodes of zone b got none, a's nodes would have stopped at two each."""
    nodes = [node(f"n{number}", zone="a" if number < 100 else "b") for number in range(250)]
    constraints = [spread({"app": "x"}), spread({"app": "x"}, HOSTNAME_LABEL, maxSkew=2)]
    made = deployment("x", cpu="1", topologySpreadConstraints=constraints)
    [workload] = facts(made)

    assert count_replicas(state(made, *nodes), next_replica(workload, workload.template, ()), workload).replicas == 801


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_rule(seed):
    assert disagreements(generator.cluster(seed, 60)) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_devices_with_partitions_shares_and_constraints(seed):
    assert disagreements(device_generator.cluster(seed, 50, gates=True)) == []
