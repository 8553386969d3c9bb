"""Which recorded change began a wait, and which ended it. Both are shown by evaluation, never by nearness in time."""

from whypod.advice.changes.change import Change, ChangeKind
from whypod.advice.changes.ending import Ending, find_ending
from whypod.advice.changes.origin import Origin, find_origin

__all__ = ["Change", "ChangeKind", "Ending", "Origin", "find_ending", "find_origin"]
