"""Generated node names and taint values reach no caller whose scope hides them, and its verdicts stay the same."""

import base64
import json
import re

import pytest

from tests.fleet.scope.conftest import Member
from tests.fleet.scope.generated import SERVER_LABEL, Generated
from tests.fleet.scope.test_every_field import ARGUMENTS
from tests.fleet.scope.test_every_route import routes_that_say
from tests.fleet.scope.walking import SCHEMA, Walk
from tests.ingest.recorder.watching import at
from tests.support.databases import new_store
from tests.support.objects import deployment
from whypod.fleet.fleet import Fleet
from whypod.notify.notifier import Notifier
from whypod.settings import Settings

SCOPES = {
    "redacted": {"namespaces": ["*"], "node_names": False, "taint_values": False},
    "nameless": {"namespaces": ["*"], "node_names": False},
    "valueless": {"namespaces": ["*"], "taint_values": False},
    "with-team": {"namespaces": ["shop"], "node_names": False, "visible_labels": ["tea*", "kubernetes.io/*"]},
    "without-team": {"namespaces": ["shop"], "node_names": False},
}
CLUSTERS = {"prod": {"admission_plugins": ["PodNodeSelector"]}}


@pytest.fixture(scope="module", params=range(2))
def world(request, tmp_path_factory):
    generated = Generated(request.param)
    with new_store(tmp_path_factory.mktemp("generated")) as store:
        generated.write_history(store)
        generated.member = lambda *names, **more: Member(store, *names, scopes=SCOPES, clusters=CLUSTERS, **more)
        yield generated


def fields_that_match(pattern, caller):
    """By name, each with an example. Cursors are decoded."""
    arguments = ARGUMENTS | {
        "Query.search": [f'text: "{text}"' for text in ("api", "etcd", "zq")],
        "Query.checkManifest": [f"manifest: {json.dumps(json.dumps(deployment('new', 'shop', cpu='64')))}"],
        "Cluster.whatIf": ['changes: {selector: "pool=ports", drain: true}'],
    }
    walk, found = Walk(arguments), {}

    def look(value, field):
        if isinstance(value, dict):
            for name, each in value.items():
                look(each, re.sub(r"_\d+$", "", name))
        elif isinstance(value, list):
            for each in value:
                look(each, field)
        elif isinstance(value, str):
            text = repr(base64.urlsafe_b64decode(value + "==")) if field.endswith("endCursor") else value
            if re.search(pattern, text):
                found.setdefault(field, text)

    answer = caller.answer(walk.document(SCHEMA.query_type, walk.selections(SCHEMA.query_type)))
    assert answer["data"], answer["errors"][0]
    assert {error["extensions"]["code"] for error in answer.get("errors", ())} <= {"NOT_FOUND", "INVALID_INPUT"}
    look(answer, "")
    return found


@pytest.mark.slow
def test_no_field_has_them_though_many_do_for_the_whole_fleet(world):
    assert set(fields_that_match(world.secrets, world.member("all"))) >= {
        *("Explanation_summary", "Finding_message", "Wait_reportedMessage", "WaitCause_detail", "Label_value"),
        *("Cluster_staleReason", "Gap_reason", "UnreadableKind_reason", "TaintSpan_addedByManager", "Workload_name"),
        "PageInfo_endCursor",
    }
    assert fields_that_match(world.secrets, world.member("redacted")) == {}


@pytest.mark.slow
@pytest.mark.parametrize("world", [0], indirect=True)
def test_no_route_has_them(world):
    assert routes_that_say([world.secrets.pattern], world.member, "redacted") == {}


def test_hiding_one_of_the_two_shows_the_other(world):
    ask = """{ cluster(name: "prod") { nodes { items { name labels { value } taints { value } } } }
        waits { items { reportedMessage cause { detail } } } pendingPods { items { explanation { summary } } } }"""
    nameless, valueless = (json.dumps(world.member(scope).query(ask)) for scope in ("nameless", "valueless"))

    assert set(world.secrets.findall(nameless)) == {world.value}
    assert world.value not in valueless
    assert all(name in valueless for name in world.names)


@pytest.mark.slow
def test_subscriptions_have_none(world):
    walk, root = Walk(ARGUMENTS), SCHEMA.subscription_type
    for selection, count in zip(walk.selections(root), (1, 1, 1), strict=True):
        shown, hidden = (
            world.member(each).events(walk.document(root, [selection]), count) for each in ("all", "redacted")
        )

        assert world.secrets.search(shown)
        assert "event: next" in hidden
        assert not world.secrets.search(hidden)


@pytest.mark.parametrize("seed", range(3))
def test_notifications_have_none(tmp_path, seed):
    events = ["stuck", "uncatalogued_taint"]
    rules = {
        scope: {"destinations": [scope], "scope": scope, "events": events, "stuck_minutes": 1, "include_placed": True}
        for scope in ("all", "redacted")
    }
    destinations = {scope: {"type": "slack", "url": "http://127.0.0.1/unused"} for scope in rules}
    settings = Settings(scopes=SCOPES, notifications={"destinations": destinations, "rules": rules})
    generated, queued = Generated(seed), {scope: [] for scope in rules}
    with new_store(tmp_path) as store:
        outbox = store.outbox

        def notify(moment):
            for scope, notices in queued.items():
                Notifier(Fleet(store, settings, lambda: at(moment)), outbox, scope).advance()
                while message := outbox.claim(scope, at(moment), 0):
                    outbox.remove(message)
                    notices.append(json.loads(message.body))

        generated.write_history(store, after_start=lambda: notify(5))
        notify(600)

    assert [each["type"] for each in queued["redacted"]] == [each["type"] for each in queued["all"]]
    assert {each["type"] for each in queued["all"] if generated.secrets.search(str(each))} >= {"workload.stuck"}
    assert not generated.secrets.search(str(queued["redacted"]))


def test_verdicts_are_those_of_the_whole_fleet(world):
    ask = """{ pendingWorkloads { totalCount items { explanation {
        verdict feasibleNodeCount groups { nodeCount blockers { rule } } } } } }"""
    shown, hidden = (world.member(scope).query(ask)["pendingWorkloads"] for scope in ("all", "redacted"))

    def comparable(page):
        found = [each["explanation"] for each in page["items"]]
        return [each | {"groups": sorted(map(json.dumps, each["groups"]))} for each in found]

    assert {each["explanation"]["verdict"] for each in shown["items"]} >= {"UNKNOWN", "UNSCHEDULABLE", "PLACED"}
    assert comparable(hidden) == comparable(shown)


def test_what_a_caller_writes_about_labels_means_the_same_as_for_the_whole_fleet(world):
    """It may write the real value or the alias, also to a process that has not given the alias out."""
    ask = """query ($selector: String!, $label: String!, $manifest: String!) {
        taintHistory(filter: {clusters: "prod", nodeSelector: $selector}) { totalCount }
        cluster(name: "prod") {
            nodes(selector: $selector) { totalCount }
            whatIf(changes: {selector: $selector, labels: [$label], taints: "dedicated-"}) { summary }
        }
        checkManifest(manifest: $manifest, clusters: "prod") { placements { explanation { feasibleNodeCount } } } }"""
    tainted = '{ cluster(name: "prod") { nodes(selector: "owner") { items { labels { key value } } } } }'
    [node] = world.member("redacted").query(tainted)["cluster"]["nodes"]["items"]
    [alias] = (each["value"] for each in node["labels"] if each["key"] == SERVER_LABEL)

    def answer(scope, value):
        manifest = deployment("new", "shop", nodeSelector={SERVER_LABEL: value}, tolerations=["dedicated:"])
        label = f"example.com/rack={world.gone}"
        found = world.member(scope).query(
            ask, selector=f"{SERVER_LABEL}={value}", label=label, manifest=json.dumps(manifest)
        )
        found["cluster"]["whatIf"] = re.findall(r"\b\d+ (?:waiting )?pods?", found["cluster"]["whatIf"]["summary"])
        return found

    expected = answer("all", world.names[0])
    assert expected["taintHistory"] == expected["cluster"]["nodes"] == {"totalCount": 1}
    assert expected["cluster"]["whatIf"]
    assert answer("redacted", alias) == answer("redacted", world.names[0]) == expected


@pytest.mark.parametrize(
    ("scopes", "shown"),
    [(["without-team"], {"pool"}), (["with-team"], {"pool", "team"}), (["with-team", "without-team"], {"pool"})],
)
def test_labels_are_shown_by_allow_list(world, scopes, shown):
    ask = '{ cluster(name: "prod") { nodes { items { labels { key value } } } } }'
    labels = [each for node in world.member(*scopes).query(ask)["cluster"]["nodes"]["items"] for each in node["labels"]]

    assert {each["key"] for each in labels if not re.fullmatch("(node|value)-[0-9a-f]{12}", each["value"])} == shown


def test_pending_pods_can_be_paged_past_a_static_pod(world):
    ask = """query ($after: String) {
        pendingPods(first: 1, after: $after) { totalCount items { name } pageInfo { endCursor } } }"""
    caller, names, after = world.member("redacted"), [], None
    while (page := caller.query(ask, after=after)["pendingPods"])["items"]:
        names.append(page["items"][0]["name"])
        after = page["pageInfo"]["endCursor"]

    assert len(set(names)) == len(names) == page["totalCount"]
    assert [name for name in names if re.fullmatch("etcd-node-[0-9a-f]{12}", name)]
