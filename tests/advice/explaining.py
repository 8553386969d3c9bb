"""Explanations of API objects, without a store."""

from tests.support.objects import state
from tests.support.service import NOW
from whypod.advice.context import Context
from whypod.advice.explanation import Explanation
from whypod.kube.workloads import WorkloadKey

CONTEXT = Context(cluster_name="prod", moment=NOW)


def explain(subject, *others, context=CONTEXT, **info):
    """The subject is a pod or a workload. Further arguments go to `ClusterInfo`."""
    cluster = state(subject, *others, **info)
    namespace, name = subject["metadata"]["namespace"], subject["metadata"]["name"]
    if subject["kind"] == "Pod":
        return Explanation.of_pod(cluster, context, cluster.pods.find(namespace, name))
    return Explanation.of_workload(cluster, context, WorkloadKey(subject["kind"], namespace, name))


def finding(code, subject, *others):
    """The only finding with that code, or None."""
    found = [each for each in explain(subject, *others).findings if each.code == code]
    assert len(found) <= 1
    return found[0] if found else None


def feasible_names(evaluation):
    return evaluation.scene.nodes.names(evaluation.feasible)
