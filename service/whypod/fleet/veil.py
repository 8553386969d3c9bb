"""Stand-ins for node names and taint values. They are put in as rows leave the store, before anything is worded."""

import base64
import copy
import hashlib
import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, NamedTuple

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from whypod.errors import ForbiddenError
from whypod.fleet.renaming import Renaming
from whypod.kube.sight import HIDDEN_VALUE, NODE_STAND_IN
from whypod.kube.taints import Taint
from whypod.store import Page, SpanFilter, Store
from whypod.store.names import NODE, NameSearch
from whypod.store.reports import Question

# A plain word in a message is left alone, even if a node has that name.
_NAME_IN_TEXT = re.compile(r"[a-z0-9]+(?:[.-]+[a-z0-9]+)+|[a-z]+[0-9][a-z0-9]*")
# As the scheduler writes a taint, and as kubectl and the autoscalers do.
_VALUE_IN_TEXT = re.compile(r"(\{[^\s{}:]+: )[^\s{}]+(?=\})|(=)[\w.-]+(?=:(?:NoSchedule|PreferNoSchedule|NoExecute))")


class Hidden(NamedTuple):
    node_names: bool = False
    taint_values: bool = False


class Veil:
    """Any number of threads may use it."""

    def __init__(self, store: Store, hidden: Hidden) -> None:
        self.hidden = hidden
        self.drawn = Renaming(self._stand_in, self._hide_value, self._hide_in_text, {})
        self._lifted = Renaming(self._real_name, _with_true_value, str, {})
        self._store = store
        self._stand_ins: dict[str, str] = {}
        self._real_names: dict[str, str] = {}
        self._knows_past_nodes = False
        self.store = self.over(store)

    def over(self, store: Store) -> Store:
        """A store that takes stand-ins, and answers with them."""
        veiled = copy.copy(store)
        for name, method in inspect.getmembers(store, inspect.ismethod):
            if not name.startswith("_"):
                setattr(veiled, name, self._wrapped(method))
        veiled.report = self._sealing(veiled.report)  # type: ignore[method-assign]
        return veiled

    def _wrapped(self, method: Callable[..., Any]) -> Callable[..., Any]:
        is_about_labels = method.__name__ in ("label_spans", "node_spans")

        def lifted(argument: Any) -> Any:
            if self.hidden.node_names and isinstance(argument, list):
                argument = [self._by_stand_in(each) if isinstance(each, NameSearch) else each for each in argument]
            if self.hidden.taint_values and isinstance(argument, Question):
                argument = replace(argument, hides_taint_values=True)
            if self.hidden.taint_values and isinstance(argument, SpanFilter) and argument.value and not is_about_labels:
                raise ForbiddenError("Your scope hides the values of taints. Filter by key instead.")
            return self._lifted(argument)

        @wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            return self.drawn(method(*map(lifted, arguments), **{name: lifted(each) for name, each in options.items()}))

        return call

    def _by_stand_in(self, wanted: NameSearch) -> NameSearch:
        """A search for parts of names would spell them out, letter by letter."""
        name = self._real_name(wanted.text)
        if name == wanted.text or (wanted.kinds is not None and NODE not in wanted.kinds):
            return replace(wanted, without_nodes=True)
        return replace(wanted, text=name, kinds=[NODE])

    def _sealing(self, report: Callable[..., Page[Any]]) -> Callable[..., Page[Any]]:
        """A report's cursor holds its last row's group, which may be a node."""

        def call(question: Question, first: int, after: str | None) -> Page[Any]:
            cipher = AESSIV(hashlib.sha256(b"cursors" + self._salt).digest())
            try:
                opened = after and cipher.decrypt(base64.urlsafe_b64decode(after), None).decode()
            except (InvalidTag, ValueError):
                opened = ""  # Which the store refuses.
            page = report(question, first, opened)
            sealed = page.end_cursor and base64.urlsafe_b64encode(cipher.encrypt(page.end_cursor.encode(), None))
            return replace(page, end_cursor=sealed.decode() if sealed else None)

        return call

    @cached_property
    def _salt(self) -> bytes:
        return self._store.salt()

    def _stand_in(self, name: str) -> str:
        if not self.hidden.node_names or NODE_STAND_IN.fullmatch(name):
            return name
        if name not in self._stand_ins:
            digest = hashlib.blake2b(name.encode(errors="replace"), key=self._salt, digest_size=6).hexdigest()
            self._real_names[f"node-{digest}"] = name
            self._stand_ins[name] = f"node-{digest}"
        return self._stand_ins[name]

    def _real_name(self, name: str) -> str:
        # Another process may have given it out.
        if self.hidden.node_names and NODE_STAND_IN.fullmatch(name) and name not in self._real_names:
            self._learn_names()
        return self._real_names.get(name, name)

    def _learn_names(self) -> None:
        for name in self._store.node_names():
            self._stand_in(name)
        self._knows_past_nodes = True

    def _hide_value(self, taint: Taint) -> Taint:
        if not self.hidden.taint_values or not taint.value or taint.withheld:
            return taint
        return msgspec.structs.replace(taint, value=HIDDEN_VALUE, withheld=taint.value)

    def _hide_in_text(self, text: str) -> str:
        if self.hidden.taint_values:
            text = _VALUE_IN_TEXT.sub(lambda match: (match[1] or match[2]) + HIDDEN_VALUE, text)
        if self.hidden.node_names and text:
            if not self._knows_past_nodes:
                self._learn_names()
            text = _NAME_IN_TEXT.sub(lambda match: self._stand_ins.get(match[0], match[0]), text)
        return text


def _with_true_value(taint: Taint) -> Taint:
    return msgspec.structs.replace(taint, value=taint.true_value, withheld="")
