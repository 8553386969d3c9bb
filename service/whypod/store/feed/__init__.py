"""What happened to waits and taints, in the order in which each cluster committed it."""

from whypod.store.feed.events import Event, Events, RecordedWait, taint_events, wait_events
from whypod.store.feed.sources import Topic

__all__ = ["Event", "Events", "RecordedWait", "Topic", "taint_events", "wait_events"]
