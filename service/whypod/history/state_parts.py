"""The parts of a cluster's state that can be loaded without the rest."""

from enum import Enum

from whypod.kube.base import Fact
from whypod.kube.pods import Pod
from whypod.kube.pools import POOL_KINDS


class StatePart(Enum):
    """A small part of a cluster, which is enough for some questions about the whole fleet. Its value is its kinds."""

    DAEMON_SETS = ("Node", "DaemonSet")
    """With the DaemonSets' pods."""
    POOLS = ("Node", *POOL_KINDS)

    def includes(self, fact: Fact) -> bool:
        if isinstance(fact, Pod):
            return self is StatePart.DAEMON_SETS and fact.owner is not None and fact.owner.kind == "DaemonSet"
        return fact.kind in self.value
