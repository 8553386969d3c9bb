"""Objects that an API server accepts, and mistakes with the place and the corrected form that a person should get."""

from tests.support.objects import (
    anti_affinity,
    api_object,
    claim,
    container,
    deployment,
    node_affinity,
    node_term,
    pod,
    pod_affinity,
    pod_spec,
    requirement,
    spread,
    storage_class,
    volume,
    workload,
)
from whypod.kube.podspec import PREFERRED, REQUIRED

APP = {"app": "p"}
NODE_TERM = f"spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[0]"
POD_TERM = f"spec.affinity.podAffinity.{REQUIRED}[0]"
SPREAD = "spec.topologySpreadConstraints[0]"
RESOURCES = "spec.containers[0].resources"


def a_pod(**spec):
    return pod("p", labels=APP, **spec)


def with_raw(**spec):
    """A pod with fields that the builders would tidy up."""
    return a_pod() | {"spec": pod_spec() | spec}


def tolerating(**toleration):
    return a_pod(tolerations=[toleration])


def requiring(*term):
    return a_pod(affinity=node_affinity(node_term(*term)))


def preferring(weight, *term):
    return a_pod(affinity={"nodeAffinity": {PREFERRED: [{"weight": weight, "preference": node_term(*term)}]}})


def near(**term):
    return a_pod(affinity=pod_affinity(APP, **term))


def spreading(**constraint):
    return a_pod(topologySpreadConstraints=[spread(APP, **constraint)])


def running(**fields):
    return a_pod(containers=[container(**fields)])


def with_spec(obj, **fields):
    return obj | {"spec": obj["spec"] | fields}


def job(**spec):
    return api_object("Job", "p", spec={"template": {"spec": pod_spec(**spec)}})


def cron_job(**spec):
    return api_object("CronJob", "p", spec={"schedule": "@daily", "jobTemplate": {"spec": job(**spec)["spec"]}})


def stateful_set(replicas=1, **claim_spec):
    mounting = container(volumeMounts=[{"name": "data", "mountPath": "/data"}])
    template = {"metadata": {"name": "data"}, "spec": claim("data", **claim_spec)["spec"]}
    obj = workload("StatefulSet", "p", replicas=replicas, containers=[mounting])
    return with_spec(obj, volumeClaimTemplates=[template])


WORKLOADS = [
    a_pod(),
    *(workload(kind, "p") for kind in ("Deployment", "ReplicaSet", "DaemonSet")),
    with_spec(workload("ReplicationController", "p"), selector=APP),
    stateful_set(),
    job(restartPolicy="Never"),
    cron_job(restartPolicy="OnFailure"),
]

GOOD = [
    *WORKLOADS,
    claim("c"),
    volume("v", terms=[node_term("disk", "Exists")]),
    storage_class("s"),
    tolerating(operator="Exists"),
    tolerating(key="a", operator="", effect=""),
    tolerating(key="a", operator="Exists", value="", effect="NoExecute", tolerationSeconds=-5),
    with_raw(nodeSelector={"a": None}, affinity=None, tolerations=None, dnsPolicy="Default", hostPID=True),
    a_pod(affinity=node_affinity({})),
    requiring("cores", "Gt", "many"),
    requiring("metadata.name", "NotIn", "n1"),
    preferring(100, "a", "In", "not a label value"),
    near(namespaceSelector={}, matchLabelKeys=["tier"], mismatchLabelKeys=["team"]),
    a_pod(affinity=anti_affinity(APP, weight=1)),
    spreading(minDomains=3, nodeTaintsPolicy="Honor", matchLabelKeys=["tier"]),
    spreading(key="not a key"),
    running(limits={"nvidia.com/gpu": 1, "cpu": 0.5, "memory": "1e9"}),
    running(env=[{"name": "A", "value": "1"}], livenessProbe={"tcpSocket": {"port": 80}}, stdin=True),
    a_pod(volumes=[{"name": "a"}, {"name": "b", "configMap": {"name": "b", "optional": True}}]),
    a_pod() | {"metadata": {"generateName": "p-", "creationTimestamp": None}},
]

# The object, the path of its one problem, and a part of the message.
BAD = [
    (with_raw(tolerations={"key": "a", "operator": "Exists"}), "spec.tolerations", '[{key: "a", operator: "Exists"}]'),
    (with_raw(tolerations=["a=b:NoSchedule"]), "spec.tolerations[0]", "must be a mapping"),
    (with_raw(tolerations=[None]), "spec.tolerations[0].operator", "needs a key"),
    (tolerating(key="a", operator="Exists", value="b"), "spec.tolerations[0].operator", "Write operator: Equal"),
    (tolerating(value="b"), "spec.tolerations[0].operator", "operator: Exists"),
    (tolerating(key="a", effect="Noschedule"), "spec.tolerations[0].effect", "Write NoSchedule."),
    (tolerating(key="a", operator="Equals"), "spec.tolerations[0].operator", "Write Equal."),
    (tolerating(key="a", operator="Gt", value="1"), "spec.tolerations[0].operator", "1.35"),
    (tolerating(key="a=b"), "spec.tolerations[0].key", 'the key "a" and the value "b"'),
    (tolerating(key="a", value="b c"), "spec.tolerations[0].value", "not a valid label value"),
    (tolerating(key="a", value=True), "spec.tolerations[0].value", 'value: "true"'),
    (tolerating(key="a", tolerationSeconds=5), "spec.tolerations[0].effect", "effect: NoExecute"),
    (tolerating(key="a", tolerationSeconds="5"), "spec.tolerations[0].tolerationSeconds", "tolerationSeconds: 5"),
    (tolerating(operater="Exists"), "spec.tolerations[0].operater", "Write operator."),
    (a_pod(nodeSelector={"gpu": True}), "spec.nodeSelector.gpu", 'gpu: "yes"'),
    (a_pod(nodeSelector="disk=ssd"), "spec.nodeSelector", 'nodeSelector: {disk: "ssd"}'),
    (a_pod(nodeSelector=[{"disk": "ssd"}]), "spec.nodeSelector", "Take away the dashes"),
    (a_pod(nodeSelector={"a/b/c": "d"}), "spec.nodeSelector.a/b/c", "not a valid key"),
    (a_pod(nodeselector={"a": "b"}), "spec.nodeselector", "Write nodeSelector."),
    (a_pod(nodeAffinity={}), "spec.nodeAffinity", "Move it to spec.affinity.nodeAffinity."),
    (running(nodeSelector={"a": "b"}), "spec.containers[0].nodeSelector", "Move it to spec.nodeSelector."),
    (
        a_pod(affinity={"nodeAffinity": {"reguiredDuringSchedulingIgnoredDuringExecution": {}}}),
        "spec.affinity.nodeAffinity.reguiredDuringSchedulingIgnoredDuringExecution",
        f"Write {REQUIRED}. kubectl refuses it, but older clusters and other clients drop it silently",
    ),
    (a_pod(affinity=node_affinity()), NODE_TERM.removesuffix("[0]"), "required"),
    (requiring("a", "In"), f"{NODE_TERM}.matchExpressions[0].values", "operator: Exists"),
    (requiring("a", "Exists", "b"), f"{NODE_TERM}.matchExpressions[0].values", "operator: In"),
    (requiring("a", "in", "b"), f"{NODE_TERM}.matchExpressions[0].operator", "Write In."),
    (requiring("a", "Gt", "1", "2"), f"{NODE_TERM}.matchExpressions[0].values", "exactly one"),
    (requiring("a", "Gt", 1), f"{NODE_TERM}.matchExpressions[0].values[0]", '- "1"'),
    (requiring("a", "Gt", "-1"), f"{NODE_TERM}.matchExpressions[0].values[0]", "not a valid label value"),
    (requiring("metadata.name", "In", "a", "b"), f"{NODE_TERM}.matchFields[0].values", "a term for each"),
    (requiring("metadata.name", "Exists"), f"{NODE_TERM}.matchFields[0].operator", "In or NotIn"),
    (
        a_pod(affinity=node_affinity({"matchFields": [requirement("zone", "In", "a")]})),
        f"{NODE_TERM}.matchFields[0].key",
        "matchExpressions",
    ),
    (preferring(0, "a", "Exists"), f"spec.affinity.nodeAffinity.{PREFERRED}[0].weight", "1 to 100"),
    (near(key=""), f"{POD_TERM}.topologyKey", "required"),
    (near(key="a b"), f"{POD_TERM}.topologyKey", "not a valid key"),
    (near(namespaces=["Team_A"]), f"{POD_TERM}.namespaces[0]", "team-a"),
    (near(labelSelector=APP), f"{POD_TERM}.labelSelector.app", "matchLabels"),
    (near(matchLabelKeys=["app"]), f"{POD_TERM}.matchLabelKeys[0]", "labelSelector too"),
    (near(matchLabelKeys=["a"], mismatchLabelKeys=["a"]), f"{POD_TERM}.matchLabelKeys[0]", "mismatchLabelKeys too"),
    (near(labelSelector=None, matchLabelKeys=["a"]), f"{POD_TERM}.matchLabelKeys", "needs a labelSelector"),
    (
        near(labelSelector={"matchExpressions": [requirement("a", "Gt", "1")]}),
        f"{POD_TERM}.labelSelector.matchExpressions[0].operator",
        "In or NotIn",
    ),
    (spreading(maxSkew=0), f"{SPREAD}.maxSkew", "1 or more"),
    (spreading(maxSkew=None), f"{SPREAD}.maxSkew", "required"),
    (spreading(minDomains=0), f"{SPREAD}.minDomains", "1 or more"),
    (spreading(minDomains=2, whenUnsatisfiable="ScheduleAnyway"), f"{SPREAD}.minDomains", "DoNotSchedule"),
    (spreading(whenUnsatisfiable=None), f"{SPREAD}.whenUnsatisfiable", "DoNotSchedule or ScheduleAnyway"),
    (spreading(nodeTaintsPolicy="Honour"), f"{SPREAD}.nodeTaintsPolicy", "Write Honor."),
    (spreading(nodeTaintsPolicy=""), f"{SPREAD}.nodeTaintsPolicy", "Honor or Ignore"),
    (spreading(matchLabelKeys=["app"]), f"{SPREAD}.matchLabelKeys[0]", "labelSelector too"),
    (a_pod(topologySpreadConstraints=[spread(APP)] * 2), "spec.topologySpreadConstraints[1].topologyKey", "earlier"),
    (a_pod(schedulingGates=[{"name": "a"}] * 2), "spec.schedulingGates[1].name", "already"),
    (a_pod(schedulingGates=[{"name": "a"}], nodeName="n"), "spec.nodeName", "schedulingGates"),
    (running(memory="512MB"), f"{RESOURCES}.requests.memory", "Write 512Mi."),
    (running(cpu="-1"), f"{RESOURCES}.requests.cpu", "negative"),
    (running(cpu=2, limits={"cpu": 1}), f"{RESOURCES}.requests.cpu", "at most 1"),
    (running(limits={"gpu": 1}), f"{RESOURCES}.limits.gpu", "Write nvidia.com/gpu."),
    (running(limits={"a.io/b": 0.5}), f"{RESOURCES}.limits.a.io/b", "whole"),
    (running(requests={"a.io/b": 1}), f"{RESOURCES}.requests.a.io/b", 'limits: {"a.io/b": 1}'),
    (running(resources={"request": {}}), f"{RESOURCES}.request", "Write requests."),
    (running(host_port=70000, ports=[{"containerPort": 0}]), "spec.containers[0].ports[0].containerPort", "65535"),
    (running(ports=[{"containerPort": 1, "protocol": "tcp"}]), "spec.containers[0].ports[0].protocol", "Write TCP."),
    (running(env=[{"name": "PORT", "value": 80}]), "spec.containers[0].env[0].value", "quotes"),
    (running(image=None), "spec.containers[0].image", "required"),
    (running(volumeMounts=[{"name": "a", "mountPath": "/a"}]), "spec.containers[0].volumeMounts[0].name", "volumes"),
    (a_pod(containers=[container()] * 2), "spec.containers[1].name", "already"),
    (a_pod(containers=[]), "spec.containers", "required"),
    (
        a_pod(volumes=[{"name": "a", "persistentVolumeClaim": {"claimname": "a"}}]),
        "spec.volumes[0].persistentVolumeClaim.claimname",
        "Write claimName.",
    ),
    (pod("My_Pod"), "metadata.name", "my-pod"),
    (pod("p", labels={"version": 1.5}), "metadata.labels.version", 'version: "1.5"'),
    (with_spec(deployment("p"), tolerations=[]), "spec.tolerations", "Move it to spec.template.spec.tolerations."),
    (with_spec(deployment("p"), selector=None), "spec.selector", '{matchLabels: {"app": "p"}}'),
    (with_spec(deployment("p"), selector={"matchLabels": {"a": "b"}}), "spec.template.metadata.labels", "not match"),
    (deployment("p", replicas=-1), "spec.replicas", "0 or more"),
    (deployment("p", replicas=2**31), "spec.replicas", "out of range"),
    (with_spec(workload("DaemonSet", "p"), replicas=2), "spec.replicas", "Remove it"),
    (job(), "spec.template.spec.restartPolicy", "Never or OnFailure"),
    (
        cron_job(restartPolicy="Never", nodeSelector={"a": 1}),
        "spec.jobTemplate.spec.template.spec.nodeSelector.a",
        'a: "1"',
    ),
    (stateful_set(accessModes=None), "spec.volumeClaimTemplates[0].spec.accessModes", "ReadWriteOnce"),
    (claim("c", mode="ReadWriteonce"), "spec.accessModes[0]", "Write ReadWriteOnce."),
]
