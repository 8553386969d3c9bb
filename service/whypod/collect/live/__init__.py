"""Following live clusters: paged lists, then watches, handed to a sink as periodic snapshots."""

from whypod.collect.live.collector import collect_cluster
from whypod.collect.live.session import STILL_LISTING
from whypod.collect.live.targets import Target, find_targets

__all__ = ["STILL_LISTING", "Target", "collect_cluster", "find_targets"]
