"""Headroom beside what the real controllers and scheduler bind. As a program, it is a sweep of `make agreement`."""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tests.advice.helpers import CONTEXT
from tests.scheduler.comparison import Tally
from tests.scheduler.generator.headroom import DRIVER, NAME, SHARED, situation
from tests.scheduler.loading import load
from tests.scheduler.stored import state_of
from tests.support import objects as build
from tests.support.control_plane import ControlPlane
from whypod.advice.headroom.headroom import Headroom
from whypod.kube.workloads import WorkloadKey

_CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "resourcequota"),
    *("persistentvolume-binder", "ephemeral-volume", "resource-claim-controller"),
)
_WORKLOADS_PER_CLUSTER, _REPEATS, _BEYOND = 40, 20, 2
_PATIENCE = 180
# A pod that was tried before its claims were made is tried again.
_NOT_FINAL = re.compile("not found|waiting for ephemeral|not created yet|no ResourceClaim|pod has unbound immediate")


class Outcome(NamedTuple):
    headroom: Headroom
    bound: int
    """How many more pods got a node once the workload was scaled beyond its headroom."""


def scale_beyond_headroom(plane, seeds):
    """Return the outcome for each seed's workload, on an empty control plane."""
    situations = [situation(seed, f"w{number}") for number, seed in enumerate(seeds)]
    objects = [*SHARED, *(each for one in situations for each in one)]
    order = ["Namespace", "Node", "Pod", *(each["kind"] for each in objects)]
    load(plane, sorted(objects, key=lambda each: order.index(each["kind"])))
    plane.start_scheduler()
    plane.start_controllers(_CONTROLLERS)
    kinds = {one[-1]["metadata"]["namespace"]: one[-1]["kind"] for one in situations}
    before = _settle(plane, {one[-1]["metadata"]["namespace"]: one[-1]["spec"]["replicas"] for one in situations})
    state = state_of(plane)
    found = {name: Headroom.of(state, CONTEXT, WorkloadKey(kind, name, NAME)) for name, kind in kinds.items()}
    wanted = {name: max(before[name] + each.present.replicas + _BEYOND, 3) for name, each in found.items()}
    for name, replicas in wanted.items():
        plane.api.patch(kinds[name], NAME, {"spec": {"replicas": replicas}}, namespace=name)
    after = _settle(plane, wanted)
    return [Outcome(each, after[name] - before[name]) for name, each in found.items()]


def _settle(plane, wanted):
    """Wait until every wanted pod has a node, or has been refused for good. Returns how many have a node."""
    deadline, last = time.monotonic() + _PATIENCE, None
    while True:
        _provision(plane)
        pods = plane.api.list("Pod", labelSelector="role=scaled")
        bound = Counter(pod["metadata"]["namespace"] for pod in pods if pod["spec"].get("nodeName"))
        decided = bound + Counter(pod["metadata"]["namespace"] for pod in pods if _is_unschedulable(pod))
        refused = {
            event["metadata"]["namespace"]
            for event in plane.api.list("Event", fieldSelector="reason=FailedCreate")
            if "exceeded quota" in event["message"]
        }
        refused |= _out_of_storage(plane)
        created = Counter(pod["metadata"]["namespace"] for pod in pods if not _lacks_claim(pod, refused))
        busy = [name for name, count in wanted.items() if decided[name] < (created[name] if name in refused else count)]
        if not busy and last == (bound, len(pods)) and _are_quotas_counted(plane):
            return bound
        assert time.monotonic() < deadline, f"The pods of {busy} were neither bound nor refused."
        last = bound, len(pods)
        time.sleep(1)


def _reason(pod):
    conditions = [each for each in pod["status"].get("conditions", ()) if each["type"] == "PodScheduled"]
    return next((each["message"] for each in conditions if each.get("reason") == "Unschedulable"), "")


def _is_unschedulable(pod):
    return bool(_reason(pod)) and not _NOT_FINAL.search(_reason(pod))


def _lacks_claim(pod, refused):
    return pod["metadata"]["namespace"] in refused and "waiting for ephemeral" in _reason(pod)


def _out_of_storage(plane):
    events = plane.api.list("Event", fieldSelector="reason=FailedBinding")
    return {event["metadata"]["namespace"] for event in events if "exceeded quota" in event["message"]}


def _are_quotas_counted(plane):
    return all(quota["status"].get("used") for quota in plane.api.list("ResourceQuota"))


def _provision(plane):
    """Do a CSI provisioner's work: make a volume for each claim for which the scheduler has chosen a node."""
    made = {volume["metadata"]["name"] for volume in plane.api.list("PersistentVolume")}
    for claim in plane.api.list("PersistentVolumeClaim"):
        metadata = claim["metadata"]
        name = f"pvc-{metadata['uid']}"
        if "volume.kubernetes.io/selected-node" in metadata.get("annotations", {}) and name not in made:
            reference = {key: metadata[key] for key in ("namespace", "name", "uid")}
            volume = build.volume(name, driver=DRIVER, storageClassName="dynamic", claimRef=reference)
            plane.api.create({key: value for key, value in volume.items() if key != "status"})


def compare_headroom(run, seeds, tally):
    """Compare the workloads of these seeds. `run` scales them, on a control plane that is empty each time.

    Where ties decide the count, the workload is tried again, and the scheduler must reach whypod's count at least once.
    """
    for seed, (headroom, bound) in zip(seeds, run(seeds), strict=True):
        room = headroom.present
        limit = room.limited_by
        tally.counts.update(
            {"workloads": 1, "replicas": bound, f"limited by {limit.rule.value if limit.rule else 'a quota'}": 1}
        )
        tally.counts["may depend on the order"] += room.depends_on_order
        if room.replicas == bound:
            tally.counts["equal at once"] += 1
            continue
        repeats = run([seed] * _REPEATS) if room.depends_on_order else []
        reached = sorted({bound, *(each.bound for each in repeats if each.headroom.present.replicas == room.replicas)})
        tally.counts["reached in a repeat"] += room.replicas in reached
        tally.compare(f"seed {seed}: {limit}", room.replicas, room.replicas if room.replicas in reached else reached)


def _on_new_control_plane(seeds):
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        return scale_beyond_headroom(plane, seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=6, help=f"of {_WORKLOADS_PER_CLUSTER} workloads")
    parser.add_argument("--seed", type=int, default=3000, help="of the first workload; the others count up from it")
    options, tally = parser.parse_args(), Tally()
    for number in range(options.clusters):
        first, earlier = options.seed + number * _WORKLOADS_PER_CLUSTER, len(tally.disagreements)
        compare_headroom(_on_new_control_plane, range(first, first + _WORKLOADS_PER_CLUSTER), tally)
        new = tally.disagreements[earlier:]
        print(f"headroom, seeds from {first}: {len(new)} disagreements", *new, sep="\n", flush=True)
    for row, count in [*sorted(tally.counts.items()), ("disagreements", len(tally.disagreements))]:
        print(f"{row:<32} {count:>8}")
    return int(bool(tally.disagreements))


if __name__ == "__main__":
    sys.exit(main())
