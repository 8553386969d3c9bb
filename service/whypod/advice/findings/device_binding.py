"""The finding for a pod that the scheduler does not bind until the binding conditions of its devices are true."""

from collections.abc import Iterator

from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.findings.start_failures import cause
from whypod.advice.findings.start_steps import NextStep
from whypod.advice.fixes.kubectl import operand
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import agree, clock_time, counted, duration, excerpt, listed, quoted
from whypod.kube.devices import AllocatedDevice
from whypod.placement import reasons
from whypod.placement.devices.blockers import describe_condition
from whypod.placement.devices.claims import unready_devices

_SIGNS_OF_AN_EARLIER_TRY = (reasons.DEVICES_ELSEWHERE, 'running PreBind plugin "DynamicResources"')


def inspect(review: PodUnderReview) -> Iterator[Finding]:
    if review.hypothetical or not (unready := unready_devices(review.state, review.pod)):
        return
    claim, device = next((each for each in unready if each[1].failure), unready[0])
    assert claim.allocation
    # A later import of other kinds does not show that the claim stayed as it was.
    seen_at, _ = review.state.info.oldest_import(["ResourceClaim"], claim.namespace) or (review.context.moment, "")
    timeout, start = review.evaluation.filter_input.profile.device_binding_timeout, claim.allocation.allocated_at
    subject, severity = f"Device {device.id} of claim {claim.name}", Severity.ERROR
    again = "frees the devices and starts again, and may choose the same ones"
    if failure := device.failure:
        when = f" {clock_time(failure.since, review.context.moment)}" if failure.since else ""
        message = f"{subject} failed{when}, with the condition {describe_condition(failure)}."
        message += f" The scheduler {again}." if claim.allocation.failed_device and not claim.reserved_for[1:] else ""
    elif start is not None and seen_at - start > timeout:
        message = f"{subject} has timed out: it has lacked {_awaited(device)} for {duration(seen_at - start)}."
        message += f" After {duration(timeout)} the scheduler {again}."
    else:
        since = f" since it was allocated {clock_time(start, review.context.moment)}" if start else ""
        left = f"In {duration(start + timeout - seen_at)}" if start else f"After {duration(timeout)}"
        message = f"{subject} has lacked {_awaited(device)}{since}. {left} the scheduler {again}."
        severity = Severity.INFO
    if others := len(unready) - 1:
        message += f" {counted(others, 'other device')} {agree(others, 'is', 'are')} not ready either."
    if (status := review.pod.status) and any(each in status.message for each in _SIGNS_OF_AN_EARLIER_TRY):
        message += f" An earlier attempt ended with {quoted(excerpt(status.message.partition(' preemption:')[0]))}."
        severity = Severity.ERROR
    lead = "Check" if severity is Severity.ERROR else "If that takes longer than usual, check"
    step = f"{lead} that the controller of {device.driver} runs, and read its log: it sets those conditions."
    describe = ("describe", "resourceclaim", operand(claim.name))
    yield cause(review, "DEVICE_BINDING", message, NextStep(step, describe), "spec.resourceClaims", severity)


def _awaited(device: AllocatedDevice) -> str:
    reported = {each.type: describe_condition(each) for each in device.conditions}
    names = [reported.get(each, each) for each in device.awaited_conditions]
    return f"the {agree(len(names), 'condition', 'conditions')} {listed(names, 4)}"
