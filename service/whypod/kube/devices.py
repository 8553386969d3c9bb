"""The facts of dynamic resource allocation: the devices that drivers publish, and the claims on them."""

from collections.abc import Collection
from typing import Annotated, NamedTuple

import msgspec

from whypod.core.time import Millis
from whypod.kube.base import Fact, Part
from whypod.kube.quantity import Quantity, Resources
from whypod.kube.selectors import NodeSelector
from whypod.kube.text_types import ClusterText, Holds, NodeName, Public, TaintValue

MOST_DEVICES_PER_CLAIM = 32

PoolName = NodeName
"""The name of a pool of devices. Most drivers name a pool after its node, so it is hidden as a node's name is."""


class DeviceId(NamedTuple):
    driver: Public
    pool: PoolName
    name: Public

    def __str__(self) -> str:
        return "/".join(self)


class DeviceTaint(Part, frozen=True, kw_only=True):
    key: Public
    value: TaintValue = ""
    effect: Public
    """NoSchedule, NoExecute or None. Kubernetes treats any other effect as None."""
    added_at: Millis | None = None
    withheld: Annotated[str, Holds.WITHHELD_TAINT_VALUE] = ""
    """The real value, when `value` is redacted for a reader. It is never stored."""

    @property
    def true_value(self) -> str:
        """The value even if it is redacted. Use it for matching, and never show it."""
        return self.withheld or self.value

    @property
    def is_hard(self) -> bool:
        """Whether the taint keeps the device from being allocated."""
        return self.effect in ("NoSchedule", "NoExecute")

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class DeviceToleration(Part, frozen=True, kw_only=True):
    key: Public = ""
    operator: Public = "Equal"
    value: Public = ""
    effect: Public = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: DeviceTaint) -> bool:
        accepts_value = self.operator == "Exists" or self.value == taint.true_value
        return self.effect in ("", taint.effect) and self.key in ("", taint.key) and accepts_value


class Attribute(Part, frozen=True):
    """The value of a device's attribute. At most one field is set, and none for a type that whypod does not read."""

    string: Public | None = None
    version: Public | None = None
    number: int | None = msgspec.field(default=None, name="int")
    flag: bool | None = msgspec.field(default=None, name="bool")

    @property
    def value(self) -> str | int | bool | None:
        return next((each for each in (self.string, self.version, self.number, self.flag) if each is not None), None)

    def __str__(self) -> str:
        return str(self.value) if self.flag is None else str(self.flag).lower()


class ValidRange(Part, frozen=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity | None = None


class RequestPolicy(Part, frozen=True):
    """The amounts in which a shared device's capacity is handed out."""

    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: ValidRange | None = None


class Capacity(Part, frozen=True):
    value: Quantity = 0
    request_policy: RequestPolicy | None = None


class NodeAccess(Part, frozen=True):
    """The nodes from which a device can be used. With no field set, there are none."""

    node_name: NodeName = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False


class Device(Part, frozen=True):
    name: Public
    attributes: dict[Public, Attribute] = {}
    """By name. A name without a domain belongs to the driver's."""
    capacity: dict[Public, Capacity] = {}
    consumes_counters: dict[Public, Resources] = {}
    """What the device uses of its pool's counters while it is allocated, by the name of the counter set."""
    taints: tuple[DeviceTaint, ...] = ()
    """The taints that the driver has set. A DeviceTaintRule adds more."""
    access: NodeAccess | None = None
    """Its own nodes, if its slice selects nodes for each device."""
    allow_multiple_allocations: bool = False
    binds_to_node: bool = False
    binding_conditions: tuple[Public, ...] = ()


class ResourceSlice(Fact, frozen=True, kw_only=True):
    """A part of a pool of devices. Only the slices of a pool's highest generation count."""

    driver: Public = ""
    pool: PoolName = ""
    generation: int = 0
    slice_count: int = 1
    access: NodeAccess = NodeAccess()
    devices: tuple[Device, ...] = ()
    shared_counters: dict[Public, Resources] = {}

    def id_of(self, device: Device) -> DeviceId:
        return DeviceId(self.driver, self.pool, device.name)


class CelExpression(Part, frozen=True):
    expression: Public = ""


class DeviceSelector(Part, frozen=True):
    cel: CelExpression = CelExpression()


class DeviceClass(Fact, frozen=True, kw_only=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: Public = ""
    """The extended resource, such as nvidia.com/gpu, that the devices of this class provide."""
    created_at: Millis | None = None


class DeviceTaintSelector(Part, frozen=True):
    """The devices that a DeviceTaintRule taints. A field that is not set matches all."""

    driver: Public = ""
    pool: PoolName = ""
    device: Public = ""
    device_class_name: Public = ""
    """This and `selectors` exist only up to Kubernetes 1.34."""
    selectors: tuple[DeviceSelector, ...] = ()


class DeviceTaintRule(Fact, frozen=True, kw_only=True):
    taint: DeviceTaint = DeviceTaint(key="", effect="None")
    selector: DeviceTaintSelector | None = None
    """The API says that None selects no device, but before 1.37.1 the scheduler takes it for all."""


class CapacityRequests(Part, frozen=True):
    requests: Resources = {}


class ExactRequest(Part, frozen=True):
    """A request for devices of one class: a request's `exactly`, or one of its `firstAvailable`."""

    name: Public = ""
    """Set only in `firstAvailable`."""
    device_class_name: Public = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: Public = "ExactCount"
    count: Annotated[int, msgspec.Meta(ge=0)] = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: CapacityRequests = CapacityRequests()

    @property
    def wants_all(self) -> bool:
        return self.allocation_mode == "All"


class DeviceRequest(Part, frozen=True):
    name: Public
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()

    @property
    def alternatives(self) -> tuple[ExactRequest, ...]:
        return (self.exactly,) if self.exactly else self.first_available


class DeviceConstraint(Part, frozen=True):
    requests: tuple[Public, ...] = ()
    """The names of the requests that it binds. Empty for all."""
    match_attribute: Public = ""
    distinct_attribute: Public = ""


class DeviceClaim(Part, frozen=True):
    """A claim's `spec.devices`, in the API's own shape. The drivers' configuration is left out."""

    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()


class DeviceCondition(Part, frozen=True):
    """What a driver reports about an allocated device, in the claim's `status.devices`."""

    type: Public
    is_true: bool = False
    reason: Public = ""
    message: ClusterText = ""
    since: Millis | None = None


class AllocatedDevice(Part, frozen=True):
    driver: Public
    pool: PoolName
    device: Public
    request: Public = ""
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    share_id: Public = msgspec.field(default="", name="shareID")
    """Set if the device is shared, and only `consumed_capacity` of it is taken."""
    consumed_capacity: Resources = {}
    binding_conditions: tuple[Public, ...] = ()
    """The conditions that must all be true before the scheduler binds a pod that uses the device."""
    binding_failure_conditions: tuple[Public, ...] = ()
    """If one of these is true, the scheduler gives the device up."""
    conditions: tuple[DeviceCondition, ...] = ()
    """Those of both kinds that the driver has reported."""

    @property
    def awaited_conditions(self) -> list[str]:
        met = {each.type for each in self.conditions if each.is_true}
        return [each for each in self.binding_conditions if each not in met]

    @property
    def failure(self) -> DeviceCondition | None:
        failures = (each for each in self.conditions if each.is_true and each.type in self.binding_failure_conditions)
        return next(failures, None)

    @property
    def id(self) -> DeviceId:
        return DeviceId(self.driver, self.pool, self.device)


class Allocation(Part, frozen=True):
    devices: tuple[AllocatedDevice, ...] = ()
    node_selector: NodeSelector | None = None
    """The nodes from which the devices can be used. None for all."""
    allocated_at: Millis | None = None
    """Kept only if a device has binding conditions, whose timeout counts from then."""

    @property
    def failed_device(self) -> AllocatedDevice | None:
        """The device whose failure the scheduler sees. It looks no further than the first one that is not ready."""
        first = next((each for each in self.devices if each.failure or each.awaited_conditions), None)
        return first if first and first.failure else None


class Consumer(Part, frozen=True):
    """An entry of a claim's `reservedFor`, which is most often a pod in the claim's namespace."""

    uid: Public
    name: Public = ""
    resource: Public = "pods"


class ResourceClaim(Fact, frozen=True, kw_only=True):
    spec: DeviceClaim = DeviceClaim()
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()
    owner_uid: Public = ""
    """The uid of its controller. A claim that was generated from a template belongs to its pod."""
    for_extended_resources: bool = False
    """Whether the scheduler made it for a pod's requests of extended resources."""
    deleting: bool = False

    def released_by(self, uids: Collection[str]) -> "ResourceClaim | None":
        """The claim once these pods are gone. Its last user frees its devices, and it is deleted with its owner."""
        if self.owner_uid in uids:
            return None
        staying = tuple(each for each in self.reserved_for if each.uid not in uids)
        if len(staying) == len(self.reserved_for):
            return self
        return msgspec.structs.replace(self, reserved_for=staying, allocation=self.allocation if staying else None)


class ResourceClaimTemplate(Fact, frozen=True, kw_only=True):
    spec: DeviceClaim = DeviceClaim()
