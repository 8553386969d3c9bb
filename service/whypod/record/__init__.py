"""Follows the store, and writes down what only the engine can tell: waits, evictions and the use of pools."""

from whypod.record.following import recording_fleet
from whypod.record.recorder import Recorder

__all__ = ["Recorder", "recording_fleet"]
