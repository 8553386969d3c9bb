"""Which team each namespace belonged to over time. A team is the value of one label of the namespace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from whypod.core.time import Millis
from whypod.kube.text_types import Holds, Public

# Neither can be a label's value.
NO_TEAM = "(none)"
"""The team of a namespace that did not have the label."""
UNKNOWN_TEAM = "(unknown)"
"""The team of a namespace whose labels at that time are not in the history."""


@dataclass(frozen=True, slots=True)
class Teams:
    label: Public
    changes: Annotated[Mapping[tuple[str, str], Sequence[tuple[Millis, str]]], Holds.PUBLIC]
    """For each cluster and namespace, its teams in order, each with the moment from which it held.

    Before the first of them, and for a namespace that is not listed, the team is unknown.
    """
