"""Reading what kubectl wrote, and manifests written by hand, as the facts of one snapshot."""

from whypod.collect.dumps.dump import Dump, read_dump

__all__ = ["Dump", "read_dump"]
