import pytest

from tests.advice.helpers import explain_p, offered, said
from tests.advice.public_reports.report import disk
from tests.support.objects import claim, node, pod, storage_class, volume
from whypod.kube.nodes import ZONE_LABEL


def test_bringing_back_the_node_of_a_volume_needs_nothing_that_only_other_nodes_would():
    other = node("other", cpu="1", taints=["gpu:NoSchedule"])
    best = explain_p(other, *disk("gone"), pod("p", cpu="2", claims=["data"])).fixes[0]
    assert best.action == "bring back a node that can reach volume pv-data, or restore its data to a new claim"


def test_no_node_is_brought_back_to_a_zone_that_the_pod_rules_out():
    stuck = pod("p", claims=["data"], nodeSelector={ZONE_LABEL: "z1"})
    fixes = explain_p(node("a", zone="z1"), *disk("z2", ZONE_LABEL), stuck).fixes
    assert [fix.action for fix in fixes] == ["copy the data of claim data to a new volume that a can reach"]


@pytest.mark.parametrize("written", ["uplaods", "uploads-pvc"])
def test_a_missing_claim_with_a_similar_name_is_corrected(written):
    explanation = explain_p(node("a"), volume("v"), claim("uploads", volume="v"), pod("p", claims=[written]))
    assert "claim uploads " in said(explanation, "CLAIM_NEAR_MISS")
    assert offered(explanation)[0] == (f"use claim uploads instead of {written}", "LOW", True)


def test_a_claim_in_another_namespace_is_pointed_out_and_giving_up_the_data_is_not_offered():
    explanation = explain_p(node("a"), claim("data", "other"), pod("p", claims=["data"]))
    assert "amespace other has a claim of that name" in said(explanation, "CLAIM_NEAR_MISS")
    assert offered(explanation) == [("create claim data in namespace default", "LOW", False)]


def test_a_class_that_binds_at_once_cannot_be_verified():
    explanation = explain_p(node("a"), storage_class("now", waits=False), claim("data"), pod("p", claims=["data"]))
    assert offered(explanation)[0] == ("set the storageClassName of claim data to now", "LOW", False)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"size": "500Mi"}, "it has 500Mi and the claim asks for 1Gi"),
        ({"mode": "ReadOnlyMany"}, "it lacks the access mode ReadWriteOnce"),
        ({"storageClassName": "other"}, "its class is other and the claim's is manual"),
    ],
)
@pytest.mark.parametrize("classes", [[], [storage_class("manual", "kubernetes.io/no-provisioner")]])
def test_a_volume_that_nearly_suits_is_named(fields, words, classes):
    storage = [
        *classes,
        volume("v", **{"storageClassName": "manual"} | fields),
        claim("data", storageClassName="manual"),
    ]
    explanation = explain_p(node("a"), *storage, pod("p", claims=["data"]))
    assert words in said(explanation, "VOLUME_NEAR_MISS")
    assert "so that the two agree" in explanation.fixes[0].action
