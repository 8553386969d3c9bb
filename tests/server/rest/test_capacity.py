"""Headroom in the sample fleet, through every front end of the server."""

import pytest

HEADROOM = """{ cluster(name: "prod-us") {
  workload(kind: "Deployment", namespace: "shop", name: "checkout") { headroom {
  replicas placedReplicas limitedBy { kind name rule nodeCount message } summary
  autoscaler { name minReplicas maxReplicas reachesMaximum reachesMaximumWithGrowth }
  rollout { maxSurge maxUnavailable surgeReplicas hasRoom stalls stallsWithGrowth dependsOnOrder }
} } } }"""
SCALED = """{ cluster(name: "prod-us") { whatIf(changes: [{scale: {name: "checkout", replicas: 30}}]) {
  scalings { fromReplicas toReplicas placedReplicas placedWithGrowth exact dependsOnOrder
    limitedBy { kind name rule nodeCount message } }
} } }"""


def test_rest_graphql_and_the_pages_agree(get, client):
    [rest] = get("capacity", name="shop/checkout", cluster="prod-us").json()["items"]
    headroom, graphql = rest["headroom"], client.query(HEADROOM)["cluster"]["workload"]["headroom"]
    page = client.request("GET", "/workload?cluster=prod-us&namespace=shop&kind=Deployment&name=checkout").text

    assert graphql == {field: headroom[field] for field in graphql}
    # A node has 3.91 CPUs, of which the DaemonSets take 0.27. That leaves room for four pods of 0.75 on each of five.
    assert (headroom["placedReplicas"], headroom["replicas"], headroom["withGrowth"]["replicas"]) == (6, 6, 14)
    assert headroom["withGrowth"]["limitedBy"]["kind"] == "POOL"
    assert "may scale it to 30, but only 20 would run, even with new nodes." in page
    assert "Short of HPA maximum 30" in client.request("GET", "/capacity?cluster=prod-us&namespace=shop").text


def test_a_what_if_scales(client):
    rest = client.request("POST", "/api/v1/what-if?cluster=prod-us", content="scale shop/checkout to 30").json()
    [graphql] = client.query(SCALED)["cluster"]["whatIf"]["scalings"]

    assert graphql.items() <= rest["scalings"][0].items()
    assert (graphql["placedReplicas"], graphql["placedWithGrowth"]) == (12, 20)


def test_a_loose_name_is_said_to_have_been_taken_for_the_workload(get):
    assert get("capacity", name="embedde", format="text").text.startswith(
        "Took 'embedde' for staging/ml/deployment/embedder"
    )


def test_a_list_leaves_out_what_cannot_be_scaled(get):
    page = get("capacity", namespace="monitoring", cluster="staging").json()

    assert ([each["name"] for each in page["items"]], page["totalCount"]) == (["metrics"], 1)


@pytest.mark.parametrize(
    ("parameters", "code"),
    [
        ({"name": "shop/cart"}, "AMBIGUOUS_NAME"),
        ({"name": "nothing-like-it"}, "NOT_FOUND"),
        ({"name": "kube-proxy", "cluster": "staging"}, "INVALID_INPUT"),
        ({"name": "cart", "selector": "app=cart"}, "INVALID_INPUT"),
    ],
)
def test_a_name_must_mean_one_workload_with_replicas(get, parameters, code):
    assert get("capacity", **parameters).json()["error"]["code"] == code
