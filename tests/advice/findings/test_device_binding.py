"""The wording of a wait for binding conditions. tests/scheduler/test_device_binding.py has the scheduler's part."""

from tests.advice.helpers import CONTEXT, explain, offered, said
from tests.support import devices as d
from tests.support import objects as o
from tests.support.schedulers import configured, profile, scheduler_config
from tests.support.service import NOW
from whypod.advice.explanation import Explanation, Verdict
from whypod.advice.summary import summarize
from whypod.advice.wait_causes import diagnose
from whypod.advice.workload_status import WorkloadStatus
from whypod.core.time import MINUTE, format_time
from whypod.history.stages import Stage, StageCause
from whypod.kube.workloads import WorkloadKey

POD = o.pod("p", resourceClaims=d.claiming("c"), metadata={"uid": "uid-p"})
BASE = [o.node("a"), d.device_class(), d.resource_slice("a", d.gpus(1, fields=d.NEEDS_ATTACHING))]
FAILED = {"type": "AttachFailed", "reason": "LinkDown", "message": "no route"}


def allocated(*conditions, holder=POD, **fields):
    claim = d.allocated_claim("c", "a", "gpu-0", holder=holder, result=d.NEEDS_ATTACHING, **fields)
    claim["status"]["allocation"]["allocationTimestamp"] = format_time(NOW - 3 * MINUTE)
    claim["status"]["devices"] = d.device_status("a", "gpu-0", *conditions)
    return claim


def test_the_summary_names_the_device_the_condition_and_the_time_that_is_left():
    attaching = {"type": "Attached", "status": "False", "reason": "Attaching"}

    lines = summarize(explain(POD, *BASE, allocated(attaching))).splitlines()

    assert lines[0].endswith("The scheduler has allocated its devices, but they are not ready yet.")
    assert f"Device {d.DRIVER}/a/gpu-0 of claim c has lacked the condition Attached (Attaching) since" in lines[2]
    assert "In 7 min the scheduler frees the devices" in lines[2]
    assert lines[-1].endswith("describe resourceclaim c")


def test_the_wait_is_recorded_under_its_devices():
    state = o.state(POD, *BASE, allocated())

    hold = WorkloadStatus(state, CONTEXT, WorkloadKey("Pod", "default", "p")).hold

    assert (hold.stage, hold.cause, hold.detail) == (Stage.AWAITING_CAPACITY, StageCause.DEVICES, d.DRIVER)
    assert [each.code.name for each in diagnose(state, state.pods.find("default", "p"), ()).causes] == ["DEVICES"]


def test_a_profile_sets_the_timeout():
    short = configured(scheduler_config(profile(DynamicResources={"bindingTimeout": "2m30s", "filterTimeout": "5s"})))
    state = o.state(POD, *BASE, allocated()).changed([short])

    assert "has timed out" in said(
        Explanation.of_pod(state, CONTEXT, state.pods.find("default", "p")), "DEVICE_BINDING"
    )


def test_a_failure_keeps_the_pod_out_only_while_another_pod_holds_the_claim():
    other = o.pod("other", on="a", resourceClaims=d.claiming("c"), metadata={"uid": "uid-other"})

    own, shared = explain(POD, *BASE, allocated(FAILED)), explain(POD, other, *BASE, allocated(FAILED, holder=other))

    assert (own.verdict, shared.verdict) == (Verdict.SCHEDULABLE, Verdict.UNSCHEDULABLE)
    assert 'with the condition AttachFailed (LinkDown: "no route")' in said(own, "DEVICE_BINDING")
    assert [(action.partition(",")[0], verified) for action, _, verified in offered(shared)] == [
        ("repair that device", False)
    ]


def test_a_ready_device_is_no_finding():
    assert not said(explain(POD, *BASE, allocated({"type": "Attached"})), "DEVICE_BINDING")


def test_a_pod_is_not_in_its_own_way_while_it_waits_for_an_extended_resource():
    container = o.container(resources={"requests": {"example.com/gpu": 1}, "limits": {"example.com/gpu": 1}})
    pod = o.pod("p", containers=[container], metadata={"uid": "uid-p"})
    metadata = {
        "annotations": {"resource.kubernetes.io/extended-resource-claim": "true"},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "uid-p", "controller": True}],
    }
    provided = d.device_class(extendedResourceName="example.com/gpu")

    explanation = explain(pod, BASE[0], provided, BASE[2], allocated(metadata=metadata), version="1.36.3")

    assert explanation.verdict is Verdict.SCHEDULABLE
    assert "has lacked the condition Attached" in said(explanation, "DEVICE_BINDING")
