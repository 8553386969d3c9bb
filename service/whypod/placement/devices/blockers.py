"""The evidence for why a pod's claims get no devices, and its wording."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from whypod.core.lazy import lazy
from whypod.kube.device_selectors import STRING_LITERAL, compile_selector, shortened
from whypod.kube.devices import MOST_DEVICES_PER_CLAIM, DeviceCondition, DeviceId, DeviceTaint, ResourceClaim
from whypod.kube.pods import Pod
from whypod.kube.quantity import describe_amount, thousandths
from whypod.kube.visibility import HIDDEN_VALUE
from whypod.placement.devices.allocation import Allocator, Shortfall
from whypod.placement.devices.candidates import Candidates, DeviceStep
from whypod.placement.devices.claims import DeviceClaimProblem, PodDeviceClaim
from whypod.placement.quotas import QuotaCharge
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, rows

_MOST_NAMED = 3
_ABOUT_THE_SORT = (DeviceStep.SELECTOR, DeviceStep.CAPACITY, DeviceStep.COUNT)
_LONGEST_SELECTOR, _LONGEST_CONDITION_MESSAGE = 160, 200


@dataclass(frozen=True, slots=True)
class DeviceClaimBlocker:
    """A ResourceClaim or its template has a problem of its own."""

    claim: PodDeviceClaim
    problem: DeviceClaimProblem
    missing_class: str = ""
    charge: QuotaCharge | None = None

    @property
    def message(self) -> str:
        if self.missing_class:
            return f"{self.claim} asks for DeviceClass {self.missing_class}, which does not exist"
        return f"{self.claim} {self.problem.value}{self._detail}"

    @property
    def _detail(self) -> str:
        if charge := self.charge:
            cost, used, hard = (each // 1000 for each in (charge.cost, charge.used, charge.hard))
            return (
                f": ResourceQuota {charge.quota.name} allows {hard} {charge.entry}, {used} in use, and it needs {cost}"
            )
        claim = self.claim.claim
        allocation = claim.allocation if claim and self.problem is DeviceClaimProblem.BINDING_FAILED else None
        if allocation and (device := allocation.failed_device) and device.failure:
            return f": {device.id} has the condition {describe_condition(device.failure)}"
        if self.problem is not DeviceClaimProblem.ELSEWHERE or claim is None or claim.allocation is None:
            return ""
        where = str(claim.allocation.node_selector).replace("metadata.name=", "")
        users = _joined([each.name for each in claim.reserved_for])
        return f" on {where}" + (
            f", and shared with {'pods' if claim.reserved_for[1:] else 'pod'} {users}" if users else ""
        )


def describe_condition(condition: DeviceCondition) -> str:
    """A condition's type, with the reason and the start of the message that its driver gives."""
    message = " ".join(condition.message.split())[:_LONGEST_CONDITION_MESSAGE]
    why = ": ".join(filter(None, (condition.reason, message and f'"{message}"')))
    return f"{condition.type} ({why})" if why else condition.type


@dataclass(frozen=True, slots=True)
class DeviceHolder:
    """A workload, or a claim that no known pod uses, and how many of the wanted devices it holds."""

    name: str
    """As `namespace/name`, or a phrase if the caller's scope hides that."""
    count: int


@dataclass(frozen=True, eq=False)
class DeviceBlocker:
    """Some nodes cannot serve a request for devices. Its figures are worked out when they are read."""

    state: ClusterState
    claims: list[PodDeviceClaim]
    allocator: Allocator
    shortfall: Shortfall
    nodes: Mask

    @property
    def step(self) -> DeviceStep:
        return self.shortfall.step

    @property
    def claim(self) -> PodDeviceClaim:
        return self.claims[self.shortfall.claim]

    @property
    def candidates(self) -> Candidates:
        return self.shortfall.candidates

    @property
    def is_met_elsewhere(self) -> bool:
        """Whether these nodes only have another sort of device, and some other node has the sort that is wanted."""
        return self.allocator.is_met_elsewhere(self.shortfall)

    @lazy
    def on_nodes(self) -> Mask:
        """All the devices that these nodes can use."""
        return self.allocator.devices.devices_of(self.nodes)

    @lazy
    def matching(self) -> Mask:
        """Those of them that meet the request's class, selectors and capacities."""
        return self.on_nodes & self.candidates.left_after(DeviceStep.COUNT)

    def most_on_a_node(self, devices: Mask) -> int:
        return int(self.allocator.devices.count(devices)[self.nodes].max(initial=0))

    @lazy
    def tainted_devices(self) -> list[tuple[DeviceId, DeviceTaint]]:
        """Every matching device on these nodes that a taint keeps from the request, with each such taint."""
        table, candidates = self.allocator.devices.table, self.candidates
        tainted = rows(self.matching & candidates.tainted)
        return [(table.id_of(row), taint) for row in tainted for taint in candidates.untolerated(table.taints[row])]

    @lazy
    def taints(self) -> list[DeviceTaint]:
        """The different taints among those, the most frequent first, without their times."""
        plain = (
            DeviceTaint(key=t.key, value=t.value, effect=t.effect, withheld=t.withheld) for _, t in self.tainted_devices
        )
        return [taint for taint, _ in Counter(plain).most_common()]

    @lazy
    def holding_claims(self) -> list[tuple[ResourceClaim, int]]:
        """The claims of any namespace that hold wanted devices, or their counters, each with how many."""
        usage, counters = self.allocator.usage, self.allocator.devices.table.counters
        device_rows, used, _ = counters.flat_uses
        wanted = self.matching & ~self.candidates.tainted
        in_the_way = wanted & ~self.candidates.left_after(DeviceStep.TAKEN)
        in_the_way[device_rows[np.isin(used, used[wanted[device_rows]])]] = True
        held = [hold.claim for row in rows(in_the_way & usage.in_use) for hold in usage.holds[row]]
        by_uid = {claim.uid: claim for claim in held}
        return [(by_uid[uid], count) for uid, count in Counter(claim.uid for claim in held).most_common()]

    def users_of(self, claim: ResourceClaim) -> list[Pod]:
        """The pods for which a claim is reserved, whether or not the caller may see them."""
        found = (self.state.pods.find(claim.namespace, each.name) for each in claim.reserved_for)
        return [pod for pod in found if pod]

    @lazy
    def holders(self) -> list[DeviceHolder]:
        """Who holds the wanted devices, the largest holder first."""
        counts: Counter[str] = Counter()
        for claim, count in self.holding_claims:
            if not self.state.visible.includes(claim.namespace):
                counts["another namespace"] += count
            elif users := self.users_of(claim):
                counts[f"{claim.namespace}/{self.state.workload_of(users[0]).name}"] += count
            else:
                counts[f"claim {claim.namespace}/{claim.name}"] += count
        return [DeviceHolder(*each) for each in counts.most_common()]

    @property
    def selector(self) -> str:
        """The expression that no device meets, or that fails. Its strings are hidden if the scope hides node names."""
        expression, row = self.shortfall.selector, self.shortfall.device_row
        if row is not None and self.candidates.failing[row]:
            expression = self.candidates.failure(row)[1]
        return self._shown(expression)

    def _shown(self, expression: str) -> str:
        if not self.state.visible.is_redacted:
            return expression
        return STRING_LITERAL.sub(f'"{HIDDEN_VALUE}"', shortened(expression))

    @lazy
    def reaching(self) -> Mask:
        """The devices on these nodes that get as far as the unmet selector or capacity, or else are of the class."""
        remaining, wanted = self.candidates.remaining, (self.step, self.shortfall.selector)
        earlier = (before for before, left in pairwise(remaining) if (left.step, left.selector) == wanted)
        return self.on_nodes & (next(earlier, remaining[0]).devices | self.candidates.failing)

    @lazy
    def offered(self) -> dict[str, list[str]]:
        """What those devices have for each attribute and capacity that the unmet selector or capacity names."""
        table = self.allocator.devices.table
        if self.step is DeviceStep.CAPACITY:
            words = set(self.candidates.exact.capacity.requests)
        elif self.step is DeviceStep.SELECTOR:
            words = compile_selector(self.shortfall.selector).words
        else:
            return {}
        found: dict[str, list[str]] = {}
        for names, column_of in ((table.attribute_names, table.attribute), (table.capacity_names, table.capacity)):
            for name in (name for name in names if {name, name.rpartition("/")[2]} & words):
                counts = column_of(name).counts(self.reaching)
                values = [each for each in sorted(counts, key=lambda each: -counts[each]) if each is not None]
                # A driver may put anything into a string, such as its node's name.
                if values and not (self.state.visible.is_redacted and getattr(values[0], "string", None)):
                    found.setdefault(name.rpartition("/")[2], []).extend(map(str, values))
        return found

    @property
    def message(self) -> str:
        match self.step:
            case DeviceStep.ERROR:
                return f"{self.claim} makes the scheduler fail on every attempt: {self._error}"
            case DeviceStep.TOGETHER:
                return f"{self._all_requests} can each get devices, but not all at once"
            case DeviceStep.DEFECT:
                return f"there are devices for {self._all_requests}, but a defect in Kubernetes' allocator misses them"
            case DeviceStep.CONSTRAINT if len(self.allocator.candidates) > 1:
                return f"each request of {self.claim} finds free devices, but {self._broken_constraint}"
        return f"{self._asked}; {self._found}"

    @property
    def _all_requests(self) -> str:
        if len(self.claims) > 1:
            return _joined([str(each) if each.reference else "its extended resources" for each in self.claims])
        return f"the requests of {self.claim}"

    @property
    def wanted(self) -> str:
        """What the request asks for, as in `2 devices of class gpu with product == "H100"`."""
        exact, count = self.candidates.exact, self.candidates.least_count
        what = "all devices" if exact.wants_all else "1 device" if count == 1 else f"{count:,} devices"
        return f"{what} of class {exact.device_class_name}{self.demands and ' with '}{self.demands}"

    @property
    def demands(self) -> str:
        """The request's selectors and capacities, as far as they bear on the step."""
        exact = self.candidates.exact
        expressions = (
            [self.shortfall.selector] if self.shortfall.selector else [e.cel.expression for e in exact.selectors]
        )
        demands = [
            shortened(self._shown(each))[:_LONGEST_SELECTOR] for each in expressions if self.step in _ABOUT_THE_SORT
        ]
        demands += (f"{amount} {name}" for name, amount in exact.capacity.requests.items())
        return _joined(demands)

    @property
    def _asked(self) -> str:
        candidates, spec = self.candidates, self.claim.spec
        if self.claim.reference is None:
            return f"requests {candidates.least_count:,} {candidates.name} of class {candidates.device_class.name}"
        if candidates.exact.name:
            return f"{self.claim} has no alternative that works: {candidates.name} asks for {self.wanted}"
        which = f" (request {candidates.name})" if spec and spec.requests[1:] else ""
        return f"{self.claim}{which} asks for {self.wanted}"

    @property
    def _found(self) -> str:
        count = int(np.count_nonzero(self.nodes))
        nodes, offer = ("the node", "offers") if count == 1 else (f"the {count:,} nodes", "offer")
        match self.step:
            case DeviceStep.CLASS:
                return f"{nodes} {offer} none"
            case DeviceStep.POOL:
                of_class = self.candidates.left_after(DeviceStep.CLASS) & self.on_nodes
                fault = next(each for each in self.allocator.devices.table.faults if of_class[each.rows].any())
                return f"the scheduler passes over them, since {fault}"
            case DeviceStep.SELECTOR | DeviceStep.CAPACITY:
                if not self.offered:
                    return f"no device on {nodes} has that"
                offers = " and ".join(f"{name} {_joined(values, 'or')}" for name, values in self.offered.items())
                is_policy = self.step is DeviceStep.CAPACITY and self._is_large_enough
                return f"{nodes} {offer} {offers}{', but not in shares of that size' * is_policy}"
            case DeviceStep.COUNT:
                most = self.most_on_a_node(self.matching)
                return f"{'the node has only' if count == 1 else 'no node has more than'} {most:,} that {_match(most)}"
            case DeviceStep.CONSTRAINT:
                return self._broken_constraint
        return self._who_has_them(count)

    @property
    def _is_large_enough(self) -> bool:
        requests = self.candidates.exact.capacity.requests.items()
        offers = ((amount, self.offered.get(name.rpartition("/")[2], ())) for name, amount in requests)
        return all(any(thousandths(each) >= thousandths(amount) for each in sizes) for amount, sizes in offers)

    def _who_has_them(self, node_count: int) -> str:
        matching, causes = int(np.count_nonzero(self.matching)), []
        if tainted := int(np.count_nonzero(self.matching & self.candidates.tainted)):
            verb = "has" if tainted == 1 else "have"
            causes.append(f"{tainted:,} {verb} the device taint {_joined(list(map(str, self.taints)), 'or')}")
        if self.holders:
            first, *others = self.holders
            held = [f"{first.name} holds {first.count:,}", *(f"{each.name} {each.count:,}" for each in others)]
            if others[_MOST_NAMED:]:
                held[2:] = [f"{len(others) - 1:,} others the rest"]
            causes.append(_joined(held, most=_MOST_NAMED + 1) + self._what_is_left)
        reasons = ", and ".join(causes) or "their pool has too few counters for them"
        if node_count == 1:
            return f"{matching:,} {_match(matching)}, and {reasons}"
        free = self.most_on_a_node(self.candidates.available)
        left = f"at most {free:,} {'is' if free == 1 else 'are'} free on a node" if free else "none is free"
        return f"{matching:,} {_match(matching)} on the {node_count:,} nodes, and {left}: {reasons}"

    @property
    def _what_is_left(self) -> str:
        if self.step is DeviceStep.COUNTERS:
            return " of the partitions that share their hardware"
        table, usage = self.allocator.devices.table, self.allocator.usage
        shared = rows(self.matching & table.shareable & usage.in_use)
        if not shared:
            return ""
        left = dict(zip(table.devices[shared[0]].capacity, max(map(usage.capacity_left, shared)), strict=False))
        amounts = (f"{describe_amount('memory', max(each, 0) // 1000)} {name}" for name, each in left.items())
        return f" of the shares, with at most {_joined(list(amounts))} left on a device"

    @property
    def _broken_constraint(self) -> str:
        constraint = self.shortfall.constraint
        assert constraint
        name = constraint.match_attribute or constraint.distinct_attribute
        column = self.allocator.devices.table.qualified_attribute(name)
        if column.counts(self.matching & self.candidates.available).keys() <= {None}:
            return f"its constraint names the attribute {name}, which no free match has"
        is_alone = len(self.allocator.candidates) == 1 and not self.candidates.wants_all
        if is_alone:
            verb = "share one" if constraint.match_attribute else "differ in"
            return f"no {self.candidates.least_count} free ones {verb} {name}"
        return f"no set of them {'shares one' if constraint.match_attribute else 'differs in'} {name}"

    @property
    def _error(self) -> str:
        row, fault, candidates = self.shortfall.device_row, self.shortfall.fault, self.candidates
        if fault:
            return f"it asks for all devices, and {fault}" if candidates.wants_all else str(fault)
        if row is None:
            return f"it needs more than the {MOST_DEVICES_PER_CLAIM} devices that one claim can have"
        device = self.allocator.devices.table.id_of(row)
        if not candidates.failing[row]:
            return f"it asks for all devices, and {device} breaks one of its constraints"
        index, _, failure = candidates.failure(row)
        whose = f"the selector of DeviceClass {candidates.device_class.name}" if index < 0 else "its selector"
        cause = "an error" if self.state.visible.is_redacted and not failure.missing_name else f'"{failure.message}"'
        return f"{whose} {shortened(self.selector)[:_LONGEST_SELECTOR]} ends in {cause} on device {device}"


def _match(count: int) -> str:
    return "matches" if count == 1 else "match"


def _joined(texts: list[str], conjunction: str = "and", most: int = _MOST_NAMED) -> str:
    if len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return "".join(texts) if len(texts) < 2 else f"{', '.join(texts[:-1])} {conjunction} {texts[-1]}"
