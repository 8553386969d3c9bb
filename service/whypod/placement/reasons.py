"""kube-scheduler's own phrases, for predicting its message and for parsing one. Some are `str.format` templates."""

NO_NODES = "no nodes available to schedule pods"
CORDONED = "node(s) were unschedulable"
OTHER_NAME = "node(s) didn't match the requested node name"

TAINT_HIDDEN = "node(s) had untolerated taint(s)"
TAINT_NAMED = "node(s) had untolerated taint {{{key}: {value}}}"
TAINT_NAMED_OLD = "node(s) had taint {{{key}: {value}}}, that the pod didn't tolerate"

NODE_AFFINITY = "node(s) didn't match Pod's node affinity/selector"
NODE_AFFINITY_OLD = "node(s) didn't match Pod's node affinity"
ADDED_AFFINITY = "node(s) didn't match scheduler-enforced node affinity"
NODE_SELECTOR = "node(s) didn't match node selector"
TERMS_CONFLICT = "pod affinity terms conflict"
NARROWED_OUT = "node(s) didn't satisfy plugin(s) [{plugins}]"
NARROWED_APART = NARROWED_OUT + " simultaneously"
NARROWED_TO_NONE = "node(s) didn't satisfy plugin {plugin}"
ABSENT_NODE = 'nodeinfo not found for node name "{node}"'

FEATURES = "node(s) didn't match Pod's required features"
FEATURES_NAMED = "node declared features check failed - unsatisfied requirements: {features}"

PORTS = "node(s) didn't have free ports for the requested pod ports"
TOO_MANY_PODS = "Too many pods"
INSUFFICIENT = "Insufficient {resource}"

CLAIM_MISSING = 'persistentvolumeclaim "{claim}" not found'
CLAIM_DELETING = 'persistentvolumeclaim "{claim}" is being deleted'
CLAIM_LOST = 'persistentvolumeclaim "{claim}" bound to non-existent persistentvolume "{volume}"'
CLAIM_AWAITED = 'waiting for ephemeral volume controller to create the persistentvolumeclaim "{claim}"'
CLAIM_NOT_OWNED = "PVC {namespace}/{claim} was not created for pod {pod} (pod is not owner)"
CLAIM_UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
CLAIM_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
CLAIM_IN_USE_OLD = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
VOLUME_MISSING = 'persistentvolume "{volume}" not found'
VOLUMES_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
VOLUME_ELSEWHERE = "node(s) didn't match PersistentVolume's node affinity"
VOLUME_ELSEWHERE_OLD = "node(s) had volume node affinity conflict"
VOLUME_ZONE = "node(s) had no available volume zone"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_STORAGE = "node(s) did not have enough free storage"
DISK_IN_USE = "node(s) had no available disk"
VOLUME_LIMIT = "node(s) exceed max volume count"
DRIVER_MISSING = "{driver} CSI driver is not installed on the node"

NO_DEVICES = "cannot allocate all claims"
INVALID_POOLS = "invalid resource pools were encountered"
DEVICE_SEARCH_TIMED_OUT = "timed out trying to allocate devices"
DEVICES_ELSEWHERE = "resourceclaim not available on the node"
DEVICE_CLAIM_FULL = "resourceclaim in use"
DEVICE_CLASS_MISSING = "request {request}: device class {name} does not exist"
DEVICE_ERROR = 'running "DynamicResources" filter plugin: {error}'
NEVER_TRIED = ""
"""The reason of a pod that the scheduler keeps out of its queue, and says nothing about."""

SPREAD = "node(s) didn't match pod topology spread constraints"
SPREAD_LABEL = SPREAD + " (missing required label)"
ANY_POD_AFFINITY_OLDER = "node(s) didn't match pod affinity/anti-affinity"
ANY_POD_AFFINITY_OLD = f"{ANY_POD_AFFINITY_OLDER} rules"
POD_AFFINITY = "node(s) didn't match pod affinity rules"
POD_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
EXISTING_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"
