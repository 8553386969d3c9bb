"""Following what happens to waits and taints."""

from collections.abc import Collection
from dataclasses import dataclass

from whypod.store.feed.sources import Stir, Topic

EVENTS_PER_POLL = 100


@dataclass(frozen=True, slots=True)
class Interest:
    """It is coarser than a filter, and spares a follower the polls that could find nothing. None is everything."""

    topic: Topic
    clusters: Collection[str] | None = None
    subjects: Collection[str] | None = None
    """Namespaces, or the keys of taints."""

    def is_in(self, stir: Stir) -> bool:
        return (
            stir.topic is self.topic
            and (self.clusters is None or stir.cluster in self.clusters)
            and (self.subjects is None or stir.subject in self.subjects)
        )
