"""Hides node names and taint values in what leaves the store, before anything is evaluated or worded."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

from whypod.advice.what_if.changes import NodeChange
from whypod.fleet.scope import labels, messages
from whypod.fleet.scope.aliases import NODE, VALUE, Aliases
from whypod.fleet.scope.fields import Rule, check_declared, check_methods_declared, rewrite
from whypod.fleet.scope.labels import LabelRule
from whypod.fleet.scope.scope import RedactionPolicy, names_a_node
from whypod.history.waits import CauseCode, WaitCause
from whypod.kube.admission.opt_in import OptIn
from whypod.kube.base import Fact
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.pods import NODE_NAME_FIELD, Pod
from whypod.kube.pools import PoolTemplate
from whypod.kube.selectors import is_label_value, parse_integer
from whypod.kube.text_types import Holds
from whypod.kube.transitions import AttributeChange, Subject
from whypod.kube.visibility import ALIAS, HIDDEN_VALUE
from whypod.store.reader import HistoryReader
from whypod.store.store import Store

T = TypeVar("T")

check_declared(Fact, PoolTemplate, OptIn, NodeChange)
check_methods_declared(HistoryReader)
check_methods_declared(Store)

_NAMED_AFTER_NODES = frozenset({"Node", "CSINode", "NodeClaim", "Machine", "ClusterApiMachine", "ResourceSlice"})
# A node's agent, as in system:node:NAME or system:ovn-node:NAME, and an EC2 instance's session of an IAM role.
_NODE_IN_USER_NAME = re.compile(r"(system:[^:]+:|arn:.*/(?=i-[0-9a-f]+$))([^:]+)")
_MACHINE_SUFFIX_LENGTH = 5
_MESSAGES_KEPT, _LABEL_KEYS_KEPT = 1024, 4096
_CAUSES_WITH_PUBLIC_DETAIL = frozenset(
    {
        CauseCode.CORDON,
        CauseCode.RESOURCES,
        CauseCode.HOST_PORT,
        CauseCode.NODE_FEATURE,
        CauseCode.DEVICES,
        CauseCode.VOLUME,
        CauseCode.TOPOLOGY_SPREAD,
        CauseCode.GATED,
        CauseCode.NO_SCHEDULER,
        CauseCode.UNKNOWN,
    }
)

_MakeAlias = Callable[[str, str], str]
"""Takes the word that the alias begins with, and the text that it stands for."""


class Redactor:
    """Applies one policy. Equal values get equal aliases, so the engine's verdicts stay the same. It is thread-safe."""

    def __init__(self, store: Store, policy: RedactionPolicy) -> None:
        self.policy = policy
        self.aliases = Aliases(store.alias_inputs)
        self._shows_label = lru_cache(_LABEL_KEYS_KEPT)(policy.shows_label)
        self._names_a_node = lru_cache(_LABEL_KEYS_KEPT)(names_a_node)
        self._static_pod_aliases: dict[str, str] = {}
        self._static_pod_names: dict[str, str] = {}
        self.redacting_rules = self._rules_with(self.aliases.assign)
        self._redacting_input = self._rules_with(self._alias_for_input)
        self._unredacting = self._unredacting_rules()

    def redact(self, value: T) -> T:
        """Redact a value that comes from the store or the settings."""
        return rewrite(value, self.redacting_rules)

    def redact_input(self, value: T, holds: Holds | None = None) -> T:
        """Redact what a caller wrote, so that it can be matched with redacted facts. It may already have aliases.

        `holds` declares the kind of a value that is not a field of any object.
        """
        result: T = self._redacting_input[holds](value, None) if holds else rewrite(value, self._redacting_input)
        return result

    def unredact(self, value: T) -> T:
        """Restore the real names in a value that goes to the store. Text that was withheld does not come back."""
        return rewrite(value, self._unredacting)

    def _rules_with(self, alias: _MakeAlias) -> dict[Holds, Rule]:
        node_name, node_label = partial(self._node_name, alias), partial(self._node_label, alias)

        def object_label(key: str, value: str) -> str:
            return node_label(key, value) if self._names_a_node(key) else value

        @lru_cache(_MESSAGES_KEPT)  # Replicas share their message.
        def scheduler_message(text: str) -> str:
            return messages.scheduler_message(text, node_name, self._taint_value)

        return _reversible_rules(node_name, node_label, object_label) | {
            Holds.OBJECT_NAME: partial(self._object_name, node_name),
            Holds.USER_NAME: lambda name, _: self._user_name(node_name, name),
            Holds.MACHINE_NAME: lambda name, _: self._machine_name(name),
            Holds.TAINT_VALUE: lambda value, _: self._taint_value(value),
            Holds.WITHHELD_TAINT_VALUE: lambda _, taint: taint.true_value if self.policy.hides_taint_values else "",
            Holds.TAINT_TEXT: lambda text, _: self._taint_text(text),
            # One that cannot be parsed is the caller's own, and is about to be refused.
            Holds.NODE_SELECTOR_TEXT: lambda text, _: labels.in_selector_text(node_label, text) or text,
            Holds.NODE_LABEL_EDITS: lambda edits, _: tuple(labels.in_assignment(node_label, each) for each in edits),
            Holds.NODE_CHANGE_VALUE: partial(self._node_change_value, node_label),
            Holds.NAMESPACE_ANNOTATIONS: lambda found, _: labels.in_namespace_annotations(node_label, found),
            Holds.CLUSTER_TEXT: lambda text, _: messages.cluster_text(text),
            Holds.EVENT_MESSAGE: lambda text, event: messages.event_message(text, event.reason, node_name),
            Holds.SCHEDULER_MESSAGE: lambda text, _: scheduler_message(text),
            Holds.FAILURE_TEXT: lambda text, _: messages.failure_text(text),
            Holds.CAUSE_DETAIL: partial(self._cause_detail, node_label),
        }

    def _unredacting_rules(self) -> dict[Holds, Rule]:
        original = self.aliases.original

        def node_name(name: str) -> str:
            return original(name) if self.policy.hides_node_names else name

        def label(key: str, value: str) -> str:
            return value if self._shows_label(key) else original(value, key)

        def object_label(key: str, value: str) -> str:
            return label(key, value) if self._names_a_node(key) else value

        def object_name(name: str, owner: Any) -> str:
            if owner.kind == "Pod":
                return self._static_pod_names.get(name, name)
            return node_name(name) if owner.kind in _NAMED_AFTER_NODES else name

        return _reversible_rules(node_name, label, object_label) | {
            Holds.OBJECT_NAME: object_name,
            Holds.TAINT_VALUE: lambda _, taint: taint.true_value,
            Holds.WITHHELD_TAINT_VALUE: lambda _, __: "",
        }

    def _alias_for_input(self, prefix: str, text: str) -> str:
        return text if ALIAS.fullmatch(text) else self.aliases.compute(prefix, text)

    def _node_name(self, alias: _MakeAlias, name: str) -> str:
        return alias(NODE, name) if name and self.policy.hides_node_names else name

    def _node_label(self, alias: _MakeAlias, key: str, value: str) -> str:
        if not value or self._shows_label(key):
            return value
        if key == NODE_NAME_FIELD:
            return alias(NODE, value)
        # Numbers stay for the operators Gt and Lt.
        if key != HOSTNAME_LABEL and (value in ("true", "false") or parse_integer(value) is not None):
            return value
        hidden = alias(NODE if self._names_a_node(key) else VALUE, value)
        # A requirement with a malformed value matches no node, so the alias of such a value must be malformed too.
        return hidden if is_label_value(value) else f"{hidden}?"

    def _object_name(self, node_name: Callable[[str], str], name: str, owner: Any) -> str:
        if owner.kind in _NAMED_AFTER_NODES:
            return node_name(name)
        if isinstance(owner, Pod) and owner.is_static and name.endswith(f"-{owner.node_name}"):
            # It is remembered, since a key has the pod's name without its node.
            shown = name.removesuffix(owner.node_name) + node_name(owner.node_name)
            self._static_pod_aliases[name], self._static_pod_names[shown] = shown, name
        return self._static_pod_aliases.get(name, name) if owner.kind == "Pod" else name

    def _machine_name(self, name: str) -> str:
        """Keeps the part that ties a node to its MachineSet. With its random ending it is often the node's name."""
        if not name or not self.policy.hides_node_names:
            return name
        return name[:-_MACHINE_SUFFIX_LENGTH] + "*" * _MACHINE_SUFFIX_LENGTH

    def _user_name(self, node_name: Callable[[str], str], name: str) -> str:
        found = _NODE_IN_USER_NAME.fullmatch(name)
        return found[1] + node_name(found[2]) if found else name

    def _taint_value(self, value: str) -> str:
        return HIDDEN_VALUE if value and self.policy.hides_taint_values else value

    def _taint_text(self, text: str) -> str:
        key, equals, rest = text.partition("=")
        value, _, effect = rest.rpartition(":")
        return f"{key}={self._taint_value(value)}:{effect}" if equals else text

    def _node_change_value(self, node_label: LabelRule, value: str, change: AttributeChange) -> str:
        if change.attribute.subject in (Subject.TAINT, Subject.DEVICE_TAINT):
            return self._taint_value(value)
        return node_label(change.attribute.key, value) if change.attribute.subject is Subject.LABEL else value

    def _cause_detail(self, node_label: LabelRule, detail: str, cause: WaitCause) -> str:
        if cause.code in (CauseCode.TAINT, CauseCode.DEVICE_TAINT):
            return self._taint_text(detail)
        if cause.code is CauseCode.NODE_AFFINITY:
            terms = (labels.in_selector_text(node_label, term) for term in detail.split(" or "))
            return " or ".join(term or messages.WITHHELD for term in terms)
        return detail if cause.code in _CAUSES_WITH_PUBLIC_DETAIL else messages.WITHHELD


def _reversible_rules(
    node_name: Callable[[str], str], node_label: LabelRule, object_label: LabelRule
) -> dict[Holds, Rule]:
    """The rules that differ between redacting and unredacting only in how they change one name or value."""

    def field_manager(manager: str, _: Any) -> str:
        client, at, host = manager.partition("@")
        return f"{client}{at}{node_name(host)}"

    def node_label_value(value: str, owner: Any) -> str:
        return value if owner.key is None else node_label(owner.key, value)

    return {
        Holds.NODE_NAME: lambda name, _: node_name(name),
        Holds.FIELD_MANAGER: field_manager,
        Holds.NODE_LABELS: lambda found, _: labels.in_labels(node_label, found),
        Holds.NODE_LABEL_VALUE: node_label_value,
        Holds.OBJECT_LABELS: lambda found, _: labels.in_labels(object_label, found),
        Holds.OBJECT_LABEL_VALUES: lambda _, requirement: labels.in_values(object_label, requirement),
    }
