"""The kinds of object that whypod reads. Collection, import and the store all follow this list."""

import re
from dataclasses import dataclass
from functools import partial
from typing import cast, get_args

from whypod.core.lazy import lazy
from whypod.kube.base import Fact
from whypod.kube.decoding import (
    autoscaler_status,
    devices,
    events,
    gangs,
    machines,
    nodes,
    pods,
    policies,
    pools,
    queues,
    schedulers,
    storage,
    webhooks,
)
from whypod.kube.decoding.common import ApiObject
from whypod.kube.decoding.workloads import workload_type
from whypod.kube.events import FIELD_SELECTORS
from whypod.kube.identity import SYSTEM_NAMESPACE
from whypod.kube.pools import STATUS_CONFIG_MAP


@dataclass(frozen=True)
class Kind:
    name: str
    """whypod's name for it, under which it is stored. It is the API's own, unless several groups use that."""
    api_version: str
    """The newest version that whypod reads."""
    plural: str
    api_type: type[ApiObject]
    """The struct into which its JSON is decoded."""
    namespaced: bool = False
    essential: bool = False
    """Whether no snapshot can be taken while this kind cannot be read."""
    field_selectors: tuple[str, ...] = ("",)
    """The kind is listed and watched once for each of these. A fact's `part` says which one it came from."""
    older_versions: tuple[str, ...] = ()
    """The other versions of its group that `api_type` can decode, newest first, such as v1beta1."""
    shared_name: str = ""
    """Its name in the API, if other groups have a kind of that name too."""
    only: tuple[str, str] | None = None
    """The namespace and name of its one object that whypod may read. Its fact stands for the whole cluster."""

    @property
    def api_kind(self) -> str:
        """The `kind` field of its objects."""
        return self.shared_name or self.name

    @property
    def api_versions(self) -> list[str]:
        return [self.api_version, *(f"{self.group}/{version}" for version in self.older_versions)]

    @lazy
    def fact_type(self) -> type[Fact]:
        """The class of its facts, read from the return annotation of `api_type.to_fact`."""
        returned = self.api_type.to_fact.__annotations__["return"]
        return cast("type[Fact]", next(iter(get_args(returned)), returned))

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def path(self) -> str:
        """Where the API server lists its newest version."""
        return self.path_in(self.api_version)

    def path_in(self, api_version: str) -> str:
        namespace = f"namespaces/{self.only[0]}/" if self.only else ""
        return f"/{'apis' if self.group else 'api'}/{api_version}/{namespace}{self.plural}"


def _workload(name: str, api_version: str, plural: str) -> Kind:
    return Kind(name, api_version, plural, workload_type(name, api_version), namespaced=True)


_kueue = partial(Kind, api_version="kueue.x-k8s.io/v1beta2", older_versions=("v1beta1",))
_resource = partial(Kind, api_version="resource.k8s.io/v1", older_versions=("v1beta2", "v1beta1"))
_pod_group = partial(Kind, plural="podgroups", namespaced=True, shared_name="PodGroup")
_openshift_machines = partial(Kind, api_version="machine.openshift.io/v1beta1", namespaced=True)
_cluster_api = partial(Kind, api_version="cluster.x-k8s.io/v1beta2", older_versions=("v1beta1",), namespaced=True)
_VOLCANO, _NATIVE_GANGS = "scheduling.volcano.sh/v1beta1", "scheduling.k8s.io/v1beta1"
_ADMISSION = "admissionregistration.k8s.io/v1"
_STORAGE = "storage.k8s.io/v1"
_UNFINISHED = ("status.phase!=Succeeded,status.phase!=Failed",)
_EVENTS = tuple(FIELD_SELECTORS.values())

KINDS = {
    kind.name: kind
    for kind in (
        Kind("Node", "v1", "nodes", nodes.NodeObject, essential=True),
        Kind("Pod", "v1", "pods", pods.PodObject, namespaced=True, essential=True, field_selectors=_UNFINISHED),
        Kind("Namespace", "v1", "namespaces", policies.NamespaceObject),
        _workload("Deployment", "apps/v1", "deployments"),
        _workload("ReplicaSet", "apps/v1", "replicasets"),
        _workload("StatefulSet", "apps/v1", "statefulsets"),
        _workload("DaemonSet", "apps/v1", "daemonsets"),
        _workload("Job", "batch/v1", "jobs"),
        _workload("CronJob", "batch/v1", "cronjobs"),
        _workload("ReplicationController", "v1", "replicationcontrollers"),
        _workload("DeploymentConfig", "apps.openshift.io/v1", "deploymentconfigs"),
        _workload("Rollout", "argoproj.io/v1alpha1", "rollouts"),
        Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", storage.ClaimObject, namespaced=True),
        Kind("PersistentVolume", "v1", "persistentvolumes", storage.VolumeObject),
        Kind("StorageClass", _STORAGE, "storageclasses", storage.StorageClassObject),
        Kind("CSINode", _STORAGE, "csinodes", storage.CsiNodeObject),
        Kind("CSIDriver", _STORAGE, "csidrivers", storage.CsiDriverObject),
        Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", storage.CapacityObject, namespaced=True),
        Kind("VolumeAttachment", _STORAGE, "volumeattachments", storage.AttachmentObject),
        _resource("DeviceClass", plural="deviceclasses", api_type=devices.ClassObject),
        _resource("ResourceSlice", plural="resourceslices", api_type=devices.SliceObject),
        _resource("ResourceClaim", plural="resourceclaims", api_type=devices.ResourceClaimObject, namespaced=True),
        _resource(
            "ResourceClaimTemplate", plural="resourceclaimtemplates", api_type=devices.TemplateObject, namespaced=True
        ),
        _resource(
            "DeviceTaintRule",
            plural="devicetaintrules",
            api_type=devices.TaintRuleObject,
            older_versions=("v1beta2", "v1alpha3"),
        ),
        Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", policies.PriorityClassObject),
        Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", policies.RuntimeClassObject),
        Kind("LimitRange", "v1", "limitranges", policies.LimitRangeObject, namespaced=True),
        Kind("ResourceQuota", "v1", "resourcequotas", policies.QuotaObject, namespaced=True),
        Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", policies.BudgetObject, namespaced=True),
        Kind(
            "HorizontalPodAutoscaler",
            "autoscaling/v2",
            "horizontalpodautoscalers",
            policies.PodAutoscalerObject,
            namespaced=True,
            older_versions=("v1",),
        ),
        Kind("Service", "v1", "services", policies.ServiceObject, namespaced=True),
        Kind("MutatingWebhookConfiguration", _ADMISSION, "mutatingwebhookconfigurations", webhooks.MutatingObject),
        Kind(
            "ValidatingWebhookConfiguration", _ADMISSION, "validatingwebhookconfigurations", webhooks.ValidatingObject
        ),
        Kind("NodePool", "karpenter.sh/v1", "nodepools", pools.NodePoolObject),
        Kind("NodeClaim", "karpenter.sh/v1", "nodeclaims", pools.NodeClaimObject),
        _openshift_machines("MachineSet", plural="machinesets", api_type=machines.MachineSetObject),
        _openshift_machines("Machine", plural="machines", api_type=machines.MachineObject),
        _cluster_api("MachineDeployment", plural="machinedeployments", api_type=machines.MachineDeploymentObject),
        _cluster_api("MachinePool", plural="machinepools", api_type=machines.MachinePoolObject),
        _cluster_api(
            "ClusterApiMachineSet",
            plural="machinesets",
            api_type=machines.ClusterApiMachineSetObject,
            shared_name="MachineSet",
        ),
        _cluster_api(
            "ClusterApiMachine", plural="machines", api_type=machines.ClusterApiMachineObject, shared_name="Machine"
        ),
        Kind(
            "AutoscalerStatus",
            "v1",
            "configmaps",
            autoscaler_status.StatusObject,
            field_selectors=(f"metadata.name={STATUS_CONFIG_MAP}",),
            shared_name="ConfigMap",
            only=(SYSTEM_NAMESPACE, STATUS_CONFIG_MAP),
        ),
        _kueue(
            "KueueWorkload", plural="workloads", api_type=queues.WorkloadObject, namespaced=True, shared_name="Workload"
        ),
        _kueue("LocalQueue", plural="localqueues", api_type=queues.LocalQueueObject, namespaced=True),
        _kueue("ClusterQueue", plural="clusterqueues", api_type=queues.ClusterQueueObject),
        _kueue("ResourceFlavor", plural="resourceflavors", api_type=queues.ResourceFlavorObject),
        _kueue("Cohort", plural="cohorts", api_type=queues.CohortObject),
        Kind("VolcanoQueue", _VOLCANO, "queues", gangs.VolcanoQueueObject, shared_name="Queue"),
        _pod_group("VolcanoPodGroup", _VOLCANO, api_type=gangs.VolcanoGroupObject),
        _pod_group("CoschedulingPodGroup", "scheduling.x-k8s.io/v1alpha1", api_type=gangs.CoschedulingGroupObject),
        _pod_group("KaiPodGroup", "scheduling.run.ai/v2alpha2", api_type=gangs.KaiGroupObject),
        _pod_group("NativePodGroup", _NATIVE_GANGS, api_type=gangs.NativeGroupObject, older_versions=("v1alpha2",)),
        Kind(
            "NativeWorkload",
            _NATIVE_GANGS,
            "workloads",
            gangs.NativeWorkloadObject,
            namespaced=True,
            older_versions=("v1alpha2", "v1alpha1"),
            shared_name="Workload",
        ),
        Kind(
            "OpenShiftScheduler",
            "config.openshift.io/v1",
            "schedulers",
            schedulers.OpenShiftObject,
            shared_name="Scheduler",
        ),
        Kind(
            "AksSchedulerConfiguration",
            "aks.azure.com/v1alpha1",
            "schedulerconfigurations",
            schedulers.AksObject,
            shared_name="SchedulerConfiguration",
        ),
        Kind("Event", "v1", "events", events.EventObject, namespaced=True, field_selectors=_EVENTS),
    )
}

_KINDS_BY_GROUP = {(kind.group, kind.api_kind): kind for kind in KINDS.values()}
_KINDS_BY_OWN_NAME = {name: kind for name, kind in KINDS.items() if not kind.shared_name}
_KINDS_IN_LOWER_CASE = {
    spelling: kind for name, kind in _KINDS_BY_OWN_NAME.items() for spelling in (name.lower(), kind.plural)
}
# The groups in which some kinds lived in old releases, and still do in old manifests, with where they are now.
_PRESENT_GROUPS = {"extensions": "apps", "": "apps.openshift.io"}
# The API server requires of a custom resource's kind that it is a DNS-1035 label in lower case.
_KIND_NAME = re.compile(r"[A-Za-z](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?")
KIND_NAME_RULE = "A kind has only letters, digits and dashes, begins with a letter and does not end with a dash"


def is_kind_name(name: str) -> bool:
    """Whether any kind, built in or custom, could have that name."""
    return _KIND_NAME.fullmatch(name) is not None


def find_kind(api_version: str, name: str, identity: tuple[str, str] | None = None) -> Kind | None:
    """The kind of an object, or None if whypod does not read it. Other groups reuse names such as Service.

    `identity` is the object's namespace and name, without which a kind that has `only` is never found.
    """
    if not api_version:
        return _KINDS_BY_OWN_NAME.get(name)
    group = api_version.rpartition("/")[0]
    kind = _KINDS_BY_GROUP.get((group, name)) or _KINDS_BY_GROUP.get((_PRESENT_GROUPS.get(group, group), name))
    return kind if kind and kind.only in (None, identity) else None


def intended_kind(api_version: str, name: str) -> Kind | None:
    """The kind that was probably meant by an object that `find_kind` does not know, such as `pods` for Pod."""
    kind, group = _KINDS_IN_LOWER_CASE.get(name.lower()), api_version.rpartition("/")[0]
    # The group of a custom resource always has a dot.
    return None if kind is None or ("." in group and group != kind.group) else kind
