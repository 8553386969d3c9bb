"""A watched cluster whose changes a test makes by hand. Times are seconds after a full hour."""

from tests.support.audit import event, lines, read
from tests.support.objects import deployment, facts, node, pod_of
from tests.support.service import NOW, snapshot
from whypod.core.time import format_time
from whypod.history.waits import EvictionFilter, WaitFilter
from whypod.ingest.recorder.recorder import Recorder
from whypod.kube.snapshot import Change, Snapshot

MAINTENANCE = "maintenance=yes:NoSchedule"
API = deployment("api", cpu="1", nodeSelector={"pool": "web"})


def at(seconds):
    return NOW + round(seconds * 1000)


def seconds(moment):
    return None if moment is None else (moment - NOW) / 1000


def web(name="web-1", *taints, **options):
    return node(name, labels={"pool": "web"}, taints=taints, **options)


def replica(name, created=0, *, of=API, refused=None, evicted=False, deleted=False, on=None):
    metadata = {"creationTimestamp": format_time(at(created))}
    if deleted:
        metadata["deletionTimestamp"] = format_time(at(9999))
    conditions = []
    if refused:
        conditions.append({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": refused})
    if evicted:
        conditions.append({"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"})
    return pod_of(of, name, on=on, metadata=metadata, status={"conditions": conditions})


class Watched:
    def __init__(self, store, writer, name):
        self.store, self.name = store, name
        self._writer, self._changes = writer, []

    def begin(self, *objects):
        self._writer.commit(snapshot(at(0), *objects))

    def put(self, moment, *objects, user=None):
        """With a `user`, the objects are nodes, and the writes are in the audit log too."""
        version, found = str(moment) if user else None, facts(*objects)
        self._changes += [Change(fact.kind, fact.uid, fact, at(moment), None, version) for fact in found]
        if user:
            log = lines(event(user, version, at(moment), uid=fact.uid) for fact in found)
            self.store.node_writes.add(self.name, read(log)[0])

    def delete(self, moment, *objects):
        self._changes += [Change(fact.kind, fact.uid, None, at(moment)) for fact in facts(*objects)]

    def commit(self, moment, **fields):
        self._writer.commit(Snapshot(at(moment), self._changes, continuous=True, **fields))
        self._changes = []

    def return_from_outage(self, moment, *objects):
        self._writer.commit(snapshot(at(moment), *objects))

    def record(self, moment=None):
        """With a recorder that has just started."""
        if moment is not None:
            self.commit(moment)
        Recorder(self.store, self.name).catch_up()

    def waits(self):
        return {wait.pod.name: (wait, periods) for wait, periods in self.store.reader.waits(WaitFilter(), 500).items}

    def evictions(self):
        return self.store.reader.evictions(EvictionFilter()).items


def story(periods):
    return [(seconds(each.start), *(f"{c.code} {c.detail or ''}".strip() for c in each.causes)) for each in periods]
