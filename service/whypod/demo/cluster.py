"""A simulated API server: the present facts, a clock, and a log of every write."""

from collections import defaultdict
from random import Random
from typing import TypeVar, cast
from uuid import UUID

from msgspec.structs import replace

from whypod.core.time import DAY, HOUR, Millis
from whypod.demo.clouds import Cloud, PoolSpec
from whypod.ingest.recorder.replayed_state import ReplayedState
from whypod.kube.audit import ALL_FIELDS, SAW_OLD_NODE, NodeWrite
from whypod.kube.base import Fact
from whypod.kube.cluster import ClusterInfo
from whypod.kube.nodes import ZONE_LABEL, Node
from whypod.kube.snapshot import Change, FieldManagers
from whypod.kube.taints import Taint
from whypod.kube.workloads import Workload
from whypod.placement.state.cluster_state import ClusterState

F = TypeVar("F", bound=Fact)


class SimulatedCluster:
    def __init__(self, name: str, cloud: Cloud, pools: list[PoolSpec], now: Millis) -> None:
        self.name, self.cloud, self.now = name, cloud, now
        self.pools = {pool.name: pool for pool in pools}
        self.watched_since = now - 7 * DAY - HOUR
        self.unwatched: tuple[Millis, Millis] | None = None
        """The start and end of a time in which its collector was down."""
        # The cluster is older than its history.
        self.clock = now - 19 * DAY
        self.random = Random(name)
        self.log: list[Change] = []
        self.audit_log: list[NodeWrite] = []
        self._facts: defaultdict[type[Fact], dict[str, Fact]] = defaultdict(dict)
        self._state = ReplayedState(ClusterState.of([ClusterInfo(version=cloud.version)]))

    @property
    def state(self) -> ClusterState:
        return self._state.current

    def all(self, fact_type: type[F]) -> list[F]:
        """The facts of a type, oldest first."""
        return cast(list[F], list(self._facts[fact_type].values()))

    def latest(self, fact: F) -> F:
        return cast(F, self._facts[type(fact)][fact.uid])

    def workload(self, full_name: str) -> Workload:
        return next(each for each in self.all(Workload) if f"{each.namespace}/{each.name}" == full_name)

    def nodes(self, pool: str) -> list[Node]:
        return [node for node in self.all(Node) if node.pool() == pool]

    def new_uid(self) -> str:
        return str(UUID(int=self.random.getrandbits(128), version=4))

    def new_suffix(self, length: int) -> str:
        return "".join(self.random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))

    def create(self, fact: F) -> F:
        fact = replace(fact, uid=self.new_uid())
        return self.put(replace(fact, created_at=self.clock) if hasattr(fact, "created_at") else fact)

    def put(self, fact: F, writers: FieldManagers | None = None, user: str | None = None) -> F:
        """Write a fact. With a `user`, it is a node, and the write is in the audit log too."""
        version = str(len(self.log)) if user else None
        if user and version:
            at, fields = self.clock * 1000, ALL_FIELDS | SAW_OLD_NODE
            self.audit_log.append(NodeWrite(fact.uid, version, at, at, fields, user, None, "kubectl/v1.34.1"))
        self._facts[type(fact)][fact.uid] = fact
        self._state.apply(fact)
        self.log.append(Change(fact.kind, fact.uid, fact, self.clock, writers, version))
        return fact

    def delete(self, fact: Fact) -> None:
        del self._facts[type(fact)][fact.uid]
        self._state.apply(fact, gone=True)
        self.log.append(Change(fact.kind, fact.uid, None, self.clock))

    def new_node(self, pool: str) -> Node:
        """Build a node in the zone where the pool has the fewest. It joins the cluster only with `put`."""
        taken = [node.labels[ZONE_LABEL] for node in self.nodes(pool)]
        zone = min(self.cloud.zones, key=taken.count)
        node = self.cloud.node(self.pools[pool], zone, self.new_uid(), self.random)
        if any(other.name == node.name for other in self.all(Node)):
            return self.new_node(pool)
        return replace(node, created_at=self.clock)

    def taint(self, node: Node, manager: str, *taints: Taint, user: str | None = None, **fields: bool) -> None:
        node = self.latest(node)
        self.put(replace(node, taints=node.taints + taints, **fields), FieldManagers(manager), user)

    def untaint(self, node: Node, *taints: Taint, user: str | None = None, **fields: bool) -> None:
        node = self.latest(node)
        self.put(
            replace(node, taints=tuple(taint for taint in node.taints if taint not in taints), **fields), user=user
        )
