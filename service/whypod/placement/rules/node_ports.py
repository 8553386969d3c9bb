"""NodePorts: two pods on a node cannot hold the same host port."""

from collections.abc import Iterator
from dataclasses import dataclass

from whypod.kube.podspec import Port
from whypod.placement.columns import Indexes
from whypod.placement.pod_batch import PodBatch
from whypod.placement.requests import host_ports
from whypod.placement.scene import Block, Outcome, PodsInTheWay, Rule, Scene

_EVERY_ADDRESS = ("", "0.0.0.0")


@dataclass(frozen=True, slots=True)
class PortBlocker:
    port: Port
    holders: PodsInTheWay

    @property
    def message(self) -> str:
        return f"host port {_name(self.port)} is held by {self.holders}"


def check(scene: Scene) -> Iterator[Outcome]:
    for port in {_name(port): port for port in host_ports(scene.spec, scene.release)}.values():
        yield _block(scene, port)


def _block(scene: Scene, port: Port) -> Block:
    def holding(batch: PodBatch) -> Indexes:
        held = batch.derived(_specs_by_port).items()
        return batch.specs.rows_with(list({code for other, codes in held if _clash(port, other) for code in codes}))

    holders = scene.residents.select(holding)
    return Block(
        Rule.NODE_PORTS,
        _name(port),
        holders.per_node > 0,
        "node(s) didn't have free ports for the requested pod ports",
        lambda group: PortBlocker(port, PodsInTheWay.of(holders.on(group))),
        resolvable=True,
    )


def _specs_by_port(batch: PodBatch) -> dict[Port, list[int]]:
    return batch.index_specs(lambda pod: host_ports(pod.spec, batch.release))


def _clash(one: Port, other: Port) -> bool:
    return (one.host_port, one.protocol) == (other.host_port, other.protocol) and (
        one.host_ip == other.host_ip or one.host_ip in _EVERY_ADDRESS or other.host_ip in _EVERY_ADDRESS
    )


def _name(port: Port) -> str:
    address = "" if port.host_ip in _EVERY_ADDRESS else f" on {port.host_ip}"
    return f"{port.host_port}/{port.protocol}{address}"
