"""Scaling workloads in a what-if, alone and together with changes to nodes."""

import pytest

from tests.advice.helpers import CONTEXT
from tests.advice.what_if.helpers import evictions, what_if
from tests.support import devices
from tests.support.objects import api_object, deployment, node, pod_of, spread, state, workload
from whypod.advice.what_if.changes import Scale
from whypod.advice.what_if.commands import parse_changes
from whypod.advice.what_if.impact import Impact
from whypod.advice.what_if.summary import summarize
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.kube.visibility import VisibleNamespaces

API, JOBS = deployment("api", replicas=2, cpu="1"), deployment("jobs", "batch", replicas=3, cpu="1")
# Of eight CPUs, five are taken.
CLUSTER = [
    *(node("a"), node("b"), API, JOBS),
    *(pod_of(API, f"api-{name}", on=name) for name in "ab"),
    *(pod_of(JOBS, f"jobs-{number}", on="b") for number in range(3)),
]


def tried(phrase, *more):
    return what_if([*CLUSTER, *more], *parse_changes(phrase))


@pytest.mark.parametrize(
    "phrase",
    [
        "scale deploy/api --replicas=20 -n shop",
        "kubectl -n shop scale deployment api --replicas 20",
        "scale --replicas=20 --namespace=shop deployment.apps/api",
        "scale shop/deployment/api to 20 replicas",
    ],
)
def test_scaling_is_written_as_for_kubectl(phrase):
    assert parse_changes(phrase)[0].scale == Scale(name="api", replicas=20, kind="Deployment", namespace="shop")


@pytest.mark.parametrize(
    "phrase", ["scale", "scale api", "scale to 3", "scale a/api -n b to 3", "scale api --all to 3"]
)
def test_a_mistyped_scaling_shows_the_form(phrase):
    with pytest.raises(InvalidInputError, match="--replicas=20"):
        parse_changes(phrase)


@pytest.mark.parametrize(
    ("phrase", "placed"),
    [
        ("scale api to 4", [4]),
        ("scale api to 9", [5]),
        ("scale api to 9 then add 1 node like a", [9]),
        ("scale api to 9 then scale batch/jobs to 1", [7, 1]),
        ("scale api to 4 then scale jobs to 9", [4, 4]),
        ("cordon a then scale api to 9", [2]),
    ],
)
def test_new_replicas_get_the_room_that_the_other_changes_leave(phrase, placed):
    assert [each.placed_replicas for each in tried(phrase).scalings] == placed


def test_a_pod_that_is_scaled_away_is_not_evicted_too():
    impact = tried("scale jobs to 0 then drain b")

    assert evictions(impact) == [("api-b", 0, "DRAIN")]


def test_one_workloads_new_replicas_take_their_devices_from_the_next():
    claiming = [deployment(name, replicas=0, resourceClaims=devices.claiming(templates=["gpu"])) for name in "xy"]
    gpus = [devices.device_class(), devices.claim_template("gpu"), devices.resource_slice("a", devices.gpus(3))]

    impact = tried("scale x to 2 then scale y to 2", *claiming, *gpus)

    assert [each.placed_replicas for each in impact.scalings] == [2, 1]


def test_the_summary_names_the_limit():
    quota = api_object("ResourceQuota", "team", spec={"hard": {"pods": "3"}}, status={"used": {"pods": "2"}})

    assert summarize(tried("scale api to 9", quota)).splitlines() == [
        "Scaling 1 workload in prod leaves 6 replicas waiting.",
        "Deployment default/api, from 2 to 9: only 3 would run.",
        "  ResourceQuota team has 2 of 3 pods used, and a replica needs 1",
    ]


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        ("scale api to 3", "batch/statefulset/api"),
        ("scale ds/api to 3", "only these kinds"),
        ("scale jobs to 10001", "10,000"),
    ],
)
def test_what_cannot_be_scaled_is_refused(phrase, words):
    with pytest.raises(InvalidInputError, match=f"(?i){words}"):
        tried(phrase, workload("StatefulSet", "api", "batch"))


def test_a_workload_outside_the_scope_does_not_exist():
    cluster = state(*CLUSTER).restricted_to(VisibleNamespaces(frozenset({"default"})))

    with pytest.raises(NotFoundError, match="no workload 'jobs'"):
        Impact(cluster, CONTEXT, parse_changes("scale jobs to 0"))


@pytest.mark.parametrize("replicas", [2, 9])
def test_a_count_that_depends_on_the_schedulers_choices_is_not_given_as_certain(replicas):
    constraints = [spread({"app": "web"}, key) for key in ("rack", "kubernetes.io/hostname")]
    racks = [node(name, labels={"rack": name}) for name in "cd"]

    impact = tried(
        f"scale web to {replicas}", deployment("web", cpu="1", topologySpreadConstraints=constraints), *racks
    )

    assert "probably leaves" in summarize(impact)
    assert "may depend on which nodes the scheduler chooses" in summarize(impact)
