"""Rewriting the node names and taint values in any fact, row or filter.

It goes by types and field names, so a field such as `node_name` that is added later is covered by itself.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar

import msgspec

from whypod.kube.base import FactKey
from whypod.kube.catalog import Sealed
from whypod.kube.pods import NODE_NAME_FIELD, Owner, Pod
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint
from whypod.kube.transitions import Shift, Subject

T = TypeVar("T")

_NODE_FIELDS = frozenset({"node", "node_name", "pinned_node", "nominated_node", "selected_node", "machine"})
_TEXT_FIELDS = frozenset({"message", "detail", "error", "failure"})
_LABEL_FIELDS = frozenset({"labels", "template_labels", "match_labels", "node_selector"})
_NAMED_AFTER_NODES = frozenset({"Node", "CSINode", "NodeClaim"})
_NODE_LABEL = re.compile(r"(^|[/._-])(host|node|instance|machine)[._-]?(name|id)?$", re.IGNORECASE)
_PLAIN = (int, float, bool, bytes, type(None))


@lru_cache(maxsize=4096)
def names_a_node(label_key: str) -> bool:
    return label_key == NODE_NAME_FIELD or _NODE_LABEL.search(label_key) is not None


@dataclass(frozen=True)
class Renaming:
    node: Callable[[str], str]
    taint: Callable[[Taint], Taint]
    text: Callable[[str], str]
    static_pods: dict[str, str]
    """Their new names by uid. A static pod's name ends in its node's, and the key of its removal has no node."""

    def __call__(self, value: T) -> T:
        if isinstance(value, Iterator):
            renamed: Any = map(self, value)
        else:
            renamed = self._renamed(value, "", {})
        result: T = renamed
        return result

    def _renamed(self, value: Any, field: str, done: dict[int, Any]) -> Any:
        """What was shared stays shared, since the engine tells equal specs and label sets by their identity."""
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, str):
            if field in _NODE_FIELDS:
                return value and self.node(value)
            return self.text(value) if field in _TEXT_FIELDS else value
        if id(value) not in done:
            # The original is kept too, or a later object could get its id.
            done[id(value)] = value, self._rebuilt(value, field, done)
        return done[id(value)][1]

    def _rebuilt(self, value: Any, field: str, done: dict[int, Any]) -> Any:
        match value:
            case Sealed():
                return self._renamed(value.open(), field, done)
            case Taint():
                return self.taint(value)
            case Requirement(key=key, values=values):
                return msgspec.structs.replace(value, values=tuple(self._label(key, each) for each in values))
            case Shift(mark, before, after):
                return Shift(mark, *(each and self._marked(value, each) for each in (before, after)))
            case Owner(kind="Node"):
                return msgspec.structs.replace(value, name=self.node(value.name))
            case FactKey(kind, _, name, uid):
                renamed = self.node(name) if kind in _NAMED_AFTER_NODES else self.static_pods.get(uid, name)
                return value._replace(name=renamed)
            case ("Node", "", str(name)) if type(value) is tuple:
                return "Node", "", self.node(name)
            case dict() if field in _LABEL_FIELDS:
                return {key: self._label(key, each) for key, each in value.items()}
            case list() | tuple() if not hasattr(value, "_fields"):
                return type(value)(self._renamed(each, field, done) for each in value)
        return self._with_renamed_fields(value, done)

    def _with_renamed_fields(self, value: Any, done: dict[int, Any]) -> Any:
        changes = {}
        kind: type = type(value)
        for name in _field_names(kind):
            old = getattr(value, name)
            if (new := self._renamed(old, name, done)) is not old and new != old:
                changes[name] = new
        if isinstance(value, Pod) and value.is_static and "node_name" in changes:
            changes["name"] = self.static_pods[value.uid] = value.name.replace(value.node_name, changes["node_name"])
        elif getattr(value, "kind", None) in _NAMED_AFTER_NODES and hasattr(value, "name"):
            changes["name"] = self.node(value.name)
        elif isinstance(key := getattr(value, "key", None), str) and isinstance(getattr(value, "value", None), str):
            changes |= {"value": label} if (label := self._label(key, value.value)) != value.value else {}
        if not changes:
            return value
        if isinstance(value, msgspec.Struct):
            return msgspec.structs.replace(value, **changes)
        return value._replace(**changes) if issubclass(kind, tuple) else dataclasses.replace(value, **changes)

    def _label(self, key: str, value: str) -> str:
        # A number stays, for the operators Gt and Lt.
        return self.node(value) if value and names_a_node(key) and not value.isdigit() else value

    def _marked(self, shift: Shift, value: str) -> str:
        if shift.mark.subject is Subject.TAINT:
            return self.taint(Taint(key=shift.mark.key, value=value, effect="NoSchedule")).value
        return self._label(shift.mark.key, value)


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind) if field.init)
    return getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", ())
