"""Reading API objects as facts. Only the declared fields are ever decoded, so no env value or argument gets in."""

from whypod.kube.reading.nodes import read_writers
from whypod.kube.reading.reader import FactReader

__all__ = ["FactReader", "read_writers"]
