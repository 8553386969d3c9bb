"""Each test stores a few moments of a cluster, ten minutes apart and ending now, and asks about the pod p."""

import re

import pytest

from tests.advice.helpers import explain_p
from tests.support.objects import deployment, node, pod, pod_of
from tests.support.service import NOW, Client, put
from whypod.advice.context import ClusterPast, TaintAddition
from whypod.core.time import MINUTE, format_time
from whypod.store.store import Store

QUERY = """query($at: DateTime) { cluster(name: "prod", at: $at) { pod(namespace: "default", name: "p") { explanation {
    summary origin { summary feasibleNodeCount changes { kind description } } ending { nodeName summary } } } } }"""
PAY = {"pool": "pay"}
STUCK = pod("p", nodeSelector=PAY)
OTHER = node("other")


@pytest.fixture
def story(database_url):
    with Store.open(database_url) as store:

        def tell(*moments, asked_at=None):
            times = [NOW - 10 * MINUTE * ago for ago in reversed(range(len(moments)))]
            for at, objects in zip(times, moments, strict=True):
                put(store, "prod", at, *objects)
            at = None if asked_at is None else format_time(times[asked_at])
            return Client(store).query(QUERY, at=at)["cluster"]["pod"]["explanation"]

        yield tell


def described(explanation):
    return [(change["kind"], change["description"]) for change in explanation["origin"]["changes"]]


@pytest.mark.parametrize(
    ("afterwards", "kind", "description"),
    [
        ([node("a", labels=PAY, taints=["x=y:NoSchedule"])], "TAINT_ADDED", "taint x=y:NoSchedule was added to a"),
        ([node("a", labels=PAY, unschedulable=True)], "CORDONED", "a cordon was put on a"),
        ([node("a")], "LABEL_CHANGED", "label pool=pay was removed from a"),
        ([node("a", labels={"pool": "web"})], "LABEL_CHANGED", "label pool was changed from pay to web on a"),
        ([], "NODES_REMOVED", "a, the last of pool pay, was removed"),
    ],
)
def test_the_change_that_took_the_nodes_away(story, afterwards, kind, description):
    explanation = story([OTHER, node("a", labels=PAY)], [OTHER, *afterwards], [OTHER, *afterwards, STUCK])
    assert described(explanation) == [(kind, description)]
    assert explanation["origin"]["summary"].startswith(f"What changed: {description} at 11:50 UTC.")
    assert re.search(r"What changed: .*\. With that undone, 1 node would fit\.", explanation["summary"])


def test_a_nearer_change_that_makes_no_difference_is_not_blamed(story):
    tainted, noise = node("a", labels=PAY, taints=["x:NoSchedule"]), node("other", taints=["noise:NoSchedule"])
    explanation = story([OTHER, node("a", labels=PAY)], [OTHER, tainted], [noise, tainted, STUCK])
    assert described(explanation) == [("TAINT_ADDED", "taint x:NoSchedule was added to a")]


def test_two_changes_of_which_neither_is_enough_to_undo(story):
    first, both = node("a", labels=PAY, taints=["x:NoSchedule"]), node("a", taints=["x:NoSchedule"])
    explanation = story([node("a", labels=PAY)], [first], [both, STUCK])
    assert [kind for kind, _ in described(explanation)] == ["TAINT_ADDED", "LABEL_CHANGED"]


def test_the_summary_gives_the_old_value_of_a_changed_taint(story):
    before, after = (node("a", labels=PAY, taints=[f"team={value}:NoSchedule"]) for value in "ab")
    explanation = story([before], [after, pod("p", nodeSelector=PAY, tolerations=["team=a:NoSchedule"])])
    assert "What changed: taint team=a:NoSchedule was changed to team=b:NoSchedule on a" in explanation["summary"]


def test_a_new_template(story):
    old, new = deployment("web"), deployment("web", nodeSelector=PAY)
    explanation = story([OTHER, old], [OTHER, new, pod_of(new, "p")])
    assert described(explanation) == [
        ("TEMPLATE_CHANGED", "the Deployment's template was changed (nodeSelector.pool from unset to pay)")
    ]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({"cpu": "1"}, {"cpu": "9"}, "(containers[app].resources.requests.cpu from 1 to 9)"),
        (
            {"tolerations": ["x=a:NoSchedule"]},
            {"tolerations": ["x=b:NoSchedule"]},
            "(tolerations[0].value from a to b)",
        ),
        ({"tolerations": ["x=a:NoSchedule"]}, {}, '(tolerations lost {"key": "x"'),
    ],
)
def test_a_new_template_gives_the_old_and_new_values(story, before, after, words):
    only = node("a", taints=before.get("tolerations", []))
    old, new = deployment("web", **before), deployment("web", **after)
    new["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example/app:2"
    assert words in described(story([only, old], [only, new, pod_of(new, "p")]))[0][1]


def test_a_taint_whose_value_changed_gives_both(story):
    old, new = (node("a", taints=[f"team={team}:NoSchedule"]) for team in ("pay", "web"))
    explanation = story([old], [new, pod("p", tolerations=["team=pay:NoSchedule"])])
    assert described(explanation) == [
        ("TAINT_ADDED", "taint team=pay:NoSchedule was changed to team=web:NoSchedule on a")
    ]


def test_a_node_that_was_tainted_and_then_deleted(story):
    leaving = node("a", labels=PAY, taints=["retire:NoExecute"])
    explanation = story([OTHER, node("a", labels=PAY)], [OTHER, leaving, STUCK], [OTHER, STUCK])
    assert described(explanation) == [
        ("NODES_REMOVED", "a, the last of pool pay, was tainted retire:NoExecute and then removed")
    ]


def test_a_new_template_of_a_workload_that_was_deleted_before_its_pods(story):
    old, new, kept = deployment("web"), deployment("web", nodeSelector=PAY), deployment("kept")
    waiting = pod_of(new, "p")
    explanation = story([OTHER, kept, old], [OTHER, kept, new, waiting], [OTHER, kept, waiting])
    assert [kind for kind, _ in described(explanation)] == ["TEMPLATE_CHANGED"]


def test_what_stood_at_the_first_sight_is_no_change(story):
    tainted = node("a", labels=PAY, taints=["x:NoSchedule"])
    explanation = story([tainted], [tainted, STUCK])
    assert described(explanation) == []
    assert "No recorded change" in explanation["origin"]["summary"]
    assert "No recorded change" not in explanation["summary"]


def test_a_node_that_was_replaced_took_nothing_away(story):
    busy = [node("b", labels=PAY), pod("big", on="b", cpu="4"), pod("p", cpu="1")]
    assert described(story([node("a", labels=PAY)], [node("b", labels=PAY)], busy)) == []


TAINTED = node("a", labels=PAY, taints=["x:NoSchedule"])
PLACED = pod("p", nodeSelector=PAY, on="a")


@pytest.mark.parametrize(
    ("stuck", "freed", "words"),
    [
        ([TAINTED], [node("a", labels=PAY)], "placed on a once taint x:NoSchedule was removed at 11:50 UTC"),
        ([OTHER], [OTHER, node("a", labels=PAY)], "placed on a once that node had joined at 11:50 UTC"),
        (
            [node("a", labels=PAY, pods=1), pod("q", on="a")],
            [node("a", labels=PAY, pods=1)],
            "placed on a once default/q had left",
        ),
    ],
)
def test_what_ended_the_wait(story, stuck, freed, words):
    explanation = story([*stuck, STUCK], [*freed, STUCK], [*freed, PLACED], asked_at=0)
    assert explanation["ending"]["nodeName"] == "a"
    assert f"The wait ended at 12:00 UTC, after 20 min: it was {words}." in explanation["summary"]


def test_only_the_pod_whose_leaving_made_room_is_named(story):
    small, big, stays = (pod(name, on="a", cpu=cpu) for name, cpu in (("aa", "100m"), ("big", "3"), ("stays", "500m")))
    before, after = [node("a"), small, big, stays, pod("p", cpu="2")], [node("a"), stays, pod("p", cpu="2", on="a")]
    assert story(before, after, asked_at=0)["ending"]["summary"].endswith("once default/big had left.")


def test_a_wait_that_a_new_toleration_ended(story):
    tolerant = pod("p", nodeSelector=PAY, tolerations=["x:NoSchedule"], on="a")
    ending = story([TAINTED, STUCK], [TAINTED, tolerant], asked_at=0)["ending"]
    assert ending["summary"].endswith("once it had been given a toleration for x:NoSchedule.")


def test_a_pod_that_was_seen_being_bound_did_not_bypass_the_scheduler(story):
    summary = story([node("a", labels=PAY), STUCK], [node("a", labels=PAY), PLACED], [TAINTED, PLACED])["summary"]
    assert "It runs on a, but would not be put there now: taint x:NoSchedule" in summary
    assert "nodeName" not in summary


def test_a_change_after_a_gap_is_only_first_seen():
    class Interrupted(ClusterPast):
        since = NOW - 60 * MINUTE

        def gaps(self, since, until):
            return [(NOW - 3 * MINUTE, NOW)] if since < NOW and until > NOW - 3 * MINUTE else []

        def taint_additions(self, taint):
            return [TaintAddition("a", NOW - 3 * MINUTE, NOW, None)]

    assert "(first seen at 12:00 UTC)" in explain_p(TAINTED, STUCK, history=Interrupted()).origin.summary


def test_a_wait_that_a_mended_template_ended(story):
    wrong, right = deployment("web", nodeSelector=PAY), deployment("web")
    waiting = pod_of(wrong, "p")
    ending = story([OTHER, wrong, waiting], [OTHER, right, waiting], [OTHER, right], asked_at=0)["ending"]
    assert ending["nodeName"] is None
    assert "deleted once the Deployment had got a template that fits at 11:50 UTC" in ending["summary"]


def test_a_wait_that_lasts_has_no_ending(story):
    assert story([TAINTED, STUCK], [TAINTED, STUCK], asked_at=0)["ending"] is None


@pytest.mark.parametrize("afterwards", [[TAINTED], [node("a", labels=PAY, unschedulable=True)], [node("a")], []])
@pytest.mark.parametrize(("minutes_waited", "is_late"), [(30, False), (90, True)])
def test_a_change_between_distant_snapshots_gets_no_exact_time(database_url, afterwards, minutes_waited, is_late):
    stuck = pod("p", nodeSelector=PAY, metadata={"creationTimestamp": format_time(NOW - minutes_waited * MINUTE)})
    with Store.open(database_url) as store:
        put(store, "prod", NOW - 60 * MINUTE, OTHER, node("a", labels=PAY))
        put(store, "prod", NOW, OTHER, *afterwards, stuck)
        summary = Client(store).query(QUERY, at=None)["cluster"]["pod"]["explanation"]["origin"]["summary"]
    assert "(first seen at 12:00 UTC)" in summary
    assert ("after the wait began" in summary) == is_late


@pytest.mark.parametrize(
    ("sizes", "asked", "words"),
    [
        ([{"cpu": "8"}, {"cpu": "3500m"}], {"cpu": "6"}, ["cpu fell from 8 to 3500m"]),
        ([{"cpu": "8"}, {"cpu": "5"}, {"cpu": "4"}], {"cpu": "6"}, ["cpu fell from 8 to 4"]),
        (
            [{"cpu": "8", "memory": "32Gi"}, {"cpu": "4", "memory": "16Gi"}],
            {"cpu": "6", "memory": "20Gi"},
            ["cpu fell from 8 to 4", "memory fell from 32Gi to 16Gi"],
        ),
        ([{"example.com/fpga": "2"}, {}], {"example.com/fpga": "1"}, ["example.com/fpga fell from 2 to 0"]),
        ([{"cpu": "5"}, {"cpu": "4"}], {"cpu": "6"}, []),
        ([{"cpu": "2"}, {"cpu": "4"}], {"cpu": "6"}, []),
    ],
)
def test_a_node_that_has_less_allocatable_than_it_had(story, sizes, asked, words):
    versions = [node("a") for _ in sizes]
    for version, size in zip(versions, sizes, strict=True):
        version["status"]["allocatable"] = version["status"]["allocatable"] | size
    explanation = story(*([each] for each in versions), [versions[-1], pod("p", requests=asked)])
    assert sorted(described(explanation)) == [("ALLOCATABLE_REDUCED", f"allocatable {each} on a") for each in words]
    assert all(re.search(rf"{each} on a (\(first seen )?at 11:50 UTC", explanation["summary"]) for each in words)


def test_giving_a_node_back_what_it_had_is_the_first_fix(story):
    summary = story([node("a", cpu="8")], [node("a"), pod("p", cpu="6")])["summary"]
    assert "): bring the allocatable cpu of a back to 8" in summary
