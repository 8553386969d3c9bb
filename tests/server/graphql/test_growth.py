"""A large input and a large cluster must not multiply each other's cost. Work is counted in function calls."""

import hashlib
import json
import sys
from contextlib import contextmanager

import pytest

from tests.support.autoscalers import node_pool
from tests.support.databases import new_store
from tests.support.objects import (
    anti_affinity,
    claim,
    container,
    deployment,
    node,
    node_affinity,
    node_term,
    pod,
    storage_class,
    volume,
)
from tests.support.service import NOW, Client, put
from whypod.core.deadlines import Deadline
from whypod.core.gc_pause import gc_paused
from whypod.fleet.scope.scope import EVERYTHING
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.podspec import REQUIRED
from whypod.kube.pools import NODE_POOL_LABEL
from whypod.server.graphql.execution import GraphQLRequest, execute

pytestmark = pytest.mark.slow

FEW_NODES, MANY_NODES = 50, 500
CHECK = """query ($given: String!) { checkManifest(manifest: $given) {
    placements { explanation { summary predictedMessage findings { message } fixes { description } } }
} }"""
MESSAGE = """query ($given: String!) { explainMessage(text: $given, cluster: "prod") {
    summary reasons { meaning nextSteps nodesExact }
} }"""
WHAT_IF = 'query ($given: [NodeChange!]!) { cluster(name: "prod") { whatIf(changes: $given) { findings { code } } } }'


def words(count, kind):
    """Names that are neither alike nor a series."""
    digests = (hashlib.sha256(f"{kind} {number}".encode()).digest() for number in range(count))
    return ["".join(chr(ord("a") + byte % 26) for byte in digest[:12]) for digest in digests]


def cluster(node_count):
    """A cluster in which each node has its own name, taint value, pod, claim and volume."""
    yield storage_class("fast")
    yield node_pool("general")
    for number, name in enumerate(words(node_count, "node")):
        yield node(
            name, labels={"serial": str(number), NODE_POOL_LABEL: "general"}, taints=[f"dedicated={name}:NoSchedule"]
        )
        yield pod(name, on=name, labels={"app": name})
        yield claim(name, volume=name, storageClassName="fast")
        yield volume(name, storageClassName="fast", claimRef={"namespace": "default", "name": name})


def check(*others, **spec):
    return CHECK, json.dumps([deployment("web", **spec), *others])


def anti_affinity_terms(count):
    terms = (anti_affinity({"app": word})["podAntiAffinity"][REQUIRED][0] for word in words(count, "app"))
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def message(reasons):
    return MESSAGE, f"0/500 nodes are available: {', '.join(reasons)}."


QUESTIONS = {
    "unknown hostnames": lambda count: check(
        affinity=node_affinity(node_term(HOSTNAME_LABEL, "In", *words(count, "host")))
    ),
    "node affinity terms": lambda count: check(
        affinity=node_affinity(*(node_term(HOSTNAME_LABEL, "In", word) for word in words(count, "host")))
    ),
    "comparisons": lambda count: check(
        affinity=node_affinity(*(node_term("serial", "Gt", str(1000 + number)) for number in range(count)))
    ),
    "tolerations of other keys": lambda count: check(
        tolerations=[f"{word}:NoSchedule" for word in words(count, "key")]
    ),
    "tolerations of other values": lambda count: check(
        tolerations=[f"dedicated={word}:NoSchedule" for word in words(count, "value")]
    ),
    "instance types": lambda count: check(
        affinity=node_affinity(node_term("node.kubernetes.io/instance-type", "In", *words(count, "type")))
    ),
    "anti-affinity terms": lambda count: check(affinity=anti_affinity_terms(count)),
    "missing claims": lambda count: check(claims=words(count, "claim")),
    "new claims": lambda count: check(
        *(claim(word, storageClassName="fast") for word in words(count, "claim")), claims=words(count, "claim")
    ),
    "containers": lambda count: check(containers=[container(word, cpu="1") for word in words(count, "container")]),
    "taints in a message": lambda count: message(
        f"1 node(s) had untolerated taint {{dedicated: {name}}}" for name in words(count, "node")
    ),
    "a repeated reason": lambda count: message(["1 node(s) had untolerated taint(s)"] * count),
    "taints to try": lambda count: (
        WHAT_IF,
        [{"selector": "serial", "taints": [f"{word}:NoSchedule" for word in words(count, "key")]}],
    ),
}


class Calls(Deadline):
    """Counts the function calls of a request, and the most that it makes without a look at its deadline."""

    def __init__(self):
        super().__init__()
        self.total = self.most_unchecked = self._at_last_check = 0

    def check(self):
        self.most_unchecked = max(self.most_unchecked, self.total - self._at_last_check)
        self._at_last_check = self.total

    @contextmanager
    def counting(self):
        def count(frame, event, argument):
            self.total += event in ("call", "c_call")

        # A collection would run the finalizers of what other tests have left behind.
        with self.applied(), gc_paused():
            sys.setprofile(count)
            try:
                yield
            finally:
                sys.setprofile(None)
                self.check()


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("growth")
    with new_store(folder, "few") as few, new_store(folder, "many") as many:
        put(few, "prod", NOW, *cluster(FEW_NODES))
        put(many, "prod", NOW, *cluster(MANY_NODES))
        yield few, many


def calls_for(store, query, given):
    """On a state that is loaded, and has not been asked anything."""
    request_context, calls = Client(store).fleet.request_context(EVERYTHING), Calls()
    assert request_context.cluster("prod").state.nodes
    with calls.counting():
        result = execute(request_context, GraphQLRequest(query, {"given": given}))
    assert not result.errors
    if query is CHECK:
        assert result.data["checkManifest"]["placements"][0]["explanation"]
    return calls


@pytest.mark.parametrize("kind", [kind for kind in QUESTIONS if kind != "taints to try"])
def test_more_input_costs_the_same_on_ten_times_the_nodes(stores, kind):
    short, long = QUESTIONS[kind](20), QUESTIONS[kind](40)
    for store in stores:
        calls_for(store, *short)  # The query is parsed, and a store's statements are compiled, only once.

    on_few, on_many = (calls_for(store, *long).total - calls_for(store, *short).total for store in stores)

    assert on_many < 2 * on_few


@pytest.mark.parametrize("kind", QUESTIONS)
def test_more_input_does_not_put_off_the_next_look_at_the_deadline(stores, kind):
    calls_for(stores[1], *QUESTIONS[kind](2))

    short, long = (calls_for(stores[1], *QUESTIONS[kind](count)).most_unchecked for count in (10, 40))

    assert long < 2 * short


@pytest.mark.parametrize("key", ["topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"])
def test_values_that_a_new_node_could_have_cost_no_more_than_their_number(stores, key):
    def cost(count):
        return calls_for(stores[0], *check(affinity=node_affinity(node_term(key, "In", *words(count, "value"))))).total

    cost(10)

    assert cost(400) < 5 * cost(100)


def test_a_long_document_is_not_read_past_the_deadline(stores):
    def most_unchecked(count):
        config = {"apiVersion": "v1", "kind": "ConfigMap", "data": dict.fromkeys(words(count, "key"), "")}
        return calls_for(stores[0], *check(config)).most_unchecked

    most_unchecked(1)

    assert most_unchecked(8000) < 2 * most_unchecked(2000)


def test_what_if_refuses_more_taints_and_labels_than_its_limit(stores):
    def changes(taint_count):
        taints = [f"{word}:NoSchedule" for word in words(taint_count, "key")]
        return [{"selector": "serial=1", "taints": taints}, {"selector": "serial=2", "labels": ["a=b"]}]

    client = Client(stores[0])

    assert client.query(WHAT_IF, given=changes(199))
    assert client.error(WHAT_IF, given=changes(200)) == (
        "INVALID_INPUT",
        "At most 200 taints and labels can be tried at once, not 201.",
    )
