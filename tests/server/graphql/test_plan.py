"""A compiled plan must answer as graphql-core's own executor does, on the real schema."""

import json

import pytest
from graphql import get_introspection_query

from tests.fleet.scope.conftest import Member
from tests.fleet.scope.neighbours import write_history
from tests.fleet.scope.test_every_field import ARGUMENTS
from tests.fleet.scope.walking import SCHEMA, Walk
from tests.support.databases import new_store
from whypod.fleet.scope.scope import EVERYTHING
from whypod.fleet.views import WorkloadView
from whypod.server.graphql.execution import GraphQLRequest, execute
from whypod.server.graphql.schema import schema

NODES = '{ cluster(name: "prod") { name nodes(first: 2) { items { FIELDS } } } }'
SWITCHED = """query ($on: Boolean!, $first: Int = 1) {
  workloads(first: $first) {
    items { ...Name @include(if: $on) kind @skip(if: $on) pods(first: $first) { totalCount } }
  }
} fragment Name on Workload { name ... { namespace } }"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("plan")) as store:
        write_history(store)
        yield Member(store, "all").fleet


def assert_same_answer(fleet, query, **variables):
    """Returns the answer. Its text is compared, since the order of fields counts too."""
    planned = execute(fleet.request_context(EVERYTHING), GraphQLRequest(query, variables))
    plain = schema.execute_sync(query, variables, fleet.request_context(EVERYTHING))
    answer = json.loads(planned.encoded())

    assert json.dumps(answer["data"]) == json.dumps(plain.data)
    assert [(each.path, each.locations) for each in planned.errors] == [
        (each.path, each.locations) for each in plain.errors or ()
    ]
    return answer


@pytest.mark.slow
def test_every_field(fleet):
    walk = Walk(ARGUMENTS)
    # In one document, since each has nearly all the fragments, and validating them takes longer than answering.
    assert assert_same_answer(fleet, walk.document(SCHEMA.query_type, walk.selections(SCHEMA.query_type)))["data"]


@pytest.mark.parametrize(
    "query",
    [
        get_introspection_query(input_value_deprecation=True),
        '{ __typename __type(name: "Taint") { fields { name } } clusters { __typename name } }',
        NODES.replace("FIELDS", "other: name taints { key } name taints { text } uid @skip(if: true)"),
        NODES.replace("FIELDS", "...A ...A name") + " fragment A on Node { uid ... on Node { name } }",
    ],
)
def test_introspection_aliases_and_fields_that_are_merged(fleet, query):
    assert assert_same_answer(fleet, query)["data"]


def test_one_text_with_other_variables(fleet):
    answers = [
        assert_same_answer(fleet, SWITCHED, **each) for each in ({"on": True}, {"on": False}, {"on": True, "first": 2})
    ]

    assert [list(each["data"]["workloads"]["items"][0]) for each in answers[:2]] == [
        ["name", "namespace", "pods"],
        ["kind", "pods"],
    ]


@pytest.mark.parametrize(
    ("query", "is_all_null"),
    [
        ('{ clusters { name } cluster(name: "nowhere") { name } }', False),
        ('{ clusters { name } workloads(filter: {selector: "a b c"}) { totalCount } }', True),
        ('{ workloads(first: 2) { items { name pods(after: "x") { totalCount } } } }', False),
    ],
)
def test_a_failed_field_makes_the_nearest_nullable_one_null(fleet, query, is_all_null):
    answer = assert_same_answer(fleet, query)

    assert answer["errors"]
    assert (answer["data"] is None) == is_all_null


@pytest.mark.parametrize("url", [None, "\udc80 ü"])
def test_a_missing_value_and_a_text_that_is_not_unicode(fleet, monkeypatch, url):
    monkeypatch.setattr(WorkloadView, "url", url)

    answer = assert_same_answer(fleet, "{ workloads(first: 1) { items { url } } }")

    assert answer["data"] == (url and {"workloads": {"items": [{"url": url}]}})
