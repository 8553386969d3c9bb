"""Classifies a change to some nodes, and describes it in one line."""

from collections.abc import Sequence
from enum import Enum, auto

from whypod.advice.node_history.events import NodeEvent
from whypod.advice.text.actors import by_whom
from whypod.advice.text.phrases import agree, counted, duration, listed, quoted
from whypod.core.time import MINUTE
from whypod.kube.devices import DeviceId
from whypod.kube.transitions import AttributeChange, NodeAttribute, Subject


class EventKind(Enum):
    NODE_ADDED = auto()
    NODE_REMOVED = auto()
    NODE_MOVED = auto()
    TAINT_ADDED = auto()
    TAINT_REMOVED = auto()
    TAINT_CHANGED = auto()
    LABEL_ADDED = auto()
    LABEL_REMOVED = auto()
    LABEL_CHANGED = auto()
    CORDONED = auto()
    UNCORDONED = auto()
    NOT_READY = auto()
    READY = auto()
    FLAPPING = auto()
    GAP = auto()


# For an attribute that comes, goes, or gets another value.
_KINDS = {
    Subject.NODE: (EventKind.NODE_ADDED, EventKind.NODE_REMOVED, EventKind.NODE_MOVED),
    Subject.TAINT: (EventKind.TAINT_ADDED, EventKind.TAINT_REMOVED, EventKind.TAINT_CHANGED),
    Subject.DEVICE_TAINT: (EventKind.TAINT_ADDED, EventKind.TAINT_REMOVED, EventKind.TAINT_CHANGED),
    Subject.LABEL: (EventKind.LABEL_ADDED, EventKind.LABEL_REMOVED, EventKind.LABEL_CHANGED),
    Subject.CORDON: (EventKind.CORDONED, EventKind.UNCORDONED, EventKind.CORDONED),
    Subject.READINESS: (EventKind.NOT_READY, EventKind.READY, EventKind.NOT_READY),
}
_MOST_NAMED = 2


def kind_of(change: AttributeChange) -> EventKind:
    came, went, changed = _KINDS[change.attribute.subject]
    return came if change.before is None else went if change.after is None else changed


def name_attribute(attribute: NodeAttribute, value: str | None = None) -> str:
    """Name an attribute of a node, as in `taint dedicated=gpu:NoSchedule` or `readiness`."""
    if not attribute.key:
        return attribute.subject.value
    subject, key, effect = attribute
    return f"{subject.value.replace('-', ' ')} {key}{f'={value}' if value else ''}{f':{effect}' if effect else ''}"


def describe_change(
    change: AttributeChange, node_names: Sequence[str], pool: str | None, devices: Sequence[DeviceId] = ()
) -> str:
    attribute, before, after = change
    nodes, in_pool = _name_nodes(node_names, None), name_holders(node_names, pool, devices)
    was = agree(len(node_names), "was", "were")
    match kind_of(change):
        case EventKind.NODE_ADDED:
            line = f"{nodes} joined {f'pool {pool}' if pool else 'the cluster'}"
        case EventKind.NODE_REMOVED:
            line = f"{in_pool} {was} deleted"
        case EventKind.NODE_MOVED:
            line = f"{nodes} moved from {_name_pool(before)} to {_name_pool(after)}"
        case EventKind.TAINT_ADDED | EventKind.LABEL_ADDED:
            line = f"{name_attribute(attribute, after)} was added to {in_pool}"
        case EventKind.TAINT_REMOVED | EventKind.LABEL_REMOVED:
            line = f"{name_attribute(attribute, before)} was removed from {in_pool}"
        case EventKind.TAINT_CHANGED | EventKind.LABEL_CHANGED:
            line = (
                f"{name_attribute(attribute)} changed from {before or quoted('')} to {after or quoted('')} on {in_pool}"
            )
        case EventKind.CORDONED | EventKind.UNCORDONED:
            line = f"{in_pool} {was} {'uncordoned' if after is None else 'cordoned'}"
        case _:
            news = {None: "became ready", "Unknown": "stopped reporting"}.get(after, "became not ready")
            line = f"{in_pool} {news}"
    return capitalized(line)


def describe_event(event: NodeEvent) -> str:
    first, outcomes = event.first, event.device_outcomes or event.outcomes
    names = [each.node_name for each in event.outcomes]
    devices = [each.device for each in outcomes if each.device]
    who = by_whom(event.actors)
    if event.is_flapping:
        attribute = first.change.attribute
        what = name_attribute(attribute, event.value)
        count = f"{len(event.transitions):,} changes in {duration(event.last_at - first.at)}"
        end = _end_of_flapping(
            attribute.subject, sum(each.change.after is not None for each in outcomes), len(outcomes)
        )
        line = capitalized(f"{what} flapped on {name_holders(names, first.pool, devices)}: {count}, ending {end}")
        writers = [f"DeviceTaintRule {event.rule_name}"] if event.rule_name else event.known_managers
        line = f"{line}, set with {listed(writers)}" if writers else line
        return f"{line}, changed{who}" if who else line
    change = first.change
    if event.value is None:
        change = change._replace(before="*") if change.after is None else change._replace(after="*")
    line = describe_change(change, names, first.pool, devices)
    if event.last_at - first.at >= MINUTE:
        line = f"{line} over {duration(event.last_at - first.at)}"
    if event.rule_name:
        return f"{line}, with DeviceTaintRule {event.rule_name}"
    # A node joins or moves by itself, so "by" cannot follow those verbs.
    line += {
        EventKind.NODE_ADDED: who and f", registered{who}",
        EventKind.NODE_MOVED: who and f", relabelled{who}",
    }.get(kind_of(change), who)
    return f"{line} with {event.manager}" if event.manager else line


def capitalized(line: str) -> str:
    return f"{line[:1].upper()}{line[1:]}"


def _end_of_flapping(subject: Subject, ending_on: int, total: int) -> str:
    states = {Subject.CORDON: ("cordoned", "uncordoned"), Subject.READINESS: ("not ready", "ready")}
    on, off = states.get(subject, ("in place", "removed"))
    return off if not ending_on else on if ending_on == total else f"{on} on {ending_on:,}"


def name_holders(node_names: Sequence[str], pool: str | None, devices: Sequence[DeviceId] = ()) -> str:
    """Name some nodes, or some devices together with their nodes, as in `device gpu-0 of node a of pool gpu`."""
    if not devices:
        return _name_nodes(node_names, pool)
    # A device's own name is unique only on its node.
    shown = [each.name if len(node_names) == 1 else str(each) for each in devices]
    is_few = len(devices) <= _MOST_NAMED and len(node_names) <= 1
    which = f"{agree(len(devices), 'device', 'devices')} {listed(shown)}" if is_few else counted(len(devices), "device")
    return f"{which} of {_name_nodes(node_names, pool)}" if node_names else which


def _name_nodes(names: Sequence[str], pool: str | None) -> str:
    few = f"{agree(len(names), 'node', 'nodes')} {listed(names)}"
    return f"{few if len(names) <= _MOST_NAMED else counted(len(names), 'node')}{f' of pool {pool}' if pool else ''}"


def _name_pool(pool: str | None) -> str:
    return f"pool {pool}" if pool else "no pool"
