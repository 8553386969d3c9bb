"""`whypod mcp` as a process, with the SDK's client."""

import json
import re

import pytest

from tests.cli.client.test_direct import in_shop, let_reader_list, plane  # noqa: F401
from tests.server.mcp.assistant import calling, over_standard_streams, said
from tests.support.service import run_whypod

pytestmark = pytest.mark.slow


def test_it_answers_from_a_kubeconfig_alone_and_sees_each_change(plane, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("KUBECONFIG", in_shop(plane.kubeconfig, tmp_path))

    async def work(client):
        before = await client.call_tool("explain", {"name": "web"})
        plane.kubectl("taint", "node", "a", "dedicated-")
        others = calling(("explain", {"name": "shop/web"}), ("history", {}), ("pending", {"cluster": "elsewhere"}))
        return before, *await others(client)

    before, after, history, elsewhere = over_standard_streams(work)

    assert "dedicated=db:NoSchedule" in said(before)
    verdicts = [each.structured_content["explained"]["explanation"]["verdict"] for each in (before, after)]
    assert verdicts == ["UNSCHEDULABLE", "SCHEDULABLE"]
    assert (history.is_error, "This needs a history" in said(history)) == (True, True)
    assert (elsewhere.is_error, "elsewhere" in said(elsewhere)) == (True, True)


def test_its_flags_keep_the_assistant_to_their_clusters(sample_server, tmp_path):
    calls = calling(
        ("pending", {}), ("pending", {"cluster": "staging"}), ("explain", {"name": "staging/payments/deployment/api"})
    )

    own, other, by_path = over_standard_streams(calls, "--server", sample_server, "--cluster=prod-eu", mode="legacy")

    assert {each["clusterName"] for each in own.structured_content["items"]} == {"prod-eu"}
    assert said(other) == "NOT_FOUND: staging cannot be asked about here, only prod-eu."
    assert '"clusterName": "staging"' not in json.dumps(by_path.structured_content)


def test_a_user_who_may_list_one_namespace_is_answered_about_it(plane, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("KUBECONFIG", in_shop(plane.reader_kubeconfig, tmp_path))
    let_reader_list(plane, "pods", "shop")
    let_reader_list(plane, "nodes")
    calls = calling(
        ("explain", {"name": "web"}),
        ("pending", {"namespace": "shop"}),
        ("pending", {}),
        ("pending", {"namespace": ["shop", "other"]}),
        ("what_if", {"text": "drain b"}),
    )

    explained, own, *wider = over_standard_streams(calls)

    assert explained.structured_content["explained"]["explanation"]["verdict"] == "UNKNOWN"
    assert own.structured_content["totalCount"] == 1
    assert all(each.is_error and "you may not list pods in all namespaces" in said(each) for each in wider)


def test_the_text_leads_to_the_next_page_of_the_same_sample():
    async def work(client):
        first = await client.call_tool("history", {"first": 2})
        second = await client.call_tool("history", {"first": 2, "after": re.search(r'"after": "(.+)"', said(first))[1]})
        return first, second, await client.call_tool("history", {"first": 4})

    first, second, both = (each.structured_content["items"] for each in over_standard_streams(work, "--demo"))

    assert [*first, *second] == both


def test_a_mistake_in_the_flags_ends_it_at_once():
    result = run_whypod("mcp", "--demo", "--direct")

    assert (result.returncode, result.stdout) == (2, "")
    assert "do not go together" in result.stderr
