"""Risks of API objects, without a store."""

from dataclasses import replace

from tests.advice.helpers import CONTEXT
from tests.support.objects import api_object, claim, node_term, pod_of, volume, workload
from whypod.advice.risks.assessor import Assessor
from whypod.advice.risks.wording import RiskAdvice


def rolling(workload, surge=1, unavailable=0):
    field = "updateStrategy" if workload["kind"] == "DaemonSet" else "strategy"
    bounds = {"maxSurge": surge, "maxUnavailable": unavailable}
    workload["spec"][field] = {"type": "RollingUpdate", "rollingUpdate": bounds}
    return workload


def job(name, namespace="default", **options):
    template = workload("Job", name, restartPolicy="Never", **options)["spec"]["template"]
    return api_object("Job", name, namespace, spec={"template": template})


def cron_job(name, namespace="default", *, suspend=False, **options):
    """A CronJob that runs on leap days only."""
    spec = {"schedule": "0 3 29 2 *", "suspend": suspend, "jobTemplate": {"spec": job(name, **options)["spec"]}}
    return api_object("CronJob", name, namespace, spec=spec)


def running(owner, *node_names):
    name = owner["metadata"]["name"]
    return [owner, *(pod_of(owner, f"{name}-{number}", on=each) for number, each in enumerate(node_names))]


def disk(name, key, value, namespace="default"):
    """A bound claim, whose volume can be reached from the nodes with one label."""
    held = volume(name, terms=[node_term(key, "In", value)], claimRef={"namespace": namespace, "name": name})
    return [held, claim(name, namespace, volume=name)]


def advice_by_risk(state):
    """The advice for each risk in a state, by the workload's name and the kind of risk."""
    assessor, context = Assessor(state, CONTEXT), replace(CONTEXT, kube_context="test")
    keys = dict.fromkeys(key for found in assessor.assess_all() for key, _ in found)
    return {(key.name, risk.kind): RiskAdvice(risk, context) for key in keys for risk in assessor.risks_of(key)}
