import json
import re

import pytest

from tests.fleet.scope.conftest import Member
from tests.fleet.scope.neighbours import HOST, NAMESPACE, NOW, THEIRS, VALUE, host
from tests.support.databases import new_store
from tests.support.objects import deployment, node, pod
from tests.support.service import put
from whypod.core.errors import InvalidInputError
from whypod.fleet.questions.feed import taint_events, wait_events
from whypod.fleet.scope.scope import Scope
from whypod.history.spans import SpanFilter
from whypod.history.waits import WaitFilter
from whypod.store.feed.events import write_cursor

EXPLAIN = """query ($name: String!) { cluster(name: "prod") {
    workload(kind: "Deployment", namespace: "shop", name: $name) { explanation {
        summary
        preemption { victimCount victims { pod { name } } }
        fixes { description verified commands patches { jsonPatch } }
        groups { blockers { message ... on PortBlocker { podCount pods { name } } } }
    } } } }"""
COUNTS = """{
    clusters { name pods { totalCount }
        node(name: "ironhost-2") { pods { totalCount } resources { resource requested { text } } } }
    pendingPods { totalCount } pendingWorkloads { totalCount } waits { totalCount } evictions { totalCount }
    taintHistory(filter: {key: "dedicated"}) { totalCount }
    search(text: "api") { totalCount }
    reports { evictions(groupBy: []) { items { count } } }
}"""


def explanation(caller, name):
    return caller.query(EXPLAIN, name=name)["cluster"]["workload"]["explanation"]


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("port", "host port 80/TCP is held by a pod in another namespace"),
        (
            "repelled",
            "the anti-affinity of a pod in another namespace rules out sharing a node with pods that have app=repelled",
        ),
        ("large", "used by a pod in another namespace (3"),
        ("urgent", "by evicting a pod in another namespace, of lower priority."),
        ("trainer", "its DaemonSet in another namespace is kept off its nodes"),
        ("unbound", "it is reserved for a claim in another namespace"),
    ],
)
def test_a_team_is_told_that_something_is_in_its_way(member, name, sentence):
    assert sentence in explanation(member("shop"), name)["summary"]


def test_the_pods_in_the_way_are_counted_and_not_listed(member):
    team = member("shop")

    assert explanation(team, "urgent")["preemption"] == {"victimCount": 1, "victims": []}
    [blocker] = explanation(team, "port")["groups"][0]["blockers"]
    assert (blocker["podCount"], blocker["pods"]) == (1, [])


def test_what_one_scope_was_told_is_not_remembered_for_another(member):
    fleet = member("all").fleet

    def summary(scope):
        pod = fleet.request_context(Scope(frozenset([scope]))).cluster("prod").pod("shop", "port-1")
        return pod.explanation().review.evaluation.groups[0].evidence[0][1].message

    assert [THEIRS in summary(scope) for scope in ("all", "shop", "all")] == [True, False, True]


def test_lists_and_sums_count_only_the_scope(member_on_each_database):
    answer = member_on_each_database("shop").query(COUNTS)
    [cluster] = answer.pop("clusters")

    assert answer == {
        "pendingPods": {"totalCount": 13},
        "pendingWorkloads": {"totalCount": 16},  # Three lack pods, and have none that is pending.
        "waits": {"totalCount": 14},
        "evictions": {"totalCount": 1},
        "taintHistory": {"totalCount": 2},
        "search": {"totalCount": 0},
        "reports": {"evictions": {"items": [{"count": 1}]}},
    }
    assert (cluster["name"], cluster["pods"]["totalCount"], cluster["node"]["pods"]["totalCount"]) == ("prod", 16, 1)
    assert {"resource": "cpu", "requested": {"text": "3"}} in cluster["node"]["resources"]


@pytest.mark.parametrize(
    ("scopes", "expected"),
    [
        ([{"namespaces": ["sho*"], "clusters": ["prod"]}], {"prod shop", f"prod {NAMESPACE}"}),
        ([{"namespaces": ["sho"]}, {"namespaces": ["*p"], "clusters": ["*-*"]}], {f"prod-{THEIRS} shop"}),
        ([{"namespaces": ["shop"], "cluster_selector": "env=live"}], {"prod shop"}),
        (
            [{"namespaces": [NAMESPACE], "clusters": ["prod"]}, {"namespaces": ["shop"], "clusters": ["prod-*"]}],
            {f"prod {NAMESPACE}", f"prod-{THEIRS} shop"},
        ),
    ],
)
def test_scopes_add_up_cluster_by_cluster(member_on_each_database, scopes, expected):
    named = {f"scope-{number}": each for number, each in enumerate(scopes)}
    caller = member_on_each_database(*named, scopes=named, clusters={"prod": {"labels": {"env": "live"}}})
    answer = caller.query(
        "{ pendingPods { items { clusterName namespace } } workloads { items { clusterName namespace } } }"
    )

    for page in answer.values():
        assert {" ".join(item.values()) for item in page["items"]} == expected


def test_what_lies_outside_reads_like_what_does_not_exist(member):
    team = member("shop")
    ask = "query ($name: String!) { cluster(name: $name) { name } }"
    hidden, absent = (team.error(ask, name=name) for name in (f"prod-{THEIRS}", "prod-other"))

    assert hidden == (absent[0], absent[1].replace("other", THEIRS))


def test_a_manifest_for_another_namespace_is_refused(member):
    ask = "query ($file: String!) { checkManifest(manifest: $file) { placements { name } } }"

    code, message = member("shop").error(ask, file=json.dumps(deployment("new", NAMESPACE)))
    assert (code, message.partition(".")[0]) == ("FORBIDDEN", f"The namespace {NAMESPACE} is outside your scope")


def test_a_what_if_counts_the_scope_and_says_so(member):
    ask = '{ cluster(name: "prod") { whatIf(changes: {selector: "pool=room", drain: true}) { summary } } }'
    whole, own = (member(scope).query(ask)["cluster"]["whatIf"]["summary"] for scope in ("all", "shop"))

    assert "evicts 2 pods" in whole
    assert "evicts 1 pod." in own
    assert "Pods in others may be hit too." in own


def test_events_are_those_of_the_scope(member_on_each_database):
    request_context = member_on_each_database("redacted").fleet.request_context(Scope(frozenset(["redacted"])))
    waits = wait_events(request_context, WaitFilter(), write_cursor("wait", {})).items
    taints = taint_events(request_context, SpanFilter(), write_cursor("taint", {})).items

    assert {event.subject[0].pod.workload.namespace for event in waits} == {"shop"}
    assert not re.search(f"{HOST}|{VALUE}", repr(waits))
    assert {(event.subject.cluster, event.subject.taint.value) for event in taints} == {("prod", "***")}
    assert HOST not in repr(taints)


def test_a_fix_for_a_hidden_value_tolerates_any_and_needs_no_hidden_name(member):
    toleration, *others = explanation(member("redacted"), "tainted")["fixes"]
    [removal] = [fix for fix in others if fix["description"].startswith("Remove the taint dedicated=***")]

    assert toleration["verified"]
    assert '"Exists"' in toleration["patches"][0]["jsonPatch"]
    assert (removal["patches"], removal["commands"]) == ([], [])
    assert "ask whoever runs the cluster" in removal["description"]


def test_an_alias_is_a_name_that_another_process_understands(member_on_each_database):
    listed = member_on_each_database("redacted").query(
        '{ cluster(name: "prod") { nodes(selector: "pool=ports") { items { name } } } }'
    )
    [[name]] = (item.values() for item in listed["cluster"]["nodes"]["items"])
    ask = """query ($name: String!) {
        taintHistory(filter: {nodeName: $name}) { totalCount } search(text: $name) { items { name } }
        cluster(name: "prod") { node(name: $name) { pool } }
    }"""

    assert name != host("ports")
    assert member_on_each_database("redacted").query(ask, name=name) == {
        "taintHistory": {"totalCount": 3},
        "search": {"items": [{"name": name}]},
        "cluster": {"node": {"pool": "ports"}},
    }


def test_a_search_finds_no_static_pod_by_a_part_of_its_name(member_on_each_database):
    ask = '{ search(text: "etcd") { totalCount } }'
    counts = [member_on_each_database(scope).query(ask)["search"]["totalCount"] for scope in ("all", "redacted-fleet")]

    assert counts == [1, 0]


def test_reports_sum_over_hidden_values_and_seal_their_cursors(member_on_each_database):
    caller = member_on_each_database("redacted-fleet")
    ask = """query ($after: String) { reports(clusters: "prod") { taints(groupBy: [TAINT], first: 2, after: $after) {
        items { group { taint } } pageInfo { endCursor } } } }"""
    first = caller.query(ask)["reports"]["taints"]
    second = caller.query(ask, after=first["pageInfo"]["endCursor"])["reports"]["taints"]

    assert [item["group"]["taint"] for item in first["items"] + second["items"]] == [
        *("dedicated=***:NoSchedule", "broken=***:NoExecute", "flaky=***:PreferNoSchedule")
    ]
    assert member_on_each_database("all").error(ask, after=first["pageInfo"]["endCursor"])[0] == "INVALID_INPUT"
    assert caller.error(ask, after="x")[0] == "INVALID_INPUT"


def test_a_hidden_value_cannot_be_filtered_by(member):
    assert member("redacted").error('{ taintHistory(filter: {value: "x"}) { totalCount } }')[0] == "FORBIDDEN"


@pytest.mark.parametrize(
    ("names", "is_hidden"),
    [(["shop", "redacted"], True), (["shop", "redacted-fleet"], True), (["all", "redacted"], False)],
)
def test_only_a_scope_over_the_whole_fleet_lifts_what_another_hides(member, names, is_hidden):
    answer = member(*names).query('{ cluster(name: "prod") { nodes { items { name } } } }')

    assert (HOST not in str(answer)) is is_hidden


def test_a_bad_cluster_selector_is_named_at_the_start(member):
    with pytest.raises(InvalidInputError, match=r"scopes\.team\.cluster_selector"):
        member("team", scopes={"team": {"namespaces": ["a"], "cluster_selector": "env in ("}})


def test_several_pods_of_others_that_fill_a_node_are_counted(tmp_path):
    theirs = [pod(f"{THEIRS}-{number}", NAMESPACE, on="small") for number in range(3)]
    with new_store(tmp_path) as store:
        put(store, "prod", NOW, node("small", pods=3), *theirs, pod("late", "shop"))
        answer = Member(store, "shop").query("{ pendingPods { items { explanation { summary } } } }")

    assert "what it has is used by 3 pods in other namespaces" in str(answer)
