"""Builders for the objects of dynamic resource allocation, as the API takes them."""

from tests.support.objects import api_object

DRIVER = "gpu.example.com"
CLASS = "gpu"
GATES_OF_1_36 = (
    "--feature-gates=DRAPartitionableDevices=true,DRAConsumableCapacity=true,DRAExtendedResource=true,"
    "DRADeviceTaints=true,DRADeviceBindingConditions=true"
)
"""The flag for every part of a 1.34 control plane that turns on what 1.36 has by default."""
ADMIN_ACCESS = {"resource.kubernetes.io/admin-access": "true"}
"""The labels of a namespace whose claims may ask for admin access."""
TAINT_RULES_API = "--runtime-config=resource.k8s.io/v1alpha3=true"
"""The API server's flag for DeviceTaintRules. With the gates on and without it, the scheduler never starts work."""


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def attribute(name, driver=DRIVER):
    """An attribute as a selector reads it."""
    return f'device.attributes["{driver}"].{name}'


def device_class(name=CLASS, driver=DRIVER, **spec):
    return api_object("DeviceClass", name, spec={"selectors": selectors(f'device.driver == "{driver}"'), **spec})


def device(name, *, fields=None, memory=None, **attributes):
    """A device. An attribute is a plain value, or a dict such as {"version": "1.2.3"}."""
    types = {str: "string", int: "int", bool: "bool"}
    typed = {
        key: value if isinstance(value, dict) else {types[type(value)]: value} for key, value in attributes.items()
    }
    capacity = {"capacity": {"memory": {"value": memory}}} if memory else {}
    return {"name": name, "attributes": typed, **capacity, **(fields or {})}


def gpus(count, **arguments):
    return [device(f"gpu-{index}", **arguments) for index in range(count)]


NEEDS_ATTACHING = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["AttachFailed"]}
"""The fields of a device, and of its allocation, for which the scheduler waits before it binds a pod."""


def device_status(pool, name, *conditions):
    """A claim's `status.devices`, with what the driver reports about one device."""
    defaults = {"status": "True", "reason": "Reported", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    return [{"driver": DRIVER, "pool": pool, "device": name, "conditions": [defaults | each for each in conditions]}]


def resource_slice(node, devices, *, name=None, driver=DRIVER, pool=None, generation=1, slices=1, **spec):
    """A slice of the node's pool. With None for the node, `spec` says where the devices can be used."""
    pool = {"name": pool or node, "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": driver, "pool": pool, "devices": devices, **({"nodeName": node} if node else {}), **spec}
    return api_object("ResourceSlice", name or f"{pool['name']}-{driver}", spec=spec)


def exactly(*expressions, device_class=CLASS, **fields):
    return {"deviceClassName": device_class, "selectors": selectors(*expressions), **fields}


def request(*expressions, name="gpu", **fields):
    return {"name": name, "exactly": exactly(*expressions, **fields)}


def claim_template(name, *requests, namespace="default", constraints=()):
    devices = {"requests": list(requests or [request()]), "constraints": list(constraints)}
    return api_object("ResourceClaimTemplate", name, namespace, spec={"spec": {"devices": devices}})


def resource_claim(name, *requests, namespace="default", constraints=(), **fields):
    devices = {"requests": list(requests or [request()]), "constraints": list(constraints)}
    return api_object("ResourceClaim", name, namespace, spec={"devices": devices}, **fields)


def allocated_claim(name, node, *devices, namespace="default", driver=DRIVER, holder=None, result=None, **fields):
    """A claim that has these devices of a node. `holder` is the pod for which it is reserved, and needs a uid."""
    results = [{"request": "gpu", "driver": driver, "pool": node, "device": each, **(result or {})} for each in devices]
    on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    status = {"allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [on_node]}}}
    if holder:
        status["reservedFor"] = [{"resource": "pods", **{key: holder["metadata"][key] for key in ("name", "uid")}}]
    return resource_claim(name, request(count=len(devices)), namespace=namespace, status=status, **fields)


def claiming(*claims, templates=()):
    """A pod's `resourceClaims`, each named after its ResourceClaim or its template."""
    named = [{"name": name, "resourceClaimName": name} for name in claims]
    return named + [{"name": name, "resourceClaimTemplateName": name} for name in templates]
