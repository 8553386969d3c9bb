"""Seeded clusters that lean on corner cases: a seed gives API objects in the order in which to create them.

They are valid on every release from 1.29 on. An older API server drops the fields that it does not know.
"""

from dataclasses import dataclass, replace

from tests.scheduler.generator import neighbours, nodes, resources, volumes
from tests.scheduler.generator.dice import APPS, TERMINATING, Dice
from tests.support.objects import api_object, budget, pod, reference_to, workload
from whypod.kube.podspec import PREFERRED, REQUIRED

_PRIORITIES = {"low": -5, "middle": 10, "high": 1000}
_NEVER_PREEMPTS = "polite"


@dataclass(frozen=True)
class _Mix:
    """The share of the pods that have each feature."""

    node_rules: float = 0.25
    ports: float = 0.25
    affinity: float = 0.15
    anti_affinity: float = 0.2
    spread: float = 0.3
    hard_spread: float = 0.85
    preferences: float = 0.0
    volumes: float = 0.4
    nominated: float = 0.02
    large: float = 0.5


def cluster(seed, waiting=100):
    """For the filters: every rule, mixed."""
    dice = Dice(seed)
    # Half of the clusters have no nominated pods, since the engine takes another path with them.
    mix = _Mix(nominated=dice.pick(0, 1) * len(dice.nodes) / 2 / waiting)
    return [*_setting(dice), *volumes.random_storage(dice), *_pods(dice, mix, 3 * len(dice.nodes), waiting)]


def scoring_cluster(seed, waiting=60):
    """Most pods fit several nodes and have preferences. None preempts or has a volume, so each binds at once."""
    dice = Dice(seed)
    dice.nodes = [f"n{number}" for number in range(dice.randint(8, 16))]
    mix = _Mix(0.1, 0.03, 0.08, 0.03, 0.4, hard_spread=0.15, preferences=0.4, volumes=0, nominated=0, large=0)
    owners = [workload(kind, app) for kind, app in zip(("ReplicaSet", "StatefulSet", "DaemonSet"), APPS, strict=False)]
    services = [
        api_object("Service", name, spec={"selector": selector, "clusterIP": "None"})
        for name, selector in {"front": {"tier": "front"}, "queue": {"app": "queue"}}.items()
    ]
    setting, pods = _setting(dice), _pods(dice, mix, len(dice.nodes), waiting)
    for each in pods:
        each["spec"]["priorityClassName"] = _NEVER_PREEMPTS
        each["metadata"] |= dice.maybe(0.5, {"ownerReferences": [reference_to(dice.choice(owners))]})
    return [*setting, *owners, *services, *pods]


def preemption_cluster(seed, waiting=100):
    """Crowded nodes, with disruption budgets."""
    dice = Dice(seed)
    mix = _Mix(0.1, 0.35, 0.1, 0.3, 0.35, volumes=0.15, nominated=dice.pick(0, 3 / waiting), large=0.8)
    budgets = [budget(f"budget{number}", {}, dice.namespace(), allowed=dice.pick(0, 0, 1, 2)) for number in range(5)]
    for each in budgets:
        each["spec"]["selector"] = neighbours.random_selector(dice)
        each["status"]["disruptedPods"] = {f"placed{dice.randrange(20)}": "2020-01-01T00:00:00Z"}
    setting = [*_setting(dice), *volumes.random_storage(dice), *budgets]
    return [*setting, *_pods(dice, mix, 6 * len(dice.nodes), waiting)]


def _setting(dice):
    return [
        api_object("Namespace", "blue", labels={"team": "x"}),
        api_object("Namespace", "green", labels={"team": dice.pick("x", "y")}),
        *(api_object("PriorityClass", name, value=value) for name, value in _PRIORITIES.items()),
        api_object("PriorityClass", _NEVER_PREEMPTS, value=10, preemptionPolicy="Never"),
        resources.RUNTIME_CLASS,
        *(nodes.random_node(dice, name) for name in dice.nodes),
    ]


def _pods(dice, mix, placed, waiting):
    placed_mix = replace(mix, anti_affinity=dice.pick(0, 0.05, 0.15), large=0.1)
    # Distinct start times leave the scheduler no tie to break among victims.
    starts = dice.sample(range(3600), placed)
    pods = [_placed(dice, placed_mix, f"placed{number}", start) for number, start in enumerate(starts)]
    pods += [_waiting(dice, mix, f"waiting{number}") for number in range(waiting)]
    return pods + [obj for each in pods for obj in volumes.ephemeral_claims(dice, each)]


def _placed(dice, mix, name, start):
    made = _pod(dice, mix, name)
    made["spec"] |= {"nodeName": "gone" if dice.chance(0.02) else dice.choice(dice.nodes)}
    made["spec"] |= dice.maybe(0.6, {"priorityClassName": dice.pick("low", *_PRIORITIES)})
    made["metadata"] |= dice.maybe(0.1, TERMINATING)
    made["status"] = {
        "phase": dice.pick(*["Running"] * 20, "Pending", "Succeeded", "Failed"),
        "startTime": f"2020-01-01T00:{start // 60:02}:{start % 60:02}Z",
    }
    if dice.chance(0.15):
        made["status"] |= resources.random_resize(dice, made["spec"])
    return made


def _waiting(dice, mix, name):
    if not dice.chance(mix.nominated):
        made = _pod(dice, mix, name)
        made["spec"] |= dice.maybe(0.8, {"priorityClassName": dice.pick("high", _NEVER_PREEMPTS, *_PRIORITIES)})
        return made
    # A scheduler forgets a nomination when the pod's own attempt ends in an error or in a search for victims.
    made = _pod(dice, replace(mix, volumes=0, node_rules=0, anti_affinity=0.5), name)
    made["spec"]["priorityClassName"] = _NEVER_PREEMPTS
    return made | {"status": {"nominatedNodeName": dice.choice(dice.nodes)}}


def _pod(dice, mix, name):
    labels, has_volumes = neighbours.random_labels(dice), dice.chance(mix.volumes)
    spec = resources.random_containers(dice, large=dice.chance(mix.large), port_share=mix.ports)
    spec["affinity"] = _affinity(dice, mix, labels)
    if dice.chance(0.7):
        spec["tolerations"] = dice.several(nodes.random_toleration, 4)
    if dice.chance(mix.node_rules / 2):
        spec["nodeSelector"] = nodes.random_node_selector(dice)
    if dice.chance(mix.spread):
        spec["topologySpreadConstraints"] = neighbours.random_spread(dice, labels, mix.hard_spread)
    if has_volumes:
        spec["volumes"] = volumes.random_volumes(dice)
    return pod(name, "default" if has_volumes else dice.namespace(), labels=labels, **spec)


def _affinity(dice, mix, labels):
    def term(dice):
        return neighbours.random_affinity_term(dice, labels)

    def weighted(field, make):
        return dice.several(lambda dice: {"weight": dice.randint(1, 100), field: make(dice)}, 3)

    affinity = {
        "nodeAffinity": dice.maybe(mix.node_rules, {REQUIRED: {"nodeSelectorTerms": nodes.random_required_terms(dice)}})
        | dice.maybe(mix.preferences, {PREFERRED: weighted("preference", nodes.random_term)})
    }
    for field, share in (("podAffinity", mix.affinity), ("podAntiAffinity", mix.anti_affinity)):
        affinity[field] = dice.maybe(share, {REQUIRED: dice.several(term, dice.pick(1, 2))})
        affinity[field] |= dice.maybe(mix.preferences / 2, {PREFERRED: weighted("podAffinityTerm", term)})
    return {field: rules for field, rules in affinity.items() if rules}
