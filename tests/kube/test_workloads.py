import pytest

from whypod.kube.catalog import Catalog
from whypod.kube.pods import Owner, Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.workloads import Workload, owner_chain, top_owner


def pod(owner, labels=None):
    return Pod(uid="1", name="p", namespace="shop", spec=PodSpec(), owner=owner, labels=labels or {})


def workload(kind, name, owner):
    return Workload(uid=name, name=name, namespace="shop", workload_kind=kind, api_version="", owner=owner)


@pytest.mark.parametrize(
    ("owner", "labels", "kind", "name"),
    [
        (None, {}, "Pod", "p"),
        (Owner("Node", "n"), {}, "Pod", "p"),
        (Owner("ReplicaSet", "web-5d"), {"pod-template-hash": "5d"}, "Deployment", "web"),
        (Owner("ReplicaSet", "web-5d"), {"rollouts-pod-template-hash": "5d"}, "Rollout", "web"),
        (Owner("ReplicaSet", "web-5d"), {"pod-template-hash": "77"}, "ReplicaSet", "web-5d"),
        (Owner("ReplicationController", "web-3"), {"deploymentconfig": "web"}, "DeploymentConfig", "web"),
    ],
)
def test_a_missing_owner_is_inferred_from_names(owner, labels, kind, name):
    assert top_owner(pod(owner, labels), Catalog().workload) == (kind, "shop", name)


def test_a_known_owner_beats_inference():
    lookup = Catalog([workload("ReplicaSet", "web-5d", None)]).workload
    assert top_owner(pod(Owner("ReplicaSet", "web-5d"), {"pod-template-hash": "5d"}), lookup).kind == "ReplicaSet"


def test_the_chain_stops_below_a_custom_resource():
    catalog = Catalog([workload("Job", "j", Owner("CronJob", "c")), workload("CronJob", "c", Owner("Backup", "b"))])
    assert owner_chain(pod(Owner("Job", "j")), catalog.workload) == [Owner("Job", "j"), Owner("CronJob", "c")]


def test_owners_in_a_circle_are_listed_once():
    catalog = Catalog([workload("Job", "a", Owner("Job", "b")), workload("Job", "b", Owner("Job", "a"))])
    assert [owner.name for owner in owner_chain(pod(Owner("Job", "a")), catalog.workload)] == ["a", "b"]
