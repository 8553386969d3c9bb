"""The scores that a real scheduler gives while it places all the waiting pods, read from its log."""

import json
import re
from dataclasses import dataclass, field

from tests.support.polling import eventually

_ATTEMPT = re.compile(r'"Attempting to schedule pod".* pod="([^"]+)"')
_SCORE = re.compile(r'"Plugin scored node for pod".* plugin="(\w+)" node="([^"]+)" score=(\d+)')
_FAILURE = re.compile(r'"(?:Unable to schedule pod|Error scheduling pod)')


@dataclass
class Attempt:
    pod: str
    scores: dict[str, dict[str, int]] = field(default_factory=dict)
    """By plugin, then node, with the weight applied. Empty when fewer than two nodes fit."""
    failed: bool = False
    node: str = ""


def place_all(plane, config=None):
    """The attempts that placed a pod, in their order. Each saw the pods of the earlier ones on their nodes."""
    flags = ["--vmodule=schedule_one=10", "--secure-port=0"]
    if config:
        connection = {"clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": -1}}
        (file := plane.folder / "scheduler.json").write_text(json.dumps(config | connection))
        flags.append(f"--config={file}")
    plane.start_scheduler(*flags)

    def all_are_judged():
        waiting = plane.api.list("Pod", fieldSelector="spec.nodeName=")
        return all(pod["status"].get("conditions") for pod in waiting)

    eventually(lambda: all_are_judged(), timeout=300)
    plane.stop("scheduler")
    nodes = {"{namespace}/{name}".format(**p["metadata"]): p["spec"].get("nodeName") for p in plane.api.list("Pod")}
    placed = []
    for attempt in attempts_in(plane.log("scheduler").read_text()):
        if not attempt.failed:
            # A retry that the stop cut short has no node, and the attempts after it cannot be replayed.
            if not nodes[attempt.pod]:
                break
            attempt.node = nodes[attempt.pod]
            placed.append(attempt)
    return placed


def attempts_in(log):
    attempts = []
    for line in log.splitlines():
        if found := _ATTEMPT.search(line):
            attempts.append(Attempt(found[1]))
        elif found := _SCORE.search(line):
            attempts[-1].scores.setdefault(found[1], {})[found[2]] = int(found[3])
        elif _FAILURE.search(line):
            attempts[-1].failed = True
    return attempts
