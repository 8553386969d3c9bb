"""A field that is added later is asked for here by itself."""

import json
import re

import pytest
from graphql import is_introspection_type, is_object_type

from tests.fleet.scope.neighbours import HOST, NAMESPACE, REFUSAL, THEIRS, USER, VALUE, host
from tests.fleet.scope.walking import SCHEMA, Walk
from tests.ingest.recorder.watching import at
from tests.support.objects import anti_affinity, deployment
from whypod.core.time import format_time
from whypod.store.feed.events import write_cursor

EARLIER = json.dumps(format_time(at(25)))
MANIFESTS = [
    deployment("new", "shop", host_port=80, cpu="2", affinity=anti_affinity({"tier": "db"}, namespaceSelector={})),
    deployment("new", "shop", nodeSelector={"pool": "kept"}, claims=["data"]),
    deployment("new", "shoprivsl"),
]
OF_PODS = ["", "groupBy: [DAY, CLUSTER, POOL, WORKLOAD, TAINT]", "groupBy: [TEAM]"]
ARGUMENTS = {
    "Query.cluster": [f'name: "prod", at: {EARLIER}', 'name: "prod-rivsl"'],
    "Query.search": [f'text: "{text}"' for text in ("api", "brief-1", "host-0")],
    "Query.pendingPods": ["", f"at: {EARLIER}"],
    "Query.checkManifest": [f"manifest: {json.dumps(json.dumps(each))}" for each in MANIFESTS],
    "Query.explainMessage": [
        f'cluster: "prod", text: "{REFUSAL.replace(VALUE, "x")}"',
        'cluster: "prod", text: "0/7 nodes are available: 1 node(s) had untolerated taint(s), 6 Insufficient cpu."',
        'cluster: "prod", text: "1s Warning FailedMount pod/agent-1 Unable to attach or mount volumes: timed out"',
    ],
    "Cluster.pod": [f'namespace: "{NAMESPACE}", name: "{THEIRS}-db"'],
    "Cluster.workload": [f'kind: "Deployment", namespace: "{NAMESPACE}", name: "{THEIRS}-api"'],
    "Cluster.node": [f'name: "{host("ports")}"'],
    "Explanation.whyNot": ['node: "-"'],
    "Cluster.diff": [f"since: {json.dumps(format_time(at(1)))}"],
    "Cluster.whatIf": [
        'changes: {selector: "pool in (victim, room, repel)", drain: true}',
        'changes: [{selector: "pool=ports", taints: "new:NoSchedule"}, {selector: "pool=gpu", remove: true},'
        ' {selector: "pool=kept", taints: "dedicated-"}]',
    ],
    "Subscription.waitEvents": [f'after: "{write_cursor("wait", {})}"'],
    "Subscription.stageEvents": [f'after: "{write_cursor("stage", {})}"'],
    "Subscription.taintEvents": [f'after: "{write_cursor("taint", {})}"'],
    "Reports.waits": OF_PODS,
    "Reports.stages": ["", "groupBy: [DAY, CLUSTER, WORKLOAD, STAGE, CAUSE, DETAIL]"],
    "Reports.evictions": OF_PODS,
    "Reports.flapping": ["groupBy: [NODE, TAINT]"],
    "Reports.taints": ["groupBy: [CLUSTER, TAINT]"],
}


@pytest.fixture(scope="module")
def queries():
    walk = Walk(ARGUMENTS)
    selections = walk.selections(SCHEMA.query_type)
    # Its refusal would take the other answers with it.
    apart = [[each] for each in selections if each[0] == "checkManifest"]
    found = [walk.document(SCHEMA.query_type, each) for each in ([s for s in selections if [s] not in apart], *apart)]
    walk.document(SCHEMA.subscription_type, walk.selections(SCHEMA.subscription_type))
    kinds = (each for each in SCHEMA.type_map.values() if is_object_type(each) and not is_introspection_type(each))
    assert {f"{kind.name}.{name}" for kind in kinds for name in kind.fields} == walk.fields
    return found


def places_of(words, caller, queries):
    """The fields in whose text one of the words stands, each with an example."""
    places = {}

    def look(value, field):
        if isinstance(value, dict):
            for name, each in value.items():
                look(each, name)
        elif isinstance(value, list):
            for each in value:
                look(each, field)
        elif isinstance(value, str) and any(word in value for word in words):
            places.setdefault(re.sub(r"_\d+$", "", field), value)

    for query in queries:
        answer = caller.answer(query)
        codes = {error["extensions"]["code"] for error in answer.get("errors", ())}
        assert codes <= {"NOT_FOUND", "FORBIDDEN", "INVALID_INPUT"}, answer["errors"][0]
        assert answer["data"] or "checkManifest" in query
        look(answer, "")
    return places


@pytest.mark.slow
def test_the_whole_fleet_shows_the_other_team_all_over_the_schema(member, queries):
    places = places_of([THEIRS], member("all"), queries)

    assert set(places) >= {
        *("Explanation_summary", "Finding_message", "Fix_description", "Patch_name", "Victim_violatedBudgets"),
        *("PortBlocker_message", "PodAffinityBlocker_selector", "PodReference_name", "Impact_summary"),
        *("BudgetConflict_name", "Wait_podName", "RecordedEviction_podName", "ReportGroup_namespace"),
        *("ReportGroup_team", "Actor_user"),
        *("Cluster_name", "SearchHit_name", "TaintSpan_clusterName", "UnreadableKind_reason", "message"),
    }


@pytest.mark.slow
def test_one_namespace_shows_no_name_of_another(member, queries):
    assert places_of([THEIRS], member("shop"), queries) == {}


@pytest.mark.slow
def test_hidden_node_names_and_taint_values_stand_nowhere(member, queries):
    assert places_of([HOST, VALUE, USER], member("redacted-fleet"), queries) == {}


@pytest.mark.slow
@pytest.mark.parametrize(("scope", "words"), [("all", []), ("redacted", [THEIRS, HOST, VALUE])])
def test_subscriptions_keep_to_the_scope(member, scope, words):
    walk, root = Walk(ARGUMENTS), SCHEMA.subscription_type
    # Twelve of the team's waits begin, one ends, and eleven workloads stay held. Five taints come and three go.
    counts = {"waitEvents": 13, "stageEvents": 11, "taintEvents": 8}
    text = "".join(member(scope).events(walk.document(root, [each]), counts[each[0]]) for each in walk.selections(root))

    assert '"errors"' not in text
    assert [word for word in (THEIRS, HOST, VALUE) if word not in text] == words
