"""Decodes the kinds of resource.k8s.io. Version v1beta1 has a device's fields under `basic`, and no `exactly`."""

from typing import Annotated

import msgspec
from msgspec.structs import asdict, replace

from whypod.core.errors import InvalidInputError
from whypod.kube import devices
from whypod.kube.base import Part
from whypod.kube.decoding.common import ApiObject, Condition, Interner, Timestamp, checked, millis
from whypod.kube.quantity import Quantity, Resources
from whypod.kube.selectors import NodeSelector

_EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim"
_LONGEST_MESSAGE = 1000


class _ClassSpec(Part, frozen=True):
    selectors: tuple[devices.DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class ClassObject(ApiObject, frozen=True):
    spec: _ClassSpec = _ClassSpec()

    def to_fact(self, intern: Interner) -> devices.DeviceClass:
        created_at = millis(self.metadata.creation_timestamp)
        return devices.DeviceClass(**self.metadata.identity, **asdict(self.spec), created_at=created_at)


class _Taint(Part, frozen=True):
    key: str
    effect: str
    value: str = ""
    time_added: Timestamp | None = None

    def to_taint(self) -> devices.DeviceTaint:
        return devices.DeviceTaint(key=self.key, value=self.value, effect=self.effect, added_at=millis(self.time_added))


class _Counter(Part, frozen=True):
    value: Quantity = 0


class _CounterSet(Part, frozen=True):
    """An entry of `sharedCounters`, which has a `name`, or of `consumesCounters`, which has a `counterSet`."""

    name: str = ""
    counter_set: str = ""
    counters: dict[str, _Counter] = {}


def _counters(sets: tuple[_CounterSet, ...], path: str) -> dict[str, Resources]:
    return {
        each.name or each.counter_set: checked({name: counter.value for name, counter in each.counters.items()}, path)
        for each in sets
    }


class _Reachable(Part, frozen=True, kw_only=True):
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False

    @property
    def access(self) -> devices.NodeAccess:
        return devices.NodeAccess(self.node_name, self.node_selector, self.all_nodes)


class _DeviceFields(_Reachable, frozen=True):
    attributes: dict[str, devices.Attribute] = {}
    capacity: dict[str, devices.Capacity] = {}
    consumes_counters: tuple[_CounterSet, ...] = ()
    taints: tuple[_Taint, ...] = ()
    allow_multiple_allocations: bool = False
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()


class _Device(_DeviceFields, frozen=True, kw_only=True):
    name: str
    basic: _DeviceFields | None = None

    def to_device(self, intern: Interner, has_own_nodes: bool) -> devices.Device:
        fields = self.basic or self
        return devices.Device(
            name=intern.text(self.name),
            attributes={intern.text(name): intern(value) for name, value in fields.attributes.items()},
            capacity=intern.checked_once(fields.capacity, _check_capacities),
            consumes_counters=intern(_counters(fields.consumes_counters, "spec.devices.consumesCounters")),
            taints=tuple(taint.to_taint() for taint in fields.taints),
            access=fields.access if has_own_nodes else None,
            allow_multiple_allocations=fields.allow_multiple_allocations,
            binds_to_node=fields.binds_to_node,
            binding_conditions=fields.binding_conditions,
        )


def _check_capacities(capacities: dict[str, devices.Capacity]) -> None:
    for name, capacity in capacities.items():
        policy = capacity.request_policy or devices.RequestPolicy()
        bounds = asdict(policy.valid_range).values() if policy.valid_range else ()
        for quantity in (capacity.value, policy.default, *policy.valid_values, *bounds):
            if quantity is not None:
                checked({name: quantity}, "spec.devices.capacity")


class _Pool(Part, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(_Reachable, frozen=True):
    driver: str
    pool: _Pool
    per_device_node_selection: bool = False
    devices: tuple[_Device, ...] = ()
    shared_counters: tuple[_CounterSet, ...] = ()


class SliceObject(ApiObject, frozen=True):
    spec: _SliceSpec

    def to_fact(self, intern: Interner) -> devices.ResourceSlice:
        spec = self.spec
        return devices.ResourceSlice(
            **self.metadata.identity,
            driver=intern.text(spec.driver),
            pool=spec.pool.name,
            generation=spec.pool.generation,
            slice_count=spec.pool.resource_slice_count,
            access=spec.access,
            devices=tuple(device.to_device(intern, spec.per_device_node_selection) for device in spec.devices),
            shared_counters=_counters(spec.shared_counters, "spec.sharedCounters"),
        )


class _RuleSpec(Part, frozen=True):
    taint: _Taint
    device_selector: devices.DeviceTaintSelector | None = None


class TaintRuleObject(ApiObject, frozen=True):
    spec: _RuleSpec

    def to_fact(self, intern: Interner) -> devices.DeviceTaintRule:
        taint = self.spec.taint.to_taint()
        return devices.DeviceTaintRule(**self.metadata.identity, taint=taint, selector=self.spec.device_selector)


class _Request(Part, frozen=True):
    """A request, which older versions write without `exactly`. A subclass of `ExactRequest` would contain itself."""

    name: str = ""
    device_class_name: str = ""
    selectors: tuple[devices.DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: Annotated[int, msgspec.Meta(ge=0)] = 1
    admin_access: bool = False
    tolerations: tuple[devices.DeviceToleration, ...] = ()
    capacity: devices.CapacityRequests = devices.CapacityRequests()
    exactly: devices.ExactRequest | None = None
    first_available: tuple[devices.ExactRequest, ...] = ()

    def to_request(self) -> devices.DeviceRequest:
        exactly = self.exactly
        if self.device_class_name:
            own_fields = {name: getattr(self, name) for name in devices.ExactRequest.__struct_fields__}
            exactly = replace(devices.ExactRequest(**own_fields), name="")
        request = devices.DeviceRequest(self.name, exactly, self.first_available)
        if not request.alternatives:
            raise InvalidInputError(f"spec.devices.requests: {self.name!r} needs `exactly` or `firstAvailable`")
        for alternative in request.alternatives:
            if (mode := alternative.allocation_mode) not in ("ExactCount", "All"):
                raise InvalidInputError(f"spec.devices.requests.allocationMode: {mode!r} is not ExactCount or All")
            checked(alternative.capacity.requests, "spec.devices.requests.capacity.requests")
        return request


class _Devices(Part, frozen=True):
    requests: tuple[_Request, ...] = ()
    constraints: tuple[devices.DeviceConstraint, ...] = ()


class _ClaimSpec(Part, frozen=True):
    devices: _Devices = _Devices()


def _device_claim(spec: _ClaimSpec) -> devices.DeviceClaim:
    if not all(each.match_attribute or each.distinct_attribute for each in spec.devices.constraints):
        raise InvalidInputError("spec.devices.constraints: each needs `matchAttribute` or `distinctAttribute`")
    return devices.DeviceClaim(tuple(each.to_request() for each in spec.devices.requests), spec.devices.constraints)


class _Results(Part, frozen=True):
    results: tuple[devices.AllocatedDevice, ...] = ()


class _Allocation(Part, frozen=True):
    devices: _Results = _Results()
    node_selector: NodeSelector | None = None
    allocation_timestamp: Timestamp | None = None


class _DeviceStatus(Part, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    conditions: tuple[Condition, ...] | None = None


class _ClaimStatus(Part, frozen=True):
    allocation: _Allocation | None = None
    reserved_for: tuple[devices.Consumer, ...] = ()
    statuses: tuple[_DeviceStatus, ...] = msgspec.field(default=(), name="devices")

    def to_allocation(self) -> devices.Allocation | None:
        if self.allocation is None:
            return None
        results = tuple(map(self._with_conditions, self.allocation.devices.results))
        has_timeout = any(each.binding_conditions for each in results)
        allocated_at = millis(self.allocation.allocation_timestamp) if has_timeout else None
        return devices.Allocation(results, self.allocation.node_selector, allocated_at)

    def _with_conditions(self, result: devices.AllocatedDevice) -> devices.AllocatedDevice:
        """Add the conditions that decide the binding. A driver's others may change often, and bear on no wait."""
        checked(result.consumed_capacity, "status.allocation.devices.results.consumedCapacity")
        deciding = result.binding_conditions and result.binding_conditions + result.binding_failure_conditions
        reported = (each.conditions for each in self.statuses if (each.driver, each.pool, each.device) == result.id)
        conditions = (
            devices.DeviceCondition(
                each.type,
                each.status == "True",
                each.reason,
                each.message[:_LONGEST_MESSAGE],
                millis(each.last_transition_time),
            )
            for each in next(reported, None) or ()
            if each.type in deciding
        )
        return replace(result, conditions=tuple(conditions))


class ResourceClaimObject(ApiObject, frozen=True):
    spec: _ClaimSpec = _ClaimSpec()
    status: _ClaimStatus = _ClaimStatus()

    def to_fact(self, intern: Interner) -> devices.ResourceClaim:
        controller = self.metadata.controller
        return devices.ResourceClaim(
            **self.metadata.identity,
            spec=intern(_device_claim(self.spec)),
            allocation=self.status.to_allocation(),
            reserved_for=self.status.reserved_for,
            owner_uid=controller.uid if controller else "",
            for_extended_resources=self.metadata.annotations.get(_EXTENDED_RESOURCE_CLAIM) == "true",
            deleting=self.metadata.deletion_timestamp is not None,
        )


class _TemplateSpec(Part, frozen=True):
    spec: _ClaimSpec = _ClaimSpec()


class TemplateObject(ApiObject, frozen=True):
    spec: _TemplateSpec = _TemplateSpec()

    def to_fact(self, intern: Interner) -> devices.ResourceClaimTemplate:
        return devices.ResourceClaimTemplate(**self.metadata.identity, spec=intern(_device_claim(self.spec.spec)))
