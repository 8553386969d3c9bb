import pytest

from tests.advice.helpers import explain, explain_p, offered
from tests.advice.public_reports.report import GPU, daemon
from tests.support.autoscalers import node_pool
from tests.support.objects import anti_affinity, deployment, node, pod, pod_affinity, pod_of, spread, workload
from whypod.kube.nodes import ZONE_LABEL


@pytest.mark.parametrize(
    ("spec", "action"),
    [
        ({"nodeSelector": {"kubernetes.io/arch": "arm64"}}, "add a node with kubernetes.io/arch=arm64"),
        ({"topologySpreadConstraints": [spread({"a": "b"}, "rack")]}, "give the nodes the label rack"),
        ({"affinity": pod_affinity({"app": "db"})}, "first get a pod with app=db running"),
        ({"requests": {"hugepages-2Mi": "4Mi"}}, "set aside hugepages-2Mi on a node, and restart its kubelet"),
    ],
)
def test_what_exists_nowhere_can_be_supplied(spec, action):
    assert (action, "MEDIUM", False) in offered(explain_p(node("a"), pod("p", **spec)))


def test_a_typo_is_not_to_be_supplied():
    fixes = offered(explain_p(node("a", labels={"pool": "general"}), pod("p", nodeSelector={"pool": "genral"})))
    assert not [action for action, _, _ in fixes if action.startswith("add a node")]


def test_more_replicas_than_nodes_can_be_scaled_down():
    web = deployment("web", replicas=3, affinity=anti_affinity({"app": "web"}))
    running = [pod_of(web, f"on-{name}", on=name) for name in "ab"]
    fixes = offered(explain_p(node("a"), node("b"), web, *running, pod_of(web, "p")))
    assert ("scale it to 2 replicas", "MEDIUM", False) in fixes


def fix_starting(words, explanation):
    return next((fix for fix in explanation.fixes if fix.action.startswith(words)), None)


def evicted_by(fix):
    return [name for each in fix.side_effects if each.kind.name == "PODS_EVICTED" for name in each.pod_names]


def test_a_higher_priority_names_the_pods_that_it_evicts():
    owner, waiting = daemon("a", cpu="1")
    others = pod("kept", on="a", cpu="2", priority=10), pod("victim", on="a", cpu="2")
    fix = fix_starting("give the DaemonSet a higher priority", explain(waiting, owner, node("a"), *others))
    assert evicted_by(fix) == ["default/victim"]


def test_a_higher_priority_is_not_offered_against_pods_that_cannot_be_preempted():
    owner, waiting = daemon("a", cpu="1")
    critical = pod("critical", on="a", cpu="4", priority=2_000_001_000)
    assert not fix_starting("give the DaemonSet a higher priority", explain(waiting, owner, node("a"), critical))


def test_raising_max_pods_is_tried_on_a_node_that_is_over_its_limit():
    fix = fix_starting("raise", explain_p(node("a", pods=1), pod("x", on="a"), pod("y", on="a"), pod("p")))
    assert fix.attempt.evaluation.feasible_count == 1


@pytest.mark.parametrize(("waiting", "evicted"), [(2, []), (0, ["default/db-2"])])
def test_scaling_a_stateful_set_down_stops_its_last_pod(waiting, evicted):
    db = workload("StatefulSet", "db", replicas=3, affinity=anti_affinity({"app": "db"}))
    running = [pod_of(db, f"db-{n}", on=name) for n, name in zip({0, 1, 2} - {waiting}, "ab", strict=True)]
    explanation = explain(pod_of(db, f"db-{waiting}"), db, node("a"), node("b"), *running)
    assert evicted_by(fix_starting("scale it to 2", explanation)) == evicted


def test_a_device_plugin_alone_is_not_offered_to_a_pod_that_selects_no_node():
    asking = pod("p", nodeSelector={"team": "ml"}, requests={GPU: "1"}, limits={GPU: "1"})
    first, *others = explain_p(node("a"), asking).fixes
    assert first.action == f"add a node with team=ml, whose device plugin advertises {GPU}"
    assert all("team=ml" in fix.action for fix in others)


@pytest.mark.parametrize(
    "objects",
    [
        [node("a"), node("b"), pod("x", on="a", cpu="3020m"), pod("y", on="b", cpu="4"), pod("p", cpu="1")],
        [node("a", labels={"kubernetes.io/arch": "amd64"}), pod("p", nodeSelector={"kubernetes.io/arch": "arm64"})],
    ],
)
def test_a_node_that_would_help_comes_before_even_a_small_concession(objects):
    assert explain_p(*objects).fixes[0].action.startswith("add a node")


@pytest.mark.parametrize(
    "rule",
    [
        {"affinity": anti_affinity({"app": "web"}, ZONE_LABEL)},
        {"topologySpreadConstraints": [spread({"app": "web"}, ZONE_LABEL, minDomains=3)]},
    ],
)
def test_a_further_zone_comes_before_relaxing_the_rule_that_needs_one(rule):
    web = deployment("web", replicas=3, **rule)
    running = [each for name in "ab" for each in (node(name, zone=name), pod_of(web, f"web-{name}", on=name))]

    assert explain_p(web, *running, pod_of(web, "p")).fixes[0].action == "add a node in a further zone"


def test_a_pool_of_one_node_grows_before_replicas_are_given_up():
    web = deployment("web", replicas=2, affinity=anti_affinity({"app": "web"}))
    only = node("a", labels={"cloud.google.com/gke-nodepool": "main"})
    explanation = explain_p(only, web, pod_of(web, "first", on="a"), pod_of(web, "p"))
    assert explanation.fixes[0].action == "add a node to pool main"


def test_a_pool_is_mended_before_the_system_nodes_are_used_although_there_are_no_others():
    system = node("system", taints=["CriticalAddonsOnly=true:NoSchedule"])
    explanation = explain_p(system, node_pool("general", replicas=0), pod("p"))
    assert explanation.fixes[0].action == "in NodePool general, raise replicas from 0 to 1"


@pytest.mark.parametrize("is_auto_mode", [True, False])
def test_karpenters_instance_label_is_corrected_only_in_auto_mode(is_auto_mode):
    asking = pod("p", nodeSelector={"karpenter.k8s.aws/instance-family": "c5"})
    first = explain_p(node("a"), node_pool("general", auto=is_auto_mode), asking).fixes[0]
    assert ("to eks.amazonaws.com/instance-family=c5" in first.action) == is_auto_mode
