"""Explanations of pods in hand-built clusters."""

from tests.support.objects import state
from whypod.advice.context import Context
from whypod.advice.explanation import Explanation


def explain(*objects, pod="p", namespace="default", **context):
    """Further arguments go to `Context`."""
    cluster = state(*objects)
    context = {"cluster_name": "prod", "kube_context": "prod", "moment": 0} | context
    return Explanation.of_pod(cluster, Context(**context), cluster.pods.find(namespace, pod))


def said(explanation, code):
    """The messages of the findings with this code, as one text."""
    return "\n".join(finding.message for finding in explanation.findings if finding.code == code)


def offered(explanation):
    return [(fix.action, fix.risk.name, fix.verified) for fix in explanation.fixes]
