"""The audit webhook: who may post to it, and where the names then show."""

import msgspec
import pytest

from tests.store.spans.test_actors import BARE, T, by, log, watch, who, written
from tests.support.audit import FORMATS
from tests.support.callers import ask, bearer, new_token, refusal
from tests.support.objects import facts, pod
from tests.support.service import Client
from whypod.core.time import format_time
from whypod.fleet.questions.explain import answer_explain
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.kube.snapshot import Listing
from whypod.questions.explain import ExplainQuery

SCOPES = {
    "team": {"namespaces": ["*"]},
    "trusted": {"namespaces": ["default"], "user_names": True},
    "aliased": {"namespaces": ["default"], "user_names": True, "node_names": False},
}
NAMES = """{
  taintHistory { items { addedBy { user } } }
  timeline { items { description actors { user } } }
}"""


@pytest.fixture
def client(store):
    waiting = facts(pod("api", metadata={"creationTimestamp": format_time(T + 5000)}))
    watch(store, "c", [written(T, 5, "x:NoSchedule")], [Listing("Pod", waiting, T + 9000)])
    return Client(store, T + 10_000, access={"tokens": True}, scopes=SCOPES, limits={"body_bytes": 1024})


def post(client, token, *events, cluster="c"):
    body = FORMATS["EventList"](list(events))
    return client.request("POST", f"/audit/{cluster}?timeout=30s", content=body, headers=bearer(token) if token else {})


def answers(client, token):
    """The text of every answer that can name whoever added the taint."""
    pages = ("/api/v1/taints", "/api/v1/timeline", "/api/v1/explain?name=api", "/node?cluster=c&name=a")
    responses = [client.request("GET", path, headers=bearer(token)) for path in (*pages, "/api/v1/report")]
    responses.append(client.request("POST", "/graphql", json={"query": NAMES}, headers=bearer(token)))
    assert [each.status_code for each in responses] == [200] * len(responses)
    return [each.text for each in responses]


@pytest.mark.parametrize("requires_tokens", [True, False])
def test_only_the_clusters_audit_token_may_post(store, client, requires_tokens):
    client = Client(store, T, access={"tokens": requires_tokens})
    others = [None, "whypod_" + "0" * 64, new_token(store), new_token(store, "other", ["audit:other"])]

    assert [post(client, each, by("ana", 5, T)).status_code for each in others] == [401, 401, 403, 403]
    assert who(store) == [(None, None)]


def test_an_audit_token_reads_nothing(store, client):
    token = new_token(store, "audit", ["audit:c"])

    assert refusal(ask(client, token)) == (403, "FORBIDDEN", "This token can only post audit events.")
    assert {client.request("GET", path, headers=bearer(token)).status_code for path in ("/", "/metrics")} == {403}


def test_a_batch_has_its_own_limit_and_keeps_its_good_events(store, client):
    token = new_token(store, "audit", ["audit:c"])

    assert post(client, token, *[by("ana", 5, T)] * 9, {}).json() == {"eventCount": 9, "storedCount": 1, "badCount": 1}
    assert who(store) == [("ana", None)]
    assert post(client, token, {}).status_code == 400


def test_a_late_event_shows_everywhere_but_only_to_scopes_that_may_see_users(store, client):
    tokens = {name: new_token(store, name, [name]) for name in ("all", "team", "trusted")}
    assert not any("anastasia" in text for text in answers(client, tokens["all"]))

    post(client, new_token(store, "audit", ["audit:c"]), by("anastasia", 5, T))

    for name, token in tokens.items():
        assert ["anastasia" in text for text in answers(client, token)] == [name != "team"] * 6, name


def test_a_name_that_arrives_during_a_request_is_not_kept_for_other_scopes(store, client):
    def summary(context):
        return msgspec.json.encode(answer_explain(context, ExplainQuery(name="api")))

    everything, team = EVERYTHING, Scope.named(client.fleet.settings, ["team"])
    begun = client.fleet.request_context(everything)
    begun.known_names(None)
    log(store, "c", by("anastasia", 5, T))

    assert b"anastasia" in summary(begun)
    assert b"anastasia" not in summary(client.fleet.request_context(team))


def test_a_report_counts_the_changes_of_people_within_its_window(store):
    on, both = ["x=1:NoSchedule"], ["x=1:NoSchedule", "y:NoExecute"]
    steps = [("ana", on), ("ana", []), ("ana", on), ("system:kube-controller-manager", both), ("ben", on), ("cy", [])]
    watch(store, "c", *([written(T + 1000 * n, n, *taints)] for n, (_, taints) in enumerate(steps)))
    log(store, "c", *(by(user, n, T + 1000 * n) for n, (user, _) in enumerate(steps)))
    query = "query ($until: DateTime) { reports(until: $until) { taintChangesByUser { FIELDS } } }"
    query = query.replace("FIELDS", "actor { user } taint additions removals")

    rows = Client(store, T + 9000).query(query, until=format_time(T + 5000))["reports"]["taintChangesByUser"]

    assert rows == [
        {"actor": {"user": "ana"}, "taint": "x:NoSchedule", "additions": 2, "removals": 1},
        {"actor": {"user": "ben"}, "taint": "y:NoExecute", "additions": 0, "removals": 1},
    ]


def test_a_name_does_not_give_away_a_hidden_node(store, client):
    event = by(f"system:node:{BARE.name}", 5, T, userAgent=f"{BARE.name}/agent")
    post(client, new_token(store, "audit", ["audit:c"]), event)

    [span] = client.request("GET", "/api/v1/taints", headers=bearer(new_token(store, scopes=["aliased"]))).json()[
        "items"
    ]
    assert span["addedBy"]["user"] == f"system:node:{span['nodeName']}" != "system:node:a"
    assert "agent" not in span["addedBy"]["client"]
