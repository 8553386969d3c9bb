"""The present."""

import time

from whypod.kube.base import Millis


def now() -> Millis:
    return time.time_ns() // 1_000_000
