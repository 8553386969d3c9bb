"""Nodes, and the parts of a pod that choose among them."""

from tests.scheduler.generator.dice import BETA_ZONE_LABEL, GPU, IMAGE_SIZES, REGION_LABEL, ZONES
from tests.support.objects import node, requirement, taint
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL

_LABELS = {
    ZONE_LABEL: ZONES,
    "rack": ("r1", "r2", "r3", "r4"),
    "disk": ("ssd", "ssd", "hdd", ""),
    "generation": ("1", "04", "7", "12", "new"),
}
_TAINTS = (
    "dedicated=a:NoSchedule",
    "dedicated=b:NoExecute",
    "dedicated=a:PreferNoSchedule",
    "spot:NoSchedule",
    "spot=true:PreferNoSchedule",
    "slow:PreferNoSchedule",
    "node.kubernetes.io/unschedulable:NoSchedule",
    "node.kubernetes.io/not-ready:NoExecute",
)


def random_node(dice, name):
    labels = dice.maybe(0.85, {key: dice.choice(values) for key, values in _LABELS.items()})
    labels |= dice.maybe(0.25, {BETA_ZONE_LABEL: dice.choice(ZONES), REGION_LABEL: dice.pick("east", "west")})
    if ZONE_LABEL in labels and "rack" in labels:
        labels["topology.ebs.csi.aws.com/zone"] = labels[ZONE_LABEL]
    labels |= dice.maybe(0.1, {HOSTNAME_LABEL: dice.pick(f"host-{name}", *dice.nodes[:2])})
    made = node(
        name,
        labels=labels,
        taints=dice.some(_TAINTS, 3) if dice.chance(0.45) else (),
        cpu=dice.pick("2", "3500m", "4", "8"),
        memory=dice.pick("4Gi", "8G", "16Gi"),
        pods=dice.pick(3, 6, 110, 110, 110, 110),
        resources=dice.maybe(0.6, {GPU: dice.pick("0", "2", "4"), "ephemeral-storage": "9Gi", "hugepages-2Mi": "8Mi"}),
        unschedulable=dice.chance(0.15),
    )
    if dice.chance(0.04):
        del made["metadata"]["labels"][HOSTNAME_LABEL]
    made["status"]["images"] = [
        {"names": [image], "sizeBytes": size} for image, size in dice.maybe(0.5, IMAGE_SIZES).items()
    ]
    return made


def random_toleration(dice):
    if dice.chance(0.3):
        return {"operator": "Exists"} | dice.maybe(0.4, {"effect": dice.pick("NoSchedule", "NoExecute")})
    model = taint(dice.choice(_TAINTS))
    made = {"key": model["key"]} | dice.maybe(0.6, {"effect": model["effect"]})
    if dice.chance(0.4):
        return made | {"operator": "Exists"}
    return made | dice.maybe(0.5, {"operator": "Equal"}) | dice.maybe(0.8, {"value": model.get("value", "")})


def random_node_selector(dice):
    return {key: dice.choice(_LABELS[key]) for key in dice.some(_LABELS, dice.pick(1, 1, 2))}


def random_expression(dice):
    if dice.chance(0.2):
        return requirement("generation", dice.pick("Gt", "Lt"), dice.pick("0", "4", "07", "12"))
    key, operator = dice.choice(list(_LABELS)), dice.pick("In", "In", "NotIn", "Exists", "DoesNotExist")
    return requirement(key, operator, *(dice.some(_LABELS[key], 3) if operator.endswith("In") else ()))


def random_name_field(dice):
    return requirement("metadata.name", dice.pick("In", "In", "In", "NotIn"), dice.pick("gone", *dice.nodes))


def random_term(dice):
    if dice.chance(0.05):
        return {}
    term = {"matchExpressions": dice.several(random_expression)}
    return term | dice.maybe(0.1, {"matchFields": [random_name_field(dice)]})


def random_required_terms(dice):
    if dice.chance(0.3):
        return dice.several(_term_by_name)
    unparsable = {"matchExpressions": [requirement("generation", "Gt", "new")]}
    return dice.several(random_term) + [unparsable] * dice.chance(0.08)


def _term_by_name(dice):
    fields = dice.several(random_name_field, dice.pick(1, 2))
    return {"matchFields": fields} | dice.maybe(0.2, {"matchExpressions": [random_expression(dice)]})
