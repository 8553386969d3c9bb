"""Rolling updates that are played on the allowances, beside the same ones with each pod evaluated and scored."""

import pytest
from msgspec.structs import replace

from tests.scheduler.generator.dice import Dice
from tests.scheduler.generator.headroom import SHARED, situation
from tests.support import objects as build
from whypod.kube.replicas import next_replica
from whypod.kube.taints import Taint
from whypod.kube.workloads import Strategy
from whypod.placement.headroom.allowances import NotCountableError
from whypod.placement.headroom.count import count_replicas, next_replicas
from whypod.placement.headroom.rolling_update import RollingUpdate
from whypod.placement.hypothetical_volumes import with_new_claims, with_pod_placed
from whypod.placement.rollout import Applied, Rollouts, without_pods_and_claims


def generated(seed):
    """A cluster with a Deployment that has taken most of its room, its next pod, and its old pods."""
    dice, objects = Dice(f"rollout {seed}"), situation(seed, "default")
    for each in objects[-1]["spec"]["template"]["spec"].get("topologySpreadConstraints", ()):
        each |= dice.maybe(0.6, {"matchLabelKeys": ["pod-template-hash"]})
    cluster, workload = build.state(*SHARED, *objects), build.facts(objects[-1])[0]
    first = next_replica(workload, workload.template, (), "old")
    count = count_replicas(cluster, first, workload)
    names = count.node_names(min(count.replicas - dice.randint(0, 4), 16)) if count.replicas > 4 else []
    if workload.kind != "Deployment" or not names:
        return None
    old = []
    for name, replica in zip(names, next_replicas(cluster, first, workload), strict=False):
        old.append(replace(replica.pod, node_name=name, running=dice.chance(0.95)))
        cluster = with_pod_placed(with_new_claims(cluster, replica.claims), old[-1], name)
    if dice.chance(0.4):
        cluster = cluster.changed(
            [replace(cluster.nodes.find(names[0]), taints=(Taint(key="new", effect="NoSchedule"),))]
        )
    strategy = Strategy(
        type="RollingUpdate", max_surge=dice.pick(0, 1, 1, "25%"), max_unavailable=dice.pick(0, 0, 1, 2)
    )
    workload = replace(workload, replicas=len(old), strategy=strategy)
    return cluster, next_replica(workload, workload.template, {pod.name for pod in old}), workload, old


def outcomes(cluster, first, workload, old, plays):
    """Whether the rollout ends in some orders: on the allowances, and with scores. None if it cannot be counted."""
    try:
        update = RollingUpdate(cluster, without_pods_and_claims(cluster, old), Applied(first, workload, old))
    except NotCountableError:
        return None
    scored = {Rollouts(cluster, [Applied(first, workload, old)], seed).all_run for seed in range(plays)}
    return {update.ends(seed) for seed in range(30)}, scored


@pytest.mark.slow
def test_what_happens_with_scores_also_happens_on_the_allowances():
    found = {seed: pair for seed in range(100) if (case := generated(seed)) and (pair := outcomes(*case, 1))}

    assert {ends for _, scored in found.values() for ends in scored} == {True, False}
    assert [seed for seed, (counted, scored) in found.items() if not scored <= counted] == []
