"""A search by name, and what it finds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

from whypod.core.time import Millis
from whypod.history.waits import Wait
from whypod.kube.text_types import ObjectName, Public

NODE, POD, POOL = "Node", "Pod", "Pool"


class Match(IntEnum):
    """How a name matches the text, the closest way first."""

    EXACT = 0
    BACKSTAGE_ID = 1
    PREFIX = 2
    PART = 3
    NAMESPACE = 4
    WORDS = 5
    TYPO = 6


@dataclass(frozen=True, slots=True)
class NameSearch:
    """A search for a part of a name. A field that is None restricts nothing, and an empty list matches nothing."""

    text: Public
    """The text to find, in lower case."""
    clusters: Sequence[Public] | None = None
    namespaces: Sequence[Public] | None = None
    kinds: Collection[Public] | None = None
    without_nodes: bool = False
    by_words: bool = False
    """Whether to match the text's words, in any order and with typos. That is done only if no other search finds."""


@dataclass(frozen=True, slots=True)
class NameMatch:
    cluster: Public
    kind: Public
    namespace: Public
    """The namespace, which is empty for a node or a pool."""
    name: ObjectName
    match: Match
    waiting_count: int = 0
    waiting_since: Millis | None = None
    last_moment: Millis | None = None
    """A moment at which the object existed, if it is gone."""
    wait: Wait | None = None
    """The object's last wait, if it is gone."""
