"""Devices with binding conditions, which are on by default from 1.36, beside a scheduler with that gate turned on."""

from dataclasses import replace

from tests.advice.helpers import CONTEXT, said
from tests.scheduler.loading import load
from tests.scheduler.stored import state_of
from tests.support import devices as d
from tests.support import objects as o
from tests.support.polling import eventually
from whypod.advice.explanation import Explanation
from whypod.advice.summary import summarize
from whypod.core.clock import now
from whypod.core.time import MINUTE, format_time
from whypod.placement.devices.demands import claims_once_placed

FAILED = {"type": "AttachFailed", "reason": "LinkDown", "message": "no route to the chassis"}


class Cluster:
    """Stops the scheduler, and puts these objects in place of the slices and pods that there were."""

    def __init__(self, plane, *objects):
        self.plane, self.api = plane, plane.api
        plane.stop("scheduler")
        for each in (*self.api.list("ResourceSlice"), *self.api.list("Pod")):
            self.api.purge(each)
        load(plane, objects)

    def start(self):
        self.plane.start_scheduler(d.GATES_OF_1_36, "--secure-port=0")

    def status(self, name, kind="ResourceClaim"):
        return self.api.get(kind, name).get("status", {})

    def allocated(self, claim):
        [result] = eventually(lambda: self.status(claim).get("allocation"))["devices"]["results"]
        return result["pool"], result["device"]

    def report(self, claim, *conditions):
        status = {"devices": d.device_status(*self.allocated(claim), *conditions)}
        self.api.patch("ResourceClaim", claim, {"status": status}, subresource="status")

    def refusal(self, pod):
        return "".join(each.get("message", "") for each in self.status(pod, "Pod").get("conditions", ()))

    def explain(self, pod, later=0):
        state = state_of(self.plane)
        return Explanation.of_pod(state, replace(CONTEXT, moment=now() + later), state.pods.find("default", pod))


def user(name, claim):
    return o.pod(name, resourceClaims=d.claiming(claim))


def test_binding_conditions(control_plane):
    """One test, since an API server with other gates is slow to start."""
    control_plane.start_apiserver(d.GATES_OF_1_36, d.TAINT_RULES_API)
    load(control_plane, [o.node("a"), d.device_class()])

    check_devices_with_binding_conditions_are_tried_last(control_plane)
    check_a_wait_for_a_device_from_its_allocation_through_a_failure_to_the_binding(control_plane)
    check_the_timeout_is_ten_minutes_from_the_allocation(control_plane)


def check_devices_with_binding_conditions_are_tried_last(control_plane):
    cluster = Cluster(
        control_plane,
        d.resource_slice("a", [d.device("far", fields=d.NEEDS_ATTACHING)], name="first", pool="mixed", slices=2),
        d.resource_slice("a", [d.device("near")], name="second", pool="mixed", slices=2),
        d.resource_slice("a", [d.device("near")], pool="plain"),
        *(d.resource_claim(name) for name in "xyz"),
    )
    cluster.start()

    for name in "xyz":
        before = state_of(control_plane).changed(o.facts(user(name, name)))
        [predicted] = claims_once_placed(before, before.pods.find("default", name), "a")
        cluster.api.create(user(name, name))
        assert cluster.allocated(name) == predicted.allocation.devices[0].id[1:]
    assert cluster.allocated("z") == ("mixed", "far")


def check_a_wait_for_a_device_from_its_allocation_through_a_failure_to_the_binding(control_plane):
    fabric = [d.device("gpu-0", fields=d.NEEDS_ATTACHING | {"bindsToNode": True})]
    published = d.resource_slice(None, fabric, pool="fabric", allNodes=True)
    cluster = Cluster(control_plane, published, d.resource_claim("c"), user("p", "c"))
    cluster.start()
    cluster.allocated("c")

    waiting = cluster.explain("p")
    assert "but they are not ready yet" in summarize(waiting).splitlines()[0]
    assert f"{d.DRIVER}/fabric/gpu-0 of claim c has lacked the condition Attached" in said(waiting, "DEVICE_BINDING")
    assert "has timed out" not in said(cluster.explain("p", later=9 * MINUTE), "DEVICE_BINDING")
    assert "has timed out" in said(cluster.explain("p", later=11 * MINUTE), "DEVICE_BINDING")

    cluster.report("c", FAILED)
    eventually(lambda: "not available" in cluster.refusal("p") and cluster.status("c").get("reservedFor"), timeout=60)
    again = cluster.explain("p")
    assert "An earlier attempt ended with" in said(again, "DEVICE_BINDING")
    assert not said(again, "SCHEDULER_DISAGREES")

    cluster.report("c", {"type": "Attached"})
    assert eventually(lambda: cluster.api.get("Pod", "p")["spec"].get("nodeName")) == "a"
    assert not said(cluster.explain("p"), "DEVICE_BINDING")

    # The first pod keeps the claim allocated, so a failure now keeps a second one out for good.
    cluster.report("c", {"type": "Attached"}, FAILED)
    cluster.api.create(user("q", "c"))
    real, blocked = eventually(lambda: cluster.refusal("q")), cluster.explain("q")
    assert real.startswith(f"{blocked.predicted_message} still not schedulable")
    assert 'has the condition AttachFailed (LinkDown: "no route to the chassis")' in summarize(blocked)


def check_the_timeout_is_ten_minutes_from_the_allocation(control_plane):
    published = d.resource_slice("a", d.gpus(2, fields=d.NEEDS_ATTACHING))
    cluster = Cluster(control_plane, published, user("late", "late"), user("early", "early"))
    for name, device, age in (("late", "gpu-0", 11 * MINUTE), ("early", "gpu-1", 8 * MINUTE)):
        holder = cluster.api.get("Pod", name)
        claim = d.allocated_claim(name, "a", device, holder=holder, result=d.NEEDS_ATTACHING)
        claim["status"]["allocation"]["allocationTimestamp"] = format_time(now() - age)
        cluster.api.create(claim)
    timed_out = ["has timed out" in said(cluster.explain(name), "DEVICE_BINDING") for name in ("late", "early")]
    cluster.start()

    assert "deallocation of ResourceClaim completed" in eventually(lambda: cluster.refusal("late"))
    eventually(lambda: "early" in [each["involvedObject"]["name"] for each in cluster.api.list("Event")])
    assert (timed_out, cluster.refusal("early")) == ([True, False], "")
