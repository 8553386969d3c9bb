"""Pods' labels, and the rules by which pods seek and avoid each other."""

from tests.scheduler.generator.dice import APPS, NAMESPACES, TOPOLOGY_KEYS
from tests.support.objects import requirement
from whypod.kube.policies import NAMESPACE_NAME_LABEL


def random_labels(dice):
    others = {"tier": dice.pick("front", "back"), "revision": dice.pick("1", "2")}
    return dice.maybe(0.92, {"app": dice.choice(APPS)}) | dice.maybe(0.6, others)


def random_selector(dice):
    return dice.pick(
        *[{"matchLabels": {"app": dice.choice(APPS)}}] * 6,
        {"matchLabels": {"app": dice.choice(APPS), "tier": "front"}},
        {"matchExpressions": [requirement("app", dice.pick("In", "In", "NotIn"), *dice.some(APPS))]},
        {"matchExpressions": [requirement("tier", dice.pick("Exists", "DoesNotExist"))]},
        {},
    )


def random_affinity_term(dice, labels):
    term = {"topologyKey": dice.choice(TOPOLOGY_KEYS), **_selecting(dice, labels, 0.3)}
    if "matchLabelKeys" in term and dice.chance(0.5):
        term["mismatchLabelKeys"] = term.pop("matchLabelKeys")
    namespace_selector = dice.pick(
        {},
        {"matchLabels": {"team": dice.pick("x", "y")}},
        {"matchExpressions": [requirement("team", "DoesNotExist")]},
        {"matchExpressions": [requirement(NAMESPACE_NAME_LABEL, "NotIn", "default")]},
    )
    return term | dice.maybe(0.2, {"namespaces": dice.some(NAMESPACES), "namespaceSelector": namespace_selector})


def random_spread(dice, labels, hard_share):
    constraints = {}
    for _ in range(dice.pick(1, 1, 2, 3)):
        key, is_hard = dice.choice(TOPOLOGY_KEYS), dice.chance(hard_share)
        policies = {name: dice.pick("Honor", "Ignore") for name in ("nodeAffinityPolicy", "nodeTaintsPolicy")}
        constraints[key, is_hard] = {
            "topologyKey": key,
            "maxSkew": dice.pick(1, 1, 1, 2, 3),
            "whenUnsatisfiable": "DoNotSchedule" if is_hard else "ScheduleAnyway",
            **_selecting(dice, labels, 0.6),
            **dice.maybe(0.4, policies),
            **dice.maybe(0.25 * is_hard, {"minDomains": dice.randint(1, 5)}),
        }
    return list(constraints.values())


def _selecting(dice, labels, own_share):
    if dice.chance(0.04):
        return {}
    is_own = "app" in labels and dice.chance(own_share)
    selector = {"matchLabels": {"app": labels["app"]}} if is_own else random_selector(dice)
    return {"labelSelector": selector} | dice.maybe(0.2, {"matchLabelKeys": dice.some(("revision", "absent"))})
