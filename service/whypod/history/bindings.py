"""What the history knows of a pod's way through the scheduler's queue."""

from dataclasses import dataclass

from whypod.core.time import Millis
from whypod.kube.pods import Pod


@dataclass(frozen=True, slots=True)
class BoundPod:
    """A pod whose binding was observed."""

    pod: Pod
    first_seen_at: Millis
    position: int
    """It grows in the order in which a watch reported the pods, also within one millisecond."""
    bound_at: Millis
    was_held: bool
    """Whether it was gated or refused before its binding."""
