import pytest

from tests.support.objects import api_object, claim, node, node_term, pod, state, volume
from whypod.kube.nodes import ZONE_LABEL
from whypod.placement.evaluation import evaluate

DRIVER_ZONE = "topology.ebs.csi.aws.com/zone"
EBS = {"awsElasticBlockStore": {"volumeID": "vol-1"}}


def migrated(name):
    annotations = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    return api_object("CSINode", name, metadata={"annotations": annotations}, spec={"drivers": []})


@pytest.mark.parametrize("zoned", [{"labels": {ZONE_LABEL: "a"}}, {"terms": [node_term(ZONE_LABEL, "In", "a")]}])
def test_on_a_migrated_node_the_zone_is_looked_up_under_the_drivers_label(zoned):
    nodes = [node("plain", zone="a"), node("ready", zone="a", labels={DRIVER_ZONE: "a"}), node("unlabelled", zone="a")]
    storage = [volume("v", driver=None, **EBS, **zoned), claim("data", volume="v")]
    cluster = state(*nodes, migrated("ready"), migrated("unlabelled"), *storage, pod("p", claims=["data"]))
    evaluation = evaluate(cluster, cluster.pods.find("default", "p"))
    assert (cluster.nodes.names(evaluation.feasible), evaluation.unchecked) == (["plain", "ready"], ())


@pytest.mark.parametrize(
    ("version", "limit", "codes"), [("1.31.4", "1", ["IN_TREE_VOLUME"]), ("1.31.4", "2", []), ("1.32.3", "1", [])]
)
def test_an_old_releases_own_limit_is_unchecked_where_it_could_object(version, limit, codes):
    other = pod("other", on="a", volumes=[{"name": "v", "awsElasticBlockStore": {"volumeID": "vol-2"}}])
    limited = node("a", resources={"attachable-volumes-aws-ebs": limit})
    cluster = state(limited, other, pod("p", volumes=[{"name": "v", **EBS}]), version=version)
    assert [each.code for each in evaluate(cluster, cluster.pods.find("default", "p")).unchecked] == codes
