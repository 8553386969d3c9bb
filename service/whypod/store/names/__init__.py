"""Finding things by a part of their name. No state is loaded, and `pods` needs no index on names."""

from whypod.store.names.finder import find_names
from whypod.store.names.questions import NODE, POD, POOL, Match, Named, NameSearch

__all__ = ["NODE", "POD", "POOL", "Match", "NameSearch", "Named", "find_names"]
