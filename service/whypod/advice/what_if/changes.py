"""A hypothetical change to some nodes or to a workload's replicas, and how a change is applied to a node."""

from dataclasses import dataclass
from typing import Annotated

from msgspec.structs import replace

from whypod.core.deadlines import check_deadline
from whypod.core.errors import InvalidInputError
from whypod.kube.nodes import Node
from whypod.kube.selectors import is_label_key, is_label_value
from whypod.kube.taints import CORDON, Taint, parse_taint
from whypod.kube.text_types import Holds, Public


@dataclass(frozen=True, slots=True)
class NewNodes:
    like: Public | None = None
    pool: Public | None = None
    count: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Scale:
    name: Public
    replicas: int
    kind: Public | None = None
    namespace: Public | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeChange:
    node_names: tuple[Public, ...] = ()
    """The nodes' names as the caller knows them. A scope that hides node names takes only their aliases."""
    selector: Annotated[str, Holds.NODE_SELECTOR_TEXT] | None = None
    pool: Public | None = None
    """Selects the nodes of the pool of that name, and those with the label pool=NAME."""
    add: NewNodes | None = None
    taints: tuple[Public, ...] = ()
    labels: Annotated[tuple[str, ...], Holds.NODE_LABEL_EDITS] = ()
    cordon: bool = False
    uncordon: bool = False
    drain: bool = False
    remove: bool = False
    scale: Scale | None = None
    """A workload to scale, in place of a change to nodes."""


@dataclass(frozen=True, slots=True)
class _Removal:
    key: str
    effect: str | None = None


class NodeEdit:
    """What one change does to each of its nodes. Like kubectl with --overwrite, it replaces a value that is there."""

    def __init__(self, change: NodeChange) -> None:
        if change.uncordon and (change.cordon or change.drain):
            raise InvalidInputError("it both cordons and uncordons. Give the uncordon as a later change.")
        self._outcomes: dict[tuple[Taint, ...], tuple[tuple[Taint, ...], set[Taint]]] = {}
        self._taints = [_read_taint(text) for text in change.taints]
        self._labels = [_read_label(text) for text in change.labels]
        self._unschedulable = not change.uncordon if change.cordon or change.drain or change.uncordon else None
        if self._unschedulable is not None:
            # The node lifecycle controller keeps this taint in step with the field.
            self._taints.append(CORDON if self._unschedulable else _Removal(CORDON.key, CORDON.effect))

    def __call__(self, node: Node) -> Node:
        taints = self._outcome(node.taints)[0]
        labels = dict(node.labels) if self._labels else node.labels
        for key, value in self._labels:
            if value is None:
                labels.pop(key, None)
            else:
                labels[key] = value
        unschedulable = node.unschedulable if self._unschedulable is None else self._unschedulable
        return replace(node, taints=taints, labels=labels, unschedulable=unschedulable)

    def taints_added_to(self, node: Node) -> set[Taint]:
        return self._outcome(node.taints)[1]

    def _outcome(self, taints: tuple[Taint, ...]) -> tuple[tuple[Taint, ...], set[Taint]]:
        """The taints afterwards, and those of them that are new. Most nodes have the same taints as many others."""
        if (known := self._outcomes.get(taints)) is None:
            edited = self._edit_taints(taints)
            known = self._outcomes[taints] = edited, set(edited) - set(taints)
        return known

    def _edit_taints(self, taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
        check_deadline()
        for step in self._taints:
            if isinstance(step, _Removal):
                taints = tuple(
                    each for each in taints if each.key != step.key or step.effect not in (None, each.effect)
                )
            elif step not in taints:
                taints = (step, *(taint for taint in taints if taint.key != step.key or taint.effect != step.effect))
        return taints


def _read_taint(text: str) -> Taint | _Removal:
    if text.endswith("-") and is_label_key(text[:-1]):
        return _Removal(text[:-1])
    try:
        taint = parse_taint(text.removesuffix("-"))
    except InvalidInputError:
        raise InvalidInputError(
            f"{text!r} is not a taint. Write key=value:Effect or key:Effect to add one, and key:Effect- or key- to "
            "remove one. The effect is NoSchedule, PreferNoSchedule or NoExecute."
        ) from None
    return _Removal(taint.key, taint.effect) if text.endswith("-") else taint


def _read_label(text: str) -> tuple[str, str | None]:
    key, equals, value = text.partition("=")
    if equals and is_label_key(key) and is_label_value(value):
        return key, value
    if text.endswith("-") and is_label_key(text[:-1]):
        return text[:-1], None
    raise InvalidInputError(f"{text!r} is not a label. Write key=value to set one, and key- to remove one.")
